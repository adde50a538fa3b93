"""Asks a registry whether it has an image, and for which platforms, with the person's Docker credentials."""

import asyncio
import json
from urllib.parse import urlsplit

import requests
from docker import auth
from docker.errors import DockerException
from docker.utils import parse_repository_tag
from dxf import DXF, DXFBase
from dxf.exceptions import DXFAuthInsecureError, DXFError, DXFUnauthorizedError

from dashboard.judge.predictions.model import Image
from dashboard.resources.objects import Json, dig, mapping, mappings, text

_SECONDS = 10
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


async def ask(name: str) -> Image:
    try:
        return await asyncio.to_thread(_ask, name)
    except (DXFUnauthorizedError, DXFAuthInsecureError):
        why = "its registry refuses your Docker credentials, as some do for a misspelt repository"
    except requests.HTTPError as error:
        why = f"its registry answers {error.response.status_code}"
    except requests.exceptions.SSLError:
        why = "its registry's certificate is not trusted; REQUESTS_CA_BUNDLE names other authorities"
    except requests.RequestException:
        why = "its registry cannot be reached"
    except DockerException:
        why = "its name or your Docker credentials cannot be read"
    except (DXFError, ValueError, KeyError):
        why = "its registry's answer cannot be read"
    return Image(None, why=why)


def _ask(name: str) -> Image:
    # A digest decides, and a tag beside it is ignored.
    named, _, digest = name.partition("@")
    repository, tag = parse_repository_tag(named)
    registry, path = auth.resolve_repository_name(repository)
    host = urlsplit(auth.INDEX_URL).netloc if registry == auth.INDEX_NAME else registry

    def sign_in(client: DXFBase, response: requests.Response) -> None:
        found = auth.load_config().resolve_authconfig(registry) or {}
        given = {key.lower(): value for key, value in found.items()}
        client.authenticate(given.get("username"), given.get("password"), response=response)

    def look(is_plain: bool) -> Image:
        with DXF(host, path, sign_in, insecure=is_plain, timeout=_SECONDS) as client:
            return _image(client, digest or tag or "latest")

    try:
        return look(is_plain=False)
    except requests.exceptions.SSLError:
        # As for Docker, a registry on loopback may do without TLS. It then gets no credentials.
        if urlsplit(f"//{host}").hostname not in _LOOPBACK:
            raise
        return look(is_plain=True)


def _image(client: DXF, reference: str) -> Image:
    try:
        manifest = mapping(json.loads(client.get_manifest_and_response(reference)[0]))
    except requests.HTTPError as error:
        # A sign-in service may answer 404 too.
        if error.response.status_code != 404 or "/manifests/" not in error.response.url:
            raise
        return Image(False)
    built = [mapping(each.get("platform")) for each in mappings(manifest.get("manifests"))]
    if digest := text(dig(manifest, "config", "digest")):
        chunks = client.pull_blob(digest)
        assert not isinstance(chunks, tuple)
        built = [mapping(json.loads(b"".join(chunks)))]
    # An attestation's platform is unknown/unknown.
    return Image(True, frozenset(map(_platform, built)) - {"/", "unknown/unknown"})


def _platform(given: Json) -> str:
    return f"{text(given.get('os'))}/{text(given.get('architecture'))}"

"""A kubeconfig's `auth-provider: oidc`: its ID token, renewed with its refresh token.

Invariant: a refresh token may work only once. So it is spent only if its successor can be saved for kubectl,
and once it is sent, nothing cancels the saving.
"""

import asyncio
import base64
import contextlib
import fcntl
import json
import os
import re
import ssl
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus

import aiohttp
from yarl import URL

from dashboard.cluster.auth import kubeconfig, proxies
from dashboard.cluster.auth.kubeconfig import Context, KubeconfigError, Section
from dashboard.cluster.auth.tls import Tls
from dashboard.cluster.transport import Route, Transport
from dashboard.resources.objects import Json, dig, mapping, text

EARLY_SECONDS = 10
"""A token is renewed this long before its end, as by kubectl."""

_TIMEOUT = aiohttp.ClientTimeout(total=15)
_SIGN_IN = "Sign in to the provider again, and save the new tokens with `kubectl config set-credentials`"


async def id_token(paths: str, context: Context) -> str:
    """Raises KubeconfigError and Unreachable."""
    return _usable(_config(context)) or await asyncio.to_thread(_renew, paths, context)


def expiry_of(token: str) -> datetime | None:
    """What a JSON Web Token says of itself."""
    try:
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return datetime.fromtimestamp(claims["exp"], UTC)
    except (ValueError, LookupError, TypeError, OverflowError, OSError):
        return None


def _config(context: Context) -> Section:
    user = context.user
    if dig(user.fields, "auth-provider", "name") != "oidc":
        raise KubeconfigError(
            f"{user} has an auth-provider other than oidc, which kubectl has dropped too. "
            "Use the provider's exec plugin, such as gke-gcloud-auth-plugin or kubelogin"
        )
    config = mapping(dig(user.fields, "auth-provider", "config"))
    for name in ("client-id", "idp-issuer-url"):
        if not text(config.get(name)):
            raise KubeconfigError(f"{user} lacks the field {name}")
    return Section(user.name, user.file, config, "user")


def _usable(config: Section) -> str:
    token = text(config.fields.get("id-token"))
    expiry = expiry_of(token)
    return token if expiry and expiry.timestamp() - EARLY_SECONDS > time.time() else ""


def _renew(paths: str, context: Context) -> str:
    """Renews the token under a lock, so that a second dashboard finds the first one's token."""
    try:
        with context.user.file.open("rb") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            config = _config(kubeconfig.read(paths, context.name))
            if token := _usable(config):
                return token
            if not text(config.fields.get("refresh-token")):
                raise KubeconfigError(f"{config} has no valid id-token, and no refresh-token. {_SIGN_IN}")
            config.file.open("r+b").close()
            answer = asyncio.run(_refresh(config))
            tokens = {f"{each}-token": text(answer.get(f"{each}_token")) for each in ("id", "refresh")}
            with _kubectl_lock(config.file):
                kubeconfig.save_provider_config(config, {k: v for k, v in tokens.items() if v})
    except OSError as error:
        raise KubeconfigError(
            f"the id-token of {context.user} has expired, and a new one cannot be saved there "
            f"({error.strerror}). Make the file writable"
        ) from None
    if not tokens["id-token"]:
        raise KubeconfigError(f"the provider of {config} sent no ID token. {_SIGN_IN}")
    return tokens["id-token"]


@contextlib.contextmanager
def _kubectl_lock(file: Path) -> Iterator[None]:
    """Takes kubectl's lock file. A stale one is not waited for long, or the new token would be lost."""
    lock, held = Path(f"{file}.lock"), False
    for _ in range(20):
        try:
            os.close(os.open(lock, os.O_CREAT | os.O_EXCL, 0o600))
            held = True
        except FileExistsError:
            time.sleep(0.05)
            continue
        except OSError:
            pass
        break
    try:
        yield
    finally:
        if held:
            lock.unlink(missing_ok=True)


async def _refresh(config: Section) -> Json:
    transport, tls = Transport(), Tls(config.content("idp-certificate-authority"))
    provider = f"the provider of {config}"

    async def ask(method: str, url: URL, **options: Any) -> tuple[int, Json]:
        route = Route(tls, proxies.parse(proxies.from_environment(url)))
        async with await transport.send(route, method, url, timeout=_TIMEOUT, **options) as response:
            try:
                return response.status, mapping(json.loads(await response.read()))
            except ValueError:
                return response.status, {}

    issuer, client, secret, token = (
        text(config.fields.get(name))
        for name in ("idp-issuer-url", "client-id", "client-secret", "refresh-token")
    )
    form = {"grant_type": "refresh_token", "refresh_token": token}
    basic = base64.b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
    try:
        _, metadata = await ask("GET", URL(f"{issuer.rstrip('/')}/.well-known/openid-configuration"))
        endpoint = URL(text(metadata.get("token_endpoint")))
        if endpoint.scheme not in ("https", URL(issuer).scheme):
            raise KubeconfigError(f"{provider} names no token endpoint with TLS. Check idp-issuer-url")
        # Providers differ in where they take the client's secret, so both are tried, as by kubectl.
        status, answer = await ask("POST", endpoint, data=form, headers={"Authorization": f"Basic {basic}"})
        if status in (400, 401, 403):
            form |= {"client_id": client} | ({"client_secret": secret} if secret else {})
            status, answer = await ask("POST", endpoint, data=form)
    except (aiohttp.ClientError, OSError, ValueError) as error:
        if isinstance(error, aiohttp.ClientSSLError | ssl.SSLError):
            raise KubeconfigError(
                f"TLS with {provider} failed. For a private CA, set idp-certificate-authority"
            ) from None
        raise KubeconfigError(f"{provider} cannot be reached") from None
    finally:
        await transport.close()
    if status in (400, 401, 403):
        code = text(answer.get("error"))
        said = f" ({code})" if re.fullmatch(r"[a-z_]{1,40}", code) else ""
        raise KubeconfigError(f"{provider} refused the refresh token{said}. {_SIGN_IN}")
    if status != 200:
        raise KubeconfigError(f"{provider} answered {status}")
    return answer

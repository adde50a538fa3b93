"""OpenID Connect, through Authlib: the code flow with PKCE, and a refresh when the ID token expires."""

import contextlib
import functools
import time
from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest, HttpResponse

from dashboard import config
from dashboard.access.identity import RESERVED_PREFIXES, Identity
from dashboard.access.sealing import seal, unseal
from dashboard.config import Oidc
from dashboard.resources.objects import Json, text

SESSION_KEY = "oidc"

_TIMEOUT = 4
_IDENTIFYING_CLAIMS = ("iss", "sub", "aud", "azp", "auth_time", "nonce")

# Refreshes hold a thread each, so they do not queue up behind a provider that hangs.
_away_until = 0.0


class Declined(Exception):
    """The provider or its claims do not let this person in."""


class ProviderAway(Exception):
    pass


def begin(request: HttpRequest, callback: str) -> HttpResponse:
    with _translated():
        response: HttpResponse = _provider().authorize_redirect(request, callback)
    return response


def finish(request: HttpRequest) -> Json:
    """What the session keeps: the claims that matter, their expiry, and the sealed refresh token."""
    with _translated():
        token = _provider().authorize_access_token(request, claims_options=_checks())
    if not token.get("userinfo"):
        raise Declined("The provider sent no ID token.")
    claims = token["userinfo"]
    original = {name: claims[name] for name in _IDENTIFYING_CLAIMS if name in claims}
    return {"original": original, "lifetime": claims["exp"] - claims["iat"]} | _grant(claims, token, "")


def refresh(grant: Json) -> Json:
    """Asks the provider whether the person still gets in, and with which groups."""
    secret = unseal(grant["refresh"])
    if not secret:
        raise Declined("The ID token has expired.")
    if time.monotonic() < _away_until:
        raise ProviderAway("The identity provider could not be reached a moment ago.")
    with _translated():
        token = _provider().fetch_access_token(grant_type="refresh_token", refresh_token=secret)
        claims = _provider().parse_refreshed_id_token(token, grant["original"], _checks())
        if claims is None:  # a provider need not send a new ID token, so ask again as often as before
            claims = _provider().userinfo(token={**token, "userinfo": grant["original"]})
            claims = {**claims, "exp": time.time() + grant["lifetime"]}
    return grant | _grant(claims, token, secret)


def identity_of(grant: Json) -> Identity:
    """The prefix is added on every use, so a change of the setting also holds for open sessions."""
    prefix = _settings().prefix
    if (user := prefix + grant["user"]).startswith(RESERVED_PREFIXES):
        raise Declined(f"The name {user} is reserved.")
    groups = (prefix + group for group in grant["groups"])
    return Identity.of(user, (group for group in groups if not group.startswith(RESERVED_PREFIXES)))


def _grant(claims: Json, token: Json, previous_secret: str) -> Json:
    settings = _settings()
    user, groups = text(claims.get(settings.username_claim)), claims.get(settings.groups_claim)
    if not user or not user.isprintable():
        raise Declined(f"The ID token has no usable claim {settings.username_claim}.")
    if settings.username_claim == "email" and claims.get("email_verified") in (False, "false"):
        raise Declined("The provider has not verified that e-mail address.")
    return {
        "user": user,
        "groups": list(filter(text, groups if isinstance(groups, list) else [groups])),
        "expires": claims["exp"],
        "refresh": seal(token.get("refresh_token") or previous_secret),
    }


def _settings() -> Oidc:
    settings = config.current().oidc
    if settings is None:
        raise Declined("OpenID Connect is not set up.")
    return settings


def _checks() -> Json:
    return {"iss": {"essential": True, "values": [_settings().issuer]}}


@functools.cache
def _provider() -> Any:
    from authlib.integrations.django_client import OAuth

    settings = _settings()
    return OAuth().register(
        "oidc",
        client_id=settings.client_id,
        client_secret=settings.client_secret or None,
        server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": settings.scopes,
            "code_challenge_method": "S256",
            "default_timeout": _TIMEOUT,
            # requests lets REQUESTS_CA_BUNDLE override a session's own CA, unless it ignores the environment.
            **({"verify": str(settings.ca_file), "trust_env": False} if settings.ca_file else {}),
        },
    )


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    global _away_until
    import requests
    from authlib.common.errors import AuthlibBaseError

    try:
        yield
    except AuthlibBaseError as error:
        raise Declined(
            f"The provider's answer was not accepted: {error.description or error.error}"
        ) from None
    except requests.RequestException as error:
        _away_until = time.monotonic() + 2 * _TIMEOUT
        raise ProviderAway(f"The identity provider cannot be reached: {error}") from None

"""OpenID Connect, through Authlib: the code flow with PKCE, and a refresh when the ID token expires.

Invariant: the exceptions of this module are shown before a sign-in, so they never repeat the words of a
library or of the provider. The log gets no free text of the provider either, which may quote a token.
"""

import contextlib
import functools
import logging
import re
import time
from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest, HttpResponse

from dashboard import config
from dashboard.access.authn.sealing import seal, unseal
from dashboard.access.identity import RESERVED_PREFIXES, Identity
from dashboard.config import Oidc
from dashboard.resources.objects import Json, integer, mapping, text

log = logging.getLogger(__name__)

SESSION_KEY = "oidc"
GROUPS_OMITTED = (
    "Your identity provider left out your groups, because you are in too many. Rights that are granted to "
    "them do not apply. Ask its administrator to send only the groups that are assigned to this application."
)

_TIMEOUT = 4
_IDENTIFYING_CLAIMS = ("iss", "sub", "aud", "azp", "auth_time", "nonce")
_TEMPORARY_ERRORS = ("temporarily_unavailable", "server_error", "slow_down")
_LONGEST_PAUSE = 30

# Refreshes hold a thread each, so they do not queue up behind a provider that hangs or throttles.
_away_until = 0.0


class Declined(Exception):
    """The provider or its claims do not let this person in."""


class ProviderAway(Exception):
    """The provider could not be asked or gave no answer, so the session is kept."""

    def __init__(self, retry_after: float = 1) -> None:
        super().__init__("The identity provider is not answering. Try again shortly.")
        self.retry_after = retry_after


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
    grant = {"original": original, "lifetime": claims["exp"] - claims["iat"]}
    return _with_claims(grant | {"refresh": seal(token.get("refresh_token") or "")}, claims, token)


def refresh(grant: Json) -> None:
    """Asks the provider whether the person still gets in, and with which groups.

    Updates `grant`, which must be stored even after ProviderAway: its refresh token may have been replaced.
    """
    global _away_until
    secret = unseal(grant["refresh"])
    if not secret:
        raise Declined("The ID token has expired.")
    if time.monotonic() < _away_until:
        raise ProviderAway
    try:
        with _translated():
            # No scope means those that were granted. Naming one that was not gets the refresh refused.
            token = _provider().fetch_access_token(
                grant_type="refresh_token", refresh_token=secret, scope=None
            )
            grant["refresh"] = seal(token.get("refresh_token") or secret)
            claims = _provider().parse_refreshed_id_token(token, grant["original"], _checks())
        # A provider need not send a new ID token, and is then asked again as often as before.
        grant |= _with_claims(grant, claims or {"exp": time.time() + grant["lifetime"]}, token)
    except ProviderAway as error:
        _away_until = time.monotonic() + error.retry_after
        raise


def identity_of(grant: Json) -> Identity:
    """The prefix is added on every use, so a change of the setting also holds for open sessions."""
    prefix = _settings().prefix
    if (user := prefix + grant["user"]).startswith(RESERVED_PREFIXES):
        raise Declined(f"The name {user} is reserved.")
    groups = (prefix + group for group in grant["groups"])
    return Identity.of(user, (group for group in groups if not group.startswith(RESERVED_PREFIXES)))


def _with_claims(grant: Json, id_token: Json, token: Json) -> Json:
    """Some providers keep the ID token small, and give the rest only as userinfo."""
    settings = _settings()
    complete = settings.username_claim in id_token and settings.groups_claim in id_token
    userinfo = {} if complete else _userinfo(token, grant["original"])
    claims = userinfo | id_token
    user, groups = text(claims.get(settings.username_claim)), claims.get(settings.groups_claim)
    if not user or not user.isprintable():
        raise Declined(f"The provider sent no usable claim {settings.username_claim}.")
    unverified = any(each.get("email_verified") in (False, "false") for each in (id_token, userinfo))
    if settings.username_claim == "email" and unverified:
        raise Declined("The provider has not verified that e-mail address.")
    omitted = groups is None and _has_too_many_groups(claims)
    if omitted and not grant.get("groups_omitted"):
        log.warning(
            "The identity provider left out the groups of %s, who is in too many, so their rights do not "
            "apply. Have it send only the groups that are assigned to the application.",
            settings.prefix + user,
        )
    return grant | {
        "user": user,
        "groups": list(filter(text, groups if isinstance(groups, list) else [groups])),
        "groups_omitted": omitted,
        "expires": id_token["exp"],
    }


def _has_too_many_groups(claims: Json) -> bool:
    """Whether Microsoft Entra ID has replaced a long list of groups with a pointer to its own API."""
    name = _settings().groups_claim
    flagged = name == "groups" and claims.get("hasgroups") in (True, "true")
    return flagged or name in mapping(claims.get("_claim_names"))


def _userinfo(token: Json, original: Json) -> Json:
    """Empty if the provider has none for this client. Authlib checks that its `sub` is that of `original`."""
    import requests

    with _translated():
        if "userinfo_endpoint" not in _provider().load_server_metadata():
            return {}
        # Given an expiry that is near, Authlib would spend the refresh token by itself.
        bearer = {"access_token": token["access_token"], "token_type": "Bearer", "userinfo": original}
        try:
            return dict(_provider().userinfo(token=bearer))
        except requests.HTTPError as error:
            if _is_temporary(error.response):
                raise
            log.warning("The identity provider refused userinfo with status %s", error.response.status_code)
            return {}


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
        authorize_params=settings.auth_params,
        compliance_fix=lambda client: client.register_compliance_hook("access_token_response", _verdict),
        client_kwargs={
            "scope": settings.scopes,
            "code_challenge_method": "S256",
            "default_timeout": _TIMEOUT,
            # requests lets REQUESTS_CA_BUNDLE override a session's own CA, unless it ignores the environment.
            **({"verify": str(settings.ca_file), "trust_env": False} if settings.ca_file else {}),
        },
    )


def _is_temporary(response: Any) -> bool:
    return response.status_code in (408, 429) or response.status_code >= 500


def _verdict(response: Any) -> Any:
    """Authlib takes any JSON with an `error` for a refusal, even that of a rate limiter."""
    if _is_temporary(response) or (not response.ok and "error" not in mapping(response.json())):
        response.raise_for_status()
    return response


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    import requests
    from authlib.common.errors import AuthlibBaseError
    from authlib.integrations.base_client import OAuthError

    try:
        yield
    except AuthlibBaseError as error:
        code = error.error if re.fullmatch(r"[a-z_]{1,40}", str(error.error)) else "an unknown error"
        if code in _TEMPORARY_ERRORS:
            raise _away(code) from None
        # Subclasses are Authlib's own checks, whose descriptions name the claim or the issuer at fault.
        detail = "" if type(error) is OAuthError else f" ({error.description})"
        log.warning("The identity provider's answer was not accepted: %s%s", code, detail)
        if code == "access_denied":
            raise Declined("The identity provider did not let you in.") from None
        raise Declined(
            "The provider's answer was not accepted. Try again; the server's log has the cause."
        ) from None
    except requests.HTTPError as error:
        pause = min(integer(error.response.headers.get("Retry-After")) or 1, _LONGEST_PAUSE)
        raise _away(f"status {error.response.status_code}", pause) from None
    except requests.Timeout:
        raise _away(f"no answer within {_TIMEOUT} s", 2 * _TIMEOUT) from None
    except requests.exceptions.SSLError:
        raise _away("TLS failed. For a private CA, set DASHBOARD_OIDC_CA_FILE") from None
    except requests.ConnectionError:
        raise _away("no connection") from None
    except Exception as error:  # what Authlib raises for a malformed answer is not documented
        raise _away(f"an answer that cannot be read ({type(error).__name__})") from None


def _away(why: str, retry_after: float = 1) -> ProviderAway:
    log.warning("The identity provider %s gave no verdict: %s", _settings().issuer, why)
    return ProviderAway(retry_after)

"""Who is behind an API request: a Kubernetes token as Bearer, or a session.

Invariant: a token that the cluster has not lately accepted counts as a failed sign-in before it is
checked, so guessing is limited as on the sign-in page. One that it has accepted writes nothing.
"""

import asyncio
from weakref import WeakValueDictionary

from asgiref.sync import sync_to_async
from django.contrib.auth.models import AnonymousUser
from django.contrib.auth.signals import user_login_failed
from django.http import HttpRequest
from django.views.decorators.debug import sensitive_variables

from dashboard import config
from dashboard.access.authn import authproxy, sessions, throttle
from dashboard.access.authn.tokens import Tokens
from dashboard.access.authz.cache import NoAnswer
from dashboard.access.identity import Identity
from dashboard.access.models import SigninAttempt, User
from dashboard.services.caller import Caller
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.errors import Refusal

# Requests that bring the same new token take turns, or a burst of them would count as many failures.
_turns: WeakValueDictionary[tuple[Tokens, str], asyncio.Lock] = WeakValueDictionary()


@sensitive_variables()
async def authenticate(request: HttpRequest) -> Caller:
    """The request's caller. A token is sent only to the request's own cluster. Raises Refusal."""
    cluster: ServedCluster = vars(request)["scope"]["cluster"]
    request.user = AnonymousUser()
    token = bearer_of(request)
    if token is not None and config.current().token_signin:
        user = await _by_token(request, cluster.authorizer.tokens, token)
    else:
        user = await _by_session(request, cluster)
    request.user = user
    caller = Caller(user, cluster)
    caller.require_known()
    return caller


def bearer_of(request: HttpRequest) -> str | None:
    """The Bearer token, if any. Another scheme, such as Basic, is meant for the ingress."""
    scheme, _, token = request.headers.get("Authorization", "").strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def missing_credentials() -> Refusal:
    if config.current().token_signin:
        how = "Send a Kubernetes token as “Authorization: Bearer TOKEN”, or the cookie of a session."
    else:
        how = "Send the cookie of a session. Tokens are not taken, since DASHBOARD_TOKEN_SIGNIN is off."
    return Refusal(401, "Not signed in", how)


@sensitive_variables()
async def _by_session(request: HttpRequest, cluster: ServedCluster) -> User:
    try:
        claim = authproxy.claim_of(vars(request)["scope"])
        account, token = await sync_to_async(sessions.load)(request.session, claim)
        user = await sessions.verify(account, token, cluster.tokens_for(account))
    except sessions.Unconfirmed as error:
        raise Refusal(503, "Your sign-in cannot be checked", f"{error} Try again shortly.") from None
    if user is None:
        raise missing_credentials()
    return user


@sensitive_variables()
async def _by_token(request: HttpRequest, tokens: Tokens, token: str) -> User:
    if tokens.was_accepted(token):
        return await _check(request, tokens, token, None)
    async with _turns.setdefault((tokens, token), asyncio.Lock()):
        attempt = None if tokens.was_accepted(token) else await sync_to_async(_count_attempt)(request)
        return await _check(request, tokens, token, attempt)


@sensitive_variables()
async def _check(request: HttpRequest, tokens: Tokens, token: str, attempt: SigninAttempt | None) -> User:
    try:
        identity = await tokens.identify(token)
    except NoAnswer:
        if attempt:
            await sync_to_async(throttle.unanswered)(attempt)
        # The cause names the cluster's address, accounts and files, so it is only in the log.
        raise Refusal(503, "The cluster cannot check the token just now", "Try again shortly.") from None
    return await sync_to_async(_admit)(request, identity, attempt)


def _admit(request: HttpRequest, identity: Identity | None, attempt: SigninAttempt | None) -> User:
    username, why = "", "The cluster does not accept that token. It may have expired."
    if identity is not None:
        user = User.external(
            User.Source.TOKEN, identity.cluster, sessions.subject_of(identity), identity.user
        )
        if user.is_active:
            if attempt:
                throttle.succeeded(attempt)
            user.act_as(identity)
            return user
        username, why = user.username, "That account is deactivated here. Ask a superuser."
    if attempt is None:
        _count_attempt(request)  # the throttle bounds the number of audit entries
    vars(request)["signin_method"] = "token"
    user_login_failed.send(__name__, credentials={"username": username}, request=request, reason=why)
    raise Refusal(401, "The token is refused", why)


def _count_attempt(request: HttpRequest) -> SigninAttempt:
    try:
        return throttle.begin("", request)
    except throttle.Throttled as error:
        raise Refusal(429, "Too many requests", str(error)) from None

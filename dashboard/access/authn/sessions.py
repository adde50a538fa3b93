"""Who is behind a session, checked again on every request and while a socket is open."""

import contextlib
import threading
import time
from collections.abc import Iterator
from importlib import import_module

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.sessions.backends.base import SessionBase
from django.contrib.sessions.models import Session
from django.db import connection, transaction
from django.db.models import QuerySet
from django.http import HttpRequest

from dashboard import config
from dashboard.access.authn import authproxy, oidc, tokens
from dashboard.access.authn.sealing import unseal
from dashboard.access.authz.cache import NoAnswer
from dashboard.access.identity import LOCAL_PREFIX, Identity
from dashboard.access.models import User
from dashboard.resources.objects import Json

_TURNS = [threading.Lock() for _ in range(64)]


class Unconfirmed(Exception):
    """The cluster or provider cannot confirm the person now. The session is kept, but grants nothing."""


def open_session(key: str) -> SessionBase:
    session: SessionBase = import_module(settings.SESSION_ENGINE).SessionStore(key)
    return session


def load(session: SessionBase, claim: authproxy.Claim) -> tuple[User | None, str]:
    """The account and, for a token sign-in, its token, which `verify` has yet to check.

    `claim` is what an authenticating proxy said of the request or socket. Blocks, and raises Unconfirmed.
    """
    if not (session.session_key or "").isalnum():
        return None, ""
    request = HttpRequest()
    request.session = session
    user = get_user(request)
    if not isinstance(user, User):
        return None, ""
    if user.source == User.Source.TOKEN:
        return user, unseal(session.get(tokens.SESSION_KEY, ""))
    if user.source == User.Source.PROXY:
        return _vouched_by_proxy(session, user, claim), ""
    if user.source == User.Source.LOCAL:
        groups = () if user.is_superuser else user.groups.values_list("name", flat=True)
        user.act_as(Identity.of(LOCAL_PREFIX + user.username, (LOCAL_PREFIX + name for name in groups)))
        return user, ""
    try:
        grant = _current_grant(session, user)
        user.act_as(oidc.identity_of(grant))
        user.vouched_until = grant["expires"]
        user.caveat = oidc.GROUPS_OMITTED if grant.get("groups_omitted") else ""
    except oidc.Declined:
        return None, ""
    except oidc.ProviderAway:
        raise Unconfirmed("The identity provider is not answering.") from None
    return user, ""


async def verify(user: User | None, token: str, cluster_tokens: tokens.Tokens | None) -> User | None:
    """None unless the person is still who they signed in as. Raises Unconfirmed."""
    if user is None or user.source != User.Source.TOKEN:
        return user
    if cluster_tokens is None:  # their cluster is no longer served
        return None
    try:
        identity = await cluster_tokens.identify(token) if config.current().token_signin else None
    except NoAnswer:
        raise Unconfirmed("The cluster is not answering.") from None
    if identity is None or subject_of(identity) != user.subject:
        return None
    user.act_as(identity)
    return user


def subject_of(identity: Identity) -> str:
    """The token's subject. It includes the uid, so a recreated ServiceAccount is another person."""
    return f"{identity.user} {identity.uid}".strip()[:512]


def _vouched_by_proxy(session: SessionBase, user: User, claim: authproxy.Claim) -> User | None:
    if (
        claim.identity is None
        or claim.name != user.subject
        or session.get(authproxy.SESSION_KEY) != claim.digest
    ):
        session.flush()  # which also ends its open sockets, whose own headers cannot change
        return None
    if time.time() >= claim.expires:
        raise Unconfirmed("The proxy has to be asked again.")
    user.act_as(claim.identity)
    user.vouched_until = claim.expires
    return user


def _current_grant(session: SessionBase, user: User) -> Json:
    grant: Json | None = session.get(oidc.SESSION_KEY)
    provider = config.current().oidc
    if grant is None or provider is None or provider.issuer != user.issuer:
        raise oidc.Declined
    if time.time() < grant["expires"]:
        return grant
    away = None
    with _turn(session) as rows:
        row = rows.first()
        data = row.get_decoded() if row else {}
        if oidc.SESSION_KEY in data and time.time() >= data[oidc.SESSION_KEY]["expires"]:
            try:
                oidc.refresh(data[oidc.SESSION_KEY])
            except oidc.ProviderAway as error:
                away = error  # raised here, it would roll back a new refresh token
            except oidc.Declined:
                del data[oidc.SESSION_KEY]
            rows.update(session_data=session.encode(data))
    if away:
        raise away
    if oidc.SESSION_KEY not in data:
        raise oidc.Declined
    return dict(data[oidc.SESSION_KEY])


@contextlib.contextmanager
def _turn(session: SessionBase) -> Iterator[QuerySet[Session]]:
    """A refresh token may work only once, so a session's requests, sockets and replicas take turns."""
    rows = Session.objects.filter(pk=session.session_key)
    if connection.vendor == "sqlite":
        # There is one process, and a transaction would hold up every write while the provider thinks.
        with _TURNS[hash(session.session_key) % len(_TURNS)]:
            yield rows
    else:
        with transaction.atomic():
            yield rows.select_for_update()

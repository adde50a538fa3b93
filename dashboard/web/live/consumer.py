"""A page's socket, at /live followed by the page's own path and query."""

import asyncio
import contextlib
import logging
import random
import time
from collections import Counter
from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.db import DatabaseError
from django.http import QueryDict
from django.http.cookie import parse_cookie
from django.http.request import split_domain_port, validate_host
from django.urls import Resolver404, resolve

from dashboard import config
from dashboard.access.authn import authproxy, sessions
from dashboard.config.threads import in_thread
from dashboard.services.caller import Caller
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.errors import Refusal
from dashboard.web.core.frame import open_frame
from dashboard.web.core.scopes import header
from dashboard.web.core.sidebar import Location
from dashboard.web.live.hub import Hub, Sender
from dashboard.web.live.limiter import ConcurrencyLimiter
from dashboard.web.live.parts import LivePart

log = logging.getLogger(__name__)

# The session and the rights behind a socket are checked again this often, and the page then gets a
# heartbeat, by which it notices a connection that died without closing.
RECHECK_SECONDS = (15, 20)
HEARTBEAT = '{"heartbeat":true}'

# Pages only listen. These bound what a client that talks anyway can cost.
INBOUND_BYTES = 1024
INBOUND_PER_RECHECK = 20

SIGNED_OUT = 4401
REFUSED = 4403
TOO_MUCH = 4413
TOO_MANY = 4429
TRY_AGAIN = 4500
# A browser cannot tell a refused handshake from an outage. With this parameter a page asks to be let in
# and closed at once, so that it learns the code.
WANTS_CLOSE_CODE = "close_code"

_open_sockets: Counter[int] = Counter()
"""By account."""
# After a restart all pages connect at once, and when a kind comes or goes all look again at once.
_checks = ConcurrencyLimiter(places=2, patience=0.05)


class PageConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    """Pages only listen: what people do goes through forms."""

    channel_layer_alias = None
    _heard = 0
    _keeper: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        self._sender: Sender = self.scope["sender"]
        self._hub: Hub = self.scope["hub"]
        self._cluster: ServedCluster = self.scope["cluster"]
        self._session_key = parse_cookie(header(self.scope, b"cookie")).get(settings.SESSION_COOKIE_NAME, "")
        self._query = QueryDict(self.scope["query_string"], mutable=True)
        wants_code = self._query.pop(WANTS_CLOSE_CODE, None) is not None
        caller, live_parts, code = None, None, TRY_AGAIN
        try:
            if self._is_same_origin():
                async with _checks.slot():
                    caller = await self._identify()
                    live_parts = await self._live_parts(caller) if caller else None
                code = SIGNED_OUT
        except Refusal as refusal:
            code = self._close_code(refusal)
        except (Resolver404, DatabaseError, sessions.Unconfirmed):
            pass
        if caller is None or live_parts is None:
            # A handshake that succeeds would reset the page's backoff.
            if wants_code and code != TRY_AGAIN:
                await self.accept()
            await self.close(code)
            return
        await self.accept()
        self._user = caller.user.pk
        if _open_sockets[self._user] >= config.current().sockets_per_user:
            await self.close(TOO_MANY)
            return
        _open_sockets[self._user] += 1
        self._sender.open()
        self._hub.show(self._sender, live_parts)
        self._keeper = asyncio.create_task(self._keep())

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels would first close old database connections, on the one thread that all sockets share.
        await getattr(self, message["type"].replace(".", "_"))(message)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        self._heard += 1
        if self._heard > INBOUND_PER_RECHECK or len(text_data or bytes_data or "") > INBOUND_BYTES:
            self._leave()
            await self.close(TOO_MUCH)

    async def disconnect(self, code: int) -> None:
        self._leave()

    def _leave(self) -> None:
        if self._keeper is not None:
            self._keeper.cancel()
            self._keeper = None
            self._hub.show(self._sender, [])
            _open_sockets[self._user] -= 1

    def _close_code(self, refusal: Refusal) -> int:
        """The code to close with. A process that has just started knows too little to refuse for good."""
        return REFUSED if refusal.status < 500 and self._cluster.kube.has_loaded() else TRY_AGAIN

    def _is_same_origin(self) -> bool:
        """Scheme and port count too: another service on the same host is another site."""
        origin, host = header(self.scope, b"origin"), header(self.scope, b"host")
        if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
            return False
        return origin in (f"{self.scope.get('scheme', 'http')}://{host}", *settings.CSRF_TRUSTED_ORIGINS)

    async def _identify(self) -> Caller | None:
        """Reads the session afresh, so that a sign-out or a deactivation since the last time shows."""
        try:
            session = sessions.open_session(self._session_key)
            self._account = await in_thread(sessions.load, session, authproxy.claim_of(self.scope))
        except DatabaseError:
            if self._keeper is None:
                raise
            # Nobody can sign out while the database is away. The token and the rights are still checked.
            if self._account[0] is not None and time.time() >= self._account[0].vouched_until:
                raise
        user = await sessions.verify(*self._account, self._cluster.tokens_for(self._account[0]))
        if user is None:
            return None
        caller = Caller(user, self._cluster)
        caller.require_known()
        return caller

    async def _live_parts(self, caller: Caller) -> list[LivePart]:
        prefix = config.current().prefix
        if not self.scope["path"].startswith(f"{prefix}/live/"):
            raise Resolver404
        match = resolve(prefix + self.scope["path"].removeprefix(f"{prefix}/live"))
        if (open_page := getattr(match.func, "open_page", None)) is None:
            raise Resolver404
        page = await open_page(caller, self._query, **match.kwargs)
        return [*page.live_parts, await open_frame(caller, Location.of(match, self._query))]

    async def _keep(self) -> None:
        look_again = asyncio.Event()
        self._hub.kinds_changed.connect(look_again.set)
        code = TRY_AGAIN
        try:
            while True:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(look_again.wait(), random.uniform(*RECHECK_SECONDS))
                async with _checks.slot() if look_again.is_set() else contextlib.nullcontext():
                    look_again.clear()
                    self._heard = 0
                    if (caller := await self._identify()) is None:
                        code = SIGNED_OUT
                        break
                    self._hub.show(self._sender, await self._live_parts(caller))
                if not self._sender.blocked:
                    await self._sender.send(HEARTBEAT)
        except Refusal as refusal:
            code = self._close_code(refusal)
        except sessions.Unconfirmed as error:
            log.debug("A page will connect again. %s", error)
        except DatabaseError:
            log.debug("A sign-in cannot be renewed without the database, and its page will connect again")
        except Exception:
            log.exception("A socket failed, and its page will connect again")
        finally:
            self._hub.kinds_changed.disconnect(look_again.set)
            self._hub.show(self._sender, [])
        await self.close(code)

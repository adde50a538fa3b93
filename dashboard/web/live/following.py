"""The socket of a followed log, at /follow followed by the path and query of the log's page.

Invariant: nothing queues. While the browser does not read, neither does the dashboard, and the lines wait
on their node. The sign-in, the rights and the time limit are checked all the same.
"""

import asyncio
import json
import logging
from contextlib import aclosing

from django.conf import settings
from django.db import DatabaseError
from django.http import QueryDict
from django.http.cookie import parse_cookie
from django.urls import Resolver404, resolve

from dashboard import config
from dashboard.access.authn import sessions
from dashboard.cluster.errors import ApiError
from dashboard.resources.objects import Key
from dashboard.services.caller import Caller
from dashboard.services.errors import Refusal
from dashboard.services.objects import logs
from dashboard.web.core.scopes import AsgiScope, header
from dashboard.web.live.consumer import HEARTBEAT, PageConsumer
from dashboard.web.objects.logs import follow_prefix, lines_html, open_log, search_of

log = logging.getLogger(__name__)

RECHECK_SECONDS = 3
# Daphne drops a socket a second after closing it, with whatever a slow browser has not read yet.
_LINGER_SECONDS = 10


def is_log_socket(scope: AsgiScope) -> bool:
    return bool(scope["type"] == "websocket" and scope["path"].startswith(f"{follow_prefix()}/"))


class LogConsumer(PageConsumer):
    """Sends `{"lines": HTML}` and heartbeats, and last `{"end": why, "revoked": bool}`."""

    async def connect(self) -> None:
        self._sender, self._cluster = self.scope["sender"], self.scope["cluster"]
        self._session_key = parse_cookie(header(self.scope, b"cookie")).get(settings.SESSION_COOKIE_NAME, "")
        self._query = QueryDict(self.scope["query_string"])
        try:
            match = resolve(config.current().prefix + self.scope["path"].removeprefix(follow_prefix()))
            caller = await self._identify() if match.url_name == "logs" and self._is_same_origin() else None
        except (Refusal, Resolver404, DatabaseError, sessions.Unconfirmed):
            caller = None
        if caller is None:
            await self.close()
            return
        await self.accept()
        self._sender.open()
        pod = Key(match.kwargs["namespace"], match.kwargs["name"])
        self._keeper = asyncio.create_task(self._follow(caller, pod))

    def _leave(self) -> None:
        if self._keeper is not None:
            self._keeper.cancel()

    async def _follow(self, caller: Caller, pod: Key) -> None:
        tasks = asyncio.create_task(self._relay(caller, pod)), asyncio.create_task(self._guard(pod))
        revoked, linger = False, 0
        try:
            done, _ = await asyncio.wait(
                tasks, timeout=logs.FOLLOW_MINUTES * 60, return_when=asyncio.FIRST_COMPLETED
            )
            why = done.pop().result() if done else f"Following stops after {logs.FOLLOW_MINUTES} minutes."
            linger = _LINGER_SECONDS
        except (Refusal, ApiError) as error:
            why, revoked = error.message, error.status in (401, 403)
        except (DatabaseError, sessions.Unconfirmed):
            why = "Your sign-in cannot be checked. Try again shortly."
        except Exception:
            log.exception("Following the log of %s failed", pod)
            why = "Something went wrong here. The server's log has the cause."
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        await self._sender.send(json.dumps({"end": why, "revoked": revoked}))
        await asyncio.sleep(linger)  # the page closes the socket when it has read that
        await self.close()

    async def _relay(self, caller: Caller, pod: Key) -> str:
        search, drained = search_of(self._query), asyncio.Event()
        self._sender.on_drained = drained.set
        async with aclosing((await open_log(caller, pod, self._query)).follow(search)) as batches:
            async for lines in batches:
                while self._sender.blocked:
                    drained.clear()
                    await drained.wait()
                await self._sender.send(json.dumps({"lines": lines_html(lines, search)}, ensure_ascii=False))
        return "The log has ended: its container stopped, or its node closed the stream."

    async def _guard(self, pod: Key) -> str:
        """Checks the person's rights again and again. It ends only by raising."""
        while True:
            await asyncio.sleep(RECHECK_SECONDS)
            if (caller := await self._identify()) is None:
                raise Refusal(401, "Signed out", "Your sign-in has ended.")
            await logs.require(caller, pod, fresh=True)
            if not self._sender.blocked:
                await self._sender.send(HEARTBEAT)

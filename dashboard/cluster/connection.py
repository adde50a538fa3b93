"""One pool of connections to the API server, with credentials that are kept fresh."""

import asyncio
import logging
import ssl
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import mktime_tz, parsedate_tz

import aiohttp
from yarl import URL

from dashboard.cluster import backoff
from dashboard.cluster.credentials import Credentials, Target
from dashboard.cluster.errors import Unauthenticated, Unreachable
from dashboard.cluster.signal import Signal
from dashboard.cluster.transport import Transport

log = logging.getLogger(__name__)

# However many requests are refused, a plugin runs at most this often, and less often while it is no help.
_MIN_RELOAD_SECONDS = 1.0
_MAX_RELOAD_PAUSE = 15.0
_RETRY_SECONDS = 10.0
_WAIT_SECONDS = 10.0
_CLOCK_SECONDS = 3


class Connection:
    def __init__(self, target: Target, bearer: str = "", patient: bool = True) -> None:
        """With `bearer`, that token is the only credential, and nobody is impersonated.

        Requests of a `patient` connection wait for as long as a person takes to answer a plugin.
        """
        self.target = target
        self.answered: Signal[[]] = Signal()
        self._ahead = timedelta()
        self._bearer = bearer
        self._patient = patient
        self._transport = Transport()
        self._credentials: Credentials | None = None
        self._loaded_at = self._reload_at = float("-inf")
        self._loading: asyncio.Task[None] | None = None
        self._vain_loads = 0
        self._trusted = False
        self._failure = ""

    def now(self) -> datetime:
        """The time by the API server's clock, which dates the evidence of every cause."""
        return datetime.now(UTC) + self._ahead

    def _set_clock(self, date: str) -> None:
        if parts := parsedate_tz(date):
            ahead = mktime_tz(parts) + 0.5 - time.time()
            # The header is cut to the second, and an answer takes time. A small difference is none.
            if abs(ahead - self._ahead.total_seconds()) > _CLOCK_SECONDS:
                self._ahead = timedelta(seconds=ahead if abs(ahead) > _CLOCK_SECONDS else 0)

    async def ready(self) -> None:
        """Credentials that still work are renewed in the background, so a slow plugin delays nothing."""
        due = self._reload_at - time.monotonic()
        if not self._trusted and not self._failure and 0 < due <= _MIN_RELOAD_SECONDS:
            await asyncio.sleep(due + 0.01)  # rather than repeat a write with what was just refused
        if self._loading is None or (self._loading.done() and time.monotonic() >= self._reload_at):
            self._loading = asyncio.create_task(self._reload())
        if self._trusted:
            return
        _, pending = await asyncio.wait([self._loading], timeout=None if self._patient else _WAIT_SECONDS)
        if pending:
            raise Unreachable(
                f"Still waiting for the credentials of context {self.target.context}. "
                "Its plugin may be asking for something in the terminal or the browser."
            )
        if self._failure or self._credentials is None:
            raise Unauthenticated(self._failure or "The connection was closed.")

    def distrust_credentials(self) -> None:
        """The server answered 401: a token file was rotated, or a plugin's token has expired."""
        self._trusted = False
        self._reload_at = min(self._reload_at, self._loaded_at + self._pause())

    def how_to_renew(self) -> str:
        """What to say when the server goes on refusing the credentials; empty for a person's token."""
        if self._bearer or self._credentials is None:
            return ""
        advice = self._credentials.advice()
        return f"The cluster does not accept the credentials of context {self.target.context}. {advice}"

    async def send(
        self,
        method: str,
        target: str,
        headers: dict[str, str],
        body: bytes | None,
        timeout: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        credentials = self._credentials
        assert credentials is not None, "ready() comes first"
        own = [("Authorization", f"Bearer {self._bearer}")] if self._bearer else []
        response = await self._transport.send(
            credentials.route,
            method,
            URL(self.target.server + target, encoded=True),
            headers=[*headers.items(), *credentials.headers, *own],
            data=body,
            timeout=timeout,
        )
        self._set_clock(response.headers.get("Date", ""))
        self.answered.send()
        if credentials is self._credentials:  # a late answer says nothing of their successors
            if response.status == 401:
                self.distrust_credentials()
            else:
                self._vain_loads = 0
        return response

    async def close(self) -> None:
        if self._loading is not None and self._loading.cancel():
            await asyncio.wait([self._loading])
        await self._transport.close()

    def _pause(self) -> float:
        return max(_MIN_RELOAD_SECONDS, backoff.delay(self._vain_loads, _MAX_RELOAD_PAUSE, first=0.5))

    async def _reload(self) -> None:
        """If new credentials cannot be had, the old ones serve for as long as the server takes them."""
        try:
            lifetime = await self._load()
            self._trusted, self._failure = True, ""
        except Exception as error:
            failure = self._describe(error)
            if self._trusted and failure != self._failure:
                log.warning("Keeping the previous credentials. %s", failure)
            self._failure, lifetime = failure, _RETRY_SECONDS
        self._vain_loads += 1
        self._loaded_at = time.monotonic()
        self._reload_at = self._loaded_at + (lifetime if self._trusted else self._pause())

    def _describe(self, error: Exception) -> str:
        """Describes an error in our own words, because a library's message may quote the credentials."""
        if isinstance(error, Unreachable):
            return error.message
        why = type(error).__name__
        if isinstance(error, ssl.SSLError):
            why = "a certificate or key is not valid PEM, or the two do not match"
        return f"Cannot use the credentials of context {self.target.context}: {why}."

    async def _load(self) -> float:
        old = self._credentials
        new = await self.target.load(anonymous=bool(self._bearer), refused=None if self._trusted else old)
        if old is not None and new.route == old.route:
            new = replace(new, route=old.route)  # the old route has the open connections
        _ = new.route.context  # a bad certificate fails here, while the old one can still serve
        self._credentials = new
        return new.lifetime

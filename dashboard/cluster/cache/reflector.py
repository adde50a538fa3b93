"""List, then watch from the list's version, for ever.

Invariant: whenever `state.phase` is LIVE, the sink has been told of every change up to `version`.
Anything that puts this in doubt (an expired version, a line that is not JSON) leads to a new list.
An aggregated kind whose server turns out to offer no watch is listed at intervals instead, and so is a kind
that may only be listed.
"""

import asyncio
import logging
import math
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Protocol

from dashboard.cluster import backoff, codec, kind_patterns
from dashboard.cluster.cache.store import Source
from dashboard.cluster.client import JSON, Client, TooLarge
from dashboard.cluster.errors import ApiError, Unreachable
from dashboard.cluster.kinds import EVENTS, Kind
from dashboard.resources.columns import Column, parse_columns
from dashboard.resources.objects import Json, Key, Resource, dig, integer, mapping, mappings, text

log = logging.getLogger(__name__)

PAGE_SIZE = 500
# A page is held several times over while it is parsed, and the server limits only its number of objects.
# So each page is sized by the one before, and one that still turns out far larger is asked for again.
PAGE_BYTES = 2 * 1024 * 1024
MAX_PAGE_BYTES = 4 * PAGE_BYTES
_FIRST_PAGE_SIZE = 32
_PAGE_GROWTH = 16
# A page view needs dozens of turns of the loop, and waits for this many objects in each.
_OBJECTS_PER_TURN = 20
# The server ends each watch within this time. One that outlasts it by GRACE_SECONDS is dead.
WATCH_SECONDS = (35, 45)
GRACE_SECONDS = 5
MAX_BACKOFF = 8.0
MAX_RETRY_AFTER = 60.0
POLL_SECONDS = 30.0
# A server that has just started refuses everyone, so this many refusals come before the long pauses.
_QUICK_REFUSALS = 8
_IDENTITY_SECONDS = 5.0
# A process that has not run for this long was asleep. Only the wall clock counts a machine's sleep.
ASLEEP_SECONDS = 10.0

# A watch that stays open this long works. One that keeps ending sooner is as bad as an error.
_SETTLE_SECONDS = 1.0
_TOLERATED_FAILURES = 2

_TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json"


class Phase(StrEnum):
    LOADING = "Loading"
    LIVE = "Live"
    STALE = "Stale"
    FORBIDDEN = "Forbidden"


@dataclass
class WatchState:
    phase: Phase = Phase.LOADING
    since: datetime = field(default_factory=lambda: datetime.now(UTC))
    listed: bool = False
    restarts: int = 0
    error: str = ""
    """The last error, which is kept after the watch has recovered."""
    error_time: datetime | None = None


class Sink(Protocol):
    def put(self, resource: Resource, cells: list[Any], source: Source) -> None: ...
    def delete(self, resource: Resource) -> None: ...
    def set_columns(self, columns: tuple[Column, ...]) -> bool: ...
    async def listed_all(self, namespace: str, keys: set[Key], version: int) -> None: ...
    def state_changed(self) -> None: ...


class _ListAgain(Exception):
    pass


class _Unidentified(Exception):
    pass


class _Slept(Exception):
    pass


class Reflector:
    """Follows one kind in one namespace, or in all when `namespace` is empty."""

    def __init__(
        self,
        client: Client,
        kind: Kind,
        namespace: str,
        sink: Sink,
        params: dict[str, str],
        table: bool,
        may_watch: bool = True,
    ) -> None:
        self.kind = kind
        self.namespace = namespace
        self.state = WatchState()
        self.version = 0
        self.reads_ahead = False
        """The server prepares the next page while this one is stored. That takes a second page's memory."""
        self._client = client
        self._sink = sink
        self._params = params | ({"includeObject": "Object"} if table else {})
        self._accept = _TABLE if table else JSON
        self._failures = 0
        self._watchable, self._refuses_watches = True, not may_watch
        self._quiet = False
        self._awake_at = math.inf
        self._listed_in = self._first_uid = ""
        """The uids of the cluster and of its first object at the last list."""

    def unlist(self) -> None:
        """Forgets the last list, because the sink has dropped its objects."""
        if self.state.listed:
            self.state.listed, self.version = False, 0
            self._enter(Phase.LOADING)

    @property
    def has_slept(self) -> bool:
        """True from the moment that the process wakes until the watch has opened again or failed."""
        return time.time() > self._awake_at + ASLEEP_SECONDS

    @property
    def is_withheld(self) -> bool:
        return self.state.phase is Phase.FORBIDDEN and self._is_dispensable

    @property
    def _is_dispensable(self) -> bool:
        return self.kind.name in kind_patterns.OPTIONAL and not self.state.listed

    async def run(self) -> None:
        must_list, interrupted = True, False
        while True:
            pause, resumed = 0.0, True
            try:
                if must_list or (interrupted and not await self._can_resume()):
                    must_list, resumed = True, False
                    await self._list()
                    must_list = False
                if not self._watchable:
                    self._awake_at = math.inf
                    self._works()
                    await asyncio.sleep(POLL_SECONDS)
                    must_list = True
                    continue
                async with self._while_awake():
                    interrupted = not await self._watch()
                if not interrupted:
                    continue
                if self._failures >= _TOLERATED_FAILURES:
                    raise Unreachable(f"The watch of {self.kind.name} keeps ending as soon as it opens.")
            except _ListAgain:
                must_list = True
            except _Slept:
                interrupted = True
                self._fail(Unreachable("This machine was asleep."))
            except _Unidentified:
                why = "its server gives objects no uid, or no resourceVersion that is a number"
                self._fail(Unreachable(f"{self.kind.name} cannot be followed: {why}."))
                pause = MAX_RETRY_AFTER
            except ApiError as error:
                self._awake_at = math.inf
                if error.status in (405, 501) and not must_list and self._may_be_aggregated:
                    log.info("%s cannot be watched, and is listed every %g s", self.kind.name, POLL_SECONDS)
                    self._refuses_watches, self._watchable, interrupted = True, False, False
                    continue
                interrupted, pause = True, min(error.retry_after, MAX_RETRY_AFTER)
                # After a refusal or a missing kind, the old version may belong to another storage.
                must_list = must_list or error.version_unusable or error.status in (403, 404)
                if error.version_unusable and resumed:
                    self._failures = 0  # the server is back, and has forgotten the version as servers do
                elif not error.version_unusable or self._failures >= _TOLERATED_FAILURES:
                    self._fail(error)
                if self.is_withheld and self._failures >= _QUICK_REFUSALS:
                    pause = MAX_RETRY_AFTER
            self.state.restarts += 1
            self._failures += 1
            await asyncio.sleep(pause + backoff.delay(self._failures, MAX_BACKOFF, first=0.1))

    @asynccontextmanager
    async def _while_awake(self) -> AsyncIterator[None]:
        """Ends a watch that was open during a sleep: its connection is dead, or brings old news as new.

        It also ends one that is still open to a cluster that has been replaced.
        """
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def tick() -> None:
            nonlocal timer
            if self.has_slept or self._is_replaced:
                limit.reschedule(loop.time())
            else:
                self._awake_at, timer = time.time(), loop.call_later(1, tick)

        self._awake_at, timer = time.time(), loop.call_later(1, tick)
        try:
            async with asyncio.timeout(None) as limit:
                yield
        except TimeoutError:
            raise _ListAgain if self._is_replaced else _Slept from None
        finally:
            timer.cancel()
            if not (slept := self.has_slept):
                self._awake_at = math.inf
        if slept:
            raise _Slept

    @property
    def _is_replaced(self) -> bool:
        return self._client.identity is not None and self._client.identity.uid != self._listed_in

    @property
    def _may_be_aggregated(self) -> bool:
        return not kind_patterns.is_built_in(self.kind.group)

    async def _can_resume(self) -> bool:
        """Whether the watch may resume. This asks what a resumed watch would not tell.

        A cluster restored from a backup is behind our version, and its watch just says nothing.
        A CRD's new columns would come only with the next change of an object.
        """
        page, version, _ = await self._page({}, 1)
        if identity := self._client.identity:
            await identity.confirm()
            # Where the cluster does not tell its uid, only an object that is still there proves it the same.
            first = self._first_uid_of(page)
            if self._is_replaced or not (identity.readable or (first and first == self._first_uid)):
                return False
        return not self._columns_changed(page) and version >= self.version

    def _first_uid_of(self, page: Json) -> str:
        return next((resource.uid for resource, _ in self._rows(page)), "")

    async def _page(self, params: dict[str, str], limit: int) -> tuple[Json, int, int]:
        """A page, its version and its length in bytes. One of a single object is read whatever its length."""
        page, size = await self._client.get_bounded(
            self.kind.path(self.namespace),
            params | {"limit": str(limit)},
            self._accept,
            timeout=50,
            max_bytes=MAX_PAGE_BYTES if limit > 1 else math.inf,
        )
        version = integer(dig(page, "metadata", "resourceVersion"))
        if (
            version is None
            and self._may_be_aggregated
            and page.get("kind") in ("Table", f"{self.kind.kind}List")
        ):
            version = 0  # nothing that a watch could start from
        # Read as an empty list, any other answer would prove that every object is deleted.
        if version is None or not page.keys() & {"items", "rows"}:
            raise Unreachable(f"The answer to a list of {self.kind.name} is not a list.")
        return page, version, size

    async def _fitting_page(self, token: str, limit: int) -> tuple[Json, int, int]:
        """A page, its version, and the limit for the next."""
        while True:
            try:
                page, version, size = await self._page(
                    self._params | ({"continue": token} if token else {}), limit
                )
            except TooLarge:
                limit = max(1, limit // _PAGE_GROWTH)
            else:
                return page, version, max(1, min(PAGE_SIZE, limit * _PAGE_GROWTH, limit * PAGE_BYTES // size))

    async def _list(self) -> None:
        keys: set[Key] = set()
        page, version, limit = await self._fitting_page("", min(_FIRST_PAGE_SIZE, PAGE_SIZE))
        # Asked after the list, since an API server that has just started refuses everyone.
        if identity := self._client.identity:
            await identity.confirm()
            self._listed_in, self._first_uid = identity.uid, self._first_uid_of(page)
        newest, identified = self.version, False
        while True:
            if self._columns_changed(page) and keys:
                raise _ListAgain
            token = text(dig(page, "metadata", "continue"))
            ahead = (
                asyncio.create_task(self._fitting_page(token, limit)) if token and self.reads_ahead else None
            )
            try:
                if ahead:
                    await asyncio.sleep(0)  # its request goes out first
                for count, (resource, cells) in enumerate(self._rows(page), 1):
                    if self._is_replaced:
                        raise _ListAgain
                    keys.add(resource.key)
                    if _is_identified(resource):
                        self._sink.put(resource, cells, Source.LIST)
                        newest, identified = max(newest, resource.version), True
                    if count % _OBJECTS_PER_TURN == 0:
                        await asyncio.sleep(0)
                if not token:
                    break
                page, version, limit = await (ahead or self._fitting_page(token, limit))
            finally:
                if ahead:
                    ahead.cancel()
        if self._is_replaced:
            raise _ListAgain
        if keys and not identified:
            raise _Unidentified
        self._watchable = bool(version) and not self._refuses_watches
        version = version or newest
        await self._sink.listed_all(self.namespace, keys, version)
        self.version = version
        if not self.state.listed:
            self.state.listed = True
            self._enter(Phase.LIVE)

    async def _watch(self) -> bool:
        """Whether the watch lasted the time that it asked for."""
        if (identity := self._client.identity) and identity.readable:
            await identity.confirm(_IDENTITY_SECONDS)  # an address can be switched without breaking a watch
        if self._is_replaced:
            raise _ListAgain
        seconds = random.randint(*WATCH_SECONDS)
        params = self._params | {
            "watch": "true",
            "resourceVersion": str(self.version),
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        # Events get no bookmarks, so a quiet watch would fall behind etcd's compaction, and need a new list.
        # The version from before a watch that lasts its time and brings nothing is as good as a bookmark.
        present = (await self._page({}, 1))[1] if self._quiet and self.kind == EVENTS else 0
        before, self._quiet = self.version, False
        path, started = self.kind.path(self.namespace), time.monotonic()
        async with self._client.stream(path, params, self._accept, seconds + GRACE_SECONDS) as lines:
            # After several failures an open connection proves nothing, and pages must not flicker.
            if self._failures <= _TOLERATED_FAILURES:
                self._enter(Phase.LIVE)
            settling = asyncio.get_running_loop().call_later(_SETTLE_SECONDS, self._works)
            try:
                async for line in lines:
                    if self.has_slept:
                        raise _Slept
                    self._handle(line)
                    if self._failures:
                        self._works()
            finally:
                settling.cancel()
        lasted = time.monotonic() - started > seconds - 1
        if lasted and self.version == before:
            self._quiet, self.version = True, max(before, present)
        return lasted

    def _works(self) -> None:
        self._failures = 0
        if self.state.phase is not Phase.LIVE:
            self._enter(Phase.LIVE)

    def _columns_changed(self, page: Json) -> bool:
        definitions = mappings(page.get("columnDefinitions"))
        return bool(definitions) and self._sink.set_columns(parse_columns(definitions))

    def _handle(self, line: bytes) -> None:
        try:
            event = mapping(codec.loads(line))
        except ValueError:
            event = {}
        action, body = event.get("type"), mapping(event.get("object"))
        if action == "ERROR":
            raise ApiError.from_status(body)
        if self._is_replaced or self._columns_changed(body):
            raise _ListAgain
        if action == "BOOKMARK":
            self.version = max(self.version, Resource(body).version)
            return
        rows = self._rows(body if body.get("kind") == "Table" else {"items": [body]})
        readable = rows and all(_is_identified(resource) for resource, _ in rows)
        if action not in ("ADDED", "MODIFIED", "DELETED") or not readable:
            self._note(f"The watch of {self.kind.name} sent a line that cannot be read.")
            raise _ListAgain
        for resource, cells in rows:
            self.version = resource.version
            if action == "DELETED":
                self._sink.delete(resource)
            else:
                self._sink.put(resource, cells, Source.WATCH)

    def _rows(self, page: Json) -> list[tuple[Resource, list[Any]]]:
        if page.get("kind") == "Table":
            rows = [(mapping(row.get("object")), row.get("cells")) for row in mappings(page.get("rows"))]
        else:
            rows = [(item, None) for item in mappings(page.get("items"))]
        # Lists of built-in kinds leave these two out of their items, and watches do not.
        identity = {"apiVersion": self.kind.api_version, "kind": self.kind.kind}
        return [(Resource(identity | raw), cells if isinstance(cells, list) else []) for raw, cells in rows]

    def _note(self, message: str, level: int = logging.WARNING) -> None:
        if message != self.state.error or self.state.phase is Phase.LIVE:
            log.log(level, "Watching %s: %s", self.kind.name, message)
        self.state.error, self.state.error_time = message, datetime.now(UTC)

    def _fail(self, error: ApiError) -> None:
        self._note(
            error.message, logging.INFO if error.status == 403 and self._is_dispensable else logging.WARNING
        )
        self._enter(Phase.FORBIDDEN if error.status == 403 else Phase.STALE)

    def _enter(self, phase: Phase) -> None:
        if phase is not self.state.phase:
            if phase is Phase.LIVE and self.state.phase is not Phase.LOADING:
                log.info("Watching %s again", self.kind.name)
            self.state.phase, self.state.since = phase, datetime.now(UTC)
        self._sink.state_changed()


def _is_identified(resource: Resource) -> bool:
    return bool(resource.name and resource.uid and resource.version)

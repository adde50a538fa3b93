"""Answers reads from watches, and starts a watch for whatever is asked for the first time.

Separate watches lag behind each other, so two answers may be of different moments.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from typing import Any

from dashboard.cluster.cache.reflector import Phase, Reflector
from dashboard.cluster.cache.store import Source
from dashboard.cluster.client import Client
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.cluster.reading import Query, Reader
from dashboard.resources.columns import Column
from dashboard.resources.objects import Key, Resource

# While a watch is down or refused, its objects are read this often instead.
REREAD_SECONDS = 2.0
# Each watch holds a connection. Further questions about a kind in a namespace share one that selects all.
_NARROW_WATCHES = 4


class _Watch:
    """One reflector, and the sink that holds its objects."""

    def __init__(self, mirror: "Mirror", kind: Kind, namespace: str, query: Query) -> None:
        self.objects: dict[Key, Resource] = {}
        self.answered = asyncio.Event()
        self._mirror = mirror
        self._metadata_only = query.metadata_only
        self._reflector = Reflector(mirror.client, kind, namespace, self, query.params, table=False)
        self.phase = Phase.LOADING
        self.task = asyncio.create_task(self._reflector.run())

    def put(self, resource: Resource, cells: list[Any], source: Source) -> None:
        if self._metadata_only:
            resource = Resource({key: resource.raw[key] for key in ("apiVersion", "kind", "metadata")})
        self.objects[resource.key] = resource
        self._mirror.changed.set()

    def delete(self, resource: Resource) -> None:
        self.objects.pop(resource.key, None)
        self._mirror.on_delete(resource)
        self._mirror.changed.set()

    def set_columns(self, columns: tuple[Column, ...]) -> bool:
        return False

    async def listed_all(self, namespace: str, keys: set[Key], version: int) -> None:
        self.objects = {key: each for key, each in self.objects.items() if key in keys}
        self._mirror.changed.set()

    def state_changed(self) -> None:
        state = self._reflector.state
        if state.phase is not self.phase:
            self.phase = state.phase
            self.answered.set()
            self._mirror.changed.set()
        if state.phase is Phase.FORBIDDEN and not state.listed:
            self.task.cancel()


class Mirror(Reader):
    def __init__(self, client: Client, on_delete: Callable[[Resource], object]) -> None:
        """`on_delete` is given the last state of an object that a watch sees go."""
        super().__init__(client)
        self.changed = asyncio.Event()
        """Set when the answer to an earlier read may have changed."""
        self.on_delete = on_delete
        self._direct = Reader(client)
        self._watches: dict[tuple[str, Query], _Watch] = {}
        self._narrow: Counter[str] = Counter()
        self._unwatched: dict[Hashable, tuple[float, list[Resource] | ApiError]] = {}
        self._closed = False

    async def find(self, kind: Kind, key: Key) -> Resource | None:
        query = Query.named(key.name)
        if watch := await self._live(kind, key.namespace, query):
            return watch.objects.get(key)

        async def read() -> list[Resource]:
            return [found] if (found := await self._direct.find(kind, key)) else []

        return next(iter(await self._reread(kind.path(*key), read)), None)

    async def _reread(
        self, question: Hashable, read: Callable[[], Awaitable[list[Resource]]]
    ) -> list[Resource]:
        until, answer = self._unwatched.get(question, (0.0, []))
        if time.monotonic() >= until:
            try:
                answer = await read()
            except ApiError as error:
                answer = error
            self._unwatched[question] = time.monotonic() + REREAD_SECONDS * 0.9, answer
            if not isinstance(answer, ApiError) or answer.status != 403:
                asyncio.get_running_loop().call_later(REREAD_SECONDS, self.changed.set)
        if isinstance(answer, ApiError):
            raise answer.with_traceback(None)
        return answer

    async def list(self, kind: Kind, namespace: str, query: Query) -> list[Resource]:
        if watch := await self._live(kind, namespace, query):
            return [each for each in watch.objects.values() if query.matches(each)]
        question = kind.path(namespace), query
        return await self._reread(question, lambda: self._direct.list(kind, namespace, query))

    async def close(self) -> None:
        self._closed = True
        if running := [each.task for each in self._watches.values() if each.task.cancel()]:
            await asyncio.wait(running)

    async def _live(self, kind: Kind, namespace: str, query: Query) -> _Watch | None:
        if self._closed:
            raise asyncio.CancelledError
        path = kind.path(namespace)
        if (path, query) not in self._watches:
            if (path, Query()) in self._watches or self._narrow[path] >= _NARROW_WATCHES:
                query = Query()
            self._narrow[path] += 1
        if (path, query) not in self._watches:
            self._watches[path, query] = _Watch(self, kind, namespace, query)
        watch = self._watches[path, query]
        await watch.answered.wait()
        return watch if watch.phase is Phase.LIVE else None

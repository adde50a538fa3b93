"""One cluster: its client, the kinds that it serves and the watches on them."""

import asyncio
import contextlib
import logging
from collections.abc import Sequence
from datetime import UTC, datetime

from dashboard.cluster import kind_patterns
from dashboard.cluster.cache.eventwatch import EventWatch
from dashboard.cluster.cache.kindcache import ExtraColumns, KindCache
from dashboard.cluster.cache.reflector import Phase
from dashboard.cluster.client import Client
from dashboard.cluster.connection import Connection
from dashboard.cluster.credentials import Target
from dashboard.cluster.discovery import Discovery
from dashboard.cluster.election import Election
from dashboard.cluster.errors import ApiError
from dashboard.cluster.identity import Identity
from dashboard.cluster.kinds import Kind
from dashboard.cluster.signal import Signal
from dashboard.cluster.tasks import Supervisor
from dashboard.resources.objects import text

log = logging.getLogger(__name__)

# Discovery has no watch, and the right to watch CRDs is more than the dashboard needs.
DISCOVER_EVERY = 5.0
_DISCOVER_PAUSE = 0.5


class WatchPolicy:
    """Watches only the kinds that are asked for by name, without kubectl's columns."""

    def extra_columns(self, kind: str) -> ExtraColumns | None:
        """The columns that pages show beside kubectl's. None if the kind has no pages."""
        return None

    def wants(self, kind: Kind) -> bool:
        """Whether to watch a kind as soon as it is discovered."""
        return False

    async def to_follow(self, watches: list[KindCache]) -> list[KindCache]:
        """The watches that may run in this round of discovery, if their kind is served. Raises ApiError."""
        return watches


class Cluster:
    """Create it, ask it for watches, then `start` it, all on one event loop.

    `policy` chooses which kinds are watched, and how.
    """

    def __init__(
        self,
        target: Target,
        namespaces: Sequence[str] = (),
        lease_namespace: str = "",
        policy: WatchPolicy | None = None,
    ) -> None:
        self.target = target
        self.namespaces = tuple(namespaces)
        self.client = Client(Connection(target, patient=False))
        self.identity = self.client.identity = Identity(self.client, confined=bool(namespaces))
        self.identity.learnt.connect(self._start_over)
        self.tasks = Supervisor()
        self.watches: dict[str, KindCache] = {}
        self.elections: dict[str, Election] = {}
        self.served: dict[str, Kind] = {}
        self.discovered = False
        self.version = ""
        self.error = ""
        self.lost_since: datetime | None = None
        self.changed: Signal[[]] = Signal()
        """Reachability, a kind, the state of a watch or the holder of a Lease changed."""
        self.watch_added: Signal[[KindCache]] = Signal()
        self._lease_namespace = lease_namespace or target.namespace
        self.policy = policy or WatchPolicy()
        self._discovery = Discovery(self.client)
        self.event_watch = EventWatch(self.client, self.namespaces)
        self._look_again = asyncio.Event()
        self._loaded = False

    def watch(self, name: str) -> KindCache:
        """The watch on a `plural.group`, shared by everything in this process."""
        if name not in self.watches:
            watch = self.watches[name] = KindCache(
                self.client, name, self.namespaces, self.policy.extra_columns(name), self.event_watch
            )
            watch.objects.changed.connect(lambda: self._watch_changed(watch))
            watch.events.changed.connect(self.changed.send)
            watch.kind_changed.connect(self.changed.send)
            self.watch_added.send(watch)
            self.rediscover()
        return self.watches[name]

    def election(self, name: str) -> Election:
        if name not in self.elections:
            self.elections[name] = Election(self.client, self._lease_namespace, name)
            self.elections[name].changed.connect(self.changed.send)
        return self.elections[name]

    def start(self) -> None:
        self.tasks.start("discovery", self._follow_discovery)
        self.tasks.start("events", self.event_watch.run)

    async def stop(self) -> None:
        await self.tasks.stop("discovery")
        for name in list(self.watches):
            await self.tasks.stop(f"watch {name}")
        await self.tasks.stop_all()
        await self.client.connection.close()

    def rediscover(self) -> None:
        self._discovery.expect_change()
        self._look_again.set()

    def cannot_watch(self, name: str) -> bool:
        """Whether the kind is served, but without `list` or `watch`."""
        return name in self._discovery.unwatchable

    def has_loaded(self) -> bool:
        """Whether every kind has had a first answer. Once true, it stays true through any outage.

        A kind that is missing, forbidden or broken counts, because the pages explain it.
        """
        if not self._loaded and self.discovered and not self.error:
            self._loaded = all(
                watch.objects.reflectors
                and all(each.state.phase is not Phase.LOADING for each in watch.objects.reflectors.values())
                for watch in self.watches.values()
                if watch.kind is not None
            )
        return self._loaded

    def is_current(self) -> bool:
        """Whether the watches are connected and awake, so that silence means that nothing happened."""
        reflectors = (each for watch in self.watches.values() for each in watch.objects.reflectors.values())
        return not self.error and not any(each.has_slept for each in reflectors)

    def _start_over(self) -> None:
        """Empties every cache of a replaced cluster, so that no list reports its objects as deleted."""
        for watch in self.watches.values():
            watch.objects.start_over()
            watch.events.start_over()

    def _watch_changed(self, watch: KindCache) -> None:
        phases = {reflector.state.phase for reflector in watch.objects.reflectors.values()}
        if (Phase.STALE in phases) != bool(self.error):
            self.rediscover()
        self.has_loaded()
        self.changed.send()

    async def _follow_discovery(self) -> None:
        answered = datetime.now(UTC)
        while True:
            self._look_again.clear()
            before = self.error, self.discovered, self.version
            try:
                await self._discover()
                self.discovered, self.error, self.lost_since = True, "", None
                answered = datetime.now(UTC)
            except ApiError as error:
                if error.message != self.error:
                    log.warning("Discovery failed: %s", error.message)
                # A server that has gone silent is noticed only after a timeout.
                self.error, self.lost_since = error.message, answered
            self.has_loaded()
            if before != (self.error, self.discovered, self.version):
                self.changed.send()
            await asyncio.sleep(_DISCOVER_PAUSE)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1 if self.error else DISCOVER_EVERY):
                    await self._look_again.wait()

    async def _discover(self) -> None:
        self.served = await self._discovery.kinds()
        if self.error or not self.version:
            self.version = text((await self.client.get("/version")).get("gitVersion"))
        for kind in self.served.values():
            if self.policy.wants(kind):
                self.watch(kind.name)
        watches = await self.policy.to_follow(list(self.watches.values()))
        present = [self.served[watch.name] for watch in watches if watch.name in self.served]
        kinds = {kind.name: kind for kind in await self._discovery.with_schemas(present)}
        for watch in watches:
            found = kinds.get(watch.name)
            if found != watch.kind and (found is not None or await self._is_gone(watch)):
                await self.tasks.stop(f"watch {watch.name}")
                watch.set_kind(found)
                if found is not None:
                    self.tasks.start(f"watch {watch.name}", watch.run)
            if self.cannot_watch(watch.name) and not self.discovered:
                log.warning("The cluster serves %s, but offers no watch of it", watch.name)
            elif watch.kind is None and not self.discovered:
                meant = kind_patterns.suggestion(watch.name, self.served.values())
                advice = f"did you mean {meant}?" if meant else "install its CRD"
                log.warning("The cluster does not serve %s: %s", watch.name, advice)

    async def _is_gone(self, watch: KindCache) -> bool:
        """Asks for the kind itself, because a server that has just started may leave it out of discovery."""
        assert watch.kind is not None
        try:
            await self.client.get(watch.kind.path(next(iter(self.namespaces), "")), {"limit": "1"})
        except ApiError as error:
            return error.status in (403, 404)
        return False

"""Runs the engine on the stores, on the event loop.

An object is judged on its way into the store. Those that depend on it follow a moment later, in batches.
"""

import asyncio
import contextlib
from dataclasses import replace
from functools import partial

from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.cache.reflector import Phase
from dashboard.cluster.cache.store import Source, Update
from dashboard.cluster.signal import Signal
from dashboard.indexes.findings import FindingIndex
from dashboard.indexes.stores import StoreSource
from dashboard.indexes.writes import WriteFollower
from dashboard.judge.engine import Engine
from dashboard.judge.findings.kinds import of_kind
from dashboard.judge.model import Diagnosis, Judgement, Verdict
from dashboard.resources.events import Event
from dashboard.resources.health import Health
from dashboard.resources.objects import Key, Resource
from dashboard.resources.provenance import Release, release_of
from dashboard.resources.refs import EVENT, POD, WITH_KEYS, GroupKind, Ref
from dashboard.runtime.cluster import RunningCluster

TICK_SECONDS = 0.25
_GATHER_SECONDS = 0.02
# While only Pods change, their owners are judged this seldom. The first change is not held back.
_PODS_MERGE_SECONDS = 0.2
_JUDGEMENTS_PER_TURN = 50


class JudgementIndex:
    def __init__(self, cluster: RunningCluster) -> None:
        self.source = StoreSource(cluster)
        self.engine = Engine(self.source, cluster.kube.client.connection.now, cluster.config.judging)
        self.graph = self.engine.graph
        self.findings: dict[KindCache, FindingIndex] = {}
        self.held: dict[Ref, None] = {}
        self.releases: dict[Ref, Release] = {}
        self.changed: Signal[[KindCache, Key]] = Signal()
        """The health, verdict, cause or findings of an object changed, or it has come or gone."""
        self.judged: Signal[[Ref]] = Signal()
        """An object or its judgement changed, and what depends on that has followed."""
        self._cluster = cluster
        self._writes = WriteFollower(cluster, self.engine)
        self._written: dict[Ref, None] = {}
        self._moved: dict[Ref, None] = {}
        self._wake, self._urgent = asyncio.Event(), asyncio.Event()
        self.engine.on_move = self._on_move
        cluster.kube.watch_added.connect(self._add)

    @property
    def complete(self) -> bool:
        """Whether everything that was there at the start has been judged."""
        return self.engine.is_following

    def start(self) -> None:
        self._writes.start()
        self._cluster.kube.tasks.start("judgements", self._run)

    def of(self, entry: Entry) -> Judgement | None:
        return node.judgement if (node := self.graph.by_uid.get(entry.uid)) else None

    def explain(self, resource: Resource) -> Judgement:
        """An object's judgement with its findings in full, up to its last write."""
        self._writes.read(resource.uid)
        return self.engine.explain(resource)

    def about_kind(self, cache: KindCache) -> list[Diagnosis]:
        return of_kind(self.source.facts[cache])

    def _assess(self, resource: Resource) -> tuple[Health, str]:
        judgement = self.engine.put(resource)
        self._written[judgement.ref] = None
        self.releases.pop(judgement.ref, None)
        if release := release_of(resource):
            self.releases[judgement.ref] = release
        return judgement.health, judgement.warning

    def _on_move(self, old: Judgement | None, new: Judgement | None) -> None:
        judgement = new or old
        assert judgement is not None
        self._moved[ref := judgement.ref] = None
        self.held.pop(ref, None)
        if new and new.verdict is Verdict.HELD:
            self.held[ref] = None
        if ((old and old.findings) or judgement.findings) and (cache := self.source.caches.get(ref.type)):
            self.findings[cache].set(ref.key, new.findings if new else ())

    def _add(self, cache: KindCache) -> None:
        if self._cluster.shows(cache.name):
            self.findings[cache] = FindingIndex()
            self.source.take_kind(cache)
            self._writes.follow(cache)
            cache.assess = self._assess
            cache.kind_changed.connect(partial(self._kind_changed, cache))
            cache.store.updated.connect(partial(self._updated, cache))
            cache.events.store.updated.connect(self._event_updated)
            cache.objects.listed.connect(lambda *_: self._listed(cache.presumed_kind.type))
            cache.events.listed.connect(lambda *_: self._listed(EVENT))

    def _kind_changed(self, cache: KindCache) -> None:
        self.source.take_kind(cache)
        if cache.kind is not None:
            self.graph.dirty |= {cache.kind.type.named(*entry.key): None for entry in cache.store}

    def _listed(self, kind: GroupKind) -> None:
        """A list is announced just before its watch counts as listed, and the batch comes after both."""
        self.engine.kind_listed(kind)
        self._wake.set()

    def _updated(self, cache: KindCache, update: Update[Entry]) -> None:
        if update.new is None and (gone := self.of(update.item)):
            self.engine.remove(gone.ref)
            self.releases.pop(gone.ref, None)
        if update.source is not Source.LOCAL and cache.presumed_kind.type in WITH_KEYS:
            ref = cache.presumed_kind.type.named(*update.item.key)
            self.source.config_maps.update(ref, update, in_use=ref in self.graph.by_use)
        if update.source is not Source.LOCAL and cache.presumed_kind.type != POD:
            self._urgent.set()
        self._wake.set()

    def _event_updated(self, update: Update[Event]) -> None:
        self.engine.events_changed(update.item.subject_uid)
        if self.graph.dirty:
            self._wake.set()

    async def _run(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(TICK_SECONDS):
                    await self._wake.wait()
                await asyncio.sleep(_GATHER_SECONDS)
            self._wake.clear()
            self._urgent.clear()
            of_pods = any(ref.type == POD for ref in self._written)
            self.engine.ring_alarms()
            await self._catch_up()
            if not self.complete and self._cluster.kube.has_loaded() and self._events_have_loaded():
                for ref in await self.source.config_maps.recall(self._cluster.name):
                    self.graph.dirty |= {node.judgement.ref: None for node in self.graph.by_use.nodes(ref)}
                await self._catch_up()
                self.engine.is_following = True
            if of_pods and not self.graph.dirty:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_PODS_MERGE_SECONDS):
                        await self._urgent.wait()

    def _events_have_loaded(self) -> bool:
        caches = self.source.caches.values()
        return all(
            each.state.phase is not Phase.LOADING
            for cache in caches
            for each in cache.events.reflectors.values()
        )

    async def _catch_up(self) -> None:
        # A chain of owners takes a round for each. More are left to the next batch.
        for _ in range(8):
            for count, judgement in enumerate(self.engine.judge_dirty(), 1):
                ref, health, warning = judgement.ref, judgement.health, judgement.warning
                if (entry := self.source.entry(ref)) and (entry.health, entry.warning) != (health, warning):
                    store = self.source.caches[ref.type].store
                    store.put(replace(entry, health=health, warning=warning), Source.LOCAL)
                if count % _JUDGEMENTS_PER_TURN == 0:
                    await asyncio.sleep(0)
        if self.graph.dirty:
            self._wake.set()
        moved, self._moved = self._moved, {}
        for ref in moved:
            if cache := self.source.caches.get(ref.type):
                self.changed.send(cache, ref.key)
        written, self._written = self._written, {}
        for ref in written | moved:
            self.judged.send(ref)

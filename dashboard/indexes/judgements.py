"""Keeps the judgement of every shown object current, on the event loop.

An object is judged on its way into the store. Those that depend on it follow a moment later, in batches.
"""

import asyncio
import contextlib
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from dashboard.cluster.entry import Entry
from dashboard.cluster.reflector import Phase
from dashboard.cluster.signal import Signal
from dashboard.cluster.store import Source, Update
from dashboard.cluster.watch import Watch, WatchSurroundings
from dashboard.indexes.configmaps import ConfigMapVersions
from dashboard.indexes.findings import FindingIndexes
from dashboard.resources.causes.model import Note, Summary, Verdict
from dashboard.resources.causes.surroundings import KindRules
from dashboard.resources.configdata import DataVersion
from dashboard.resources.events import Event
from dashboard.resources.graph import Graph
from dashboard.resources.judging import Judgement
from dashboard.resources.links import CONFIG_MAP, EVENT, POD, GroupKind, Ref
from dashboard.resources.objects import Key, Resource
from dashboard.resources.releases import Release, release_of
from dashboard.runtime.cluster import RunningCluster

TICK_SECONDS = 0.25
_GATHER_SECONDS = 0.02
# While only Pods change, their owners are judged this seldom. The first change is not held back.
_PODS_MERGE_SECONDS = 0.2
_JUDGEMENTS_PER_TURN = 50


class JudgementIndex(Graph):
    def __init__(self, cluster: RunningCluster) -> None:
        super().__init__()
        self.grace = timedelta(seconds=cluster.config.grace_seconds)
        self.findings = FindingIndexes(cluster, self._notes)
        self.watches: dict[GroupKind, Watch] = {}
        self.held: dict[Ref, None] = {}
        self.complete = False
        """Whether all that there is to know at the start has been judged."""
        self.changed: Signal[[Watch, Key]] = Signal()
        """The health, verdict, cause or findings of an object changed, or it has come or gone."""
        self.judged: Signal[[Ref]] = Signal()
        """An object or its judgement changed, and what depends on that has followed."""
        self.releases: dict[Ref, Release] = {}
        self._cluster = cluster
        self._written: dict[Ref, None] = {}
        self._config_maps = ConfigMapVersions(self.load)
        self._moved: dict[Ref, bool] = {}
        """Each with whether its notes changed."""
        self._wake, self._urgent = asyncio.Event(), asyncio.Event()
        self.findings.changed.connect(self.changed.send)
        cluster.watch_added.connect(self._add)

    def start(self) -> None:
        self.findings.start()
        self._cluster.tasks.start("judgements", self._run)

    def put(self, resource: Resource) -> Judgement:
        judgement = super().put(resource)
        ref = judgement.summary.ref
        self._written[ref] = None
        self.releases.pop(ref, None)
        if release := release_of(resource):
            self.releases[ref] = release
        return judgement

    def of(self, entry: Entry) -> Summary | None:
        return node.summary if (node := self.by_uid.get(entry.uid)) else None

    def entry(self, ref: Ref) -> Entry | None:
        return watch.store.get(ref.key) if (watch := self.watches.get(ref.type)) else None

    def load(self, ref: Ref) -> Resource | None:
        return entry.load() if (entry := self.entry(ref)) else None

    def rules(self, resource: Resource) -> KindRules:
        return self.watches[GroupKind(resource.group, resource.kind)].rules

    def knows(self, kind: GroupKind, namespace: str) -> bool:
        reflector = watch.objects.reflector_for(namespace) if (watch := self.watches.get(kind)) else None
        return (
            reflector is not None and reflector.state.listed and reflector.state.phase is not Phase.FORBIDDEN
        )

    def events(self, resource: Resource) -> list[Event] | None:
        return WatchSurroundings(self.watches[GroupKind(resource.group, resource.kind)]).events(resource)

    def versions(self, config_map: Ref) -> list[DataVersion]:
        return self._config_maps.of(config_map) if self.knows(CONFIG_MAP, config_map.namespace) else []

    def previous(self, resource: Resource) -> Summary | None:
        return node.summary if self.complete and (node := self.by_uid.get(resource.uid)) else None

    def moved(self, old: Summary | None, new: Summary | None) -> None:
        summary = new or old
        assert summary is not None
        self.held.pop(summary.ref, None)
        if new and new.verdict is Verdict.HELD:
            self.held[new.ref] = None
        noted = bool((old and old.notes) or (new and new.notes))
        self._moved[summary.ref] = noted or self._moved.get(summary.ref, False)

    def _notes(self, uid: str) -> tuple[Note, ...]:
        return node.summary.notes if (node := self.by_uid.get(uid)) else ()

    def _add(self, watch: Watch) -> None:
        if self._cluster.shows(watch.name):
            watch.judge = self.put
            watch.kind_changed.connect(partial(self._kind_changed, watch))
            watch.store.updated.connect(partial(self._updated, watch))
            watch.events.store.updated.connect(self._event_updated)
            watch.objects.listed.connect(lambda *_: self._soon(watch.presumed_kind.type))
            watch.events.listed.connect(lambda *_: self._soon(EVENT))

    def _kind_changed(self, watch: Watch) -> None:
        self.watches = {kind: each for kind, each in self.watches.items() if each is not watch}
        if watch.kind is not None:
            self.watches[watch.kind.type] = watch
            self.dirty |= {watch.kind.type.named(*entry.key): None for entry in watch.store}

    def _soon(self, kind: GroupKind) -> None:
        """A list is announced just before its watch counts as listed, and the batch comes after both."""
        self.learnt(kind)
        self._wake.set()

    def _updated(self, watch: Watch, update: Update[Entry]) -> None:
        node = self.by_uid.get(update.item.uid)
        if update.new is None and node:
            self.remove(node.summary.ref)
            self.releases.pop(node.summary.ref, None)
        if update.source is not Source.LOCAL and watch.presumed_kind.type == CONFIG_MAP:
            ref = CONFIG_MAP.named(*update.item.key)
            self._config_maps.update(ref, update, in_use=ref in self.by_use)
        if update.source is not Source.LOCAL and watch.presumed_kind.type != POD:
            self._urgent.set()
        self._wake.set()

    def _event_updated(self, update: Update[Event]) -> None:
        self.events_changed(update.item.subject_uid)
        if self.dirty:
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
            if self._cluster.is_in_sight():  # what cannot be seen may have mended
                self.ring_alarms()
            await self._catch_up()
            if not self.complete and self._cluster.has_loaded() and self._events_have_loaded():
                for ref in await self._config_maps.recall(self._cluster.name):
                    self.dirty |= {node.summary.ref: None for node in self.by_use.nodes(ref)}
                await self._catch_up()
                self.complete = True
            if of_pods and not self.dirty:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._urgent.wait(), _PODS_MERGE_SECONDS)

    def _events_have_loaded(self) -> bool:
        reflectors = (each for watch in self.watches.values() for each in watch.events.reflectors.values())
        return all(each.state.phase is not Phase.LOADING for each in reflectors)

    async def _catch_up(self) -> None:
        # A chain of owners takes a round for each. More are left to the next batch.
        for _ in range(8):
            for count, judgement in enumerate(self.judge_dirty(), 1):
                ref, health, warning = judgement.summary.ref, judgement.health, judgement.warning
                if (entry := self.entry(ref)) and (entry.health, entry.warning) != (health, warning):
                    self.watches[ref.type].store.put(
                        replace(entry, health=health, warning=warning), Source.LOCAL
                    )
                if count % _JUDGEMENTS_PER_TURN == 0:
                    await asyncio.sleep(0)
        if self.dirty:
            self._wake.set()
        moved, self._moved = self._moved, {}
        for ref, noted in moved.items():
            if watch := self.watches.get(ref.type):
                if noted:
                    self.findings[watch].check(ref.key, datetime.now(UTC))
                self.changed.send(watch, ref.key)
        written, self._written = self._written, {}
        for ref in written | moved:
            self.judged.send(ref)

"""Keeps the findings of every shown object current, on the event loop.

Invariant: an object's summaries are those of its last check, and it is checked whenever it changes and
whenever time alone could change the answer. Only titles are kept; a page asks for the words.
"""

import asyncio
import heapq
import logging
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from typing import NamedTuple

from django.db import DatabaseError

from dashboard import extensions
from dashboard.access.rights import Scope
from dashboard.cluster.entry import Entry
from dashboard.cluster.reflector import Phase
from dashboard.cluster.signal import Signal
from dashboard.cluster.store import Source, Update
from dashboard.cluster.watch import Watch, WatchSurroundings
from dashboard.config.threads import in_thread
from dashboard.history.recall import writes_before
from dashboard.resources import findings
from dashboard.resources.causes.model import Note
from dashboard.resources.findings import Finding, KindFacts, Lag, Severity, WritePatterns
from dashboard.resources.health import State
from dashboard.resources.judging import own_findings, warnings_first
from dashboard.resources.objects import Key, Resource
from dashboard.runtime.cluster import RunningCluster

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5
_CHECKS_PER_TURN = 100
# How a status within the last-applied annotation looks in an object's JSON.
_APPLIED_STATUS = b'\\"status\\"'


class FindingSummary(NamedTuple):
    code: str
    severity: Severity
    title: str


class FindingIndex(WatchSurroundings):
    """The findings of one kind. It answers from what it has seen of each object's past."""

    def __init__(
        self,
        watch: Watch,
        patterns: WritePatterns,
        patience: timedelta,
        lease: Callable[[], str] = str,
        notes: Callable[[str], tuple[Note, ...]] = lambda uid: (),
    ) -> None:
        super().__init__(watch)
        self.patience = patience
        self.changed: Signal[[Key]] = Signal()
        """The findings of an object changed."""
        self._facts = KindFacts()
        self._patterns = patterns
        self._lease = lease
        self._notes = notes
        self._lags: dict[Key, Lag] = {}
        self._overdue: set[Key] = set()
        # By the gravest severity, then namespace and name, so that a scope costs no pass over objects.
        self._summaries: dict[Severity, dict[str, dict[str, tuple[FindingSummary, ...]]]] = {
            each: {} for each in Severity
        }
        self._shared: dict[tuple[FindingSummary, ...], tuple[FindingSummary, ...]] = {}
        self._alarms: list[tuple[datetime, Key]] = []
        self._next_alarm: dict[Key, datetime] = {}
        self._unread: dict[str, list[tuple[datetime, Entry, Entry]]] = {}
        """By uid, the writes since the last tick. Read together, they take half the time."""
        watch.store.updated.connect(self._updated)
        watch.kind_changed.connect(self._kind_changed)

    def of_object(self, resource: Resource, state: State) -> list[Finding]:
        """Those that tell of no other object, up to its last write."""
        self._read_writes(resource.uid)
        return own_findings(resource, state, self)

    def check(self, key: Key, now: datetime) -> None:
        # A finding's words may change with time while its title stays.
        if (entry := self.watch.store.get(key)) and (self._check(entry, now) or self.summaries(key)):
            self.changed.send(key)

    def of_kind(self) -> list[Finding]:
        return findings.of_kind(self._facts)

    def lease(self, resource: Resource) -> str:
        return self._lease()

    def overdue(self, resource: Resource, lag: Lag) -> Lag | None:
        return self._lags[resource.key] if resource.key in self._overdue else None

    def patterns(self, resource: Resource) -> list[Finding]:
        return [pattern.finding for pattern in self._patterns.current(resource.uid, datetime.now(UTC))]

    def summaries(self, key: Key) -> tuple[FindingSummary, ...]:
        for namespaces in self._summaries.values():
            if summaries := namespaces.get(key.namespace, {}).get(key.name):
                return summaries
        return ()

    def count(self, scope: Scope) -> int:
        return sum(len(names) for severity in Severity for _, names in self._within(severity, scope))

    def with_findings(self, severity: Severity, scope: Scope, limit: int) -> list[Key]:
        """Some of the objects whose gravest finding has this severity."""
        keys = (Key(namespace, name) for namespace, names in self._within(severity, scope) for name in names)
        return sorted(islice(keys, limit))

    def check_at(self, key: Key, time: datetime) -> None:
        if key not in self._next_alarm or time < self._next_alarm[key]:
            self._next_alarm[key] = time
            heapq.heappush(self._alarms, (time, key))

    async def check_due(self) -> None:
        for uid in list(self._unread):
            self._read_writes(uid)
            await asyncio.sleep(0)
        checked = 0
        while self._alarms and self._alarms[0][0] <= (now := datetime.now(UTC)):
            time, key = heapq.heappop(self._alarms)
            if self._next_alarm.get(key) != time:
                continue
            del self._next_alarm[key]
            self.check(key, now)
            if (checked := checked + 1) % _CHECKS_PER_TURN == 0:
                await asyncio.sleep(0)

    def _read_writes(self, uid: str) -> None:
        if not (steps := self._unread.pop(uid, None)):
            return
        version, before = None, Resource({})
        for time, old, new in steps:
            before, after = before if old.version == version else old.load(), new.load()
            for write in findings.writes_of([(time, before), (time, after)]):
                self._patterns.add(uid, write)
            version, before = new.version, after
        if self._patterns.current(uid, now := datetime.now(UTC)):
            self.check_at(new.key, now)

    def _within(
        self, severity: Severity, scope: Scope
    ) -> Iterator[tuple[str, dict[str, tuple[FindingSummary, ...]]]]:
        return (item for item in self._summaries[severity].items() if scope is None or item[0] in scope)

    def _kind_changed(self) -> None:
        if self.watch.rules.facts != self._facts:
            self._facts, now = self.watch.rules.facts, datetime.now(UTC)
            for entry in self.watch.store:
                self.check_at(entry.key, now)

    def _updated(self, update: Update[Entry]) -> None:
        old, new, now = update.old, update.new, datetime.now(UTC)
        if new is None:
            self._patterns.forget(update.item.uid)
            self._unread.pop(update.item.uid, None)
            self._lags.pop(update.item.key, None)
            self._overdue.discard(update.item.key)
            self._summarize(update.item.key, ())
            return
        # A list may have skipped writes, so what it brings tells neither who wrote nor when.
        witnessed = update.source is Source.WATCH
        if witnessed and old is not None:
            self._unread.setdefault(new.uid, []).append((now, old, new))
        if self._check(new, now, witnessed):
            self.changed.send(new.key)

    def _check(self, entry: Entry, now: datetime, witnessed: bool = False) -> bool:
        """Returns whether the object's findings are others than before."""
        key, patterns = entry.key, self._patterns.current(entry.uid, now)
        known, was_overdue = self._lags.pop(key, None), key in self._overdue
        self._overdue.discard(key)
        notes = [note.finding for note in self._notes(entry.uid)]
        if (
            entry.health.state is State.READY
            and not (patterns or notes)
            and _APPLIED_STATUS not in entry.json
        ):
            return self._summarize(key, ())
        resource = entry.load()
        if lag := findings.lag_of(resource, entry.health.state, self._facts):
            # Further edits do not restart a wait. Only an answer does.
            if known and known.observed == lag.observed:
                lag = known
            elif witnessed or lag.since is None or lag.since > now:
                lag = Lag(lag.observed, now)
            self._lags[key] = lag
            assert lag.since is not None
            if not lag.is_overdue(now, self.patience):
                self.check_at(key, lag.since + self.patience)
            elif not was_overdue and self._is_cut_off(key):
                self.check_at(key, now + self.patience)
            else:
                self._overdue.add(key)
        for pattern in patterns:
            self.check_at(key, pattern.expires)
        found = warnings_first(own_findings(resource, entry.health.state, self) + notes)
        return self._summarize(
            key, tuple(FindingSummary(each.code, each.severity, each.title) for each in found)
        )

    def _is_cut_off(self, key: Key) -> bool:
        """The answer may have been written while this process cannot see it."""
        reflector = self.watch.objects.reflector_for(key.namespace)
        return reflector is not None and reflector.state.phase in (Phase.STALE, Phase.FORBIDDEN)

    def _summarize(self, key: Key, summaries: tuple[FindingSummary, ...]) -> bool:
        before = self.summaries(key)
        if summaries == before:
            return False
        if before:
            namespaces = self._summaries[before[0].severity]
            del namespaces[key.namespace][key.name]
            if not namespaces[key.namespace]:
                del namespaces[key.namespace]
        if summaries:
            names = self._summaries[summaries[0].severity].setdefault(key.namespace, {})
            names[key.name] = self._shared.setdefault(summaries, summaries)
        return True


class FindingIndexes(dict[Watch, FindingIndex]):
    def __init__(self, cluster: RunningCluster, notes: Callable[[str], tuple[Note, ...]]) -> None:
        self.changed: Signal[[Watch, Key]] = Signal()
        self._cluster = cluster
        self._notes = notes
        self._patterns = WritePatterns()
        self._started = datetime.now(UTC)
        self._unrecalled: list[Watch] = []
        cluster.watch_added.connect(self._add)

    def start(self) -> None:
        self._cluster.tasks.start("findings", self._keep_time)
        self._cluster.tasks.start("findings from history", self._recall)

    def _add(self, watch: Watch) -> None:
        if self._cluster.shows(watch.name):
            patience = timedelta(seconds=self._cluster.config.lag_seconds)
            self[watch] = FindingIndex(
                watch, self._patterns, patience, partial(self._lease, watch), self._notes
            )
            self[watch].changed.connect(partial(self.changed.send, watch))
            self._unrecalled.append(watch)

    def _lease(self, watch: Watch) -> str:
        extension = extensions.of_kind(watch.name)
        election = self._cluster.elections.get(extension.controller.name) if extension else None
        if election is None or not (election.known or election.error):
            return ""
        return findings.lease_sentence(
            f"{election.namespace}/{election.name}", election.holder, election.error
        )

    async def _keep_time(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            for index in list(self.values()):
                await index.check_due()

    async def _recall(self) -> None:
        """Takes the writes from before this process started out of history, once a kind is listed."""
        cluster = self._cluster.name
        while True:
            await asyncio.sleep(TICK_SECONDS)
            for watch in [each for each in self._unrecalled if _is_listed(each)]:
                self._unrecalled.remove(watch)
                try:
                    earlier = await in_thread(writes_before, cluster, watch.name, self._started)
                except DatabaseError as error:
                    log.warning("Findings of %s start afresh, as history is away: %s", watch.name, error)
                    continue
                for key, uid, writes in earlier:
                    if (entry := watch.store.get(key)) and entry.uid == uid:
                        self._patterns.recall(uid, writes)
                        self[watch].check_at(key, self._started)
                    await asyncio.sleep(0)


def _is_listed(watch: Watch) -> bool:
    states = [reflector.state for reflector in watch.objects.reflectors.values()]
    return any(state.listed for state in states) and all(state.phase is not Phase.LOADING for state in states)

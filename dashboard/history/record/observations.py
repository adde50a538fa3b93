"""What the recorder saw and has not stored yet."""

from collections import deque
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from dashboard.cluster.cache.entry import Entry
from dashboard.history.models import Sighting
from dashboard.judge.ledger import Report
from dashboard.resources.events import Event

_OVERHEAD_BYTES = 600
_MAX_LATEST = 200_000
# resourceVersions start again in a cluster that was rebuilt under its old name, so age decides there.
_CERTAINLY_OLDER = timedelta(minutes=10)


@dataclass(frozen=True, slots=True)
class ObjectObservation:
    kind: str
    entry: Entry
    time: datetime
    sighting: Sighting
    deleted: bool = False
    observed_after: float | None = None
    ready_after: float | None = None
    local: bool = False
    """Only this process's assessment changed. The state itself may be out of date."""
    restored_after: datetime | None = None
    """The cluster was restored from a backup between this time and `time`."""

    @property
    def listed(self) -> bool:
        """Whether it is a state that came after a gap, in which the cluster may have been restored."""
        return self.sighting >= Sighting.FOUND and not self.deleted and not self.local


@dataclass(frozen=True, slots=True)
class EventObservation:
    kind: str
    event: Event
    time: datetime


@dataclass(frozen=True, slots=True)
class CompleteList:
    """A complete list. An object that it covers and lacks is gone."""

    kind: str
    namespace: str
    uids: frozenset[str]
    version: int
    time: datetime
    gone: frozenset[str] = frozenset()
    """Objects that it does not cover, and that the API server has since confirmed to be gone."""

    def covers(self, version: int, changed: datetime) -> bool:
        """An object that is newer than the list is not covered by it."""
        return (version <= self.version and changed <= self.time) or changed < self.time - _CERTAINLY_OLDER


@dataclass(frozen=True, slots=True)
class VerdictObservation:
    """The verdict on an object at the version of `entry`."""

    kind: str
    entry: Entry
    time: datetime
    late: bool
    report: Report
    """The `quotes` of its diagnoses are those of their sources that need a right to be read."""
    quoted: tuple[tuple[str, Entry], ...] = ()
    """The other objects on their paths, with their kinds. Their values are redacted from them too."""


@dataclass(frozen=True, slots=True)
class WriterObservation:
    """The API server reported who made the step that led to `entry`. It follows that step's observation."""

    kind: str
    entry: Entry
    time: datetime
    user: str
    deletes: bool
    gone: bool


@dataclass(frozen=True, slots=True)
class Identified:
    """Marks that the following observations belong to the cluster with this uid."""

    uid: str
    time: datetime
    kind: str = "namespaces"


Observation = (
    ObjectObservation | EventObservation | CompleteList | VerdictObservation | WriterObservation | Identified
)
_ALONE = {CompleteList, Identified}


class Buffer:
    """First in, first out, up to `limit` bytes.

    Past that it keeps only the latest state of each object, which for a present one the store holds
    anyway. A state that displaces another is marked OVERFLOW, so the timeline shows the gap.
    """

    def __init__(self, limit: int) -> None:
        self.size = 0
        self.lost = 0
        self._limit = limit
        self._queue: deque[Observation] = deque()
        self._latest: dict[object, Observation] = {}

    def __len__(self) -> int:
        return len(self._queue) + len(self._latest)

    def has_room(self) -> bool:
        """Whether it is at most half full."""
        return self.size < self._limit // 2

    def add(self, seen: Observation) -> None:
        if not self._latest and self.size + _size(seen) <= self._limit:
            self._queue.append(seen)
            self.size += _size(seen)
            return
        identity = _identity(seen)
        displaced = self._latest.get(identity)
        if isinstance(seen, ObjectObservation):
            if isinstance(displaced, ObjectObservation) and displaced.entry.version != seen.entry.version:
                self.lost += 1
                restored_after = seen.restored_after or displaced.restored_after
                seen = replace(seen, sighting=Sighting.OVERFLOW, local=False, restored_after=restored_after)
            elif isinstance(displaced, ObjectObservation) and not (
                seen.deleted or displaced.deleted or displaced.local
            ):
                seen = replace(displaced, entry=seen.entry)
            if seen.deleted and len(seen.entry.packed) > 4096:
                seen = replace(seen, entry=seen.entry.emptied())  # no store shares these bytes
        if displaced is not None or len(self._latest) < _MAX_LATEST:
            self._latest[identity] = seen
        else:
            self.lost += 1

    def peek(self, count: int, size: int) -> list[Observation]:
        """The oldest items, which stay until `drop`. A list or an identity is a batch by itself.

        A listed state is checked against what is stored, so no earlier step of its object shares its batch.
        """
        while self._latest and (not self._queue or self.has_room()):
            self._queue.append(self._latest.pop(next(iter(self._latest))))
            self.size += _size(self._queue[-1])
        batch: list[Observation] = []
        uids: set[str] = set()
        for seen in self._queue:
            if batch and (len(batch) == count or size <= 0 or _ALONE & {type(seen), type(batch[0])}):
                break
            if isinstance(seen, ObjectObservation):
                if seen.listed and seen.entry.uid in uids:
                    break
                uids.add(seen.entry.uid)
            batch.append(seen)
            size -= _size(seen)
        return batch

    def drop(self, count: int) -> int:
        """Removes the oldest items, and returns their size."""
        size = sum(_size(self._queue.popleft()) for _ in range(count))
        self.size -= size
        return size


def _size(seen: Observation) -> int:
    if isinstance(seen, Identified):
        return _OVERHEAD_BYTES
    if isinstance(seen, CompleteList):
        return _OVERHEAD_BYTES + 60 * len(seen.uids)
    return _OVERHEAD_BYTES + (
        len(seen.event.message) if isinstance(seen, EventObservation) else seen.entry.size
    )


def _identity(seen: Observation) -> object:
    if isinstance(seen, Identified):
        return seen
    if isinstance(seen, CompleteList):
        return seen.kind, seen.namespace
    if isinstance(seen, WriterObservation):
        return seen.entry.uid, seen.entry.version, seen.user
    if isinstance(seen, VerdictObservation):
        return seen.entry.uid, seen.entry.generation, seen.report.verdict
    return seen.entry.uid if isinstance(seen, ObjectObservation) else seen.event.uid

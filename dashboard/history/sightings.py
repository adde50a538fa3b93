"""What the recorder saw and has not stored yet."""

from collections import deque
from dataclasses import dataclass, replace
from datetime import datetime

from dashboard.cluster.entry import Entry
from dashboard.history.models import Sighting
from dashboard.resources.events import Event

_OVERHEAD_BYTES = 600
_MAX_LATEST = 200_000


@dataclass(frozen=True, slots=True)
class Step:
    kind: str
    entry: Entry
    time: datetime
    sighting: Sighting
    deleted: bool = False
    observed_after: float | None = None
    ready_after: float | None = None


@dataclass(frozen=True, slots=True)
class SeenEvent:
    kind: str
    event: Event
    time: datetime


@dataclass(frozen=True, slots=True)
class Census:
    """A complete list. An object that it covers and lacks is gone."""

    kind: str
    namespace: str
    uids: frozenset[str]
    version: int
    time: datetime


Seen = Step | SeenEvent | Census


class Buffer:
    """First in, first out, up to `limit` bytes.

    Past that it keeps only the latest state of each object, which for a present one the store holds
    anyway. A state that displaces another is marked OVERFLOW, so the timeline shows the gap.
    """

    def __init__(self, limit: int) -> None:
        self.size = 0
        self.lost = 0
        self._limit = limit
        self._queue: deque[Seen] = deque()
        self._latest: dict[object, Seen] = {}

    def __len__(self) -> int:
        return len(self._queue) + len(self._latest)

    def add(self, seen: Seen) -> None:
        if not self._latest and self.size + _size(seen) <= self._limit:
            self._queue.append(seen)
            self.size += _size(seen)
            return
        identity = _identity(seen)
        displaced = self._latest.get(identity)
        if isinstance(seen, Step):
            if isinstance(displaced, Step) and displaced.entry.version != seen.entry.version:
                self.lost += 1
                seen = replace(seen, sighting=Sighting.OVERFLOW)
            elif isinstance(displaced, Step) and not seen.deleted:
                seen = replace(displaced, entry=seen.entry)
            if seen.deleted and len(seen.entry.json) > 4096:
                seen = replace(seen, entry=replace(seen.entry, json=b"{}"))  # no store shares these bytes
        if displaced is not None or len(self._latest) < _MAX_LATEST:
            self._latest[identity] = seen
        else:
            self.lost += 1

    def peek(self, count: int, size: int) -> list[Seen]:
        """The oldest items, which stay until `drop`. A census is a batch by itself."""
        while self._latest and (not self._queue or self.size < self._limit // 2):
            self._queue.append(self._latest.pop(next(iter(self._latest))))
            self.size += _size(self._queue[-1])
        batch: list[Seen] = []
        for seen in self._queue:
            if batch and (len(batch) == count or size <= 0 or Census in (type(seen), type(batch[0]))):
                break
            batch.append(seen)
            size -= _size(seen)
        return batch

    def drop(self, count: int) -> None:
        for _ in range(count):
            self.size -= _size(self._queue.popleft())


def _size(seen: Seen) -> int:
    if isinstance(seen, Census):
        return _OVERHEAD_BYTES + 60 * len(seen.uids)
    return _OVERHEAD_BYTES + len(seen.entry.json if isinstance(seen, Step) else seen.event.message)


def _identity(seen: Seen) -> object:
    if isinstance(seen, Census):
        return seen.kind, seen.namespace
    return seen.entry.uid if isinstance(seen, Step) else seen.event.uid

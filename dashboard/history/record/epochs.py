"""Keeps an object's steps in order when etcd is restored, and resourceVersions are used again.

Each restore that takes an object back begins an epoch of that object. History stores a step under its
resourceVersion plus the offset of its epoch, so stored versions only rise. The first offset is 0.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from dashboard.resources.objects import Json

_EVER = datetime.min.replace(tzinfo=UTC)
# Room for steps of the old epoch that a slower replica has yet to store.
_GAP = 10**10


@dataclass(frozen=True, slots=True)
class Epoch:
    offset: int = 0
    start: datetime = _EVER
    """When the restored state was first seen. A step belongs to the epoch in which it was seen."""
    first_version: int = 0
    """The resourceVersion of the restored state."""
    previous_end: datetime = _EVER
    """When the last step before the restore was seen."""

    @classmethod
    def after(cls, stored_version: int, previous_end: datetime, first_version: int, start: datetime) -> Self:
        return cls((stored_version // _GAP + 2) * _GAP, start, first_version, previous_end)

    @classmethod
    def from_json(cls, raw: Json) -> Self:
        start, previous_end = (datetime.fromisoformat(raw[name]) for name in ("start", "previous_end"))
        return cls(raw["offset"], start, raw["first_version"], previous_end)

    def to_json(self) -> Json:
        return {
            "offset": self.offset,
            "start": self.start.isoformat(),
            "first_version": self.first_version,
            "previous_end": self.previous_end.isoformat(),
        }

"""The Events of each object, kept in order by binary search, so that nothing sorts or scans them."""

from bisect import bisect_left, insort
from itertools import islice

from dashboard.resources.events import Event, recency
from dashboard.resources.objects import Key


class EventIndex:
    def __init__(self) -> None:
        self._by_uid: dict[str, list[Event]] = {}
        self._by_name: dict[Key, dict[str, Event]] = {}

    def newest(self, uid: str, limit: int | None = None) -> list[Event]:
        return list(islice(reversed(self._by_uid.get(uid, ())), limit))

    def count(self, uid: str) -> int:
        return len(self._by_uid.get(uid, ()))

    def by_name(self, subject: Key) -> list[Event]:
        """The Events whose writers gave no real uid."""
        return list(self._by_name.get(subject, {}).values())

    def update(self, old: Event | None, new: Event | None) -> None:
        if old is not None and old.subject_uid:
            siblings = self._by_uid[old.subject_uid]
            del siblings[bisect_left(siblings, recency(old), key=recency)]
            if not siblings:
                del self._by_uid[old.subject_uid]
        if old is not None and old.by_name:
            del self._by_name[old.subject][old.uid]
            if not self._by_name[old.subject]:
                del self._by_name[old.subject]
        if new is not None and new.subject_uid:
            insort(self._by_uid.setdefault(new.subject_uid, []), new, key=recency)
        if new is not None and new.by_name:
            self._by_name.setdefault(new.subject, {})[new.uid] = new

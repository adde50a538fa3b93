"""Who writes, by the API server's reports to the admission webhook.

A report comes before its write, which may yet be refused. It therefore waits in the replica that received it,
and counts only if that replica's watch then shows the write. Reports that name different users for one step
cancel each other, on whichever replicas and in whatever order they are stored.
"""

import hashlib
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

import orjson
from django.db.models import Case, Q, Value, When

from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.store import Source, Update
from dashboard.history.models import DELETION, Subject
from dashboard.history.record.observations import WriterObservation
from dashboard.history.storage import clean
from dashboard.resources.diff.fields import diff
from dashboard.resources.editable import desired_state, editable
from dashboard.resources.objects import Json, Resource, dig, integer, mapping, text

# Other webhooks get 10 s by default. A longer wait would lend a refused deletion to whoever deletes next.
WAIT_SECONDS = 15.0
MAX_WAITING = 20_000


@dataclass(frozen=True, slots=True)
class Report:
    """A write that the API server is about to make. It keeps nothing of the object's content."""

    user: str
    operation: str
    uid: str
    base: int
    """The resourceVersion that the write applies to, or 0 for a creation."""
    api_version: str = ""
    content: bytes = b""
    marks: bytes = b""
    replicas: int | None = None
    """What a write to the scale subresource asks for."""

    @classmethod
    def parse(cls, request: Json) -> "Report | None":
        """Reads an AdmissionReview's request. Returns None if it would change nothing that people write."""
        old, new = (Resource(mapping(request.get(name))) for name in ("oldObject", "object"))
        user, operation = clean(text(dig(request, "userInfo", "username")), 512), request.get("operation")
        uid, subresource = old.uid or new.uid, request.get("subResource")
        # The server accepts further requests to delete, but only the first has any effect.
        if request.get("dryRun") or not user or not 0 < len(uid) <= 128 or (old.deleting and not new.raw):
            return None
        report = partial(cls, user, text(operation), uid, old.version)
        if subresource == "scale" and operation == "UPDATE":
            return None if old.spec == new.spec else report(replicas=integer(new.spec.get("replicas")) or 0)
        if subresource:
            return None
        if operation == "UPDATE" and (content := _content(new)) != _content(old):
            return report(new.api_version[:320], content, _marks(new))
        return report() if operation in ("CREATE", "DELETE") else None

    def is_shown_by(self, old: Entry | None, new: Entry | None) -> bool:
        """Whether this step of the object with the report's uid is the write."""
        if old is None:
            return self.operation == "CREATE"  # the server made the uid for that one request
        if old.version != self.base:
            return False
        if self.operation == "DELETE":
            return new is None or new.load().deleting
        if self.operation != "UPDATE" or new is None:
            return False
        after = new.load()
        if self.replicas is not None:
            changes = diff(desired_state(old.load().raw), desired_state(after.raw))
            return [0 if each.removed else each.new for each in changes] == [self.replicas]
        # Another version of the API spells the same content differently.
        return _marks(after) == self.marks and (
            after.api_version != self.api_version or _content(after) == self.content
        )


class Reports:
    """The reports that wait for their writes. Only the event loop touches them."""

    def __init__(self) -> None:
        self._by_uid: dict[str, deque[Report]] = {}
        self._deadlines: deque[tuple[float, str]] = deque()

    def add(self, report: Report) -> None:
        self._expire()
        self._by_uid.setdefault(report.uid, deque()).append(report)
        self._deadlines.append((time.monotonic() + WAIT_SECONDS, report.uid))

    def confirmed_by(self, kind: str, update: Update[Entry]) -> list[WriterObservation]:
        # What a list finds may be the work of several writes.
        if update.item.uid not in self._by_uid or update.source is not Source.WATCH:
            return []
        self._expire()
        old, new, now = update.old, update.new, datetime.now(UTC)
        users = {
            (each.user, each.operation == "DELETE")
            for each in self._by_uid.get(update.item.uid, ())
            if each.is_shown_by(old, new)
        }
        return [WriterObservation(kind, update.item, now, *user, gone=new is None) for user in users]

    def _expire(self) -> None:
        now = time.monotonic()
        while self._deadlines and (self._deadlines[0][0] <= now or len(self._deadlines) > MAX_WAITING):
            _, uid = self._deadlines.popleft()
            self._by_uid[uid].popleft()
            if not self._by_uid[uid]:
                del self._by_uid[uid]


def store(subjects: dict[str, Subject], confirmed: Iterable[WriterObservation]) -> None:
    """Notes each user on the step's revision, which is stored already."""
    for seen in confirmed:
        if subject := subjects.get(seen.entry.uid):
            version = DELETION if seen.gone else subject.stored_version(seen.entry.version, seen.time)
            field = "deleter" if seen.deletes else "writer"
            agrees = Q((field, None)) | Q((field, seen.user))
            name = Case(When(agrees, then=Value(seen.user)), default=Value(""))
            subject.revisions.filter(version=version).update(**{field: name})


def _content(resource: Resource) -> bytes:
    return _digest(editable(resource.raw))


def _marks(resource: Resource) -> bytes:
    """What the server itself notes of a write: its fields, its manager and its second."""
    return _digest([resource.generation, resource.managed_fields])


def _digest(value: Any) -> bytes:
    return hashlib.sha256(orjson.dumps(_without_empties(value), option=orjson.OPT_SORT_KEYS)).digest()


def _without_empties(value: Any) -> Any:
    """Storage makes an empty list null, or drops it. An empty object may count, as `emptyDir` does."""
    if isinstance(value, dict):
        return {key: _without_empties(each) for key, each in value.items() if each is not None and each != []}
    return [_without_empties(each) for each in value] if isinstance(value, list) else value

"""Keeps the database within DASHBOARD_HISTORY_MB, and SQLite within its volume.

The oldest status steps go first, then the oldest Events, then the oldest spec changes and deleted objects.
The audit log, reviews and a present object's latest state count towards the size, and always stay.
"""

import contextlib
import logging
import shutil
from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.db import connection, transaction
from django.db.models import Exists, QuerySet, Subquery
from django.db.models.functions import Length

from dashboard import config
from dashboard.history.changes import grouping
from dashboard.history.models import AuditEntry, EventRecord, ObjectChange, Review, Revision, Subject
from dashboard.history.retention import newer
from dashboard.history.storage import MAX_INTEGER

log = logging.getLogger(__name__)

_MB = 1024 * 1024
_ROWS = 500
# A row's other columns, its header and its index entries.
_ROW_BYTES = 300
_CONTENT = {
    Subject: "body",
    Revision: "body",
    EventRecord: "message",
    AuditEntry: "diff",
    Review: "body",
    ObjectChange: "what",
}


def share_of_volume(file: int, free: int) -> int:
    """The bytes that SQLite may use, so that its volume keeps room for the log that even a delete needs.

    Pruning gives nothing back to the volume. Where other files took the room, history only stops growing.
    """
    reserve = min(max((file + free) // 5, 16 * _MB), 1024 * _MB)
    return max(file + free - reserve, file * 9 // 10)


class SizeLimit:
    def __init__(self, megabytes: int | None) -> None:
        self._setting = megabytes * _MB if megabytes else None
        # Measuring PostgreSQL may read whole tables. Measuring SQLite costs next to nothing.
        self._interval = (self._setting or 50 * _MB) // 50
        if connection.vendor == "sqlite":
            self._interval = min(self._interval, _MB)
        self._until_measuring = 0
        """The bytes that may be written before the next look."""
        self._excess = 0
        self._removers: list[Callable[[int], int]] = []
        """The removers that may still find something. Each is dropped after one empty, and so whole, scan."""
        self._warned = False

    @property
    def due(self) -> bool:
        return self._excess > 0 or self._until_measuring <= 0

    def note_written(self, size: int) -> None:
        self._until_measuring -= size

    def measure_soon(self) -> None:
        self._until_measuring = 0

    def enforce(self) -> None:
        """Removes a bounded part of what is too much. While there is more, it stays `due`."""
        if self._excess <= 0:
            used, limit = self._measure()
            # Every replica removes what it has measured, so each takes only a part before it looks again.
            self._excess = min(used - limit, used // 20)
            self._until_measuring = self._interval
            if self._excess <= 0:
                self._warned = False
                return
            self._removers = [_remove_steps, _remove_events, _remove_the_rest]
        while self._removers:
            if freed := self._removers[0](self._excess):
                self._excess -= freed
                self.measure_soon()
                return
            del self._removers[0]
        self._excess, self._until_measuring = 0, self._interval
        if not self._warned:
            self._warned = True
            log.warning(
                "History keeps only each object's latest state, because those and the audit log exceed "
                "DASHBOARD_HISTORY_MB or the room on the volume. Give it more, lower DASHBOARD_AUDIT_DAYS, "
                "or use DASHBOARD_HISTORY_OFF."
            )

    def _measure(self) -> tuple[int, int]:
        """The bytes in use, and their limit. Both databases use freed space again, so it does not count."""
        limit = self._setting or MAX_INTEGER
        if connection.vendor == "sqlite":
            page = _number("PRAGMA page_size")
            file = _number("PRAGMA page_count") * page
            with contextlib.suppress(OSError):  # a write then says what is wrong with the folder
                volume = shutil.disk_usage(config.current().data_dir)
                if volume.total:  # some network file systems report no size
                    limit = min(limit, share_of_volume(file, volume.free))
            return file - _number("PRAGMA freelist_count") * page, limit
        if self._setting is None:
            return 0, limit
        tables = {model._meta.db_table: column for model, column in _CONTENT.items()}
        on_disk = sum(_number(f"SELECT pg_total_relation_size('{table}')") for table in tables)
        if on_disk <= limit:
            return on_disk, limit
        stored = "SELECT sum(octet_length({}) + {}) FROM {}"
        return sum(
            _number(stored.format(column, _ROW_BYTES, table)) for table, column in tables.items()
        ), limit


def _number(query: str) -> int:
    with connection.cursor() as cursor:
        cursor.execute(query)
        return int(cursor.fetchone()[0] or 0)


def _superseded() -> QuerySet[Revision]:
    return Revision.objects.filter(Exists(newer())).order_by("time")


def _oldest(rows: QuerySet[Revision] | QuerySet[EventRecord], wanted: int) -> tuple[list[int], int]:
    """The first rows that make up `wanted` bytes, and their size."""
    pks, size = [], 0
    for pk, length in rows.values_list("pk", Length(_CONTENT[rows.model]))[:_ROWS]:
        if size < wanted:
            pks.append(pk)
            size += length + _ROW_BYTES
    return pks, size


def _lock(rows: QuerySet[Any]) -> dict[int, Subject]:
    subjects = Subject.objects.filter(pk__in=rows.values("subject")).select_for_update()
    return {subject.pk: subject for subject in subjects.defer("body").order_by("uid")}


def _remove_steps(wanted: int) -> int:
    return _remove_revisions(_superseded().filter(milestone=False), wanted)


def _remove_revisions(candidates: QuerySet[Revision], wanted: int) -> int:
    pks, size = _oldest(candidates, wanted)
    doomed = Revision.objects.filter(pk__in=pks)
    with transaction.atomic():
        subjects, exposed = _lock(doomed), []
        successor = Subquery(newer().order_by("version").values("pk")[:1])
        for pk, version, milestone, after in doomed.values_list("subject", "version", "milestone", successor):
            subjects[pk].note_pruned_step(version, milestone)
            exposed.append(after)
        doomed.delete()
        Revision.objects.filter(pk__in=exposed).update(follows_pruned=True)
        Subject.objects.bulk_update(subjects.values(), ["steps_pruned", "milestones_pruned"])
        grouping.forget_pruned(subjects.values())
    return size


def _remove_events(wanted: int) -> int:
    pks, size = _oldest(EventRecord.objects.order_by("time"), wanted)
    doomed = EventRecord.objects.filter(pk__in=pks)
    with transaction.atomic():
        subjects = _lock(doomed)
        for pk, version, time in doomed.values_list("subject", "version", "time"):
            subjects[pk].note_pruned_event(version, time)
        doomed.delete()
        Subject.objects.bulk_update(subjects.values(), ["events_pruned", "events_pruned_until"])
    return size


def _remove_the_rest(wanted: int) -> int:
    """Removes spec changes and deleted objects together by age, so that neither displaces the other."""
    deleted = Subject.objects.filter(deleted=True).order_by("changed")
    horizon: datetime | None = _superseded().values_list("time", flat=True)[_ROWS - 1 : _ROWS].first()
    due = deleted.filter(changed__lte=horizon) if horizon else deleted
    first: datetime | None = due.values_list("changed", flat=True).first()
    older = _superseded().filter(time__lte=first) if first else _superseded()
    if freed := _remove_revisions(older, wanted):
        return freed
    pks, size = [], 0
    for pk, length in due.values_list("pk", Length("body"))[:_ROWS]:
        if size < wanted:
            pks.append(pk)
            size += 2 * length + 3 * _ROW_BYTES  # its row, its last state and its deletion
    with transaction.atomic():
        locked = Subject.objects.filter(pk__in=pks, deleted=True).select_for_update().order_by("uid")
        Subject.objects.filter(pk__in=list(locked.values_list("pk", flat=True))).delete()
    return size

"""Audit entries whose write has not been answered: this process's own, and those that a kill left behind."""

from datetime import datetime, timedelta
from typing import Any
from weakref import WeakValueDictionary

from django.db.models.signals import post_save
from django.utils import timezone

from dashboard.history import audit
from dashboard.history.audit import Result
from dashboard.history.models import AuditEntry

# The client gives a request up within two minutes. Should a write last longer, its result replaces `unknown`.
ABANDONED_AFTER = timedelta(minutes=3)
_DETAIL = "The dashboard stopped before the answer was stored. The object's history shows whether it changed."

_own: WeakValueDictionary[int, AuditEntry] = WeakValueDictionary()


def connect() -> None:
    post_save.connect(_saved, AuditEntry)


def in_flight() -> bool:
    """Whether this process has yet to store a result. A write goes on after its browser has left."""
    return bool(_own)


def close_abandoned(since: datetime | None = None) -> datetime:
    """Marks abandoned entries `unknown`. Returns a `since`, so the next call need not read the whole log."""
    until = timezone.now() - ABANDONED_AFTER
    pending = AuditEntry.objects.filter(result=Result.PENDING, time__lt=until)
    for entry in list(pending.filter(time__gte=since) if since else pending):
        entry.result, entry.detail = Result.UNKNOWN, _DETAIL
        if pending.filter(pk=entry.pk).update(result=entry.result, detail=entry.detail):
            audit.write_line(entry)
    return until - ABANDONED_AFTER  # an entry is stored a little after its time


def _saved(instance: AuditEntry, **_: Any) -> None:
    if instance.result == Result.PENDING:
        _own[instance.pk] = instance
    else:
        _own.pop(instance.pk, None)

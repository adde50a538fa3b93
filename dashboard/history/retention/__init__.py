"""Removes what is too old or too much.

Spec changes, with the steps that answered them, are counted apart from other steps and from Events,
so a status that never rests cannot push out its object's spec history. The latest state always stays.
"""

from datetime import datetime, timedelta
from typing import Any

from django.contrib.sessions.models import Session
from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from dashboard import config
from dashboard.history.changes import grouping
from dashboard.history.models import (
    DELETION,
    AuditEntry,
    Change,
    EventRecord,
    Failure,
    ObjectChange,
    Review,
    Revision,
    Subject,
)

_SWEEP_ROWS = 200


def per_object() -> int:
    return config.current().history_revisions


def oldest_kept() -> datetime:
    return timezone.now() - timedelta(days=config.current().history_days)


def newer() -> QuerySet[Revision]:
    """For a subquery: the later states of a revision's object."""
    return Revision.objects.filter(
        subject=OuterRef("subject"), version__gt=OuterRef("version"), version__lt=DELETION
    )


def prune(subject: Subject, before: datetime | None = None) -> None:
    """Applies the limits to one object, whose row the caller has locked."""
    before = before or oldest_kept()
    rows = list(
        subject.revisions.exclude(version=DELETION)
        .order_by("-version")
        .values_list("pk", "version", "time", "milestone", "observed_after", "ready_after")
    )
    doomed, exposed, specs, steps = [], [], 0, 0
    for index, (pk, version, time, milestone, observed, ready) in enumerate(rows):
        # A status that answers a spec change is pruned together with that change.
        position = specs + 1 if milestone else steps + 1
        specs += milestone and observed is None and ready is None
        steps += not milestone
        if index and (position > per_object() or time < before):
            doomed.append(pk)
            exposed.append(rows[index - 1][0])
            subject.note_pruned_step(version, milestone)
    events = list(subject.events.order_by("-time", "-version").values_list("pk", "version", "time"))
    old_events = [
        (pk, version, time)
        for index, (pk, version, time) in enumerate(events)
        if index >= per_object() or time < before
    ]
    if doomed or old_events:
        for _, version, time in old_events:
            subject.note_pruned_event(version, time)
        Revision.objects.filter(pk__in=doomed).delete()
        Revision.objects.filter(pk__in=set(exposed) - set(doomed)).update(follows_pruned=True)
        EventRecord.objects.filter(pk__in=[pk for pk, *_ in old_events]).delete()
        subject.save(update_fields=Subject.PRUNED)
        grouping.forget_pruned([subject])


def sweep() -> bool:
    """Removes a bounded part of what has grown too old, and says whether there is more."""
    now, oldest = timezone.now(), oldest_kept()
    audit_limit = now - timedelta(days=config.current().audit_days)
    more = _delete_some(Subject.objects.filter(deleted=True, changed__lt=oldest))
    more |= _delete_some(AuditEntry.objects.filter(time__lt=audit_limit))
    more |= _delete_some(Change.objects.filter(time__lt=oldest))
    more |= _delete_some(Review.objects.filter(time__lt=audit_limit))
    more |= _delete_some(Session.objects.filter(expire_date__lt=now))
    superseded = Revision.objects.filter(Exists(newer()), time__lt=oldest)
    due = {
        *superseded.values_list("subject", flat=True)[:_SWEEP_ROWS],
        *EventRecord.objects.filter(time__lt=oldest).values_list("subject", flat=True)[:_SWEEP_ROWS],
    }
    with transaction.atomic():
        for subject in Subject.objects.filter(pk__in=due).select_for_update().defer("body").order_by("uid"):
            prune(subject, oldest)
    return more or bool(due)


def purge(subjects: QuerySet[Subject]) -> int:
    """Removes objects' history. Of one that is still present, the latest state stays. Returns how many."""
    pks = list(subjects.values_list("pk", flat=True))
    for start in range(0, len(pks), _SWEEP_ROWS):
        with transaction.atomic():
            chunk = Subject.objects.filter(pk__in=pks[start : start + _SWEEP_ROWS])
            Change.objects.filter(syncer__in=chunk).update(source=None)
            chunk.filter(deleted=True).delete()
            _delete_changes(chunk)
            for subject in chunk.select_for_update().defer("body").order_by("uid"):
                prune(subject, before=timezone.now() + timedelta(days=1))
    return len(pks)


def delete_without_room(subjects: QuerySet[Subject]) -> None:
    """The part of a purge that PostgreSQL can do on a full disk, where only deletes are sure to work."""
    subjects.filter(deleted=True).delete()
    Revision.objects.filter(Exists(newer()), subject__in=subjects).delete()
    EventRecord.objects.filter(subject__in=subjects).delete()
    _delete_changes(subjects)


def _delete_changes(subjects: QuerySet[Subject]) -> None:
    ObjectChange.objects.filter(subject__in=subjects).delete()
    Failure.objects.filter(subject__in=subjects).delete()
    Change.objects.filter(edits=None).delete()


def finish_purge(subjects: QuerySet[Subject]) -> None:
    """Frees what `delete_without_room` removed, and keeps replicas from bringing it back."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"VACUUM {Revision._meta.db_table}, {Subject._meta.db_table}, {EventRecord._meta.db_table}"
        )
    subjects.update(steps_pruned=F("version") - 1, milestones_pruned=F("version") - 1)
    Revision.objects.filter(subject__in=subjects).update(follows_pruned=True)


def _delete_some(rows: QuerySet[Any]) -> bool:
    pks = list(rows.values_list("pk", flat=True)[:_SWEEP_ROWS])
    rows.model.objects.filter(pk__in=pks).delete()
    return len(pks) == _SWEEP_ROWS

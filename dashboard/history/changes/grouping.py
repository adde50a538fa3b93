"""Stores which revisions are changes, and which of them belong together.

Invariant: the caller has locked the subjects. Replicas therefore make the same rows, in whatever order.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q

from dashboard.history import timeline
from dashboard.history.changes import causes, rows
from dashboard.history.models import (
    DELETION,
    AuditEntry,
    Change,
    Cluster,
    ObjectChange,
    Revision,
    Sighting,
    Subject,
)
from dashboard.history.storage import clean, unpack
from dashboard.judge import effects, ledger, lifecycle
from dashboard.judge.model import Verdict
from dashboard.resources import objectchanges, refs
from dashboard.resources.objects import Resource
from dashboard.resources.provenance import release_of
from dashboard.resources.refs import Ref

TOGETHER = timedelta(seconds=10)
_AUDITED_WITHIN = timedelta(minutes=2)
_BACKFILL_ROWS = 200


class Step(NamedTuple):
    """`after` is None for a deletion, and for the request that begins one."""

    subject: Subject
    before: Resource | None
    after: Resource | None
    version: int
    time: datetime
    sighting: int


def record(cluster: Cluster, steps: Iterable[Step], judged: bool = True) -> None:
    """Unless `judged`, the steps are of a time before verdicts, and never get one."""
    if not (drafts := [(step, edit) for step in steps if (edit := _draft(cluster, step, judged))]):
        return
    rows.lock(cluster.pk)
    versions = {edit.version for _, edit in drafts}
    stored = list(
        ObjectChange.objects.filter(
            Q(closed=None) | Q(version__in=versions), subject__in={step.subject for step, _ in drafts}
        )
    )
    by_subject = defaultdict(list)
    for edit in stored:
        by_subject[edit.subject_id].append(edit)
    audited, new, closed = _in_batches(cluster, [step for step, _ in drafts]) if judged else {}, [], []
    for step, edit in drafts:
        others = by_subject[edit.subject_id]
        if any(other.version == edit.version for other in others):
            continue
        for other in others if judged else ():
            ends = effects.closes(frozenset(other.effects or ()), frozenset(edit.effects or ()))
            if other.closed is None and other.version < edit.version and ends:
                _close(other, step.time)
                closed += [other] if other.pk else []
        others.append(edit)
        edit.change = _change(cluster, step, edit, _batch(step, audited))
        edit.began = edit.change.time
        if edit.change.pk:
            edit.save()  # the next write of its release looks for it
        else:
            new.append(edit)
    # The change of an edit that was pruned may still be there.
    Change.objects.bulk_create(
        [edit.change for edit in new],
        update_conflicts=True,
        unique_fields=["cluster", "key"],
        update_fields=["time"],
    )
    ObjectChange.objects.bulk_create(new)
    ObjectChange.objects.bulk_create(
        closed,
        update_conflicts=True,
        unique_fields=["pk"],
        update_fields=["closed", "verdict", "cause", "own"],
    )


def _close(edit: ObjectChange, time: datetime) -> None:
    edit.closed = time
    edit.verdict = edit.verdict and lifecycle.supersede(Verdict(edit.verdict))
    edit.own = edit.own and lifecycle.supersede(Verdict(edit.own))
    if cause := causes.load(edit.cause):
        edit.cause = causes.dump(ledger.lasting(cause))


def _draft(cluster: Cluster, step: Step, judged: bool) -> ObjectChange | None:
    subject, found = step.subject, step.sighting > Sighting.LATE
    time = step.time if step.sighting == Sighting.LIVE else _own_time(step)
    is_old = found and step.before is None and (not cluster.began or time < cluster.began)
    if is_old or not (described := objectchanges.describe(step.before, step.after, step.time)):
        return None
    done = effects.of(step.before, step.after) if judged else ()
    # History takes no verdicts on a Pod that has an owner, whose labels a person may yet edit.
    first = Verdict.UNVERIFIED if step.after and refs.controller(step.after) else Verdict.WAITING
    return ObjectChange(
        subject=subject,
        version=step.version if step.after else DELETION,
        kind=subject.kind,
        namespace=subject.namespace,
        time=time,
        sighting=step.sighting,
        action=described.action,
        writer=clean(described.writer, 256),
        what=clean(described.what, 1000),
        verdict=first if judged else "",
        ref=rows.spelt(Ref.of(step.after or step.before or Resource({}))),
        effects=sorted(clean(each, 1000) for each in done) or None,
    )


def backfill(name: str) -> bool:
    """Reads some revisions that an earlier release stored, newest first. Says whether there are more."""
    cluster = Cluster.objects.filter(name=name).first()
    if cluster is None or not cluster.backfill:
        return False
    older = Revision.objects.filter(timeline.ASPECT_FILTERS["spec"] | Q(version=DELETION), milestone=True)
    older = older.filter(
        Exists(Subject.objects.filter(pk=OuterRef("subject"), cluster=cluster)), pk__lte=cluster.backfill
    )
    with transaction.atomic():
        revisions = list(timeline.with_predecessors(older).order_by("-pk")[:_BACKFILL_ROWS])
        locked = (
            Subject.objects.filter(pk__in={each.subject_id for each in revisions})
            .select_for_update(no_key=True)
            .order_by("uid")
        )
        subjects = {subject.pk: subject for subject in locked}
        steps = (
            _stored_step(each, subjects[each.subject_id]) for each in revisions if each.subject_id in subjects
        )
        record(Cluster(cluster.pk), filter(None, steps), judged=False)
        left = revisions[-1].pk - 1 if len(revisions) == _BACKFILL_ROWS else None
        Cluster.objects.filter(pk=cluster.pk).update(backfill=left)
    return bool(left)


def forget_pruned(subjects: Iterable[Subject]) -> None:
    """An edit quotes its revision, and goes with it."""
    ObjectChange.objects.filter(subject__in=subjects, version__lte=F("subject__milestones_pruned")).delete()


def _stored_step(revision: Revision, subject: Subject) -> Step | None:
    previous = revision.previous  # type: ignore[attr-defined]
    if revision.version == DELETION:
        return Step(subject, subject.resource, None, DELETION, revision.time, revision.sighting)
    if revision.restored or revision.undone or (previous is None and revision.follows_pruned):
        return None
    before = None if previous is None else unpack(previous)
    return Step(subject, before, revision.resource, revision.version, revision.time, revision.sighting)


def _own_time(step: Step) -> datetime:
    """For a step that was not seen as it happened: when the object says that it happened."""
    if step.after is None:
        return step.time
    claimed = step.after.created if step.before is None else objectchanges.written_at(step.after)
    stale = step.before is not None and claimed == objectchanges.written_at(step.before)
    return step.time if claimed is None or stale else min(claimed, step.time)


def _change(cluster: Cluster, step: Step, edit: ObjectChange, batch: str | None) -> Change:
    """One that is shared with other edits is stored already."""
    time, key = edit.time, f"{step.subject.uid} {edit.version} {len(step.subject.epochs)}"
    release = release_of(step.after or step.before or Resource({}))
    if not batch and not release:
        return Change(cluster=cluster, key=key, time=time)
    changes = Change.objects.filter(cluster=cluster)
    if batch or not release:
        return changes.get_or_create(cluster=cluster, key=f"batch {batch}", defaults={"time": time})[0]
    named = {
        "tool": release.tool,
        "release_namespace": clean(release.namespace, 63),
        "release": clean(release.name, 253),
    }
    near = ObjectChange.objects.filter(
        change=OuterRef("pk"), time__gt=time - TOGETHER, time__lt=time + TOGETHER
    )
    begun = changes.filter(Exists(near), time__range=(time - timedelta(hours=1), time + TOGETHER), **named)
    return (
        begun.order_by("time").first()
        or changes.get_or_create(cluster=cluster, key=key, defaults={"time": time, **named})[0]
    )


def _in_batches(cluster: Cluster, steps: list[Step]) -> dict[tuple[str, str, str], list[AuditEntry]]:
    """The entry of a write is stored before the write is sent, so it is there, if only as pending."""
    times = [step.time for step in steps]
    span = min(times) - _AUDITED_WITHIN, max(times) + TOGETHER
    entries = AuditEntry.objects.filter(time__range=span, cluster=cluster, batch__isnull=False)
    found = defaultdict(list)
    for entry in entries.filter(name__in={step.subject.name for step in steps}).defer("diff", "detail"):
        found[entry.kind, entry.namespace, entry.name].append(entry)
    return found


def _batch(step: Step, audited: dict[tuple[str, str, str], list[AuditEntry]]) -> str | None:
    subject = step.subject
    for entry in audited.get((subject.kind, *subject.key), ()):
        same = (
            entry.version == step.after.version
            if step.after
            else (entry.action, entry.uid) == ("delete", subject.uid)
        )
        if entry.result == AuditEntry.Result.PENDING or (same and entry.result == AuditEntry.Result.DONE):
            return entry.batch
    return None

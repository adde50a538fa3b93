"""One change in full: its diffs, how its verdict moved, and controllers' steps. It blocks on the database."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Q

from dashboard.history import timeline
from dashboard.history.models import Change, EventRecord, Failure, ObjectChange, Revision, Subject, Transition
from dashboard.history.timeline import TimelineEntry
from dashboard.judge.lifecycle import ANSWERABLE
from dashboard.judge.model import Diagnosis, Verdict
from dashboard.services.changes.feed import ChangeReader, ChangeSummary, ref_of
from dashboard.services.errors import Refusal
from dashboard.services.objectref import ObjectRef

DIFFS = 50
STEPS = 60
_MOVES = 200
_OWNED = 300
_DEPTH = 4
# What controllers do this soon after the verdict, such as stopping the last old Pod, still belongs to it.
_AFTERMATH = timedelta(seconds=5)

Known = Callable[[TimelineEntry], bool]


class Move(NamedTuple):
    time: datetime
    late: bool
    kind: str
    ref: ObjectRef
    verdict: Verdict
    cause: Diagnosis | None


class ChangeDetail(NamedTuple):
    summary: ChangeSummary
    diffs: list[TimelineEntry]
    moves: list[Move]


def detail(reader: ChangeReader, id_: int, known: Known = lambda line: False) -> ChangeDetail:
    summary, edits = require(reader, id_), _edits(reader, id_)
    diffs = timeline.with_snapshots(
        sorted(reader.lines(edits[:DIFFS]).values(), key=lambda line: line.time), known
    )
    subjects = {edit.pk: edit.subject for edit in edits}
    moves = [
        Move(
            each.time,
            each.late,
            reader.kind_of(subject),
            ref_of(subject),
            Verdict(each.verdict),
            reader.live_scope.stored_cause(each.cause),
        )
        for each in Transition.objects.filter(edit__change=id_).order_by("time", "number")[:_MOVES]
        if (subject := subjects.get(each.edit_id))
    ]
    return ChangeDetail(summary, diffs, moves)


def require(reader: ChangeReader, id_: int) -> ChangeSummary:
    if not (found := reader.summaries([id_] if id_ < 2**63 else [])):
        raise Refusal(
            404, "No such change", "It may have been pruned, or be of objects that you may not list."
        )
    return found[0]


def steps(
    reader: ChangeReader, id_: int, known: Known = lambda line: False
) -> tuple[list[TimelineEntry], bool]:
    """What controllers did to its objects and all they own, oldest first, and whether there is more."""
    if not (edits := _edits(reader, id_)):
        return [], False
    subjects = {edit.subject_id: edit.subject for edit in edits[:_OWNED]}
    start, ends = edits[0].time - timedelta(seconds=0.05), [_end(edit) for edit in edits]
    visible, owners = Subject.objects.filter(reader.visibility.shown()).defer("body"), list(subjects.values())
    for _ in range(_DEPTH):
        owned = visible.filter(owner__in=[each.uid for each in owners], changed__gte=start).exclude(
            created__gt=max(ends)
        )
        owners = [
            each for each in owned.order_by("created")[: _OWNED - len(subjects)] if each.pk not in subjects
        ]
        subjects |= {each.pk: each for each in owners}
    within = Q(subject__in=subjects, time__range=(start, max(ends)))
    own = {(edit.subject_id, edit.version) for edit in edits}
    rows = timeline.without_snapshots(Revision.objects.filter(within)).order_by("time")[
        : STEPS + 1 + len(own)
    ]
    revisions = [each for each in rows if (each.subject_id, each.version) not in own][: STEPS + 1]
    events = EventRecord.objects.filter(within, reader.visibility.events()).order_by("time")[: STEPS + 1]
    lines = timeline.merge(timeline.describe(revisions[::-1], subjects), events, subjects)[::-1]
    return timeline.with_snapshots(lines[:STEPS], known), len(lines) > STEPS


def latest_of(reader: ChangeReader, uid: str, failed: bool) -> tuple[Change | None, ChangeSummary | None]:
    """An object's latest change and, if it has failed, the change that the failure followed."""
    subject = Subject.objects.filter(cluster__name=reader.visibility.cluster, uid=uid).values("pk")
    edit = (
        reader.visible_edits().filter(subject__in=subject).select_related("change").order_by("version").last()
    )
    blamed = edit if edit and edit.verdict == Verdict.FAILED and failed else None
    if failed:
        failures = Failure.objects.filter(
            subject__in=subject, edit__in=reader.visible_edits().filter(closed=None)
        )
        failure = failures.select_related("edit").order_by("edit__time").last()
        if failure and (edit is None or failure.edit.time > edit.time):
            blamed = failure.edit
    summaries = reader.summaries([blamed.change_id]) if blamed else []
    return edit.change if edit else None, next(iter(summaries), None)


def _edits(reader: ChangeReader, id_: int) -> list[ObjectChange]:
    rows = reader.visible_edits().filter(change=id_ if id_ < 2**63 else 0)
    return list(rows.select_related("subject").defer("subject__body").order_by("time"))


def _end(edit: ObjectChange) -> datetime:
    passed = edit.decided if edit.verdict in (Verdict.EFFECTIVE, Verdict.UNVERIFIED) else None
    return min(filter(None, (edit.closed, passed and passed + _AFTERMATH, edit.time + ANSWERABLE)))

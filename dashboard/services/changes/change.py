"""One change in full: its diffs, how its verdict moved, and controllers' steps. It blocks on the database."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Q

from dashboard.history import timeline
from dashboard.history.models import (
    Change,
    EventRecord,
    Failure,
    ObjectChange,
    Revision,
    Role,
    Subject,
    Transition,
)
from dashboard.history.timeline import TimelineEntry
from dashboard.judge.lifecycle import ANSWERABLE, PASSING
from dashboard.judge.model import Blame, Diagnosis, Verdict
from dashboard.services.changes.feed import ChangeReader, ref_of
from dashboard.services.changes.summary import ChangeSummary, Culprit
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
        sorted(timeline.of_edits(edits[:DIFFS]).values(), key=lambda line: line.time), known
    )
    subjects = {edit.pk: edit.subject for edit in edits}
    transitions = list(Transition.objects.filter(edit__change=id_).order_by("time", "number")[:_MOVES])
    culprits = reader.culprits(each.cause for each in transitions)
    moves = [
        Move(
            each.time,
            each.late,
            reader.kind_of(subject),
            ref_of(subject),
            Verdict(each.verdict),
            reader.cause(each.cause, culprits),
        )
        for each in transitions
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


def latest_of(reader: ChangeReader, uid: str) -> Change | None:
    subject = Subject.objects.filter(cluster__name=reader.visibility.cluster, uid=uid).values("pk")
    edit = (
        reader.visible_edits().filter(subject__in=subject).select_related("change").order_by("version").last()
    )
    return edit.change if edit else None


def at_fault(reader: ChangeReader, codes: dict[str, str]) -> dict[str, tuple[Blame, Culprit | None]]:
    """For objects' uids, each with the code of what is wrong now, the change that history puts that on."""
    subjects = Subject.objects.filter(cluster__name=reader.visibility.cluster, uid__in=codes).values("pk")
    edits = ObjectChange.objects.filter(subject__in=subjects, closed=None).order_by("version")
    latest, found, exact = {}, {}, {}
    for uid, pk, id_, verdict, cause in edits.values_list(
        "subject__uid", "pk", "change", "verdict", "own_cause"
    ):
        latest[uid] = id_
        # A change that took effect long ago does not answer for what fails now.
        is_cleared = cause and verdict in PASSING and cause["change"] == id_
        if cause and cause["code"] == codes[uid] and not is_cleared:
            found[uid], exact[uid] = cause["change"], pk if cause["change"] == id_ else None
    harms = Failure.objects.filter(subject__in=subjects, ended=None).exclude(verdict=None).order_by("time")
    for uid, pk, cause in harms.values_list("subject__uid", "edit", "cause"):
        if cause and cause["code"] == codes[uid]:
            found[uid], exact[uid] = cause["change"], pk
    culprits = reader.culprits({"blame": Blame.EARLIER, "change": each} for each in found.values())
    # One change may have broken several objects, each with another of its writes.
    writes = (
        reader.visible_edits().filter(pk__in=list(filter(None, exact.values()))).select_related("subject")
    )
    by_edit = {each.pk: reader.culprit(each) for each in writes.defer("subject__body")}
    return {
        uid: (
            Blame.CHANGE if id_ and id_ == latest.get(uid) else Blame.EARLIER,
            by_edit.get(exact[uid] or 0) or culprits.get(id_),
        )
        for uid, id_ in found.items()
    }


def _edits(reader: ChangeReader, id_: int) -> list[ObjectChange]:
    rows = reader.visible_edits().filter(change=id_ if id_ < 2**63 else 0).exclude(role=Role.RECORD)
    return list(rows.select_related("subject").defer("subject__body").order_by("time"))


def _end(edit: ObjectChange) -> datetime:
    passed = edit.decided if edit.verdict in (Verdict.EFFECTIVE, Verdict.UNVERIFIED) else None
    return min(filter(None, (edit.closed, passed and passed + _AFTERMATH, edit.time + ANSWERABLE)))

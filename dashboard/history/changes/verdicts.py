"""Stores how the verdict on each edit moves.

Invariant: the caller has locked the subjects. A verdict that is stored already, or is older than the one
that is, changes nothing, so any number of replicas leave one transition for each move.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Max, Q, QuerySet
from django.db.models.functions import Coalesce
from django.dispatch import Signal

from dashboard.history import policy
from dashboard.history.models import DELETION, Cluster, Failure, ObjectChange, Sighting, Subject, Transition
from dashboard.history.record.observations import VerdictObservation
from dashboard.history.storage import clean
from dashboard.judge import lifecycle
from dashboard.judge.lifecycle import PASSING, ChangeState, Observation
from dashboard.judge.model import Verdict
from dashboard.resources.objects import Json, Resource
from dashboard.resources.paths import get, walk
from dashboard.resources.privacy.redaction import is_mark
from dashboard.resources.privacy.sensitive import credentials

_FOLLOWS_WITHIN = timedelta(minutes=15)
# Of an edit that keeps moving, the first and the latest transitions are kept.
_FIRST_KEPT, _LATEST_KEPT = 10, 40
_SECRET_CHARACTERS = 4


class Move(NamedTuple):
    edit: ObjectChange
    transition: Transition

    @property
    def took(self) -> float | None:
        """The edit's, if this is the move with which it first took effect."""
        took, elapsed = self.edit.took, (self.transition.time - self.edit.time).total_seconds()
        return took if self.transition.verdict == Verdict.EFFECTIVE and took == max(0, elapsed) else None


class Seen(NamedTuple):
    """The verdict on an object, whether or not it moves that of an edit."""

    subject: Subject
    version: int
    time: datetime
    late: bool
    verdict: Verdict
    follows: list[ObjectChange]
    """The edits that its failure is newly known to have followed."""


class Stored(NamedTuple):
    cluster: str
    moves: list[Move]
    seen: list[Seen]


stored = Signal()
"""Sent with `stored`, inside the transaction and with the subjects locked."""


def store(
    cluster: Cluster, subjects: dict[str, Subject], observations: list[VerdictObservation]
) -> list[Move]:
    """Returns the moves that are news."""
    known = [(subjects[each.entry.uid], each) for each in observations if each.entry.uid in subjects]
    oldest = min((seen.time for _, seen in known), default=None)
    edits = defaultdict(list)
    if oldest:
        current = ObjectChange.objects.filter(
            Q(closed=None) | Q(closed__gte=oldest), subject__in={subject for subject, _ in known}
        )
        for each in _counted(current).order_by("-version"):
            edits[each.subject_id].append(each)
    moves, judged = [], []
    for subject, seen in known:
        version = subject.stored_version(seen.entry.version, seen.time)
        followed, new = _followed(subject, seen)
        judged.append(Seen(subject, version, seen.time, seen.late, seen.verdict, new))
        edit = next((each for each in edits[subject.pk] if each.version <= version), None)
        if edit is None or not edit.verdict or (edit.closed and edit.closed < seen.time):
            continue
        if edit.verdict in PASSING and any(each.time > edit.time + lifecycle.SKEW for each in followed):
            continue  # a later change is to blame
        if move := _move(edit, seen.verdict, seen.time, seen.late, _stored(seen)):
            moves.append(move)
    return _announce(cluster, _saved(moves), judged)


def gone(cluster: Cluster, subjects: list[tuple[Subject, datetime, int]]) -> list[Move]:
    """A deletion takes effect when the object is gone. Each comes with when and how that was seen."""
    if not subjects:
        return []
    how = {subject.pk: (time, sighting) for subject, time, sighting in subjects}
    moves = (
        _move(
            edit, Verdict.EFFECTIVE, how[edit.subject_id][0], how[edit.subject_id][1] != Sighting.LIVE, None
        )
        for edit in _counted(
            ObjectChange.objects.filter(subject__in=how, version=DELETION, verdict=Verdict.WAITING)
        )
    )
    return _announce(cluster, _saved(list(filter(None, moves))), [])


def lasting(cause: Json | None) -> Json | None:
    """A stored cause that is no longer kept current does not say what serves now."""
    if not cause or not cause.get("serving"):
        return cause
    return cause | {"summary": cause["summary"].replace(f" {cause['serving']}", ""), "serving": ""}


def _announce(cluster: Cluster, moves: list[Move], seen: list[Seen]) -> list[Move]:
    if moves or seen:
        stored.send(Transition, stored=Stored(cluster.name, moves, seen))
    return moves


def _counted(edits: QuerySet[ObjectChange]) -> QuerySet[ObjectChange]:
    return edits.annotate(moved=Coalesce(Max("transitions__number") + 1, 0))


def _saved(moves: list[Move]) -> list[Move]:
    state = ["verdict", "cause", "decided", "took"]
    ObjectChange.objects.bulk_create(
        {move.edit for move in moves}, update_conflicts=True, unique_fields=["pk"], update_fields=state
    )
    Transition.objects.bulk_create(move.transition for move in moves)
    for edit, latest in moves:
        if (stale := latest.number - _LATEST_KEPT) >= _FIRST_KEPT:
            edit.transitions.filter(number__range=(_FIRST_KEPT, stale)).delete()
    return moves


def _move(
    edit: ObjectChange, verdict: Verdict, time: datetime, late: bool, cause: Json | None
) -> Move | None:
    before = ChangeState(Verdict(edit.verdict), edit.cause, edit.decided, vars(edit)["moved"])
    seen = Observation(verdict, lasting(cause) if edit.closed else cause, time)
    after = lifecycle.advance(before, seen, awaits_run=edit.kind == "cronjobs.batch")
    edit.verdict, edit.cause, edit.decided, vars(edit)["moved"] = (
        after.verdict,
        after.cause,
        after.decided,
        after.moves,
    )
    if after.moves > before.moves:
        if verdict is Verdict.EFFECTIVE and edit.took is None and not late and edit.sighting == Sighting.LIVE:
            edit.took = max(0, (time - edit.time).total_seconds())
        moved = Transition(
            edit=edit, number=before.moves, time=time, late=late, verdict=verdict, cause=after.cause
        )
        return Move(edit, moved)
    if after.moves < before.moves:
        edit.transitions.all().delete()
        edit.took = None
    if (after.moves, after.cause) != (before.moves, before.cause):
        edit.save(update_fields=["verdict", "cause", "decided", "took"])
    return None


def _followed(subject: Subject, seen: VerdictObservation) -> tuple[list[ObjectChange], list[ObjectChange]]:
    """Notes a failure on the recent edits of what the object uses. Returns those, and the new ones."""
    if seen.verdict is not Verdict.FAILED or not seen.uses:
        return [], []
    began = (seen.cause.since if seen.cause else None) or seen.time
    named = Q(
        *(Q(kind=kind, namespace=key.namespace, name=key.name) for kind, key in seen.uses), _connector=Q.OR
    )
    used = Subject.objects.filter(named, cluster=subject.cluster_id).values("pk")
    recent = ObjectChange.objects.filter(
        subject__in=used, time__range=(began - _FOLLOWS_WITHIN, began + timedelta(seconds=2))
    )
    found = list(
        {edit.subject_id: edit for edit in recent.exclude(action="create").order_by("time")}.values()
    )
    noted = set(subject.failures.filter(edit__in=found).values_list("edit", flat=True))
    new = [edit for edit in found if edit.pk not in noted]
    failures = [
        Failure(edit=edit, subject=subject, time=seen.time, cause=lasting(_stored(seen))) for edit in new
    ]
    Failure.objects.bulk_create(failures, ignore_conflicts=True)
    return found, new


def _stored(seen: VerdictObservation) -> Json | None:
    """The cause, without the values that history redacts."""
    if (cause := seen.cause) is None:
        return None
    quoted = [(kind, entry.load()) for kind, entry in [(seen.kind, seen.entry), *seen.quoted]]
    values = {value for kind, resource in quoted for value in _redacted_values(kind, resource)}
    known = credentials(resource.raw for _, resource in quoted)
    hidden = sorted(values, key=len, reverse=True)

    def told(text: str) -> str:
        for value in hidden:
            text = text.replace(value, "[redacted]").replace(" ".join(value.split()) or value, "[redacted]")
        return clean(policy.redacted_text(seen.kind, text, known), 2000)

    return {
        "code": cause.code,
        "serving": cause.serving,
        **{field: told(getattr(cause, field)) for field in ("summary", "evidence", "next_step", "command")},
        **{
            name: [[clean(part, 512) for part in ref] for ref in refs]
            for name, refs in [("path", cause.path), ("sources", seen.sources)]
        },
    }


def _redacted_values(kind: str, resource: Resource) -> set[str]:
    """Not those that the object also has in plain sight. That its status repeats one does not count."""
    kept = policy.redacted(kind, resource)
    shown = set(_strings({**kept.raw, "status": None}))
    values = set(_strings({**resource.raw, "status": None})) - shown
    marked = (path for path, each in walk(kept.status) if is_mark(each))
    values.update(value for path in marked for value in _strings(get(resource.status, path)))
    return {
        value
        for value in values
        if len(value) >= _SECRET_CHARACTERS and not any(value in each for each in shown)
    }


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)

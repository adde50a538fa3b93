"""Stores what the ledger decides about each edit: how its verdict moves, and what it harms.

Invariant: the caller has locked the subjects. A verdict that is stored already, or is older than the one
that is, changes nothing, so any number of replicas leave one transition for each move.
"""

from datetime import datetime
from typing import NamedTuple

from django.dispatch import Signal

from dashboard.history.changes import causes
from dashboard.history.changes.rows import Rows, edit_of
from dashboard.history.models import Cluster, Failure, ObjectChange, Role, Sighting, Subject, Transition
from dashboard.history.record.observations import VerdictObservation
from dashboard.judge import ledger
from dashboard.judge.model import Verdict
from dashboard.resources.origins.helm import RECORD_PREFIX, UNINSTALL, record_of
from dashboard.resources.refs import Ref

# Of an edit that keeps moving, the first and the latest transitions are kept.
_FIRST_KEPT, _LATEST_KEPT = 10, 40
_STATE = ["verdict", "cause", "decided", "took", "own", "own_cause"]


class Move(NamedTuple):
    edit: ObjectChange
    transition: Transition
    is_own: bool
    """Whether the verdict is that on its own object, and no harm."""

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
    harmed_by: set[int]
    """The ids of the edits that harm it now."""
    harms: list[tuple[ObjectChange, Verdict]]
    """Those of the harms whose verdict is news."""


class Gone(NamedTuple):
    subject: Subject
    time: datetime
    sighting: int


class Stored(NamedTuple):
    cluster: str
    moves: list[Move]
    seen: list[Seen]
    gone: list[Gone]


stored = Signal()
"""Sent with `stored`, inside the transaction and with the subjects locked."""


def store(
    cluster: Cluster, subjects: dict[str, Subject], observations: list[VerdictObservation], gone: list[Gone]
) -> list[Move]:
    """Returns the moves that are news."""
    known = [(subjects[each.entry.uid], each) for each in observations if each.entry.uid in subjects]
    # The verdict on Helm's record is Helm's own word, which grouping stores.
    known = [(subject, seen) for subject, seen in known if not _is_record(subject)]
    gone = [each for each in gone if not _is_record(each.subject)]
    if not known and not gone:
        return []
    refs = {each.subject.pk: Ref.of(each.subject.resource) for each in gone}
    refs |= {subject.pk: seen.report.ref for subject, seen in known}
    oldest = min([seen.time for _, seen in known] + [each.time for each in gone])
    batch = _Batch(Rows(cluster, refs, [seen.report for _, seen in known], oldest))
    going = {each.subject.pk for each in gone}
    judged = [
        batch.observe(subject, seen, subject.deleted and subject.pk not in going) for subject, seen in known
    ]
    for subject, time, sighting in gone:
        ref = refs[subject.pk]
        batch.note(subject, ref, batch.rows.ledger.gone(ref, time), time, sighting != Sighting.LIVE)
    batch.save(set(refs))
    stored.send(Transition, stored=Stored(cluster.name, batch.moves, judged, gone))
    return batch.moves


def announce_end(cluster: Cluster, record: ObjectChange, time: datetime, late: bool) -> None:
    """Sends Helm's word on a command. One that succeeds ends the failures of the release's earlier ones."""
    change, news = record.change, Stored(cluster.name, [], [], [])
    failed = ObjectChange.objects.filter(
        role=Role.RECORD,
        verdict=Verdict.FAILED,
        change__cluster=cluster,
        change__release=change.release,
        change__release_namespace=change.release_namespace,
        time__lt=record.time,
    ).select_related("subject")
    if record.verdict == Verdict.FAILED:
        moved = Transition(edit=record, number=0, time=time, late=late, verdict=record.verdict)
        news.moves.append(Move(record, moved, True))
        news.seen.append(Seen(record.subject, record.version, time, late, Verdict.FAILED, set(), []))
    elif change.operation == UNINSTALL:
        news.gone.extend(Gone(each.subject, time, Sighting.LIVE) for each in failed)
    else:
        news.seen.extend(
            Seen(each.subject, each.version, time, late, Verdict.UNVERIFIED, set(), []) for each in failed
        )
    stored.send(Transition, stored=news)


def _is_record(subject: Subject) -> bool:
    return subject.name.startswith(RECORD_PREFIX) and record_of(subject.resource) is not None


class _Batch:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.moves: list[Move] = []
        self._changed: set[ObjectChange] = set()

    def observe(self, subject: Subject, seen: VerdictObservation, is_gone: bool) -> Seen:
        book, ref, harms = self.rows.ledger, seen.report.ref, []
        version = subject.stored_version(seen.entry.version, seen.time)
        if (own := self.rows.about(subject, version, seen.time)) is not None:
            moves = book.observe(causes.redacted(seen), seen.time, own, is_gone)
            harms = self.note(None if is_gone else subject, ref, moves, seen.time, seen.late)
        harmed_by = {edit_of(each).pk for each in book.harming(ref)}
        return Seen(subject, version, seen.time, seen.late, seen.report.verdict, harmed_by, harms)

    def note(
        self, subject: Subject | None, ref: Ref, moves: list[ledger.Move], time: datetime, late: bool
    ) -> list[tuple[ObjectChange, Verdict]]:
        """Takes what came of one object's report. Returns the harms to it whose verdict is news."""
        for move in moves:
            self._move(move, late)
        news = [each for each, *_ in moves if subject and self._harm(each, subject, ref, time)]
        return [(edit_of(each), each.harms[ref].verdict) for each in news]

    def save(self, locked: set[int]) -> None:
        ours = {each for each in self._changed if each.subject_id in locked}
        ObjectChange.objects.bulk_create(
            ours, update_conflicts=True, unique_fields=["pk"], update_fields=_STATE
        )
        for each in self._changed - ours:  # it may have been purged meanwhile, and must not come back
            ObjectChange.objects.filter(pk=each.pk).update(**{name: getattr(each, name) for name in _STATE})
        Transition.objects.bulk_create(move.transition for move in self.moves)
        for edit, latest, _ in self.moves:
            if (stale := latest.number - _LATEST_KEPT) >= _FIRST_KEPT:
                edit.transitions.filter(number__range=(_FIRST_KEPT, stale)).delete()

    def _move(self, move: ledger.Move, late: bool) -> None:
        (tracked, before, after), edit = move, edit_of(move.tracked)
        was = [getattr(edit, name) for name in _STATE]
        edit.verdict, edit.cause, edit.decided = after.verdict, causes.dump(after.cause), after.decided
        edit.own, edit.own_cause = tracked.own, causes.dump(tracked.own_cause)
        if after.moves > before.moves and (time := after.decided):
            is_timed = edit.took is None and not late and edit.sighting == Sighting.LIVE
            if after.verdict is Verdict.EFFECTIVE and is_timed:
                edit.took = max(0, (time - edit.time).total_seconds())
            moved = Transition(
                edit=edit, number=before.moves, time=time, late=late, verdict=after.verdict, cause=edit.cause
            )
            self.moves.append(Move(edit, moved, tracked.own is after.verdict))
        elif after.moves < before.moves:
            self.moves = [each for each in self.moves if each.edit != edit]
            edit.transitions.all().delete()
            edit.took = None
        if was != [getattr(edit, name) for name in _STATE]:
            self._changed.add(edit)

    def _harm(self, tracked: ledger.Tracked, victim: Subject, ref: Ref, time: datetime) -> bool:
        """Stores what an edit does to an object now. Says whether that harm is new, or has a new verdict."""
        edit, harm, rows = edit_of(tracked), tracked.harms.get(ref), self.rows.failures[victim.pk]
        row, is_over = rows.get(edit.pk), harm is None or ref in tracked.ended
        if is_over and (row is None or row.ended or not row.verdict):
            return False
        row = rows[edit.pk] = row or Failure(edit=edit, subject=victim)
        was = row.verdict, row.ended, row.cause
        row.verdict, row.ended = harm.verdict if harm else Verdict.EFFECTIVE, time if is_over else None
        row.cause = causes.dump(harm) or row.cause
        if is_news := not is_over and was[:2] != (row.verdict, None):
            row.time = time
        if was != (row.verdict, row.ended, row.cause):
            row.save()
        return is_news

"""Turns stored snapshots and Events into the lines that people read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from dashboard.history.models import AuditEntry, EventRecord, Revision, Sighting, Subject
from dashboard.history.storage import unpack
from dashboard.resources.aspects import changes_by_aspect
from dashboard.resources.changes import Change
from dashboard.resources.writers import writers

_ANSWER_WITHIN = timedelta(seconds=30)


@dataclass
class Section:
    """One aspect of a step. `managers` are the clients' own claims; without any, the writer is unknown."""

    aspect: str
    changes: list[Change]
    managers: list[str]


@dataclass
class Line:
    """A step of an object or, with `event`, an Event about it."""

    subject: Subject
    time: datetime
    event: EventRecord | None = None
    revision: Revision | None = None
    title: str = ""
    sections: list[Section] = field(default_factory=list)
    person: str = ""
    same_generation: bool = False
    awaits_person: bool = False
    """A write through the dashboard is still unanswered, and may turn out to be this step."""
    observed_after: float | None = None
    ready_after: float | None = None

    @property
    def id(self) -> str:
        return f"step-{self.revision.pk}" if self.revision else f"note-{self.event and self.event.pk}"

    @property
    def has_spec(self) -> bool:
        return any(section.aspect == "spec" for section in self.sections)


def with_predecessors(revisions: QuerySet[Revision]) -> QuerySet[Revision]:
    earlier = Revision.objects.filter(subject=OuterRef("subject"), version__lt=OuterRef("version"))
    return revisions.annotate(previous=Subquery(earlier.order_by("-version").values("body")[:1]))


def describe(revisions: Sequence[Revision], subjects: dict[int, Subject]) -> list[Line]:
    """`revisions` come from `with_predecessors`. Costs two queries, however many there are."""
    lines = [_line(subjects[revision.subject_id], revision) for revision in revisions]
    _name_people(lines)
    _add_timings(lines)
    return lines


def merge(steps: list[Line], events: Iterable[EventRecord], subjects: dict[int, Subject]) -> list[Line]:
    """Newest first. Steps keep their order, which is that of their versions whatever the clocks say."""
    notes = [Line(subjects[event.subject_id], event.time, event) for event in events]
    notes.sort(key=lambda line: line.time)
    merged = []
    for step in steps:
        while notes and notes[-1].time >= step.time:
            merged.append(notes.pop())
        merged.append(step)
    return merged + notes[::-1]


def _line(subject: Subject, revision: Revision) -> Line:
    line = Line(subject, revision.time, revision=revision)
    if revision.is_deletion:
        line.title = "Deleted" if revision.sighting != Sighting.FOUND else "Found deleted"
        return line
    previous = revision.previous  # type: ignore[attr-defined]
    before, after = unpack(previous or b""), revision.resource
    aspects = changes_by_aspect(before, after)
    if previous is not None and revision.follows_pruned:
        # What the pruned steps between did is not this step's doing.
        aspects = {aspect: changes for aspect, changes in aspects.items() if aspect & revision.aspects}
    line.sections = [
        Section(aspect.word, changes, writers(after, changes)) for aspect, changes in aspects.items()
    ]
    line.same_generation = previous is not None and before.generation == after.generation
    if previous is None:
        witnessed = revision.sighting <= Sighting.LATE
        line.title = (
            "Oldest state kept" if revision.follows_pruned else "Created" if witnessed else "First seen"
        )
    elif after.deleting and not before.deleting:
        line.title = "Deletion requested"
        line.sections = [Section(section.aspect, section.changes, []) for section in line.sections]
    else:
        names = [section.aspect for section in line.sections] or ["spec"]
        line.title = f"{' and '.join(names)} changed".capitalize() + (
            "" if line.sections else " and changed back"
        )
    return line


def _name_people(lines: list[Line]) -> None:
    """Joins audit entries on reading, because the watch may beat the answer to a write."""
    if not lines:
        return
    versions = {line.revision.version for line in lines if line.revision}
    entries = AuditEntry.objects.filter(
        Q(uid__in={line.subject.uid for line in lines}, result=AuditEntry.Result.DONE)
        & (Q(version__in=versions) | Q(action="delete"))
        | Q(result=AuditEntry.Result.PENDING, time__gte=timezone.now() - _ANSWER_WITHIN)
    )
    people, deleters, pending = {}, {}, set()
    # Asked to sort, SQLite would walk the whole log in order of time.
    for entry in sorted(entries.defer("diff", "detail"), key=lambda entry: entry.time, reverse=True):
        if entry.result == AuditEntry.Result.PENDING:
            pending.add((entry.kind, entry.namespace))
        elif entry.action == "delete":
            deleters[entry.uid] = entry.person
        else:
            people[entry.uid, entry.version] = entry.person
    for line in lines:
        assert line.revision is not None
        if line.revision.is_deletion or line.title == "Deletion requested":
            line.person = deleters.get(line.subject.uid, "")
        elif line.revision.sighting <= Sighting.LATE:  # after a gap, the diff may hold others' changes too
            line.person = people.get((line.subject.uid, line.revision.version), "")
        line.awaits_person = not line.person and (line.subject.kind, line.subject.namespace) in pending


def _add_timings(lines: list[Line]) -> None:
    edits = {
        (line.subject.pk, line.revision.generation): line for line in lines if line.revision and line.has_spec
    }
    if not edits:
        return
    answers = Revision.objects.filter(
        Q(observed_after__isnull=False) | Q(ready_after__isnull=False),
        subject__in={pk for pk, _ in edits},
        generation__in={generation for _, generation in edits},
    )
    for pk, generation, observed, ready in answers.values_list(
        "subject", "generation", "observed_after", "ready_after"
    ):
        if line := edits.get((pk, generation)):
            line.observed_after = line.observed_after if observed is None else observed
            line.ready_after = line.ready_after if ready is None else ready

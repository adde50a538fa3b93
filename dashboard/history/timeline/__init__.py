"""Turns stored snapshots and Events into the lines that people read."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.db.models import Min, OuterRef, Q, QuerySet, Subquery

from dashboard.history import policy
from dashboard.history.models import DELETION, EventRecord, ObjectChange, Revision, Sighting, Subject
from dashboard.history.storage import unpack
from dashboard.history.timeline.attribution import Attribution, Life, life_of
from dashboard.resources.diff.aspects import Aspect, changes_by_aspect, part
from dashboard.resources.diff.fields import FieldDiff
from dashboard.resources.health import State
from dashboard.resources.objects import Resource
from dashboard.resources.writers import UNKNOWN, authors

ASPECT_FILTERS = {aspect.word: Q(aspects__in=aspect.combinations) for aspect in Aspect}

Timing = tuple[float | None, float | None]
"""Seconds until a generation was observed, and until it was Ready."""


@dataclass
class AspectChanges:
    """One aspect of a step. `managers` are the clients' own claims; without any, the writer is unknown."""

    aspect: str
    changes: list[FieldDiff]
    managers: list[str]
    partly_unknown: bool = False
    """It may span several writes, and some of its changes are not provably those managers'."""


@dataclass
class TimelineEntry:
    """A step of an object or, with `event`, an Event about it.

    The fields are cheap. The properties compare two snapshots, when they are first asked for.
    """

    subject: Subject
    time: datetime
    event: EventRecord | None = None
    revision: Revision | None = None
    previous_version: int | None = None
    writer: str = ""
    deleter: str = ""
    awaits_person: bool = False
    """Its person may yet be stored, with the answer to a write or with the API server's report."""
    timing: Timing = (None, None)

    @property
    def id(self) -> str:
        return f"step-{self.revision.pk}" if self.revision else f"note-{self.event and self.event.pk}"

    @property
    def fingerprint(self) -> Hashable:
        """A value that stays equal while the line reads the same. A stored snapshot never changes."""
        step = self.revision
        return (
            (self.time, self.subject.deleted, self.previous_version, self.writer, self.deleter, self.timing),
            self.event and self.event.version,
            step and (step.version, step.sighting, step.aspects, step.follows_pruned, step.health),
        )

    @property
    def title(self) -> str:
        if (revision := self.revision) is None:
            return ""
        if revision.is_deletion:
            return "Deleted" if revision.sighting != Sighting.FOUND else "Found deleted"
        if revision.restored:
            return "Restored from a backup of the cluster"
        if self.previous_version is None:
            witnessed = revision.sighting <= Sighting.LATE
            return (
                "Oldest state kept" if revision.follows_pruned else "Created" if witnessed else "First seen"
            )
        if self._begins_deletion:
            return "Deletion requested"
        names = " and ".join(section.aspect for section in self.sections)
        return f"{names} changed".capitalize() if names else "Spec changed and changed back"

    @property
    def person(self) -> str:
        if self.revision is None:
            return ""
        if self.revision.is_deletion or self._begins_deletion:
            return self.deleter
        # Spec changes are pruned oldest first, so only another aspect can hold the work of pruned steps.
        mixed = self.revision.follows_pruned and any(each.aspect != "spec" for each in self.sections)
        return "" if mixed else self.writer

    @property
    def credits_each_section(self) -> bool:
        """Whether each section names its writer, as one name beside the title would claim too much."""
        return len(self.sections) > 1 and not (self.person and self._is_one_write)

    @cached_property
    def sections(self) -> list[AspectChanges]:
        if (revision := self.revision) is None or revision.is_deletion:
            return []
        aspects = changes_by_aspect(self._before, revision.resource)
        if self.previous_version is not None and revision.follows_pruned:
            # What the pruned steps between did is not this step's doing.
            aspects = {aspect: changes for aspect, changes in aspects.items() if aspect & revision.aspects}
        return [self._section(revision.resource, aspect, changes) for aspect, changes in aspects.items()]

    @property
    def has_spec(self) -> bool:
        return any(section.aspect == "spec" for section in self.sections)

    @property
    def same_generation(self) -> bool:
        if self.revision is None or self.revision.is_deletion or self.previous_version is None:
            return False
        return self._before.generation == self.revision.resource.generation

    @property
    def observed_after(self) -> float | None:
        return self.timing[0] if self.has_spec and not self.same_generation else None

    @property
    def ready_after(self) -> float | None:
        return self.timing[1] if self.has_spec and not self.same_generation else None

    @cached_property
    def _before(self) -> Resource:
        assert self.revision is not None
        previous = unpack(self.revision.previous or b"")  # type: ignore[attr-defined]
        return policy.comparable(self.subject.kind, previous, self.revision.resource)

    @property
    def _begins_deletion(self) -> bool:
        assert self.revision is not None
        return self.previous_version is not None and self.revision.resource.deleting > self._before.deleting

    @property
    def _is_one_write(self) -> bool:
        assert self.revision is not None
        return self.revision.sighting <= Sighting.LATE and not self.revision.follows_pruned

    def _section(self, after: Resource, aspect: Aspect, changes: list[FieldDiff]) -> AspectChanges:
        assert self.revision is not None
        # A restore of etcd brings back the managers of an old state, and none of them made that step.
        if self.revision.restored or (self._begins_deletion and self._is_one_write):
            return AspectChanges(aspect.word, changes, [])
        names = authors(self._before, after, part(self._before, aspect), part(after, aspect), self.time)
        # One write has one writer, so whatever proves a part of it proves the rest.
        several = self.previous_version is not None and not self._is_one_write
        return AspectChanges(aspect.word, changes, sorted(names - {UNKNOWN}), several and UNKNOWN in names)


def with_predecessors(revisions: QuerySet[Revision]) -> QuerySet[Revision]:
    return revisions.annotate(previous=_of_predecessor("body"), previous_version=_of_predecessor("version"))


def without_snapshots(revisions: QuerySet[Revision]) -> QuerySet[Revision]:
    """The revisions without their bodies: enough for fingerprints. Reading a line needs `with_snapshots`."""
    return revisions.defer("body").annotate(previous_version=_of_predecessor("version"))


def with_snapshots(
    lines: Sequence[TimelineEntry], known: Callable[[TimelineEntry], bool]
) -> list[TimelineEntry]:
    """Loads the snapshots of lines that are not `known`, in one query. Pruned steps are left out."""
    steps = {line.revision.pk: line for line in lines if line.revision and not known(line)}
    for revision in with_predecessors(Revision.objects.filter(pk__in=steps)):
        line = steps.pop(revision.pk)
        if line.previous_version != revision.previous_version:  # type: ignore[attr-defined]
            line.writer = ""  # it was judged against another predecessor
        line.revision, line.previous_version = revision, revision.previous_version  # type: ignore[attr-defined]
    return [line for line in lines if not line.revision or line.revision.pk not in steps]


def describe(revisions: Sequence[Revision], subjects: dict[int, Subject]) -> list[TimelineEntry]:
    """`revisions` come from `with_predecessors` or `without_snapshots`. Costs five queries at most."""
    if not revisions:
        return []
    people, timings, lines = Attribution(revisions, subjects), _timings(revisions, subjects), []
    for revision in revisions:
        subject = subjects[revision.subject_id]
        line = TimelineEntry(subject, revision.time, revision=revision)
        line.previous_version = revision.previous_version  # type: ignore[attr-defined]
        line.writer = people.writer(subject, revision, is_first=line.previous_version is None)
        line.deleter = people.deleter(subject, revision)
        line.awaits_person = not line.writer and people.is_pending(subject, revision)
        line.timing = timings.get((life_of(subject, revision.version), revision.generation), line.timing)
        lines.append(line)
    return lines


def of_edits(edits: Iterable[ObjectChange]) -> dict[int, TimelineEntry]:
    """The step of each edit, by its id and without snapshots. A pruned one is left out.

    While a deletion waits, as for finalizers, its step is the request.
    """
    by_step = {(edit.subject_id, edit.version): edit for edit in edits}
    subjects = {edit.subject_id: edit.subject for edit in by_step.values()}
    waiting = [pk for pk, version in by_step if version == DELETION and not subjects[pk].deleted]
    requests = Revision.objects.filter(subject__in=waiting, health=State.TERMINATING)
    for pk, version in requests.values_list("subject").annotate(Min("version")):
        by_step.setdefault((pk, version), by_step.pop((pk, DELETION)))
    rows = Revision.objects.filter(subject__in=subjects, version__in={version for _, version in by_step})
    revisions = [each for each in without_snapshots(rows) if (each.subject_id, each.version) in by_step]
    return {
        by_step[each.subject_id, each.version].pk: line
        for each, line in zip(revisions, describe(revisions, subjects), strict=True)
    }


def merge(
    steps: list[TimelineEntry], events: Iterable[EventRecord], subjects: dict[int, Subject]
) -> list[TimelineEntry]:
    """Newest first. Steps keep their order, which is that of their versions whatever the clocks say."""
    notes = [TimelineEntry(subjects[event.subject_id], event.time, event) for event in events]
    notes.sort(key=lambda line: line.time)
    merged = []
    for step in steps:
        while notes and notes[-1].time >= step.time:
            merged.append(notes.pop())
        merged.append(step)
    return merged + notes[::-1]


def _of_predecessor(field: str) -> Subquery:
    earlier = Revision.objects.filter(subject=OuterRef("subject"), version__lt=OuterRef("version"))
    return Subquery(earlier.order_by("-version").values(field)[:1])


def _timings(
    revisions: Sequence[Revision], subjects: dict[int, Subject]
) -> dict[tuple[Life, int | None], Timing]:
    edits = [revision for revision in revisions if revision.milestone or revision.follows_pruned]
    answers = Revision.objects.filter(
        Q(observed_after__isnull=False) | Q(ready_after__isnull=False),
        subject__in={edit.subject_id for edit in edits},
        generation__in={edit.generation for edit in edits},
    )
    timings: dict[tuple[Life, int | None], Timing] = {}
    for pk, version, generation, observed, ready in answers.values_list(
        "subject", "version", "generation", "observed_after", "ready_after"
    ):
        key = life_of(subjects[pk], version), generation
        known = timings.get(key, (None, None))
        timings[key] = known[0] if observed is None else observed, known[1] if ready is None else ready
    return timings

"""Changes and their verdicts, made only of objects that the person may list. It blocks on the database."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from dashboard.history import timeline
from dashboard.history.models import Change, Failure, ObjectChange, Revision, Sighting, Subject, Transition
from dashboard.history.visibility import Visibility
from dashboard.judge import effects
from dashboard.judge.kinds import WITHOUT_HEALTH
from dashboard.judge.model import Blame, Diagnosis, Verdict
from dashboard.resources.objects import Json
from dashboard.resources.provenance import Release
from dashboard.services.caller import Caller
from dashboard.services.changes.query import ChangeQuery, cursor, older_than
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.livescope import LiveScope, live_scope_of
from dashboard.services.objectref import ObjectRef

PAGE_SIZE = 40
BARS = 60
# People are looked up for this many of a change's objects.
_ATTRIBUTED = 5
_CANDIDATES = 500
_CHARTED = 5000


class Culprit(NamedTuple):
    """A change at fault, by the object of it that is worst off."""

    id: int
    time: datetime
    kind: str
    name: str
    what: str


@dataclass(frozen=True)
class ChangedObject:
    id: int
    kind: str
    """Such as Deployment."""
    ref: ObjectRef
    time: datetime
    found: bool
    """Whether it was found later, because nothing was watching when it was made."""
    action: str
    what: str
    verdict: Verdict | None
    took: float | None
    cause: Diagnosis | None
    cause_is_hidden: bool
    earlier: tuple[Verdict, ...]
    """The verdicts that it had before."""
    has_health: bool
    culprit: Culprit | None
    """Another change, to which its cause belongs."""
    has_new_image: bool


class Consequence(NamedTuple):
    """An object that a change harmed."""

    kind: str
    ref: ObjectRef
    time: datetime
    cause: Diagnosis | None
    verdict: str | None
    """None where release 0.2 noted only that its failure came soon after."""


@dataclass(frozen=True)
class ChangeSummary:
    id: int
    time: datetime
    release: Release | None
    people: tuple[str, ...]
    managers: tuple[str, ...]
    objects: tuple[ChangedObject, ...]
    """The changed objects, the gravest verdict first."""
    followed: tuple[Consequence, ...]
    awaits_person: bool
    cluster: ServedCluster

    @property
    def lead(self) -> ChangedObject:
        """The object that tells most: the one that is worst off, or else a workload that was edited."""
        if self.verdict in (Verdict.FAILED, Verdict.HELD, Verdict.WAITING) or self.objects[0].cause:
            return self.objects[0]
        return max(
            self.objects,
            key=lambda each: (each.has_new_image, each.action == "edit", each.took or 0),
        )

    @property
    def verdict(self) -> Verdict | None:
        return self.objects[0].verdict

    @property
    def took(self) -> float | None:
        """The seconds until the last of its objects took effect."""
        effective = [each for each in self.objects if each.verdict is Verdict.EFFECTIVE]
        if self.verdict not in (Verdict.EFFECTIVE, Verdict.UNVERIFIED) or any(
            each.took is None for each in effective
        ):
            return None
        start = min(each.time for each in self.objects)
        return max(
            ((each.time - start).total_seconds() + (each.took or 0) for each in effective), default=None
        )

    @property
    def further_harms(self) -> list[Consequence]:
        """Those that the lead's cause does not tell."""
        told = {(each.kind, each.key) for each in self.lead.cause.path} if self.lead.cause else set()
        return [each for each in self.followed if (each.kind, each.ref.key) not in told]

    @property
    def verified(self) -> int:
        return sum(each.verdict is Verdict.EFFECTIVE for each in self.objects)


class ChangePage(NamedTuple):
    changes: list[ChangeSummary]
    next: str
    """The `after` of the next page. Empty on the last."""


class Bar(NamedTuple):
    since: datetime
    until: datetime
    changes: int
    failures: int


@dataclass(frozen=True)
class ChangeReader:
    live_scope: LiveScope
    visibility: Visibility
    query: ChangeQuery

    @property
    def clusters(self) -> list[ServedCluster]:
        return [self.live_scope.cluster]

    def read(self, limit: int = PAGE_SIZE) -> ChangePage:
        """One page of changes, newest first."""
        edits, wanted = self.visible_edits().filter(self.query.edits()), self.query.verdict
        edits = (edits.filter(verdict=wanted) if wanted else edits).order_by("-began", "-change")
        found: list[ChangeSummary] = []
        after = self.query.after
        for _ in range(_CANDIDATES // limit + 1):
            rows = list(
                edits.filter(older_than(after)).values_list("began", "change").distinct()[: limit + 1]
            )
            summaries = self.summaries([id_ for _, id_ in rows[:limit]])
            found += (each for each in summaries if wanted in ("", each.verdict))
            after = cursor(*rows[limit - 1]) if len(rows) > limit else ""
            if len(found) >= limit or not after:
                break
        if len(found) > limit:
            found, after = found[:limit], cursor(found[limit - 1].time, found[limit - 1].id)
        return ChangePage(found, after)

    def bars(self, oldest: datetime | None) -> list[Bar]:
        """Changes and failures over the time asked for or, without one, back to `oldest` or an hour."""
        (since, until), now = self.query.span(), datetime.now(UTC)
        end = until or now
        start = since or min(oldest or end, end - timedelta(hours=1))
        if start >= end:
            return []
        # Round widths and edges, so that the bars stand still between renderings.
        width = next(
            (
                each
                for each in (1, 5, 20, 60, 300, 900, 3600, 21600)
                if each * BARS >= (end - start).total_seconds() - 1
            ),
            86400,
        )
        last = int(end.timestamp() // width)
        first = max(int(start.timestamp() // width), last - 2 * BARS)
        rows = self.visible_edits().filter(self.query.edits(), began__gte=start).order_by("-began")
        failing = Exists(
            Transition.objects.filter(edit=OuterRef("pk"), verdict__in=[Verdict.FAILED, Verdict.HELD])
        )
        counts: defaultdict[int, tuple[set[int], set[int]]] = defaultdict(lambda: (set(), set()))
        for began, change, failed in rows.values_list("began", "change", failing)[:_CHARTED]:
            changes, failures = counts[int(began.timestamp() // width)]
            changes.add(change)
            if failed:
                failures.add(change)
        edges = {at: datetime.fromtimestamp(at * width, UTC) for at in range(first, last + 2)}
        return [Bar(edges[at], edges[at + 1], *map(len, counts[at])) for at in range(first, last + 1)]

    def of_batch(self, batch: str) -> ChangeSummary | None:
        ids = Change.objects.filter(cluster__name=self.visibility.cluster, key=f"batch {batch}").values_list(
            "pk", flat=True
        )
        return next(iter(self.summaries(list(ids))), None)

    def visible_edits(self) -> QuerySet[ObjectChange]:
        # Given a join, SQLite would start from the subjects and sort every edit there is.
        return ObjectChange.objects.filter(self._is_visible())

    def summaries(self, ids: list[int]) -> list[ChangeSummary]:
        """Leaves out a change of which the person may see nothing."""
        rows = self.visible_edits().filter(change__in=ids).select_related("subject").defer("subject__body")
        edits: defaultdict[int, list[ObjectChange]] = defaultdict(list)
        for edit in sorted(rows, key=lambda each: (each.time, each.pk)):
            edits[edit.change_id].append(edit)
        moves: defaultdict[int, list[Verdict]] = defaultdict(list)
        transitions = Transition.objects.filter(edit__change__in=edits).order_by("number")
        for edit_id, verdict in transitions.values_list("edit", "verdict"):
            moves[edit_id].append(Verdict(verdict))
        changes, followed = Change.objects.in_bulk(edits), self._followed(edits)
        lines = self.lines(edit for each in edits.values() for edit in each[:_ATTRIBUTED])
        culprits = self.culprits(edit.cause for each in edits.values() for edit in each)
        found = []
        for id_ in filter(changes.__contains__, ids):
            change, own = changes[id_], [lines[edit.pk] for edit in edits[id_] if edit.pk in lines]
            people = {
                edit.pk: lines[edit.pk].deleter if edit.action == "delete" else lines[edit.pk].writer
                for edit in edits[id_]
                if edit.pk in lines
            }
            named = any(people.values())
            # Of two writes to one object, the later one decides.
            latest = {edit.subject_id: edit for edit in edits[id_]}.values()
            objects = sorted((self._object(edit, moves[edit.pk], culprits) for edit in latest), key=_gravity)
            found.append(
                ChangeSummary(
                    id_,
                    change.time,
                    release_of(change),
                    tuple(sorted(set(filter(None, people.values())))),
                    tuple(
                        sorted(
                            {
                                edit.writer
                                for edit in edits[id_]
                                if edit.writer and not people.get(edit.pk, named)
                            }
                        )
                    ),
                    tuple(objects),
                    tuple(followed[id_]),
                    any(line.awaits_person for line in own),
                    self.live_scope.cluster,
                )
            )
        return found

    def lines(self, edits: Iterable[ObjectChange]) -> dict[int, timeline.TimelineEntry]:
        """The step of each edit in its object's timeline, without snapshots. A pruned one is left out."""
        by_step = {(edit.subject_id, edit.version): edit for edit in edits}
        subjects = {edit.subject_id: edit.subject for edit in by_step.values()}
        rows = Revision.objects.filter(subject__in=subjects, version__in={version for _, version in by_step})
        revisions = [
            each for each in timeline.without_snapshots(rows) if (each.subject_id, each.version) in by_step
        ]
        lines = timeline.describe(revisions, subjects)
        return {
            by_step[each.subject_id, each.version].pk: line
            for each, line in zip(revisions, lines, strict=True)
        }

    def culprits(self, causes: Iterable[Json | None]) -> dict[int, Culprit]:
        """By id, the changes that stored causes blame on another's behalf, as far as they are visible."""
        ids = {each.get("change") for each in causes if each and each.get("blame") == Blame.EARLIER}
        rows = self.visible_edits().filter(change__in=ids - {None}).select_related("subject")
        edits = sorted(rows.defer("subject__body"), key=_guilt, reverse=True)
        return {
            each.change_id: Culprit(
                each.change_id, each.began, self.kind_of(each.subject), each.subject.name, each.what
            )
            for each in edits
        }

    def cause(self, stored: Json | None, culprits: dict[int, Culprit]) -> Diagnosis | None:
        cause = self.live_scope.stored_cause(stored)
        is_hidden = cause and cause.blame is Blame.EARLIER and cause.change not in culprits
        return replace(cause, change=None) if cause and is_hidden else cause

    def kind_of(self, subject: Subject) -> str:
        return self.live_scope.cluster.watches[subject.kind].presumed_kind.kind

    def _is_visible(self) -> Q:
        return Q(Exists(Subject.objects.filter(self.visibility.shown(), pk=OuterRef("subject"))))

    def _object(
        self, edit: ObjectChange, verdicts: list[Verdict], culprits: dict[int, Culprit]
    ) -> ChangedObject:
        cause, stored = self.cause(edit.cause, culprits), edit.cause or {}
        return ChangedObject(
            edit.pk,
            self.kind_of(edit.subject),
            ref_of(edit.subject),
            edit.time,
            edit.sighting != Sighting.LIVE,
            edit.action,
            edit.what,
            Verdict(edit.verdict) if edit.verdict else None,
            edit.took,
            cause,
            edit.cause is not None and cause is None,
            tuple(dict.fromkeys(each for each in verdicts if each != edit.verdict)),
            self.live_scope.cluster.watches[edit.kind].presumed_kind.type not in WITHOUT_HEALTH,
            culprits.get(stored.get("change") or 0) if stored.get("blame") == Blame.EARLIER else None,
            edit.action == "edit" and effects.IMAGE in (edit.effects or ()),
        )

    def _followed(self, edits: dict[int, list[ObjectChange]]) -> defaultdict[int, list[Consequence]]:
        change_of = {edit.pk: id_ for id_, each in edits.items() for edit in each}
        own = {(id_, edit.subject_id) for id_, each in edits.items() for edit in each}
        counts = Q(verdict__in=[Verdict.FAILED, Verdict.HELD]) | Q(verdict=None)
        failures = Failure.objects.filter(self._is_visible(), counts, edit__change__in=edits).select_related(
            "subject"
        )
        found = defaultdict(list)
        for failure in failures.defer("subject__body").order_by("time")[:_CANDIDATES]:
            if (id_ := change_of.get(failure.edit_id)) and (id_, failure.subject_id) not in own:
                own.add((id_, failure.subject_id))
                cause = self.live_scope.stored_cause(failure.cause)
                found[id_].append(
                    Consequence(
                        self.kind_of(failure.subject),
                        ref_of(failure.subject),
                        failure.time,
                        cause,
                        failure.verdict,
                    )
                )
        return found


def release_of(change: Change) -> Release | None:
    return Release(change.tool, change.release_namespace, change.release) if change.release else None


def ref_of(subject: Subject) -> ObjectRef:
    return ObjectRef(subject.kind, subject.key, subject.uid if subject.deleted else "")


def _gravity(changed: ChangedObject) -> tuple[float, bool, bool]:
    """Sorts by verdict. Services, Ingresses and ConfigMaps come last, being further from the cause."""
    rank: float = changed.verdict.rank if changed.verdict else len(Verdict)
    has_cause = changed.cause is not None or changed.cause_is_hidden
    if changed.verdict is Verdict.UNVERIFIED and not changed.has_health and not has_cause:
        rank = Verdict.EFFECTIVE.rank + 0.5  # with nothing to verify, it does not lower what took effect
    return rank, changed.culprit is not None, changed.kind in ("Service", "Ingress", "ConfigMap")


def _guilt(edit: ObjectChange) -> tuple[int, bool]:
    """Sorts first the edit of a change that did the harm."""
    return Verdict(edit.verdict).rank if edit.verdict else len(Verdict), edit.own == edit.verdict


async def open_changes(caller: Caller, query: ChangeQuery) -> ChangeReader:
    return ChangeReader(await live_scope_of(caller), await Visibility.of(caller.rights), query)

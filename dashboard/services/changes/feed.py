"""Changes and their verdicts, made only of objects that the person may list. It blocks on the database."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import accumulate, filterfalse
from typing import NamedTuple

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from dashboard.history import timeline
from dashboard.history.changes.sources import claims_of
from dashboard.history.models import Change, Failure, ObjectChange, Role, Sighting, Subject, Transition
from dashboard.history.visibility import Visibility
from dashboard.judge import effects
from dashboard.judge.kinds import WITHOUT_HEALTH
from dashboard.judge.model import Blame, Diagnosis, Verdict
from dashboard.resources.objects import Json
from dashboard.resources.provenance import Release
from dashboard.services.caller import Caller
from dashboard.services.changes.query import ChangeQuery, cursor, older_than
from dashboard.services.changes.summary import ChangedObject, ChangeSummary, Consequence, Culprit, rank
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.livescope import LiveScope, live_scope_of
from dashboard.services.objectref import ObjectRef

PAGE_SIZE = 40
BARS = 60
# People are looked up for this many of a change's objects.
_ATTRIBUTED = 5
_CANDIDATES = 500
_CHARTED = 5000
# A page ends early once its changes have this many objects.
_OBJECTS = 2000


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
        edits, wanted = self._matching(), self.query.verdict
        edits = (edits.filter(verdict=wanted) if wanted else edits).order_by("-began", "-change")
        found: list[ChangeSummary] = []
        after = self.query.after
        for _ in range(_CANDIDATES // limit + 1):
            rows = list(
                edits.filter(older_than(after)).values_list("began", "change").distinct()[: limit + 1]
            )
            taken = _light([id_ for _, id_ in rows[:limit]])
            found += (each for each in self.summaries(taken) if wanted in ("", each.verdict))
            after = cursor(*rows[len(taken) - 1]) if len(rows) > len(taken) else ""
            if len(found) >= limit or not after or (found and len(taken) < limit):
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
        rows = self._matching().filter(began__gte=start).order_by("-began")
        if wanted := self.query.verdict:
            ids = set(rows.filter(verdict=wanted).values_list("change", flat=True)[:_CHARTED])
            rows = rows.filter(
                change__in=[id_ for id_, said in self._verdicts(ids).items() if said == wanted]
            )
        bad = Q(verdict__in=[Verdict.FAILED, Verdict.HELD])
        rows = rows.annotate(failing=bad | Q(Exists(Transition.objects.filter(bad, edit=OuterRef("pk")))))
        counts: defaultdict[int, tuple[set[int], set[int]]] = defaultdict(lambda: (set(), set()))
        for began, change, failed in rows.values_list("began", "change", "failing")[:_CHARTED]:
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
        lines = timeline.of_edits(edit for each in edits.values() for edit in each[:_ATTRIBUTED])
        culprits = self.culprits(edit.cause for each in edits.values() for edit in each)
        syncers = {each.syncer_id for each in changes.values() if each.source and each.syncer_id}
        readable = set(self._visible_subjects().filter(pk__in=syncers).values_list("pk", flat=True))
        found = []
        for id_ in filter(changes.__contains__, ids):
            change, own = changes[id_], [lines[edit.pk] for edit in edits[id_] if edit.pk in lines]
            people = {
                edit.pk: lines[edit.pk].deleter if edit.action == "delete" else lines[edit.pk].writer
                for edit in edits[id_]
                if edit.pk in lines
            }
            named = any(people.values())
            told = {edit.pk: edit for edit in _told(edits[id_])}
            objects = sorted(
                (self._object(edit, moves[edit.pk], culprits) for edit in told.values()), key=_gravity
            )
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
                    change.operation or "",
                    claims_of(change, [told[each.id] for each in objects], change.syncer_id in readable),
                )
            )
        return found

    def culprits(self, causes: Iterable[Json | None]) -> dict[int, Culprit]:
        """By id, the changes that stored causes blame on another's behalf, as far as they are visible."""
        ids = {each.get("change") for each in causes if each and each.get("blame") == Blame.EARLIER}
        rows = self.visible_edits().filter(change__in=ids - {None}).select_related("subject")
        edits = sorted(rows.defer("subject__body"), key=_guilt, reverse=True)
        return {each.change_id: self.culprit(each) for each in edits}

    def culprit(self, edit: ObjectChange) -> Culprit:
        return Culprit(edit.change_id, edit.began, self.kind_of(edit.subject), edit.subject.name, edit.what)

    def cause(self, stored: Json | None, culprits: dict[int, Culprit]) -> Diagnosis | None:
        cause = self.live_scope.stored_cause(stored)
        is_hidden = cause and cause.blame is Blame.EARLIER and cause.change not in culprits
        return replace(cause, change=None) if cause and is_hidden else cause

    def kind_of(self, subject: Subject) -> str:
        return self.live_scope.cluster.kube.watches[subject.kind].presumed_kind.kind

    def _visible_subjects(self) -> QuerySet[Subject]:
        return Subject.objects.filter(self.visibility.shown())

    def _is_visible(self) -> Q:
        return Q(Exists(self._visible_subjects().filter(pk=OuterRef("subject"))))

    def _matching(self) -> QuerySet[ObjectChange]:
        return self.visible_edits().filter(self.query.edits(), self.query.sources(self._visible_subjects()))

    def _has_health(self, kind: str) -> bool:
        return self.live_scope.cluster.kube.watches[kind].presumed_kind.type not in WITHOUT_HEALTH

    def _verdicts(self, ids: set[int]) -> dict[int, str]:
        """The verdicts that summaries would give, at a fraction of their cost."""
        edits: defaultdict[int, list[ObjectChange]] = defaultdict(list)
        rows = self.visible_edits().filter(change__in=ids).order_by("time", "pk")
        for edit in rows.only("change", "subject", "kind", "action", "role", "verdict", "cause"):
            edits[edit.change_id].append(edit)

        def gravity(edit: ObjectChange) -> float:
            return rank(edit.verdict, self._has_health(edit.kind), bool(edit.cause), edit.role == Role.RECORD)

        return {id_: min(_told(its), key=gravity).verdict for id_, its in edits.items()}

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
            self._has_health(edit.kind),
            culprits.get(stored.get("change") or 0) if stored.get("blame") == Blame.EARLIER else None,
            edit.action == "edit" and effects.IMAGE in (edit.effects or ()),
            edit.role == Role.RECORD,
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
                        Verdict(failure.verdict) if failure.verdict else None,
                    )
                )
        return found


def release_of(change: Change) -> Release | None:
    return Release(change.tool, change.release_namespace, change.release) if change.release else None


def ref_of(subject: Subject) -> ObjectRef:
    return ObjectRef(subject.kind, subject.key, subject.uid if subject.deleted else "")


def _light(ids: list[int]) -> list[int]:
    """The first of these changes, as many as are quick to read."""
    sizes = dict(ObjectChange.objects.filter(change__in=ids).values_list("change").annotate(Count("pk")))
    before = accumulate((sizes.get(id_, 0) for id_ in ids), initial=0)
    return [id_ for id_, objects in zip(ids, before, strict=False) if objects < _OBJECTS]


def _told(edits: list[ObjectChange]) -> list[ObjectChange]:
    """Leaves out Helm's housekeeping where it went well. Of two writes to an object, the later decides."""

    def is_routine(edit: ObjectChange) -> bool:
        if edit.role == Role.RECORD:
            return edit.verdict == Verdict.UNVERIFIED
        return (
            bool(edit.role) and edit.action == "delete" and edit.verdict not in (Verdict.FAILED, Verdict.HELD)
        )

    return list({each.subject_id: each for each in [*filterfalse(is_routine, edits)] or edits}.values())


def _gravity(changed: ChangedObject) -> tuple[float, bool, bool]:
    """Sorts by verdict. Services, Ingresses and configuration come last, being further from the cause."""
    has_cause = changed.cause is not None or changed.cause_is_hidden
    return (
        rank(changed.verdict, changed.has_health, has_cause, changed.is_record),
        changed.culprit is not None,
        changed.kind in ("Service", "Ingress", "ConfigMap", "Secret"),
    )


def _guilt(edit: ObjectChange) -> tuple[int, bool]:
    """Sorts first the edit of a change that did the harm."""
    return Verdict(edit.verdict).rank if edit.verdict else len(Verdict), edit.own == edit.verdict


async def open_changes(caller: Caller, query: ChangeQuery) -> ChangeReader:
    return ChangeReader(await live_scope_of(caller), await Visibility.of(caller.rights), query)

"""Activity: the timelines of all objects in one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q

from dashboard.history import timeline
from dashboard.history.models import DELETION, EventRecord, Revision, Subject
from dashboard.history.storage import clean
from dashboard.history.timeline import ASPECT_FILTERS, TimelineEntry
from dashboard.history.visibility import Visibility
from dashboard.resources.objects import Key, parse_time
from dashboard.services.caller import Caller
from dashboard.services.clusters.served import ServedCluster

LINES = 40
_FEW_OBJECTS = 200
TYPES = {
    "spec": "Spec changes",
    "status": "Status changes",
    "metadata": "Metadata changes",
    "deletions": "Deletions",
    "events": "Events",
    "warnings": "Warnings",
}
_REVISIONS = {"": Q(), "deletions": Q(version=DELETION), **ASPECT_FILTERS}
_REVISIONS["spec"] &= Q(milestone=True)  # which has an index, so a restless status is not read through
_EVENTS = {"": Q(), "events": Q(), "warnings": Q(warning=True)}


@dataclass(frozen=True)
class ActivityQuery:
    kind: str
    namespace: str
    q: str
    type: str
    before: datetime | None

    @classmethod
    def parse(cls, params: Mapping[str, Any]) -> "ActivityQuery":
        kind, namespace, q, type_ = (
            clean(params.get(name, "").strip(), 320) for name in ("kind", "namespace", "q", "type")
        )
        return cls(kind, namespace, q, type_ if type_ in TYPES else "", parse_time(params.get("before")))

    def objects(self) -> Q:
        wanted = {"kind": self.kind, "namespace": self.namespace, "name__icontains": self.q}
        return Q(**{field: value for field, value in wanted.items() if value})

    def admits(self, kind: str, key: Key) -> bool:
        """Applies to one object the filter that `objects` gives the database."""
        return (
            self.kind in ("", kind)
            and self.namespace in ("", key.namespace)
            and self.q.upper() in key.name.upper()
        )


class Activity(NamedTuple):
    lines: list[TimelineEntry]
    older: datetime | None
    """The time before which the next page starts."""


@dataclass(frozen=True)
class ActivityReader:
    cluster: ServedCluster
    visibility: Visibility
    query: ActivityQuery

    def admits(self, kind: str, key: Key) -> bool:
        granted = (kind, None) in self._granted or (kind, key.namespace) in self._granted
        return granted and self.query.admits(kind, key)

    def read(self, known: Callable[[TimelineEntry], bool] = lambda line: False) -> Activity:
        """Blocks on the database. Lines that are `known` come without their snapshots."""
        lines = self._lines()
        # The next page starts before a time, so lines of one and the same time stay together.
        cut = next((at for at in range(LINES, len(lines)) if lines[at].time < lines[at - 1].time), len(lines))
        older = lines[cut - 1].time if len(lines) > LINES else None
        return Activity(timeline.with_snapshots(lines[:cut], known), older)

    @cached_property
    def _granted(self) -> set[tuple[str, str | None]]:
        return {(grant.kind, grant.namespace) for grant in self.visibility.grants}

    def _shown(self) -> Q:
        """The rows of a few objects are read object by object, and those of many from the newest on.

        Given a join, SQLite would always do the former, and sort every revision there is.
        """
        objects = Subject.objects.filter(self.visibility.shown(), self.query.objects())
        few = list(objects.values_list("pk", flat=True)[: _FEW_OBJECTS + 1])
        many = len(few) > _FEW_OBJECTS
        shown = Q(Exists(objects.filter(pk=OuterRef("subject")))) if many else Q(subject__in=few)
        return shown & Q(time__lt=self.query.before) if self.query.before else shown

    def _lines(self) -> list[TimelineEntry]:
        shown, type_ = self._shown(), self.query.type
        revisions, events = Revision.objects.none(), EventRecord.objects.none()
        if type_ in _REVISIONS:
            revisions = Revision.objects.filter(shown, _REVISIONS[type_])
        if type_ in _EVENTS:
            events = EventRecord.objects.filter(shown, _EVENTS[type_], self.visibility.events())
        newest = sorted(
            (
                time
                for rows in (revisions, events)
                for time in rows.order_by("-time").values_list("time", flat=True)[: LINES + 1]
            ),
            reverse=True,
        )
        if not newest:
            return []
        since = newest[: LINES + 1][-1]
        steps = list(
            timeline.without_snapshots(revisions.filter(time__gte=since)).order_by("-time", "-version")[
                : 10 * LINES
            ]
        )
        notes = list(events.filter(time__gte=since).order_by("-time")[: 10 * LINES])
        subjects = Subject.objects.defer("body").in_bulk(
            {step.subject_id for step in steps} | {note.subject_id for note in notes}
        )
        steps, notes = (
            [each for each in steps if each.subject_id in subjects],
            [each for each in notes if each.subject_id in subjects],
        )
        return timeline.merge(timeline.describe(steps, subjects), notes, subjects)


async def open_activity(caller: Caller, query: ActivityQuery) -> ActivityReader:
    return ActivityReader(caller.cluster, await Visibility.of(caller.rights), query)

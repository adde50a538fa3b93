"""An object's history: its timeline, its health over time, and its earlier states."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboard.cluster import kind_patterns
from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.kinds import Kind
from dashboard.config.threads import in_thread
from dashboard.history import policy, queries, timeline
from dashboard.history.models import DELETION, Subject
from dashboard.history.storage import clean
from dashboard.history.timeline import ASPECT_FILTERS, TimelineEntry, chart
from dashboard.history.visibility import Grant
from dashboard.resources.diff.fields import FieldDiff, diff
from dashboard.resources.editable import desired_state
from dashboard.resources.objects import Json, Key, Resource, integer
from dashboard.resources.privacy.redaction import RedactedValue, gaps
from dashboard.services.caller import Caller
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.errors import Refusal

STEPS = 25


@dataclass(frozen=True)
class NameHistory:
    """The objects of one name whose history a person may see."""

    cluster: str
    key: Key
    grant: Grant

    @classmethod
    async def of(cls, caller: Caller, watch: KindCache, key: Key) -> "NameHistory":
        """The name's history, for someone who may get it. That right everywhere adds earlier namespaces."""
        grant = Grant(watch.name)
        if key.namespace and not await caller.rights.allows("get", watch.presumed_kind, "", key.name):
            grant = Grant(watch.name, key.namespace, await caller.rights.namespace_created(key.namespace))
        return cls(caller.cluster.name, key, grant)

    def subjects(self) -> QuerySet[Subject]:
        return queries.name_history(self.cluster, self.grant.kind, self.key).filter(self.grant.subjects())

    def find(self, uid: str) -> Subject | None:
        """The object with this uid or, without one, the latest."""
        return (self.subjects().filter(uid=clean(uid, 128)) if uid else self.subjects()).first()


@dataclass(frozen=True)
class TimelineQuery:
    uid: str = ""
    before: int | None = None
    spec_only: bool = False

    @classmethod
    def parse(cls, params: Mapping[str, Any]) -> "TimelineQuery":
        before = integer(params.get("before"))
        return cls(params.get("uid", ""), before and min(before, DELETION), params.get("show") == "spec")


@dataclass(frozen=True)
class Timeline:
    """What history holds of the object."""

    subject: Subject | None = None
    lines: list[TimelineEntry] = field(default_factory=list)
    older: int | None = None
    others: list[Subject] = field(default_factory=list)
    """Other objects that have had the name."""
    segments: list[chart.Segment] = field(default_factory=list)
    applied: float | None = None
    name_is_free: bool = False
    note: str = ""


@dataclass(frozen=True)
class TimelineReader:
    cluster: ServedCluster
    watch: KindCache
    name_history: NameHistory
    query: TimelineQuery
    may_see_events: bool

    def read(
        self, entry: Entry | None, known: Callable[[TimelineEntry], bool] = lambda line: False
    ) -> Timeline:
        """Blocks on the database. `entry` is the store's. `known` lines come without snapshots."""
        if not policy.is_recorded(self.watch.name):
            return Timeline(note=f"History is switched off for {self.watch.name}.")
        present_uid = entry.uid if entry else ""
        subject = self.name_history.find(self.query.uid or present_uid)
        others = list(
            self.name_history.subjects().exclude(pk=subject.pk if subject else 0).defer("body")[:10]
        )
        if subject is None:
            return Timeline(others=others, note="Nothing is recorded yet." if present_uid else "")
        lines, older = self._lines(subject)
        answer = subject.revisions.filter(
            generation=subject.generation, ready_after__isnull=False, version__gt=subject.epochs[-1].offset
        )
        # History is a moment behind the store, and an earlier generation's time would pass for this one's.
        is_current = entry is not None and (entry.uid, entry.generation) == (subject.uid, subject.generation)
        return Timeline(
            subject,
            timeline.with_snapshots(lines, known),
            older,
            others,
            chart.segments(subject, timezone.now()),
            applied=answer.values_list("ready_after", flat=True).first() if is_current else None,
            name_is_free=not present_uid,
        )

    def last_change(self, uid: str, known: Callable[[TimelineEntry], bool]) -> TimelineEntry | None:
        """The latest step that changed the spec. Blocks on the database."""
        if (subject := self.name_history.subjects().filter(uid=uid).defer("body").first()) is None:
            return None
        edits = subject.revisions.filter(ASPECT_FILTERS["spec"], milestone=True).order_by("-version")
        lines = timeline.describe(list(timeline.without_snapshots(edits)[:1]), {subject.pk: subject})
        return next(iter(timeline.with_snapshots(lines, known)), None)

    def _lines(self, subject: Subject) -> tuple[list[TimelineEntry], int | None]:
        """One page, and the version before which the next one starts."""
        revisions, events = subject.revisions.order_by("-version"), subject.events.order_by("-time")
        if before := self.query.before:
            revisions = revisions.filter(version__lt=before)
            if edge := subject.revisions.filter(version__gte=before).order_by("version").first():
                events = events.filter(time__lt=edge.time)
        if self.query.spec_only:
            revisions = revisions.filter(ASPECT_FILTERS["spec"] | Q(version=DELETION), milestone=True)
        page = list(timeline.without_snapshots(revisions)[: STEPS + 1])
        if older := page[STEPS - 1].version if len(page) > STEPS else None:
            events = events.filter(time__gte=page[STEPS - 1].time)
        if self.query.spec_only or not self.may_see_events:
            events = events.none()
        subjects = {subject.pk: subject}
        return timeline.merge(timeline.describe(page[:STEPS], subjects), events[: 4 * STEPS], subjects), older


@dataclass(frozen=True)
class EarlierState:
    """A revision, beside the object that has its name today."""

    kind: Kind
    line: TimelineEntry
    spec: Json
    exists: bool
    against_today: list[FieldDiff]
    gaps: list[RedactedValue]
    obstacle: str
    """Why the person may not bring it back."""


async def earlier_state(caller: Caller, kind: str, key: Key, uid: str, version: int | None) -> EarlierState:
    watch = caller.cluster.shown_watch(kind)
    line, stored = await _find_revision(caller, watch, key, uid, version)
    described, entry, earlier = watch.presumed_kind, watch.store.get(key), desired_state(stored.raw)
    current = entry.load() if entry else Resource({})
    comparable = desired_state(policy.redacted(kind, stored).raw)
    verb, name = ("patch", key.name) if entry else ("create", "")
    return EarlierState(
        described,
        line,
        earlier,
        entry is not None,
        diff(desired_state(policy.redacted(kind, current).raw), comparable) if entry else [],
        gaps(policy.unredacted(earlier, current.raw), current.raw),
        await caller.obstacle(verb, described, key.namespace, name),
    )


async def to_restore(
    caller: Caller, watch: KindCache, key: Key, uid: str, version: int | None
) -> tuple[Json, Resource | None]:
    """An earlier object, with the redacted values that today's still has, and today's object."""
    _, stored = await _find_revision(caller, watch, key, uid, version)
    current = await caller.cluster.read(watch.presumed_kind, key)
    return policy.unredacted(stored.raw, current.raw if current else {}), current


async def _find_revision(
    caller: Caller, watch: KindCache, key: Key, uid: str, version: int | None
) -> tuple[TimelineEntry, Resource]:
    """The revision with this version or, without one, the last."""
    if watch.name == kind_patterns.SECRETS:
        raise Refusal(403, "Secrets are not compared or restored", "History holds none of their values.")
    await caller.require("get", watch.presumed_kind, *key)
    name_history = await NameHistory.of(caller, watch, key)

    def read() -> tuple[TimelineEntry, Resource]:
        if subject := name_history.find(uid):
            revisions = subject.revisions.exclude(version=DELETION).order_by("-version")
            if version is not None:
                revisions = revisions.filter(version=min(version, DELETION))
            if revision := timeline.with_predecessors(revisions).first():
                return timeline.describe([revision], {subject.pk: subject})[0], revision.resource
        raise Refusal(
            404, "No such revision", f"History does not hold that state of {key}. It may have been pruned."
        )

    return await in_thread(read)

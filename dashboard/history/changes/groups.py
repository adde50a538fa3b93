"""The changes that a batch of writes may join, held in memory until the batch is placed."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import Max, Q

from dashboard.history.models import Change, Cluster, Failure, ObjectChange, Role
from dashboard.history.storage import clean
from dashboard.resources.provenance import HELM, Release

UNKNOWN = "?"
"""Begins the name of a client that nothing tells."""
LONGEST_BURST = timedelta(minutes=2)
LONGEST_RELEASE = timedelta(hours=1)
WIDEST_GAP = timedelta(seconds=10)
_RELEASES = 50
_FIELDS = [
    "client",
    "tool",
    "release_namespace",
    "release",
    "operation",
    "revision",
    "ended",
    "syncer",
    "source",
]
_READ = [
    "change",
    "subject",
    "kind",
    "namespace",
    "time",
    "action",
    "verdict",
    "decided",
    "ref",
    "position",
    "role",
    "source",
]


def precedes(edit: ObjectChange, other: ObjectChange) -> bool:
    """The watches of two kinds are not in step, so resourceVersions decide where both are known."""
    if edit.position and other.position:
        return edit.position < other.position
    return edit.time <= other.time


@dataclass(eq=False)
class Group:
    change: Change
    edits: list[ObjectChange] = field(default_factory=list)
    is_dirty: bool = False

    @property
    def record(self) -> ObjectChange | None:
        return next((each for each in self.edits if each.role == Role.RECORD), None)

    @property
    def release(self) -> Release:
        return Release(self.change.tool, self.change.release_namespace, self.change.release)

    def gap(self, edit: ObjectChange) -> timedelta:
        return min((abs(edit.time - each.time) for each in self.edits), default=timedelta.max)

    def earlier_write(self, edit: ObjectChange) -> ObjectChange | None:
        """Its last write to the same object. To delete an object and make it anew counts as one."""
        same = [each for each in self.edits if each.ref == edit.ref and each.action != "delete"]
        return same[-1] if same else None

    def set(self, **fields: object) -> None:
        for name, value in fields.items():
            if getattr(self.change, name) != value:
                setattr(self.change, name, value)
                self.is_dirty = True

    def name(self, release: Release) -> None:
        namespace, name = clean(release.namespace, 63), clean(release.name, 253)
        self.set(tool=release.tool, release_namespace=namespace, release=name)


class Groups:
    def __init__(
        self,
        cluster: Cluster,
        times: list[datetime],
        clients: set[str],
        releases: set[Release],
        ids: set[int],
    ) -> None:
        """Loads what those clients wrote around those times, the changes of those releases, and those ids."""
        self._cluster = cluster
        self._moved: dict[int, tuple[ObjectChange, int]] = {}
        """Stored edits that go to another change, with the id of the one that they leave."""
        first, last = min(times), max(times)
        near = ObjectChange.objects.filter(
            began__range=(first - LONGEST_BURST, last + WIDEST_GAP),
            time__range=(first - WIDEST_GAP, last + WIDEST_GAP),
            change__cluster=cluster,
        )
        # A write can only join its client's newest burst in a namespace, however busy that client is.
        bursts = near.filter(change__client__in={clean(each, 512) for each in clients})
        newest = bursts.values("change__client", "namespace").annotate(newest=Max("change"))
        ids = ids | {each["newest"] for each in newest}
        if releases:
            unclaimed = Q(change__client=HELM) | Q(change__client__startswith=UNKNOWN)
            ids |= set(near.filter(unclaimed).values_list("change", flat=True))
        changes = Change.objects.filter(cluster=cluster, client__isnull=False)
        found = list(changes.filter(pk__in=ids))
        if releases:
            named = Q(release__in={clean(each.name, 253) for each in releases} - {""})
            named |= Q(release_namespace__in={clean(each.namespace, 63) for each in releases})
            found += changes.filter(named, time__gte=first - LONGEST_RELEASE).order_by("-time")[:_RELEASES]
        groups = {each.pk: Group(each) for each in sorted(found, key=lambda each: (each.time, each.pk))}
        for edit in ObjectChange.objects.filter(change__in=groups).only(*_READ).order_by("time", "pk"):
            groups[edit.change_id].edits.append(edit)
        self.all = list(groups.values())
        """Oldest first."""

    def newest_first(self) -> list[Group]:
        return [each for each in reversed(self.all) if each.edits]

    def open(self, key: str, time: datetime, client: str | None) -> Group:
        change = Change(cluster=self._cluster, key=key, time=time, client=client and clean(client, 512))
        self.all.append(group := Group(change))
        return group

    def move(self, edits: list[ObjectChange], source: Group, target: Group) -> None:
        moving = set(map(id, edits))
        source.edits = [each for each in source.edits if id(each) not in moving]
        target.edits = sorted([*target.edits, *edits], key=lambda each: each.time)
        for each in edits:
            if each.pk:
                self._moved.setdefault(each.pk, (each, each.change_id))

    def save(self) -> None:
        """Stores the changes, and gives each edit its own. New edits are left for the caller to store."""
        filled = [each for each in self.all if each.edits]
        for group in filled:
            if group.is_dirty and group.change.pk:
                group.change.save(update_fields=_FIELDS)
        # The change of an edit that was pruned may still be there.
        Change.objects.bulk_create(
            [each.change for each in filled if not each.change.pk],
            update_conflicts=True,
            unique_fields=["cluster", "key"],
            update_fields=["time"],
        )
        for group in filled:
            for edit in group.edits:
                edit.change, edit.began = group.change, group.change.time
        for edit, left in self._moved.values():
            _follow(edit, left)


def _follow(edit: ObjectChange, left: int) -> None:
    """Stores an edit under its new change, which takes over the blame."""
    for cause in filter(None, (edit.cause, edit.own_cause)):
        if cause.get("change") == left:
            cause["change"] = edit.change_id
    edit.save(update_fields=["change", "began", "cause", "own_cause"])
    for failure in Failure.objects.filter(edit=edit, cause__change=left):
        failure.cause = (failure.cause or {}) | {"change": edit.change_id}
        failure.save(update_fields=["cause"])

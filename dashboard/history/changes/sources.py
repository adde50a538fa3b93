"""Stores where a change came from, as far as that is told before or after its writes."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import reduce

from django.db.models import Max, Min

from dashboard.history.changes import rows
from dashboard.history.changes.groups import LONGEST_RELEASE
from dashboard.history.models import Change, Cluster, ObjectChange, Subject
from dashboard.history.storage import NAME_CHARACTERS, clean
from dashboard.resources.diff.fields import ABSENT, FieldDiff
from dashboard.resources.objects import Json, Key, Resource, format_time, parse_time, text
from dashboard.resources.origins import claims, syncs
from dashboard.resources.origins.claims import Claims
from dashboard.resources.origins.syncs import Sync
from dashboard.resources.provenance import ARGO, Release
from dashboard.resources.writers import writers

# Times in status have steps of a second, and come from another clock.
_SKEW = timedelta(seconds=3)
_ANNOTATED_WITHIN = timedelta(minutes=2)
_ANNOTATORS = {"kubectl-annotate", "kubectl-patch"}


class Syncers:
    """The Applications and Flux objects of one batch, each read once."""

    def __init__(self, cluster: int) -> None:
        self._cluster = cluster
        self._known: dict[tuple[str, Key], tuple[Subject | None, Sync | None]] = {}

    def at(self, resource: Resource, release: Release, time: datetime) -> tuple[Subject | None, Json | None]:
        """What syncs the object, and what that says of a sync at this time."""
        if (named := syncs.syncer_of(resource, release)) is None:
            return None, None
        if named not in self._known:
            subject = _present(self._cluster, *named)
            if subject is None and release.tool == ARGO:
                # The mark omits Argo CD's own namespace, which need not be argocd.
                subject = _present(self._cluster, named[0], Key("", release.name))
            self._known[named] = subject, _latest(subject) if subject else None
        subject, sync = self._known[named]
        is_current = sync and (_covers(sync, time, _SKEW) if sync.started else _is_recent(subject, time))
        return subject, _dump(sync) if sync and is_current else None


def claims_of(change: Change, edits: list[ObjectChange], may_read_syncer: bool) -> Claims:
    """What a change's edits claim, the first of them foremost, and what its syncer does."""
    own = [Claims.load(each.source) for each in edits if each.source]
    # A subchart has a name of its own, and the release is usually named after the main chart.
    charts = sorted(
        (each.chart for each in own if each.chart), key=lambda name: not name.startswith(change.release)
    )
    known = Claims(str(change.revision or "")).over(Claims.load(change.source if may_read_syncer else None))
    return reduce(Claims.over, own, known.over(Claims(chart=charts[0] if charts else "")))


def follow(cluster: Cluster, subjects: Iterable[Subject]) -> None:
    """Gives changes what their syncers have said since."""
    if not (syncers := {each.pk: each for each in subjects if each.kind in syncs.KINDS}):
        return
    rows.lock(cluster.pk)
    since = min(each.changed for each in syncers.values()) - LONGEST_RELEASE
    recent: defaultdict[Subject, list[Change]] = defaultdict(list)
    for change in Change.objects.filter(syncer__in=syncers, time__gte=since).order_by("-time"):
        recent[syncers[change.syncer_id or 0]].append(change)
    for syncer, changes in recent.items():
        if not (sync := _latest(syncer)):
            continue
        for change in changes if sync.started else changes[:1]:
            if change.source != _dump(sync) and _is_about(sync, syncer, change):
                Change.objects.filter(pk=change.pk).update(source=_dump(sync))


def of_write(subject: Subject, before: Resource | None, after: Resource, time: datetime) -> Claims:
    """With a note that `kubectl annotate` left just before, unless another write has it."""
    found = claims.written(before, after)
    if found.note or not (note := claims.claimed_by(after).note) or not _is_annotated(after, time):
        return found
    return found if subject.edits.filter(source__note=note).exists() else found._replace(note=note)


def annotate(edit: ObjectChange, before: Resource, after: Resource, time: datetime) -> None:
    """Gives an object's last change the note that `kubectl annotate` adds after it."""
    known, told = Claims.load(edit.source), claims.written(before, after)._replace(chart="")
    if told.note and not known.note and time - edit.time < _ANNOTATED_WITHIN and _is_annotated(after, time):
        edit.source = known.over(told).dump()
        if edit.pk:
            edit.save(update_fields=["source"])


def _is_annotated(resource: Resource, time: datetime) -> bool:
    field = FieldDiff(("metadata", "annotations", claims.CHANGE_CAUSE), ABSENT, "")
    managers = _ANNOTATORS.intersection(writers(resource, [field]))
    times = (
        parse_time(each.get("time")) for each in resource.managed_fields if each.get("manager") in managers
    )
    return any(each and time - each < _ANNOTATED_WITHIN for each in times)


def _is_about(sync: Sync, syncer: Subject, change: Change) -> bool:
    if sync.started:
        is_of_another = change.source and change.source.get("began") != format_time(sync.started)
        return _covers(sync, change.time, timedelta() if is_of_another else _SKEW)
    writes = change.edits.aggregate(first=Min("position"), last=Max("time"))
    if writes["last"] is None or abs(syncer.changed - writes["last"]) > _SKEW:
        return False
    return sync.is_applied or syncer.resource_version < (writes["first"] or 0)


def _covers(sync: Sync, time: datetime, early: timedelta) -> bool:
    assert sync.started is not None
    return sync.started - early <= time and (sync.finished is None or time <= sync.finished + _SKEW)


def _is_recent(syncer: Subject | None, time: datetime) -> bool:
    """A write that is found later may be of an earlier revision than the one that is named now."""
    return syncer is not None and syncer.changed - time < _SKEW


def _dump(sync: Sync) -> Json:
    return (sync.claims.dump() or {}) | {"began": format_time(sync.started) if sync.started else None}


def _latest(syncer: Subject) -> Sync | None:
    name = syncs.repository_of(syncer.resource)
    git = _present(syncer.cluster_id, syncs.GIT_REPOSITORIES, Key(syncer.namespace, name)) if name else None
    return syncs.latest(syncer.kind, syncer.resource, text(git.resource.spec.get("url")) if git else "")


def _present(cluster: int, kind: str, key: Key) -> Subject | None:
    """Without a namespace, the only one of that name."""
    found = Subject.objects.filter(
        cluster=cluster, kind=kind, name=clean(key.name, NAME_CHARACTERS), deleted=False
    )
    matches = list((found.filter(namespace=clean(key.namespace, 63)) if key.namespace else found)[:2])
    return matches[0] if len(matches) == 1 else None

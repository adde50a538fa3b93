"""Stores which revisions are changes, and which of them belong together.

Invariant: the caller has locked the subjects. The first replica to bring a write places it, and others
find it stored.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q

from dashboard.history import timeline
from dashboard.history.changes import bursts, causes, helm, rows, sources, verdicts
from dashboard.history.changes.groups import WIDEST_GAP, Group, Groups
from dashboard.history.models import (
    DELETION,
    AuditEntry,
    Change,
    Cluster,
    ObjectChange,
    Revision,
    Role,
    Sighting,
    Subject,
)
from dashboard.history.storage import clean, unpack
from dashboard.judge import effects, ledger, lifecycle
from dashboard.judge.model import Verdict
from dashboard.resources import objectchanges, refs
from dashboard.resources.health import State
from dashboard.resources.objects import Resource, text
from dashboard.resources.origins import claims, writes
from dashboard.resources.origins.helm import UNINSTALL, is_hook_run, record_of
from dashboard.resources.provenance import HELM, Release
from dashboard.resources.refs import Ref

_AUDITED_WITHIN = timedelta(minutes=2)
_BACKFILL_ROWS = 200


class Step(NamedTuple):
    """`after` is None for a deletion, and for the request that begins one."""

    subject: Subject
    before: Resource | None
    after: Resource | None
    version: int
    time: datetime
    sighting: int
    deleted_at: int = 0
    """The resourceVersion of a deletion."""

    @property
    def resource(self) -> Resource:
        return self.after or self.before or Resource({})

    @property
    def position(self) -> int | None:
        """The resourceVersion of the write. A state that is found later may have had several."""
        known = self.after.version if self.after else self.deleted_at
        return known or None if self.sighting <= Sighting.LATE else None


def is_noted(before: Resource | None, after: Resource) -> bool:
    """Whether a write that is no change may tell of one: it is Helm's record, or it brings a note."""
    if record_of(after):
        return True
    if before is None or refs.controller(after):
        return False
    return after.annotations.get(claims.CHANGE_CAUSE) != before.annotations.get(claims.CHANGE_CAUSE)


def record(cluster: Cluster, steps: Iterable[Step], judged: bool = True) -> None:
    """Unless `judged`, the steps are of a time before verdicts, and never get one."""
    drafts = [(step, _draft(cluster, step, judged)) for step in steps]
    if not (drafts := [(step, edit) for step, edit in drafts if edit or _may_amend(step)]):
        return
    rows.lock(cluster.pk)
    versions = {edit.version for _, edit in drafts if edit}
    stored = ObjectChange.objects.filter(
        Q(closed=None) | Q(version__in=versions), subject__in={step.subject for step, _ in drafts}
    )
    by_subject = defaultdict(list)
    for each in stored.order_by("version"):
        by_subject[each.subject_id].append(each)
    new, closed = [], []
    for step, edit in drafts:
        others = by_subject[step.subject.pk]
        if edit and any(other.version == edit.version for other in others):
            continue
        if record_of(step.resource):
            new.append((step, edit))
        elif edit:
            for other in others if judged else ():
                ends = effects.closes(frozenset(other.effects or ()), frozenset(edit.effects or ()))
                if other.closed is None and other.version < edit.version and ends:
                    _close(other, step.time)
                    closed += [other] if other.pk else []
            new.append((step, edit))
        elif others and step.before and step.after:
            sources.annotate(others[-1], step.before, step.after, step.time)
        elif others and others[-1].closed is None:
            _end_hook(others[-1], step)
            closed += [others[-1]] if others[-1].pk else []
        others += [edit] if edit else []
    ObjectChange.objects.bulk_create(
        closed,
        update_conflicts=True,
        unique_fields=["pk"],
        update_fields=["closed", "verdict", "cause", "own", "decided", "took"],
    )
    if new:
        pending = {each.change_id for its in by_subject.values() for each in its if _is_pending(each)}
        _place(cluster, new, pending, _in_batches(cluster, [step for step, _ in new]) if judged else {})


def _place(
    cluster: Cluster,
    steps: list[tuple[Step, ObjectChange | None]],
    pending: set[int],
    audited: dict[tuple[str, str, str], list[AuditEntry]],
) -> None:
    """Stores each edit in its change. A step without one is of Helm's record."""
    told = [
        (step, edit, writes.of(step.before, step.after, edit.writer if edit else "")) for step, edit in steps
    ]
    if all(step.position for step, _ in steps):
        told.sort(key=lambda each: each[0].position or 0)
    else:
        told.sort(key=lambda each: ((each[1] or each[0]).time, not each[1] or each[1].role != Role.RECORD))
    releases = {write.release for *_, write in told if write.release}
    releases |= {found.release for step, _ in steps if (found := record_of(step.resource))}
    clients = {bursts.client_of(write) for *_, write in told}
    groups = Groups(cluster, [(edit or step).time for step, edit in steps], clients, releases, pending)
    syncers, new, emptied = sources.Syncers(cluster.pk), [], dict[Group, Release]()
    ended: list[tuple[ObjectChange, Step]] = []
    for step, edit, write in told:
        if record_of(step.resource):
            ended += _follow_record(groups, step, edit)
        elif edit and (batch := _batch(step, audited)):
            edit.change, _ = Change.objects.get_or_create(
                cluster=cluster, key=f"batch {batch}", defaults={"time": edit.time}
            )
            edit.began = edit.change.time
        elif edit:
            group = _group(groups, step, edit, write, syncers)
            group.edits.append(edit)
            if edit.action == "delete" and write.release and write.release.name and not group.change.tool:
                emptied[group] = write.release
        new += [edit] if edit else []
    for group, release in emptied.items():
        # Nothing tells who deletes. If all of a release goes, that is the release's end.
        if not group.change.tool and helm.is_gone(cluster.pk, release, group):
            group.name(release)
    groups.save()
    ObjectChange.objects.bulk_create(new)
    for edit, step in ended:
        verdicts.announce_end(cluster, edit, step.time, step.sighting != Sighting.LIVE)


def _group(
    groups: Groups, step: Step, edit: ObjectChange, write: writes.Write, syncers: sources.Syncers
) -> Group:
    key, release = _key(step, edit), write.release
    if write.hook:
        edit.role = Role.POST if write.hook == Role.POST else Role.PRE
    if not write.is_by_tool and edit.source:
        edit.source = claims.Claims.load(edit.source)._replace(chart="").dump()
    if release is None:
        return bursts.by_client(groups, edit, write, key)
    syncer, source = syncers.at(step.resource, release, edit.time)
    if release.tool == HELM:
        group = helm.place(groups, edit, write, step.resource, key)
    else:
        group = bursts.by_sync(groups, edit, write, (source or {}).get("began"))
        # Only Argo CD's times show that a deletion fell within a sync.
        if group is None and (write.is_by_tool or (source or {}).get("began")):
            group = groups.open(key, edit.time, release.tool)
            group.name(release)
    if group and syncer and not group.change.syncer_id:
        group.set(syncer_id=syncer.pk, source=source)
    return group or bursts.by_client(groups, edit, write, key)


def _follow_record(groups: Groups, step: Step, edit: ObjectChange | None) -> list[tuple[ObjectChange, Step]]:
    """Returns the records of the commands that Helm has ended with this step."""
    ended, found = [], record_of(step.resource)
    assert found is not None
    if edit:
        helm.begin(groups, edit, found, _key(step, edit)).edits.append(edit)
    for group in groups.newest_first():
        if not (known := group.record) or not _is_pending(known) or group.release != found.release:
            continue
        if known.subject_id != step.subject.pk:
            if edit and edit.time > known.time:  # that Helm was killed
                helm.end(group, known, None, step.position)
        elif not found.operation or step.after is None:
            helm.end(group, known, step.resource, step.position)
            ended.append((known, step))
    return ended


def _key(step: Step, edit: ObjectChange) -> str:
    return f"{step.subject.uid} {edit.version} {len(step.subject.epochs)}"


def _is_pending(edit: ObjectChange) -> bool:
    return edit.role == Role.RECORD and edit.verdict == Verdict.WAITING


def _may_amend(step: Step) -> bool:
    """Whether a step that is no change may add to one."""
    if step.after is None:
        return is_hook_run(step.resource) or bool(record_of(step.resource))
    return step.before is not None and is_noted(step.before, step.after)


def _end_hook(edit: ObjectChange, step: Step) -> None:
    """A hook may be deleted so soon after its success that no verdict comes in between."""
    if edit.verdict == Verdict.WAITING and step.subject.health == State.READY:
        edit.verdict = edit.own = Verdict.EFFECTIVE
        edit.decided, edit.cause = step.time, None
        edit.took = (
            max(0, (step.time - edit.time).total_seconds()) if step.sighting == Sighting.LIVE else None
        )
    _close(edit, step.time)


def _close(edit: ObjectChange, time: datetime) -> None:
    edit.closed = time
    edit.verdict = edit.verdict and lifecycle.supersede(Verdict(edit.verdict))
    edit.own = edit.own and lifecycle.supersede(Verdict(edit.own))
    if cause := causes.load(edit.cause):
        edit.cause = causes.dump(ledger.lasting(cause))


def _draft(cluster: Cluster, step: Step, judged: bool) -> ObjectChange | None:
    subject, found = step.subject, step.sighting > Sighting.LATE
    time = step.time if step.sighting == Sighting.LIVE else _own_time(step)
    is_old = found and step.before is None and (not cluster.began or time < cluster.began)
    is_record = bool(record_of(step.resource))
    if is_old or (step.after is None and is_hook_run(step.resource)) or (is_record and not judged):
        return None
    if is_record:
        described = _command(cluster, step, time)
    else:
        described = objectchanges.describe(step.before, step.after, step.time)
    if described is None:
        return None
    done = effects.of(step.before, step.after) if judged and not is_record else ()
    # History takes no verdicts on a Pod that has an owner, whose labels a person may yet edit.
    first = Verdict.UNVERIFIED if step.after and refs.controller(step.after) else Verdict.WAITING
    return ObjectChange(
        subject=subject,
        version=step.version if step.after else DELETION,
        kind=subject.kind,
        namespace=subject.namespace,
        time=time,
        sighting=step.sighting,
        action=described.action,
        writer=clean(described.writer, 256),
        what=clean(described.what, 1000),
        verdict=first if judged else "",
        ref=rows.spelt(Ref.of(step.resource)),
        effects=sorted(clean(each, 1000) for each in done) or None,
        position=step.position,
        role=Role.RECORD if is_record else None,
        source=sources.of_write(subject, step.before, step.after, time).dump() if step.after else None,
    )


def _command(cluster: Cluster, step: Step, time: datetime) -> objectchanges.Described | None:
    """Describes the write with which a Helm command begins."""
    was, now = (each and record_of(each) for each in (step.before, step.after))
    if not now or (was and (now.operation != UNINSTALL or was.operation == UNINSTALL)):
        return None
    if step.sighting > Sighting.LATE:
        # Release 0.2 kept no records, and has its own row for such a revision.
        earlier = Change.objects.filter(cluster=cluster, client=None, time__gte=time - WIDEST_GAP)
        if earlier.filter(release=now.release.name, release_namespace=now.release.namespace).exists():
            return None
    action = objectchanges.Action.EDIT if was else objectchanges.Action.CREATE
    # Helm writes its record as "Helm", and all else as "helm".
    writer = min((text(each.get("manager")) for each in step.resource.managed_fields), default="").lower()
    return objectchanges.Described(action, writer, "uninstalled" if was else f"revision {now.revision}")


def backfill(name: str) -> bool:
    """Reads some revisions that an earlier release stored, newest first. Says whether there are more."""
    cluster = Cluster.objects.filter(name=name).first()
    if cluster is None or not cluster.backfill:
        return False
    older = Revision.objects.filter(timeline.ASPECT_FILTERS["spec"] | Q(version=DELETION), milestone=True)
    older = older.filter(
        Exists(Subject.objects.filter(pk=OuterRef("subject"), cluster=cluster)), pk__lte=cluster.backfill
    )
    with transaction.atomic():
        revisions = list(timeline.with_predecessors(older).order_by("-pk")[:_BACKFILL_ROWS])
        locked = (
            Subject.objects.filter(pk__in={each.subject_id for each in revisions})
            .select_for_update(no_key=True)
            .order_by("uid")
        )
        subjects = {subject.pk: subject for subject in locked}
        steps = (
            _stored_step(each, subjects[each.subject_id]) for each in revisions if each.subject_id in subjects
        )
        record(Cluster(cluster.pk), filter(None, steps), judged=False)
        left = revisions[-1].pk - 1 if len(revisions) == _BACKFILL_ROWS else None
        Cluster.objects.filter(pk=cluster.pk).update(backfill=left)
    return bool(left)


def forget_pruned(subjects: Iterable[Subject]) -> None:
    """An edit quotes its revision, and goes with it."""
    ObjectChange.objects.filter(subject__in=subjects, version__lte=F("subject__milestones_pruned")).delete()


def _stored_step(revision: Revision, subject: Subject) -> Step | None:
    previous = revision.previous  # type: ignore[attr-defined]
    if revision.version == DELETION:
        return Step(subject, subject.resource, None, DELETION, revision.time, revision.sighting)
    if revision.restored or revision.undone or (previous is None and revision.follows_pruned):
        return None
    before = None if previous is None else unpack(previous)
    return Step(subject, before, revision.resource, revision.version, revision.time, revision.sighting)


def _own_time(step: Step) -> datetime:
    """For a step that was not seen as it happened: when the object says that it happened."""
    if step.after is None:
        return step.time
    claimed = step.after.created if step.before is None else objectchanges.written_at(step.after)
    stale = step.before is not None and claimed == objectchanges.written_at(step.before)
    return step.time if claimed is None or stale else min(claimed, step.time)


def _in_batches(cluster: Cluster, steps: list[Step]) -> dict[tuple[str, str, str], list[AuditEntry]]:
    """The entry of a write is stored before the write is sent, so it is there, if only as pending."""
    times = [step.time for step in steps]
    span = min(times) - _AUDITED_WITHIN, max(times) + WIDEST_GAP
    entries = AuditEntry.objects.filter(time__range=span, cluster=cluster, batch__isnull=False)
    found = defaultdict(list)
    for entry in entries.filter(name__in={step.subject.name for step in steps}).defer("diff", "detail"):
        found[entry.kind, entry.namespace, entry.name].append(entry)
    return found


def _batch(step: Step, audited: dict[tuple[str, str, str], list[AuditEntry]]) -> str | None:
    subject = step.subject
    for entry in audited.get((subject.kind, *subject.key), ()):
        same = (
            entry.version == step.after.version
            if step.after
            else (entry.action, entry.uid) == ("delete", subject.uid)
        )
        if entry.result == AuditEntry.Result.PENDING or (same and entry.result == AuditEntry.Result.DONE):
            return entry.batch
    return None

"""Stores one batch, in one transaction.

Invariant: storing a step twice, from this process or another and in any order, gives the rows that
storing it once gives. Replicas take turns on an object by locking its row.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from django.db import InterfaceError, OperationalError, ProgrammingError, transaction

from dashboard.history import policy, retention
from dashboard.history.changes import grouping, sources, verdicts
from dashboard.history.changes.rows import lock
from dashboard.history.models import DELETION, Cluster, Revision, Sighting, Subject
from dashboard.history.record import eventrecords, merging, reports, restores
from dashboard.history.record.epochs import Epoch
from dashboard.history.record.observations import (
    CompleteList,
    EventObservation,
    ObjectObservation,
    Observation,
    VerdictObservation,
    WriterObservation,
)
from dashboard.history.storage import NAME_CHARACTERS, clamp, clean, pack
from dashboard.judge.rules import assess
from dashboard.resources import objectchanges
from dashboard.resources.diff.aspects import Aspect, touched
from dashboard.resources.objects import Key, Resource, text
from dashboard.resources.privacy.redaction import has_marks

log = logging.getLogger(__name__)

Written = set[tuple[str, Key]]
"""The kinds and keys of the objects whose history may have grown, through any replica."""

_STATE = ["changed", "deleted", "version", "generation", "health", "reason", "body", "restores", "owner"]
_PRUNE_EVERY = 20
_CHUNK = 500


class Writer:
    def __init__(self, cluster: str) -> None:
        self._cluster_name = cluster
        self._unpruned: Counter[int] = Counter()
        self.moves: list[verdicts.Move] = []
        """The verdicts that this process was the first to store. Whoever takes them clears the list."""

    def write(self, batch: Sequence[Observation]) -> Written:
        """Raises only if the database is away. An item that it refuses is logged and left out."""
        try:
            with transaction.atomic():
                began = {"began": batch[0].time}
                cluster, _ = Cluster.objects.get_or_create(name=self._cluster_name, defaults=began)
                if cluster.began is None:
                    Cluster.objects.filter(pk=cluster.pk).update(**began)
                if isinstance(batch[0], CompleteList):
                    written, moves = _mark_deleted(cluster, batch[0])
                else:
                    written, moves = self._store(cluster, batch)
            self.moves += moves
            return written
        except Exception as error:
            # PostgreSQL's class 54 is a limit that the content exceeds, and no outage.
            too_large = str(getattr(error.__cause__, "sqlstate", "")).startswith("54")
            if isinstance(error, OperationalError | InterfaceError | ProgrammingError) and not too_large:
                raise
            if len(batch) > 1:
                return set().union(*(self.write([seen]) for seen in batch))
            log.exception("A step of %s cannot be stored, and is left out", batch[0].kind)
            return set()

    def _store(self, cluster: Cluster, batch: Sequence[Observation]) -> tuple[Written, list[verdicts.Move]]:
        steps = merging.merged([seen for seen in batch if isinstance(seen, ObjectObservation)])
        events = [seen for seen in batch if isinstance(seen, EventObservation)]
        judged = [seen for seen in batch if isinstance(seen, VerdictObservation)]
        reported = [seen for seen in batch if isinstance(seen, WriterObservation)]
        subjects = _lock_subjects(cluster, steps, events, [*judged, *reported])
        revisions = _Revisions(subjects, steps)
        added = revisions.store() + eventrecords.store(subjects, events)
        reports.store(subjects, reported)
        grouping.record(cluster, revisions.edited)
        sources.follow(cluster, {subjects[step.entry.uid] for step in steps})
        moves = verdicts.store(cluster, subjects, judged, revisions.gone)
        self._unpruned.update(added)
        for subject in subjects.values():
            if self._unpruned[subject.pk] >= min(_PRUNE_EVERY, retention.per_object()):
                del self._unpruned[subject.pk]
                retention.prune(subject)
        if len(self._unpruned) > 20_000:
            self._unpruned = Counter(dict(self._unpruned.most_common(2_000)))  # the sweep gets the rest
        return {(subject.kind, subject.key) for subject in subjects.values()}, moves


def _lock_subjects(
    cluster: Cluster,
    steps: list[ObjectObservation],
    events: list[EventObservation],
    others: list[VerdictObservation | WriterObservation],
) -> dict[str, Subject]:
    uids = {step.entry.uid for step in steps} | {clean(seen.event.subject_uid, 128) for seen in events}
    uids |= {seen.entry.uid for seen in others}
    # Without `no_key`, a replica that only refers to one of these rows would wait for it.
    rows = Subject.objects.filter(cluster=cluster).select_for_update(no_key=True).order_by("uid")
    subjects = {subject.uid: subject for subject in rows.filter(uid__in=uids)}
    unknown = {step.entry.uid: step for step in steps if step.entry.uid not in subjects}
    if unknown:
        blank = [
            Subject(
                cluster=cluster,
                uid=uid,
                kind=step.kind,
                namespace=step.entry.key.namespace,
                name=clean(step.entry.key.name, NAME_CHARACTERS),
                created=step.entry.created,
                changed=step.time,
            )
            for uid, step in sorted(unknown.items())
        ]
        Subject.objects.bulk_create(blank, ignore_conflicts=True)
        subjects |= {subject.uid: subject for subject in rows.filter(uid__in=unknown)}
    return subjects


class _Revisions:
    def __init__(self, subjects: dict[str, Subject], steps: list[ObjectObservation]) -> None:
        self.edited: list[grouping.Step] = []
        """The steps that may be changes."""
        self.gone: list[verdicts.Gone] = []
        self._subjects = subjects
        self._new: list[Revision] = []
        self._changed: dict[str, Subject] = {}
        self._steps = steps = [self._place(subjects[step.entry.uid], step) for step in steps]
        # Only a deletion, or a step no newer than the subject's version, can be stored already.
        old = [
            step
            for step in steps
            if step.deleted or (not step.local and step.entry.version <= subjects[step.entry.uid].version)
        ]
        self._known = _sightings([(subjects[step.entry.uid].pk, step.entry.version) for step in old])

    def store(self) -> Counter[int]:
        """Returns how many rows each subject gained."""
        for step in self._steps:
            subject = self._subjects[step.entry.uid]
            if step.deleted:
                self._delete(subject, step)
            elif step.local and subject.version:
                if step.entry.version == subject.version:
                    self._assess(subject, step)
            elif step.entry.version > subject.version:
                self._advance(subject, step)
            else:
                self._revisit(subject, step)
        added = Counter(revision.subject_id for revision in self._new)
        Revision.objects.bulk_create(self._new)
        Subject.objects.bulk_create(
            self._changed.values(), update_conflicts=True, unique_fields=["pk"], update_fields=_STATE
        )
        return added

    def _place(self, subject: Subject, step: ObjectObservation) -> ObjectObservation:
        """The step under its stored version. The first replica to bring a restore begins its epoch."""
        if not subject.restores and not step.restored_after:
            return step
        _, *epochs = subject.epochs
        latest, version = subject.epochs[-1], step.entry.version
        if step.listed and latest.previous_end < step.time < latest.start and version <= latest.first_version:
            epochs[-1] = replace(latest, start=step.time)  # this replica saw it sooner
        elif (
            step.restored_after
            and latest.start <= step.restored_after
            and not step.deleted
            and restores.contradicts(subject, step.entry.load())
        ):
            epochs.append(Epoch.after(subject.version, subject.changed, version, step.time))
            if subject.deleted:
                subject.deleted = False
                lock(subject.cluster_id)
                subject.edits.filter(version=DELETION).update(version=epochs[-1].offset - 1, closed=step.time)
                subject.revisions.filter(version=DELETION).update(
                    version=epochs[-1].offset - 1, undone=True, body=subject.body
                )
        if epochs != subject.epochs[1:]:
            subject.restores = [epoch.to_json() for epoch in epochs]
            self._changed[subject.uid] = subject
        return replace(step, entry=replace(step.entry, version=subject.stored_version(version, step.time)))

    def _advance(self, subject: Subject, step: ObjectObservation) -> None:
        restored = subject.resource_version < 0  # the latest state is of an earlier epoch
        resource = policy.redacted(step.kind, step.entry.load())
        aspects = touched(subject.resource, resource) if subject.version else ~Aspect(0)
        if subject.version and aspects & ~Aspect.STATUS:
            subject.resource = policy.comparable(step.kind, subject.resource, resource)
            aspects = touched(subject.resource, resource)
        is_edit = not restored and not step.deleted and self._note_edit(subject, step, resource, aspects)
        subject.owner = next(
            (clean(text(each.get("uid")), 128) for each in resource.owners if each.get("controller")), ""
        )
        subject.version, subject.generation = step.entry.version, clamp(step.entry.generation)
        subject.resource, subject.body = resource, pack(resource.raw)
        self._assess(subject, step)
        self._changed[subject.uid] = subject
        if aspects or restored:
            subject.changed = max(subject.changed, step.time)
            self._add(subject, step, aspects, bytes(subject.body))
            self._new[-1].milestone |= is_edit
        if restored:
            self._new[-1].restored = self._new[-1].milestone = True

    def _note_edit(self, subject: Subject, step: ObjectObservation, after: Resource, aspects: Aspect) -> bool:
        """Says whether the step may be a change, or tell of one."""
        before, how = (
            subject.resource if subject.version else None,
            (step.entry.version, step.time, step.sighting),
        )
        is_edit = Aspect.SPEC in aspects or (
            Aspect.METADATA in aspects and bool(objectchanges.describe(before, after, step.time))
        )
        is_edit = is_edit or (Aspect.METADATA in aspects and grouping.is_noted(before, after))
        if is_edit and not after.deleting:
            self.edited.append(grouping.Step(subject, before, after, *how))
        if after.deleting and before and not before.deleting:
            self.edited.append(grouping.Step(subject, after, None, *how, after.version))
        return is_edit

    def _revisit(self, subject: Subject, step: ObjectObservation) -> None:
        """Stores a step that is older than the latest: one seen before, or seen only by this replica."""
        version = step.entry.version
        if version == subject.version:
            self._assess(subject, step)
        if (subject.pk, version) in self._known:
            self._improve(subject, version, step)
            return
        if (
            version == subject.version
            or step.sighting >= Sighting.FOUND
            or version <= subject.milestones_pruned
        ):
            return
        Revision.objects.bulk_create(self._new)
        self._new.clear()
        resource = policy.redacted(step.kind, step.entry.load())
        before = subject.revisions.filter(version__lt=version).order_by("version").last()
        if before is None and version <= subject.steps_pruned:
            return
        aspects = touched(before.resource, resource) if before else ~Aspect(0)
        if not aspects or (version <= subject.steps_pruned and not _is_milestone(step, aspects)):
            return
        self._add(subject, step, aspects, pack(resource.raw))
        if (
            after := subject.revisions.filter(version__gt=version, version__lt=DELETION)
            .order_by("version")
            .first()
        ):
            after.aspects = touched(resource, after.resource)
            answers = after.observed_after is not None or after.ready_after is not None
            after.milestone = answers or Aspect.SPEC in after.aspects or bool(after.restored or after.undone)
            after.save(update_fields=["aspects", "milestone"])

    def _delete(self, subject: Subject, step: ObjectObservation) -> None:
        if step.time < subject.epochs[-1].start:
            return  # a restore has undone it
        if subject.deleted:
            self._improve(subject, DELETION, step)
            return
        # The last state is news if the steps before it were lost.
        final = step.entry.load()
        if (
            final.uid
            and step.entry.version > subject.version
            and (not subject.version or step.sighting is Sighting.OVERFLOW)
        ):
            self._advance(subject, step)
        subject.deleted, subject.changed = True, max(subject.changed, step.time)
        self._changed[subject.uid] = subject
        self._known[subject.pk, DELETION] = step.sighting
        self._new.append(_deletion(subject, step.sighting))
        if subject.version and not subject.owner:
            self.edited.append(
                grouping.Step(
                    subject, subject.resource, None, DELETION, step.time, step.sighting, final.version
                )
            )
        if subject.version and policy.is_judged(subject.kind, bool(subject.owner)):
            self.gone.append(verdicts.Gone(subject, step.time, step.sighting))

    def _improve(self, subject: Subject, version: int, step: ObjectObservation) -> None:
        """Upgrades a step that one replica found later, when another replica saw it happen."""
        if step.sighting < self._known.get((subject.pk, version), Sighting.LIVE):
            self._known[subject.pk, version] = step.sighting
            laps = {"observed_after": step.observed_after, "ready_after": step.ready_after}
            milestone = {"milestone": True} if _is_milestone(step, Aspect(0)) else {}
            subject.revisions.filter(version=version).update(
                sighting=step.sighting, time=step.time, **laps, **milestone
            )
            lock(subject.cluster_id)
            subject.edits.filter(version=version).update(sighting=step.sighting, time=step.time)

    def _assess(self, subject: Subject, step: ObjectObservation) -> None:
        health = step.entry.health.shown or "", clean(step.entry.health.reason, 500)
        if health != (subject.health, subject.reason) and has_marks(subject.resource.status):
            health = health[0], clean(assess(subject.resource).reason, 500)  # a reason quotes status
        if health != (subject.health, subject.reason):
            subject.health, subject.reason = health
            self._changed[subject.uid] = subject

    def _add(self, subject: Subject, step: ObjectObservation, aspects: Aspect, body: bytes) -> None:
        self._known[subject.pk, step.entry.version] = step.sighting
        self._new.append(
            Revision(
                subject=subject,
                version=step.entry.version,
                time=step.time,
                sighting=step.sighting,
                generation=clamp(step.entry.generation),
                health=step.entry.health.shown or "",
                aspects=aspects,
                milestone=_is_milestone(step, aspects),
                observed_after=step.observed_after,
                ready_after=step.ready_after,
                body=body,
            )
        )


def _sightings(steps: list[tuple[int, int]]) -> dict[tuple[int, int], int]:
    """How these versions of subjects, and those subjects' deletions, were seen, as far as they are stored."""
    if not steps:
        return {}
    wanted = {*steps, *((pk, DELETION) for pk, _ in steps)}
    rows = Revision.objects.filter(
        subject__in={pk for pk, _ in steps}, version__gte=min(version for _, version in wanted)
    ).values_list("subject", "version", "sighting")
    return {(pk, version): how for pk, version, how in rows if (pk, version) in wanted}


def _is_milestone(step: ObjectObservation, aspects: Aspect) -> bool:
    return Aspect.SPEC in aspects or step.observed_after is not None or step.ready_after is not None


def _deletion(subject: Subject, sighting: Sighting) -> Revision:
    return Revision(
        subject=subject,
        version=DELETION,
        time=subject.changed,
        sighting=sighting,
        generation=subject.generation,
        aspects=0,
        milestone=True,
    )


def _mark_deleted(cluster: Cluster, listed: CompleteList) -> tuple[Written, list[verdicts.Move]]:
    present = Subject.objects.filter(cluster=cluster, kind=listed.kind, deleted=False)
    if listed.namespace:
        present = present.filter(namespace=listed.namespace)
    missing = sorted(
        uid
        for uid, version, changed in present.values_list("uid", "version", "changed")
        if uid in listed.gone or (uid not in listed.uids and listed.covers(version, changed))
    )
    written: Written = set()
    moves = []
    for start in range(0, len(missing), _CHUNK):
        chunk = present.filter(uid__in=missing[start : start + _CHUNK])
        subjects = list(chunk.select_for_update(no_key=True).defer("body").order_by("uid"))
        for index, subject in enumerate(subjects, start):
            subject.changed = listed.time + timedelta(microseconds=index)  # activity is paged by time
        Revision.objects.bulk_create([_deletion(subject, Sighting.FOUND) for subject in subjects])
        chunk.update(deleted=True, changed=listed.time)
        tops = [each for each in subjects if not each.owner]
        grouping.record(
            cluster,
            (
                grouping.Step(each, each.resource, None, DELETION, each.changed, Sighting.FOUND)
                for each in tops
            ),
        )
        judged = (each for each in subjects if policy.is_judged(each.kind, bool(each.owner)))
        moves += verdicts.store(
            cluster, {}, [], [verdicts.Gone(each, each.changed, Sighting.FOUND) for each in judged]
        )
        written |= {(subject.kind, subject.key) for subject in subjects}
    return written, moves

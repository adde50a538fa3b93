"""Fills the outbox, inside the transaction that stores a verdict.

Invariant: history has locked the subjects, and calls a move or a failure new on one replica only. So each
makes one incident for each receiver, and none can be lost between two writes.
"""

from collections import defaultdict
from datetime import datetime
from typing import Any

from django.utils import timezone

from dashboard.history.changes.verdicts import Stored
from dashboard.history.models import DELETION, ObjectChange, Sighting, Subject
from dashboard.judge.lifecycle import PASSING
from dashboard.notify.models import Incident, Receiver


def record(stored: Stored, **signal: Any) -> None:
    receivers = list(Receiver.objects.filter(cluster=stored.cluster))
    if not receivers:
        return
    subjects = {each.subject.pk for each in stored.seen} | {each.subject.pk for each in stored.gone}
    known: defaultdict[int, list[Incident]] = defaultdict(list)
    for incident in Incident.objects.filter(subject__in=subjects).select_for_update().order_by("pk"):
        known[incident.subject_id].append(incident)

    def begin(
        edit: ObjectChange,
        subject: Subject,
        version: int,
        verdict: str,
        time: datetime,
        late: bool,
        culprit: int | None = None,
    ) -> None:
        for receiver in receivers:
            # A failure is told once, however many changes run into it.
            repeats = any(
                each.edit_id == edit.pk
                or (not each.recovered and each.edit.change_id in (edit.change_id, culprit))
                for each in known[subject.pk]
                if (each.receiver_id, each.verdict) == (receiver.pk, verdict)
            )
            if not repeats and _wants(receiver, edit, subject, verdict, late):
                how = {"version": version, "verdict": verdict, "began": time, "moved": time, "late": late}
                known[subject.pk].append(
                    receiver.incidents.create(edit=edit, subject=subject, queued=timezone.now(), **how)
                )

    for seen in stored.seen:
        for edit, verdict in seen.harms:
            begin(edit, seen.subject, seen.version, verdict, seen.time, seen.late)
    for edit, moved, is_own in stored.moves:
        if is_own and moved.verdict not in PASSING and edit.subject_id in subjects:
            culprit = (moved.cause or {}).get("change")
            begin(edit, edit.subject, edit.version, moved.verdict, moved.time, moved.late, culprit)
    for seen in stored.seen:
        for incident in known[seen.subject.pk]:
            if seen.version >= incident.version and seen.time > incident.moved:
                _move(incident, seen.verdict in PASSING and incident.edit_id not in seen.harmed_by, seen.time)
    # An object's last verdict can come after its deletion.
    deleted = {
        each.subject: max(each.time, each.subject.changed) for each in stored.seen if each.subject.deleted
    }
    for subject, time in (deleted | {each.subject: each.time for each in stored.gone}).items():
        for incident in known[subject.pk]:
            if not incident.recovered:
                _move(incident, True, time)
                Incident.objects.filter(pk=incident.pk).update(version=DELETION)


def follow_renamed(old: str, new: str, **signal: Any) -> None:
    """What waits to be told, or to recover, stays with its cluster."""
    for receiver in Receiver.objects.filter(cluster=old):
        if successor := Receiver.objects.filter(cluster=new, key=receiver.key).first():
            receiver.incidents.update(receiver=successor)
            receiver.delete()
        else:
            Receiver.objects.filter(pk=receiver.pk).update(cluster=new)


def _wants(receiver: Receiver, edit: ObjectChange, subject: Subject, verdict: str, late: bool) -> bool:
    if receiver.since is None or verdict not in receiver.verdicts:
        return False
    is_old = edit.time < receiver.since and (late or edit.sighting > Sighting.LATE)
    return not is_old and receiver.covers(edit.namespace) and receiver.covers(subject.namespace)


def _move(incident: Incident, recovered: bool, time: datetime) -> None:
    if incident.recovered != recovered:
        incident.recovered, incident.moved = recovered, time
        queued = timezone.now() if incident.told else incident.queued
        Incident.objects.filter(pk=incident.pk).update(recovered=recovered, moved=time, queued=queued)

"""Stores the latest state of each Event. The caller has locked the subjects."""

from collections import Counter
from datetime import datetime, timedelta

from django.utils import timezone

from dashboard.history import policy, retention
from dashboard.history.models import EventRecord, Subject
from dashboard.history.record.observations import EventObservation
from dashboard.history.storage import clamp, clean
from dashboard.resources.events import Event

_STATE = ["version", "time", "warning", "reason", "message", "source", "count"]
# How far the clock of an Event's writer may be ahead of ours.
_CLOCK_SKEW = timedelta(minutes=1)


def store(subjects: dict[str, Subject], events: list[EventObservation]) -> Counter[int]:
    """Returns how many rows each subject gained or had renewed."""
    about = [
        (subjects[seen.event.subject_uid], seen) for seen in events if seen.event.subject_uid in subjects
    ]
    if not about:
        return Counter()
    stored = EventRecord.objects.filter(subject__in={subject for subject, _ in about})
    stored = stored.filter(uid__in={seen.event.uid for _, seen in about})
    known = {uid: (version, time) for uid, version, time in stored.values_list("uid", "version", "time")}
    records, oldest = {}, retention.oldest_kept()
    for subject, seen in about:
        event = seen.event
        if (
            seen.time >= oldest
            and _is_newer(event, *known.get(event.uid, (0, None)))
            and _is_newer(event, subject.events_pruned, subject.events_pruned_until)
        ):
            known[event.uid] = event.version, seen.time
            records[subject.pk, event.uid] = EventRecord(
                subject=subject,
                uid=event.uid,
                version=event.version,
                time=seen.time,
                first_seen=event.first_seen,
                warning=event.warning,
                reason=clean(event.reason, 128),
                message=clean(policy.redacted_text(subject.kind, event.message), 4000),
                source=clean(event.source, 128),
                count=clamp(event.count) or 1,
            )
    EventRecord.objects.bulk_create(
        records.values(), update_conflicts=True, unique_fields=["subject", "uid"], update_fields=_STATE
    )
    return Counter(pk for pk, _ in records)


def _is_newer(event: Event, version: int, time: datetime | None) -> bool:
    """After a restore, a later Event may have a lower version. Then its own time tells."""
    if event.version > version:
        return True
    return bool(
        time and event.last_seen and time + _CLOCK_SKEW < event.last_seen <= timezone.now() + _CLOCK_SKEW
    )

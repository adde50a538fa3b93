"""A Kubernetes Event, reduced to what people read."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from sys import intern

from dashboard.resources.objects import Key, Resource, dig, integer, mapping, parse_time, shorten, text

MESSAGE_LIMIT = 4000

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Event:
    key: Key
    uid: str
    version: int
    subject: Key
    subject_uid: str
    warning: bool
    reason: str
    message: str
    source: str
    count: int
    first_seen: datetime | None
    last_seen: datetime | None

    @classmethod
    def parse(cls, event: Resource) -> "Event":
        """Reads a core v1 Event. Writers fill different subsets of its timestamps."""
        raw, series = event.raw, mapping(event.raw.get("series"))
        subject = mapping(raw.get("involvedObject"))
        first = parse_time(raw.get("firstTimestamp")) or parse_time(raw.get("eventTime")) or event.created
        last = parse_time(series.get("lastObservedTime")) or parse_time(raw.get("lastTimestamp"))
        return cls(
            key=Key(intern(event.namespace), event.name),
            uid=event.uid,
            version=event.version,
            subject=Key(intern(text(subject.get("namespace"))), text(subject.get("name"))),
            subject_uid=text(subject.get("uid")),
            warning=raw.get("type") == "Warning",
            reason=intern(shorten(text(raw.get("reason")), 128)),
            message=shorten(text(raw.get("message")), MESSAGE_LIMIT),
            source=intern(
                shorten(text(raw.get("reportingComponent")) or text(dig(raw, "source", "component")), 128)
            ),
            count=integer(series.get("count")) or integer(raw.get("count")) or 1,
            first_seen=first,
            last_seen=first if last is None or last == first else last,
        )


def newest_first(events: Iterable[Event]) -> list[Event]:
    return sorted(events, key=lambda event: (event.last_seen or _LONG_AGO, event.version), reverse=True)

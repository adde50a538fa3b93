"""A Kubernetes Event, reduced to what people read."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from sys import intern

from dashboard.resources.objects import Key, Resource, dig, integer, mapping, parse_time, shorten, text

MESSAGE_LIMIT = 4000

_LONG_AGO = datetime.min.replace(tzinfo=UTC)
# The kubelet reports on its Node while it is still registering it.
_BEFORE_CREATION = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class NameReference:
    """The object of an Event whose writer gave no uid or, as the kubelet does for its Node, a name as uid."""

    group: str
    written: datetime | None

    def fits(self, group: str, created: datetime | None) -> bool:
        """Whether the Event can be about this object. An older Event is about a predecessor of that name."""
        too_old = self.written and created and created - self.written > _BEFORE_CREATION
        return group == self.group and not too_old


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
    container: str = ""
    """The one of a Pod's containers that it is about, if it says."""
    by_name: NameReference | None = None
    """With this, `subject_uid` is empty until a watch has found the object."""

    @classmethod
    def parse(cls, event: Resource) -> "Event":
        """Reads a core v1 Event. Writers fill different subsets of its timestamps."""
        raw, series = event.raw, mapping(event.raw.get("series"))
        subject = mapping(raw.get("involvedObject"))
        noted, began = parse_time(raw.get("eventTime")), parse_time(raw.get("firstTimestamp"))
        first = began or noted or event.created
        last = parse_time(series.get("lastObservedTime")) or parse_time(raw.get("lastTimestamp")) or noted
        uid, by_name = text(subject.get("uid")), None
        if uid in ("", subject.get("name")):
            group = text(subject.get("apiVersion")).rpartition("/")[0]
            uid, by_name = "", NameReference(group, max(filter(None, (last, event.created)), default=None))
        return cls(
            key=Key(intern(event.namespace), event.name),
            uid=event.uid,
            version=event.version,
            subject=Key(intern(text(subject.get("namespace"))), text(subject.get("name"))),
            subject_uid=uid,
            warning=raw.get("type") == "Warning",
            reason=intern(shorten(text(raw.get("reason")), 128)),
            message=shorten(text(raw.get("message")), MESSAGE_LIMIT),
            source=intern(
                shorten(text(raw.get("reportingComponent")) or text(dig(raw, "source", "component")), 128)
            ),
            count=integer(series.get("count")) or integer(raw.get("count")) or 1,
            first_seen=first,
            last_seen=first if last is None or last == first else last,
            container=intern(text(subject.get("fieldPath")).partition("{")[2].rstrip("}")),
            by_name=by_name,
        )

    def is_about(self, resource: Resource) -> bool:
        """Whether an Event that names the object's kind and name is about this very object."""
        if self.by_name:
            return self.by_name.fits(resource.group, resource.created)
        return self.subject_uid == resource.uid


def recency(event: Event) -> tuple[datetime, int, str]:
    return event.last_seen or _LONG_AGO, event.version, event.uid


def newest_first(events: Iterable[Event]) -> list[Event]:
    return sorted(events, key=recency, reverse=True)

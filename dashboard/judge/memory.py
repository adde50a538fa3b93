"""Sources that hold their objects themselves: a file's, and those of a recorded trace."""

from collections.abc import Mapping
from datetime import datetime

from dashboard.judge.configdata import DataHistory, DataVersion, has_keys
from dashboard.judge.findings.kinds import KindFacts
from dashboard.judge.source import Question, Source
from dashboard.resources.events import Event, newest_first
from dashboard.resources.objects import Resource, dig, text
from dashboard.resources.refs import EVENT, WITH_KEYS, GroupKind, Ref

KindsByVersion = Mapping[tuple[str, str], KindFacts]
"""By apiVersion and kind."""


class MemorySource(Source):
    """With `whole`, it holds all that the cluster has. Otherwise, as for a file, what it lacks may exist."""

    def __init__(self, whole: bool, kinds: KindsByVersion) -> None:
        self.resources: dict[Ref, Resource] = {}
        self._whole = whole
        self._kinds = kinds
        self._events: dict[tuple[str, str], dict[str, Event]] = {}
        self._history = DataHistory()

    def put(self, resource: Resource, seen: datetime | None = None) -> None:
        """`seen` is for a state that was watched as it came about."""
        if (ref := Ref.of(resource)).type == EVENT:
            event, kind = Event.parse(resource), text(dig(resource.raw, "involvedObject", "kind"))
            self._events.setdefault((kind, event.subject.name), {})[str(event.key)] = event
            return
        if ref.type in WITH_KEYS:
            self._history.add(ref, self.resources.get(ref), resource, seen)
        self.resources[ref] = resource

    def remove(self, ref: Ref, seen: datetime | None = None) -> None:
        self._history.end(ref, seen)
        self.resources.pop(ref, None)

    def knows(self, kind: GroupKind, namespace: str) -> bool:
        return self._whole

    def read(self, ref: Ref) -> Resource | None:
        return self.resources.get(ref)

    def events(self, resource: Resource) -> list[Event] | None:
        named = self._events.get((resource.kind, resource.name), {}).values()
        found = newest_first(each for each in named if each.is_about(resource))
        return found if found or self._whole else None

    def versions(self, ref: Ref) -> list[DataVersion] | None:
        if ref in self.resources:
            return self._history[ref] if has_keys(self.resources[ref]) else None
        return [] if self._whole else None

    def describe(self, resource: Resource) -> KindFacts | None:
        return self._kinds.get((resource.api_version, resource.kind))

    def lease(self, resource: Resource) -> str | None:
        return None

    def is_current(self, ref: Ref) -> bool:
        return True

    def look_for(self, question: Question) -> None:
        """It has nowhere to fetch from."""

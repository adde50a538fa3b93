"""Objects laid over another source: the cluster as a change finds it, or as it would leave it."""

from collections.abc import Callable, Mapping

from dashboard.judge.configdata import DataVersion, has_keys
from dashboard.judge.findings.kinds import KindFacts
from dashboard.judge.source import Question, Source
from dashboard.resources.events import Event
from dashboard.resources.objects import Resource
from dashboard.resources.refs import GroupKind, Ref

Listing = Callable[[GroupKind, str], list[Resource] | None]


class Overlay(Source):
    def __init__(self, base: Source, listing: Listing, laid: Mapping[Ref, Resource | None]) -> None:
        """None in `laid` is an object that is not there."""
        self._base, self._listing, self._laid = base, listing, laid
        self._lists: dict[tuple[GroupKind, str], list[Resource] | None] = {}

    def listed(self, kind: GroupKind, namespace: str) -> list[Resource] | None:
        if (kind, namespace) not in self._lists:
            found = self._listing(kind, namespace)
            kept = [each for each in found or () if Ref.of(each) not in self._laid]
            self._lists[kind, namespace] = None if found is None else kept + self._own(kind, namespace)
        return self._lists[kind, namespace]

    def visible(self, kind: GroupKind, namespace: str) -> list[Resource]:
        """Like `listed`, but where the rest cannot be seen, those that are laid over it."""
        found = self.listed(kind, namespace)
        return self._own(kind, namespace) if found is None else found

    def _own(self, kind: GroupKind, namespace: str) -> list[Resource]:
        place = (kind.group, kind.kind, namespace)[: 3 if namespace else 2]
        return [each for ref, each in self._laid.items() if each and ref[: len(place)] == place]

    def lacks(self, ref: Ref) -> bool | None:
        """Whether the object is absent. None if that cannot be told."""
        if found := self.read(ref):
            return found.deleting
        return True if ref in self._laid or self.knows(ref.type, ref.namespace) else None

    def knows(self, kind: GroupKind, namespace: str) -> bool:
        return self._base.knows(kind, namespace)

    def read(self, ref: Ref) -> Resource | None:
        return self._laid[ref] if ref in self._laid else self._base.read(ref)

    def events(self, resource: Resource) -> list[Event] | None:
        """Nothing has happened yet to an object that is only imagined."""
        is_real = resource.uid and Ref.of(resource) not in self._laid
        return self._base.events(resource) if is_real else []

    def versions(self, ref: Ref) -> list[DataVersion] | None:
        if ref not in self._laid:
            return self._base.versions(ref)
        if (found := self._laid[ref]) is None:
            return []
        return [DataVersion.of(found)] if has_keys(found) else None

    def describe(self, resource: Resource) -> KindFacts | None:
        return self._base.describe(resource)

    def lease(self, resource: Resource) -> str | None:
        return self._base.lease(resource)

    def is_current(self, ref: Ref) -> bool:
        return self._base.is_current(ref)

    def look_for(self, question: Question) -> None:
        """Its user lays out all that the graph is to hold."""

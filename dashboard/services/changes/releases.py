"""The objects that carry one release's mark, and Helm's records of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from dashboard.cluster.kind_patterns import SECRETS
from dashboard.history.models import Subject
from dashboard.indexes.ordering import STATES
from dashboard.judge.lifecycle import PASSING
from dashboard.judge.model import Judgement, Verdict
from dashboard.resources import refs
from dashboard.resources.health import State
from dashboard.resources.origins.helm import RECORD_PREFIX, record_of
from dashboard.resources.provenance import Release
from dashboard.services.changes.feed import ChangeReader
from dashboard.services.livescope import LiveScope
from dashboard.services.objects.relations import Branch, Relation, RelationsReader

ROOTS = 200


class Members(NamedTuple):
    tools: list[str]
    tree: list[Branch]
    more: int


class Recorded(NamedTuple):
    """A revision of which only Helm's record is known."""

    revision: int
    status: str
    time: datetime | None


@dataclass(frozen=True)
class ReleaseReader:
    live_scope: LiveScope
    namespace: str
    """The namespace of the release, or of its objects."""
    name: str

    def read(self) -> Members:
        """Its objects, the worst first, each with what it owns. A Service stands under its workload."""
        index, tools, members = self.live_scope.cluster.judgements, set(), {}
        for ref, release in index.releases.items():
            is_ours = release.name == self.name and self.namespace in (release.namespace, ref.namespace)
            if is_ours and self.live_scope.link(ref) and (judgement := index.graph.judgement(ref)):
                tools.add(release.tool)
                members[ref] = judgement
        services = {
            ref: [members.pop(each) for each in index.graph.nodes[ref].selected_by if each in members]
            for ref in sorted(members)
            if ref.type in refs.LONG_RUNNING
        }
        roots = sorted(
            members.values(),
            key=lambda root: (
                min(map(_gravity, [root, *services.get(root.ref, ())])),
                root.ref.kind,
                root.ref,
            ),
        )
        tree = [each for root in roots[:ROOTS] for each in self._branches(root, services.get(root.ref, []))]
        return Members(sorted(tools), tree, len(roots) - ROOTS)

    def _branches(self, root: Judgement, services: list[Judgement]) -> Iterator[Branch]:
        yield self._branch(root, 0)
        yield from (self._branch(each, 1) for each in services)
        watch = self.live_scope.cluster.judgements.source.caches[root.ref.type]
        owned = RelationsReader(self.live_scope, watch, root.ref.key).read().tree
        yield from (each._replace(depth=each.depth + 1) for each in owned)

    def _branch(self, member: Judgement, depth: int) -> Branch:
        entry, state = self.live_scope.cluster.judgements.source.entry(member.ref), member.health.state
        note = Verdict.HELD.label.lower() if member.verdict is Verdict.HELD else ""
        link, shown = self.live_scope.link(member.ref), None if state is State.UNKNOWN else state
        says = self.live_scope.reason(entry) if entry and member.verdict not in PASSING else ""
        return Branch(depth, Relation(member.ref, link, shown, note), says)


def unrecorded_revisions(reader: ChangeReader, namespace: str, name: str) -> list[Recorded]:
    """Those that no change tells, as they were made before history began. It blocks on the database."""
    subjects = Subject.objects.filter(
        reader.visibility.shown(), namespace=namespace, deleted=False, edits=None
    )
    found = [
        Recorded(record.revision, record.status, each.created)
        for each in subjects.filter(kind=SECRETS, name__startswith=f"{RECORD_PREFIX}{name}.v")[:ROOTS]
        if (record := record_of(each.resource)) and record.release.name == name
    ]
    return sorted(found, key=lambda each: -each.revision)


def find_releases(live_scope: LiveScope, terms: tuple[str, ...]) -> list[Release]:
    """Those with an object that the person may list, and all the terms in their tool, namespace and name."""
    matches: dict[Release, bool] = {}
    found: set[Release] = set()
    for ref, release in live_scope.cluster.judgements.releases.items():
        if release not in matches:
            words = f"{release.tool} release/{release.name} {release.namespace}/{release.name}".casefold()
            matches[release] = all(term in words for term in terms)
        if matches[release] and release not in found and live_scope.link(ref):
            found.add(release)
    return sorted(found, key=lambda each: (each.name not in terms, len(each.name), each))


def _gravity(member: Judgement) -> tuple[bool, bool, int, bool]:
    state = member.health.state
    return (
        member.verdict in PASSING,
        state is State.UNKNOWN,
        STATES.index(state),
        member.ref.type not in refs.TEMPLATES,
    )

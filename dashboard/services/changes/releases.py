"""The objects that carry one release's mark."""

from dataclasses import dataclass
from typing import NamedTuple

from dashboard.indexes.ordering import STATES
from dashboard.judge.model import Verdict
from dashboard.resources.health import State
from dashboard.services.livescope import LiveScope
from dashboard.services.objectref import ObjectRef


class Member(NamedTuple):
    kind: str
    ref: ObjectRef
    state: State
    verdict: Verdict
    reason: str


@dataclass(frozen=True)
class ReleaseReader:
    live_scope: LiveScope
    namespace: str
    """The namespace of the release, or of its objects."""
    name: str

    def read(self) -> tuple[list[str], list[Member]]:
        """The tools that mark the release, and its objects, the worst verdict first."""
        index, tools, members = self.live_scope.cluster.judgements, set(), []
        for ref, release in index.releases.items():
            if release.name != self.name or self.namespace not in (release.namespace, ref.namespace):
                continue
            link, entry, judgement = (
                self.live_scope.link(ref),
                index.source.entry(ref),
                index.graph.judgement(ref),
            )
            if link and entry and judgement:
                tools.add(release.tool)
                members.append(
                    Member(
                        ref.kind,
                        link,
                        entry.health.state,
                        judgement.verdict,
                        self.live_scope.reason(entry) if judgement.verdict is not Verdict.UNVERIFIED else "",
                    )
                )
        passing = (Verdict.EFFECTIVE, Verdict.UNVERIFIED)
        members.sort(
            key=lambda each: (
                each.verdict in passing,
                each.state is State.UNKNOWN,
                STATES.index(each.state),
                each.kind,
                each.ref,
            )
        )
        return sorted(tools), members

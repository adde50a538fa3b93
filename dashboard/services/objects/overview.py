"""Counts by health, kind and namespace, and what needs attention."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dashboard import extensions
from dashboard.cluster.kinds import Kind
from dashboard.judge.model import Diagnosis, Severity
from dashboard.resources.health import State
from dashboard.resources.objects import Key
from dashboard.services.caller import Caller, Visible
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.livescope import LiveScope, live_scope_of
from dashboard.services.objects import notices
from dashboard.services.objects.attention import Attention, needing_attention
from dashboard.services.objects.notices import Notice

ATTENTION_ROWS = 20
FINDING_ROWS = 20


class KindCounts(NamedTuple):
    kind: Kind
    counts: Counter[State | None]
    findings: list[Diagnosis]


class NamespaceCounts(NamedTuple):
    namespace: str
    counts: Counter[State | None]
    kinds: list[str]


class WithFindings(NamedTuple):
    kind: Kind
    key: Key | None
    """None for the kind as a whole."""
    findings: Sequence[Diagnosis | Diagnosis]


@dataclass(frozen=True)
class Overview:
    totals: Counter[State | None]
    kinds: list[KindCounts]
    namespaces: list[NamespaceCounts]
    notices: list[Notice]
    attention: list[Attention]
    more_attention: int
    is_down: bool
    """Whether anything is, which `attention` leaves out."""
    findings: list[WithFindings]
    more_findings: int

    @property
    def has_warnings(self) -> bool:
        return any(row.findings[0].severity is Severity.WARNING for row in self.findings)


@dataclass(frozen=True)
class OverviewReader:
    live_scope: LiveScope
    namespace: str

    @property
    def cluster(self) -> ServedCluster:
        return self.live_scope.cluster

    @cached_property
    def visible(self) -> Visible:
        return self.live_scope.within(self.namespace)

    def read(self) -> Overview:
        cluster = self.cluster
        kinds = [
            KindCounts(
                watch.presumed_kind,
                cluster.lists[watch].counts.within(scope),
                cluster.judgements.about_kind(watch),
            )
            for watch, scope in self.visible
        ]
        return Overview(
            sum((each.counts for each in kinds), Counter[State | None]()),
            kinds,
            self._namespaces(),
            notices.of_all(cluster.kube, self.visible),
            *needing_attention(self.live_scope, ATTENTION_ROWS, self.namespace),
            *self._findings(kinds),
        )

    def only_own_kinds(self) -> list[str]:
        """The titles of the watched kinds, if all of them came with this dashboard's apps."""
        shown = list(self.cluster.shown())
        is_bare = not self.cluster.config.personal and all(extensions.of_kind(each.name) for each in shown)
        return [each.presumed_kind.title for each in shown] if is_bare else []

    def _findings(self, kinds: list[KindCounts]) -> tuple[list[WithFindings], int]:
        """Warnings first, and how many more there are. Only a warning on a whole kind takes a row."""
        rows = [
            WithFindings(counted.kind, None, warnings)
            for counted in kinds
            if (warnings := [each for each in counted.findings if each.severity is Severity.WARNING])
        ]
        total = len(rows) + sum(
            self.cluster.judgements.findings[watch].count(scope) for watch, scope in self.visible
        )
        for severity in Severity:
            for watch, scope in self.visible:
                index = self.cluster.judgements.findings[watch]
                for key in index.with_findings(severity, scope, max(0, FINDING_ROWS - len(rows))):
                    rows.append(WithFindings(watch.presumed_kind, key, index.of(key)))
        return rows, total - len(rows)

    def _namespaces(self) -> list[NamespaceCounts]:
        """The rows of namespaces, those with failures first."""
        counts: defaultdict[str, Counter[State | None]] = defaultdict(Counter)
        kinds: defaultdict[str, list[str]] = defaultdict(list)
        for watch, scope in self.visible:
            index = self.cluster.lists[watch]
            for namespace in index.namespaces(scope):
                counts[namespace].update(index.counts[namespace])
                kinds[namespace].append(watch.name)
        ordered = sorted(counts, key=lambda name: (not counts[name][State.FAILED], name))
        return [NamespaceCounts(name, counts[name], kinds[name]) for name in ordered]


async def open_overview(caller: Caller, namespace: str = "") -> OverviewReader:
    return OverviewReader(await live_scope_of(caller), namespace)

"""What needs attention: one row for each cause, at the topmost object."""

from itertools import chain, islice
from typing import NamedTuple

from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.kinds import Kind
from dashboard.indexes.lists import Filter
from dashboard.judge.model import Judgement, Verdict
from dashboard.resources import refs
from dashboard.resources.health import State
from dashboard.resources.refs import Ref
from dashboard.services.livescope import LiveScope

STATES = (State.FAILED, State.TERMINATING, State.PROGRESSING, State.SUSPENDED)
# Past this many objects in one state, the rest are only counted.
_EXAMINED = 2000


class Attention(NamedTuple):
    kind: Kind
    entry: Entry
    reason: str
    held: bool
    affects: list[str]
    """Objects that only suffer from the same cause."""


def needing_attention(live_scope: LiveScope, limit: int, namespace: str = "") -> tuple[list[Attention], int]:
    """The rows, the gravest first, and how many more there are."""
    index = live_scope.cluster.judgements
    found, unexamined = _candidates(live_scope, namespace)
    causes = {ref: cause for ref, judgement in found.items() if (cause := live_scope.cause(judgement))}
    # A Service, a route or a ConfigMap that suffers from a workload's Pods is told beside that workload.
    followers = {
        ref: workload
        for ref, cause in causes.items()
        if (workload := next((each for each in cause.path[1:] if each.type in refs.TEMPLATES), None))
        and workload in found
        and all(each.ref != ref for each in index.graph.ancestors(workload))
    }
    covered = {each for ref, cause in causes.items() if ref not in followers for each in cause.path[1:]}

    def above(ref: Ref) -> list[Ref]:
        owners = [each.ref for each in index.graph.ancestors(ref) if each.ref in found]
        # In a cycle of owners, one of them must keep its row.
        return [
            each
            for each in owners
            if each < ref or all(other.ref != ref for other in index.graph.ancestors(each))
        ]

    affects: dict[Ref, list[str]] = {}
    for ref, workload in followers.items():
        affects.setdefault([workload, *above(workload)][-1], []).append(str(ref))
    tops = [
        ref
        for ref in found
        if ref not in followers
        and not above(ref)
        and (ref not in covered or ref in affects or _is_cyclic(live_scope, ref))
    ]
    rows = [
        Attention(
            index.source.caches[ref.type].presumed_kind,
            entry,
            live_scope.reason(entry),
            found[ref].verdict is Verdict.HELD,
            sorted(affects.get(ref, [])),
        )
        for ref in tops[:limit]
        if (entry := index.source.entry(ref))
    ]
    return rows, len(tops) - len(rows) + unexamined


def _is_cyclic(live_scope: LiveScope, ref: Ref) -> bool:
    index = live_scope.cluster.judgements
    return any(
        other.ref == ref for each in index.graph.ancestors(ref) for other in index.graph.ancestors(each.ref)
    )


def _candidates(live_scope: LiveScope, namespace: str) -> tuple[dict[Ref, Judgement], int]:
    cluster, index = live_scope.cluster, live_scope.cluster.judgements
    by_state: dict[State, list[Judgement | None]] = {state: [] for state in STATES}
    unexamined = 0
    for watch, scope in live_scope.within(namespace):
        selection = cluster.lists[watch].select(Filter(scope))
        for state, count in selection.counts().items():
            if count and state in by_state:
                by_state[state] += map(index.of, islice(selection.entries(state), min(count, _EXAMINED)))
                unexamined += max(0, count - _EXAMINED)
    held = [
        index.graph.judgement(ref)
        for ref in sorted(index.held)
        if namespace in ("", ref.namespace) and live_scope.sees(ref)
    ]
    ordered = chain(by_state.pop(State.FAILED), held, *by_state.values())
    return {each.ref: each for each in ordered if each}, unexamined

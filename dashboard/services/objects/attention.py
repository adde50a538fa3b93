"""What needs attention: one row for each cause, at the topmost object."""

from itertools import chain, islice
from typing import NamedTuple

from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.kinds import Kind
from dashboard.indexes.lists import Filter
from dashboard.judge.model import Blame, Judgement, Verdict
from dashboard.resources import refs
from dashboard.resources.health import State
from dashboard.resources.refs import Ref
from dashboard.services.livescope import LiveScope
from dashboard.services.objects.outages import Outage, may_be_down, outage_of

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
    code: str
    """That of its cause."""
    is_external: bool
    outage: Outage | None


class _Top(NamedTuple):
    judgement: Judgement
    affects: list[str]
    outage: Outage | None


def down_now(live_scope: LiveScope, limit: int, namespace: str = "") -> tuple[list[Attention], int]:
    """The rows of what does not serve as it should, the worst first, and how many more there are."""
    found, _ = _candidates(live_scope, namespace)
    tops = _tops(live_scope, found) if any(map(may_be_down, found.values())) else []
    down = sorted(
        (each for each in tops if each.outage), key=lambda each: each.outage.extent if each.outage else 0
    )
    rows = _rows(live_scope, down[:limit])
    return rows, len(down) - len(rows)


def needing_attention(
    live_scope: LiveScope, limit: int, namespace: str = ""
) -> tuple[list[Attention], int, bool]:
    """The other rows, the gravest first, how many more there are, and whether anything is down."""
    found, unexamined = _candidates(live_scope, namespace)
    tops = _tops(live_scope, found)
    rest = [each for each in tops if not each.outage]
    rows = _rows(live_scope, rest[:limit])
    return rows, len(rest) - len(rows) + unexamined, len(rest) < len(tops)


def _rows(live_scope: LiveScope, tops: list[_Top]) -> list[Attention]:
    source = live_scope.cluster.judgements.source
    return [
        Attention(
            source.caches[judgement.ref.type].presumed_kind,
            entry,
            live_scope.reason(entry),
            judgement.verdict is Verdict.HELD,
            sorted(affects),
            judgement.cause.code if judgement.cause else "",
            (cause := live_scope.cause(judgement)) is not None and cause.blame is Blame.SURROUNDINGS,
            outage,
        )
        for judgement, affects, outage in tops
        if (entry := source.entry(judgement.ref))
    ]


def _tops(live_scope: LiveScope, found: dict[Ref, Judgement]) -> list[_Top]:
    index = live_scope.cluster.judgements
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
    return [
        _Top(judgement, affects.get(ref, []), outage_of(live_scope, judgement))
        for ref, judgement in found.items()
        if ref not in followers
        and not above(ref)
        and (ref not in covered or ref in affects or _is_cyclic(live_scope, ref))
    ]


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

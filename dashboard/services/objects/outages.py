"""How far an object's trouble reaches those whom it serves."""

from collections.abc import Iterator
from datetime import datetime
from enum import IntEnum
from typing import NamedTuple

from dashboard.judge.health.conditions import find
from dashboard.judge.lifecycle import PASSING
from dashboard.judge.model import Judgement, Verdict
from dashboard.resources import refs
from dashboard.resources.health import State
from dashboard.resources.objects import Resource, integer, mappings
from dashboard.resources.refs import Ref
from dashboard.services.livescope import LiveScope

_ROUTES = (refs.SERVICE, refs.INGRESS, refs.OPENSHIFT_ROUTE, *refs.GATEWAY_ROUTES)
# These never serve, or are told by their owner.
_BYSTANDERS = (refs.CONFIG_MAP, refs.SECRET, refs.POD, refs.JOB, refs.CRON_JOB)
_DEPTH = 3


class Extent(IntEnum):
    """The worst comes first."""

    DOWN = 0
    DEGRADED = 1
    STUCK = 2


class Outage(NamedTuple):
    extent: Extent
    since: datetime | None
    ready: int = 0
    wanted: int = 0
    """Zero for a Service or a route."""


def may_be_down(judgement: Judgement) -> bool:
    """A quick test, which spares reading the objects of rollouts that go well."""
    if judgement.ref.type in _BYSTANDERS or judgement.health.state is State.TERMINATING:
        return False
    if judgement.ref.type in _ROUTES:
        return _has_failed(judgement)
    return _has_lasted(judgement) or bool(judgement.cause and not judgement.facts.serving)


def outage_of(live_scope: LiveScope, judgement: Judgement) -> Outage | None:
    """None for trouble that keeps nothing from serving, such as a failed Job or a sound rollout."""
    if not may_be_down(judgement):
        return None
    cause, source = live_scope.cause(judgement), live_scope.cluster.judgements.source
    since = cause.since if cause else None
    if not (own := source.read(judgement.ref)):
        return None
    if judgement.ref.type in _ROUTES:
        return Outage(Extent.DEGRADED if _has_other_ways(live_scope, judgement, own) else Extent.DOWN, since)
    # A custom workload, such as an Argo Rollout, counts its Pods as a Deployment does.
    if judgement.ref.type in refs.LONG_RUNNING or "updatedReplicas" in own.status:
        workloads = [own]
    else:
        workloads = list(filter(None, map(source.read, _workloads_under(live_scope, own.uid))))
    counts = list(map(_counts, workloads))
    ready, wanted = sum(min(each) for each in counts), sum(each for _, each in counts)
    if not wanted or not (_has_lasted(judgement) or (not ready and all(map(_has_served, workloads)))):
        return None
    if ready < wanted:
        unavailable = None if ready else find(workloads[0], "Available", "False")
        since = (unavailable and unavailable.since) or since
        return Outage(Extent.DEGRADED if ready else Extent.DOWN, since, ready, wanted)
    return Outage(Extent.STUCK, since, ready, wanted) if any(map(_runs_old_pods, workloads)) else None


def _has_failed(judgement: Judgement) -> bool:
    return judgement.verdict is Verdict.FAILED or judgement.health.state is State.FAILED


def _has_lasted(judgement: Judgement) -> bool:
    return _has_failed(judgement) or judgement.verdict is Verdict.HELD


def _has_other_ways(live_scope: LiveScope, judgement: Judgement, route: Resource) -> bool:
    """Whether a Service has ports besides the broken one, or a route a backend that works."""
    if judgement.ref.type == refs.SERVICE:
        is_port = judgement.cause is not None and judgement.cause.code == "missing-port"
        return is_port and len(mappings(route.spec.get("ports"))) > 1
    graph = live_scope.cluster.judgements.graph
    backends = [each for each in graph.nodes[judgement.ref].targets if each.type == refs.SERVICE]
    judged = (graph.judgement(each) for each in backends if live_scope.sees(each))
    return len(backends) > 1 and any(each and each.verdict in PASSING for each in judged)


def _workloads_under(live_scope: LiveScope, owner: str, depth: int = _DEPTH) -> Iterator[Ref]:
    """The topmost long-running workloads that an object owns, as far as they are visible."""
    for nodes in live_scope.cluster.judgements.graph.by_owner.get(owner, {}).values():
        child = next(iter(nodes)).judgement
        if child.ref.type in refs.LONG_RUNNING:
            yield from filter(live_scope.sees, [child.ref])
        elif depth and child.ref.type not in refs.TEMPLATES and live_scope.sees(child.ref):
            yield from _workloads_under(live_scope, child.uid, depth - 1)


def _counts(workload: Resource) -> tuple[int, int]:
    """The Pods that are ready, and those that are wanted."""
    if workload.kind == refs.DAEMON_SET.kind:
        return _count(workload, "numberReady"), _count(workload, "desiredNumberScheduled")
    wanted = integer(workload.spec.get("replicas"))
    return _count(workload, "readyReplicas"), 1 if wanted is None else wanted


def _runs_old_pods(workload: Resource) -> bool:
    if workload.kind == refs.DAEMON_SET.kind:
        return _count(workload, "updatedNumberScheduled") < _count(workload, "currentNumberScheduled")
    return _count(workload, "updatedReplicas") < _count(workload, "replicas")


def _has_served(workload: Resource) -> bool:
    """Whether its rollout had ended. Its cause may pass yet, but it is down meanwhile."""
    progress = find(workload, "Progressing", "True")
    return progress is not None and progress.reason == "NewReplicaSetAvailable"


def _count(workload: Resource, name: str) -> int:
    return integer(workload.status.get(name)) or 0

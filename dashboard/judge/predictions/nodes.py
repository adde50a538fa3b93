"""Whether a node could take a workload's Pods: by selectors, taints, requests and anti-affinity."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from dashboard.judge.kinds import scheduling
from dashboard.judge.predictions import demands
from dashboard.judge.predictions.demands import Amounts, added, amounts, spelt
from dashboard.judge.predictions.plan import Plan, is_active, owner_of
from dashboard.judge.predictions.rollout import Rollout
from dashboard.resources import refs, selectors
from dashboard.resources.objects import Json, Resource, dig, integer, mapping, mappings, text
from dashboard.resources.refs import GroupKind, Ref
from dashboard.resources.wording import counted, enumeration

NODE = GroupKind("", "Node")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_CORDON = "node.kubernetes.io/unschedulable"
_PASSING_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")
_SCALER_MARKS = (
    "karpenter.sh/",
    "cluster-autoscaler",
    "cloud.google.com/gke-autoprovisioning",
    "compute-type",
)
_SCALER_STATUS = refs.CONFIG_MAP.named("kube-system", "cluster-autoscaler-status")
_NODE_POOL = GroupKind("karpenter.sh", "NodePool")
# What is free on a node takes a list of all Pods, which is too slow for a larger cluster.
_FEW_NODES = 30
_PLENTY = 10**6


class _Obstacle(NamedTuple):
    why: str
    next_step: str


def check(plan: Plan) -> None:
    nodes = _Nodes(plan)
    for rollout in plan.starting:
        ref, pod = rollout.ref, plan.pod(rollout)
        if not plan.after.listed(NODE, ""):
            plan.skip(ref, "whether a node could take the Pods, as no nodes can be seen")
        elif pod.spec.get("schedulerName", "default-scheduler") != "default-scheduler":
            plan.skip(ref, "whether a node could take the Pods, as they have a scheduler of their own")
        elif name := text(pod.spec.get("nodeName")):
            if plan.after.lacks(NODE.named("", name)):
                said = f"Its nodeName is {name}, and there is no such node."
                plan.fail(ref, scheduling.IGNORED, said, next_step="Correct nodeName.")
        elif obstacle := nodes.obstacle(rollout, pod):
            _object(plan, nodes, rollout, obstacle)


def _object(plan: Plan, nodes: "_Nodes", rollout: Rollout, obstacle: _Obstacle) -> None:
    ref = rollout.ref
    if ref.type == refs.DAEMON_SET and not eligible(plan, rollout):
        if rollout.old:
            said = f"It would lose its Pods, and run on no node: {obstacle.why}."
            plan.hold(ref, scheduling.ON_NO_NODE, said, next_step=obstacle.next_step)
        else:
            plan.warn(
                ref, scheduling.ON_NO_NODE, f"It would run on no node: {obstacle.why}.", obstacle.next_step
            )
    elif ref.type != refs.DAEMON_SET and nodes.may_grow:
        plan.skip(ref, f"whether an autoscaler adds a node for {ref}: at present {obstacle.why}")
    else:
        said = f"A Pod cannot be scheduled: {obstacle.why}."
        plan.fail(ref, "unschedulable", said, next_step=obstacle.next_step, quotes=[NODE.named("", "")])


def eligible(plan: Plan, rollout: Rollout) -> list[Resource]:
    """The nodes that its selectors and tolerations allow."""
    pod = plan.pod(rollout)
    selected = (each for each in plan.after.visible(NODE, "") if _is_selected(pod, each))
    return [each for each in selected if not any(_untolerated(rollout, pod, each))]


def _is_selected(pod: Resource, node: Resource) -> bool:
    labels = node.labels
    if not mapping(pod.spec.get("nodeSelector")).items() <= labels.items():
        return False
    terms = mappings(dig(pod.spec, "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms"))
    return not terms or any(
        all(_holds(each, labels) for each in mappings(term.get("matchExpressions")))
        and all(_holds(each, {"metadata.name": node.name}) for each in mappings(term.get("matchFields")))
        for term in terms
    )


def _holds(requirement: Json, labels: dict[str, str]) -> bool:
    if (operator := requirement.get("operator")) not in ("Gt", "Lt"):
        return selectors.from_fields({"matchExpressions": [requirement]}).matches(labels)
    value, bound = integer(labels.get(text(requirement.get("key")))), requirement.get("values")
    bound = integer(bound[0]) if isinstance(bound, list) and bound else None
    return value is not None and bound is not None and (value > bound if operator == "Gt" else value < bound)


def _untolerated(rollout: Rollout, pod: Resource, node: Resource) -> Iterator[str]:
    """The taints of a node that is unwell pass, and are no fault of the change."""
    taints = [
        each
        for each in mappings(node.spec.get("taints"))
        if each.get("effect") != "PreferNoSchedule" and not text(each.get("key")).startswith(_PASSING_TAINTS)
    ]
    if node.spec.get("unschedulable") is True and rollout.ref.type != refs.DAEMON_SET:
        taints.append({"key": _CORDON, "effect": "NoSchedule"})
    for taint in taints:
        if not any(_tolerates(each, taint) for each in mappings(pod.spec.get("tolerations"))):
            yield f"{taint.get('key')}={text(taint.get('value'))}".rstrip("=")


def _tolerates(toleration: Json, taint: Json) -> bool:
    return all(toleration.get(name) in (None, "", taint.get(name)) for name in ("key", "effect")) and (
        toleration.get("operator") == "Exists" or text(toleration.get("value")) == text(taint.get("value"))
    )


class _Nodes:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    @cached_property
    def may_grow(self) -> bool:
        """Where the autoscaler's own record cannot be read, a cloud's nodes may have one."""
        state, nodes = self._plan.after, self._plan.after.visible(NODE, "")
        names = [key for each in nodes for key in (*each.labels, *each.annotations)]
        names += (each.name for each in state.visible(refs.DEPLOYMENT, "kube-system"))
        names += (ref.name for ref in self._plan.rollouts)
        if state.listed(_NODE_POOL, "") != [] or any(
            mark in each for each in names for mark in _SCALER_MARKS
        ):
            return True
        lacks = state.lacks(_SCALER_STATUS)
        return any(each.spec.get("providerID") for each in nodes) if lacks is None else not lacks

    def obstacle(self, rollout: Rollout, pod: Resource) -> _Obstacle | None:
        every = self._plan.after.visible(NODE, "")
        if not (selected := [each for each in every if _is_selected(pod, each)]):
            labels = ", ".join(
                f"{key}={value}" for key, value in mapping(pod.spec.get("nodeSelector")).items()
            )
            what = f"the node selector {labels}" if labels else "the node affinity"
            return _Obstacle(f"no node matches {what}", "Correct that, or label a node.")
        if not (nodes := eligible(self._plan, rollout)):
            taints = sorted({taint for each in selected for taint in _untolerated(rollout, pod, each)})
            return _Obstacle(f"it does not tolerate the taint {enumeration(taints)}", "Add a toleration.")
        asked = {name: each for name, each in demands.of_pod(pod, "requests").items() if each}
        sizes = [amounts(each.status.get("allocatable")) for each in nodes]
        if not any(_times(asked, each) for each in sizes):
            short = [name for name in asked if all(each.get(name, 0) < asked[name] for each in sizes)]
            # A device plugin, which is a DaemonSet, adds such a resource to the nodes.
            if any("/" in name for name in short) and self._plan.of_kind(refs.DAEMON_SET):
                self._plan.skip(rollout.ref, f"whether a DaemonSet gives nodes {enumeration(short)}")
                return None
            return _too_large({name: asked[name] for name in short or asked}, "no node has enough for")
        return (
            None
            if rollout.ref.type in (refs.CRON_JOB, refs.DAEMON_SET)
            else self._crowded(rollout, pod, nodes, asked)
        )

    def _crowded(
        self, rollout: Rollout, pod: Resource, nodes: list[Resource], asked: Amounts
    ) -> _Obstacle | None:
        """Its Pods must fit once they have replaced the old ones, and the first of them beside those."""
        if integer(pod.spec.get("priority")) or pod.spec.get("priorityClassName"):
            return None  # it may push other Pods out
        if asked and self._placed is None:
            self._plan.skip(rollout.ref, "how much room is free on the nodes")
        is_run = rollout.ref.type == refs.JOB
        beside = 1 if is_run else rollout.started - rollout.replaced + rollout.needs_surge
        stages = [(True, beside)]
        if rollout.replaced:
            stages = [(False, rollout.started), (True, int(rollout.needs_surge))]
        for with_own, wanted in stages:
            pods = counted(wanted, "new Pod")
            room = {each.name: self._room(rollout, each, asked, with_own) for each in nodes}
            surge = " A new Pod must run before an old one goes" if with_own and rollout.replaced else ""
            if (fitting := sum(room.values())) < wanted:
                found = _too_large(asked, f"the nodes have room for {fitting} of {pods} with")
            elif (fitting := self._apart(rollout, pod, nodes, room, with_own)) < wanted:
                why = f"its anti-affinity or host port leaves a place for {fitting} of {pods}"
                found = _Obstacle(why, "Add a node, or relax the rule.")
            else:
                continue
            return (
                _Obstacle(f"{found.why}.{surge}", "Allow maxUnavailable: 1, or add a node.")
                if surge
                else found
            )
        return None

    def _stays(self, rollout: Rollout, owner: Ref, with_own: bool) -> bool:
        """The Pods of another workload that is replaced, scaled down or deleted are taken to be gone."""
        if owner == rollout.ref:
            return with_own
        other = self._plan.rollouts.get(owner)
        return not (other.replaced or other.new < other.old) if other else not self._plan.ends(owner)

    @cached_property
    def _placed(self) -> dict[str, dict[Ref, Amounts]] | None:
        """By node and owner, what the Pods that keep running request."""
        is_small = len(self._plan.after.visible(NODE, "")) <= _FEW_NODES
        if (pods := self._plan.before.listed(refs.POD, "") if is_small else None) is None:
            return None
        found: dict[str, dict[Ref, Amounts]] = {}
        for pod in filter(is_active, pods):
            if pod.spec.get("restartPolicy") == "Always" and (asked := demands.of_pod(pod, "requests")):
                there, owner = found.setdefault(text(pod.spec.get("nodeName")), {}), owner_of(pod)
                there[owner] = added([(there.get(owner, {}), 1), (asked, 1)])
        return found

    def _room(self, rollout: Rollout, node: Resource, asked: Amounts, with_own: bool) -> int:
        there = (self._placed or {}).get(node.name, {}) if asked else {}
        taken = ((each, -1) for owner, each in there.items() if self._stays(rollout, owner, with_own))
        return _times(asked, added([(amounts(node.status.get("allocatable")), 1), *taken]))

    def _apart(
        self, rollout: Rollout, pod: Resource, nodes: list[Resource], room: dict[str, int], with_own: bool
    ) -> int:
        """How many of its Pods have a place where they meet none that they must avoid."""
        places, by_name = sum(room.values()), {each.name: each for each in self._plan.after.visible(NODE, "")}
        for key, avoids in _avoided(pod):
            pods = filter(is_active, self._plan.before.visible(refs.POD, pod.namespace))
            met = (each for each in pods if avoids(each) and self._stays(rollout, owner_of(each), with_own))
            hosts = filter(None, (by_name.get(text(each.spec.get("nodeName"))) for each in met))
            taken = {_domain(each, key) for each in hosts} - {None}
            free = Counter[str | None]()
            for node in nodes:
                free[_domain(node, key)] += 0 if _domain(node, key) in taken else room[node.name]
            most = 1 if avoids(pod) else _PLENTY
            places = min(
                places, sum(count if domain is None else min(count, most) for domain, count in free.items())
            )
        return places


def _domain(node: Resource, key: str) -> str | None:
    return node.labels.get(key) if key else node.name


def _avoided(pod: Resource) -> Iterator[tuple[str, Callable[[Resource], bool]]]:
    """Each topology key, with a test for the Pods of its namespace that it may not meet there."""
    for term in mappings(dig(pod.spec, "affinity", "podAntiAffinity", _REQUIRED)):
        named, others = term.get("namespaces"), term.get("namespaceSelector")
        is_own = others == {} or (pod.namespace in named if isinstance(named, list) else others is None)
        if is_own and "labelSelector" in term and not term.keys() & {"matchLabelKeys", "mismatchLabelKeys"}:
            selector = selectors.from_fields(mapping(term["labelSelector"]))
            yield text(term.get("topologyKey")), lambda other, by=selector: by.matches(other.labels)  # type: ignore[misc]
    if ports := _host_ports(pod):
        yield "", lambda other: not ports.isdisjoint(_host_ports(other))


def _host_ports(pod: Resource) -> set[tuple[object, ...]]:
    return {
        (each["hostPort"], each.get("protocol", "TCP"), text(each.get("hostIP")))
        for each in refs.at(pod.spec, "containers.*.ports.*")
        if integer(each.get("hostPort"))
    }


def _times(asked: Amounts, free: Amounts) -> int:
    return min((max(0, int(free.get(name, 0) / each)) for name, each in asked.items()), default=_PLENTY)


def _too_large(asked: Amounts, lead: str) -> _Obstacle:
    requests = enumeration(f"{spelt(name, each)} {name}" for name, each in asked.items())
    return _Obstacle(f"{lead} its request of {requests}", "Lower the request, or add a node.")

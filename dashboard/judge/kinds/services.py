"""Services, which follow their Pods and their load balancer."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import islice

from dashboard.judge import effects
from dashboard.judge.context import RuleContext, later
from dashboard.judge.health.conditions import find, told_by
from dashboard.judge.kinds import owners
from dashboard.judge.kinds.workloads import worst
from dashboard.judge.model import Blame, Diagnosis, Group, Premise, RuleResult, Severity, Verdict
from dashboard.judge.patience import aged, unless_mending
from dashboard.judge.references import selector
from dashboard.judge.wording import about_pods
from dashboard.resources import refs
from dashboard.resources.health import Health, State, because
from dashboard.resources.objects import Resource, dig, mapping, mappings, text
from dashboard.resources.refs import POD, Ref

_READY = Health(State.READY, "It has a ready Pod.")
_ANY_POD = Health(State.READY, "It leads to its Pods by design, although none is ready.")
_NO_POD = Health(State.PROGRESSING, "It has no ready Pod.")
_CANDIDATES = 2000
_GENERATED = ("pod-template-hash", "controller-revision-hash", "pod-template-generation")
_ADDRESSES = "status.loadBalancer.ingress"


def service_health(resource: Resource) -> Health:
    if resource.spec.get("type") == "LoadBalancer":
        return load_balancer_health(resource)
    return because(State.READY, "It needs no load balancer.", "spec.type")


def load_balancer_health(resource: Resource) -> Health:
    addresses = mappings(dig(resource.status, "loadBalancer", "ingress"))
    for port in (port for address in addresses for port in mappings(address.get("ports"))):
        if error := text(port.get("error")):
            return because(
                State.FAILED, f"Its load balancer's port {port.get('port')} fails: {error}", _ADDRESSES
            )
    if failed := find(resource, "LoadBalancerPortsError", "True"):
        return told_by(failed, State.FAILED)
    if addresses:
        return because(State.READY, "Its load balancer has an address.", _ADDRESSES)
    return because(State.PROGRESSING, "Its load balancer has no address yet.", _ADDRESSES)


def service(context: RuleContext) -> RuleResult:
    resource = context.resource
    if resource.deleting:
        return RuleResult(Verdict.WAITING)
    if context.own.state is State.FAILED:
        return owners.by_own_status(context)
    balanced = resource.spec.get("type") == "LoadBalancer"
    if balanced and not dig(resource.status, "loadBalancer", "ingress"):
        by_pods, event = _by_pods(context), context.newest({"SyncLoadBalancerFailed", "AllocationFailed"})
        if by_pods.cause:
            return by_pods
        cause = None
        if event:
            said = f"Its load balancer is not made: {event.message}"
            refused = context.cause("load-balancer", said, "", event, blame=Blame.SURROUNDINGS)
            cause = aged(context, refused, event.first_seen)
        health = Health(State.PROGRESSING, "Its load balancer has no address yet.")
        return RuleResult(cause.verdict if cause else Verdict.WAITING, cause, health)
    result = _by_pods(context)
    if balanced and result.health and result.health.state is State.UNKNOWN:
        return result._replace(health=Health(State.READY, "Its load balancer has an address."))
    return result


def _by_pods(context: RuleContext) -> RuleResult:
    if selector(context.resource) is None:
        return RuleResult(
            Verdict.UNVERIFIED,
            health=Health(State.READY, "It selects no Pods by design, and leads elsewhere."),
        )
    selected = context.selected()
    pods = [group for group in selected if group.sample.ref.type == POD and group.sample.facts.active]
    known = context.knows(POD)
    if pods and (cause := _missing_port(context, pods)):
        return RuleResult.of(cause, health=Health(State.PROGRESSING, "One of its ports leads nowhere."))
    pods, unready = _behind_every_port(context, pods)
    everyone = context.resource.spec.get("publishNotReadyAddresses") is True
    if any(group.sample.facts.serving or everyone for group in pods):
        findings = _undeclared_ports(context, pods)
        health = _READY if any(group.sample.facts.serving for group in pods) else _ANY_POD
        return RuleResult(
            Verdict.UNVERIFIED if findings else Verdict.EFFECTIVE, health=health, findings=findings
        )
    if cause := worst(pods):
        summary = f"{unready} {about_pods(cause)}"
        # One Pod that comes up is enough, such as the first of a rollout that mends the others.
        hopeful = any(group.sample.verdict is Verdict.WAITING for group in pods)
        verdict = Verdict.WAITING if hopeful else cause.verdict
        return RuleResult.of(
            cause.via(
                context.ref,
                summary=summary,
                predicate="",
                verdict=verdict,
                premises=(*cause.premises, Premise(context.ref, effects.SELECTOR)),
            ),
            health=_NO_POD,
        )
    if not known:
        return RuleResult(
            Verdict.UNVERIFIED, health=Health(State.UNKNOWN, "Its Pods cannot be seen from here.")
        )
    workloads = [
        group.sample for group in selected if group.sample.ref.type != POD and not _is_revision(group)
    ]
    if cause := next(
        (each.cause for each in workloads if each.cause and context.ref not in each.cause.path), None
    ):
        summary = f"No Pod is ready. {cause.path[0]}: {cause.summary}"
        return RuleResult.of(cause.via(context.ref, summary=summary, predicate=""), health=_NO_POD)
    if pods or any(each.facts.active for each in workloads):
        return RuleResult(Verdict.WAITING, health=_NO_POD)
    if workloads:
        return RuleResult(
            Verdict.EFFECTIVE, health=Health(State.SUSPENDED, "What it selects wants no Pods at present.")
        )
    # Operators keep a Service for a role that no Pod has, such as the replicas of a single database.
    owner = refs.controller(context.resource)
    if owner and (kept_by := context.judgement(owner)) and kept_by.health.state is State.READY:
        return RuleResult(Verdict.UNVERIFIED, health=Health(State.SUSPENDED, "It selects no Pod at present."))
    cause = _selects_nothing(context)
    # A workload that cannot be seen may be scaled to zero on purpose, and an owner may be Ready.
    kinds = refs.DEPLOYMENT, refs.STATEFUL_SET, *([owner.type] if owner else [])
    unseen = [kind for kind in kinds if not context.knows(kind)]
    return RuleResult.of(cause if unseen else unless_mending(context, aged(context, cause)), health=_NO_POD)


def _behind_every_port(context: RuleContext, pods: list[Group]) -> tuple[list[Group], str]:
    """A named port leads only to the Pods that declare it. If none of those is ready, theirs is the cause."""
    serving = [group for group in pods if group.sample.facts.serving]
    for target in _targets(context):
        declaring = [group for group in pods if target in group.sample.facts.ports]
        if isinstance(target, str) and serving and not any(group in serving for group in declaring):
            return declaring, f"No Pod with the port {target} is ready."
    return pods, "No Pod is ready."


def _is_revision(group: Group) -> bool:
    """Whether its owner stands for it. The Pods of a custom workload are known only by its ReplicaSets."""
    owner, is_revision = group.sample.facts.controller, group.sample.ref.type in (refs.REPLICA_SET, refs.JOB)
    return (
        is_revision and owner is not None and (owner.type in refs.TEMPLATES or not group.sample.facts.active)
    )


def _selects_nothing(context: RuleContext) -> Diagnosis:
    wanted = {key: text(value) for key, value in mapping(context.resource.spec.get("selector")).items()}
    summary, quotes = f"The selector {_spelt(wanted)} matches no Pod.", [POD.named(context.ref.namespace, "")]
    if nearest := _nearest(context, wanted):
        ref, labels = nearest
        differing = dict(labels.items() - wanted.items())
        summary += f" The nearest labels are {_spelt(differing or labels)}, on {ref}."
        quotes.append(ref)
    step, command = (
        "Correct the selector, or the Pods' labels.",
        context.kubectl("get", "pods", "--show-labels"),
    )
    evidence = f"spec.selector is {_spelt(wanted)}."
    own = Premise(context.ref, effects.CREATED), Premise(context.ref, effects.SELECTOR)
    premises = (
        *own,
        *(_of_selected(context, effects.lost("label", f"{key}={value}")) for key, value in wanted.items()),
    )
    return context.cause(
        owners.SELECTS_NOTHING,
        summary,
        evidence,
        next_step=step,
        command=command,
        quotes=quotes,
        premises=premises,
    )


def _of_selected(context: RuleContext, effect: str) -> Premise:
    """That a workload whose Pods it selected has had this effect."""
    labels = mapping(context.resource.spec.get("selector")).items()
    having = tuple(effects.had_label(key, text(value)) for key, value in labels)
    return Premise(Ref("", "", context.ref.namespace, ""), effect, having=having)


def _nearest(context: RuleContext, wanted: Mapping[str, str]) -> tuple[Ref, dict[str, str]] | None:
    """The object whose Pods' labels are most like the selector, and those labels."""
    candidates: dict[frozenset[tuple[str, str]], Ref] = {}
    for ref, labels in islice(context.labelled(), _CANDIDATES):
        pairs = frozenset(pair for pair in labels.items() if pair[0] not in _GENERATED)
        if pairs and (
            pairs not in candidates or ref.type in (refs.DEPLOYMENT, refs.STATEFUL_SET, refs.DAEMON_SET)
        ):
            candidates[pairs] = ref
    likeness: dict[tuple[tuple[str, str], tuple[str, str]], float] = {}

    def like(ours: tuple[str, str], theirs: tuple[str, str]) -> float:
        if (ours, theirs) not in likeness:
            keys, values = (SequenceMatcher(None, a, b).ratio() for a, b in zip(ours, theirs, strict=True))
            likeness[ours, theirs] = (keys + 2 * values) / 3
        return likeness[ours, theirs]

    def closest(pairs: frozenset[tuple[str, str]]) -> list[tuple[float, tuple[str, str]]]:
        return [max((like(ours, theirs), theirs) for theirs in pairs) for ours in islice(wanted.items(), 10)]

    scored = [
        (sum(score for score, _ in closest(pairs)), ref.type != POD, ref, pairs)
        for pairs, ref in islice(candidates.items(), 200)
    ]
    if not scored:
        return None
    *_, ref, pairs = max(scored, key=lambda each: each[:3])
    return ref, dict(pair for _, pair in closest(pairs))


def _missing_port(context: RuleContext, pods: list[Group]) -> Diagnosis | None:
    declared = {port for group in pods for port in group.sample.facts.ports}
    for target in _targets(context):
        if isinstance(target, str) and target not in declared:
            names = ", ".join(sorted(map(str, declared))) or "none"
            summary = f"Its Pods have no port named {target}. They declare: {names}."
            step, pod = "Correct targetPort, or name the container's port.", pods[0].sample.ref
            return aged(
                context,
                context.cause(
                    "missing-port",
                    summary,
                    f"targetPort is {target}.",
                    next_step=step,
                    quotes=[pod._replace(name="")],
                    also=[_of_selected(context, effects.lost("port", target))],
                ),
            )
    return None


def _undeclared_ports(context: RuleContext, pods: list[Group]) -> tuple[Diagnosis, ...]:
    """A container may listen on a number that it does not declare, so this proves nothing."""
    declared, targets = {port for group in pods for port in group.sample.facts.ports}, _targets(context)
    if (
        not declared
        or not targets
        or declared & set(targets)
        or context.resource.spec.get("clusterIP") == "None"
    ):
        return ()
    numbers = ", ".join(str(port) for port in sorted(each for each in declared if isinstance(each, int)))
    finding = Diagnosis.finding(
        "undeclared-port",
        Severity.WARNING,
        "Its Pods do not declare the target port",
        f"The Service sends to port {', '.join(map(str, targets))}, and its Pods declare only {numbers}.",
        "Unless a container listens there without saying so, connections are refused.",
        "Correct targetPort, or declare the port.",
        quotes=(POD.named(context.ref.namespace, ""),),
    )
    probed = {port for group in pods for port in group.sample.facts.probed}
    if not numbers.isdigit() or not declared & probed:
        return (finding,)
    # The Pods are known to listen on their only port, so a change that moves away from it has broken this.
    premises = tuple(Premise(context.ref, effects.lost("target", port)) for port in sorted(declared, key=str))
    has_lasted = not context.changed or context.has_passed(
        later(context.changed, context.settings.grace.total_seconds())
    )
    return (replace(finding, verdict=Verdict.FAILED if has_lasted else Verdict.WAITING, premises=premises),)


def _targets(context: RuleContext) -> list[int | str]:
    targets = (
        port.get("targetPort") or port.get("port") for port in mappings(context.resource.spec.get("ports"))
    )
    return [each for each in targets if isinstance(each, int | str)]


def _spelt(labels: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(labels.items()))

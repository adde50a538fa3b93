"""A Service follows its Pods."""

from collections.abc import Mapping
from difflib import SequenceMatcher
from itertools import islice

from dashboard.resources import links
from dashboard.resources.causes import general
from dashboard.resources.causes.case import Case
from dashboard.resources.causes.model import Cause, Group, Note, Ruling, Verdict
from dashboard.resources.causes.wording import about_pods
from dashboard.resources.causes.workloads import worst
from dashboard.resources.findings import Finding, Severity
from dashboard.resources.health import Health, State
from dashboard.resources.links import POD, Ref
from dashboard.resources.objects import dig, mapping, mappings, text

_READY = Health(State.READY, "It has a ready Pod.")
_NO_POD = Health(State.PROGRESSING, "It has no ready Pod.")
_CANDIDATES = 2000
_GENERATED = ("pod-template-hash", "controller-revision-hash", "pod-template-generation")


def service(case: Case) -> Ruling:
    resource = case.resource
    if resource.deleting:
        return Ruling(Verdict.WAITING)
    if case.own.state is State.FAILED:
        return general.by_own_status(case)
    balanced = resource.spec.get("type") == "LoadBalancer"
    if balanced and not dig(resource.status, "loadBalancer", "ingress"):
        by_pods, event = _by_pods(case), case.newest({"SyncLoadBalancerFailed", "AllocationFailed"})
        if by_pods.cause:
            return by_pods
        said = f"Its load balancer is not made: {event.message}" if event else ""
        cause = case.cause("load-balancer", said, "", event) if event else None
        return Ruling(
            Verdict.WAITING, cause, Health(State.PROGRESSING, "Its load balancer has no address yet.")
        )
    ruling = _by_pods(case)
    if balanced and ruling.health and ruling.health.state is State.UNKNOWN:
        return ruling._replace(health=Health(State.READY, "Its load balancer has an address."))
    return ruling


def _by_pods(case: Case) -> Ruling:
    if links.selector(case.resource) is None:
        return Ruling(
            Verdict.UNVERIFIED,
            health=Health(State.READY, "It selects no Pods by design, and leads elsewhere."),
        )
    selected = case.around.selected(case.resource)
    pods = [group for group in selected if group.sample.ref.type == POD and group.sample.traits.active]
    known = case.knows(POD)
    if pods and (cause := _missing_port(case, pods)):
        return Ruling.of(cause, health=Health(State.PROGRESSING, "One of its ports leads nowhere."))
    pods, unready = _behind_every_port(case, pods)
    everyone = case.resource.spec.get("publishNotReadyAddresses") is True
    if any(group.sample.traits.serving or everyone for group in pods):
        notes = _undeclared_ports(case, pods)
        return Ruling(Verdict.UNVERIFIED if notes else Verdict.EFFECTIVE, health=_READY, notes=notes)
    if cause := worst(pods):
        summary = f"{unready} {about_pods(cause)}"
        # One Pod that comes up is enough, such as the first of a rollout that mends the others.
        hopeful = any(group.sample.verdict is Verdict.WAITING for group in pods)
        verdict = Verdict.WAITING if hopeful else cause.verdict
        return Ruling.of(cause.via(case.ref, summary=summary, predicate="", verdict=verdict), health=_NO_POD)
    if not known:
        return Ruling(Verdict.UNVERIFIED, health=Health(State.UNKNOWN, "Its Pods cannot be seen from here."))
    workloads = [
        group.sample for group in selected if group.sample.ref.type != POD and not _is_revision(group)
    ]
    if cause := next(
        (each.cause for each in workloads if each.cause and case.ref not in each.cause.path), None
    ):
        summary = f"No Pod is ready. {cause.path[0]}: {cause.summary}"
        return Ruling.of(cause.via(case.ref, summary=summary, predicate=""), health=_NO_POD)
    if pods or any(each.traits.active for each in workloads):
        return Ruling(Verdict.WAITING, health=_NO_POD)
    if workloads:
        return Ruling(
            Verdict.EFFECTIVE, health=Health(State.SUSPENDED, "What it selects wants no Pods at present.")
        )
    # Operators keep a Service for a role that no Pod has, such as the replicas of a single database.
    owner = links.controller(case.resource)
    if owner and (kept_by := case.summary(owner)) and kept_by.health.state is State.READY:
        return Ruling(Verdict.UNVERIFIED, health=Health(State.SUSPENDED, "It selects no Pod at present."))
    cause = _selects_nothing(case)
    # A workload that cannot be seen may be scaled to zero on purpose, and an owner may be Ready.
    kinds = links.DEPLOYMENT, links.STATEFUL_SET, *([owner.type] if owner else [])
    unseen = [kind for kind in kinds if not case.knows(kind)]
    return Ruling.of(cause if unseen else case.aged(cause), health=_NO_POD)


def _behind_every_port(case: Case, pods: list[Group]) -> tuple[list[Group], str]:
    """A named port leads only to the Pods that declare it. Where none of those serves, they decide."""
    serving = [group for group in pods if group.sample.traits.serving]
    for target in _targets(case):
        declaring = [group for group in pods if target in group.sample.traits.ports]
        if isinstance(target, str) and serving and not any(group in serving for group in declaring):
            return declaring, f"No Pod with the port {target} is ready."
    return pods, "No Pod is ready."


def _is_revision(group: Group) -> bool:
    return (
        group.sample.ref.type in (links.REPLICA_SET, links.JOB) and group.sample.traits.controller is not None
    )


def _selects_nothing(case: Case) -> Cause:
    wanted = {key: text(value) for key, value in mapping(case.resource.spec.get("selector")).items()}
    summary, quotes = f"The selector {_spelt(wanted)} matches no Pod.", [POD.named(case.ref.namespace, "")]
    if nearest := _nearest(case, wanted):
        ref, labels = nearest
        summary += f" The nearest labels are {_spelt(labels)}, on {ref}."
        quotes.append(ref)
    step, command = "Correct the selector, or the Pods' labels.", case.kubectl("get", "pods", "--show-labels")
    evidence = f"spec.selector is {_spelt(wanted)}."
    return case.cause(
        general.SELECTS_NOTHING, summary, evidence, next_step=step, command=command, quotes=quotes
    )


def _nearest(case: Case, wanted: Mapping[str, str]) -> tuple[Ref, dict[str, str]] | None:
    """The object whose Pods' labels are most like the selector, and those labels."""
    candidates: dict[frozenset[tuple[str, str]], Ref] = {}
    for ref, labels in islice(case.around.labelled(case.ref.namespace), _CANDIDATES):
        pairs = frozenset(pair for pair in labels.items() if pair[0] not in _GENERATED)
        if pairs and (
            pairs not in candidates or ref.type in (links.DEPLOYMENT, links.STATEFUL_SET, links.DAEMON_SET)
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


def _missing_port(case: Case, pods: list[Group]) -> Cause | None:
    declared = {port for group in pods for port in group.sample.traits.ports}
    for target in _targets(case):
        if isinstance(target, str) and target not in declared:
            names = ", ".join(sorted(map(str, declared))) or "none"
            summary = f"Its Pods have no port named {target}. They declare: {names}."
            step, pod = "Correct targetPort, or name the container's port.", pods[0].sample.ref
            return case.aged(
                case.cause(
                    "missing-port",
                    summary,
                    f"targetPort is {target}.",
                    next_step=step,
                    quotes=[pod._replace(name="")],
                )
            )
    return None


def _undeclared_ports(case: Case, pods: list[Group]) -> tuple[Note, ...]:
    """A container may listen on a number that it does not declare, so this proves nothing."""
    declared, targets = {port for group in pods for port in group.sample.traits.ports}, _targets(case)
    if (
        not declared
        or not targets
        or declared & set(targets)
        or case.resource.spec.get("clusterIP") == "None"
    ):
        return ()
    numbers = ", ".join(str(port) for port in sorted(each for each in declared if isinstance(each, int)))
    finding = Finding(
        "undeclared-port",
        Severity.WARNING,
        "Its Pods do not declare the target port",
        f"The Service sends to port {', '.join(map(str, targets))}, and its Pods declare only {numbers}.",
        "Unless a container listens there without saying so, connections are refused.",
        "Correct targetPort, or declare the port.",
    )
    return (Note(finding, (POD.named(case.ref.namespace, ""),)),)


def _targets(case: Case) -> list[int | str]:
    targets = (
        port.get("targetPort") or port.get("port") for port in mappings(case.resource.spec.get("ports"))
    )
    return [each for each in targets if isinstance(each, int | str)]


def _spelt(labels: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(labels.items()))

"""A Pod that has no node, or whose volumes or network are not ready there."""

import re
from dataclasses import replace
from datetime import datetime

from dashboard.judge import effects
from dashboard.judge.containers import containers_of
from dashboard.judge.context import RuleContext, later
from dashboard.judge.health.conditions import find
from dashboard.judge.kinds.containers import has_come, lack, lacks
from dashboard.judge.lifecycle import SKEW
from dashboard.judge.model import (
    NODE_COMING,
    Blame,
    Diagnosis,
    Premise,
    RuleResult,
    Severity,
    Verdict,
    Weight,
)
from dashboard.judge.patience import SLOW, aged, unless_mending
from dashboard.judge.wording import pod_cause
from dashboard.resources import refs
from dashboard.resources.events import Event, recency
from dashboard.resources.objects import Resource, dig, mapping, text
from dashboard.resources.quantities import exceeds
from dashboard.resources.wording import enumeration

ON_NO_NODE = "on-no-node"
# How long after an edit a DaemonSet's Pods may go because of it, and an Event may lag behind its status.
_REMOVAL_SECONDS, _EVENT_SECONDS = 60, 3
IGNORED = "ignored"
_LEAST_MEMORY = "1Mi"
_NO_HANDLER = re.compile(r'no runtime for "([^"]+)" is configured|failed to find runtime handler (\S+)')
_NODE_TAINT = re.compile(r"node\.kubernetes\.io/(not-ready|unreachable|[a-z]+-pressure|network-unavailable)")
_SILENT_SECONDS = 15
_NO_CLAIM = re.compile(r'persistentvolumeclaim "([^"]+)" (not found|is being deleted)')
_NO_KEY = re.compile(r'volume "([^"]+)".*references non-existent (config|secret) key: (\S+)')
_REFUSALS = re.compile(r"(?:available: |, )\d+ (.+?)(?=, \d+ |\.(?: |$))")


def unscheduled(context: RuleContext) -> Diagnosis | None:
    condition = context.condition("PodScheduled", "False")
    if condition is None:
        return None
    message = condition.message
    if condition.reason == "SchedulingGated":
        gates = enumeration(
            text(each.get("name")) for each in refs.at(context.resource.spec, "schedulingGates.*")
        )
        step = "If this lasts, check the controller that removes it."
        return pod_cause(
            context, "scheduling-gate", f"waits at the scheduling gate {gates}", message, next_step=step
        )
    if condition.reason != "Unschedulable":
        return pod_cause(
            context, "scheduler-error", f"is not scheduled yet: {message or condition.reason}", message
        )
    if found := _NO_CLAIM.search(message):
        claim = refs.CLAIM.named(context.ref.namespace, found[1])
        predicate = (
            f"lacks the {claim}, which {'is being deleted' if 'deleted' in found[2] else 'does not exist'}"
        )
        step, premises = "Create the claim, or correct the volume.", effects.absence(claim)
        cause = pod_cause(context, "missing-reference", predicate, message, next_step=step, premises=premises)
        return unless_mending(context, aged(context, cause, condition.since))
    if "unbound immediate PersistentVolumeClaims" in message:
        return _claim(context) or pod_cause(
            context, "claim-pending", "waits for a claim that is not bound", message
        )
    if (coming := _node_coming(context, message)) is not None:
        return aged(context, coming, condition.since)
    why, step, blame = _refusal(context, message)
    more = (Premise(None, effects.REPLICAS, Weight.INDIRECT),)
    cause = pod_cause(
        context,
        "unschedulable",
        f"cannot be scheduled: {why}",
        message,
        next_step=step,
        blame=blame,
        also=more,
    )
    return aged(context, cause, condition.since)


def _node_coming(context: RuleContext, message: str) -> Diagnosis | None:
    """Autoscalers tell only some of the Pods that a new node is for."""
    promise = context.newest({"TriggeredScaleUp", "Nominated", "NotTriggerScaleUp", "FailedScaleUp"})
    said, event = "waits for a node that an autoscaler is adding", None
    if promise and promise.reason in ("TriggeredScaleUp", "Nominated"):
        event = promise
    elif context.resource.status.get("nominatedNodeName"):
        said = "waits for other Pods to make room"
    elif promise or not _is_awaited_by_another(context, message):
        return None
    return pod_cause(context, NODE_COMING, said, message, event, blame=Blame.SURROUNDINGS)


def _is_awaited_by_another(context: RuleContext, message: str) -> bool:
    """A node for a Pod of the same owner fits this one too. Any other helps only where room is short."""
    context.neighbours()
    owner, lacks_room = (
        refs.controller(context.resource),
        bool(re.search("Insufficient|Too many pods", message)),
    )
    others = (node.judgement for node in context.graph.awaiting_node if node.judgement.ref != context.ref)
    if found := any(lacks_room or (owner and each.facts.controller == owner) for each in others):
        context.has_passed(later(context.now, _SILENT_SECONDS))
    return found


def unprepared(context: RuleContext) -> Diagnosis | None:
    """For a Pod none of whose containers has started. Only its Events say what it waits for."""
    event = context.newest({"FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox"})
    if event is None:
        return (None if context.resource.spec.get("nodeName") else _claim(context)) or _ignored(context)
    if _is_past(context, event):
        return None
    # Each try makes an Event of its own.
    since = min(
        filter(None, (each.first_seen for each in context.events if each.reason == event.reason)),
        default=None,
    )
    if event.reason == "FailedCreatePodSandBox" or tiny_limit(context.resource):
        return _no_sandbox(context, event, since)
    # A time-out that names only the volume follows the error that says why.
    event = context.newest({"FailedMount"}, "MountVolume.") or context.newest({"FailedAttachVolume"}) or event
    if lacking := lacks(context, event.message) or _lacks_key(context, event.message):
        cause = lack(context, *lacking, event.message, quotes=[context.its_events])
        return (
            None
            if has_come(context, *lacking)
            else unless_mending(context, aged(context, cause, event.first_seen), event.last_seen)
        )
    blame = Blame.CHANGE if "hostPath type check failed" in event.message else Blame.SURROUNDINGS
    cause = pod_cause(
        context, "volume-pending", f"cannot mount a volume yet: {event.message}", "", event, blame=blame
    )
    return aged(context, cause, event.first_seen)


def _lacks_key(context: RuleContext, message: str) -> tuple[refs.Ref, str] | None:
    if not (found := _NO_KEY.search(message)):
        return None
    kind = refs.CONFIG_MAP if found[2] == "config" else refs.SECRET
    named = (
        use.target for use in context.uses if use.mounted and (use.target.type, use.key) == (kind, found[3])
    )
    return next(named, kind.named(context.ref.namespace, f"of the volume {found[1]}")), found[3]


def tiny_limit(pod: Resource) -> str:
    limits = (dig(each.spec, "resources", "limits", "memory") for each in containers_of(pod))
    return next((str(each) for each in limits if exceeds(_LEAST_MEMORY, each) and exceeds(each, 0)), "")


def _no_sandbox(context: RuleContext, event: Event, since: datetime | None) -> Diagnosis:
    why, step, blame = (
        "its network plugin or runtime fails",
        "Check the node's network plugin and runtime.",
        Blame.SURROUNDINGS,
    )
    if handler := _NO_HANDLER.search(event.message):
        why, step, blame = (
            f"it has no runtime handler {handler[1] or handler[2]}",
            "Correct the RuntimeClass, or install it.",
            Blame.CHANGE,
        )
    elif limit := tiny_limit(context.resource):
        step, blame = (
            "Raise the limit. The unit m is a thousandth of a byte, and Mi a mebibyte.",
            Blame.CHANGE,
        )
        why = f"nothing can run within a memory limit of {limit}"
    elif "sysctl" in event.message or "invalid argument" in event.message:
        why, step, blame = "the runtime refuses its settings", "Correct the Pod's spec.", Blame.CHANGE
    cause = pod_cause(
        context, "no-sandbox", f"cannot be set up on the node: {why}", "", event, next_step=step, blame=blame
    )
    cause = aged(context, cause, since)
    return replace(cause, verdict=Verdict.FAILED) if handler else cause


def _is_past(context: RuleContext, failure: Event) -> bool:
    """No Event says that a mount or a sandbox has worked at last, but an image is pulled only after both."""
    pulling = context.newest({"Pulling", "Pulled"})
    has_sandbox = context.condition("PodReadyToStartContainers", "True") is not None
    return has_sandbox or (pulling is not None and recency(pulling) > recency(failure))


def is_unclaimed(pod: Resource) -> bool:
    """Nothing is written about a Pod whose scheduler or node does not exist, or does not run."""
    status = pod.status
    return status.get("phase") == "Pending" and not (
        status.get("startTime") or status.get("containerStatuses")
    )


def _ignored(context: RuleContext) -> Diagnosis | None:
    if not is_unclaimed(pod := context.resource):
        return None
    node, scheduler = text(pod.spec.get("nodeName")), text(pod.spec.get("schedulerName"))
    bound = context.condition("PodScheduled", "True")
    since = (bound and bound.since) or pod.created
    if since is None or not context.has_passed(later(since, _SILENT_SECONDS)):
        return None
    if node and (down := _node_down(context, node)):
        return aged(context, down, since)
    if node:
        predicate, evidence = f"is not taken up by the node {node}", f"spec.nodeName is {node}."
        step = "Check that this node exists, and that its kubelet runs."
    else:
        predicate, evidence = (
            f"is not taken up by the scheduler {scheduler}",
            f"spec.schedulerName is {scheduler}.",
        )
        step = "Check that this scheduler runs, or correct schedulerName."
    cause = pod_cause(context, IGNORED, predicate, evidence, next_step=step)
    # It may only be busy.
    return aged(context, cause, since, SLOW)


def _node_down(context: RuleContext, name: str) -> Diagnosis | None:
    """A node that a scheduler chose, or that exists, is no mistake in the Pod's spec."""
    node = context.read(ref := refs.GroupKind("", "Node").named("", name))
    if node is None and context.condition("PodScheduled", "True") is None:
        return None
    is_down = node is not None and not find(node, "Ready", "True")
    predicate = f"is not taken up by the node {name}{', which is not ready' if is_down else ''}"
    told = {"next_step": "Check the node, and that its kubelet runs.", "quotes": [ref] if is_down else []}
    code = "node-lost" if is_down else "node-silent"
    return pod_cause(context, code, predicate, f"spec.nodeName is {name}.", blame=Blame.SURROUNDINGS, **told)


def _claim(context: RuleContext) -> Diagnosis | None:
    claims = [context.judgement(use.target) for use in context.uses if use.target.type == refs.CLAIM]
    if None in claims:
        context.knows(refs.CLAIM)
    found = [each.cause for each in claims if each and each.cause]
    if not (cause := min(found, key=lambda each: each.verdict.rank, default=None)):
        return None
    told = pod_cause(
        context,
        cause.code,
        f"waits for the claim {cause.path[0].name}: {cause.summary[:1].lower()}{cause.summary[1:]}",
    )
    premises = cause.premises
    if cause.code != "missing-reference" and cause.path[0].name.endswith(f"-{context.ref.name}"):
        # A StatefulSet makes this claim without owning it, and never changes it afterwards.
        until = cause.since and cause.since + SKEW
        premises += (
            Premise(context.ref, effects.CREATED, until=until),
            Premise(context.ref, effects.REPLICAS, Weight.INDIRECT, until),
        )
    return cause.via(context.ref, summary=told.summary, predicate=told.predicate, premises=premises)


def _refusal(context: RuleContext, message: str) -> tuple[str, str, Blame]:
    """The scheduler's reasons in plain words, the next step, and whose fault it is."""
    reasons = _REFUSALS.findall(message.partition(" preemption:")[0])
    if "no nodes available" in message:
        return "the cluster has no node", "Add a node.", Blame.SURROUNDINGS
    if taint := _NODE_TAINT.search(message.partition(" preemption:")[0]):
        state = f"under {taint[1].replace('-', ' ')}" if "pressure" in taint[1] else "not ready"
        return f"a node that might take it is {state}", "Check the nodes.", Blame.SURROUNDINGS
    if short := [each.removeprefix("Insufficient ") for each in reasons if each.startswith("Insufficient ")]:
        containers = containers_of(context.resource)
        asked = [
            (f"{amount} {name}" if short[1:] else str(amount)) + (f" ({each.name})" if containers[1:] else "")
            for name in short
            for each in containers
            if (amount := dig(each.spec, "resources", "requests", name))
        ]
        requests = f" for its request of {enumeration(asked)}" if asked else ""
        return (
            f"no node has enough {enumeration(short)}{requests}",
            "Lower the request, or add a node.",
            Blame.CHANGE,
        )
    if any("node affinity/selector" in each for each in reasons):
        labels = ", ".join(
            f"{key}={text(value)}"
            for key, value in mapping(context.resource.spec.get("nodeSelector")).items()
        )
        what = f"the node selector {labels}" if labels else "the node affinity"
        return f"no node that it could use matches {what}", "Correct that, or label a node.", Blame.CHANGE
    return (
        enumeration(reasons) or message,
        "Relax the Pod's constraints, or add a node that fits.",
        Blame.CHANGE,
    )


def on_no_node(context: RuleContext) -> RuleResult:
    """A DaemonSet for nodes that come and go looks like one with a mistyped selector, unless it had Pods."""
    labels = mapping(dig(refs.template(context.resource), "spec", "nodeSelector"))
    spelt = enumeration(f"{key}={text(value)}" for key, value in labels.items())
    said = f"No node that it could use matches {f'the node selector {spelt}' if labels else 'its template'}."
    why = "A DaemonSet has Pods only on the nodes that fit its node selector, affinity and tolerations."
    step, command = (
        "If it should run somewhere, correct those or label a node.",
        "kubectl get nodes --show-labels",
    )
    edited = context.changed if (context.resource.generation or 1) > 1 else None
    if edited and _lost_its_pods(context, edited):
        summary = f"Its Pods were removed, and it runs nowhere. {said}"
        told = {"verdict": Verdict.HELD, "next_step": step, "command": command, "since": edited}
        return RuleResult.of(context.cause(ON_NO_NODE, summary, why, None, **told))
    if edited and not context.has_passed(later(edited, _EVENT_SECONDS)):
        return RuleResult(Verdict.WAITING)
    finding = Diagnosis.finding(ON_NO_NODE, Severity.NOTE, "It runs on no node", said, why, step, command)
    return RuleResult(Verdict.UNVERIFIED, findings=(finding,))


def _lost_its_pods(context: RuleContext, edited: datetime) -> bool:
    """Whether they went with that edit, and not later with their nodes."""
    before, soon = context.previous, later(edited, _REMOVAL_SECONDS)
    if before and before.cause and before.cause.code == ON_NO_NODE:
        return True
    if before and before.facts.active and context.now < soon:
        return True
    removals = (each.last_seen for each in context.events if each.reason == "SuccessfulDelete")
    return any(time and edited <= time < soon for time in removals)

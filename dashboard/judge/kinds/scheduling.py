"""A Pod that has no node, or whose volumes or network are not ready there."""

import re
from dataclasses import replace
from datetime import timedelta

from dashboard.judge.containers import containers_of
from dashboard.judge.context import RuleContext, later
from dashboard.judge.kinds.containers import lacks
from dashboard.judge.model import Diagnosis, Verdict
from dashboard.judge.wording import pod_cause
from dashboard.resources import refs
from dashboard.resources.events import Event, recency
from dashboard.resources.objects import Resource, dig, mapping, text
from dashboard.resources.wording import enumeration

IGNORED = "ignored"
SLOW = timedelta(minutes=5)
_SILENT_SECONDS = 15
_NO_CLAIM = re.compile(r'persistentvolumeclaim "([^"]+)" not found')
_NO_KEY = re.compile(r'volume "([^"]+)".*references non-existent (config|secret) key: (\S+)')
_NO_CONFIG_MAP = re.compile(r'configmap "([^"]+)" not found')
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
        predicate = f"lacks the PersistentVolumeClaim {found[1]}, which does not exist"
        step = "Create the claim, or correct the volume."
        return context.aged(
            pod_cause(context, "missing-reference", predicate, message, next_step=step), condition.since
        )
    if "unbound immediate PersistentVolumeClaims" in message:
        return _claim(context) or pod_cause(
            context, "claim-pending", "waits for a claim that is not bound", message
        )
    why, step = _refusal(context, message)
    promise = context.newest({"TriggeredScaleUp", "Nominated", "NotTriggerScaleUp", "FailedScaleUp"})
    if promise and promise.reason in ("TriggeredScaleUp", "Nominated"):
        return pod_cause(context, "node-coming", "waits for a node that an autoscaler is adding", "", promise)
    if context.resource.status.get("nominatedNodeName"):
        return pod_cause(context, "node-coming", "waits for other Pods to make room", message)
    cause = pod_cause(context, "unschedulable", f"cannot be scheduled: {why}", message, next_step=step)
    return context.aged(cause, condition.since)


def unprepared(context: RuleContext) -> Diagnosis | None:
    """For a Pod none of whose containers has started. Only its Events say what it waits for."""
    event = context.newest({"FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox"})
    if event is None:
        return (None if context.resource.spec.get("nodeName") else _claim(context)) or _ignored(context)
    if _is_past(context, event):
        return None
    if event.reason == "FailedCreatePodSandBox":
        step = "Check the node's network plugin and runtime."
        cause = pod_cause(context, "no-sandbox", "cannot be set up on the node", "", event, next_step=step)
        return context.aged(cause, event.first_seen, SLOW)
    # A time-out that names only the volume follows the error that says why.
    event = context.newest({"FailedMount"}, "MountVolume.") or context.newest({"FailedAttachVolume"}) or event
    message = event.message
    if (found := _NO_CONFIG_MAP.search(message)) and context.read(
        refs.CONFIG_MAP.named(context.ref.namespace, found[1])
    ):
        return None  # it has been created since, and the kubelet will try again
    if lacking := lacks(context, message):
        return context.aged(replace(lacking, quotes=(context.its_events,)), event.first_seen)
    if found := _NO_KEY.search(message):
        kind = "ConfigMap" if found[2] == "config" else "Secret"
        predicate = f"lacks the key {found[3]} in the {kind} of the volume {found[1]}"
        step = "Add the key, or correct the volume's items."
        return context.aged(
            pod_cause(context, "missing-reference", predicate, "", event, next_step=step), event.first_seen
        )
    cause = pod_cause(context, "volume-pending", f"cannot mount a volume yet: {message}", "", event)
    return context.aged(cause, event.first_seen) if "hostPath type check failed" in message else cause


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
    return context.aged(cause, since, SLOW)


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
    verdict = Verdict.FAILED if cause.verdict is Verdict.FAILED else Verdict.WAITING
    return cause.via(context.ref, summary=told.summary, predicate=told.predicate, verdict=verdict)


def _refusal(context: RuleContext, message: str) -> tuple[str, str]:
    """The scheduler's reasons in plain words, and the next step."""
    reasons = _REFUSALS.findall(message.partition(" preemption:")[0])
    if short := [each.removeprefix("Insufficient ") for each in reasons if each.startswith("Insufficient ")]:
        asked = [
            f"{amount} {name}"
            for name in short
            for container in containers_of(context.resource)
            if (amount := dig(container.spec, "resources", "requests", name))
        ]
        requests = f" for its request of {enumeration(asked)}" if asked else ""
        return f"no node has enough {enumeration(short)}{requests}", "Lower the request, or add a node."
    if any("node affinity/selector" in each for each in reasons):
        labels = ", ".join(
            f"{key}={text(value)}"
            for key, value in mapping(context.resource.spec.get("nodeSelector")).items()
        )
        what = f"the node selector {labels}" if labels else "the node affinity"
        return f"no node that it could use matches {what}", "Correct that, or label a node."
    return enumeration(reasons) or message, "Relax the Pod's constraints, or add a node that fits."

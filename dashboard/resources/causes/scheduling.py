"""A Pod that has no node, or whose volumes or network are not ready there."""

import re
from dataclasses import replace
from datetime import timedelta

from dashboard.resources import links
from dashboard.resources.causes.case import Case, later
from dashboard.resources.causes.containers import containers, lacks
from dashboard.resources.causes.model import Cause, Verdict
from dashboard.resources.causes.wording import pod_cause
from dashboard.resources.events import Event, recency
from dashboard.resources.findings.finding import enumeration
from dashboard.resources.objects import Resource, dig, mapping, text

IGNORED = "ignored"
SLOW = timedelta(minutes=5)
_SILENT_SECONDS = 15
_NO_CLAIM = re.compile(r'persistentvolumeclaim "([^"]+)" not found')
_NO_KEY = re.compile(r'volume "([^"]+)".*references non-existent (config|secret) key: (\S+)')
_NO_CONFIG_MAP = re.compile(r'configmap "([^"]+)" not found')
_REFUSALS = re.compile(r"(?:available: |, )\d+ (.+?)(?=, \d+ |\.(?: |$))")


def unscheduled(case: Case) -> Cause | None:
    condition = case.condition("PodScheduled", "False")
    if condition is None:
        return None
    message = condition.message
    if condition.reason == "SchedulingGated":
        gates = enumeration(
            text(each.get("name")) for each in links.at(case.resource.spec, "schedulingGates.*")
        )
        step = "If this lasts, check the controller that removes it."
        return pod_cause(
            case, "scheduling-gate", f"waits at the scheduling gate {gates}", message, next_step=step
        )
    if condition.reason != "Unschedulable":
        return pod_cause(
            case, "scheduler-error", f"is not scheduled yet: {message or condition.reason}", message
        )
    if found := _NO_CLAIM.search(message):
        predicate = f"lacks the PersistentVolumeClaim {found[1]}, which does not exist"
        step = "Create the claim, or correct the volume."
        return case.aged(
            pod_cause(case, "missing-reference", predicate, message, next_step=step), condition.since
        )
    if "unbound immediate PersistentVolumeClaims" in message:
        return _claim(case) or pod_cause(
            case, "claim-pending", "waits for a claim that is not bound", message
        )
    why, step = _refusal(case, message)
    promise = case.newest({"TriggeredScaleUp", "Nominated", "NotTriggerScaleUp", "FailedScaleUp"})
    if promise and promise.reason in ("TriggeredScaleUp", "Nominated"):
        return pod_cause(case, "node-coming", "waits for a node that an autoscaler is adding", "", promise)
    if case.resource.status.get("nominatedNodeName"):
        return pod_cause(case, "node-coming", "waits for other Pods to make room", message)
    cause = pod_cause(case, "unschedulable", f"cannot be scheduled: {why}", message, next_step=step)
    return case.aged(cause, condition.since)


def unprepared(case: Case) -> Cause | None:
    """For a Pod none of whose containers has started. Only its Events say what it waits for."""
    event = case.newest({"FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox"})
    if event is None:
        return (None if case.resource.spec.get("nodeName") else _claim(case)) or _ignored(case)
    if _is_past(case, event):
        return None
    if event.reason == "FailedCreatePodSandBox":
        step = "Check the node's network plugin and runtime."
        cause = pod_cause(case, "no-sandbox", "cannot be set up on the node", "", event, next_step=step)
        return case.aged(cause, event.first_seen, SLOW)
    # A time-out that names only the volume follows the error that says why.
    event = case.newest({"FailedMount"}, "MountVolume.") or case.newest({"FailedAttachVolume"}) or event
    message = event.message
    if (found := _NO_CONFIG_MAP.search(message)) and case.read(
        links.CONFIG_MAP.named(case.ref.namespace, found[1])
    ):
        return None  # it has been created since, and the kubelet will try again
    if lacking := lacks(case, message):
        return case.aged(replace(lacking, quotes=(case.its_events,)), event.first_seen)
    if found := _NO_KEY.search(message):
        kind = "ConfigMap" if found[2] == "config" else "Secret"
        predicate = f"lacks the key {found[3]} in the {kind} of the volume {found[1]}"
        step = "Add the key, or correct the volume's items."
        return case.aged(
            pod_cause(case, "missing-reference", predicate, "", event, next_step=step), event.first_seen
        )
    cause = pod_cause(case, "volume-pending", f"cannot mount a volume yet: {message}", "", event)
    return case.aged(cause, event.first_seen) if "hostPath type check failed" in message else cause


def _is_past(case: Case, failure: Event) -> bool:
    """No Event says that a mount or a sandbox has worked at last, but an image is pulled only after both."""
    pulling = case.newest({"Pulling", "Pulled"})
    has_sandbox = case.condition("PodReadyToStartContainers", "True") is not None
    return has_sandbox or (pulling is not None and recency(pulling) > recency(failure))


def is_unheeded(pod: Resource) -> bool:
    """Nothing is written about a Pod whose scheduler or node does not exist, or does not run."""
    status = pod.status
    return status.get("phase") == "Pending" and not (
        status.get("startTime") or status.get("containerStatuses")
    )


def _ignored(case: Case) -> Cause | None:
    if not is_unheeded(pod := case.resource):
        return None
    node, scheduler = text(pod.spec.get("nodeName")), text(pod.spec.get("schedulerName"))
    bound = case.condition("PodScheduled", "True")
    since = (bound and bound.since) or pod.created
    if since is None or not case.has_passed(later(since, _SILENT_SECONDS)):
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
    cause = pod_cause(case, IGNORED, predicate, evidence, next_step=step)
    # It may only be busy.
    return case.aged(cause, since, SLOW)


def _claim(case: Case) -> Cause | None:
    claims = [case.summary(use.target) for use in links.uses(case.resource) if use.target.type == links.CLAIM]
    if None in claims:
        case.knows(links.CLAIM)
    found = [each.cause for each in claims if each and each.cause]
    if not (cause := min(found, key=lambda each: each.verdict.rank, default=None)):
        return None
    told = pod_cause(
        case,
        cause.code,
        f"waits for the claim {cause.path[0].name}: {cause.summary[:1].lower()}{cause.summary[1:]}",
    )
    verdict = Verdict.FAILED if cause.verdict is Verdict.FAILED else Verdict.WAITING
    return cause.via(case.ref, summary=told.summary, predicate=told.predicate, verdict=verdict)


def _refusal(case: Case, message: str) -> tuple[str, str]:
    """The scheduler's reasons in plain words, and the next step."""
    reasons = _REFUSALS.findall(message.partition(" preemption:")[0])
    if short := [each.removeprefix("Insufficient ") for each in reasons if each.startswith("Insufficient ")]:
        asked = [
            f"{amount} {name}"
            for name in short
            for container in containers(case.resource)
            if (amount := dig(container.spec, "resources", "requests", name))
        ]
        requests = f" for its request of {enumeration(asked)}" if asked else ""
        return f"no node has enough {enumeration(short)}{requests}", "Lower the request, or add a node."
    if any("node affinity/selector" in each for each in reasons):
        labels = ", ".join(
            f"{key}={text(value)}" for key, value in mapping(case.resource.spec.get("nodeSelector")).items()
        )
        what = f"the node selector {labels}" if labels else "the node affinity"
        return f"no node that it could use matches {what}", "Correct that, or label a node."
    return enumeration(reasons) or message, "Relax the Pod's constraints, or add a node that fits."

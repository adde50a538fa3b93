"""Pods and the standard workloads, whose status is older than the conventions."""

from collections.abc import Callable

from dashboard.resources.health.conditions import describe
from dashboard.resources.health.fields import compare_counts
from dashboard.resources.health.states import Health, State, because
from dashboard.resources.objects import Condition, Json, Resource, dig, integer, mapping, mappings, text

_STARTING = ("", "ContainerCreating", "PodInitializing")


def _find(resource: Resource, condition_type: str, status: str) -> Condition | None:
    return next((c for c in resource.conditions if (c.type, c.status) == (condition_type, status)), None)


def _count(resource: Resource, name: str) -> int:
    return integer(resource.status.get(name)) or 0


def _container_trouble(container: Json) -> str:
    name = text(container.get("name"))
    waiting = mapping(dig(container, "state", "waiting"))
    if (reason := text(waiting.get("reason"))) not in _STARTING:
        return f"Container {name} is in {reason}. {text(waiting.get('message'))}"
    ended = mapping(dig(container, "state", "terminated"))
    if code := integer(ended.get("exitCode")):
        return f"Container {name} exited with code {code} ({text(ended.get('reason')) or 'no reason given'})."
    return ""


def _pod(pod: Resource) -> Health:
    status = pod.status
    phase = text(status.get("phase"))
    if phase == "Succeeded":
        return Health(State.READY, "Ran to completion.")
    containers = mappings(status.get("initContainerStatuses")) + mappings(status.get("containerStatuses"))
    trouble = next(filter(None, map(_container_trouble, containers)), "")
    if trouble or phase == "Failed":
        return because(State.FAILED, text(status.get("message")).strip() or trouble or "The Pod failed.")
    if phase == "Unknown":
        return Health(State.UNKNOWN, "The Pod's node does not report.")
    if unplaced := _find(pod, "PodScheduled", "False"):
        state = State.FAILED if unplaced.reason == "Unschedulable" else State.PROGRESSING
        return because(state, describe(unplaced))
    if _find(pod, "Ready", "True"):
        return Health(State.READY, "All containers are ready.")
    if unready := _find(pod, "Ready", "False"):
        return because(State.PROGRESSING, describe(unready))
    return because(State.PROGRESSING, f"The Pod is {phase or 'new'} and not ready yet.")


def _replicated(resource: Resource) -> Health:
    if stuck := _find(resource, "ReplicaFailure", "True") or _find(resource, "Progressing", "False"):
        return because(State.FAILED, describe(stuck))
    wanted = integer(resource.spec.get("replicas"))
    wanted = 1 if wanted is None else wanted
    counts = {"ready": _count(resource, "readyReplicas"), "available": _count(resource, "availableReplicas")}
    if resource.kind in ("Deployment", "StatefulSet") and _replaces_pods(resource):
        held_back = integer(dig(resource.spec, "updateStrategy", "rollingUpdate", "partition")) or 0
        if (updated := _count(resource, "updatedReplicas")) < wanted - held_back:
            counts = {"updated": updated}
    return compare_counts(wanted, _count(resource, "replicas"), counts)


def _replaces_pods(resource: Resource) -> bool:
    return bool(dig(resource.spec, "updateStrategy", "type") != "OnDelete")


def _daemon_set(resource: Resource) -> Health:
    wanted = _count(resource, "desiredNumberScheduled")
    if not wanted:
        return Health(State.READY, "No node needs this Pod.")
    counts = {"updated": _count(resource, "updatedNumberScheduled")} if _replaces_pods(resource) else {}
    return compare_counts(wanted, 0, counts | {"available": _count(resource, "numberAvailable")})


def _job(job: Resource) -> Health:
    if failed := _find(job, "Failed", "True") or _find(job, "FailureTarget", "True"):
        return because(State.FAILED, describe(failed))
    if _find(job, "Complete", "True"):
        return Health(State.READY, "Ran to completion.")
    tally = ", ".join(f"{_count(job, name)} {name}" for name in ("active", "succeeded", "failed"))
    return Health(State.PROGRESSING, f"Pods: {tally}.")


def _cron_job(cron_job: Resource) -> Health:
    status = cron_job.status
    if status.get("active"):
        return Health(State.PROGRESSING, "A run is under way.")
    # Both are RFC 3339 times in UTC, which sort as text.
    started = text(status.get("lastScheduleTime"))
    if started > text(status.get("lastSuccessfulTime")):
        return because(State.FAILED, f"The run scheduled for {started} did not succeed.")
    return Health(State.READY, "The last run succeeded.")


WORKLOADS: dict[tuple[str, str], Callable[[Resource], Health]] = {
    ("v1", "Pod"): _pod,
    ("v1", "ReplicationController"): _replicated,
    ("apps/v1", "Deployment"): _replicated,
    ("apps/v1", "ReplicaSet"): _replicated,
    ("apps/v1", "StatefulSet"): _replicated,
    ("apps/v1", "DaemonSet"): _daemon_set,
    ("batch/v1", "Job"): _job,
    ("batch/v1", "CronJob"): _cron_job,
}

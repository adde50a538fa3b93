"""A Pod's status from the states of its containers. A None removes its field in the patch."""

from typing import TYPE_CHECKING

from dashboard.sandbox.node import ADDRESS, clock
from dashboard.sandbox.node.api import Json

if TYPE_CHECKING:
    from dashboard.sandbox.node.pod import Pod

NODE_PRESSURE = "The node was low on resource"


def of(pod: "Pod", before: Json) -> Json:
    generation = pod.item["metadata"].get("generation")
    earlier = {condition["type"]: condition for condition in before.get("conditions", [])}
    conditions = []
    for type, fields in _conditions(pod).items():
        old = earlier.get(type, {})
        since = old.get("lastTransitionTime") if old.get("status") == fields["status"] else clock.stamp()
        conditions.append(
            {"type": type, "observedGeneration": generation, "lastTransitionTime": since} | fields
        )
    main = [each for each in pod.containers if not each.init]
    return {
        "observedGeneration": generation,
        "phase": "Running" if all(each.begun for each in main) else "Pending",
        "conditions": conditions,
        "startTime": pod.start_time,
        "hostIP": ADDRESS,
        "hostIPs": [{"ip": ADDRESS}],
        **({"podIP": pod.address, "podIPs": [{"ip": pod.address}]} if pod.address else {}),
        "initContainerStatuses": [each.status for each in pod.containers if each.init],
        "containerStatuses": [each.status for each in sorted(main, key=lambda each: each.name)],
        **pod.outcome,
    }


def _conditions(pod: "Pod") -> dict[str, Json]:
    containers_ready = _containers_ready(pod)
    conditions = {
        "PodReadyToStartContainers": _condition(bool(pod.address) and not pod.outcome),
        "Initialized": _initialized(pod),
        "Ready": _gates(pod.item) if containers_ready["status"] == "True" else containers_ready,
        "ContainersReady": containers_ready,
    }
    if (message := pod.outcome.get("message") or "").startswith(NODE_PRESSURE):
        conditions["DisruptionTarget"] = _condition(True, "TerminationByKubelet", message)
    # The scheduler sets this one, unless the Pod named its node itself.
    if all(each["type"] != "PodScheduled" for each in pod.item["status"].get("conditions", [])):
        conditions["PodScheduled"] = _condition(True)
    return conditions


def _initialized(pod: "Pod") -> Json:
    if pod.outcome.get("phase") == "Succeeded":
        return _condition(True, "PodCompleted")
    if not (incomplete := pod.incomplete):
        return _condition(True)
    message = f"containers with incomplete status: [{' '.join(incomplete)}]"
    return _condition(False, "ContainersNotInitialized", message)


def _containers_ready(pod: "Pod") -> Json:
    if pod.outcome:
        return _condition(False, "PodCompleted" if pod.outcome["phase"] == "Succeeded" else "PodFailed")
    serving = [each for each in pod.containers if each.sidecar or not each.init]
    if unready := [each.name for each in serving if not each.status["ready"]]:
        return _condition(
            False, "ContainersNotReady", f"containers with unready status: [{' '.join(unready)}]"
        )
    return _condition(True)


def _gates(item: Json) -> Json:
    states = {each["type"]: each["status"] for each in item["status"].get("conditions", [])}
    closed = [
        f'the status of pod readiness gate "{gate}" is not "True", but {states[gate]}'
        if gate in states
        else f'corresponding condition of pod readiness gate "{gate}" does not exist.'
        for gate in (each["conditionType"] for each in item["spec"].get("readinessGates", []))
        if states.get(gate) != "True"
    ]
    return _condition(False, "ReadinessGatesNotReady", ", ".join(closed)) if closed else _condition(True)


def _condition(holds: bool, reason: str | None = None, message: str | None = None) -> Json:
    return {"status": str(holds), "reason": reason, "message": message}

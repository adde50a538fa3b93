"""A Node, and claims on its devices."""

from dashboard.judge.health.conditions import describe, find, is_explained, path_of, told_by
from dashboard.judge.health.general import NO_REASON
from dashboard.judge.health.words import Polarity, meaning, polarity, split, vocabulary
from dashboard.resources.health import Health, State, because
from dashboard.resources.objects import Condition, Resource, mappings

# A problem detector names a condition after the problem. Others add harmless ones, such as EtcdIsVoter.
_PROBLEMS = vocabulary("deadlock readonly only frequent problem problems hung oops full exhausted")


def node(resource: Resource) -> Health:
    if silent := find(resource, "Ready", "Unknown"):
        return because(State.FAILED, f"The node does not report. {silent.message}", path_of(silent))
    if unready := find(resource, "Ready", "False"):
        return told_by(unready, State.FAILED) if is_explained(unready) else NO_REASON
    if problems := list(filter(_is_problem, resource.conditions)):
        said = (f"{each.type}: {each.message}" if each.message else describe(each) for each in problems[:3])
        return because(State.FAILED, " ".join(said), *map(path_of, problems[:3]))
    if not (ready := find(resource, "Ready", "True")):
        return because(State.PROGRESSING, "Its kubelet has not reported yet.", "status.conditions")
    if resource.spec.get("unschedulable") is True:
        return because(State.SUSPENDED, "It is cordoned, and takes no new Pods.", "spec.unschedulable")
    return told_by(ready, State.READY)


def _is_problem(condition: Condition) -> bool:
    kind = polarity(condition.type)
    if kind is Polarity.GOOD:
        return condition.status == "False"
    if condition.status != "True" or kind is Polarity.ADVISORY:
        return False
    is_named = kind is Polarity.BAD or not _PROBLEMS.isdisjoint(split(condition.type))
    return is_named or meaning(condition.reason) is State.FAILED


def device_claim(resource: Resource) -> Health:
    for index, device in enumerate(mappings(resource.status.get("devices"))):
        for condition in map(Condition.parse, mappings(device.get("conditions"))):
            if (condition.type, condition.status) == ("Ready", "False"):
                state = State.FAILED if meaning(condition.reason) is State.FAILED else State.PROGRESSING
                return because(state, describe(condition), path_of(condition, f"status.devices[{index}]"))
    said = (
        "Its devices are allocated."
        if "allocation" in resource.status
        else "It is allocated when a Pod uses it."
    )
    return because(State.READY, said, "status.allocation")

"""Disruption budgets, quotas and the API server's own policies."""

from dashboard.judge import generations
from dashboard.judge.health.conditions import find, told_by
from dashboard.resources.health import Health, State, because
from dashboard.resources.objects import Resource, dig, integer, mapping, mappings, text
from dashboard.resources.quantities import exceeds, quantity


def disruption_budget(resource: Resource) -> Health:
    """Too few Pods are no fault of the budget's, and are usual while they start."""
    if failed := next((each for each in resource.conditions if each.reason == "SyncFailed"), None):
        return told_by(failed, State.FAILED)
    if resource.observed_generation is None:
        return generations.behind(0, resource.generation or 1)
    names = ("currentHealthy", "desiredHealthy", "expectedPods", "disruptionsAllowed")
    healthy, needed, expected, allowed = (integer(resource.status.get(name)) or 0 for name in names)
    fields = (f"status.{name}" for name in names)
    if not expected and not healthy:
        return because(State.READY, "It covers no Pods at present.", *fields)
    if healthy < needed:
        return because(
            State.PROGRESSING, f"{healthy} of the {needed} Pods that it needs are healthy.", *fields
        )
    room = f"{allowed} may be disrupted" if allowed else "none may be disrupted, so a drain would wait"
    return because(State.READY, f"{healthy} of {expected} Pods are healthy, and {room}.", *fields)


def quota(resource: Resource) -> Health:
    asked = mapping(resource.spec.get("hard"))
    hard, used = mapping(resource.status.get("hard")), mapping(resource.status.get("used"))
    if asked.keys() != hard.keys() or any(quantity(asked[name]) != quantity(hard[name]) for name in hard):
        return because(State.PROGRESSING, "The new limits are not enforced yet.", "spec.hard", "status.hard")
    fields = ("status.used", "status.hard")
    if over := [
        f"{name} {used[name]} of {hard[name]}" for name in hard if exceeds(used.get(name), hard[name])
    ]:
        return because(State.FAILED, f"More is in use than it allows: {', '.join(over)}.", *fields)
    full = [
        str(name) for name in hard if (limit := quantity(hard[name])) and quantity(used.get(name)) == limit
    ]
    return because(
        State.READY, f"Used up: {', '.join(full)}." if full else "Use is within its limits.", *fields
    )


def admission_policy(resource: Resource) -> Health:
    field = "status.typeChecking"
    if warnings := mappings(dig(resource.status, "typeChecking", "expressionWarnings")):
        said = (
            f"{text(warnings[0].get('fieldRef'))} does not fit its kinds: {text(warnings[0].get('warning'))}"
        )
        return because(State.FAILED, said, field)
    if "typeChecking" in resource.status:
        return because(State.READY, "Its expressions pass the type check.", field)
    return because(State.PROGRESSING, "Its expressions have not been checked yet.", field)


def flow_schema(resource: Resource) -> Health:
    if dangling := find(resource, "Dangling", "True"):
        return told_by(dangling, State.FAILED)
    if found := find(resource, "Dangling", "False"):
        return told_by(found, State.READY)
    return because(State.PROGRESSING, "Its priority level has not been looked up yet.", "status.conditions")

"""Objects that are paused by convention, and whether an edit waits for the end of the pause."""

from dashboard.judge import generations
from dashboard.judge.health.conditions import conditions_of
from dashboard.resources.health import Health, State, because
from dashboard.resources.objects import Resource, integer, mapping, text

_PAUSE_FLAGS = ("suspend", "suspended", "pause", "paused")
_PAUSES = "the rule on pauses"


def suspension(resource: Resource) -> Health | None:
    spec = resource.spec
    for flag in _PAUSE_FLAGS:
        if spec.get(flag) is True:
            # Setting the flag was itself a new generation.
            reason = f"spec.{flag} is true. {_held_back(resource, own_generations=1)}"
            return because(State.SUSPENDED, reason, f"spec.{flag}").by(_PAUSES)
    for name, value in mapping(resource.metadata.get("annotations")).items():
        if value == "true" and text(name).endswith("/paused"):
            reason = f"{_held_back(resource, own_generations=0)} Paused by the annotation {name}."
            return because(State.SUSPENDED, reason, "metadata.annotations").by(_PAUSES)
    return None


def held_back(resource: Resource) -> bool:
    """Whether an edit waits for the end of a pause."""
    by_flag = any(resource.spec.get(flag) is True for flag in _PAUSE_FLAGS)
    return bool(_held_back(resource, own_generations=int(by_flag)))


def _held_back(resource: Resource, own_generations: int) -> str:
    """What waits for the end of a pause, as far as status tells."""
    conditions, generation = conditions_of(resource.status), resource.generation or 0
    oldest, _ = min(generations.claims(resource, conditions), default=(generation, ""))
    if oldest + own_generations < generation:
        return "An edit is waiting."
    status = resource.status
    wanted, present = integer(resource.spec.get("replicas")), integer(status.get("replicas"))
    is_counted = resource.kind == "Deployment" or "updatedReplicas" in status
    if is_counted and (integer(status.get("updatedReplicas")) or 0) < (present or 0):
        return "An edit is waiting: Pods still run an earlier template."
    if resource.kind != "Deployment" and None not in (wanted, present) and wanted != present:
        return f"An edit is waiting: it has {present} of {wanted} replicas."
    behind = (c for c in conditions if (c.type, c.status, c.reason) == ("Ready", "False", "Paused"))
    return next((condition.message for condition in behind), "")

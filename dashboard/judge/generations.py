"""Whether a status describes the spec that the object has now."""

from collections.abc import Iterator
from itertools import chain

from dashboard.judge.health.conditions import is_busy, path_of
from dashboard.judge.health.fields import parts
from dashboard.resources.health import Health, State, because
from dashboard.resources.objects import Condition, Resource, integer, mappings

_RULE = "the rule on generations"
OBSERVED = "status.observedGeneration"


def observed(resource: Resource) -> int | None:
    """The newest generation that any part of status says it describes."""
    newest = None
    for claim in _every_claim(resource):
        newest = claim if newest is None else max(newest, claim)
        if newest == resource.generation:
            break
    return newest


def has_seen(resource: Resource) -> bool:
    """Whether a controller has seen this generation. A single condition that says so proves it."""
    return (observed(resource) or 0) >= (resource.generation or 0)


def _every_claim(resource: Resource) -> Iterator[int]:
    if resource.observed_generation is not None:
        yield resource.observed_generation
    for _, part in chain([("", resource.status)], parts(resource.status)):
        for each in mappings(part.get("conditions")):
            if (claim := integer(each.get("observedGeneration"))) is not None:
                yield claim


def claims(resource: Resource, conditions: list[Condition]) -> list[tuple[int, str]]:
    """The generations that status as a whole claims to describe, and where. A condition's 0 claims none."""
    found = [
        (c.observed_generation, path_of(c)) for c in conditions if c.type == "Ready" and c.observed_generation
    ]
    whole = resource.observed_generation
    return found if whole is None else [(whole, OBSERVED), *found]


def behind(claim: int, generation: int, field: str = OBSERVED) -> Health:
    described = f"generation {claim}" if claim > 0 else "no generation yet"
    reason = (
        f"Waiting for the controller: status describes {described}, "
        f"and the spec is at generation {generation}."
    )
    return because(State.PROGRESSING, reason, "metadata.generation", field).by(_RULE)


def lag(resource: Resource, conditions: list[Condition]) -> Health | None:
    if not (generation := resource.generation) or not (found := claims(resource, conditions)):
        return None
    oldest, field = min(found)
    return behind(oldest, generation, field) if oldest < generation else None


def is_retrying(resource: Resource, conditions: list[Condition]) -> bool:
    """Some controllers advance status.observedGeneration only on success. The lag must not hide a failure."""
    current = [c for c in conditions if c.observed_generation == resource.generation]
    # Until the first success, the field keeps its schema's default of -1.
    never_advanced = (resource.observed_generation or 0) < 0
    return any(is_busy(c) or (never_advanced and c.type == "Ready") for c in current)


def from_elsewhere(resource: Resource, conditions: list[Condition]) -> Health | None:
    if not (generation := resource.generation) or not (found := claims(resource, conditions)):
        return None
    newest, field = max(found)
    if newest <= generation:
        return None
    reason = (
        f"Status claims generation {newest}, but the spec is only at generation {generation}. "
        "It may have been copied or written by hand."
    )
    return because(State.UNKNOWN, reason, "metadata.generation", field).by(_RULE)

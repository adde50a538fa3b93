"""What the plain fields of a status say: phases, flags, errors and replica counts."""

from collections.abc import Iterator
from functools import lru_cache

from dashboard.resources.health.states import Health, State, because
from dashboard.resources.health.words import meaning
from dashboard.resources.objects import Json, Resource, integer, mapping, text

PHASES = ("phase", "state", "status", "health")
ERRORS = ("failureMessage", "failureReason", "errorMessage", "error")
DETAILS = ("message", "reason", "errorMessage", "errorDescription", "description")
MAX_DEPTH = 3
MAX_PARTS = 200


@lru_cache(maxsize=2048)
def _names_phase(name: str) -> bool:
    name = name.lower()
    return name.endswith(PHASES) and not name.startswith(("desired", "previous", "target"))


def phases(part: Json, path: str, *, main_only: bool = False) -> list[tuple[State | None, str]]:
    """Every field named like a phase: its meaning, if it has one, and a sentence about it.

    `main_only` leaves out those that describe one aspect, such as `backupStatus`.
    """
    found = []
    for name, value in part.items():
        if type(value) not in (str, int) or value == "":
            continue
        if name in PHASES or (not main_only and _names_phase(str(name)[-40:])):
            detail = next((said for key in DETAILS if (said := text(part.get(key)).strip())), "")
            sentence = f"{path}.{name} is {value}" + (f": {detail}" if detail else ".")
            found.append((meaning(text(value)), sentence))
    return found


def read_error(status: Json) -> Health | None:
    for name in ERRORS:
        value = status.get(name)
        if value and (said := (text(value) or text(mapping(value).get("message"))).strip()):
            return because(State.FAILED, said)
    return None


def read_replicas(resource: Resource) -> Health | None:
    status = resource.status
    counts = {
        word: count
        for word in ("updated", "ready", "available")
        if (count := integer(status.get(f"{word}Replicas"))) is not None
    }
    present, wanted = integer(status.get("replicas")), integer(resource.spec.get("replicas"))
    wanted = present if wanted is None else wanted
    if wanted is None or not counts:
        return None
    # Counts of zero are usually left out, so "updated" alone means that none is ready.
    if counts.keys() == {"updated"}:
        counts["ready"] = 0
    return compare_counts(wanted, present or 0, counts)


def compare_counts(wanted: int, present: int, counts: dict[str, int]) -> Health:
    for word, count in counts.items():
        if count < wanted:
            return Health(State.PROGRESSING, f"{count} of {wanted} replicas are {word}.")
    if present > wanted:
        return Health(State.PROGRESSING, f"{present} replicas exist; scaling down to {wanted}.")
    return Health(State.READY, f"{wanted} of {wanted} replicas are ready." if wanted else "Scaled to zero.")


def parts(status: Json) -> Iterator[tuple[str, Json]]:
    """The mappings nested in a status, with their paths, nearest first. Records of the past are left out."""
    level, left = [("status", status)], MAX_PARTS
    for _ in range(MAX_DEPTH):
        below = []
        for path, parent in level:
            for name, value in parent.items():
                if not isinstance(value, dict | list) or _is_no_part(str(name).lower()):
                    continue
                for index, item in enumerate(value if isinstance(value, list) else [value]):
                    if isinstance(item, dict):
                        below.append((f"{path}.{name}" + ("" if item is value else f"[{index}]"), item))
                        yield below[-1]
                        if not (left := left - 1):
                            return
        level = below


def _is_no_part(name: str) -> bool:
    return name.endswith(("conditions", "history", "spec", "timestamps")) or name.startswith("previous")

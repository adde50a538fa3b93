"""What a Greeting's status should say. Pure."""

from collections.abc import Callable

from dashboard.resources.diff.fields import diff
from dashboard.resources.objects import Json, Resource, mappings
from dashboard.resources.writers import writers
from greetings import api
from greetings.plan import Outcome


def status_patch(greeting: Resource, outcome: Outcome, now: str, keeps: Callable[[str], bool]) -> Json:
    """The fields of status that differ from what `outcome` calls for. Empty means: write nothing.

    `keeps` says which fields the CRD stores. Wanting one that it prunes would never be satisfied.
    """
    owned = outcome.reason != "ConfigMapNotOwned"
    # After a failure the ConfigMap may still hold an earlier message, or may never have been made.
    had = owned and greeting.status.get("configMap") is not None
    wanted = {
        "ready": outcome.ready,
        "observedGeneration": greeting.generation,
        "configMap": api.config_map_name(greeting.name) if outcome.ready or had else None,
        "conditions": _conditions(greeting, outcome, now),
    }
    return {
        field: value
        for field, value in wanted.items()
        if value != greeting.status.get(field) and keeps(field)
    }


def fingerprint(greeting: Resource) -> int:
    """Changes with the controller's own part of status."""
    fields = [greeting.status.get(field) for field in ("ready", "observedGeneration", "configMap")]
    ours = [c for c in mappings(greeting.status.get("conditions")) if c.get("type") in ("Ready", "Stalled")]
    return hash(repr((fields, ours)))


def meddler(before: Resource, after: Resource, left_as: int | None) -> str:
    """Whose change the write from `before` to `after` undid. Empty if it was ordinary progress.

    `left_as` is the fingerprint that status had after the last run, if that is known. It reveals
    those who only removed fields, of whom managedFields keeps no trace.
    """
    if left_as == fingerprint(before) or (left_as is None and not before.status):
        return ""
    undone = diff({"status": after.status}, {"status": before.status})
    others = " and ".join(name for name in writers(before, undone) if name != api.CONTROLLER)
    return others or ("a writer that cannot be identified" if undone and left_as is not None else "")


def says_paused(greeting: Resource) -> bool:
    return any((c.type, c.reason) == ("Ready", "Paused") for c in greeting.conditions)


def _conditions(greeting: Resource, outcome: Outcome, now: str) -> list[Json]:
    """Conditions of other types stay as and where they are."""
    conditions = {
        condition.get("type"): condition for condition in mappings(greeting.status.get("conditions"))
    }

    def put(type_: str, status: bool) -> None:
        before = conditions.get(type_, {})
        since = before.get("lastTransitionTime") if before.get("status") == str(status) else None
        conditions[type_] = {
            "type": type_,
            "status": str(status),
            "reason": outcome.reason,
            "message": outcome.message,
            "observedGeneration": greeting.generation,
            "lastTransitionTime": since or now,
        }

    put("Ready", outcome.ready)
    if outcome.stalled:
        put("Stalled", True)
    else:
        conditions.pop("Stalled", None)
    return list(conditions.values())

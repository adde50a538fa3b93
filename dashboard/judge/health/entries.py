"""Lists with an entry for each parent or target, such as a route's `status.parents`."""

from typing import NamedTuple

from dashboard.judge.health.conditions import conditions_of
from dashboard.judge.health.fields import MAX_PARTS
from dashboard.judge.health.signs import Sign
from dashboard.resources.health import State
from dashboard.resources.objects import Json, Resource, mapping, mappings, text


class Entries(NamedTuple):
    leftovers: tuple[str, ...]
    """The paths of those that no controller will update again."""
    unanswered: list[Sign]


def read_entries(resource: Resource) -> Entries:
    leftovers: list[str] = []
    unanswered = []
    for name, value in resource.status.items():
        if type(value) is not list or name == "conditions":
            continue
        entries = mappings(value[:MAX_PARTS])
        key = next((key for entry in entries[:1] for key in entry if text(key).endswith("Ref")), "")
        if not key or not any("conditions" in each or "controllerName" in each for each in entries):
            continue
        asked = [_identity(ref, resource) for ref in mappings(resource.spec.get(f"{key}s"))[:MAX_PARTS]]
        refs = [_identity(mapping(entry.get(key)), resource) for entry in entries]
        stale = [_is_stale(entry, resource) for entry in entries]
        current = {ref for ref, is_stale in zip(refs, stale, strict=True) if not is_stale}
        kept = []
        for index, (entry, ref) in enumerate(zip(entries, refs, strict=True)):
            path = f"status.{name}[{index}]"
            if stale[index] and current and (ref in current or (asked and ref not in asked)):
                leftovers.append(path)
                continue
            kept.append(ref)
            if not entry.get("conditions"):
                unanswered.append(_silence(ref, path))
        if len(kept) < len(set(asked)):
            ref = next(ref for ref in asked if ref not in kept)
            unanswered.append(_silence(ref, f"spec.{key}s", f"status.{name}"))
    return Entries(tuple(leftovers), unanswered)


def _identity(ref: Json, resource: Resource) -> tuple[str, ...]:
    namespace = text(ref.get("namespace")) or resource.namespace
    return text(ref.get("name")), namespace, text(ref.get("sectionName")), str(ref.get("port"))


def _is_stale(entry: Json, resource: Resource) -> bool:
    claims = [each.observed_generation for each in conditions_of(entry) if each.observed_generation]
    return bool(claims) and max(claims) < (resource.generation or 0)


def _silence(ref: tuple[str, ...], *fields: str) -> Sign:
    return Sign(
        State.PROGRESSING, f"No controller has answered for {ref[0] or 'one of its entries'} yet.", fields
    )

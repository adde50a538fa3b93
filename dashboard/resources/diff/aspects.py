"""What a step from one state of an object to the next touched: spec, metadata or status."""

from enum import IntFlag

from dashboard.resources.diff.fields import FieldDiff, diff
from dashboard.resources.editable import LAST_APPLIED, desired_state
from dashboard.resources.objects import Json, Resource

# Bookkeeping that moves with every write, or never.
_UNSHOWN = ("resourceVersion", "generation", "managedFields", "uid", "name", "namespace", "creationTimestamp")


class Aspect(IntFlag):
    SPEC = 1
    METADATA = 2
    STATUS = 4

    @property
    def word(self) -> str:
        return str(self.name).lower()

    @property
    def combinations(self) -> list[int]:
        """Every stored value that includes this aspect."""
        return [flags for flags in range(2 ** len(Aspect)) if flags & self]


def part(resource: Resource, aspect: Aspect) -> Json:
    if aspect is Aspect.SPEC:
        return desired_state(resource.raw)
    if aspect is Aspect.STATUS:
        return {"status": resource.raw["status"]} if resource.raw.get("status") else {}
    metadata = {field: value for field, value in resource.metadata.items() if field not in _UNSHOWN}
    # That annotation repeats the manifest, whose changes are shown field by field already.
    annotations = {key: value for key, value in resource.annotations.items() if key != LAST_APPLIED}
    metadata = {field: value for field, value in (metadata | {"annotations": annotations}).items() if value}
    return {"metadata": metadata} if metadata else {}


def changes_by_aspect(old: Resource, new: Resource) -> dict[Aspect, list[FieldDiff]]:
    return {aspect: changes for aspect in Aspect if (changes := diff(part(old, aspect), part(new, aspect)))}


def touched(old: Resource, new: Resource) -> Aspect:
    found = Aspect(0)
    for aspect in Aspect:
        if part(old, aspect) != part(new, aspect):
            found |= aspect
    # A step that raised the generation counts as a spec change even if a later, unseen one undid it.
    if old.generation != new.generation and not found:
        found |= Aspect.SPEC
    return found

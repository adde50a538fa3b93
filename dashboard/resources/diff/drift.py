"""Where an object differs from its manifest, in the fields that the manifest sets."""

import json
from collections.abc import Iterator
from typing import Any

from dashboard.resources import paths
from dashboard.resources.diff.fields import ABSENT, FieldDiff, FieldPath, Item
from dashboard.resources.editable import LAST_APPLIED, desired_state, editable
from dashboard.resources.manifests.assigned import portable
from dashboard.resources.objects import Json, Resource, mapping, mappings, text
from dashboard.resources.quantities import quantity
from dashboard.resources.schema import Schema

# Lists without a key to which admission and controllers add.
_ADDED_TO = ("tolerations", "finalizers")


def differences(manifest: Resource, found: Resource, schema: Schema) -> list[FieldDiff]:
    """`old` is the manifest's value and `new` the cluster's. What only the cluster has is no difference."""
    # What was printed from a cluster holds what that cluster assigned.
    wanted = portable(manifest.raw)[0] if manifest.uid else editable(manifest.raw)
    wanted = paths.put(wanted, ("metadata", "namespace"), ABSENT)
    if "aggregationRule" in wanted:
        wanted.pop("rules", None)
    return list(_compare((), wanted, found.raw, schema))


def confirmed(
    changes: list[FieldDiff], applied: Resource, found: Resource, schema: Schema
) -> list[FieldDiff]:
    """Those that the server would really write. `applied` is what its dry run made of the manifest."""
    sides = (applied, found), (found, applied)
    real = {each.path for old, new in sides for each in _compare((), editable(old.raw), new.raw, schema)}
    return [
        each for each in changes if any(path[: len(each.path)] == each.path[: len(path)] for path in real)
    ]


def may_be_default(change: FieldDiff, found: Resource) -> bool:
    """Where the server cannot be asked: whether it may have dropped or filled in this empty value."""
    if change.old not in ("", 0) or change.path[0] != "spec":
        return False
    if (applied := _applied(found, {})) is None:
        return change.old == "" or change.removed
    return _lookup(applied, change.path) is not ABSENT and (
        change.old == "" or change.removed or _lookup(applied, change.path) == change.old
    )


def removals(manifest: Resource, found: Resource, schema: Schema) -> list[FieldDiff]:
    """What was applied last and is still there, although the manifest no longer has it."""
    applied = desired_state(_applied(found, manifest.raw) or {})
    dropped = (
        each
        for each in _compare((), applied, manifest.raw, schema)
        if each.new in (ABSENT, None) or _lost_items(each)
    )
    return [
        FieldDiff(each.path, ABSENT, each.old)
        for each in dropped
        if _lookup(found.raw, each.path) is not ABSENT
    ]


def _lost_items(change: FieldDiff) -> bool:
    return change.path[-1] in _ADDED_TO and isinstance(change.new, list)


def nearest_applier(found: Resource, manifest: Json) -> Json | None:
    """The entry of the server-side manager that has most in common with the manifest."""
    places = {path for path, _ in paths.walk(manifest)}

    def shared(entry: Json) -> int:
        fields = paths.walk(owned(found.raw, mapping(entry.get("fieldsV1"))))
        return sum(not places or path in places for path, _ in fields)

    entries = (each for each in found.managed_fields if each.get("operation") == "Apply")
    return max((each for each in entries if not each.get("subresource")), key=shared, default=None)


def _applied(found: Resource, manifest: Json) -> Json | None:
    """By the nearest server-side manager, or else by kubectl's note."""
    if entry := nearest_applier(found, manifest):
        return dict(owned(found.raw, mapping(entry.get("fieldsV1"))))
    try:
        return mapping(json.loads(found.annotations[LAST_APPLIED]))
    except (KeyError, ValueError, RecursionError):
        return None


def owned(value: Any, fields: Json) -> Any:
    """The part of a value that a tree of managedFields names."""
    if isinstance(value, dict) and fields.keys() - {"."}:
        return {
            key: owned(value.get(key, ""), mapping(below))
            for name, below in fields.items()
            if name != "." and (key := name[2:])
        }
    if isinstance(value, list) and (keyed := [name for name in fields if name.startswith("k:")]):
        items = (
            (next((each for each in value if _has(each, json.loads(name[2:]))), None), fields[name])
            for name in keyed
        )
        return [owned(item, mapping(below)) for item, below in items if item is not None]
    return value


def _lookup(value: Any, path: FieldPath) -> Any:
    for step in path:
        if isinstance(step, Item):
            value = next(
                (each for each in mappings(value) if str(each.get(step.key, "")) == step.value), ABSENT
            )
        else:
            value = paths.get(value, (step,))
    return value


def _compare(path: FieldPath, wanted: Any, found: Any, schema: Schema) -> Iterator[FieldDiff]:
    if isinstance(wanted, dict) and (isinstance(found, dict) or found in (ABSENT, None)):
        for key, value in wanted.items():
            present = mapping(found).get(key, ABSENT)
            if value is not None:
                yield from _compare((*path, key), value, present, schema.child(key))
    elif isinstance(wanted, list) and (isinstance(found, list) or found in (ABSENT, None)):
        yield from _compare_items(path, wanted, found, schema)
    elif not paths.same(wanted, found) and not _is_same_quantity(path, wanted, found, schema):
        yield FieldDiff(path, wanted, found)


def _compare_items(path: FieldPath, wanted: list[Any], found: Any, schema: Schema) -> Iterator[FieldDiff]:
    item_schema, left = schema.child(0), list(found) if isinstance(found, list) else []
    keys = schema.item_keys or (
        ["name"] if wanted and all(mapping(each).get("name") for each in wanted) else []
    )
    if keys and all(isinstance(each, dict) for each in wanted):
        for item in wanted:
            identity = {key: item[key] for key in keys if item.get(key)}
            place = next((at for at, each in enumerate(left) if _has(each, identity)), None)
            step = Item(keys[0], str(item.get(keys[0], "")))
            if place is None:
                yield FieldDiff((*path, step), item, ABSENT)
            else:
                yield from _compare((*path, step), item, left.pop(place), item_schema)
    elif path[-1] in _ADDED_TO:
        if any(all(any(_compare(path, item, each, item_schema)) for each in left) for item in wanted):
            yield FieldDiff(path, wanted, found)
    elif len(wanted) == len(left):
        for index, (item, each) in enumerate(zip(wanted, left, strict=True)):
            yield from _compare((*path, index), item, each, item_schema)
    else:
        yield FieldDiff(path, wanted, found)


def _has(item: Any, identity: Json) -> bool:
    return all(mapping(item).get(key) == value for key, value in identity.items())


def _is_same_quantity(path: FieldPath, wanted: Any, found: Any, schema: Schema) -> bool:
    is_quantity = (
        text(schema.raw.get("$ref")).endswith(".Quantity")
        or "KMGTPE" in text(schema.raw.get("pattern"))
        or path[-2:-1] in (("limits",), ("requests",))
    )
    return is_quantity and quantity(wanted) is not None and quantity(wanted) == quantity(found)

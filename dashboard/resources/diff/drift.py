"""Where an object differs from its manifest, in the fields that the manifest sets."""

from collections.abc import Iterator
from typing import Any

from dashboard.resources import paths
from dashboard.resources.diff.fields import ABSENT, FieldDiff, FieldPath, Item
from dashboard.resources.editable import editable
from dashboard.resources.manifests.assigned import portable
from dashboard.resources.objects import Json, Resource, mapping, text
from dashboard.resources.quantities import quantity
from dashboard.resources.schema import Schema

# A schema does not say which false or 0 a built-in kind leaves out, and which empty value it fills in.
_LEFT_OUT = {
    *("hostIPC", "hostNetwork", "hostPID", "stdin", "stdinOnce", "tty", "readOnly", "paused"),
    *("publishNotReadyAddresses", "unschedulable", "globalDefault"),
    *("hostPort", "initialDelaySeconds", "minReadySeconds"),
}
_FILLED_IN = {
    *("clusterIP", "nodePort", "targetPort", "healthCheckNodePort", "protocol", "type", "sessionAffinity"),
    *("imagePullPolicy", "dnsPolicy", "restartPolicy", "schedulerName", "nodeName", "serviceAccountName"),
    *("periodSeconds", "timeoutSeconds", "successThreshold", "failureThreshold"),
    *("volumeName", "caBundle", "apiGroup"),
}
# Lists without a key to which admission and controllers add.
_ADDED_TO = ("tolerations", "finalizers")


def differences(manifest: Resource, found: Resource, schema: Schema, built_in: bool) -> list[FieldDiff]:
    """`old` is the manifest's value and `new` the cluster's. What only the cluster has is no difference."""
    # What was printed from a cluster holds what that cluster assigned.
    wanted = portable(manifest.raw)[0] if manifest.uid else editable(manifest.raw)
    wanted = paths.put(wanted, ("metadata", "namespace"), ABSENT)
    if "aggregationRule" in wanted:
        wanted.pop("rules", None)
    return list(_compare((), wanted, found.raw, schema, built_in))


def _compare(path: FieldPath, wanted: Any, found: Any, schema: Schema, built_in: bool) -> Iterator[FieldDiff]:
    if isinstance(wanted, dict) and (isinstance(found, dict) or found in (ABSENT, None)):
        for key, value in wanted.items():
            present = mapping(found).get(key, ABSENT)
            if value is not None and not (built_in and not schema.is_map and _is_unset(key, value, present)):
                yield from _compare((*path, key), value, present, schema.child(key), built_in)
    elif isinstance(wanted, list) and (isinstance(found, list) or found in (ABSENT, None)):
        yield from _compare_items(path, wanted, found, schema, built_in)
    elif not paths.same(wanted, found) and not _is_same_quantity(path, wanted, found, schema):
        yield FieldDiff(path, wanted, found)


def _compare_items(
    path: FieldPath, wanted: list[Any], found: Any, schema: Schema, built_in: bool
) -> Iterator[FieldDiff]:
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
                yield from _compare((*path, step), item, left.pop(place), item_schema, built_in)
    elif path[-1] in _ADDED_TO:
        if any(
            all(any(_compare(path, item, each, item_schema, built_in)) for each in left) for item in wanted
        ):
            yield FieldDiff(path, wanted, found)
    elif len(wanted) == len(left):
        for index, (item, each) in enumerate(zip(wanted, left, strict=True)):
            yield from _compare((*path, index), item, each, item_schema, built_in)
    else:
        yield FieldDiff(path, wanted, found)


def _has(item: Any, identity: Json) -> bool:
    return all(mapping(item).get(key) == value for key, value in identity.items())


def _is_unset(key: str, value: Any, present: Any) -> bool:
    if value not in ("", 0):
        return False
    return key in _FILLED_IN or (present is ABSENT and (value == "" or key in _LEFT_OUT))


def _is_same_quantity(path: FieldPath, wanted: Any, found: Any, schema: Schema) -> bool:
    is_quantity = (
        text(schema.raw.get("$ref")).endswith(".Quantity")
        or "KMGTPE" in text(schema.raw.get("pattern"))
        or path[-2:-1] in (("limits",), ("requests",))
    )
    return is_quantity and quantity(wanted) is not None and quantity(wanted) == quantity(found)

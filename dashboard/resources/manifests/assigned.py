"""What a cluster assigns to an object. Export, import, Restore and Create again all go by this one rule.

A copy leaves those fields out, since another object would be refused for them or wait on them for ever.
A manifest that lacks them does not take them away from the object that has them.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from dashboard.resources.diff.fields import ABSENT, FieldDiff
from dashboard.resources.editable import desired_state, editable
from dashboard.resources.objects import Json, Resource, mapping, mappings
from dashboard.resources.paths import Path, get, put
from dashboard.resources.schema import Schema

_ANY_ITEM = "*"
_ANNOTATIONS = ("metadata", "annotations")
_JOB_LABELS = [
    prefix + name for prefix in ("", "batch.kubernetes.io/") for name in ("controller-uid", "job-name")
]
_ASSIGNED: dict[tuple[str, str], list[Path]] = {
    ("", "Service"): [
        ("spec", "clusterIP"),
        ("spec", "clusterIPs"),
        ("spec", "healthCheckNodePort"),
        ("spec", "ports", _ANY_ITEM, "nodePort"),
    ],
    ("", "Pod"): [("spec", "nodeName"), ("spec", "ephemeralContainers")],
    ("", "Node"): [("spec", "podCIDR"), ("spec", "podCIDRs")],
    ("", "PersistentVolume"): [
        ("spec", "claimRef", "uid"),
        ("spec", "claimRef", "resourceVersion"),
        (*_ANNOTATIONS, "pv.kubernetes.io/bound-by-controller"),
    ],
    ("", "PersistentVolumeClaim"): [
        ("spec", "volumeName"),
        (*_ANNOTATIONS, "pv.kubernetes.io/bind-completed"),
        (*_ANNOTATIONS, "pv.kubernetes.io/bound-by-controller"),
        (*_ANNOTATIONS, "volume.kubernetes.io/selected-node"),
        (*_ANNOTATIONS, "volume.kubernetes.io/storage-provisioner"),
        (*_ANNOTATIONS, "volume.beta.kubernetes.io/storage-provisioner"),
    ],
    ("apps", "Deployment"): [(*_ANNOTATIONS, "deployment.kubernetes.io/revision")],
    ("apps", "DaemonSet"): [(*_ANNOTATIONS, "deprecated.daemonset.template.generation")],
    ("batch", "Job"): [
        ("spec", "selector"),
        *(("metadata", "labels", label) for label in _JOB_LABELS),
        *(("spec", "template", "metadata", "labels", label) for label in _JOB_LABELS),
    ],
}
# The garbage collector deletes at once an object whose owner's uid it cannot find, and a finalizer
# whose controller does not know the copy would keep it for ever.
OWNERS: Path = ("metadata", "ownerReferences")
_FINALIZERS: Path = ("metadata", "finalizers")
# An autoscaler and `kubectl rollout restart` write these, and a manifest leaves them out on purpose.
_OPERATED: list[Path] = [
    ("spec", "replicas"),
    ("spec", "template", *_ANNOTATIONS, "kubectl.kubernetes.io/restartedAt"),
]
_CONTROL_PLANE = ("kube-controller-manager", "kube-scheduler")


def portable(original: Json) -> tuple[Json, list[FieldDiff]]:
    """The object as a new one that any cluster accepts, and the fields that this leaves out."""
    return _without(original, [OWNERS, _FINALIZERS, *_patterns(Resource(original))])


def without_owners(manifest: Json) -> tuple[Json, list[FieldDiff]]:
    """Like `portable`, for what a person wrote: all but the owners is their choice."""
    return _without(manifest, [OWNERS])


def _without(original: Json, patterns: list[Path]) -> tuple[Json, list[FieldDiff]]:
    value = editable(original)
    left_out = [FieldDiff(path, get(value, path), ABSENT) for each in patterns for path in _find(value, each)]
    for change in left_out:
        value = put(value, change.place, ABSENT)
    return editable(value), left_out


def with_assigned(current: Resource, desired: Json, schema: Schema) -> Json:
    """An earlier desired state with what the cluster has assigned to the object by now."""
    keeper = _Keeper(_patterns(current))
    filled: Json = keeper.fill((), desired, desired_state(current.raw), schema, None)
    return filled


def with_unmanaged(current: Resource, desired: Json, schema: Schema) -> tuple[Json, list[FieldDiff]]:
    """A manifest's desired state with all that is not a manifest's to remove, and the fields so kept.

    Beyond the table, that is what no client has written: admission's additions, such as a default class.
    """
    entries = [entry for entry in current.managed_fields if entry.get("subresource") != "status"]
    # An entry names its fields as its own version of the API does.
    known = entries and all(entry.get("apiVersion") == current.api_version for entry in entries)
    owned = [mapping(each.get("fieldsV1")) for each in entries if each.get("manager") not in _CONTROL_PLANE]
    keeper = _Keeper([*_patterns(current), *_OPERATED])
    return keeper.fill((), desired, desired_state(current.raw), schema, owned if known else None), keeper.kept


def _patterns(resource: Resource) -> list[Path]:
    # A headless Service and a Job's own selector are people's choices.
    if resource.spec.get("clusterIP") == "None" or resource.spec.get("manualSelector"):
        return []
    return _ASSIGNED.get((resource.group, resource.kind), [])


def _find(value: Any, pattern: Path, path: Path = ()) -> Iterator[Path]:
    if not pattern:
        yield from () if value in (ABSENT, None, "", []) else (path,)
    elif pattern[0] == _ANY_ITEM:
        for index, item in enumerate(value if isinstance(value, list) else ()):
            yield from _find(item, pattern[1:], (*path, index))
    else:
        yield from _find(get(value, pattern[:1]), pattern[1:], (*path, pattern[0]))


Owned = list[Json] | None
"""What clients' managedFields hold for one place. Empty if no client wrote it, and None if one wrote all."""


@dataclass(slots=True)
class _Keeper:
    patterns: list[Path]
    kept: list[FieldDiff] = field(default_factory=list)

    def fill(self, path: Path, given: Any, present: Any, schema: Schema, owned: Owned) -> Any:
        if isinstance(given, list) and isinstance(present, list):
            return self._fill_items(path, given, present, schema, owned)
        if not isinstance(given, dict) or not isinstance(present, dict):
            return given
        # The defaults of one type, such as a rolling update's, are wrong for another.
        retyped = given.get("type", present.get("type")) != present.get("type")
        filled = dict(given)
        for key, value in present.items():
            below = _owned_below(owned, f"f:{key}", schema.child(key))
            if key in given:
                filled[key] = self.fill((*path, key), given[key], value, schema.child(key), below)
            elif _is_unwritten(below, value) and not retyped:
                filled[key] = self._keep((*path, key), value)
            else:
                for inner in self._listed((*path, key), value):
                    filled = put(filled, (key, *inner), self._keep((*path, key, *inner), get(value, inner)))
        return filled

    def _fill_items(
        self, path: Path, given: list[Any], present: list[Any], schema: Schema, owned: Owned
    ) -> list[Any]:
        keys, filled, unmatched = schema.item_keys, list(given), list(range(len(given)))
        if not keys or mappings(given) != given:
            return given
        fields = (
            None if owned is None else [{_item_name(name): item for name, item in o.items()} for o in owned]
        )
        for item in mappings(present):
            name = _item_name("k:" + json.dumps({key: item[key] for key in keys if key in item}))
            below = _owned_below(fields, name, schema.child(0))
            # A key that has a default, such as a port's protocol, may be absent from the manifest.
            index = next((at for at in unmatched if _is_same_item(given[at], item, keys)), None)
            if index is not None:
                unmatched.remove(index)
                filled[index] = self.fill((*path, index), given[index], item, schema.child(0), below)
            elif below == []:
                filled.append(self._keep((*path, len(filled)), item))
        return filled

    def _listed(self, path: Path, value: Any) -> Iterator[Path]:
        """The places within an absent value that the patterns name. A list that is absent stays so."""
        shape = tuple(_ANY_ITEM if isinstance(step, int) else step for step in path)
        for pattern in self.patterns:
            if pattern[: len(shape)] == shape and _ANY_ITEM not in pattern[len(shape) :]:
                yield from _find(value, pattern[len(shape) :])

    def _keep(self, path: Path, value: Any) -> Any:
        self.kept.append(FieldDiff(path, ABSENT, value))
        return value


def _owned_below(owned: Owned, name: str, schema: Schema) -> Owned:
    if owned is None:
        return None
    below = [mapping(fields[name]) for fields in owned if name in fields]
    # An entry without parts owns its value whole, unless that is a structure that was written empty.
    is_structure = schema.properties and schema.raw.get("x-kubernetes-map-type") != "atomic"
    return None if {} in below and not is_structure else below


def _is_unwritten(owned: Owned, value: Any) -> bool:
    """Whether no client wrote a value. Go always sends `resources`, but not what admission adds to it."""
    return owned == [] or (owned == [{}] and not {"limits", "requests"}.isdisjoint(mapping(value)))


def _item_name(name: str) -> str:
    return json.dumps(json.loads(name[2:]), sort_keys=True) if name.startswith("k:") else name


def _is_same_item(given: Json, present: Json, keys: list[str]) -> bool:
    named = [key for key in keys if key in given]
    return bool(named) and all(given[key] == present.get(key) for key in named)

"""The part of an object that people write."""

import hashlib
import json

from dashboard.resources.objects import Json, mapping

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_SERVER_METADATA = frozenset(
    {
        "creationTimestamp",
        "deletionGracePeriodSeconds",
        "deletionTimestamp",
        "generation",
        "managedFields",
        "resourceVersion",
        "selfLink",
        "uid",
    }
)
_MAPS = ("labels", "annotations")
HEADER = ("apiVersion", "kind", "metadata")


def desired_state(raw: Json) -> Json:
    """`spec`, or for a kind without one, such as ConfigMap, the fields that stand in for it."""
    return {
        key: value for key, value in raw.items() if key not in ("apiVersion", "kind", "metadata", "status")
    }


def edit_digest(raw: Json) -> str:
    """A hash of what people edit, which a status write leaves as it is."""
    edited = [mapping(raw.get("metadata")).get("uid"), editable(raw)]
    return hashlib.sha256(json.dumps(edited, sort_keys=True).encode()).hexdigest()[:16]


def editable(raw: Json) -> Json:
    """The object without status and without what the server and kubectl keep in its metadata."""
    metadata = {
        key: value for key, value in mapping(raw.get("metadata")).items() if key not in _SERVER_METADATA
    }
    if isinstance(annotations := metadata.get("annotations"), dict):
        metadata["annotations"] = {key: value for key, value in annotations.items() if key != LAST_APPLIED}
    for key in _MAPS:
        if metadata.get(key) in ({}, None):
            metadata.pop(key, None)
    metadata = {key: metadata[key] for key in ("name", "namespace", *_MAPS) if key in metadata} | metadata
    return {key: raw[key] for key in HEADER if key in raw} | {"metadata": metadata} | desired_state(raw)


def mergeable(value: Json) -> Json:
    """The editable part with labels and annotations always present, so removing the last removes only it."""
    return value | {"metadata": {key: {} for key in _MAPS} | mapping(value.get("metadata"))}

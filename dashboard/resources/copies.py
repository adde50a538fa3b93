"""What of an object travels to another cluster, and what a manifest changes when it arrives."""

import json
from dataclasses import asdict, dataclass

from dashboard.resources.changes import ABSENT
from dashboard.resources.editable import desired_state, editable, reborn
from dashboard.resources.merge import merge_patch
from dashboard.resources.objects import Json, Key, Resource, integer, mapping, text
from dashboard.resources.paths import Path, get, put

COPIED_FROM = "greetings-dashboard/copied-from"

_ORIGIN = ("metadata", "annotations", COPIED_FROM)
_JOB_UIDS = ("controller-uid", "batch.kubernetes.io/controller-uid")
# What a cluster assigns outside status. Another cluster refuses it, or waits for it for ever.
_ASSIGNED: dict[tuple[str, str], list[Path]] = {
    ("", "Service"): [("spec", "clusterIP"), ("spec", "clusterIPs")],
    ("", "Pod"): [("spec", "nodeName")],
    ("", "PersistentVolumeClaim"): [
        ("spec", "volumeName"),
        ("metadata", "annotations", "pv.kubernetes.io/bind-completed"),
        ("metadata", "annotations", "pv.kubernetes.io/bound-by-controller"),
        ("metadata", "annotations", "volume.kubernetes.io/selected-node"),
    ],
    ("apps", "Deployment"): [("metadata", "annotations", "deployment.kubernetes.io/revision")],
    ("batch", "Job"): [
        ("spec", "selector"),
        *(("metadata", "labels", label) for label in _JOB_UIDS),
        *(("spec", "template", "metadata", "labels", label) for label in _JOB_UIDS),
    ],
}


@dataclass(frozen=True, slots=True)
class Origin:
    """The object that a copy was made of. kubectl's output does not name its cluster."""

    cluster: str
    namespace: str
    name: str
    uid: str
    generation: int | None

    @classmethod
    def of(cls, original: Resource, cluster: str = "") -> "Origin":
        return cls(cluster, original.namespace, original.name, original.uid, original.generation)

    @classmethod
    def noted_on(cls, copy: Resource) -> "Origin | None":
        try:
            noted = mapping(json.loads(copy.annotations.get(COPIED_FROM, "")))
        except (ValueError, RecursionError):
            return None
        cluster, namespace, name, uid = (text(noted.get(f)) for f in ("cluster", "namespace", "name", "uid"))
        # An export that kubectl applies where it came from is no copy.
        if not name or (uid and uid == copy.uid):
            return None
        return cls(cluster, namespace, name, uid, integer(noted.get("generation")))

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)

    def __str__(self) -> str:
        return json.dumps({name: value for name, value in asdict(self).items() if value}, ensure_ascii=False)


def exported(original: Resource, cluster: str = "") -> Json:
    """The object as a manifest that any cluster accepts."""
    value = reborn(original.raw)
    for path in _assigned(original):
        value = put(value, path, ABSENT)
    return editable(put(value, _ORIGIN, str(Origin.of(original, cluster))))


def wanted(manifest: Resource) -> Json:
    """What a manifest asks for. One with a uid was read from a cluster, and is cleaned like an export."""
    if manifest.uid:
        return exported(manifest)
    # The garbage collector deletes at once an object whose owner's uid it cannot find.
    value: Json = put(editable(manifest.raw), ("metadata", "ownerReferences"), ABSENT)
    return value


def patch_for(current: Resource, body: Json) -> Json:
    """Makes spec that of `body`, and adds its labels, annotations and finalizers to those that are there."""
    for path in _assigned(current):
        if get(body, path) is ABSENT:
            body = put(body, path, get(current.raw, path))
    new = Resource(body)
    origin = Origin.noted_on(new)
    if origin and origin.uid == current.uid:
        new = Resource(put(body, _ORIGIN, ABSENT))
    metadata: Json = {}
    for field in ("labels", "annotations"):
        before = mapping(current.metadata.get(field))
        if changed := merge_patch(before, before | mapping(new.metadata.get(field))):
            metadata[field] = changed
    if added := [name for name in new.finalizers if name not in current.finalizers]:
        metadata["finalizers"] = current.finalizers + added
    patch = merge_patch(desired_state(current.raw), desired_state(body))
    return patch | ({"metadata": metadata} if metadata else {})


def content(raw: Json) -> Json:
    """What a plan compares. Where a copy came from is never by itself a reason to write."""
    value = editable(put(raw, _ORIGIN, ABSENT))
    metadata = {key: item for key, item in value["metadata"].items() if key not in ("name", "namespace")}
    return desired_state(value) | ({"metadata": metadata} if metadata else {})


def _assigned(resource: Resource) -> list[Path]:
    # A headless Service and a Job's own selector are people's choices.
    if resource.spec.get("clusterIP") == "None" or resource.spec.get("manualSelector"):
        return []
    return _ASSIGNED.get((resource.group, resource.kind), [])

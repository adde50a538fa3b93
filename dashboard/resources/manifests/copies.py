"""What of an object travels to another cluster, and what a manifest changes when it arrives."""

import hashlib
import json
from dataclasses import asdict, dataclass

from dashboard.resources.diff.fields import ABSENT, FieldDiff
from dashboard.resources.editable import HEADER, desired_state, editable
from dashboard.resources.manifests import assigned
from dashboard.resources.objects import Json, Key, Resource, integer, mapping, shorten, text
from dashboard.resources.paths import put
from dashboard.resources.schema import Schema

COPIED_FROM = "greetings-dashboard/copied-from"

_ORIGIN = ("metadata", "annotations", COPIED_FROM)


@dataclass(frozen=True, slots=True)
class Origin:
    """The object that a copy was made of. kubectl's output does not name its cluster."""

    cluster: str
    namespace: str
    name: str
    uid: str
    generation: int | None
    version: int | None = None
    """The resourceVersion, for a kind that has no generation."""
    metadata: str = ""
    """A digest of its labels and annotations, which change without a new generation."""
    controller: str = ""
    """The owner that made it, as Kind/name."""

    @classmethod
    def of(cls, original: Resource, cluster: str = "") -> "Origin":
        version = None if original.generation else original.version or None
        place = cluster, original.namespace, original.name, original.uid
        return cls(*place, original.generation, version, _metadata_digest(original), _controller(original))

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
        generation, version = integer(noted.get("generation")), integer(noted.get("version"))
        metadata, controller = text(noted.get("metadata")), text(noted.get("controller"))
        return cls(cluster, namespace, name, uid, generation, version, metadata, controller)

    def is_still(self, original: Resource) -> bool | None:
        """Whether the original is as it was copied. None if a note without a digest cannot tell."""
        if (original.uid, original.generation) != (self.uid, self.generation):
            return False
        if self.version is not None:
            return original.version == self.version
        return _metadata_digest(original) == self.metadata if self.metadata else None

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)

    @property
    def shown(self) -> str:
        return shorten(str(self.key), 320)

    def __str__(self) -> str:
        return json.dumps({name: value for name, value in asdict(self).items() if value}, ensure_ascii=False)


def _metadata_digest(original: Resource) -> str:
    """A digest of labels and annotations, too short to confirm a guess at an annotation's value."""
    metadata = mapping(content(assigned.portable(original.raw)[0]).get("metadata"))
    return hashlib.sha256(json.dumps(metadata, sort_keys=True).encode()).hexdigest()[:4]


def _controller(resource: Resource) -> str:
    owners = (owner for owner in resource.owners if owner.get("controller"))
    return next((f"{text(owner.get('kind'))}/{text(owner.get('name'))}" for owner in owners), "")


def controller_of(manifest: Resource) -> str:
    """The owner that makes this object, as Kind/name. An export has no owners, and names it in its note."""
    origin = None if manifest.uid else Origin.noted_on(manifest)
    return _controller(manifest) or (origin.controller if origin else "")


def exported(original: Resource, cluster: str = "") -> tuple[Json, list[FieldDiff]]:
    """The object as a manifest that any cluster accepts, and the fields that this leaves out."""
    value, left_out = assigned.portable(original.raw)
    return editable(put(value, _ORIGIN, str(Origin.of(original, cluster)))), left_out


def wanted(manifest: Resource) -> tuple[Json, list[FieldDiff]]:
    """What a manifest asks for. One with a uid was read from a cluster, and is cleaned like an export."""
    return exported(manifest) if manifest.uid else assigned.without_owners(manifest.raw)


def applied(current: Resource, body: Json, schema: Schema) -> tuple[Json, list[FieldDiff]]:
    """The object with the spec of `body`, and with its labels, annotations and finalizers added.

    Also the fields that stay although `body` lacks them.
    """
    origin = Origin.noted_on(Resource(body))
    new = Resource(put(body, _ORIGIN, ABSENT) if origin and origin.uid == current.uid else body)
    metadata = dict(current.metadata)
    for field in ("labels", "annotations"):
        metadata[field] = mapping(metadata.get(field)) | mapping(new.metadata.get(field))
    if added := [name for name in new.finalizers if name not in current.finalizers]:
        metadata["finalizers"] = current.finalizers + added
    desired, kept = assigned.with_unmanaged(current, desired_state(body), schema)
    return {key: current.raw[key] for key in HEADER} | {"metadata": metadata} | desired, kept


def content(raw: Json, with_origin: bool = False) -> Json:
    """What a plan compares. Where a copy came from is never by itself a reason to write."""
    value = editable(raw if with_origin else put(raw, _ORIGIN, ABSENT))
    metadata = {key: item for key, item in value["metadata"].items() if key not in ("name", "namespace")}
    return desired_state(value) | ({"metadata": metadata} if metadata else {})

"""All that is known of a Secret: that it exists, the names of its keys, and when they were written."""

from dashboard.resources import refs
from dashboard.resources.objects import Json, Resource, dig, mapping, mappings, text

_FIELDS = ("f:data", "f:stringData")
_ACCOUNT = "kubernetes.io/service-account.name"


def outline(raw: Json) -> Json:
    """A Secret or its PartialObjectMetadata, without values and without annotations, which can repeat them.

    In place of its value each key has the time of its manager's last write, which may have been to another
    of that manager's fields. There is no `data` if managedFields do not tell the keys.
    """
    metadata = {name: value for name, value in mapping(raw.get("metadata")).items() if name != "annotations"}
    found: Json = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
    if not (entries := mappings(metadata.get("managedFields"))):
        return found
    written: dict[str, str] = {}
    for field in _FIELDS:
        # A second owner has applied the value that was there, so the earliest one dates it.
        owned: dict[str, str] = {}
        for entry in sorted(entries, key=lambda each: text(each.get("time")), reverse=True):
            owned |= dict.fromkeys(mapping(dig(entry, "fieldsV1", field)), text(entry.get("time")))
        written |= {key: max(time, written.get(key, "")) for key, time in owned.items() if key != "."}
    metadata["managedFields"] = [_as_data(entry) for entry in entries]
    return found | {"data": {key[2:]: f"written {time}".strip() for key, time in sorted(written.items())}}


def is_bookkeeping(resource: Resource) -> bool:
    """Whether it is Helm's record of a release, or a ServiceAccount's token. Metadata lacks the `type`."""
    if refs.Ref.of(resource).type != refs.SECRET:
        return False
    return resource.name.startswith("sh.helm.release.v1.") or any(
        f"f:{_ACCOUNT}" in mapping(dig(entry, "fieldsV1", "f:metadata", "f:annotations"))
        for entry in resource.managed_fields
    )


def _as_data(entry: Json) -> Json:
    """Server-side apply records keys under `stringData`, although they are stored under `data`."""
    fields = dict(mapping(entry.get("fieldsV1")))
    if not (keys := mapping(fields.pop("f:stringData", None))):
        return entry
    return entry | {"fieldsV1": fields | {"f:data": mapping(fields.get("f:data")) | keys}}

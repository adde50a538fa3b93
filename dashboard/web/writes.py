"""The only way in which pages write to the cluster. Status is never among what they send."""

from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.resources.objects import Json, Key, Resource, mapping
from dashboard.web.visit import Visit


async def create(visit: Visit, kind: Kind, body: Json, dry_run: bool = False) -> Resource:
    key = Resource(body).key
    await _authorize(visit, "create", kind, Key(key.namespace, ""))
    answer = await visit.cluster.client.create(
        kind.path(key.namespace), _without_status(body), _options(dry_run)
    )
    return await _arrived(visit, kind, Resource(answer), dry_run)


async def patch(
    visit: Visit, kind: Kind, current: Resource, merge_patch: Json, dry_run: bool = False
) -> Resource:
    """Fails with 409 unless `current` is still the object's state."""
    await _authorize(visit, "patch", kind, current.key)
    metadata = mapping(merge_patch.get("metadata")) | {"resourceVersion": str(current.version)}
    body = _without_status(merge_patch) | {"metadata": metadata}
    answer = await visit.cluster.client.patch(kind.path(*current.key), body, _options(dry_run))
    return await _arrived(visit, kind, Resource(answer), dry_run)


async def delete(visit: Visit, kind: Kind, current: Resource) -> Resource:
    """Fails with 409 if another object has taken the name."""
    await _authorize(visit, "delete", kind, current.key)
    options = {"preconditions": {"uid": current.uid}, "propagationPolicy": "Background"}
    await visit.cluster.client.delete(kind.path(*current.key), options)
    await visit.shown(kind.name).catch_up(
        current.key, lambda entry: entry is None or entry.uid != current.uid or entry.load().deleting
    )
    return current


async def _authorize(visit: Visit, verb: str, kind: Kind, key: Key) -> None:
    if obstacle := await visit.obstacle(verb, kind, *key, fresh=True):
        raise ApiError(403, "Forbidden", obstacle)
    if kind.namespaced and not key.namespace:
        raise ApiError(422, "Invalid", f"A {kind.kind} needs a namespace.")
    if not visit.covers(key.namespace):
        raise ApiError(403, "Forbidden", f"This dashboard does not watch the namespace {key.namespace}.")


def _without_status(body: Json) -> Json:
    # Where a CRD has no status subresource, the server would store it.
    return {field: value for field, value in body.items() if field != "status"}


def _options(dry_run: bool) -> dict[str, str]:
    return {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})


async def _arrived(visit: Visit, kind: Kind, written: Resource, dry_run: bool) -> Resource:
    if not dry_run:
        await visit.shown(kind.name).catch_up(
            written.key, lambda entry: bool(entry and entry.version >= written.version)
        )
    return written

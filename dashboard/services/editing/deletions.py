"""Deleting many objects at once, and what a deletion breaks or loses for good."""

from typing import NamedTuple

from dashboard.cluster import batches
from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.history import policy
from dashboard.resources.editable import editable
from dashboard.resources.objects import Resource
from dashboard.resources.privacy.redaction import gaps
from dashboard.resources.wording import enumeration
from dashboard.services.caller import Caller
from dashboard.services.editing import predictions, writes

_OVERTAKEN = {404: "It is gone already.", 409: "A new object has taken its name, and stays."}


class Deletion(NamedTuple):
    resource: Resource
    obstacle: str
    """Why it is not deleted."""


def loss(kind: Kind, resource: Resource) -> str:
    """What Create again could not bring back, as a sentence; empty if it has everything."""
    if not policy.is_recorded(kind.name):
        return f"History does not record {kind.title}, so it cannot be created again from here."
    stored, present = editable(policy.redacted(kind.name, resource).raw), editable(resource.raw)
    if not (fields := [gap.field for gap in gaps(stored, present)]):
        return ""
    return f"History does not hold {enumeration(fields)}, so Create again cannot bring that back."


async def predicted(caller: Caller, resources: list[Resource]) -> predictions.Predicted:
    return await predictions.predict(caller, (predictions.step_of(each, None) for each in resources))


async def delete_all(caller: Caller, kind: Kind, entries: list[Entry], dry_run: bool) -> list[Deletion]:
    async def delete(entry: Entry) -> Deletion:
        resource = entry.load()
        if dry_run:
            return Deletion(resource, await caller.obstacle("delete", kind, *resource.key))
        try:
            await writes.delete(caller, kind, resource)
        except ApiError as error:
            return Deletion(resource, _OVERTAKEN.get(error.status, error.message))
        return Deletion(resource, "")

    caller.begin_batch()
    return await batches.each(delete, entries)

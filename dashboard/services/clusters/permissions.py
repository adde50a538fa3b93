"""Where a person may use which verb."""

from dashboard.access.authz.rights import Scope
from dashboard.cluster.kinds import EVENTS, Kind
from dashboard.services.caller import Caller
from dashboard.services.errors import Refusal

READS = ("list", "get")
WRITES = ("create", "patch", "delete")


async def by_kind(caller: Caller) -> list[tuple[Kind, list[Scope]]]:
    """Where each verb is allowed, in the order of READS and, for an editable kind, WRITES."""
    rows = []
    for kind in (*(watch.presumed_kind for watch in caller.cluster.shown()), EVENTS):
        verbs = READS + WRITES if caller.cluster.is_editable(kind.name) else READS
        rows.append((kind, [await caller.rights.scope(kind, verb) for verb in verbs]))
    return rows


async def namespace_to_create_in(caller: Caller, kind: Kind, wanted: str) -> str:
    """`wanted`, or without it one in which the person may create. Refuses if they may not."""
    namespace = wanted if kind.namespaced else ""
    if kind.namespaced and not wanted:
        namespace = min(
            await caller.rights.scope(kind, "create") or caller.cluster.kube.namespaces or ["default"]
        )
    if obstacle := await caller.obstacle("create", kind, namespace):
        raise Refusal(403, "Not allowed", obstacle)
    return namespace

"""“Copy to…” posts the names of objects to the import page of the cluster that they are to go to."""

from dashboard.cluster import batches
from dashboard.resources.manifests import ManifestError
from dashboard.resources.objects import Key
from dashboard.services.caller import Caller
from dashboard.services.clusters.comparisons import ROWS
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.editing import exports


def copy_token(cluster: ServedCluster, kind: str, key: Key) -> str:
    return "/".join((cluster.slug, kind, *key))


async def manifests_of(caller: Caller, tokens: str) -> str:
    """Each is an export from its own cluster, which asks for the person's rights and is audited there."""
    named = [token.split("/") for token in dict.fromkeys(tokens.split())]
    if not 0 < len(named) <= ROWS or any(len(parts) != 4 or not parts[3] for parts in named):
        raise ManifestError(f"A copy takes 1 to {ROWS} objects, each as cluster/kind/namespace/name.")

    async def export(parts: list[str]) -> str:
        slug, kind, namespace, name = parts
        return await exports.document_of(caller.at(caller.named(slug)), kind, Key(namespace, name))

    return "".join(await batches.each(export, named))

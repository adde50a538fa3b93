"""How the dashboard itself is doing: the cluster, the Lease, each watch and the database."""

from dataclasses import dataclass
from typing import Any

from django.db import DatabaseError, connection

from dashboard import __version__
from dashboard.access.authz.rights import Scope
from dashboard.cluster.cache.informer import Informer
from dashboard.config.threads import in_thread
from dashboard.services.caller import Caller, Visible
from dashboard.services.clusters.served import ServedCluster


@dataclass(frozen=True)
class SystemReader:
    cluster: ServedCluster
    visible: Visible
    superuser: bool

    async def read(self) -> dict[str, Any]:
        cluster, recorder = self.cluster, self.cluster.recorder
        leases = [
            {
                "name": f"{election.namespace}/{election.name}" if self.superuser else election.name,
                "holder": election.holder,
                "since": election.held_since,
                "ours": election.leading,
                "error": election.error,
            }
            for election in cluster.kube.elections.values()
        ]
        return {
            "name": cluster.name,
            "server": cluster.target.server,
            "context": cluster.target.context,
            "kubernetes": cluster.kube.version,
            "error": cluster.kube.error,
            "version": __version__,
            "role": cluster.role,
            "database": await in_thread(_database),
            "waiting": len(recorder.buffer) if recorder.problem else 0,
            "lost": recorder.buffer.lost,
            "leases": leases,
            "watches": self._watches(),
        }

    def _watches(self) -> list[dict[str, Any]]:
        rows = []
        for watch, scope in self.visible:
            if watch.kind is None:
                rows.append(
                    {"name": watch.name, "phase": "No CRD" if self.cluster.kube.discovered else "Loading"}
                )
            rows += _rows(watch.name, watch.objects, scope) + _rows(
                f"events of {watch.name}", watch.events, scope
            )
            for controller in self.cluster.controllers:
                if controller.watch is watch:
                    for kind, informer in controller.owned.items():
                        rows += _rows(f"{kind.name} of {watch.name}", informer, scope)
        return rows


async def open_system(caller: Caller) -> SystemReader:
    return SystemReader(caller.cluster, await caller.visible(), caller.user.is_superuser)


def _rows(name: str, informer: Informer[Any], scope: Scope) -> list[dict[str, Any]]:
    return [
        {"name": name, "namespace": namespace, **vars(reflector.state)}
        for namespace, reflector in informer.reflectors.items()
        if not namespace or scope is None or namespace in scope
    ]


def _database() -> str:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
        return f"{connection.display_name} {'.'.join(map(str, connection.get_database_version()))}"
    except DatabaseError:
        return f"{connection.display_name}, which cannot be reached"

"""What one serving process holds."""

import asyncio
from typing import Generic, TypeVar

from dashboard.cluster.signal import Signal
from dashboard.runtime.cluster import Role, RunningCluster

C = TypeVar("C", bound=RunningCluster)


class Process(Generic[C]):
    """The clusters of this process. It has none until the server's event loop runs."""

    def __init__(self, role: Role) -> None:
        self.role = role
        self.clusters: list[C] = []
        self.cluster_added: Signal[[C]] = Signal()
        """Sent before any of the cluster's tasks has run, so a listener misses nothing."""

    @property
    def first(self) -> C:
        return self.clusters[0]

    def add(self, cluster: C) -> None:
        self.clusters.append(cluster)
        cluster.peers = self.clusters
        self.cluster_added.send(cluster)
        cluster.start()

    async def stop_controllers(self) -> None:
        """Hands the Leases over. Requests in flight still need the clients and the watches."""
        await asyncio.gather(
            *(cluster.kube.tasks.stop(each.name) for cluster in self.clusters for each in cluster.controllers)
        )

    async def stop(self) -> None:
        await asyncio.gather(*(cluster.kube.stop() for cluster in self.clusters))

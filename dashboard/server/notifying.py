"""Gives each cluster of a process with pages its notifier."""

from dashboard import config
from dashboard.notify import sending
from dashboard.notify.notifier import Notifier
from dashboard.runtime.process import Process
from dashboard.server import serving
from dashboard.services.clusters.served import ServedCluster


def attach(process: Process[ServedCluster]) -> list[Notifier]:
    """Refuses a bad URL at once. The list fills as the clusters are added."""
    sending.check(config.current().notify)
    notifiers: list[Notifier] = []

    def add(cluster: ServedCluster) -> None:
        notifiers.append(Notifier(cluster, serving.last_address))
        notifiers[-1].start()

    process.cluster_added.connect(add)
    return notifiers

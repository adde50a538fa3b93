"""What every role knows: its watches and the Leases."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from dashboard.cluster.cache.informer import Informer
from dashboard.cluster.cache.reflector import Phase
from dashboard.cluster.kinds import EVENTS
from dashboard.runtime.cluster import RunningCluster

_MISSING = "Missing"


class ClusterMetrics(Collector):
    def __init__(self, cluster: RunningCluster) -> None:
        self._cluster = cluster

    def collect(self) -> Iterator[Metric]:
        cluster = self._cluster
        watches = GaugeMetricFamily(
            "greetings_dashboard_watches", "Watches in each phase.", labels=["kind", "resource", "phase"]
        )
        restarts = CounterMetricFamily(
            "greetings_dashboard_watch_restarts_total",
            "Watches that ended before their time and were started again.",
            labels=["kind", "resource"],
        )
        for labels, informers in self._informers().items():
            states = [each.state for informer in informers for each in informer.reflectors.values()]
            unwatched = _MISSING if cluster.kube.discovered else Phase.LOADING
            phases = Counter([str(state.phase) for state in states] or [unwatched])
            for phase in (*Phase, _MISSING):
                watches.add_metric([*labels, phase], phases[phase])
            restarts.add_metric(labels, sum(state.restarts for state in states))
        held = GaugeMetricFamily(
            "greetings_dashboard_lease_held",
            "Whether any process is seen to hold the Lease.",
            labels=["name"],
        )
        for name, election in cluster.kube.elections.items():
            held.add_metric([name], bool(election.holder))
        yield from (watches, restarts, held)

    def _informers(self) -> dict[tuple[str, str], list[Informer[Any]]]:
        """The informers, by the kind that they serve and the resource that they follow."""
        found: dict[tuple[str, str], list[Informer[Any]]] = {}
        for name, watch in self._cluster.kube.watches.items():
            found[name, name] = [watch.objects]
            if self._cluster.shows(name):
                found.setdefault((name, EVENTS.name), []).append(watch.events)
        for controller in self._cluster.controllers:
            for kind, informer in controller.owned.items():
                found.setdefault((controller.watches, kind.name), []).append(informer)
        return found

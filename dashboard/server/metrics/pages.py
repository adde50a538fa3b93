"""What only a process with pages knows: health and history."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client import Counter as CounterMetric
from prometheus_client import Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from dashboard.history.changes.verdicts import Move
from dashboard.judge.model import Verdict
from dashboard.resources.health import State
from dashboard.services.clusters.served import ServedCluster

# A ConfigMap takes milliseconds, a rollout minutes and a cloud database half an hour.
_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600)
# A controller that fails everywhere must not make a scrape slow, nor raise thousands of alerts.
MAX_NAMESPACES = 100


class PageMetrics(Collector):
    def __init__(self, cluster: ServedCluster) -> None:
        self._cluster = cluster
        self._recorder = cluster.recorder
        self._to_ready = Histogram(
            "greetings_dashboard_time_to_ready_seconds",
            "From seeing a new generation to seeing it Ready.",
            ["kind"],
            buckets=_BUCKETS,
            registry=None,
        )
        self._verdicts = CounterMetric(
            "greetings_dashboard_changes_total",
            "Verdicts on changed objects, counted by the replica that stored them.",
            ["kind", "verdict"],
            registry=None,
        )
        self._to_effect = Histogram(
            "greetings_dashboard_time_to_effect_seconds",
            "From seeing a change to seeing it take effect.",
            ["kind"],
            buckets=_BUCKETS,
            registry=None,
        )
        self._recorder.verdict_moved.connect(self._count)
        self._recorder.became_ready.connect(
            lambda kind, seconds: self._to_ready.labels(kind).observe(seconds)
        )

    def collect(self) -> Iterator[Metric]:
        for watch in self._cluster.shown():
            self._to_ready.labels(watch.name)  # rate() misses the first step of a series that starts above 0
            for verdict in (Verdict.EFFECTIVE, Verdict.FAILED, Verdict.HELD, Verdict.UNVERIFIED):
                self._verdicts.labels(watch.name, verdict)
        for metric in (self._to_ready, self._verdicts, self._to_effect):
            yield from metric.collect()
        yield from self._objects()
        yield from self._history()

    def _count(self, move: Move) -> None:
        edit, transition, _ = move
        self._verdicts.labels(edit.kind, transition.verdict).inc()
        if move.took is not None:
            self._to_effect.labels(edit.kind).observe(move.took)

    def _objects(self) -> Iterator[Metric]:
        """Counts objects. Only failures get a namespace label, so that a healthy cluster has few series."""
        objects = GaugeMetricFamily(
            "greetings_dashboard_objects", "Objects by health.", labels=["kind", "health"]
        )
        failed = GaugeMetricFamily(
            "greetings_dashboard_failed_objects",
            "Stalled and otherwise Failed objects, for the namespaces that have most.",
            labels=["kind", "object_namespace"],
        )
        indexes = self._cluster.lists
        for watch in self._cluster.shown():
            totals = indexes[watch].counts.within(None)
            totals[State.UNKNOWN] += totals[None]  # so that the series of a kind add up to its objects
            for count, namespace in most_failed(indexes[watch].counts):
                failed.add_metric([watch.name, namespace], count)
            for state in State:
                objects.add_metric([watch.name, state], totals[state])
        yield from (objects, failed)

    def _history(self) -> Iterator[Metric]:
        buffer, prefix = self._recorder.buffer, "greetings_dashboard_history"
        yield GaugeMetricFamily(
            f"{prefix}_writable", "Whether the database takes history.", not self._recorder.problem
        )
        yield GaugeMetricFamily(f"{prefix}_buffer_items", "Changes that wait to be stored.", len(buffer))
        yield GaugeMetricFamily(f"{prefix}_buffer_bytes", "How much of the buffer they fill.", buffer.size)
        yield CounterMetricFamily(f"{prefix}_lost_total", "Changes dropped from a full buffer.", buffer.lost)


def most_failed(by_namespace: Mapping[str, Counter[State | None]]) -> list[tuple[int, str]]:
    """The namespaces with most failures. Ties go by name, so every scrape and replica picks the same."""
    failing = [(count, name) for name, counts in by_namespace.items() if (count := counts.get(State.FAILED))]
    return heapq.nlargest(MAX_NAMESPACES, failing)

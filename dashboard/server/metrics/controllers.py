"""The controllers' metrics, under controller-runtime's names and labels so that its dashboards fit."""

from collections.abc import Sequence
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from dashboard.cluster.controller import Controller

_RESULTS = ("success", "requeue", "error")
_BUCKETS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class ControllerMetrics:
    def __init__(self, controllers: Sequence[Controller], registry: CollectorRegistry) -> None:
        counter, gauge = partial(Counter, registry=registry), partial(Gauge, registry=registry)
        one, queue = ["controller"], ["name", "controller"]
        self._runs = counter("controller_runtime_reconcile_total", "Reconciles by result.", [*one, "result"])
        self._errors = counter("controller_runtime_reconcile_errors_total", "Reconciles that failed.", one)
        self._seconds = Histogram(
            "controller_runtime_reconcile_time_seconds",
            "How long a reconcile takes.",
            one,
            buckets=_BUCKETS,
            registry=registry,
        )
        self._active = gauge("controller_runtime_active_workers", "Reconciles under way.", one)
        self._workers = gauge(
            "controller_runtime_max_concurrent_reconciles", "How many may run at once.", one
        )
        self._depth = gauge("workqueue_depth", "Objects that wait for a worker.", queue)
        self._retries = counter("workqueue_retries_total", "Objects put back to retry.", queue)
        self._leading = gauge(
            "leader_election_master_status", "Whether this process holds the Lease.", ["name"]
        )
        for controller in controllers:
            self._follow(controller)

    def _follow(self, controller: Controller) -> None:
        name, election = controller.name, controller.election
        runs = {result: self._runs.labels(name, result) for result in _RESULTS}
        errors, retries = self._errors.labels(name), self._retries.labels(name, name)
        durations = self._seconds.labels(name)

        def count(result: str, seconds: float) -> None:
            runs[result].inc()
            durations.observe(seconds)
            if result != "success":
                retries.inc()
            if result == "error":
                errors.inc()

        controller.reconciled.connect(count)
        self._workers.labels(name).set(controller.workers)
        self._leading.labels(name).set_function(lambda: election.leading)
        # A former leader still has the queue of its last term, which nobody works off.
        self._depth.labels(name, name).set_function(lambda: len(controller.queue) if election.leading else 0)
        self._active.labels(name).set_function(lambda: controller.queue.running if election.leading else 0)

"""/metrics, on a port of its own so that an ingress to the pages cannot expose it."""

import asyncio
from functools import partial
from typing import Any

from aiohttp import web
from django.core.exceptions import ImproperlyConfigured
from prometheus_client import CollectorRegistry, Gauge, Info, ProcessCollector, disable_created_metrics
from prometheus_client.aiohttp import make_aiohttp_handler

from dashboard import __version__
from dashboard.notify.notifier import Notifier
from dashboard.runtime.cluster import RunningCluster
from dashboard.runtime.process import Process
from dashboard.server import listening
from dashboard.server.metrics.cluster import ClusterMetrics
from dashboard.server.metrics.controllers import ControllerMetrics
from dashboard.server.metrics.notifications import NotificationMetrics
from dashboard.server.metrics.pages import PageMetrics
from dashboard.server.metrics.several import ByCluster
from dashboard.web.live.hub import Hub


class Endpoint:
    """The metrics server. It takes its port at once, so that a busy port stops the start."""

    def __init__(self, host: str, port: int) -> None:
        try:
            self._listener = listening.listen(host, port)
        except listening.CannotListen as error:
            raise ImproperlyConfigured(
                f"DASHBOARD_METRICS_BIND: {error} It cannot be the pages' port."
            ) from None

    def start(self, process: Process[RunningCluster], hub: Hub | None, notifiers: list[Notifier]) -> None:
        process.first.kube.tasks.start("metrics", partial(self._serve, _registry(process, hub, notifiers)))

    async def _serve(self, registry: CollectorRegistry) -> None:
        application = web.Application()
        application.router.add_get("/metrics", make_aiohttp_handler(registry))
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            # A site closes its socket, and the port must outlast a restart of this task.
            await web.SockSite(runner, self._listener.dup()).start()
            await asyncio.Future()
        finally:
            await runner.cleanup()


def _registry(process: Process[Any], hub: Hub | None, notifiers: list[Notifier]) -> CollectorRegistry:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    Info("greetings_dashboard", "The version and role of this process.", registry=registry).info(
        {"version": __version__, "role": process.role}
    )
    registry.register(ByCluster({each.title: ClusterMetrics(each) for each in process.clusters}))
    if process.first.controllers:
        ControllerMetrics(process.first.controllers, registry)
    if hub is not None:
        registry.register(ByCluster({each.title: PageMetrics(each) for each in process.clusters}))
        registry.register(ByCluster({each.cluster.title: NotificationMetrics(each) for each in notifiers}))
        sockets = Gauge("greetings_dashboard_sockets", "Open sockets of live pages.", registry=registry)
        sockets.set_function(lambda: hub.sockets)
    return registry

"""Puts a process together, and hooks it to Daphne's reactor, as Daphne sends no ASGI lifespan events."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from django.core.exceptions import ImproperlyConfigured

from dashboard import config
from dashboard.cluster.credentials import Target
from dashboard.cluster.errors import NoCredentials
from dashboard.history.audit import pending
from dashboard.runtime import contexts
from dashboard.runtime.cluster import Role, RunningCluster
from dashboard.runtime.contexts import Targets
from dashboard.runtime.process import Process
from dashboard.server.daphne import draining, reactor
from dashboard.server.probes import with_probes
from dashboard.web.core.scopes import Application

if TYPE_CHECKING:
    from dashboard.notify.notifier import Notifier
    from dashboard.server.metrics.endpoint import Endpoint

log = logging.getLogger(__name__)


def attach(role: Role = Role.ALL, targets: Targets = ()) -> Application:
    """The ASGI application of a process whose clusters start and stop with the server.

    Without `targets`, they are those that the environment names.
    """
    metrics, targets = _metrics(), targets or targets_for(role, _target())
    contexts.check_distinct(targets)
    for target, _ in targets:
        log.info("Using context %s, server %s", target.context, target.server)
    process: Process[Any] = Process(role)
    make_cluster: Callable[[Target, config.Config, Role], RunningCluster] = RunningCluster
    hub, application = None, None
    notifiers: list[Notifier] = []
    if role is not Role.CONTROLLER:  # a controller process does not import the pages
        from dashboard.server import notifying
        from dashboard.server.pages import Pages
        from dashboard.services.clusters.served import ServedCluster

        pages, notifiers = Pages(process), notifying.attach(process)
        _hear_writers(process)
        make_cluster = ServedCluster
        hub, application = pages.hub, pages.application

    def start() -> None:
        for target, settings in targets:
            process.add(make_cluster(target, settings, role))
        if metrics:
            metrics.start(process, hub, notifiers)  # before any task has run, so all is counted

    reactor.when_running(start)
    draining.install(first=process.stop_controllers, busy=pending.in_flight, last=process.stop)
    return with_probes(process, application)


def targets_for(role: Role, first: Target) -> Targets:
    """The controller runs in the first cluster alone, so a process without pages needs no other."""
    if role is Role.CONTROLLER:
        return [(first, config.current())]
    return contexts.with_further(first, config.current())


def _target() -> Target:
    try:
        return Target.find(config.current().service_account_dir)
    except NoCredentials as error:
        raise ImproperlyConfigured(str(error)) from None


def _hear_writers(process: Process[Any]) -> None:
    if address := config.current().writers_bind:
        from dashboard.server.writers import Webhook

        process.cluster_added.connect(Webhook(*address, config.current().writers_dir).follow)


def _metrics() -> "Endpoint | None":
    if (address := config.current().metrics_bind) is None:
        return None
    from dashboard.server.metrics.endpoint import Endpoint

    return Endpoint(*address)

"""Ties the runtime to Daphne's reactor, because Daphne sends no ASGI lifespan events."""

import asyncio
import logging
from typing import Any

from daphne.server import reactor, twisted_loop
from django.core.exceptions import ImproperlyConfigured
from twisted.internet.defer import Deferred

from dashboard import config, runtime
from dashboard.cluster.credentials import Target
from dashboard.cluster.errors import NoCredentials

log = logging.getLogger(__name__)

_attached = False


def attach(role: str = "all") -> None:
    """Starts the runtime with the server, and stops it with the server. Only the first call counts."""
    global _attached
    if _attached:
        return
    _attached = True
    try:
        target = Target.find(config.current().service_account_dir)
    except NoCredentials as error:
        raise ImproperlyConfigured(str(error)) from None
    log.info("Using context %s, server %s", target.context, target.server)
    reactor.callWhenRunning(twisted_loop.call_soon, _start, target, role)


def _start(target: Target, role: str) -> None:
    started = runtime.start(target, role)

    def stop() -> Deferred[Any]:
        return Deferred.fromFuture(asyncio.ensure_future(started.cluster.stop()))

    reactor.addSystemEventTrigger("before", "shutdown", stop)

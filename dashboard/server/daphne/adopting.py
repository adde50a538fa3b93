"""Runs Daphne on a socket that already listens. By itself it cannot adopt one of either family."""

import socket
from collections.abc import Callable

from dashboard.server.daphne import bodylimit
from dashboard.server.daphne.reactor import Server, reactor
from dashboard.web.core.scopes import Application

# When all pages reconnect at once, Daphne's five seconds would cut off the last, with their work half done.
_HANDSHAKE_SECONDS = 20


def serve(application: Application, listener: socket.socket, on_ready: Callable[[], object]) -> None:
    """Serves until SIGINT or SIGTERM."""

    def adopt() -> None:
        bodylimit.install(server.http_factory)
        listener.setblocking(False)
        reactor.adoptStreamPort(listener.fileno(), listener.family, server.http_factory)
        listener.close()  # Twisted has its own copy, and once it closes that, connections are refused
        reactor.callWhenRunning(on_ready)

    server = Server(
        application,
        endpoints=["adopted"],
        ready_callable=adopt,
        websocket_handshake_timeout=_HANDSHAKE_SECONDS,
    )
    server.endpoints = []  # Daphne's constructor needs an endpoint, but `listener` is the only socket
    with listener:
        server.run()

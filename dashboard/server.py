"""Serving with Daphne, for `serve` and `demo`."""

import contextlib
import errno
import gc
import os
import socket
from collections.abc import Callable

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connections

from dashboard import bodylimit, config, datadir, lifecycle, migrating
from dashboard.probes import with_probes
from dashboard.reactor import Server, reactor

DEFAULT_BIND = "127.0.0.1:8000"
_ANY_ADDRESS = ("0.0.0.0", "::")
# When all pages reconnect at once, Daphne's five seconds would cut off the last, with their work half done.
_HANDSHAKE_SECONDS = 20


def listen(bind: str) -> socket.socket:
    """Takes the port before anything slow happens, so that a busy one is reported at once."""
    host, _, port = bind.rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) < 65536):
        raise CommandError(f"--bind takes HOST:PORT, such as {DEFAULT_BIND}, and not {bind!r}.")
    name = host.strip("[]") or "127.0.0.1"
    try:
        family = socket.AF_INET6 if ":" in name else socket.AF_INET
        both = name == "::" and socket.has_dualstack_ipv6()
        listener = socket.create_server((name, int(port)), family=family, backlog=2048, dualstack_ipv6=both)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CommandError(
                f"Port {port} is busy: stop what uses it, or choose another with --bind."
            ) from None
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise CommandError(
            f"Cannot listen on {bind} ({cause}): choose another address with --bind."
        ) from None
    if name not in _ANY_ADDRESS:
        settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, host, _host(listener)]
    return listener


def address(listener: socket.socket) -> str:
    """Where browsers reach this server, without the path prefix."""
    url = config.current().url
    return url.origin if url else f"http://{_host(listener)}:{listener.getsockname()[1]}"


def last_address() -> str:
    """The address for a command that runs beside the server."""
    if url := config.current().url:
        return url.origin
    try:
        return (config.current().data_dir / "address").read_text()
    except OSError:
        return f"http://{DEFAULT_BIND}"


def prepare_database(serving: bool = True) -> None:
    folder = config.current().data_dir
    if not datadir.is_writable(folder):
        raise CommandError(
            f"DASHBOARD_DATA_DIR: cannot write to {folder}. Name a folder that this user may write."
        )
    try:
        with migrating.alone():
            if serving:
                migrating.join_replicas()
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
    except DatabaseError as error:
        raise CommandError(f"Cannot prepare the database: {' '.join(str(error).split())}") from None
    finally:
        connections.close_all()


def run(listener: socket.socket, role: str = "all", on_ready: Callable[[], object] = lambda: None) -> None:
    """Serves until SIGINT or SIGTERM."""
    lifecycle.attach(role)
    if role == "controller":
        application = with_probes()
    else:
        from dashboard.asgi import application

        with contextlib.suppress(OSError):
            (config.current().data_dir / "address").write_text(address(listener))

    def adopt() -> None:
        bodylimit.install(server.http_factory)
        listener.setblocking(False)
        reactor.adoptStreamPort(listener.fileno(), listener.family, server.http_factory)
        reactor.callWhenRunning(on_ready)

    server = Server(
        application,
        endpoints=["adopted"],
        ready_callable=adopt,
        websocket_handshake_timeout=_HANDSHAKE_SECONDS,
    )
    server.endpoints = []  # Daphne insists on one, and cannot itself adopt a socket of either family
    gc.freeze()  # modules never become garbage, and every full collection would stop the loop to walk them
    with listener:
        server.run()


def _host(listener: socket.socket) -> str:
    host = listener.getsockname()[0]
    return "localhost" if host in _ANY_ADDRESS else f"[{host}]" if ":" in host else str(host)

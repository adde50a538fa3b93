"""Serving with Daphne, for `serve` and `demo`."""

import contextlib
import gc
import socket
from collections.abc import Callable
from pathlib import Path

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection, connections

from dashboard import bodylimit, config, datadir, lifecycle, listening, migrating
from dashboard.probes import with_probes
from dashboard.reactor import Server, reactor

DEFAULT_BIND = "127.0.0.1:8000"
_ANY_ADDRESS = ("0.0.0.0", "::")
# When all pages reconnect at once, Daphne's five seconds would cut off the last, with their work half done.
_HANDSHAKE_SECONDS = 20


def listen(bind: str) -> socket.socket:
    host, _, port = bind.rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) < 65536):
        raise CommandError(f"--bind takes HOST:PORT, such as {DEFAULT_BIND}, and not {bind!r}.")
    name = host.strip("[]") or "127.0.0.1"
    try:
        listener = listening.listen(name, int(port))
    except listening.CannotListen as error:
        raise CommandError(f"--bind: {error}") from None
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
    if connection.vendor == "sqlite":
        # It holds sessions and password hashes, and SQLite gives its journals the same mode.
        with contextlib.suppress(FileExistsError):
            Path(connection.settings_dict["NAME"]).touch(mode=0o600, exist_ok=False)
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

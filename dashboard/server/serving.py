"""Serving with Daphne, for `serve`, `open` and `demo`."""

import contextlib
import gc
import socket
import sys
from collections.abc import Callable

from django.conf import settings
from django.core.management import CommandError

from dashboard import config
from dashboard.server import listening
from dashboard.server.daphne import adopting
from dashboard.web.core.scopes import Application

DEFAULT_BIND = "127.0.0.1:8000"
_ANY_ADDRESS = ("0.0.0.0", "::")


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
        return (config.current().data_dir / "address").read_text() or f"http://{DEFAULT_BIND}"
    except OSError:
        return f"http://{DEFAULT_BIND}"


def remember_address(listener: socket.socket) -> None:
    with contextlib.suppress(OSError):
        (config.current().data_dir / "address").write_text(address(listener))


def run(application: Application, listener: socket.socket, on_ready: Callable[[], object]) -> None:
    """Serves until SIGINT or SIGTERM."""
    gc.freeze()  # modules never become garbage, and every full collection would stop the loop to walk them
    # After each write to a socket, the loop waits this long for a thread that computes. The default is 5 ms.
    sys.setswitchinterval(0.0003)
    adopting.serve(application, listener, on_ready)


def _host(listener: socket.socket) -> str:
    host = listener.getsockname()[0]
    return "localhost" if host in _ANY_ADDRESS else f"[{host}]" if ":" in host else str(host)

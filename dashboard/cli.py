"""The entry point of `manage.py`, `greetings-dashboard` and `kubectl greetings`.

Whatever is slow to import is imported inside the functions, where Ctrl-C is taken care of.
"""

import gc
import importlib.util
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

from dashboard import __version__, platforms

# These commands use a person's own rights, so reading the metadata of Secrets widens no shared account.
_OWN_RIGHTS = {"open", "demo", "wait", "explain", "plan", "mcp"}
# These need no model, template or route, so Django is not set up for them.
_STANDALONE = {"wait", "explain", "plan"}


def main() -> None:
    if sys.argv[1:] in (["--version"], ["version"]):
        print(__version__)
        return
    platforms.require()
    if importlib.util.find_spec("django") is None:
        sys.exit("This Python lacks the dependencies. Run `make setup`, then `.venv/bin/python manage.py`.")
    # Raised inside an import, KeyboardInterrupt may be swallowed or turned into another error.
    # Until a command runs there is nothing to clean up, so the signal may simply end the process.
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.disable()

    def on_loaded() -> None:
        # Modules last as long as the process, so no collection walks them, not even the one at its exit.
        gc.freeze()
        gc.set_threshold(20_000)  # the default of 700 new objects slows lists
        gc.enable()
        signal.signal(signal.SIGINT, handler)

    try:
        _import_aiohttp()
        _run(on_loaded)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _import_aiohttp() -> None:
    """Its two default TLS contexts would each parse the system's authorities now, in a third of a start.

    Requests to a cluster use neither, so each reads them at its first handshake instead.
    """
    import ssl

    load = ssl.SSLContext.set_default_verify_paths

    def load_later(context: ssl.SSLContext) -> None:
        def wrap_bio(*args: Any, **options: Any) -> ssl.SSLObject:
            load(context)
            vars(context).pop("wrap_bio", None)
            return context.wrap_bio(*args, **options)

        vars(context)["wrap_bio"] = wrap_bio

    ssl.SSLContext.set_default_verify_paths = load_later  # type: ignore[method-assign, assignment]
    try:
        importlib.import_module("aiohttp")
    finally:
        ssl.SSLContext.set_default_verify_paths = load  # type: ignore[method-assign]


def _run(on_loaded: Callable[[], object]) -> None:
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import BaseCommand, ManagementUtility, load_command_class
    from django.db import DatabaseError

    from dashboard import config

    class Utility(ManagementUtility):
        def fetch_command(self, subcommand: str) -> BaseCommand:
            command = super().fetch_command(subcommand)
            on_loaded()
            return command

    try:
        _configure()
        # Other people's apps may count on their `ready()`.
        if _STANDALONE.intersection(sys.argv[1:2]) and not config.current().apps:
            command = load_command_class("dashboard", sys.argv[1])
            on_loaded()
            command.run_from_argv(sys.argv)
        else:
            Utility().execute()
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    except DatabaseError as error:
        sys.exit(_advice(error))


def _advice(error: Exception) -> str:
    from dashboard.config import diskspace
    from dashboard.config.invocation import invocation

    cause = diskspace.describe(error)
    if diskspace.is_full(error):
        return cause
    code = getattr(error.__cause__, "sqlite_errorname", "") or getattr(error.__cause__, "sqlstate", "") or ""
    if code.startswith("SQLITE_BUSY"):
        advice = "Another program holds its lock. Try again when that has finished."
    elif code.startswith(("SQLITE_IOERR", "SQLITE_READONLY")):
        advice = "Check that this user may write the data folder, and its volume's health and quota."
    elif code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        advice = "The file is damaged. Restore a backup."
    elif code == "42703" or cause.startswith("no such column"):
        advice = f"It is of an earlier release. Start the server, or run `{invocation()} migrate`."
    else:
        advice = "Set DASHBOARD_DATA_DIR or DATABASE_URL as the server has it."
    return f"The database cannot be used: {cause}. {advice}"


def _configure() -> None:
    import logging.config

    from dashboard import config
    from dashboard.config import logs

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
    if sys.argv[1:2] == ["demo"]:
        # The demo's accounts and history stay apart from those of a real cluster.
        os.environ["DASHBOARD_DATA_DIR"] = str(config.data_dir(os.environ) / "demo")
        os.environ["DASHBOARD_CLUSTER"] = "demo"
    if sys.argv[1:2] in (["open"], ["mcp"]):
        from dashboard.config import personal

        personal.confine_environment(config.data_dir(os.environ))
    if _OWN_RIGHTS.intersection(sys.argv[1:2]) and not os.environ.get("DASHBOARD_SECRETS", "").strip():
        os.environ["DASHBOARD_SECRETS"] = "metadata"
    settings = config.current()
    logging.config.dictConfig(logs.configuration(settings.log_format))
    logging.captureWarnings(settings.log_format == "json")
    for warning in settings.warnings:
        logging.getLogger(config.__name__).warning("%s", warning)

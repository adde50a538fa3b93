import contextlib
import getpass
import ipaddress
import logging
import os
import re
import resource
import sys
import webbrowser
from argparse import ArgumentParser
from dataclasses import replace
from threading import Thread
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import connection

from dashboard import config
from dashboard.access.authn import signinlinks
from dashboard.access.models import User
from dashboard.config import migrating, parsers, personal, preparing
from dashboard.management.options import add_cluster_arguments, target_of
from dashboard.runtime.cluster import Role
from dashboard.runtime.contexts import Targets
from dashboard.server import lifecycle, serving

_OPEN_FILES = 10_240
_DATABASE_SECONDS = 30


class Command(BaseCommand):
    help = "Opens the dashboard in your browser, on your own kubeconfig. It installs nothing."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_cluster_arguments(parser, several=True)
        parser.add_argument(
            "-n",
            "--namespace",
            action="append",
            default=[],
            metavar="NS",
            help="look only here; repeat it for more (default: wherever you may read)",
        )
        parser.add_argument("--edit", action="store_true", help="offer the changes that your rights allow")
        parser.add_argument("--no-browser", action="store_true", help="only print the link")
        parser.add_argument(
            "--bind", default="127.0.0.1:0", metavar="HOST:PORT", help="on loopback (default: a free port)"
        )

    def handle(self, *args: Any, bind: str, edit: bool, no_browser: bool, **options: Any) -> None:
        targets = _targets(options, edit)
        _require_loopback(bind)
        logging.getLogger("dashboard").setLevel(logging.WARNING)  # the terminal is for the link and prompts
        _allow_many_watches()
        with serving.listen(bind) as listener:
            # Another `open` may be storing its first lists.
            connection.settings_dict["OPTIONS"]["timeout"] = _DATABASE_SECONDS
            preparing.prepare_database()
            with personal.own_sessions(config.current().data_dir):
                link = serving.address(listener) + _link()

                def announce() -> None:
                    self.stdout.write(_welcome(targets, edit, link))
                    self.stdout.flush()
                    if not no_browser and _has_browser():
                        Thread(target=webbrowser.open, args=[link], daemon=True).start()

                serving.run(lifecycle.attach(Role.WEB, targets), listener, on_ready=announce)


def _targets(options: dict[str, Any], edit: bool) -> Targets:
    try:
        namespaces = parsers.namespaces(",".join(options["namespace"]))
    except ValueError as error:
        raise CommandError(f"--namespace: {error}", returncode=2) from None
    settings = replace(config.current(), personal=True, edit=edit, namespaces=namespaces)
    found = dict.fromkeys(target_of(options | {"context": name}) for name in options["context"] or [""])
    return [(target, replace(settings, cluster=target.context)) for target in found]


def _require_loopback(bind: str) -> None:
    host = bind.rpartition(":")[0].strip("[]")
    try:
        if host in ("", "localhost") or ipaddress.ip_address(host).is_loopback:
            return
    except ValueError:
        pass
    raise CommandError(
        f"--bind: open acts with your own credentials, so it listens only on loopback, and not on {host}. "
        "Forward its port with `ssh -L`, or use `serve` for other people.",
        returncode=2,
    )


def _allow_many_watches() -> None:
    """Raises the limit on open files: each kind takes a connection per namespace, and it may be 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        if 0 <= soft < _OPEN_FILES:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (min(_OPEN_FILES, hard) if hard > 0 else _OPEN_FILES, hard)
            )


def _link() -> str:
    try:
        name = re.sub(r"[^\w.@+-]", "-", getpass.getuser())[:150]
    except (KeyError, OSError):  # a uid without a name, as in a container
        name = "me"
    try:
        with migrating.alone():  # two first starts would both make the account
            # The kubeconfig decides what this person may do, whatever the account's row says.
            User.objects.filter(username=name).update(is_active=True, is_staff=True, is_superuser=True)
            return signinlinks.create(name, superuser=True)
    except signinlinks.NoLink as error:
        raise CommandError(str(error)) from None
    finally:
        connection.close()  # this thread would otherwise hold it for good


def _has_browser() -> bool:
    """Without a display, Python would start a text browser, which takes the terminal and spends the link."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))


def _welcome(targets: Targets, edit: bool, link: str) -> str:
    names = ", ".join(target.context for target, _ in targets)
    mode = "You can change what your rights allow." if edit else "It is read-only; --edit allows changes."
    return f"""
The dashboard is open on {names}. {mode}
This link signs you in once, within {signinlinks.MINUTES} minutes:

    {link}

Press Ctrl-C to stop.
"""

import os
import shlex
import signal
import socket
from argparse import ArgumentParser
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event, Thread
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import DatabaseError, connection

from dashboard import config, extensions
from dashboard.access.authn import signinlinks
from dashboard.cluster import kind_patterns
from dashboard.config import diskspace, preparing
from dashboard.config.environment import DEFAULT_EDITABLE_KINDS
from dashboard.management import democluster, demodatabase
from dashboard.sandbox import ControlPlane, SandboxError, writers
from dashboard.sandbox.processes import Port
from dashboard.sandbox.samples import add_samples_once, add_workloads_once, has_samples
from dashboard.server import lifecycle, serving

EDITABLE_KINDS = (
    *DEFAULT_EDITABLE_KINDS,
    *("deployments.apps", "statefulsets.apps", "daemonsets.apps", "cronjobs.batch", "jobs.batch"),
    *("services", "ingresses.networking.k8s.io", "configmaps"),
)


class Command(BaseCommand):
    help = "Run a local Kubernetes control plane with samples, and serve the dashboard on it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--bind", default=serving.DEFAULT_BIND, metavar="HOST:PORT", help="default: %(default)s"
        )
        parser.add_argument(
            "--clusters", type=int, choices=(1, 2), default=1, help="2 adds a cluster to compare and copy to"
        )

    def handle(self, *args: Any, bind: str, clusters: int, **options: Any) -> None:
        # Until the server takes the signals over, SIGTERM unwinds the start just as Ctrl-C does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with serving.listen(bind) as listener:
                self._serve(listener, clusters)
        except SandboxError as error:
            raise CommandError(str(error)) from error
        except KeyboardInterrupt:
            pass
        self._say("The demo has stopped. Its data is kept for the next start.")

    def _serve(self, listener: socket.socket, clusters: int) -> None:
        installed = extensions.installed()
        folder = Path(os.environ["DASHBOARD_DATA_DIR"]) / "cluster"
        # A SQLite file beside the demo's cluster is the demo's own.
        if connection.vendor != "sqlite" or not has_samples(folder):
            _check_database()
        self._say("Starting a local Kubernetes control plane…")
        os.environ["DASHBOARD_CONTEXTS"] = democluster.NAME if clusters > 1 else ""
        _choose_kinds()
        crds = [extension.crd for extension in installed]
        with ControlPlane(folder, name="demo", crds=crds, workloads=True) as plane, ExitStack() as further:
            preparing.prepare_database()
            demodatabase.claim()
            add_samples_once(plane, [extension.samples for extension in installed])
            _use_only(plane)
            planes = [plane]
            if clusters > 1:
                self._say(f"Starting a second one, {democluster.NAME}…")
                planes.append(further.enter_context(democluster.running(folder.parent)))
                os.environ["KUBECONFIG"] += f"{os.pathsep}{planes[1].kubeconfig}"
            _hear_writers(plane, further.enter_context(closing(Port())))
            link = serving.address(listener).rstrip("/") + signinlinks.create(
                demodatabase.account(), superuser=True
            )
            serving.remember_address(listener)
            stopping = Event()
            opening = Thread(target=self._open, args=(planes, link, stopping))
            try:
                serving.run(lifecycle.attach(), listener, on_ready=opening.start)
            finally:
                stopping.set()
                if opening.is_alive():
                    opening.join()

    def _open(self, planes: list[ControlPlane], link: str, stopping: Event) -> None:
        """Workloads come while the server runs: they read what its controllers write, and it records them."""
        try:
            for extension in extensions.installed():
                for plane in planes[1:] if extension.second_samples else ():
                    add_workloads_once(plane, extension.kind, extension.workloads[:1], stopping)
                add_workloads_once(planes[0], extension.kind, extension.workloads, stopping)
        except SandboxError as error:
            # Ctrl-C reaches kubectl before the server has stopped.
            if not stopping.wait(1):
                self.stderr.write(f"Some samples are missing, and the next start tries again: {error}")
        if not stopping.is_set():
            self._say(_welcome(planes, link))

    def _say(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()


def _check_database() -> None:
    preparing.prepare_folder()
    try:
        if demodatabase.belongs_to_demo():
            return
    except DatabaseError as error:
        raise CommandError(f"Cannot prepare the database: {diskspace.describe(error)}") from None
    finally:
        # `prepare_database` names this process's connections, which must be before a pool has any.
        connection.close()
        if connection.vendor == "postgresql":
            connection.close_pool()  # type: ignore[attr-defined]
    advice = (
        "Name another DASHBOARD_DATA_DIR."
        if connection.vendor == "sqlite"
        else "Unset DATABASE_URL, or point it at an empty database."
    )
    raise CommandError(
        f"The database {connection.settings_dict['NAME']} holds data that no demo made, so the demo leaves "
        f"it alone. {advice}"
    )


def _choose_kinds() -> None:
    """Sets the default kinds. They include the installed apps', which are known only after the settings."""
    if (shown := config.current().kinds) is None:
        own = [extension.kind for extension in extensions.installed()]
        os.environ["DASHBOARD_KINDS"] = ",".join([*own, "@workloads"])
    editable = [kind for kind in EDITABLE_KINDS if shown is None or kind_patterns.chooses(shown, kind)]
    os.environ.setdefault("DASHBOARD_EDITABLE_KINDS", ",".join(editable))
    config.current.cache_clear()


def _hear_writers(plane: ControlPlane, port: Port) -> None:
    os.environ.update(writers.register(plane, config.current().kinds or (), port.number))
    config.current.cache_clear()


def _use_only(plane: ControlPlane) -> None:
    """The demo's controller writes, so nothing in the environment may lead it to another cluster."""
    os.environ["KUBECONFIG"] = str(plane.kubeconfig)
    for name in ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"):
        os.environ.pop(name, None)
    for name in ("NO_PROXY", "no_proxy"):
        os.environ[name] = ",".join(filter(None, [os.environ.get(name), "127.0.0.1"]))


def _welcome(planes: list[ControlPlane], link: str) -> str:
    other = f"\n    kubectl get greetings -A --context {democluster.NAME}" if len(planes) > 1 else ""
    return f"""
The demo is running. Sign in with this link, which works once and expires soon:

    {link}

The control plane is real. Its node is simulated: no container runs, and logs are made up.

Poke the cluster from another terminal:

    export KUBECONFIG={shlex.quote(os.environ["KUBECONFIG"])}
    export PATH={shlex.quote(str(planes[0].programs["kubectl"].parent))}:"$PATH"
    kubectl get greetings,deployments,pods -n team-a{other}

Press Ctrl-C to stop.
"""

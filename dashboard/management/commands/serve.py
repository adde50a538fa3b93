import logging
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand
from django.db import connection

from dashboard import config
from dashboard.access.models import User
from dashboard.config import preparing
from dashboard.config.invocation import invocation
from dashboard.management.options import add_cluster_arguments, target_of
from dashboard.runtime.cluster import Role
from dashboard.server import lifecycle, serving

log = logging.getLogger("dashboard.serve")


class Command(BaseCommand):
    help = "Runs the dashboard and the controller against KUBECONFIG or, in a pod, its ServiceAccount."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--bind", default=serving.DEFAULT_BIND, metavar="HOST:PORT", help="default: %(default)s"
        )
        parser.add_argument(
            "--role",
            choices=[role.value for role in Role],
            default="all",
            help="web serves pages, controller reconciles and needs no database (default: both)",
        )
        add_cluster_arguments(parser)

    def handle(self, *args: Any, bind: str, role: str, **options: Any) -> None:
        listener = serving.listen(bind)
        targets = lifecycle.targets_for(Role(role), target_of(options, returncode=1))
        application = lifecycle.attach(Role(role), targets)
        if role == Role.CONTROLLER:
            lines = [f"Running the controller, with probes on {bind}"]
        else:
            lines = [f"Serving on {serving.address(listener)}{config.current().prefix}/"]
            if _prepare_database() and not _has_accounts():
                lines.append(
                    f"There is no account yet. To get in: {invocation()} signinlink admin --superuser"
                )
            serving.remember_address(listener)

        def announce() -> None:
            if config.current().log_format == "json":
                for line in lines:
                    log.info("%s", line)
            else:
                self.stdout.write("\n".join(lines))
                self.stdout.flush()

        serving.run(application, listener, on_ready=announce)


def _prepare_database() -> bool:
    """Prepares the database. A full disk must stop neither reconciling nor the pod for `purgehistory`."""
    try:
        preparing.prepare_database()
    except preparing.DiskFull as error:
        log.error("Starting without the database. %s", error)
        preparing.prepare_database_when_there_is_room()
        return False
    return True


def _has_accounts() -> bool:
    try:
        return User.objects.exists()
    finally:
        connection.close()  # this thread would otherwise hold it for good

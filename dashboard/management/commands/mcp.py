import logging
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from dashboard.management.options import add_cluster_arguments, target_of
from dashboard.mcp.server import build
from dashboard.services.setup import standalone_setup


class Command(BaseCommand):
    help = "Serves plan, wait, explain, problems and changes to a coding agent, on standard input and output."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_cluster_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        logging.getLogger("dashboard").setLevel(logging.ERROR)  # the agent hears of an outage in its answer
        build(target_of(options), standalone_setup()).run("stdio")

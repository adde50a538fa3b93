import asyncio
import json
import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from dashboard.judge.model import Judgement
from dashboard.judge.serializing import judgement_json
from dashboard.management import reporting
from dashboard.management.options import add_cluster_arguments, target_of
from dashboard.management.reporting import printable, refusal
from dashboard.resources.health import State
from dashboard.resources.objects import Resource
from dashboard.resources.shell import Kubectl
from dashboard.services.setup import standalone_setup
from dashboard.standalone import explaining, inputs

NOT_READY = 1


class Command(BaseCommand):
    help = (
        "Prints the health, cause and findings of an object in the cluster, or of those in a file. "
        "Exits with 0 if all are Ready, 1 if not, and 2 if the input cannot be read."
    )
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("target", nargs="?", metavar="KIND/NAME", help="such as greeting/welcome")
        parser.add_argument("-n", "--namespace", default="", help="default: that of the current context")
        parser.add_argument(
            "-f",
            "--filename",
            action="append",
            dest="files",
            metavar="FILE",
            help="YAML or JSON, or - for standard input; needs no cluster, and may be repeated",
        )
        parser.add_argument("--json", action="store_true", dest="as_json", help="print one JSON array")
        add_cluster_arguments(parser)

    @reporting.refusing()
    def handle(
        self,
        *args: Any,
        target: str | None,
        namespace: str,
        files: list[str] | None,
        as_json: bool,
        **options: Any,
    ) -> None:
        if bool(target) == bool(files):
            raise refusal("Give either KIND/NAME, such as greeting/welcome, or -f FILE.")
        if files and namespace:
            raise refusal("-n goes with KIND/NAME. The objects in a file name their own namespace.")
        if target:
            judgement, kubectl = _fetch(options, target, namespace)
            judgements = [judgement]
        else:
            kubectl = Kubectl(options["context"], options["kubeconfig"])
            documents = [each for file in files or () for each in inputs.read(file)]
            judgements = explaining.of_manifests(
                [Resource(each.value) for each in documents], standalone_setup()
            )
        reporting.tolerate_any_text()
        if as_json:
            self.stdout.write(json.dumps([judgement_json(each, kubectl) for each in judgements], indent=2))
        else:
            blocks = ("\n".join(map(printable, reporting.lines(each, kubectl))) for each in judgements)
            self.stdout.write("\n\n".join(blocks) or "The list holds no objects.")
        if any(each.health.state is not State.READY for each in judgements):
            sys.exit(NOT_READY)


def _fetch(options: dict[str, Any], target: str, namespace: str) -> tuple[Judgement, Kubectl]:
    kind, _, name = target.partition("/")
    if not kind or not name or "/" in name:
        raise refusal(f"{target} is not KIND/NAME. Write it like greeting/welcome, or give a file with -f.")
    cluster = target_of(options)
    found = asyncio.run(explaining.of_cluster(cluster, kind, name, namespace, standalone_setup()))
    return found, cluster.kubectl

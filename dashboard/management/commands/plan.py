import asyncio
import json
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from dashboard.judge.serializing import forecast_json
from dashboard.management import github, markdown, planreport, reporting
from dashboard.management.options import (
    add_cluster_arguments,
    add_format_arguments,
    add_manifest_arguments,
    ignored,
    target_of,
)
from dashboard.management.reporting import printable, refusal
from dashboard.resources.objects import DNS_LABEL
from dashboard.services.setup import standalone_setup
from dashboard.standalone import inputs
from dashboard.standalone.plan import planning
from dashboard.standalone.targets import Request


class Command(BaseCommand):
    help = (
        "Predicts what would come of a change, and writes nothing. Exits with 0 if there is no objection, "
        "1 if something would fail or need action, and 2 for bad input or no access."
    )
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add_manifest_arguments(parser)
        add("--delete", action="extend", nargs="+", metavar="KIND/NAME", help="objects to be deleted")
        add("--release", metavar="NAME", help="the input is all of this release; what it lacks is deleted")
        add("--images", action="store_true", help="ask registries whether the new images exist")
        add("--field-manager", default="", metavar="NAME", help="plan a server-side apply by this manager")
        add("--force-conflicts", action="store_true", help="the apply will take fields from other managers")
        add("--strict", action="store_true", help="also fail on warnings and on what was not checked")
        add_format_arguments(parser)
        add_cluster_arguments(parser)

    @github.telling_refusals("Prediction")
    @reporting.refusing()
    def handle(self, *args: Any, as_json: bool, strict: bool, **options: Any) -> None:
        files, folder, deleted = options["files"] or [], options["kustomize"], options["delete"] or []
        has_input = bool(files) or folder is not None
        if (files and folder is not None) or not (has_input or deleted):
            raise refusal("Give one of -f FILE, -k DIR or --delete KIND/NAME.")
        if options["release"] is not None and not (options["release"] and has_input):
            raise refusal(
                "--release takes a name, and its manifests: helm template … | plan --release NAME -f -"
            )
        if options["namespace"] and not DNS_LABEL.fullmatch(options["namespace"]):
            raise refusal(f"{options['namespace']} cannot be the name of a namespace.")
        names = tuple(map(inputs.kind_and_name, deleted))
        manifests = inputs.manifests_of(files, folder, may_generate=True) if has_input else ()
        setup, cluster = standalone_setup(), target_of(options)
        request = Request(
            options["namespace"] or cluster.namespace,
            names=names,
            manifests=manifests,
            release=options["release"] or "",
            ignored=ignored(options),
            secrets=setup.secrets,
        )
        images = None
        if options["images"]:
            from dashboard.standalone.plan import registries  # its libraries are slow to import

            images = registries.ask
        how = planning.Options(options["field_manager"], options["force_conflicts"], images)
        found = asyncio.run(planning.plan(cluster, request, how, setup))
        report = planreport.report(found, strict, cluster.kubectl)
        reporting.tolerate_any_text()
        with reporting.ending_quietly():
            if as_json:
                entries = [forecast_json(each, cluster.kubectl) for each in found]
                print(json.dumps(entries, indent=2), flush=True)
            elif options["markdown"]:
                print(markdown.render(report), flush=True)
            else:
                lines = planreport.lines(found, request.namespace, cluster.kubectl, options["verbosity"] > 1)
                print(*map(printable, lines), sep="\n", flush=True)
            github.publish(report, request, folder)
        if report.fails:
            raise SystemExit(1)

import asyncio
import json
import logging
import re
import sys
from argparse import ArgumentParser
from collections.abc import Coroutine
from dataclasses import replace
from datetime import timedelta
from typing import Any

import durationpy
from django.core.management import BaseCommand

from dashboard.cluster.cache import reflector
from dashboard.management import applied, github, markdown, progress, reporting, waitreport
from dashboard.management.options import (
    add_cluster_arguments,
    add_format_arguments,
    add_manifest_arguments,
    ignored,
    target_of,
)
from dashboard.management.reporting import printable, refusal
from dashboard.resources import selectors
from dashboard.resources.objects import DNS_LABEL, Json
from dashboard.services.setup import standalone_setup
from dashboard.standalone import exits, following, inputs
from dashboard.standalone.command import Interrupted, Invocation
from dashboard.standalone.following import Options, Result
from dashboard.standalone.targets import Request

_DURATION = re.compile(r"([0-9]{1,9}(\.[0-9]+)?(ms|s|m|h)){1,9}")


class Command(BaseCommand):
    help = (
        "Follows a change to its verdict. Put the command that makes it after --, or name its objects. "
        "Exits with 0 if it took effect or cannot be verified, 1 if it failed or needs action, 2 for bad "
        "input or no access, 3 if time runs out, and 4 if the trouble is not this change's."
    )
    command: tuple[str, ...] | None = None
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("targets", nargs="*", metavar="KIND/NAME", help="such as deployment/web; with -l, only KIND")
        add("-l", "--selector", help="a label selector, such as app=shop")
        add_manifest_arguments(parser)
        add("--release", metavar="NAME", help="a Helm release, Argo CD application or Flux Kustomization")
        add("--timeout", default="5m", metavar="DURATION", help="default: %(default)s; 0 looks only once")
        add("--grace", metavar="DURATION", help="how long a cause lasts before it is a failure; default: 30s")
        add(
            "--settle",
            default="30s",
            metavar="DURATION",
            help="how long new Pods must stay ready; default: %(default)s",
        )
        add("--strict", action="store_true", help="also fail on warnings and on what cannot be verified")
        add("--match", action="store_true", help="with -f, also wait until the objects match the manifests")
        add_format_arguments(parser)
        add_cluster_arguments(parser)

    def run_from_argv(self, argv: list[str]) -> None:
        """argparse would mix the command's words with the targets."""
        if "--" in argv:
            argv, self.command = argv[: argv.index("--")], tuple(argv[argv.index("--") + 1 :])
        super().run_from_argv(argv)

    @github.telling_refusals("Verdict")
    @reporting.refusing()
    def handle(self, *args: Any, as_json: bool, match: bool, strict: bool, **options: Any) -> None:
        if self.command == ():
            raise refusal(
                "-- is followed by no command. Write it like: wait -n shop -- kubectl apply -f app/"
            )
        settle = timedelta(seconds=_seconds("--settle", options["settle"]))
        is_formatted = as_json or options["markdown"]
        how = Options(_seconds("--timeout", options["timeout"]), settle, match)
        setup = standalone_setup()
        if options["grace"] is not None:
            grace = timedelta(seconds=_seconds("--grace", options["grace"]))
            setup = replace(setup, judging=replace(setup.judging, grace=grace))
        if match and not (options["files"] or options["kustomize"]):
            raise refusal("--match compares objects with their manifests. Give those with -f or -k.")
        if options["namespace"] and not DNS_LABEL.fullmatch(options["namespace"]):
            raise refusal(f"{options['namespace']} cannot be the name of a namespace.")
        wanted = _wanted(options, bool(self.command))
        cluster = target_of(options)
        request = Request(
            options["namespace"] or cluster.namespace,
            **wanted,
            ignored=ignored(options),
            secrets=setup.secrets,
        )
        # An outage is told once, and not by every watch.
        reflector.log.setLevel(logging.ERROR)
        reporting.tolerate_any_text()
        stream, verbose = sys.stderr if is_formatted else sys.stdout, options["verbosity"] > 1
        shown = progress.on(stream, verbose)
        try:
            with reporting.ending_quietly():
                if self.command:
                    its = applied.by(self.command, cluster) if setup.secrets else applied.Applied({})
                    how = how._replace(command=Invocation(self.command, is_formatted, *its))
                result = asyncio.run(_ticking(following.wait(cluster, request, shown, how, setup), shown))
                shown.finish(result.outcomes)
                code = exits.exit_code(result, strict)
                told = waitreport.lines(result, code, strict, shown.elapsed, cluster.kubectl, verbose)
                print(*map(printable, told), sep="\n", file=stream, flush=True)
                report = waitreport.report(result, code, strict, shown.elapsed, cluster.kubectl)
                github.publish(report, request, options["kustomize"])
                if options["markdown"]:
                    print(markdown.render(report), flush=True)
                if as_json:
                    entries = [waitreport.as_json(each, cluster.kubectl) for each in result.outcomes.values()]
                    print(json.dumps(entries, indent=2), flush=True)
        except Interrupted as error:
            sys.exit(128 + error.number)
        if code:
            sys.exit(int(code))


async def _ticking(waiting: Coroutine[None, None, Result], shown: progress.Lines) -> Result:
    task = asyncio.create_task(waiting)
    try:
        while not (await asyncio.wait([task], timeout=1))[0]:
            shown.tick()
    finally:
        if task.cancel():
            await asyncio.wait([task])
    return task.result()


def _seconds(flag: str, given: str) -> float:
    """As kubectl writes a duration. A bare number is seconds."""
    spelt = f"{given}s" if re.fullmatch(r"[0-9.]+", given) else given
    if not _DURATION.fullmatch(spelt):
        raise refusal(f"{flag} {given} is not a duration. Write it like 90s, 5m or 1h30m.")
    if (duration := durationpy.from_str(spelt)) > timedelta(days=365):
        raise refusal(f"{flag} {given} is longer than a year.")
    return duration.total_seconds()


def _wanted(options: dict[str, Any], has_command: bool) -> Json:
    targets, selector, release = options["targets"], options["selector"], options["release"]
    files, folder = options["files"], options["kustomize"]
    forms = [
        bool(targets) or selector is not None,
        bool(files),
        folder is not None,
        release is not None,
    ].count(True)
    if forms > 1 or not (forms or has_command):
        raise refusal(
            "Give one of KIND/NAME, KIND -l SELECTOR, -f FILE, -k DIR or --release NAME, or -- COMMAND."
        )
    if files or folder is not None:
        return {"manifests": inputs.manifests_of(files or [], folder)}
    if release is not None:
        if not release:
            raise refusal("--release is empty. Give it the name of a release.")
        return {"release": release}
    if selector is not None:
        return _selected(targets, selector)
    for target in targets:
        if not re.fullmatch("[^/]+/[^/]+", target):
            raise refusal(f"{target} is not KIND/NAME. Write it like deployment/web, or select with -l.")
    return {"names": tuple(tuple(target.split("/")) for target in targets)}


def _selected(targets: list[str], selector: str) -> Json:
    kinds = tuple(kind for target in targets for kind in target.split(",") if kind)
    if not kinds or any("/" in kind for kind in kinds):
        raise refusal("-l goes with a kind and no name, as in: wait deployments -l app=shop.")
    try:
        parsed = selectors.parse(selector)
    except selectors.SelectorError as error:
        raise refusal(str(error)) from None
    # An unset variable in a script must not select everything.
    if not parsed:
        raise refusal("The selector is empty. Write it like app=shop.")
    return {"kinds": kinds, "selector": parsed}

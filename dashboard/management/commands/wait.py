import asyncio
import json
import logging
import os
import re
import signal
import sys
from argparse import ArgumentParser
from collections.abc import Coroutine, Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import durationpy
from django.core.management import BaseCommand

from dashboard.cluster.cache import reflector
from dashboard.cluster.errors import ApiError
from dashboard.judge.model import Severity, Verdict
from dashboard.judge.serializing import judgement_json
from dashboard.management import inputs, progress, reporting
from dashboard.management.options import add_cluster_arguments, standalone_setup, target_of
from dashboard.management.reporting import printable, refusal
from dashboard.resources import selectors
from dashboard.resources.diff.fields import ABSENT, FieldDiff
from dashboard.resources.objects import DNS_LABEL, Json, Resource, shorten
from dashboard.resources.privacy.sensitive import HIDDEN
from dashboard.resources.shell import Kubectl
from dashboard.standalone import following
from dashboard.standalone.explaining import NotFound
from dashboard.standalone.following import Log, Result
from dashboard.standalone.outcomes import Outcome
from dashboard.standalone.targets import Manifest, Request

EXIT_CODES = {Verdict.FAILED: 1, Verdict.HELD: 1, Verdict.WAITING: 3}
_DURATION = re.compile(r"([0-9]{1,9}(\.[0-9]+)?(ms|s|m|h)){1,9}")
_DIFFERENCES = 20


class Command(BaseCommand):
    help = (
        "Follows objects until their latest change has a verdict. Exits with 0 if all took effect or cannot "
        "be verified, 1 if one failed or needs action, 2 for bad input or no access, and 3 if time runs out."
    )
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("targets", nargs="*", metavar="KIND/NAME", help="such as deployment/web; with -l, only KIND")
        add("-l", "--selector", help="a label selector, such as app=shop")
        add(
            "-f",
            "--filename",
            action="append",
            dest="files",
            metavar="FILE|DIR|-",
            help="manifests in YAML or JSON, or - for standard input; may be repeated",
        )
        add("--release", metavar="NAME", help="a Helm release, Argo CD application or Flux Kustomization")
        add("-n", "--namespace", default="", help="default: that of the current context")
        add("--timeout", default="5m", metavar="DURATION", help="default: %(default)s; 0 looks only once")
        add("--grace", metavar="DURATION", help="how long a cause lasts before it is a failure; default: 30s")
        add("--match", action="store_true", help="with -f, also wait until the objects match the manifests")
        add("--json", action="store_true", dest="as_json", help="print one JSON array at the end")
        add_cluster_arguments(parser)

    def handle(self, *args: Any, as_json: bool, match: bool, **options: Any) -> None:
        timeout = _seconds("--timeout", options["timeout"])
        setup = standalone_setup()
        if options["grace"] is not None:
            grace = timedelta(seconds=_seconds("--grace", options["grace"]))
            setup = replace(setup, judging=replace(setup.judging, grace=grace))
        if match and not options["files"]:
            raise refusal("--match compares objects with their manifests. Give those with -f.")
        if options["namespace"] and not DNS_LABEL.fullmatch(options["namespace"]):
            raise refusal(f"{options['namespace']} cannot be the name of a namespace.")
        wanted = _wanted(options["targets"], options["selector"], options["files"], options["release"])
        cluster = target_of(options)
        request = Request(options["namespace"] or cluster.namespace, **wanted)
        # An outage is told once, and not by every watch.
        reflector.log.setLevel(logging.ERROR)
        reporting.tolerate_any_text()
        stream = sys.stderr if as_json else sys.stdout
        shown = progress.on(stream)
        try:
            waiting = following.wait(cluster, request, shown, timeout, setup, match)
            result = asyncio.run(_ticking(waiting, shown))
            shown.finish(result.outcomes)
            print(
                *map(printable, _report(result, shown.elapsed, cluster.kubectl)),
                sep="\n",
                file=stream,
                flush=True,
            )
            if as_json:
                entries = [_as_json(each, cluster.kubectl) for each in result.outcomes.values()]
                print(json.dumps(entries, indent=2), flush=True)
        except (NotFound, ApiError) as error:
            raise refusal(str(error)) from None
        except BrokenPipeError:
            # Python flushes both streams as it exits, and would report the same error again.
            for each in (sys.stdout, sys.stderr):
                os.dup2(os.open(os.devnull, os.O_WRONLY), each.fileno())
            sys.exit(128 + signal.SIGPIPE)
        if result.verdict in EXIT_CODES:
            sys.exit(EXIT_CODES[result.verdict])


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


def _wanted(targets: list[str], selector: str | None, files: list[str] | None, release: str | None) -> Json:
    if [bool(targets) or selector is not None, bool(files), release is not None].count(True) != 1:
        raise refusal("Give one of KIND/NAME, KIND -l SELECTOR, -f FILE or --release NAME.")
    if files:
        return {"manifests": _manifests(files)}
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


def _manifests(given: list[str]) -> tuple[Manifest, ...]:
    found = []
    for each in dict.fromkeys(given):
        is_folder = each not in ("", "-") and os.path.isdir(Path(each))  # noqa: PTH112 (it never raises)
        for file in inputs.files_in(each) if is_folder else [each]:
            for document in inputs.read(file, may_be_empty=is_folder):
                found.append(
                    Manifest(Resource(document.value), f"{inputs.name_of(file)}: Line {document.line}")
                )
    for resource, place in found:
        if not resource.api_version or not resource.kind:
            raise refusal(f"{place}: This is no Kubernetes object. It lacks apiVersion or kind.")
        if not resource.name and resource.metadata.get("generateName"):
            raise refusal(
                f"{place}: The cluster chooses its name. Pipe kubectl create -o yaml into wait -f -."
            )
        if not resource.name:
            raise refusal(f"{place}: The {resource.kind} needs a metadata.name that is a string.")
        if not isinstance(resource.metadata.get("namespace"), str | None):
            raise refusal(f"{place}: The namespace of {resource.name} is no string. Put it in quotes.")
    if not found:
        raise refusal("The input holds no objects, so there is nothing to wait for.")
    return tuple(found)


def _as_json(outcome: Outcome, kubectl: Kubectl) -> Json:
    differences = [
        {"field": each.field, "manifest": each.old, "cluster": None if each.removed else each.new}
        for each in outcome.differences
    ]
    return judgement_json(outcome.judgement, kubectl) | {"differences": differences}


def _report(result: Result, elapsed: str, kubectl: Kubectl) -> Iterator[str]:
    """In full, the objects that decided the end and those that come with a warning."""
    for ref, outcome in result.outcomes.items():
        decisive = outcome.verdict in EXIT_CODES and EXIT_CODES[outcome.verdict] == EXIT_CODES.get(
            result.verdict
        )
        warned = any(
            each.severity is Severity.WARNING or each.code == "not-read"
            for each in outcome.judgement.findings
        )
        if decisive or warned or outcome.differences or ref in result.logs:
            yield ""
            yield from reporting.lines(outcome.judgement, kubectl)
            yield from _differences(outcome.differences)
            yield from _log(result.logs[ref]) if ref in result.logs else ()
    yield ""
    if result.trouble:
        yield f"This is only the last that was known. {result.trouble}"
    differing = sum(bool(each.differences) for each in result.outcomes.values())
    drift = f" {differing:,} of them differ{'s' * (differing == 1)} from the manifest." if differing else ""
    opening = "Timed out after" if result.verdict is Verdict.WAITING else "After"
    yield f"{opening} {elapsed}: {progress.tally(result.outcomes)}.{drift}"


def _differences(changes: list[FieldDiff]) -> Iterator[str]:
    def spelt(value: object) -> str:
        return "not set" if value is ABSENT else shorten(json.dumps(value, ensure_ascii=False), 120)

    if changes:
        yield from ("", "  It differs from the manifest:")
    for each in changes[:_DIFFERENCES]:
        if each.old == HIDDEN:
            yield f"    {each.field}: {'not set' if each.removed else 'another value'} in the cluster"
        else:
            yield f"    {each.field}: {spelt(each.new)} in the cluster, {spelt(each.old)} in the manifest"
    if len(changes) > _DIFFERENCES:
        yield f"    and in {len(changes) - _DIFFERENCES:,} more fields"


def _log(log: Log) -> Iterator[str]:
    whose = f"container {log.container} in {log.pod}"
    yield ""
    if log.lines:
        yield f"  The last log lines of {whose}:"
        yield from (f"    | {shorten(line, 1000).expandtabs()}" for line in log.lines)
    else:
        yield f"  There is no log of {whose}. {log.error}".rstrip()

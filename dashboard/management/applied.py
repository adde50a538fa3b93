"""The manifests that the command after `wait --` applies, if it is kubectl and names them.

They are only a hint at what a Secret is about to hold, and the API server confirms or refutes it. So input
that cannot be read here gives no manifests, and is left for kubectl to complain of.
"""

import contextlib
import sys
from argparse import ArgumentError, ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from django.core.management import CommandError

from dashboard.cluster.credentials import Target
from dashboard.management.options import target_of
from dashboard.resources import manifests, refs
from dashboard.resources.objects import Resource
from dashboard.resources.refs import Ref
from dashboard.standalone import inputs

_PROGRAMS = ("kubectl", "oc")
_VERBS = {"apply", "replace"}


class Applied(NamedTuple):
    secrets: dict[Ref, Resource]
    piped: bytes | None = None
    """Standard input, if it was read here and so has to be passed on."""


def by(argv: Sequence[str], cluster: Target) -> Applied:
    if (given := _arguments(argv)) is None or (target := _target(given)) is None:
        return Applied({})
    # Values that are meant for one cluster are never sent to another.
    if target.server != cluster.server:
        return Applied({})
    is_piped = {"-", "/dev/stdin"}.intersection(given.filename) and sys.stdin and not sys.stdin.isatty()
    piped = sys.stdin.buffer.read() if is_piped else None
    namespace = given.namespace or target.namespace
    found = (each for each in _objects(given, piped) if Ref.of(each).type == refs.SECRET)
    return Applied({refs.SECRET.named(each.namespace or namespace, each.name): each for each in found}, piped)


def _arguments(argv: Sequence[str]) -> Namespace | None:
    if not argv or Path(argv[0]).name not in _PROGRAMS:
        return None
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-f", "--filename", action="append", default=[])
    parser.add_argument("-R", "--recursive", nargs="?", const="true")
    for names in (["-k", "--kustomize"], ["-n", "--namespace"], ["-s", "--server", "--cluster"]):
        parser.add_argument(*names)
    for name in ("--context", "--kubeconfig"):
        parser.add_argument(name, default="")
    try:
        given, rest = parser.parse_known_args(argv[1:])
    except ArgumentError:
        return None
    return None if _VERBS.isdisjoint(rest) or given.server else given


def _target(given: Namespace) -> Target | None:
    with contextlib.suppress(CommandError):
        return target_of(vars(given))
    return None


def _objects(given: Namespace, piped: bytes | None) -> Iterator[Resource]:
    # To read a descriptor may take its content from kubectl.
    paths = [
        path
        for each in given.filename
        for path in each.split(",")
        if not path.startswith("/dev/fd/") and path != "/dev/stdin"
    ]
    if given.recursive == "true":
        paths += [str(folder) for each in paths for folder in sorted(Path(each).glob("*/**/"))]
    for path in paths:
        with contextlib.suppress(inputs.BadInput):
            yield from (each.resource for each in inputs.manifests_at([path], may_generate=True))
    with contextlib.suppress(inputs.BadInput, manifests.ManifestError):
        if given.kustomize:
            yield from (each.resource for each in inputs.manifests_of([], given.kustomize, may_generate=True))
        yield from (Resource(each.value) for each in manifests.read(piped or b""))

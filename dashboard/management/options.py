"""The arguments that several commands share: the cluster, the manifests and the form of the output."""

from argparse import ArgumentParser
from collections.abc import Mapping
from typing import Any

from django.core.management import CommandError

from dashboard import config
from dashboard.cluster.credentials import Target
from dashboard.cluster.errors import NoCredentials

NO_CLUSTER = 2


def add_cluster_arguments(parser: ArgumentParser, several: bool = False) -> None:
    if several:
        help_ = "repeat it for several clusters (default: the current context)"
        parser.add_argument("--context", action="append", default=[], metavar="NAME", help=help_)
    else:
        parser.add_argument("--context", default="", metavar="NAME", help="default: the current context")
    parser.add_argument(
        "--kubeconfig",
        default="",
        metavar="FILE",
        help="default: KUBECONFIG, else ~/.kube/config, else a pod's ServiceAccount",
    )


def target_of(options: Mapping[str, Any], returncode: int = NO_CLUSTER) -> Target:
    """The cluster that a command's options name. If there is none, the command exits with `returncode`."""
    try:
        return Target.find(config.current().service_account_dir, options["context"], options["kubeconfig"])
    except NoCredentials as error:
        raise CommandError(str(error), returncode=returncode) from None


def add_manifest_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-f",
        "--filename",
        action="append",
        dest="files",
        metavar="FILE|DIR|-",
        help="manifests in YAML or JSON, or - for standard input; may be repeated",
    )
    add("-k", "--kustomize", metavar="DIR", help="the manifests that kubectl kustomize builds there")
    add("-n", "--namespace", default="", help="default: that of the current context")
    add("--ignore", action="append", metavar="KIND[/NAME]", help="leave these objects out; may be repeated")


def ignored(options: Mapping[str, Any]) -> tuple[tuple[str, str], ...]:
    return tuple(each.partition("/")[::2] for each in options["ignore"] or ())


def add_format_arguments(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", dest="as_json", help="print one JSON array")
    add("--markdown", action="store_true", help="print a report in Markdown, such as for a pull request")

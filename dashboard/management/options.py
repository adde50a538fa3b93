"""The arguments with which a command is told its cluster."""

from argparse import ArgumentParser
from collections.abc import Mapping
from typing import Any

from django.core.management import CommandError

from dashboard import config, extensions
from dashboard.cluster.credentials import Target
from dashboard.cluster.errors import NoCredentials
from dashboard.history import policy
from dashboard.standalone.setup import Bundled, Setup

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


def standalone_setup() -> Setup:
    bundled = {
        each.kind: Bundled(each.crd, each.install_command, each.controller.name, each.owns, each.makes)
        for each in extensions.installed()
    }
    return Setup(
        config.current().judging,
        config.current().lease_namespace,
        config.current().secrets == "metadata",
        bundled,
        policy.redacted,
    )

"""The manifests that a command is given with -f or -k."""

import os
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dashboard.management.reporting import refusal
from dashboard.resources import manifests
from dashboard.resources.objects import Resource, text
from dashboard.standalone.targets import Manifest

_SUFFIXES = (".json", ".yaml", ".yml")


def add_arguments(parser: ArgumentParser) -> None:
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


def name_of(file: str) -> str:
    return "Standard input" if file == "-" else file


def read(file: str, may_be_empty: bool = False) -> list[manifests.Document]:
    name = name_of(file)
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            source = stream.read(manifests.MAX_BYTES + 1)
        found = manifests.read(source)
        # A failed kubectl pipes nothing, which must not pass for "all are Ready". An empty List may.
        if not found and not may_be_empty and not manifests.documents(source):
            raise refusal(f"{name} is empty. Expected objects as kubectl get -o yaml prints them.")
    except OSError as error:
        raise refusal(f"{name} cannot be read: {error.strerror}. Give -f the path of a file.") from None
    except manifests.ManifestError as error:
        raise refusal(f"{name}: {error}") from None
    return found


def files_in(folder: str) -> list[str]:
    """The manifests in a directory, as kubectl reads it: sorted by name, without subdirectories."""
    try:
        found = [each for each in Path(folder).iterdir() if each.suffix in _SUFFIXES and not each.is_dir()]
    except OSError as error:
        raise refusal(f"{folder} cannot be read: {error.strerror}.") from None
    if not found:
        raise refusal(f"{folder} has no .yaml, .yml or .json file. Its subdirectories are not read.")
    return sorted(map(str, found))


def manifests_of(
    given: list[str], kustomization: str | None, may_generate: bool = False
) -> tuple[Manifest, ...]:
    """With `may_generate`, an object with a generateName gets a name that nothing has."""
    found = [] if kustomization is None else _built(kustomization)
    for each in dict.fromkeys(given):
        is_folder = each not in ("", "-") and os.path.isdir(Path(each))  # noqa: PTH112 (it never raises)
        for file in files_in(each) if is_folder else [each]:
            for document in read(file, may_be_empty=is_folder):
                found.append(Manifest(Resource(document.value), f"{name_of(file)}: Line {document.line}"))
    if may_generate:
        found = [each._replace(resource=_named(each.resource, number)) for number, each in enumerate(found)]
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
        raise refusal("The input holds no objects, so there is nothing to do.")
    return tuple(found)


def _named(resource: Resource, number: int) -> Resource:
    if resource.name or not (prefix := text(resource.metadata.get("generateName"))):
        return resource
    return Resource(resource.raw | {"metadata": resource.metadata | {"name": f"{prefix[:55]}new{number}"}})


def _built(folder: str) -> list[Manifest]:
    """Kustomize is part of kubectl, and the version that applies a folder should also build it."""
    try:
        built = subprocess.run(
            ["kubectl", "kustomize", str(Path(folder).absolute())], capture_output=True, check=False
        )
        if built.returncode:
            raise refusal(
                f"kubectl kustomize {folder} failed: {built.stderr.decode(errors='replace').strip()}"
            )
        return [
            Manifest(Resource(each.value), f"What {folder} builds: Line {each.line}")
            for each in manifests.read(built.stdout)
        ]
    except OSError as error:
        raise refusal(f"-k needs kubectl, which cannot be run: {error.strerror}.") from None
    except manifests.ManifestError as error:
        raise refusal(f"What {folder} builds: {error}") from None

"""The manifests that a command is given with -f or -k."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from dashboard.resources import manifests
from dashboard.resources.objects import Resource, text
from dashboard.standalone.targets import Manifest

_SUFFIXES = (".json", ".yaml", ".yml")
_ORIGIN = "config.kubernetes.io/origin"


class BadInput(Exception):
    """Its message names the cause, and what to do."""


def kind_and_name(given: str) -> tuple[str, str]:
    kind, _, name = given.partition("/")
    if not kind or not name or "/" in name:
        raise BadInput(f"{given} is not KIND/NAME. Write it like deployment/web.")
    return kind, name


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
            raise BadInput(f"{name} is empty. Expected objects as kubectl get -o yaml prints them.")
    except OSError as error:
        raise BadInput(f"{name} cannot be read: {error.strerror}. Give -f the path of a file.") from None
    except manifests.ManifestError as error:
        raise BadInput(f"{name}: {error}") from None
    return found


def files_in(folder: str) -> list[str]:
    """The manifests in a directory, as kubectl reads it: sorted by name, without subdirectories."""
    try:
        found = [each for each in Path(folder).iterdir() if each.suffix in _SUFFIXES and not each.is_dir()]
    except OSError as error:
        raise BadInput(f"{folder} cannot be read: {error.strerror}.") from None
    if not found:
        raise BadInput(f"{folder} has no .yaml, .yml or .json file. Its subdirectories are not read.")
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
                found.append(Manifest(Resource(document.value), name_of(file), document.line))
    return _checked(found, may_generate)


def manifests_in(source: str, may_generate: bool = False) -> tuple[Manifest, ...]:
    """Like `manifests_of`, for YAML or JSON that is at hand."""
    try:
        documents = manifests.read(source.encode(errors="replace"))
    except manifests.ManifestError as error:
        raise BadInput(f"The manifests: {error}") from None
    return _checked(
        [Manifest(Resource(each.value), "The manifests", each.line) for each in documents], may_generate
    )


def manifests_at(paths: list[str], may_generate: bool = False) -> tuple[Manifest, ...]:
    """Like `manifests_of`, where standard input is in other use, and so no device or pipe is read."""
    for each in paths:
        if each == "-" or not (os.path.isfile(each) or os.path.isdir(each)):  # noqa: PTH112, PTH113
            raise BadInput(f"{each} is no file or directory.")
    return manifests_of(paths, None, may_generate)


def _checked(found: list[Manifest], may_generate: bool) -> tuple[Manifest, ...]:
    if may_generate:
        found = [each._replace(resource=_named(each.resource, number)) for number, each in enumerate(found)]
    for resource, place in ((each.resource, each.place) for each in found):
        if not resource.api_version or not resource.kind:
            raise BadInput(f"{place}: This is no Kubernetes object. It lacks apiVersion or kind.")
        if not resource.name and resource.metadata.get("generateName"):
            raise BadInput(
                f"{place}: The cluster chooses its name. Pipe kubectl create -o yaml into wait -f -."
            )
        if not resource.name:
            raise BadInput(f"{place}: The {resource.kind} needs a metadata.name that is a string.")
        if not isinstance(resource.metadata.get("namespace"), str | None):
            raise BadInput(f"{place}: The namespace of {resource.name} is no string. Put it in quotes.")
    if not found:
        raise BadInput("The input holds no objects, so there is nothing to do.")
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
            raise BadInput(
                f"kubectl kustomize {folder} failed: {built.stderr.decode(errors='replace').strip()}"
            )
        return [
            Manifest(Resource(each.value), f"What {folder} builds", each.line)
            for each in manifests.read(built.stdout)
        ]
    except OSError as error:
        raise BadInput(f"-k needs kubectl, which cannot be run: {error.strerror}.") from None
    except manifests.ManifestError as error:
        raise BadInput(f"What {folder} builds: {error}") from None


def origins(folder: str) -> list[Manifest]:
    """What a kustomization builds, each at the local file and line that it comes from."""
    with tempfile.TemporaryDirectory() as temporary:
        # Kustomize tells origins only if a kustomization asks for them, and takes only relative paths.
        wrapper = Path(temporary).resolve()
        resources = [os.path.relpath(Path(folder).resolve(), wrapper)]
        asking = {"resources": resources, "buildMetadata": ["originAnnotations"]}
        (wrapper / "kustomization.yaml").write_text(manifests.dump(asking))
        built = [each.resource for each in _built(str(wrapper))]
    found = []
    for resource in built:
        origin = next(iter(manifests.read(resource.annotations.get(_ORIGIN, "").encode())), None)
        given = origin.value if origin else {}
        if (path := text(given.get("path") or given.get("configuredIn"))) and not given.get("repo"):
            file = os.path.normpath(wrapper / path)
            found.append(Manifest(resource, file, _line_of(resource, read(file, may_be_empty=True))))
    return found


def _line_of(built: Resource, documents: Iterable[manifests.Document]) -> int:
    """A kustomization may have added to its name."""
    named = ((Resource(each.value), each.line) for each in documents)
    alike = [
        (len(each.name), line) for each, line in named if each.kind == built.kind and each.name in built.name
    ]
    return max(alike, default=(0, 1))[1]

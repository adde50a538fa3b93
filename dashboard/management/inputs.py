"""The manifests that a command is given with -f."""

import sys
from pathlib import Path

from dashboard.management.reporting import refusal
from dashboard.resources import manifests

_SUFFIXES = (".json", ".yaml", ".yml")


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

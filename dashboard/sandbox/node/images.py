"""What an image's name says about its fate, and containerd's words for a pull that fails."""

import hashlib
import re
from dataclasses import dataclass

from dashboard.sandbox.node.api import Json

REGISTRY = "registry.example.com"

_COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(
    r"(?:(?P<host>localhost(?::\d+)?|[a-zA-Z0-9-]+(?:(?:\.[a-zA-Z0-9-]+)+(?::\d+)?|:\d+)"
    r"|[a-z0-9-]*[A-Z][a-zA-Z0-9-]*)/)?"
    rf"(?P<path>{_COMPONENT}(?:/{_COMPONENT})*)"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?(?:@(?P<digest>sha256:[0-9a-f]{64}))?",
    re.ASCII,
)


@dataclass(frozen=True)
class Image:
    name: str
    words: str = ""
    """They count as if they stood in the name."""

    @classmethod
    def of(cls, container: Json) -> "Image":
        told = (each.get("value", "") for each in container.get("env", []) if each["name"] == "SIMULATE")
        return cls(container["image"], next(told, ""))

    def says(self, word: str) -> bool:
        return self._find(word) is not None

    def number(self, pattern: str) -> int | None:
        """The N of a word such as `slow-N`."""
        found = self._find(pattern.replace("N", r"(\d{1,9})"))
        return int(found[1]) if found else None

    def _find(self, pattern: str) -> re.Match[str] | None:
        return re.search(rf"(?<![a-z0-9]){pattern}(?![a-z0-9])", f"{self.name} {self.words}".lower())

    @property
    def name_error(self) -> str | None:
        if _REFERENCE.fullmatch(self.name):
            return None
        cause = "invalid reference format"
        first, slash, rest = self.name.partition("/")
        has_host = first == "localhost" or re.search("[.:A-Z]", first)
        repository = (f"library/{first}" if not slash else rest if has_host else self.name).partition(":")[0]
        if repository != repository.lower():
            cause += f": repository name ({repository}) must be lowercase"
        return (
            f'Failed to apply default image tag "{self.name}": '
            f'couldn\'t parse image name "{self.name}": {cause}'
        )

    @property
    def _parts(self) -> tuple[str, str, str]:
        found = _REFERENCE.fullmatch(self.name)
        assert found, "an invalid name is never pulled"
        return found["host"] or REGISTRY, found["path"], found["digest"] or found["tag"] or "latest"

    @property
    def reference(self) -> str:
        host, path, version = self._parts
        return f"{host}/{path}{'@' if ':' in version else ':'}{version}"

    @property
    def id(self) -> str:
        host, path, _ = self._parts
        return f"{host}/{path}@sha256:{hashlib.sha256(self.reference.encode()).hexdigest()}"

    @property
    def program(self) -> str:
        return self.name.partition("@")[0].rpartition("/")[2].partition(":")[0]

    @property
    def pull_error(self) -> str | None:
        host, _, version = self._parts
        full = self.reference
        failed = f'failed to pull and unpack image "{full}": failed to resolve reference "{full}"'
        if self.says("missing"):
            return f"rpc error: code = NotFound desc = {failed}: {full}: not found"
        if self.says("private"):
            return (
                f"{failed}: pulling from host {host} failed with status code "
                f"[manifests {version}]: 401 Unauthorized"
            )
        return None

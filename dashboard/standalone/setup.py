"""What the commands are told of the settings and of the installed apps."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dashboard.cluster.kinds import Kind
from dashboard.judge.context import Settings
from dashboard.judge.findings.kinds import KindFacts
from dashboard.resources.objects import Json, Resource, dig, mapping, mappings, text


class Bundled(NamedTuple):
    """A kind whose CRD and controller come with the dashboard."""

    crd: Path
    install_command: str
    lease: str
    owns: tuple[str, ...]
    makes: Callable[[Resource], list[Json]]


@dataclass(frozen=True)
class Setup:
    judging: Settings = field(default_factory=Settings)
    lease_namespace: str = ""
    secrets: bool = False
    """Whether the metadata of Secrets may be read."""
    bundled: Mapping[str, Bundled] = field(default_factory=dict)
    """By `plural.group`."""
    redacted: Callable[[str, Resource], Resource] = lambda kind, resource: resource
    """Leaves out the values that history would."""

    def facts_of(self, kind: Kind) -> KindFacts:
        return KindFacts.of(kind, each.install_command if (each := self.bundled.get(kind.name)) else "")


def kinds_of_crd(crd: Resource) -> Iterator[Kind]:
    if crd.kind != "CustomResourceDefinition":
        return
    for version in mappings(crd.spec.get("versions")):
        if version.get("served"):
            yield Kind(
                group=text(crd.spec.get("group")),
                version=text(version.get("name")),
                plural=text(dig(crd.spec, "names", "plural")),
                kind=text(dig(crd.spec, "names", "kind")),
                namespaced=crd.spec.get("scope") != "Cluster",
                has_status_subresource=dig(version, "subresources", "status") is not None,
                schema=mapping(dig(version, "schema", "openAPIV3Schema")),
            )

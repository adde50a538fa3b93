"""Findings about a kind as a whole, which are said once and mark no object."""

import json
from dataclasses import dataclass
from typing import Protocol

from dashboard.judge.model import Diagnosis, Severity
from dashboard.resources import shell
from dashboard.resources.objects import Json, Resource, dig, mapping, mappings
from dashboard.resources.schema import Schema

# Deep enough for status.parents[].conditions[].observedGeneration.
_DEPTH = 3


class Described(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def version(self) -> str: ...
    @property
    def has_status(self) -> bool: ...
    @property
    def never_reports(self) -> bool: ...
    @property
    def has_status_subresource(self) -> bool: ...
    @property
    def schema(self) -> Json: ...
    @property
    def definitions(self) -> Json: ...
    def keeps_status_field(self, name: str) -> bool: ...


@dataclass(frozen=True, slots=True)
class KindFacts:
    """The defaults stand for a kind of which nothing is known, and claim nothing about it."""

    name: str = ""
    version: str = ""
    expects_status: bool = False
    never_reports: bool = False
    tells_health: bool = True
    """Whether its status has a field by which a controller would say how the object is."""
    lacks_subresource: bool = False
    lacks_generation: bool = False
    upgrade_command: str = ""
    """Only for a kind whose CRD and controller come with the dashboard."""

    @classmethod
    def of(cls, kind: Described, upgrade_command: str = "") -> "KindFacts":
        status = mapping(dig(kind.schema, "properties", "status"))
        # A CRD's schema cannot hold references, and a built-in status always is one.
        built_in = any("$ref" in part for part in (status, *mappings(status.get("allOf"))))
        dated = kind.keeps_status_field("observedGeneration") or _names_generation(
            Schema(status, kind.definitions), _DEPTH
        )
        # A CronJob's status is rightly empty until it first runs.
        reports = not built_in or dated or kind.keeps_status_field("conditions")
        return cls(
            name=kind.name,
            version=kind.version,
            expects_status=kind.has_status and reports,
            tells_health=any(
                map(kind.keeps_status_field, ("conditions", "observedGeneration", "phase", "ready", "state"))
            ),
            never_reports=kind.never_reports,
            lacks_subresource=kind.has_status and not kind.has_status_subresource and not built_in,
            lacks_generation=kind.has_status and not dated and not built_in,
            upgrade_command=upgrade_command,
        )


def patch_command(resource: Resource, kind: KindFacts, patch: object, *flags: str) -> str:
    """Empty for a manifest that does not say which object it is."""
    if not resource.name or not resource.kind:
        return ""
    name = kind.name or f"{resource.kind.lower()}.{resource.group}".rstrip(".")
    target = [f"{name}/{resource.name}", *(("-n", resource.namespace) if resource.namespace else ())]
    return shell.join(["kubectl", "patch", *target, *flags, "-p", json.dumps(patch, separators=(",", ":"))])


def of_kind(kind: KindFacts) -> list[Diagnosis]:
    if kind.lacks_subresource:
        return [_no_subresource(kind)]
    return [_no_generation(kind)] if kind.lacks_generation else []


def _no_subresource(kind: KindFacts) -> Diagnosis:
    cause = "Whoever may edit an object may write its status, and each status write raises the generation."
    if kind.upgrade_command:
        severity, next_step = Severity.WARNING, "Upgrade the CRD:"
        cause += " The controller writes only through /status, so it cannot report anything."
    else:
        # Some controllers, such as Argo CD's, are built for this, and would break with the subresource.
        severity = Severity.NOTE
        next_step = (
            f"If the CRD is yours, add “subresources: {{status: {{}}}}” to version {kind.version} and have "
            "its controller write through /status. Otherwise grant the right to edit with that in mind."
        )
    return Diagnosis.finding(
        "no-status-subresource",
        severity,
        "The CRD has no status subresource",
        f"Version {kind.version} of {kind.name} has a status, but serves no /status.",
        cause,
        next_step,
        kind.upgrade_command,
    )


def _no_generation(kind: KindFacts) -> Diagnosis:
    next_step = (
        "Upgrade the CRD:"
        if kind.upgrade_command
        else (
            "After an edit, go by the Events and by the time of the last status write. "
            "If the CRD is yours, add status.observedGeneration and have its controller set it."
        )
    )
    return Diagnosis.finding(
        "no-observed-generation",
        Severity.NOTE,
        "Freshness is unknown",
        f"The schema of {kind.name} has no observedGeneration in its status.",
        "Nothing says which generation a status describes, so an old answer looks like a new one.",
        next_step,
        kind.upgrade_command,
    )


def _names_generation(schema: Schema, depth: int) -> bool:
    schema = schema.child(0) if schema.type == "array" else schema
    return "observedGeneration" in schema.properties or (
        depth > 1 and any(_names_generation(schema.child(name), depth - 1) for name in schema.properties)
    )

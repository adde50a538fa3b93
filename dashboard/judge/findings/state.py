"""The findings that one state of an object allows."""

import json

from dashboard.judge.findings.kinds import KindFacts, patch_command
from dashboard.judge.findings.writes import spell
from dashboard.judge.model import Diagnosis, Severity
from dashboard.resources.diff.fields import diff
from dashboard.resources.editable import LAST_APPLIED
from dashboard.resources.objects import Resource, dig, mapping, parse_time, shorten, text
from dashboard.resources.wording import enumeration


def findings(resource: Resource, kind: KindFacts) -> list[Diagnosis]:
    return [finding for finding in (_finalizers(resource, kind), _dropped(resource, kind)) if finding]


def _finalizers(resource: Resource, kind: KindFacts) -> Diagnosis | None:
    if not resource.deleting or not (finalizers := resource.finalizers):
        return None
    noun = "finalizer" if len(finalizers) == 1 else "finalizers"
    named = enumeration((_with_manager(resource, name) for name in finalizers), limit=460)
    cause = "The object stays until each finalizer is removed by its controller, after cleaning up."
    if "foregroundDeletion" in finalizers:
        cause += " foregroundDeletion waits until the objects that this one owns are gone."
    # With the test, running it twice does not remove the next finalizer too.
    first = "/metadata/finalizers/0"
    patch = [{"op": "test", "path": first, "value": finalizers[0]}, {"op": "remove", "path": first}]
    command = patch_command(resource, kind, patch, "--type=json")
    return Diagnosis.finding(
        "waiting-on-finalizers",
        Severity.WARNING,
        "Deletion is waiting on finalizers",
        f"Deletion was requested, and the object still has the {noun} {named}.",
        cause,
        "If this lasts, check that the controller runs and read its log. Only if that is gone for good, "
        f"skip the cleanup by removing {shorten(finalizers[0], 320)}{':' if command else '.'}",
        command,
        since=parse_time(resource.metadata.get("deletionTimestamp")),
    )


def _with_manager(resource: Resource, finalizer: str) -> str:
    for entry in resource.managed_fields:
        if f'v:"{finalizer}"' in mapping(dig(entry, "fieldsV1", "f:metadata", "f:finalizers")):
            return f"{finalizer} (added by {text(entry.get('manager'))})"
    return finalizer


def _dropped(resource: Resource, kind: KindFacts) -> Diagnosis | None:
    manifest = text(dig(resource.metadata, "annotations", LAST_APPLIED))
    if kind.lacks_subresource or '"status"' not in manifest:
        return None
    try:
        applied = mapping(dig(json.loads(manifest), "status"))
        # What the manifest leaves out or leaves empty, it does not claim.
        claims = [
            f"{change.field} is {spell(change.new)} there and {spell(change.old)} here"
            for change in diff({"status": resource.status}, {"status": applied})
            if not change.removed and change.new not in (None, "", {}, [])
        ]
    except (ValueError, RecursionError):
        return None
    if not claims:
        return None
    return Diagnosis.finding(
        "status-dropped",
        Severity.NOTE,
        "The applied status was dropped",
        f"The manifest last applied with kubectl carries a status: {enumeration(claims, limit=300)}.",
        "The server ignores status in a create, update or apply. It is often left over from kubectl get.",
        "Remove status from the manifest and apply it again. To change status, change the spec.",
    )

"""Which client made a write, and whether it made it for a release."""

import re
from typing import NamedTuple

from dashboard.resources.editable import LAST_APPLIED
from dashboard.resources.objects import Resource, dig, mapping, text
from dashboard.resources.origins import helm
from dashboard.resources.provenance import HELM, MARKS, Release, release_of

BY_HAND = re.compile(r"kubectl|oc$|k9s$|greetings-dashboard$")
CLIENT_SIDE_APPLY = "kubectl-client-side-apply"
_TOOL = re.compile(r"helm|argocd|kustomize-controller")


class Write(NamedTuple):
    client: str
    """A field manager. Empty for a deletion, and for most removals of a field."""
    release: Release | None = None
    """The release that it was, or with an unknown client may have been, made for.

    Its name is empty for Helm's hooks and for Secrets, which lack the annotation.
    """
    is_by_tool: bool = False
    hook: str = ""
    hint: str = ""
    """What the labels call the release."""


def of(before: Resource | None, after: Resource | None, writer: str) -> Write:
    """`writer` names the managers that provably wrote. `after` is None for a deletion."""
    resource = after or before
    assert resource is not None
    client = writer or (_remover(before, after) if before and after else "")
    names, labels, hook = client.split(", "), resource.labels, helm.hook_of(resource)
    if any(map(BY_HAND.match, names)) or hook == "test":
        return Write(client)
    release = release_of(resource)
    is_helms = "helm" in client if client else hook or labels.get("app.kubernetes.io/managed-by") == HELM
    if release is None and (is_helms or (hook and after)):
        release = Release(HELM, resource.namespace, "")
    if release is None:
        return Write(client)
    is_by_tool = after is not None and bool(
        before is None or _TOOL.search(client) or not after.managed_fields or _markers(after) & set(names)
    )
    if client and not is_by_tool:
        return Write(client)
    hint = labels.get("app.kubernetes.io/instance") or labels.get("release", "")
    return Write(client, release, is_by_tool, hook if release.tool == HELM else "", hint)


def _remover(before: Resource, after: Resource) -> str:
    """A removal gives nobody a field, but an apply still renews its manager's time or its annotation."""
    if before.annotations.get(LAST_APPLIED) != after.annotations.get(LAST_APPLIED):
        owners = _owners(after, {LAST_APPLIED})
        return min(owners, default=CLIENT_SIDE_APPLY)
    old, new = (
        {
            (text(each.get("manager")), text(each.get("time")))
            for each in entries
            if not each.get("subresource")
        }
        for entries in (before.managed_fields, after.managed_fields)
    )
    return min(new - old)[0] if len(new - old) == 1 else ""


def _markers(resource: Resource) -> set[str]:
    """The managers that wrote the release's mark. A program that embeds Helm has a name of its own."""
    return _owners(resource, MARKS)


def _owners(resource: Resource, keys: set[str]) -> set[str]:
    return {
        text(entry.get("manager"))
        for entry in resource.managed_fields
        for field in ("f:annotations", "f:labels")
        if any(key[2:] in keys for key in mapping(dig(entry, "fieldsV1", "f:metadata", field)))
    }

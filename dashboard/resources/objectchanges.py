"""Which writes are changes, by whom, and what they come to in a few words."""

import json
import re
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from dashboard.resources import refs
from dashboard.resources.diff import brief
from dashboard.resources.diff.fields import ABSENT, FieldDiff, FieldPath, Item, diff
from dashboard.resources.editable import LAST_APPLIED, desired_state
from dashboard.resources.objects import Resource, dig, integer, mapping, shorten, text
from dashboard.resources.origins.writes import BY_HAND
from dashboard.resources.privacy.secrets import is_bookkeeping
from dashboard.resources.privacy.sensitive import HIDDEN, conceal
from dashboard.resources.reach import reach
from dashboard.resources.wording import enumeration
from dashboard.resources.writers import UNKNOWN, authors, managers_of, writers

ACTED_ON = {
    **dict.fromkeys((refs.INGRESS, refs.SERVICE, refs.GroupKind("", "Namespace")), ("labels", "annotations")),
    refs.POD: ("labels",),
}
"""The metadata that something acts on, so that an edit of it is a change."""

# Tools keep their own records under these keys.
_NOTES = re.compile(
    rf"{re.escape(LAST_APPLIED)}|chart|heritage|(meta\.)?helm\.sh/.*|app\.kubernetes\.io/(version|managed-by)"
    r"|kubernetes\.io/change-cause|argocd\.argoproj\.io/.*|greetings-dashboard/.*"
    r"|org\.opencontainers\.image\..*"
)
_OTHER_METADATA = ("labels", "finalizers", "ownerReferences")
_GITOPS = {"argocd-controller", "argocd-application-controller", "kustomize-controller", "helm-controller"}
_CONTROLLER = re.compile(r"controller|operator|manager|agent|^(glbc|rancher|speaker|olm|catalog)$", re.I)
_CONTROL_PLANE = {
    *("kube-controller-manager", "kube-scheduler", "kube-apiserver", "kubelet", "k3s"),
    "clusterrole-aggregation-controller",
}
_AUTOSCALERS = {"keda", "keda-operator", "autoscaler", "vpa-recommender", "cluster-proportional-autoscaler"}
# Only programs write these, and all the time.
_BOOKKEEPING = {
    ("", "Event"),
    ("", "Endpoints"),
    ("events.k8s.io", "Event"),
    ("coordination.k8s.io", "Lease"),
}
_IN_EVERY_NAMESPACE = {(refs.CONFIG_MAP, "kube-root-ca.crt"), (refs.SERVICE_ACCOUNT, "default")}
# The scheduler's binding and Argo CD's request to sync are steps, although nothing marks them as such.
_STEPS = {refs.POD: ("spec", "nodeName"), refs.GroupKind("argoproj.io", "Application"): ("operation",)}
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_SELECTORS = ("selector", "nodeSelector", "matchLabels")
_VAGUE = ("value", "name", "key", "path", "port", "cpu", "memory", "storage", "type", "enabled")
_PUBLIC = {
    *("image", "replicas", "minReplicas", "maxReplicas", "parallelism", "paused", "suspend", "schedule"),
    *("cpu", "memory", "storage", "port", "targetPort", "containerPort"),
}
_TOLD = 3
_VALUE_CHARACTERS = 60


class Action(StrEnum):
    CREATE = "create"
    EDIT = "edit"
    DELETE = "delete"


class Described(NamedTuple):
    action: Action
    writer: str
    """A field manager's name. Empty if nothing proves one."""
    what: str


def describe(before: Resource | None, after: Resource | None, seen: datetime) -> Described | None:
    """Describes a write, or returns None for a controller's step. `after` is None for a deletion."""
    resource = after or before
    assert resource is not None
    if refs.Ref.of(resource).type in _BOOKKEEPING or is_bookkeeping(resource):
        return None
    found = _edit(before, after, seen) if before and after else _arrival_or_end(resource, after is None)
    if found and (selected := reach(resource)):
        return found._replace(what=f"{found.what} ({selected})")
    return found


def _arrival_or_end(resource: Resource, ended: bool) -> Described | None:
    ref = refs.Ref.of(resource)
    if refs.controller(resource) or (ref.type, ref.name) in _IN_EVERY_NAMESPACE:
        return None
    if ended:
        expires = ref.type == refs.JOB and integer(resource.spec.get("ttlSecondsAfterFinished")) is not None
        return None if expires else Described(Action.DELETE, "", "deleted")
    makers = {text(entry.get("manager")) for entry in resource.managed_fields if not entry.get("subresource")}
    if makers and makers <= _CONTROL_PLANE:
        return None
    return Described(Action.CREATE, ", ".join(sorted(makers - _CONTROL_PLANE)), "created")


def _edit(before: Resource, after: Resource, seen: datetime) -> Described | None:
    old, new = desired_state(before.raw), desired_state(after.raw)
    changes, names = diff(old, new), authors(before, after, old, new, seen) - {UNKNOWN}
    if step := _STEPS.get(refs.Ref.of(after).type):
        changes = [each for each in changes if each.path[: len(step)] != step]
    scaled = names <= _AUTOSCALERS and all(change.path[-1] == "replicas" for change in changes)
    if refs.controller(after) or (names and (names <= _CONTROL_PLANE or scaled)):
        changes, names = [], set()
    for change in _metadata_changes(before, after):
        # Whoever removes a field leaves no entry, so its last owner tells whose business it was.
        owners = writers(before if change.removed else after, [FieldDiff(change.path, ABSENT, "")])
        if not owners or any(_is_person(name, after, change) for name in owners):
            changes.append(change)
            names |= set() if change.removed else set(owners)
    if not changes:
        return None
    is_secret = refs.Ref.of(after).type == refs.SECRET
    what = _keys_in_short(changes, before, after) if is_secret else in_short(changes, is_brief=True)
    return Described(Action.EDIT, ", ".join(sorted(names - _CONTROL_PLANE)), what)


def _metadata_changes(before: Resource, after: Resource) -> list[FieldDiff]:
    fields = ACTED_ON.get(refs.Ref.of(after).type, ())
    old, new = (
        {"metadata": {name: each.metadata.get(name) or ABSENT for name in fields}} for each in (before, after)
    )
    selectable = after.kind in ("Pod", "Namespace")
    return [
        each
        for each in diff(old, new)
        if len(each.path) == 3
        and (not _NOTES.fullmatch(str(each.path[2])) or (selectable and each.path[1] == "labels"))
    ]


def _is_person(manager: str, resource: Resource, change: FieldDiff) -> bool:
    """Whether a manager of a label or an annotation is a person or a pipeline, as opposed to a controller."""
    if BY_HAND.match(manager):
        return True
    if refs.controller(resource):
        # An owner does not take back the labels that it gave its Pod.
        return change.removed and resource.kind == "Pod" and manager in _CONTROL_PLANE
    if manager in _CONTROL_PLANE:
        return False
    wrote_spec, wrote_status = (
        any(each.name == manager for each in managers_of(resource, field)) for field in ("spec", "status")
    )
    return manager in _GITOPS or (not wrote_status and (wrote_spec or not _CONTROLLER.search(manager)))


def _keys_in_short(changes: list[FieldDiff], before: Resource, after: Resource) -> str:
    """A key bears the time of its manager's last write, which may have been to another key or a label."""
    added, removed, dated = list[str](), list[str](), list[str]()
    for each in changes:
        if len(each.path) == 2:
            (added if each.added else removed if each.removed else dated).append(str(each.path[1]))
    entries = (
        entry
        for entry in after.managed_fields
        if any(f"f:{key}" in mapping(dig(entry, "fieldsV1", "f:data")) for key in dated)
    )
    annotated = any(
        name != "." and not _NOTES.fullmatch(name[2:])
        for entry in entries
        for name in mapping(dig(entry, "fieldsV1", "f:metadata", "f:annotations"))
    )
    relabelled = any(before.metadata.get(name) != after.metadata.get(name) for name in _OTHER_METADATA)
    told = [f"{named_keys(keys)} {verb}" for keys, verb in ((removed, "removed"), (added, "added")) if keys]
    if dated and (told or annotated or relabelled):
        told.append(f"{named_keys(dated)} perhaps written")
    elif dated:
        told.append(f"{'one or more of the ' if dated[1:] else ''}{named_keys(dated)} written")
    return ", ".join(told) or "written"


def named_keys(names: list[str]) -> str:
    return f"{'keys' if names[1:] else 'key'} {enumeration(names, _VALUE_CHARACTERS)}"


def written_at(resource: Resource) -> datetime | None:
    """When the object says that its desired state was last written."""
    times = (each.time for field in desired_state(resource.raw) for each in managers_of(resource, field))
    return max(filter(None, times), default=None)


def for_public(change: FieldDiff) -> FieldDiff:
    """Hides the values of most fields, as more people read a chat or a pipeline's log than the cluster."""
    sides = change.old, change.new
    plain = all(not isinstance(each, dict | list) and conceal(str(each)) == str(each) for each in sides)
    if plain and change.path[0] == "spec" and change.path[-1] in _PUBLIC:
        return change
    return FieldDiff(change.path, *(each if each is ABSENT else HIDDEN for each in sides))


def in_short(changes: list[FieldDiff], is_brief: bool = False) -> str:
    """Such as `image shop/web:1.3 → shop/web:1.4` or, if brief, `web 1.3 → 1.4`. Images come first."""
    changes = sorted(_by_items(changes), key=lambda each: each.path[-1] != "image")
    told = list(dict.fromkeys(_one(each, is_brief) for each in changes))
    return ", ".join(told[:_TOLD]) + (f" and {len(told) - _TOLD} more" if len(told) > _TOLD else "")


def _by_items(changes: list[FieldDiff]) -> list[FieldDiff]:
    """A named item that came or went is one change, however many fields it has."""
    whole = {
        each.path[:-1]
        for each in changes
        if len(each.path) > 1 and isinstance(item := each.path[-2], Item) and each.path[-1] == item.key
    }
    found: dict[FieldPath, FieldDiff] = {}
    for each in changes:
        path = next((each.path[:end] for end in range(len(each.path)) if each.path[:end] in whole), None)
        sides = (ABSENT, {}) if each.added else ({}, ABSENT)
        found.setdefault(path or each.path, FieldDiff(path, *sides) if path else each)
    return list(found.values())


def _one(change: FieldDiff, is_brief: bool) -> str:
    if change.path[-1] == _RESTARTED_AT:
        return "restarted"
    steps = [step if isinstance(step, str) else getattr(step, "value", "") for step in change.path]
    *parents, field = [step for step in steps if step]
    if parents in (["metadata", "labels"], ["metadata", "annotations"]):
        name = f"{parents[-1].removesuffix('s')} {field}"
    elif parents and (isinstance(change.path[-1], Item) or parents[-1] in _SELECTORS):
        name = f"{parents[-1]} {field}"
    elif parents[-2:-1] == ["env"]:
        name = f"env {parents[-1]}"
    else:
        name = f"{parents[-1]}.{field}" if field in _VAGUE and parents and parents[-1] != "spec" else field
    name = shorten(name, _VALUE_CHARACTERS)
    sides = change.old, change.new
    if is_brief and all(isinstance(each, str) and _is_plain(each) for each in sides):
        if field in ("image", "imageName") and all(each and " " not in each for each in sides):
            return shorten(brief.images(*sides), 4 * _VALUE_CHARACTERS)
        if (sides := brief.values(*sides)) == ("", ""):
            return f"{name} changed"
    old, new = map(_spelt, sides)
    if change.removed:
        return f"{name} removed"
    if change.added:
        return f"{name} {new}" if new else f"{name} added"
    return f"{name} {old} → {new}" if old and new else f"{name} changed"


def _spelt(value: Any) -> str:
    """The value as text, or "" if it would not be understood at a glance."""
    if isinstance(value, str):
        plain = _is_plain(value) and len(value) <= 2 * _VALUE_CHARACTERS
        return (value if value and " " not in value else f'"{value}"') if plain else ""
    return json.dumps(value) if isinstance(value, int | float) else ""


def _is_plain(value: str) -> bool:
    return len(value) < 1000 and value.isprintable() and "[redacted" not in value

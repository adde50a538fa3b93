"""Which writes are changes, by whom, and what they come to in a few words."""

import json
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from dashboard.resources import refs
from dashboard.resources.diff.fields import ABSENT, FieldDiff, FieldPath, Item, diff
from dashboard.resources.editable import desired_state
from dashboard.resources.objects import Resource, integer, shorten, text
from dashboard.resources.privacy.sensitive import HIDDEN, conceal
from dashboard.resources.writers import UNKNOWN, authors, managers_of

_CONTROL_PLANE = {"kube-controller-manager", "kube-scheduler", "kube-apiserver", "kubelet", "k3s"}
_AUTOSCALERS = {"keda", "keda-operator", "autoscaler", "vpa-recommender", "cluster-proportional-autoscaler"}
# Only programs write these, and all the time.
_BOOKKEEPING = {
    ("", "Event"),
    ("", "Endpoints"),
    ("events.k8s.io", "Event"),
    ("coordination.k8s.io", "Lease"),
}
_IN_EVERY_NAMESPACE = {(refs.CONFIG_MAP, "kube-root-ca.crt"), (refs.SERVICE_ACCOUNT, "default")}
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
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
    """None for a controller's step. `after` is None for a deletion."""
    resource = after or before
    assert resource is not None
    ref = refs.Ref.of(resource)
    if refs.controller(resource) or ref.type in _BOOKKEEPING:
        return None
    if before is None or after is None:
        makers = {
            text(entry.get("manager")) for entry in resource.managed_fields if not entry.get("subresource")
        }
        expires = ref.type == refs.JOB and integer(resource.spec.get("ttlSecondsAfterFinished")) is not None
        if (ref.type, ref.name) in _IN_EVERY_NAMESPACE or (after is None and expires):
            return None
        if after is None:
            return Described(Action.DELETE, "", "deleted")
        if makers and makers <= _CONTROL_PLANE:
            return None
        return Described(Action.CREATE, ", ".join(sorted(makers - _CONTROL_PLANE)), "created")
    old, new = desired_state(before.raw), desired_state(after.raw)
    changes, names = diff(old, new), authors(before, after, old, new, seen) - {UNKNOWN}
    if not changes or (names and names <= _CONTROL_PLANE):
        return None
    if names and names <= _AUTOSCALERS and all(change.path[-1] == "replicas" for change in changes):
        return None
    return Described(Action.EDIT, ", ".join(sorted(names - _CONTROL_PLANE)), in_short(changes))


def written_at(resource: Resource) -> datetime | None:
    """When the object says that its desired state was last written."""
    times = (each.time for field in desired_state(resource.raw) for each in managers_of(resource, field))
    return max(filter(None, times), default=None)


def for_public(change: FieldDiff) -> FieldDiff:
    """More people read a chat or a pipeline's log than the cluster, so few fields keep their values."""
    sides = change.old, change.new
    plain = all(not isinstance(each, dict | list) and conceal(str(each)) == str(each) for each in sides)
    if plain and change.path[0] == "spec" and change.path[-1] in _PUBLIC:
        return change
    return FieldDiff(change.path, *(each if each is ABSENT else HIDDEN for each in sides))


def in_short(changes: list[FieldDiff]) -> str:
    """Such as `image shop:1.3 → shop:1.4`. Images come first."""
    changes = _by_items(changes)
    told = [_one(change) for change in sorted(changes, key=lambda each: each.path[-1] != "image")[:_TOLD]]
    return ", ".join(told) + (f" and {len(changes) - _TOLD} more" if len(changes) > _TOLD else "")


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


def _one(change: FieldDiff) -> str:
    if change.path[-1] == _RESTARTED_AT:
        return "restarted"
    steps = [step if isinstance(step, str) else getattr(step, "value", "") for step in change.path]
    *parents, field = [step for step in steps if step]
    if isinstance(change.path[-1], Item) and parents:
        name = f"{parents[-1]} {field}"
    elif parents[-2:-1] == ["env"]:
        name = f"env {parents[-1]}"
    else:
        name = f"{parents[-1]}.{field}" if field in _VAGUE and parents and parents[-1] != "spec" else field
    name = shorten(name, _VALUE_CHARACTERS)
    old, new = _spelt(change.old), _spelt(change.new)
    if change.removed:
        return f"{name} removed"
    if change.added:
        return f"{name} {new}" if new else f"{name} added"
    return f"{name} {old} → {new}" if old and new else f"{name} changed"


def _spelt(value: Any) -> str:
    """Empty for what would not be understood at a glance."""
    if isinstance(value, str):
        plain = value.isprintable() and len(value) <= 2 * _VALUE_CHARACTERS and "[redacted" not in value
        return (value if value and " " not in value else f'"{value}"') if plain else ""
    return json.dumps(value) if isinstance(value, int | float) else ""

"""Who wrote a field, as far as `metadata.managedFields` can tell.

A manager's name is whatever the client claimed, and whoever removes a field leaves no entry.
"""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from dashboard.resources.changes import Change, Item
from dashboard.resources.objects import Json, Resource, mapping, parse_time, text


class Manager(NamedTuple):
    name: str
    time: datetime | None


def writers(resource: Resource, changes: Iterable[Change]) -> list[str]:
    """The managers that own the changed fields in `resource`, the state after the changes."""
    roots = [
        (text(entry.get("manager")), mapping(entry.get("fieldsV1"))) for entry in resource.managed_fields
    ]
    return sorted({name for change in changes for name in _owners(roots, change) if name})


def managers_of(resource: Resource, field: str) -> list[Manager]:
    """The managers that own something below a top-level field, the latest first."""
    found = [
        Manager(text(entry.get("manager")), parse_time(entry.get("time")))
        for entry in resource.managed_fields
        if mapping(mapping(entry.get("fieldsV1")).get(f"f:{field}")).keys() - {"."}
    ]
    return sorted(found, key=lambda manager: manager.time.timestamp() if manager.time else 0, reverse=True)


def _owners(nodes: list[tuple[str, Json]], change: Change) -> list[str]:
    for depth, step in enumerate(change.path):
        if depth and not any(node for _, node in nodes):
            # Nobody owns a part of this value, so it is owned whole. An emptied map looks the same,
            # which is why a removal counts only inside a list.
            return [] if change.removed and isinstance(step, str) else [name for name, _ in nodes]
        nodes = [(name, child) for name, node in nodes for child in _children(node, step)]
    if change.removed:
        return []
    owners = [name for name, _ in nodes]
    # A set is owned item by item: with several owners, the one who changed it cannot be told.
    return [] if len(set(owners)) > 1 and isinstance(change.new, list) else owners


def _children(node: Json, step: str | int | Item) -> list[Json]:
    if isinstance(step, str):
        return [mapping(node[f"f:{step}"])] if f"f:{step}" in node else []
    if isinstance(step, int):
        return [mapping(child) for key, child in node.items() if key.startswith(("k:", "v:"))]
    return [mapping(child) for key, child in node.items() if _is_item(key, step)]


def _is_item(key: str, item: Item) -> bool:
    try:
        return key.startswith("k:") and mapping(json.loads(key[2:])).get(item.key, item.value) == item.value
    except ValueError:
        return False

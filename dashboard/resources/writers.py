"""Who wrote a field, as far as `metadata.managedFields` can tell.

A write takes over the fields whose values it changes, and that is all the proof there is. Removing a
field, or removing or moving an item of a set or a keyed list, gives nobody anything: the earlier
managers keep the rest. A manager's name is whatever the client claimed.
"""

import contextlib
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import orjson

from dashboard.resources.diff.fields import ABSENT, FieldDiff, Item
from dashboard.resources.objects import Json, Resource, mapping, mappings, once, parse_time, text

UNKNOWN = ""
"""In place of a manager's name, for a change that managedFields attributes to nobody."""

# How long after its own time a write may be seen, the difference between two clocks included.
_SEEN_WITHIN = timedelta(minutes=1)


class Manager(NamedTuple):
    name: str
    time: datetime | None


def managers_of(resource: Resource, field: str) -> list[Manager]:
    """The managers that own something below a top-level field, the latest first."""
    found = [
        Manager(text(entry.get("manager")), parse_time(entry.get("time")))
        for entry in resource.managed_fields
        if mapping(mapping(entry.get("fieldsV1")).get(f"f:{field}")).keys() - {"."}
    ]
    return sorted(found, key=lambda manager: manager.time.timestamp() if manager.time else 0, reverse=True)


@once
def sole_reporter(resource: Resource) -> str:
    """The one manager that owns anything in status. Empty if there are several, or none."""
    names = {
        text(entry.get("manager"))
        for entry in resource.managed_fields
        if mapping(_fields(entry).get("f:status")).keys() - {"."}
    }
    return names.pop() if len(names) == 1 else ""


def writers(resource: Resource, changes: Iterable[FieldDiff]) -> list[str]:
    """The managers that own the changed fields in `resource`, the state after the changes."""
    root = _FieldSet([(text(entry.get("manager")), _fields(entry)) for entry in resource.managed_fields])
    items = _ItemsByName()
    return sorted({name for change in changes for name in _owners(root, resource.raw, change, items) if name})


def authors(before: Resource, after: Resource, old: Json, new: Json, seen: datetime) -> set[str]:
    """Who provably turned `old` into `new`, which are the same fields of `before` and of `after`.

    It holds UNKNOWN if some of the difference is nobody's. `seen` is when `after` was seen.
    """
    idle = _idle(before, after, seen)
    present = [
        (UNKNOWN if _identity(entry) in idle else text(entry.get("manager")), _fields(entry))
        for entry in after.managed_fields
    ]
    # The earlier entries tell a list that was emptied from one that is owned whole.
    earlier = [(None, _fields(entry)) for entry in before.managed_fields]
    return set(_authors(_FieldSet([*present, *earlier]), old, new))


class _FieldSet:
    """One field in the trees of all managers. Each level is indexed once, when it is first entered.

    A tree without a name gives only the shape.
    """

    def __init__(self, trees: list[tuple[str | None, Json]]) -> None:
        self._trees = trees

    @cached_property
    def owners(self) -> set[str]:
        return {name for name, _ in self._trees if name is not None}

    @cached_property
    def atomic(self) -> bool:
        """Whether nobody owns a part of the value, so that any change takes over the whole."""
        return not any(tree for _, tree in self._trees)

    def field(self, name: str) -> "_FieldSet":
        return self.child(f"f:{name}")

    def child(self, key: str) -> "_FieldSet":
        return self._children.get(key) or _FieldSet([])

    def key_of(self, item: Any) -> str:
        """How managedFields names an item of this list, wherever in the list it stands."""
        if not isinstance(item, dict) or not self._key_fields:
            return f"v:{_canonical(item)}"
        return f"k:{_canonical({name: item[name] for name in self._key_fields if name in item})}"

    @cached_property
    def _children(self) -> dict[str, "_FieldSet"]:
        children: dict[str, _FieldSet] = {}
        for name, tree in self._trees:
            for key, below in tree.items():
                children.setdefault(_normalized(key), _FieldSet([]))._trees.append((name, mapping(below)))
        return children

    @cached_property
    def _key_fields(self) -> set[str]:
        return {name for key in self._children if key[:2] == "k:" for name in mapping(orjson.loads(key[2:]))}


class _ItemsByName:
    """Finds the items that paths name, with one pass over each list."""

    def __init__(self) -> None:
        self._lists: dict[tuple[int, str], dict[str, Json]] = {}

    def find(self, items: Any, step: int | Item) -> Any:
        if isinstance(step, int):
            return items[step] if isinstance(items, list) and step < len(items) else None
        if (place := (id(items), step.key)) not in self._lists:
            self._lists[place] = {text(item.get(step.key)): item for item in mappings(items)}
        return self._lists[place].get(step.value)


def _owners(fields: _FieldSet, value: Any, change: FieldDiff, items: _ItemsByName) -> set[str]:
    for depth, step in enumerate(change.path):
        if depth and fields.atomic:
            # An emptied map looks the same, which is why a removal counts only inside a list.
            return set() if change.removed and isinstance(step, str) else fields.owners
        if isinstance(step, str):
            fields, value = fields.field(step), mapping(value).get(step)
        else:
            value = items.find(value, step)
            fields = fields.child(fields.key_of(value))
    if change.removed:
        return set()
    if fields.atomic or not isinstance(change.new, list):
        return fields.owners
    # The list is owned item by item, so only those that are new to it have a writer.
    old = set(map(fields.key_of, change.old)) if isinstance(change.old, list) else set()
    return {name for key in set(map(fields.key_of, change.new)) - old for name in fields.child(key).owners}


def _authors(fields: _FieldSet, old: Any, new: Any) -> Iterator[str]:
    if old == new and type(old) is type(new):
        return
    if new is ABSENT:
        yield UNKNOWN
    elif fields.atomic or not isinstance(new, dict | list):
        # A second owner has applied the value that was there, and nothing says which came first.
        yield next(iter(fields.owners)) if len(fields.owners) == 1 else UNKNOWN
    elif isinstance(new, dict):
        for name in {**mapping(old), **new}:
            yield from _authors(fields.field(name), mapping(old).get(name, ABSENT), new.get(name, ABSENT))
    else:
        before = {fields.key_of(item): item for item in (old if isinstance(old, list) else ())}
        after = {fields.key_of(item): item for item in new}
        for key in before | after:
            yield from _authors(fields.child(key), before.get(key, ABSENT), after.get(key, ABSENT))
        if [key for key in before if key in after] != [key for key in after if key in before]:
            yield UNKNOWN


def _idle(before: Resource, after: Resource, seen: datetime) -> set[tuple[str, ...]]:
    """The entries that wrote nothing, although a field of theirs may have changed, as by a webhook.

    A write renews its entry's time, unless it falls into the same second as the one before.
    """
    earlier, times = (
        {_identity(entry): time for entry in side.managed_fields if (time := parse_time(entry.get("time")))}
        for side in (before, after)
    )
    latest = max([seen - _SEEN_WITHIN, *times.values()])
    return {identity for identity, time in times.items() if time == earlier.get(identity) and time < latest}


def _identity(entry: Json) -> tuple[str, ...]:
    return tuple(text(entry.get(field)) for field in ("manager", "operation", "apiVersion", "subresource"))


def _fields(entry: Json) -> Json:
    return mapping(entry.get("fieldsV1"))


def _normalized(key: str) -> str:
    """The server escapes more characters than orjson does. A key that is no JSON names nothing."""
    if key[:2] not in ("k:", "v:"):
        return key
    with contextlib.suppress(ValueError):
        return key[:2] + _canonical(orjson.loads(key[2:]))
    return "."


def _canonical(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()

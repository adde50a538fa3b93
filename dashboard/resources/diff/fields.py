"""Field-level differences between two states of an object."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any, Final, NamedTuple

from dashboard.resources.objects import Json, mapping

# Fields that identify the items of a list, in the order in which they are tried.
_ITEM_KEYS = ("name", "type", "uid", "key")
_PLAIN_FIELD = re.compile(r"[A-Za-z_][\w-]*\Z", re.ASCII)


class _Absent(Enum):
    ABSENT = "absent"


ABSENT: Final = _Absent.ABSENT


class Item(NamedTuple):
    """A step into a list whose items have names, such as the condition of type Ready."""

    key: str
    value: str


FieldPath = tuple[str | int | Item, ...]


@dataclass(frozen=True, slots=True)
class FieldDiff:
    path: FieldPath
    old: Any
    new: Any

    @property
    def field(self) -> str:
        return field_name(self.path)

    @property
    def place(self) -> tuple[str | int, ...]:
        """The path of a change that names list items by their position."""
        return tuple(step for step in self.path if not isinstance(step, Item))

    @property
    def added(self) -> bool:
        return self.old is ABSENT

    @property
    def removed(self) -> bool:
        return self.new is ABSENT


def field_name(path: FieldPath) -> str:
    parts = []
    for step in path:
        if isinstance(step, Item):
            parts.append(f"[{step.value}]")
        elif isinstance(step, int):
            parts.append(f"[{step}]")
        elif _PLAIN_FIELD.match(step):
            parts.append(f".{step}")
        else:
            parts.append(f"[{json.dumps(step, ensure_ascii=False)}]")
    return "".join(parts).removeprefix(".")


def diff(old: Json, new: Json) -> list[FieldDiff]:
    """Every field that differs. A new or removed map is listed field by field."""
    return list(_compare((), old, new))


def _compare(path: FieldPath, old: Any, new: Any) -> Iterator[FieldDiff]:
    before, after = mapping(old), mapping(new)
    if (before or after) and (before is old or old is ABSENT) and (after is new or new is ABSENT):
        for key in {**before, **after}:
            was, now = before.get(key, ABSENT), after.get(key, ABSENT)
            if type(was) is not str or was != now:
                yield from _compare((*path, key), was, now)
    elif isinstance(new, list) and (isinstance(old, list) or (old is ABSENT and _item_key(new, []))):
        yield from _compare_lists(path, [] if old is ABSENT else old, new)
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield FieldDiff(path, old, new)


def _compare_lists(path: FieldPath, old: list[Any], new: list[Any]) -> Iterator[FieldDiff]:
    if key := _item_key(old, new):
        before, after = ({item[key]: item for item in side} for side in (old, new))
        for name in {**before, **after}:
            yield from _compare((*path, Item(key, name)), before.get(name, ABSENT), after.get(name, ABSENT))
        if [name for name in before if name in after] != [name for name in after if name in before]:
            yield FieldDiff(path, list(before), list(after))
    elif len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _compare((*path, index), *pair)
    else:
        yield FieldDiff(path, old, new)


def _item_key(old: list[Any], new: list[Any]) -> str | None:
    def identifies(key: str, items: list[Any]) -> bool:
        names = [mapping(item).get(key) for item in items]
        return all(isinstance(name, str) for name in names) and len(set(names)) == len(names)

    if not old and not new:
        return None
    return next((key for key in _ITEM_KEYS if identifies(key, old) and identifies(key, new)), None)

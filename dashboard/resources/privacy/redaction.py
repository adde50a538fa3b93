"""Keeps chosen values out of what is stored, and finds the gaps that this leaves in a stored spec."""

import functools
import hashlib
import hmac
import json
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from dashboard.resources.diff.fields import ABSENT, Item, field_name
from dashboard.resources.editable import LAST_APPLIED
from dashboard.resources.objects import Json, dig, mapping, mappings
from dashboard.resources.paths import Path, get, put, walk
from dashboard.resources.privacy import sensitive

Pattern = tuple[str, ...]
"""Keys, where `*` is any one key or item and `**` is any number of them."""

_NESTED = (dict, list)
_MARK = re.compile(r"\[redacted [0-9a-f]{8}\]")


def redact(raw: Json, patterns: Sequence[Pattern], key: bytes) -> Json:
    """A mark holds a keyed hash, so a diff shows that a value changed and nothing of the value."""
    original = raw
    for pattern in patterns:
        if pattern[0] != "**" and pattern != sensitive.CREDENTIALS:
            raw = _replace(raw, pattern, key)
    if anywhere := [pattern[1:] for pattern in patterns if pattern[0] == "**"]:
        raw = _replace_anywhere(raw, anywhere, key)
    if sensitive.CREDENTIALS in patterns and isinstance(raw, dict):
        raw = sensitive.conceal_object(raw, lambda value: _mark(value, key), original)
    if raw != original and (entries := mappings(dig(raw, "metadata", "managedFields"))):
        masked = [
            entry | {"fieldsV1": _mask(mapping(entry.get("fieldsV1")), raw, original)} for entry in entries
        ]
        raw = raw | {"metadata": raw["metadata"] | {"managedFields": masked}}
    applied = dig(raw, "metadata", "annotations", LAST_APPLIED)
    if not patterns or not isinstance(applied, str):
        return raw
    # kubectl keeps a second copy of the whole manifest there.
    try:
        manifest = json.loads(applied)
        cleaned = redact(manifest, patterns, key)
    except (ValueError, RecursionError):
        return raw
    if cleaned == manifest:
        return raw
    annotations = raw["metadata"]["annotations"] | {LAST_APPLIED: json.dumps(cleaned)}
    return raw | {"metadata": raw["metadata"] | {"annotations": annotations}}


def _replace(value: Any, pattern: Pattern, key: bytes) -> Any:
    if not pattern:
        return value if is_mark(value) else _mark(value, key)
    if not isinstance(value, dict | list):
        return value
    step, rest = pattern[0], pattern[1:]
    if step == "**":
        return _replace_anywhere(value, [rest], key)
    if isinstance(value, list):
        return [_replace(item, rest, key) for item in value] if step == "*" else value
    if step == "*":
        return {
            name: item if name == "managedFields" else _replace(item, rest, key)
            for name, item in value.items()
        }
    return value | {step: _replace(value[step], rest, key)} if step in value else value


def _replace_anywhere(value: Any, patterns: list[Pattern], key: bytes) -> Any:
    """This walks every object that is stored, so it makes no call for a scalar or a key that is not there."""
    for pattern in patterns:
        if pattern[0] in ("*", "**") or (type(value) is dict and pattern[0] in value):
            value = _replace(value, pattern, key)
    if type(value) is list:
        return [_replace_anywhere(item, patterns, key) if type(item) in _NESTED else item for item in value]
    return value | {
        name: _replace_anywhere(item, patterns, key)
        for name, item in value.items()
        if type(item) in _NESTED and name != "managedFields"
    }


def _mask(fields: Json, value: Any, original: Any) -> Json:
    """managedFields names the items of a list by their values. Those that were redacted are dropped."""
    if value == original:
        return fields
    kept: Json = {}
    indexes: dict[tuple[str, ...], dict[Hashable, int]] = {}
    for name, below in () if is_mark(value) else fields.items():
        if not name.startswith(("k:", "v:")):
            kept[name] = below and _mask(
                mapping(below), mapping(value).get(name[2:]), mapping(original).get(name[2:])
            )
            continue
        naming = json.loads(name[2:])
        keys = tuple(mapping(naming)) if name[0] == "k" else ()
        if keys not in indexes:
            items = enumerate(value if isinstance(value, list) else ())
            indexes[keys] = {_identity(item, keys): place for place, item in items}
        if (place := indexes[keys].get(_identity(naming, keys))) is not None:
            kept[name] = _mask(mapping(below), value[place], original[place])
    return kept


def _identity(item: Any, keys: tuple[str, ...]) -> Hashable:
    named = tuple(mapping(item).get(key) for key in keys) if keys else (item,)
    return named if all(type(each) is str for each in named) else json.dumps(named, sort_keys=True)


def has_marks(value: Json) -> bool:
    return _MARK.search(orjson.dumps(value).decode()) is not None


def is_mark(value: Any) -> bool:
    return isinstance(value, str) and _MARK.fullmatch(value) is not None


def _mark(value: Any, key: bytes) -> str:
    return (_recurring if type(value) is str and len(value) <= 200 else _hashed)(value, key)


@functools.lru_cache(maxsize=2048)
def _recurring(value: str, key: bytes) -> str:
    """All Pods of a workload have the same variables, in each of their steps."""
    return _hashed(value, key)


def _hashed(value: Any, key: bytes) -> str:
    return f"[redacted {hmac.digest(key, json.dumps(value, sort_keys=True).encode(), 'sha256').hex()[:8]}]"


@dataclass(frozen=True, slots=True)
class RedactedValue:
    """A place that holds a mark instead of its value."""

    path: Path
    field: str
    mark: str
    today: Any
    """What is in that place now, or ABSENT."""

    @property
    def id(self) -> str:
        return hashlib.sha256(f"{self.field} {self.mark}".encode()).hexdigest()[:16]

    @property
    def is_set_today(self) -> bool:
        return self.today is not ABSENT


def gaps(value: Json, current: Json) -> list[RedactedValue]:
    """The marks in a value, also those with text typed around them, but for any that `current` has itself."""
    found = []
    for path, item in walk(value):
        if isinstance(item, str) and _MARK.search(item):
            named, today = _follow(path, value, current)
            if today is ABSENT and _is_value_of_variable(value, path):
                # A name without its value is an empty variable, so the whole entry goes or stays as it is.
                found.append(
                    RedactedValue(path[:-1], field_name(named), item, _follow(path[:-1], value, current)[1])
                )
            elif today != item:
                found.append(RedactedValue(path, field_name(named), item, today))
    return found


def _is_value_of_variable(value: Json, path: Path) -> bool:
    entry = mapping(get(value, path[:-1]))
    in_list = len(path) > 1 and isinstance(path[-2], int)
    return in_list and entry.keys() == {"name", "value"} and not _MARK.search(str(entry["name"]))


def unredact(earlier: Json, current: Json, key: bytes) -> Json:
    """`earlier` with today's value in the place of each mark that is the mark of that value."""
    unchanged = [
        gap for gap in gaps(earlier, current) if gap.is_set_today and _mark(gap.today, key) == gap.mark
    ]
    earlier = leave(earlier, unchanged)
    # A credential within a text may have stayed the same while the text around it changed.
    today = {_mark(value, key): str(value) for value in sensitive.found_in(current)}
    for path, item in walk(earlier) if today else ():
        if isinstance(item, str) and _MARK.search(item) and not is_mark(item):
            earlier = put(earlier, path, _MARK.sub(lambda mark: today.get(mark[0], mark[0]), item))
    return earlier


def leave(value: Json, chosen: list[RedactedValue]) -> Json:
    """With those gaps as they are today, which for some is not there at all."""
    for gap in reversed(chosen):  # removing an item moves those after it
        value = put(value, gap.path, gap.today)
    return value


def _follow(path: Path, value: Any, current: Any) -> tuple[tuple[str | int | Item, ...], Any]:
    """The path with items by their names, and what `current` has there. Items may have moved since."""
    named: list[str | int | Item] = []
    for step in path:
        name = mapping(value[step]).get("name") if isinstance(step, int) else None
        if isinstance(step, int) and isinstance(name, str):
            earlier = sum(item.get("name") == name for item in mappings(value[:step]))
            current = get([item for item in mappings(current) if item.get("name") == name], (earlier,))
            named.append(step if earlier else Item("name", name))
        else:
            current = get(current, (step,))
            named.append(step)
        value = value[step]
    return tuple(named), current

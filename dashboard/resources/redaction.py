"""Keeps chosen values out of what is stored, and out of the way when a stored spec is restored."""

import hmac
import json
import re
from collections.abc import Sequence
from typing import Any

from dashboard.resources.changes import ABSENT
from dashboard.resources.editable import LAST_APPLIED
from dashboard.resources.objects import Json, dig, mapping, mappings

Pattern = tuple[str, ...]
"""Keys, where `*` is any one key or item and `**` is any number of them."""

_MARK = re.compile(r"\[redacted [0-9a-f]{8}\]")


def redact(raw: Json, patterns: Sequence[Pattern], key: bytes) -> Json:
    """A mark holds a keyed hash, so a diff shows that a value changed and nothing of the value."""
    original = raw
    for pattern in patterns:
        raw = _replace(raw, pattern, key)
    if raw != original and (entries := mappings(dig(raw, "metadata", "managedFields"))):
        masked = [entry | {"fieldsV1": _mask(mapping(entry.get("fieldsV1")), raw)} for entry in entries]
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
        if _is_mark(value):
            return value
        return (
            f"[redacted {hmac.digest(key, json.dumps(value, sort_keys=True).encode(), 'sha256').hex()[:8]}]"
        )
    if not isinstance(value, dict | list):
        return value
    step, rest = pattern[0], pattern[1:]
    if step == "**":
        value, step, rest = _replace(value, rest, key), "*", pattern
    if isinstance(value, list):
        return [_replace(item, rest, key) for item in value] if step == "*" else value
    if step == "*":
        return {
            name: item if name == "managedFields" else _replace(item, rest, key)
            for name, item in value.items()
        }
    return value | {step: _replace(value[step], rest, key)} if step in value else value


def _mask(fields: Json, value: Any) -> Json:
    """managedFields names the items of a list by their values. Those that were redacted are dropped."""
    kept = {}
    for name, below in () if _is_mark(value) else fields.items():
        if not name.startswith(("k:", "v:")):
            kept[name] = _mask(mapping(below), mapping(value).get(name[2:]))
            continue
        naming = json.loads(name[2:])
        for item in value if isinstance(value, list) else ():
            if item == naming or (name[0] == "k" and mapping(naming).items() <= mapping(item).items()):
                kept[name] = _mask(mapping(below), item)
    return kept


def has_marks(value: Json) -> bool:
    return _MARK.search(str(value)) is not None


def _is_mark(value: Any) -> bool:
    return isinstance(value, str) and _MARK.fullmatch(value) is not None


def unredact(earlier: Any, current: Any) -> Any:
    """`earlier` with today's value in the place of each mark, or with nothing where there is none today."""
    if _is_mark(earlier):
        return current
    if isinstance(earlier, dict):
        filled = {name: unredact(item, mapping(current).get(name, ABSENT)) for name, item in earlier.items()}
        return {name: item for name, item in filled.items() if item is not ABSENT}
    if isinstance(earlier, list):
        items = current if isinstance(current, list) else []
        kept = (unredact(item, _counterpart(item, index, items)) for index, item in enumerate(earlier))
        return [item for item in kept if item is not ABSENT]
    return earlier


def _counterpart(item: Any, index: int, items: list[Any]) -> Any:
    if (name := mapping(item).get("name")) is not None:
        return next((other for other in items if mapping(other).get("name") == name), ABSENT)
    return items[index] if index < len(items) else ABSENT

"""JSON patches that hold only while the object and the fields that they change are as they were read.

A resourceVersion would also fail the write for every change of status.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import orjson

from dashboard.resources.diff.fields import ABSENT
from dashboard.resources.editable import editable, mergeable
from dashboard.resources.objects import Json, Resource, mapping
from dashboard.resources.paths import Path, get, same, walk
from dashboard.resources.schema import Schema

# The API server takes 10,000 operations and 3 MB, and the new values need their share of both.
_MAX_CHANGES = 4000
_MAX_TESTED_BYTES = 512 * 1024
_ESCAPED_BY_GO = re.compile("[<>&\u2028\u2029]")


def json_patch(current: Resource, wanted: Json, schema: Schema) -> list[Json]:
    """The operations that give `current` the editable part of `wanted`. Empty if it has that already."""
    old, new = (mergeable(without_nulls(editable(side), schema)) for side in (current.raw, wanted))
    changes = list(_changes((), old, new, current.raw, depth=100))
    if len(changes) > _MAX_CHANGES:
        changes = list(_changes((), old, new, current.raw, depth=1))
    if not changes:
        return []
    return [
        *_tests(current, [("metadata", "uid")]),
        *_tests(current, [path for path, _ in changes]),
        *(
            {"op": "remove", "path": _pointer(path)}
            if value is ABSENT
            else {"op": "add", "path": _pointer(path), "value": value}
            for path, value in changes
        ),
    ]


def without_nulls(value: Json, schema: Schema) -> Json:
    """As in kubectl, a null removes its field. It stays only where the schema lets the server store it."""
    kept = {}
    for key, item in value.items():
        if isinstance(item, dict):
            # Metadata has its own rules, whatever the schema says.
            kept[key] = without_nulls(item, Schema()) if key == "metadata" else _below(item, schema, key)
        elif item is not None:
            kept[key] = item
    return kept


def _below(value: Json, parent: Schema, step: str) -> Json:
    if parent.is_free(step):
        return value
    schema = parent.child(step)
    return {
        key: _below(item, schema, key) if isinstance(item, dict) else item
        for key, item in value.items()
        if item is not None or schema.is_free(key) or schema.child(key).raw.get("nullable")
    }


def _changes(path: Path, old: Json, new: Json, stored: Json, depth: int) -> Iterator[tuple[Path, Any]]:
    """Maps are changed key by key, down to `depth`. A list is one value, since its places can shift."""
    for key in old | new:
        before, after = old.get(key, ABSENT), new.get(key, ABSENT)
        if same(before, after):
            continue
        maps = all(isinstance(side, dict) for side in (before, after, stored.get(key)))
        # Metadata holds fields that are not in `new` and must stay.
        if maps and (depth > 1 or (*path, key)[0] == "metadata"):
            yield from _changes((*path, key), before, after, mapping(stored[key]), depth - 1)
        else:
            yield (*path, key), after


def _tests(current: Resource, paths: list[Path]) -> list[Json]:
    """The server's test takes an absent field for null, and compares scalars by their bytes."""
    values = [None if (value := get(current.raw, path)) is ABSENT else value for path in paths]
    spelt = [_as_go_writes(value) for value in values]
    # Its comparison breaks on a null in a list.
    testable = not any(item is None and isinstance(at[-1], int) for at, item in walk(values) if len(at) > 1)
    if testable and sum(map(len, spelt)) <= _MAX_TESTED_BYTES:
        return [
            {"op": "test", "path": _pointer(path), "value": orjson.Fragment(value)}
            for path, value in zip(paths, spelt, strict=True)
        ]
    in_metadata = [path for path in paths if path[0] == "metadata"]
    if current.generation is None or len(in_metadata) == len(paths):
        return _tests(current, [("metadata", "resourceVersion")])
    return _tests(current, [("metadata", "generation"), *in_metadata])


def _as_go_writes(value: Any) -> bytes:
    written = orjson.dumps(_with_go_floats(value)).decode()
    return _ESCAPED_BY_GO.sub(lambda match: f"\\u{ord(match[0]):04x}", written).encode()


def _with_go_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_go_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_go_floats(item) for item in value]
    if not isinstance(value, float):
        return value
    plain = not value or 1e-6 <= abs(value) < 1e21
    return orjson.Fragment(format(Decimal(repr(value)).normalize(), "f" if plain else "e"))


def _pointer(path: Path) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)

"""Places inside a JSON value."""

from collections.abc import Iterator
from typing import Any

from dashboard.resources.diff.fields import ABSENT
from dashboard.resources.manifests import scalars

Path = tuple[str | int, ...]


def get(value: Any, path: Path) -> Any:
    """What is at `path`, or ABSENT."""
    for step in path:
        if isinstance(value, dict) and isinstance(step, str):
            value = value.get(step, ABSENT)
        elif isinstance(value, list) and isinstance(step, int) and 0 <= step < len(value):
            value = value[step]
        else:
            return ABSENT
    return value


def put(value: Any, path: Path, new: Any) -> Any:
    """A copy with `new` at `path`. Missing maps on the way are made, and ABSENT removes."""
    if not path:
        return new
    if new is ABSENT and get(value, path) is ABSENT:
        return value
    step = path[0]
    inner = put(get(value, (step,)), path[1:], new)
    if isinstance(step, int):
        items = value if isinstance(value, list) else []
        return [*items[:step], *([] if inner is ABSENT else [inner]), *items[step + 1 :]]
    entries = {**(value if isinstance(value, dict) else {}), step: inner}
    return {key: item for key, item in entries.items() if item is not ABSENT}


def walk(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Everything inside a value with its path, parents first."""
    steps = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, item in steps:
        yield (*path, step), item
        yield from walk(item, (*path, step))


def within(path: Path, ancestor: Path) -> bool:
    return path[: len(ancestor)] == ancestor


def describe(path: Path) -> str:
    """The path as the API server writes it: spec.rules[0].name."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def same(one: Any, other: Any) -> bool:
    """Equality as the API server sees it: unlike in Python, true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    if type(one) in (int, float) and type(other) in (int, float):
        return scalars.number(one) == scalars.number(other)
    return type(one) is type(other) and bool(one == other)

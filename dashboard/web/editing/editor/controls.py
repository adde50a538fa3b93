"""The names of the editor's controls."""

import json
from typing import Any

from dashboard.resources.paths import Path


def encode(prefix: str, path: Path) -> str:
    """The name of a control or the value of a button. JSON keeps any key intact, in ASCII."""
    return f"{prefix}:{json.dumps(path, separators=(',', ':'))}"


def decode(name: str) -> tuple[str, Path]:
    """The reverse of `encode`. The path is empty if there is none."""
    prefix, _, rest = name.partition(":")
    try:
        steps: Any = json.loads(rest)
    except (ValueError, RecursionError):
        return prefix, ()
    valid = isinstance(steps, list) and len(steps) < 50 and all(type(step) in (str, int) for step in steps)
    return prefix, tuple(steps) if valid else ()

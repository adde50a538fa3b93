"""Writing YAML."""

import json
from typing import Any

from dashboard.resources.manifests import scalars


def dump(value: object) -> str:
    """YAML that kubectl reads back as exactly `value`, with keys in their order.

    PyYAML's emitters are not used: the quick one escapes every emoji, and both fold long lines.
    """
    return "\n".join(_lines(value)) + "\n"


def _lines(value: Any) -> list[str]:
    lines: list[str] = []
    if isinstance(value, dict) and value:
        for key, item in value.items():
            label = scalars.spell(key)
            if len(label) > 250:  # YAML limits the length of a key that has no "?" before it.
                lines.append(f"? {label}")
                label = ""
            inner = _lines(item)
            if isinstance(item, dict | list) and item:
                lines += [f"{label}:", *_indent(inner)]
            else:
                lines += [f"{label}: {inner[0]}", *inner[1:]]
    elif isinstance(value, list) and value:
        for item in value:
            first, *rest = _lines(item)
            lines += [f"- {first}", *(_indent(rest) if isinstance(item, dict | list) else rest)]
    elif isinstance(value, dict | list):
        lines = [json.dumps(value)]
    elif isinstance(value, str) and _fits_a_block(value):
        lines = ["|" if value.endswith("\n") else "|-", *_indent(value.removesuffix("\n").split("\n"))]
    else:
        lines = [scalars.spell(value)]
    return lines


def _indent(lines: list[str]) -> list[str]:
    return [f"  {line}" if line else "" for line in lines]


def _fits_a_block(value: str) -> bool:
    """Whether a `|` block shows the text with nothing invisible at its edges."""
    return (
        "\n" in value
        and value.removesuffix("\n") == value.strip()
        and not value.startswith("\n")
        and " \n" not in value
        and value.replace("\n", "").replace("\t", "").isprintable()
    )

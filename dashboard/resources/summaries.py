"""A large spec in a few lines."""

from itertools import islice
from typing import Any

from dashboard.resources import paths, refs
from dashboard.resources.editable import desired_state
from dashboard.resources.manifests import scalars
from dashboard.resources.objects import Json, Resource, mapping, mappings, shorten, text
from dashboard.resources.schema import Schema

MAX_LINES = 10
WIDTH = 160


def exceeds(resource: Resource, limit: int) -> bool:
    """Whether the object's spec has more values than the limit."""
    values = (
        each for _, each in paths.walk(desired_state(resource.raw)) if not isinstance(each, dict | list)
    )
    return any(True for _ in islice(values, limit, None))


def item_name(schema: Schema, item: Any) -> str:
    """What tells an item of this list from the others, or ""."""
    fields = mapping(item)
    keys = [key for key in schema.item_keys or ["name"] if isinstance(fields.get(key), str | int)]
    return shorten(" ".join(str(fields[key]) for key in keys).strip(), 80)


def images(resource: Resource) -> list[str]:
    containers = mappings(mapping(refs.template(resource).get("spec")).get("containers"))
    return list(dict.fromkeys(filter(None, (text(each.get("image")) for each in containers))))


def summarise(resource: Resource) -> tuple[list[tuple[str, str]], int]:
    """Labels with their texts, containers first, and how many more there are."""
    pod = mapping(refs.template(resource).get("spec"))
    lines = [
        (f"{label} {text(each.get('name'))}", _container(each))
        for field, label in (("initContainers", "Init container"), ("containers", "Container"))
        for each in mappings(pod.get(field))
    ]
    state = desired_state(resource.raw)
    spec = mapping(state.get("spec")) if list(state) == ["spec"] else state
    shown = ("containers", "initContainers", "template", "jobTemplate") if lines else ()
    fields = [(key, value) for key, value in spec.items() if key not in shown and value not in ({}, [], None)]
    room = max(MAX_LINES - len(lines), 0)
    lines += [(key, _inline(value)) for key, value in sorted(fields, key=_importance)[:room]]
    more = max(len(lines) - MAX_LINES, 0) + max(len(fields) - room, 0)
    return [(shorten(label, 80), shorten(line, WIDTH)) for label, line in lines[:MAX_LINES]], more


def _importance(field: tuple[str, Any]) -> bool:
    return field[0] not in ("replicas", "schedule", "type", "nodeName", "selector", "ports", "rules")


def _container(container: Json) -> str:
    parts = [text(container.get("image"))]
    if ports := [str(each.get("containerPort")) for each in mappings(container.get("ports"))]:
        parts.append(f"port {', '.join(ports)}")
    for bound, amounts in mapping(container.get("resources")).items():
        parts.append(f"{bound} {_inline(amounts)}")
    if names := [text(each.get("name")) for each in mappings(container.get("env"))]:
        parts.append(f"env {', '.join(names)}")
    return " · ".join(parts)


def _inline(value: Any, depth: int = 0) -> str:
    if not isinstance(value, dict | list):
        return shorten(value if isinstance(value, str) and value else scalars.spell(value), WIDTH)
    if depth > 3:
        return "…"
    if isinstance(value, list):
        inner = ", ".join(_inline(each, depth + 1) for each in value[:8]) + (", …" if len(value) > 8 else "")
        return f"[{inner}]" if depth else inner
    inner = ", ".join(f"{key}: {_inline(each, depth + 1)}" for key, each in islice(value.items(), 8))
    inner += ", …" if len(value) > 8 else ""
    return f"{{{inner}}}" if depth else inner

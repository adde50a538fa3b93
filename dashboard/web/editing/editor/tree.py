"""The form for a draft, as a tree of nodes. Only what is shown is built, so a huge schema costs nothing."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from dashboard.resources import paths
from dashboard.resources.diff.fields import ABSENT
from dashboard.resources.editable import HEADER
from dashboard.resources.manifests import scalars
from dashboard.resources.manifests.field_errors import FieldError
from dashboard.resources.objects import mapping, shorten
from dashboard.resources.paths import Path
from dashboard.resources.schema import Schema
from dashboard.resources.summaries import item_name
from dashboard.services.editing.drafts import Draft
from dashboard.web.editing.editor import widgets
from dashboard.web.editing.editor.controls import encode
from dashboard.web.editing.editor.widgets import Widget

MAX_OPTIONAL = 6
"""An object with more unset fields than this shows them on demand."""
MAX_WITH_HELP = 20
"""A form with more nodes than this shows a field's help on demand."""
MAX_NODES = 250
"""Past this many nodes, further groups open on demand."""
MAX_ENTRIES = 100
MAX_DEPTH = 16
"""Longer lists and maps, and deeper values, get a YAML box."""

_NAME = {"type": "string", "maxLength": 253}
_INITIALISMS = {"API", "CA", "CPU", "DNS", "HTTP", "HTTPS", "ID", "IP", "TCP", "TLS", "TTL", "UID", "URL"}
_METADATA_VALUES = {"labels": _NAME, "annotations": {"type": "string"}}
_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z][A-Z0-9]+(?![a-z])|[A-Z]?[a-z0-9]+|[A-Z]")
_SENTENCE = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?])\s+|\n\n")


@dataclass(slots=True)
class Node:
    path: Path
    label: str
    schema: Schema
    value: Any
    required: bool = False
    removable: bool = True
    group: str = ""
    """One of object, map and list. Empty for a single control."""
    children: list["Node"] = field(default_factory=list)
    hidden: int = 0
    """How many children wait to be asked for."""
    folded: bool = False
    opened: bool = False
    widget: Widget = Widget.YAML
    text: str = ""
    key: str | None = None
    """The editable key, in an entry of a map."""
    problems: list[str] = field(default_factory=list)
    focus: bool = False

    @property
    def id(self) -> str:
        return "f-" + hashlib.sha256(self.address.encode()).hexdigest()[:12]

    @property
    def address(self) -> str:
        return encode("", self.path)

    @property
    def name(self) -> str:
        return encode(self.widget, self.path)

    @property
    def field(self) -> str:
        return paths.describe(self.path)

    @property
    def is_set(self) -> bool:
        return self.value is not ABSENT

    @property
    def is_entry(self) -> bool:
        return self.key is not None or isinstance(self.path[-1], int)

    @property
    def can_be_empty(self) -> bool:
        return self.widget in (Widget.LINE, Widget.TEXT) and not self.is_set and not self.required

    @property
    def help(self) -> list[str]:
        """The first sentence of the description, and the rest."""
        return [] if self.is_entry else [part for part in _SENTENCE.split(self.schema.description, 1) if part]

    @property
    def placeholder(self) -> str:
        """What it means when the control holds no text."""
        stays_set = self.is_set and self.widget in (Widget.LINE, Widget.TEXT)
        return "Empty" if stays_set else self.unset_label

    @property
    def unset_label(self) -> str:
        default = self.schema.default
        if default is ABSENT or isinstance(default, dict | list):
            return "Not set"
        return f"Not set (default: {shorten(scalars.spell(default), 60)})"

    @property
    def options(self) -> list[tuple[str, str]]:
        return [
            (
                widgets.show(Widget.CHOICE, option),
                option if option and isinstance(option, str) else _brief(option),
            )
            for option in widgets.options(self.schema)
        ]

    @property
    def is_file(self) -> bool:
        """Whether an entry's text is too long to stand beside its key."""
        return self.key is not None and ("\n" in self.text or len(self.text) > 60)

    @property
    def rows(self) -> int:
        return min(self.text.count("\n") + 1, 16)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(slots=True)
class Form:
    nodes: list[Node]
    unplaced: list[FieldError]
    """Problems that belong to no field on the page."""
    terse: bool


def build(schema: Schema, draft: Draft, namespaced: bool) -> Form:
    builder = _FormBuilder(draft)
    nodes = []
    if not draft.uid:
        for key in ("name", "namespace") if namespaced else ("name",):
            nodes.append(builder.node(("metadata", key), Schema(_NAME), required=True))
    keys = [key for key in schema.properties | draft.value if key not in (*HEADER, "status")]
    for key in keys if keys or schema.properties else ["spec"]:
        nodes.append(builder.node((key,), schema.child(key), required=key in schema.required))
        if key == "spec" and nodes[-1].group == "object":
            nodes[-1].label = ""  # The card is called Spec already.
    for key, values in _METADATA_VALUES.items():
        nodes.append(
            builder.node(("metadata", key), Schema({"type": "object", "additionalProperties": values}))
        )
        nodes[-1].removable = False

    shown = [node for root in nodes for node in root.walk()]
    unplaced = []
    for problem in draft.problems:
        around = [node for node in shown if paths.within(problem.path, node.path)]
        if around:
            exact = around[-1].path == problem.path
            around[-1].problems.append(problem.message if exact else f"{problem.field}: {problem.message}")
        else:
            unplaced.append(problem)
    wanted = [inner for node in shown if node.problems for inner in node.walk()]
    if not draft.problems and draft.focus:
        wanted = [node for node in shown if paths.within(node.path, draft.focus)]
    if first := next((node for node in wanted if not node.group or node.key is not None), None):
        first.focus = True
    return Form(nodes, unplaced, terse=len(shown) > MAX_WITH_HELP)


def group_of(schema: Schema, value: Any) -> str:
    """How a value is laid out, or "" if it takes a single control."""
    if isinstance(value, dict | list) and len(value) > MAX_ENTRIES and not schema.properties:
        return ""
    if schema.type == "array" and schema.child(0).type and (value is ABSENT or isinstance(value, list)):
        return "list"
    if schema.type == "object" and (value is ABSENT or isinstance(value, dict)):
        if schema.properties:
            return "object"
        if schema.is_map and all(map(widgets.fits_a_line, mapping(value))):
            return "map"
    return ""


def blank(schema: Schema) -> Any:
    """What a field holds when it has just been added."""
    if options := widgets.options(schema):
        return options[0]
    empty = {"object": {}, "array": [], "integer": 0, "number": 0}
    return empty.get(schema.type, "")


def _cased(word: str) -> str:
    if word.upper() in _INITIALISMS:
        return word.upper()
    return word if word[:2].isupper() else word.lower()


def humanize(key: str) -> str:
    """secretName becomes "Secret name", serverURL "Server URL" and dnsNames "DNS names"."""
    words = _WORD.findall(key)
    if not words or "".join(words) != key:
        return key
    label = " ".join(_cased(word) for word in words)
    return label[0].upper() + label[1:]


def _brief(value: Any) -> str:
    return " ".join(widgets.show(Widget.YAML, value).split())


class _FormBuilder:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.count = 0
        marked = [*draft.opened, *(problem.path for problem in draft.problems), draft.focus or ()]
        self.wanted = {path[:length] for path in marked for length in range(len(path) + 1)}

    def node(self, path: Path, schema: Schema, required: bool = False, in_map: bool = False) -> Node:
        self.count += 1
        step, value = path[-1], paths.get(self.draft.value, path)
        label = f"Item {step + 1}" if isinstance(step, int) else step if in_map else humanize(step)
        node = Node(path, label, schema, value, required, removable=not required and path != ("spec",))
        if in_map:
            node.key = self.draft.typed.get(encode("key", path), label)
        node.group = group_of(schema, value) if len(path) < MAX_DEPTH else ""
        if not node.group:
            node.widget = widgets.choose(schema, value)
            node.text = self.draft.typed.get(node.name, widgets.show(node.widget, value))
        elif self.count > MAX_NODES and len(path) > 1 and path[0] != "metadata" and path not in self.wanted:
            node.folded, node.hidden = True, len(value) if node.is_set else 0
        elif node.group == "list" and node.is_set:
            node.children = [self.node((*path, index), schema.child(index)) for index in range(len(value))]
            for item in node.children:
                item.label = item_name(schema, item.value) or item.label
        elif node.group == "map":
            node.children = [
                self.node((*path, key), schema.child(key), in_map=True) for key in mapping(value)
            ]
        elif node.group == "object" and (node.is_set or not node.removable):
            self.fields(node)
        return node

    def fields(self, node: Node) -> None:
        schema, present = node.schema, mapping(node.value)
        # By what was set when the editor opened, so that no field moves while it is filled in.
        stored = mapping(paths.get(self.draft.base, node.path))
        keys = sorted(
            schema.properties | present,
            key=lambda key: (
                key not in schema.required and key not in stored,
                isinstance(stored.get(key), dict | list),
                key not in schema.required,
            ),
        )
        optional = {key for key in keys if key not in present and key not in schema.required}
        node.opened = len(optional) > MAX_OPTIONAL and node.path in self.draft.opened
        if len(optional) > MAX_OPTIONAL and not node.opened:
            keys = [key for key in keys if key not in optional or (*node.path, key) in self.wanted]
            node.hidden = len(optional.difference(keys))
        node.children = [
            self.node((*node.path, key), schema.child(key), key in schema.required) for key in keys
        ]

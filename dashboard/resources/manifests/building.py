"""Puts documents together from a parser's events, within limits."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from dashboard.resources.manifests import scalars
from dashboard.resources.manifests.document import Document, ManifestError
from dashboard.resources.objects import shorten, text

MAX_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 100
MAX_VALUES = 500_000
MAX_ALIASED_VALUES = 100_000

TOO_DEEP = f"This is nested more than {MAX_DEPTH} levels deep, which is the limit."

# Both syntaxes are reduced to the same events: (what, line, value, anchor).
ParseEvent = tuple[str, int, Any, str | None]


@dataclass(slots=True)
class _Open:
    """A map or list whose end has not come yet."""

    document: Document
    anchor: str | None
    key: Document | None = None
    merging: bool = False
    key_lines: dict[str, int] = field(default_factory=dict)
    """The keys that were written out, which excludes those that `<<` brought."""


class DocumentBuilder:
    """Builds documents from events, and stops at the first event that passes a limit."""

    def __init__(self, unique_keys: bool) -> None:
        self.unique_keys = unique_keys
        self.stack: list[_Open] = []
        self.anchors: dict[str, Document] = {}
        self.aliased_values = 0
        self.aliased_bytes = 0

    def build(self, events: Iterator[ParseEvent]) -> list[Document]:
        found = []
        for count, (what, line, value, anchor) in enumerate(events):
            if count > MAX_VALUES:
                raise ManifestError(f"This holds more than {MAX_VALUES:,} values. Split it up.", line)
            if what == "open":
                if len(self.stack) == MAX_DEPTH:
                    raise ManifestError(TOO_DEEP, line)
                self.stack.append(_Open(Document(value, line), anchor))
                continue
            if what == "close":
                closed = self.stack.pop()
                document, anchor = closed.document, closed.anchor
            elif what == "alias":
                if value not in self.anchors:
                    raise ManifestError(f"The alias *{value} needs a complete &{value} before it.", line)
                document = self.copy(self.anchors[value], line, len(self.stack))
            else:
                document = Document(value, line)
            if anchor:
                self.anchors[anchor] = document
            if self.stack:
                try:
                    self.place(document, is_merge_key=what == "merge")
                except ValueError as error:
                    raise ManifestError(str(error), document.line) from None
            else:
                self.anchors.clear()
                if document.value is not None:
                    found.append(document)
        return found

    def place(self, document: Document, is_merge_key: bool) -> None:
        top = self.stack[-1]
        parent = top.document
        if isinstance(parent.value, dict) and top.key is None:
            top.key, top.merging = Document(scalars.key(document.value), document.line), is_merge_key
            if self.unique_keys and not is_merge_key:
                if first := top.key_lines.get(key := top.key.value):
                    raise ValueError(
                        f"“{shorten(key, 80)}” is on line {first} already. Join the two, or remove one."
                    )
                top.key_lines[key] = document.line
            return
        if type(document.value) in (int, float):
            document.value = scalars.number(document.value)
        if top.key is None:
            parent.parts[len(parent.value)] = document
            parent.value.append(document.value)
        elif top.merging:
            # As in kubectl, a merge overrides the keys above it, and the first of several maps wins.
            for source in reversed(document.parts.values()) if type(document.value) is list else [document]:
                if not isinstance(source.value, dict):
                    raise ValueError("`<<` merges a map or a list of maps. Put it in quotes if it is a key.")
                parent.value.update(source.value)
                parent.parts.update(source.parts)
        else:
            document.line = top.key.line
            parent.value[top.key.value] = document.value
            parent.parts[top.key.value] = document
        top.key = None

    def copy(self, original: Document, line: int, depth: int) -> Document:
        """An alias is a copy, so that changing one place never changes another."""
        value = original.value
        self.aliased_values += 1
        self.aliased_bytes += sum(map(len, value)) if isinstance(value, dict) else len(text(value))
        if self.aliased_values > MAX_ALIASED_VALUES or self.aliased_bytes > MAX_BYTES:
            limit = f"{MAX_ALIASED_VALUES:,} values or {MAX_BYTES >> 20} MiB"
            raise ManifestError(f"Aliases expand to more than {limit}, which is the limit.", line)
        if not isinstance(value, dict | list):
            return Document(value, line)
        if depth == MAX_DEPTH:
            raise ManifestError(TOO_DEEP, line)
        parts = {step: self.copy(part, line, depth + 1) for step, part in original.parts.items()}
        values = {step: part.value for step, part in parts.items()}
        return Document(values if isinstance(value, dict) else list(values.values()), line, parts)

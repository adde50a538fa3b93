"""Reading and writing YAML and JSON, with the meaning that kubectl gives them."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from dashboard.resources import scalars, slips
from dashboard.resources.objects import text

MAX_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 100
MAX_VALUES = 500_000
MAX_ALIASED_VALUES = 100_000

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TOO_DEEP = f"This is nested more than {MAX_DEPTH} levels deep, which is the limit."
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}\n]|[^\s\[\]{},:"]+')
_SURROGATE = re.compile("[\ud800-\udfff]")
_SPACE = re.compile(r"[ \t\n]*")


class ManifestError(ValueError):
    """Input that cannot be read. `line` counts from 1, and is None if no line is to blame."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(f"Line {line}: {message}" if line else message)
        self.message = message
        self.line = line


@dataclass(slots=True)
class Document:
    """A value, and the lines on which it and its parts were written."""

    value: Any
    line: int
    parts: dict[str | int, "Document"] = field(default_factory=dict, repr=False)

    def line_of(self, path: Sequence[str | int]) -> int:
        """The line of the field at `path`, or of its nearest ancestor that is there."""
        found = self
        for step in path:
            if step not in found.parts:
                break
            found = found.parts[step]
        return found.line


def read(source: bytes | str) -> list[Document]:
    """Every object in a file, in order, with Lists unpacked. Each `value` is a dict."""
    return [item for document in documents(source) for item in _objects(document)]


def documents(source: bytes | str) -> list[Document]:
    """The documents that are not empty, whatever they hold."""
    content = decode(source)
    json_error = None
    if re.match(r"\s*(//[^\n]*\n|/\*.*?\*/)\s*(\{|//|/\*)", content[:10_000], re.DOTALL):
        raise ManifestError(slips.JSON_COMMENT, content.count("\n", 0, content.index("/")) + 1)
    if content.lstrip().startswith("{"):
        json_error = _json_error(content)
        if json_error is None:
            return _Builder().build(_json_events(content))
    try:
        return _Builder().build(_yaml_events(content))
    except yaml.YAMLError as error:
        meant_as_json = json_error and re.match(r'\s*\{\s*"', content) and "\n---" not in content
        raise (json_error if json_error and meant_as_json else _explain(error, content)) from None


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


def decode(source: bytes | str) -> str:
    """Text with plain line ends, however it was saved."""
    if len(source) > MAX_BYTES:
        raise ManifestError(f"This is larger than {MAX_BYTES >> 20} MiB, which is the limit. Split it up.")
    if isinstance(source, bytes):
        encoding = "utf-8"
        if source.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
            encoding = "utf-32"
        elif source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            encoding = "utf-16"
        elif b"\0" in source[:2]:
            encoding = "utf-16-le" if source[0] else "utf-16-be"
        try:
            source = source.decode(encoding)
        except UnicodeDecodeError as error:
            line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
            raise ManifestError(f"This is not {encoding.upper()} text. Save it as UTF-8.", line) from None
    # Files joined with `cat` keep a byte order mark at the start of each part.
    content = re.sub("(?m)^\ufeff", "", source.replace("\r\n", "\n").replace("\r", "\n"))
    # kubectl ends every line, which decides whether a final `|` block ends in a line break.
    return _SURROGATE.sub("\ufffd", content if content.endswith("\n") else content + "\n")


def _objects(document: Document) -> Iterator[Document]:
    value = document.value
    if not isinstance(value, dict):
        found = "a list" if isinstance(value, list) else "a single value"
        raise ManifestError(
            f"Expected an object with apiVersion, kind and metadata, but found {found}.", document.line
        )
    kind = text(value.get("kind"))
    if not (kind.endswith("List") and "items" in value and isinstance(value["items"], list | None)):
        yield document
        return
    for item in document.parts["items"].parts.values():
        # The API server's own lists name the kind once, for all their items.
        if kind != "List" and isinstance(item.value, dict) and not item.value.keys() & {"kind", "apiVersion"}:
            item.value = {"apiVersion": value.get("apiVersion"), "kind": kind[:-4], **item.value}
        yield from _objects(item)


def _explain(error: yaml.YAMLError, content: str) -> ManifestError:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        lines = content.split("\n")
        line = min(error.problem_mark.line + 1, len(lines) - 1)
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and may meet its own limit first.
            return ManifestError(_TOO_DEEP, line)
        if slip := slips.find(content, line):
            return ManifestError(*slip)
        message = f"This is not valid YAML: {error.problem}"
        if error.context and error.context_mark and error.context_mark.line + 1 < line:
            message += f" ({error.context} that starts on line {error.context_mark.line + 1})"
        if lines[line - 1].lstrip(" ").startswith("\t"):
            message += ". Indent with spaces, not tabs"
        return ManifestError(message + ".", line)
    control = yaml.reader.Reader.NON_PRINTABLE.search(content)
    return ManifestError(
        'YAML allows no control characters. Remove it, or escape it in double quotes, like "\\u001B".',
        content.count("\n", 0, control.start()) + 1 if control else None,
    )


# Both syntaxes are reduced to the same events: (what, line, value, anchor).
_Event = tuple[str, int, Any, str | None]


def _yaml_events(content: str) -> Iterator[_Event]:
    odd_lines = slips.oddly_indented(content)
    for event in yaml.parse(content, _LOADER):
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.ScalarEvent):
            if line in odd_lines and not event.style and event.value.startswith(tuple(slips.ODD_SPACES)):
                raise ManifestError(slips.ODD_SPACE, line)
            if event.value == "<<" and (event.implicit[0] or event.tag == scalars.TAG + "merge"):
                yield "merge", line, "<<", event.anchor
            elif event.tag:
                try:
                    yield "scalar", line, scalars.tagged(event.tag, event.value), event.anchor
                except ValueError as error:
                    raise ManifestError(str(error), line) from None
            else:
                yield (
                    "scalar",
                    line,
                    event.value if event.style else scalars.resolve(event.value),
                    event.anchor,
                )
        elif isinstance(event, yaml.CollectionStartEvent):
            yield "open", line, {} if isinstance(event, yaml.MappingStartEvent) else [], event.anchor
        elif isinstance(event, yaml.CollectionEndEvent):
            yield "close", line, None, None
        elif isinstance(event, yaml.AliasEvent):
            yield "alias", line, event.anchor, None


def _json_error(content: str) -> ManifestError | None:
    """Why this is not a series of JSON values, if it is not."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    position = 0
    try:
        while (space := _SPACE.match(content, position)) and space.end() < len(content):
            _, position = decoder.raw_decode(content, space.end())
    except json.JSONDecodeError as error:
        line = min(error.lineno, content.count("\n"))
        if content.startswith(("//", "/*"), error.pos) and '"' in content:
            # YAML would take the comment for a part of the next key.
            raise ManifestError(slips.JSON_COMMENT, line) from None
        if slip := slips.find(content, line):
            return ManifestError(*slip)
        return ManifestError(f"This is not valid JSON: {error.msg.removesuffix(' at')}.", line)
    except RecursionError:
        raise ManifestError(_TOO_DEEP) from None
    return None


def _json_events(content: str) -> Iterator[_Event]:
    """The events of valid JSON. The standard decoder does not say on which line a value is."""
    line = 1
    for match in _JSON_TOKEN.finditer(content):
        token = match[0]
        if token == "\n":
            line += 1
        elif token in ("{", "["):
            yield "open", line, {} if token == "{" else [], None
        elif token in ("}", "]"):
            yield "close", line, None, None
        elif token[0] == '"':
            yield "scalar", line, _SURROGATE.sub("\ufffd", json.loads(token)), None
        else:
            yield "scalar", line, float(token) if len(token) > 20 else json.loads(token), None


@dataclass(slots=True)
class _Open:
    """A map or list whose end has not come yet."""

    document: Document
    anchor: str | None
    key: Document | None = None
    merging: bool = False


class _Builder:
    """Builds documents from events, and stops at the first event that passes a limit."""

    def __init__(self) -> None:
        self.stack: list[_Open] = []
        self.anchors: dict[str, Document] = {}
        self.aliased_values = 0
        self.aliased_bytes = 0

    def build(self, events: Iterator[_Event]) -> list[Document]:
        found = []
        for count, (what, line, value, anchor) in enumerate(events):
            if count > MAX_VALUES:
                raise ManifestError(f"This holds more than {MAX_VALUES:,} values. Split it up.", line)
            if what == "open":
                if len(self.stack) == MAX_DEPTH:
                    raise ManifestError(_TOO_DEEP, line)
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
            raise ManifestError(_TOO_DEEP, line)
        parts = {step: self.copy(part, line, depth + 1) for step, part in original.parts.items()}
        values = {step: part.value for step, part in parts.items()}
        return Document(values if isinstance(value, dict) else list(values.values()), line, parts)

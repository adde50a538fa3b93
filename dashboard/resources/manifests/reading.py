"""Reading YAML and JSON, however they were saved."""

import json
import re
from collections.abc import Iterator

import yaml

from dashboard.resources.manifests import paste_errors, scalars
from dashboard.resources.manifests.building import MAX_BYTES, TOO_DEEP, DocumentBuilder, ParseEvent
from dashboard.resources.manifests.document import Document, ManifestError
from dashboard.resources.objects import text

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}\n]|[^\s\[\]{},:"]+')
_SURROGATE = re.compile("[\ud800-\udfff]")
_SPACE = re.compile(r"[ \t\n]*")


def read(source: bytes | str, unique_keys: bool = False) -> list[Document]:
    """Every object in a file, in order, with Lists unpacked. Each `value` is a dict."""
    return [item for document in documents(source, unique_keys) for item in _objects(document)]


def documents(source: bytes | str, unique_keys: bool = False) -> list[Document]:
    """The documents that are not empty, whatever they hold.

    Of a repeated key the last counts, as in kubectl. With `unique_keys` it is an error.
    """
    content = decode(source)
    json_error = None
    if re.match(r"\s*(//[^\n]*\n|/\*.*?\*/)\s*(\{|//|/\*)", content[:10_000], re.DOTALL):
        raise ManifestError(paste_errors.JSON_COMMENT, content.count("\n", 0, content.index("/")) + 1)
    if content.lstrip().startswith("{"):
        json_error = _json_error(content)
        if json_error is None:
            return DocumentBuilder(unique_keys).build(_json_events(content))
    try:
        return DocumentBuilder(unique_keys).build(_yaml_events(content))
    except yaml.YAMLError as error:
        meant_as_json = json_error and re.match(r'\s*\{\s*"', content) and "\n---" not in content
        raise (json_error if json_error and meant_as_json else _explain(error, content)) from None


def decode(source: bytes | str) -> str:
    """Text with plain line ends, however it was saved."""
    if len(source) > MAX_BYTES:
        raise ManifestError(f"This is larger than {MAX_BYTES >> 20} MiB, which is the limit. Split it up.")
    if isinstance(source, bytes):
        encoding = json.detect_encoding(source)
        try:
            source = source.decode(encoding)
        except UnicodeDecodeError as error:
            line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
            raise ManifestError(
                f"This is not {encoding.upper().removesuffix('-SIG')} text. Save it as UTF-8.", line
            ) from None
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
            return ManifestError(TOO_DEEP, line)
        if slip := paste_errors.find(content, line):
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


def _yaml_events(content: str) -> Iterator[ParseEvent]:
    odd_lines = paste_errors.oddly_indented(content)
    for event in yaml.parse(content, _LOADER):
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.ScalarEvent):
            if (
                line in odd_lines
                and not event.style
                and event.value.startswith(tuple(paste_errors.ODD_SPACES))
            ):
                raise ManifestError(paste_errors.ODD_SPACE, line)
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
            raise ManifestError(paste_errors.JSON_COMMENT, line) from None
        if slip := paste_errors.find(content, line):
            return ManifestError(*slip)
        return ManifestError(f"This is not valid JSON: {error.msg.removesuffix(' at')}.", line)
    except RecursionError:
        raise ManifestError(TOO_DEEP) from None
    return None


def _json_events(content: str) -> Iterator[ParseEvent]:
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

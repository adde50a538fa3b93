"""Which field each of the API server's complaints is about."""

import base64
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from dashboard.resources.objects import Json, dig, mapping, parse_time, shorten, text
from dashboard.resources.paths import Path, describe, get, walk
from dashboard.resources.quantities import quantity
from dashboard.resources.schema import Schema

_STRICT = "strict decoding error: "
_UNKNOWN = re.compile(r'unknown field "((?:[^"\\]|\\.)*)"')
_WRONG_TYPE = re.compile(
    r"cannot unmarshal ((?:string|number|bool|array|object).*?) into Go struct field \w*\.(\S+) of type (\S+)"
)
_MENTION = re.compile(r"\b(?:spec|metadata|data)(?:\.[\w-]+|\[[^\]\s]+\])+")
_STEP = re.compile(r"\[([^\]]*)\]|\.?([^.\[]+)")
# The server adds this to other complaints. It is never the cause.
_UNCHECKED = "some validation rules were not checked"
_INVALID = re.compile(r'Invalid value: ("(?:[^"\\]|\\.)*")')
# Go's message and a CRD's complaint both spell out a regular expression.
_QUANTITY_PATTERN = re.compile(r"should match '.*KMGTPE.*")
_QUANTITY_ADVICE = "Must be a quantity, such as 500m, 2 or 1Gi."
_CRD_TYPE = re.compile(r'Invalid value: "\w+": .*must be of type ([\w,]+): "(\w+)"')
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}
_PLAIN_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a map",
    "int-or-string": "a number or text",
}
_MAX_MISTYPED = 20


@dataclass(frozen=True, slots=True)
class FieldError:
    """Something to correct. The path is empty if it concerns the whole object."""

    message: str
    path: Path = ()
    line: int | None = None

    @property
    def field(self) -> str:
        return describe(self.path)


def problems(message: str, causes: Iterable[Json], sent: Json, schema: Schema) -> list[FieldError]:
    """The complaints in a refusal of the object `sent`."""
    # A patch that cannot be decoded is quoted in full before the reason, which therefore comes last.
    reason = message.rpartition('}": ')[2]
    if _STRICT in reason and (unknown := _UNKNOWN.findall(reason.rpartition(_STRICT)[2])):
        advice = "Unknown field. Check its spelling and indentation, or remove it."
        return [FieldError(advice, locate(field, sent)) for field in unknown]
    if wrong := _WRONG_TYPE.search(reason):
        return _mistyped(wrong[1], wrong[2], wrong[3], sent, schema)
    for pattern, is_wrong, advice in _UNPARSED:
        if pattern.search(reason) and (places := _unparsed(sent, schema, is_wrong)):
            return [FieldError(advice, path) for path in places]
    found = [
        _problem(text(cause.get("message")), text(cause.get("field")), sent)
        for cause in causes
        if text(cause.get("message")) and _UNCHECKED not in cause["message"]
    ]
    if not dig(sent, "metadata", "name") and dig(sent, "metadata", "generateName"):
        # The name is the server's own work, and wrong only because its prefix is.
        prefix = ("metadata", "generateName")
        blamed = any(problem.path == prefix for problem in found)
        found = [
            FieldError(problem.message, prefix) if problem.path == ("metadata", "name") else problem
            for problem in found
            if not (blamed and problem.path == ("metadata", "name"))
        ]
    return list(dict.fromkeys(found)) or [_problem(message, "", sent)]


def _problem(message: str, field: str, sent: Json) -> FieldError:
    if field == "patch":
        message = message.rpartition('}": ')[2]
    if field in ("", "<nil>", "patch"):
        # Admission refuses in free text, which often names the field.
        mention = _MENTION.search(message)
        field = mention[0] if mention else ""
    message = message.replace(f"{field} in body ", "")
    if (wrong := _CRD_TYPE.fullmatch(message)) and {*wrong[1].split(","), wrong[2]} <= _PLAIN_TYPES.keys():
        message = _type_advice("int-or-string" if "," in wrong[1] else wrong[1], wrong[2])
    if len(message) > 600:  # The value comes first and may be huge. The reason comes last.
        message = shorten(message, 200) + message[-400:]
    if _QUANTITY_PATTERN.search(message):
        message = _QUANTITY_PATTERN.sub("", message).rstrip(": ") + f". {_QUANTITY_ADVICE}"
    return FieldError(message, _entry(locate(field, sent), message, sent))


def _entry(path: Path, message: str, sent: Json) -> Path:
    """Finds the map entry, such as a label, that a complaint quotes. The complaint names only the map."""
    quoted = _INVALID.search(message)
    try:
        culprit = json.loads(quoted[1]) if quoted else None
    except ValueError:
        return path
    # A Pod template's labels are reported without the metadata that they are in.
    for place in (path, (*path[:-1], "metadata", *path[-1:])):
        for key, value in mapping(get(sent, place)).items():
            if culprit is not None and culprit in (key, value):
                return (*place, key)
    return path


def _mistyped(found: str, field: str, go_type: str, sent: Json, schema: Schema) -> list[FieldError]:
    """Finds a value of the wrong type by the schema, since Go names a field without indexes and map keys."""
    steps = [step for step in field.split(".") if step[:1].islower()]
    word, _, number = found.partition(" ")
    given = {"bool": "boolean"}.get(word, word)
    suspects = []
    for path, value in walk(sent):
        names = [step for step in path if isinstance(step, str)]
        named = any(each in (steps, ["metadata", *steps]) for each in (names, names[:-1]))
        if named and _fits(value, given) and number in ("", str(value)):
            suspects.append((path, value, schema.at(path).type))
    proven = [
        FieldError(_type_advice(wanted, _JSON_TYPES[type(value)]), path)
        for path, value, wanted in suspects
        if wanted in _PLAIN_TYPES and not _fits(value, wanted)
    ]
    if proven:
        return proven[:_MAX_MISTYPED]
    # What remains is a number out of range, or in the metadata of a custom resource, which has no schema.
    places = [path for path, _, wanted in suspects if number or not wanted]
    path = min(places or [locate(field, sent)], key=len)
    if number.lstrip("-").isdecimal():
        return [FieldError("This number is out of range.", path)]
    wanted = next(name for pattern, name in _GO_TYPES if re.match(pattern, go_type))
    return [FieldError(_type_advice(wanted, given), path)]


_GO_TYPES = (
    (r"string|\[\]uint8", "string"),
    (r"\[\]", "array"),
    (r"u?int", "integer"),
    (r"float", "number"),
    (r"bool", "boolean"),
    (r"", "object"),
)


def _fits(value: Any, wanted: str) -> bool:
    allowed = {"number": ("integer", "number"), "int-or-string": ("integer", "string")}
    return _JSON_TYPES.get(type(value)) in allowed.get(wanted, (wanted,))


def _type_advice(wanted: str, given: str) -> str:
    advice = ""
    if wanted == "array":
        advice = " Start each item with a dash."
    elif wanted == "object":
        advice = " Write each of its fields as “name: value”."
    elif wanted == "string" and given not in ("array", "object"):
        advice = " Put it in quotes."
    elif wanted == "integer" and given == "number":
        return "Must be a whole number."
    found = _PLAIN_TYPES["number" if given == "integer" else given]
    return f"Must be {_PLAIN_TYPES[wanted]}, not {found}.{advice}"


def _unparsed(sent: Json, schema: Schema, is_wrong: Callable[[Schema, str], bool]) -> list[Path]:
    return [path for path, value in walk(sent) if value is not None and is_wrong(schema.at(path), str(value))]


def _is_no_quantity(schema: Schema, value: str) -> bool:
    return text(schema.raw.get("$ref")).endswith(".Quantity") and quantity(value) is None


def _is_no_time(schema: Schema, value: str) -> bool:
    return schema.raw.get("format") == "date-time" and not (parse_time(value) and value[10:11] == "T")


def _is_no_base64(schema: Schema, value: str) -> bool:
    try:
        if schema.raw.get("format") == "byte":
            base64.b64decode(value.replace("\n", ""), validate=True)
    except ValueError:
        return True
    return False


# Values that a built-in kind parses while decoding. Those errors name no field, so the schema must.
_UNPARSED = (
    (
        re.compile("quantities must match|unable to parse (quantity|numeric)"),
        _is_no_quantity,
        _QUANTITY_ADVICE,
    ),
    (re.compile("parsing time "), _is_no_time, "Must be a time, such as 2026-01-31T12:00:00Z."),
    (re.compile("illegal base64 data"), _is_no_base64, "Must be base64."),
)


def locate(field: str, value: Any) -> Path:
    """The path that `field` names in `value`. Only the value can tell which dots belong to a key."""
    path: Path = ()
    while field:
        rest = field.removeprefix(".")
        step: str | int
        keys = [key for key in mapping(value) if key and f"{rest}.".startswith((f"{key}.", f"{key}["))]
        if keys:
            step = max(keys, key=len)
            field = rest[len(step) :]
        elif match := _STEP.match(field):
            step = match[2] or match[1]
            if isinstance(value, list) and step.isdecimal():
                step = int(step)
            field = field[match.end() :]
        else:
            break
        path += (step,)
        value = get(value, (step,))
    return path

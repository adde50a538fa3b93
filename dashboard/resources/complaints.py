"""Which field each of the API server's complaints is about."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from dashboard.resources.objects import Json, mapping, shorten, text
from dashboard.resources.paths import Path, describe, get

_STRICT = "strict decoding error: "
_UNKNOWN = re.compile(r'unknown field "((?:[^"\\]|\\.)*)"')
_WRONG_TYPE = re.compile(r"cannot unmarshal (.+?) into Go struct field \w*\.(\S+) of type (\S+)")
_MENTION = re.compile(r"\b(?:spec|metadata|data)(?:\.[\w-]+|\[[^\]\s]+\])+")
_STEP = re.compile(r"\[([^\]]*)\]|\.?([^.\[]+)")
# The server adds this to other complaints. It is never the cause.
_UNCHECKED = "some validation rules were not checked"


@dataclass(frozen=True, slots=True)
class Problem:
    """Something to correct. The path is empty if it concerns the whole object."""

    message: str
    path: Path = ()
    line: int | None = None

    @property
    def field(self) -> str:
        return describe(self.path)


def problems(message: str, causes: Iterable[Json], sent: Json) -> list[Problem]:
    """The complaints in a refusal of the object `sent`."""
    # A patch that cannot be decoded is quoted in full before the reason, which therefore comes last.
    reason = message.rpartition('}": ')[2]
    if _STRICT in reason and (unknown := _UNKNOWN.findall(reason.rpartition(_STRICT)[2])):
        advice = "Unknown field. Check its spelling and indentation, or remove it."
        return [Problem(advice, locate(field, sent)) for field in unknown]
    if wrong := _WRONG_TYPE.search(reason):
        return [Problem(f"Must be of type {wrong[3]}, not {wrong[1]}.", locate(wrong[2], sent))]
    found = [
        _problem(text(cause.get("message")), text(cause.get("field")), sent)
        for cause in causes
        if text(cause.get("message")) and _UNCHECKED not in cause["message"]
    ]
    return list(dict.fromkeys(found)) or [_problem(message, "", sent)]


def _problem(message: str, field: str, sent: Json) -> Problem:
    if field == "patch":
        message = message.rpartition('}": ')[2]
    if field in ("", "<nil>", "patch"):
        # Admission refuses in free text, which often names the field.
        mention = _MENTION.search(message)
        field = mention[0] if mention else ""
    message = message.replace(f"{field} in body ", "")
    if len(message) > 600:  # The value comes first and may be huge. The reason comes last.
        message = shorten(message, 200) + message[-400:]
    return Problem(message, locate(field, sent))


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

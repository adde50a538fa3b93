"""One value as the text of one form control, and back.

A control whose text comes back as it was shown keeps its value without being parsed. A value that a
browser would alter (control characters, mixed line ends) is only ever shown escaped, as YAML.
"""

import json
import re
from enum import StrEnum
from typing import Any

from dashboard.resources import manifests
from dashboard.resources.diff.fields import ABSENT
from dashboard.resources.manifests import scalars
from dashboard.resources.paths import same
from dashboard.resources.schema import Schema

_WHOLE = re.compile(r"[-+]?[0-9]+")
_DECIMAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")


class Widget(StrEnum):
    LINE = "line"
    TEXT = "text"
    INTEGER = "integer"
    NUMBER = "number"
    INT_OR_STRING = "either"
    CHOICE = "choice"
    YAML = "yaml"


def choose(schema: Schema, value: Any) -> Widget:
    """The control for a value that has no group of its own."""
    unset = value is ABSENT
    if options(schema) and (unset or any(same(value, option) for option in options(schema))):
        return Widget.CHOICE
    if schema.type == "string" and (unset or isinstance(value, str)):
        text = "" if unset else value
        if schema.is_one_line and fits_a_line(text):
            return Widget.LINE
        if not _CONTROL.search(text.replace("\r\n", "") if _uses_crlf(text) else text):
            return Widget.TEXT
    if schema.type == "integer" and (unset or type(value) is int):
        return Widget.INTEGER
    if schema.type == "number" and (unset or type(value) in (int, float)):
        return Widget.NUMBER
    if schema.type == "int-or-string" and (unset or type(value) in (int, str)):
        return Widget.INT_OR_STRING
    return Widget.YAML


def options(schema: Schema) -> list[Any]:
    return schema.enum or ([True, False] if schema.type == "boolean" else [])


def fits_a_line(text: str) -> bool:
    return "\n" not in text and not _CONTROL.search(text)


def show(widget: Widget, value: Any) -> str:
    if value is ABSENT:
        return ""
    if widget is Widget.YAML:
        return manifests.dump(value).removesuffix("\n")
    if widget in (Widget.LINE, Widget.TEXT):
        return str(value).replace("\r\n", "\n")
    if widget is Widget.INT_OR_STRING and isinstance(value, str):
        bare = value.isprintable() and value == value.strip() and value[:1] not in ("", '"')
        if bare and not _WHOLE.fullmatch(value):
            return value
    return json.dumps(value)


def parse(widget: Widget, posted: str, old: Any) -> Any:
    """The value that a control stands for now, or ABSENT. Raises ValueError with advice."""
    text = posted.replace("\r\n", "\n")  # Browsers post every line break as CRLF.
    if text == show(widget, old):
        return old
    if widget in (Widget.LINE, Widget.TEXT):
        return text.replace("\n", "\r\n") if isinstance(old, str) and _uses_crlf(old) else text
    if not text.strip():
        return ABSENT
    if widget in (Widget.YAML, Widget.CHOICE):
        return _yaml(text) if widget is Widget.YAML else _json(text, "Choose one of the options.")
    text = text.strip()
    if _WHOLE.fullmatch(text) and len(text) <= 20 and int(text) in scalars.INT64:
        return int(text)
    if widget is Widget.INT_OR_STRING:
        return _json(text, "Close the quotes, or leave them out.") if text[0] == '"' else text
    if widget is Widget.NUMBER:
        if not _DECIMAL.fullmatch(text):
            raise ValueError("Enter a number, such as 2 or 0.5.")
        return scalars.number(float(text))
    if _WHOLE.fullmatch(text):
        raise ValueError(f"Enter a number from {scalars.INT64[0]} to {scalars.INT64[-1]}.")
    raise ValueError("Enter a whole number, such as 3.")


def _uses_crlf(text: str) -> bool:
    return 0 < text.count("\r\n") == text.count("\n")


def _json(text: str, advice: str) -> Any:
    try:
        return manifests.documents(f'{{"value": {text}}}')[0].value["value"]
    except manifests.ManifestError:
        raise ValueError(advice) from None


def _yaml(text: str) -> Any:
    found = manifests.documents(text, unique_keys=True)
    if len(found) > 1:
        raise ValueError("This box holds one value. Remove the --- between its parts.")
    return found[0].value if found else ABSENT

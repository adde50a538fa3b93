"""What a YAML scalar means to kubectl, and how to spell a value so that kubectl reads it back.

kubectl reads YAML 1.1 with Go's number syntax and then converts it to JSON. PyYAML's own resolver
disagrees about `y`, `1e3`, `0o17`, `12:30`, dates and `=`, so only its parser is used.
"""

import base64
import math
import re
import struct
from decimal import Decimal

Scalar = str | int | float | bool | None

INT64 = range(-(2**63), 2**63)
TAG = "tag:yaml.org,2002:"

_WORDS: dict[str, Scalar] = {
    spelling: meaning
    for meaning, words in [
        (True, "y yes true on"),
        (False, "n no false off"),
        (None, "~ null"),
        (math.inf, ".inf +.inf"),
        (-math.inf, "-.inf"),
    ]
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_WORDS.update({"": None, ".nan": math.nan, ".NaN": math.nan, ".NAN": math.nan})

_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
# Times, dates and odd numbers are strings to kubectl but not to every other YAML reader.
_NUMBER_LIKE = re.compile(r"[-+.0-9][-+.0-9_:TtZ ]*|[-+]?0[xXbB][-+0-9a-fA-F_]+|[-+.0-9_]+[eE][-+]?[0-9]+")
_SYNTAX = re.compile(r"""^[ ?:,\[\]{}#&*!|>'"%@`]|^-(?: |$)|^---|^\.\.\.|: | #|[ :]$|^(?:<<|=)$""")
_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t", '"': r"\"", "\\": "\\\\"}


def number(value: int | float) -> int | float:
    """The number as Kubernetes holds it: a 64-bit integer if it is one, and a double otherwise."""
    if isinstance(value, int) and value in INT64:
        return value
    if not abs(value) <= 1.7976931348623157e308:
        raise ValueError("Kubernetes has no infinite or undefined numbers. Put it in quotes if it is text.")
    value = float(value)
    if value.is_integer() and (whole := int(Decimal(repr(value)))) in INT64:
        return whole
    return value


def resolve(text: str) -> Scalar:
    """The meaning of a scalar without quotes or tag."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if match["octal"] else 0)
        if whole in INT64 or (0 < whole < 2**64 and text[0] != "+"):
            return whole
    is_float = _FRACTION.fullmatch(text) if text[0] == "." else _FLOAT.fullmatch(digits)
    return float(digits) if is_float and math.isfinite(float(digits)) else text


def tagged(tag: str, text: str) -> Scalar:
    """The meaning of a scalar with an explicit tag. Unknown tags leave it a string."""
    name = tag.removeprefix(TAG)
    if name == "binary":
        try:
            return base64.b64decode(text.replace("\n", ""), validate=True).decode(errors="replace")
        except ValueError:
            raise ValueError("A !!binary value must be base64.") from None
    types = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}.get(name)
    if types is None:
        return text
    value = resolve(text)
    if type(value) not in types:
        raise ValueError(f"This value is not a !!{name}. Correct it or remove the tag.")
    return float(value) if name == "float" and isinstance(value, int) else value


def key(value: object) -> str:
    """JSON has only string keys, so `on:` becomes "true" and `0x10:` becomes "16"."""
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return spell(value)
    if isinstance(value, float) and abs(value) < 3e38:
        # kubectl prints the shortest digits that give the same single-precision number.
        single = struct.pack("f", value)
        candidates = (f"{value:.{places}e}" for places in range(10))
        shortest = next(text for text in candidates if struct.pack("f", float(text)) == single)
        return f"{Decimal(shortest):f}" if -4 <= int(shortest.partition("e")[2]) < 6 else shortest
    raise ValueError("A key must be text. Put it in quotes.")


def spell(value: Scalar) -> str:
    """The value on one line, in quotes only where they are needed."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, str):
        return repr(value)
    if (
        value.isprintable()
        and isinstance(resolve(value), str)
        and not _SYNTAX.search(value)
        and not (_NUMBER_LIKE.fullmatch(value) and value.count(".") < 2)
    ):
        return value
    return '"' + re.sub(r'[^ -~]|["\\]', _escape, value) + '"'


def _escape(match: re.Match[str]) -> str:
    char = match[0]
    if char in _ESCAPES:
        return _ESCAPES[char]
    if char.isprintable():
        return char
    return f"\\u{ord(char):04X}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08X}"

"""Label selectors, with the syntax and meaning they have for `kubectl get -l`."""

import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from dashboard.resources.objects import Json, mapping, mappings, shorten
from dashboard.resources.objects import text as _text

MAX_LENGTH = 2048

Operator = Literal["in", "notin", "exists", "!", ">", "<"]

_OPERATORS: dict[str, Operator] = {"NotIn": "notin", "Exists": "exists", "DoesNotExist": "!"}
_TOKEN = re.compile(r"!=|==|[=!<>(),]|[^=!<>(), \t\r\n]+")
_SYMBOLS = frozenset({"!=", "==", "=", "!", "<", ">", "(", ")", ","})
_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?")
_PREFIX = re.compile(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*")
_NAME_RULE = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"


class SelectorError(ValueError):
    """The text is not a label selector. The message is a sentence for the person who typed it."""


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    operator: Operator
    values: frozenset[str] = frozenset()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "in":
                return value in self.values
            case "notin":
                return value not in self.values
            case "exists":
                return value is not None
            case "!":
                return value is None
        number, bound = _int64(value or ""), int(min(self.values))
        return number is not None and (number > bound if self.operator == ">" else number < bound)

    def __str__(self) -> str:
        values = ",".join(sorted(self.values))
        if self.operator in ("exists", "!"):
            return self.key if self.operator == "exists" else f"!{self.key}"
        if self.operator in (">", "<") or (self.operator == "in" and len(self.values) == 1):
            return f"{self.key}{self.operator.replace('in', '=')}{values}"
        return f"{self.key} {self.operator} ({values})"


@dataclass(frozen=True, slots=True)
class Selector:
    """Requirements that must all hold. Their order and spacing make no difference to equality."""

    requirements: frozenset[Requirement] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.requirements)

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    def __str__(self) -> str:
        """As `parse` and the API server read it."""
        return ",".join(sorted(map(str, self.requirements)))


def from_fields(given: Json) -> Selector:
    """A LabelSelector, with its matchLabels and matchExpressions."""
    labels = mapping(given.get("matchLabels")).items()
    found = [Requirement(key, "in", frozenset([_text(value)])) for key, value in labels]
    for each in mappings(given.get("matchExpressions")):
        values = each.get("values")
        operator = _OPERATORS.get(_text(each.get("operator")), "in")
        found.append(
            Requirement(
                _text(each.get("key")),
                operator,
                frozenset(map(_text, values if isinstance(values, list) else ())),
            )
        )
    return Selector(frozenset(found))


def parse(text: str) -> Selector:
    if len(text) > MAX_LENGTH:
        raise SelectorError(f"The label selector is longer than {MAX_LENGTH} characters; shorten it.")
    tokens = deque(_TOKEN.findall(text))
    if not tokens:
        return Selector()
    requirements = {_requirement(tokens)}
    while tokens:
        _expect(tokens, ",", "a comma between requirements")
        requirements.add(_requirement(tokens))
    return Selector(frozenset(requirements))


def _requirement(tokens: deque[str]) -> Requirement:
    if _accept(tokens, "!"):
        return Requirement(_key(tokens), "!")
    key = _key(tokens)
    if not tokens or tokens[0] == ",":
        return Requirement(key, "exists")
    match _accept(tokens, "=", "==", "!=", "in", "notin", ">", "<"):
        case "=" | "==":
            return Requirement(key, "in", frozenset({_value(tokens)}))
        case "!=":
            return Requirement(key, "notin", frozenset({_value(tokens)}))
        case "in":
            return Requirement(key, "in", _values(tokens))
        case "notin":
            return Requirement(key, "notin", _values(tokens))
        case ">":
            return Requirement(key, ">", _bound(tokens))
        case "<":
            return Requirement(key, "<", _bound(tokens))
    raise _unexpected(tokens, f"one of =, !=, in, notin, > or < after {_quote(key)}")


def _key(tokens: deque[str]) -> str:
    if not tokens or tokens[0] in _SYMBOLS:
        raise _unexpected(tokens, "a label's name")
    key = tokens.popleft()
    prefix, slash, name = key.rpartition("/")
    if not _NAME.fullmatch(name):
        raise SelectorError(f"{_quote(key)} is not a label's name: use {_NAME_RULE}.")
    if slash and (len(prefix) > 253 or not _PREFIX.fullmatch(prefix)):
        raise SelectorError(
            f"{_quote(key)} is not a label's name: before the slash goes a domain in lower case, "
            "as in example.com/tier."
        )
    return key


def _value(tokens: deque[str]) -> str:
    """Reads a label's value. It may be empty, so a missing one is no error."""
    if not tokens or tokens[0] in _SYMBOLS:
        return ""
    value = tokens.popleft()
    if not _NAME.fullmatch(value):
        raise SelectorError(f"{_quote(value)} is not a label's value: use {_NAME_RULE}.")
    return value


def _values(tokens: deque[str]) -> frozenset[str]:
    _expect(tokens, "(", "a list in parentheses")
    values = {_value(tokens)}
    while not _accept(tokens, ")"):
        _expect(tokens, ",", "a comma or a closing parenthesis")
        # The API server reads two commas as one empty value, and then wants the list to go on.
        if _accept(tokens, ","):
            values.add("")
            if tokens and tokens[0] == ")":
                raise _unexpected(tokens, "a value after two commas")
        values.add(_value(tokens))
    return frozenset(values)


def _bound(tokens: deque[str]) -> frozenset[str]:
    if not tokens or _int64(tokens[0]) is None:
        raise _unexpected(tokens, "a whole number after > or <")
    return frozenset({_value(tokens)})


def _int64(value: str) -> int | None:
    if value.isascii() and value.isdigit() and len(value) <= 63 and int(value) < 2**63:
        return int(value)
    return None


def _accept(tokens: deque[str], *wanted: str) -> str:
    return tokens.popleft() if tokens and tokens[0] in wanted else ""


def _expect(tokens: deque[str], wanted: str, description: str) -> None:
    if not _accept(tokens, wanted):
        raise _unexpected(tokens, description)


def _unexpected(tokens: deque[str], expected: str) -> SelectorError:
    found = f"has {_quote(tokens[0])}" if tokens else "ends"
    return SelectorError(
        f"The label selector {found} where it needs {expected}. Write it like app=web,tier in (a,b),!old."
    )


def _quote(token: str) -> str:
    return repr(shorten(token, 70))


def field_value(value: str) -> str:
    """Escaped for a field selector."""
    return re.sub(r"[\\,=]", r"\\\g<0>", value)

"""Reads DASHBOARD_HEALTH, which names a field of a kind and what its values mean, into rules."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from dashboard.judge.health.expressions import KindRule
from dashboard.judge.health.rulefiles import Rules
from dashboard.resources.health import State
from dashboard.resources.objects import Json, mapping, mappings, shorten

EXAMPLE = '{"widgets.example.com": {"path": "status.phase", "Ready": ["Up"], "Failed": ["Down"]}}'
MAX_LENGTH = 100_000

_STEP = re.compile(r"\.([\w/-]+)(?:\[([\w-]+)=([\w./-]+)\])?")


@dataclass(frozen=True, slots=True)
class _Lookup:
    """An expression that gives the state, or the message, that the value at a path stands for."""

    path: str
    states: Mapping[str, State]
    gives_state: bool

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path,)

    def evaluate(self, raw: Json, drop_nulls: bool = False) -> str:
        found: object = raw
        for name, key, wanted in _STEP.findall(f".{self.path}"):
            found = mapping(found).get(name)
            if key:
                found = next((item for item in mappings(found) if _spell(item.get(key)) == wanted), None)
        if (value := _spell(found)) is None:
            state, said = State.UNKNOWN, "holds no text, number or boolean yet"
        elif value in self.states:
            state, said = self.states[value], f"is {value or 'empty'}"
        else:
            state, said = State.UNKNOWN, f"is {value!r}, which DASHBOARD_HEALTH does not list"
        return state if self.gives_state else f"{self.path} {said}."


def _spell(value: object) -> str | None:
    """One spelling for each scalar, so that 1 matches "1", and true matches a condition's "True"."""
    if not isinstance(value, str | int | float):
        return None
    spelt = str(value)
    return spelt.lower() if spelt in ("True", "False") else spelt


def parse_overrides(text: str) -> Rules:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"It is longer than {MAX_LENGTH} characters; shorten it.")
    text = text.lstrip("\ufeff").strip()
    try:
        declared = json.loads(text or "{}", object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"It is not valid JSON ({error}). Write it like {EXAMPLE}.") from None
    if not isinstance(declared, dict):
        raise ValueError(f"It must be a JSON object of kinds, like {EXAMPLE}.")
    names = ((name, name.strip().lower().partition(".")) for name in declared)
    return Rules({(group, plural): _parse_one(name, declared[name]) for name, (plural, _, group) in names})


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"It has the key {key!r} twice; keep one.")
        found[key] = value
    return found


def _parse_one(kind: str, rule: object) -> KindRule:
    where = f"The rule for {shorten(kind, 80)!r}"
    if not isinstance(rule, dict) or not isinstance(rule.get("path"), str):
        raise ValueError(f'{where} needs an object with a "path", like {EXAMPLE}.')
    path = rule.pop("path").removeprefix(".")
    if _STEP.sub("", f".{path}"):
        raise ValueError(
            f"{where} has the path {path!r}. Write field names joined by dots, such as status.phase "
            "or status.conditions[type=Synced].status."
        )
    values: dict[str, State] = {}
    for name, listed in rule.items():
        if name not in list(State):
            raise ValueError(f"{where} names the state {name!r}. Use one of {', '.join(State)}.")
        for item in listed if isinstance(listed, list) else [listed]:
            value = _spell(item)
            if value is None:
                raise ValueError(f"{where} must list texts, numbers or booleans under {name}.")
            if values.setdefault(value, State(name)) != name:
                raise ValueError(f"{where} lists {value!r} under both {values[value]} and {name}; keep one.")
    if not values:
        raise ValueError(f'{where} lists no values. Add some, such as "Ready": ["Up"].')
    sources = {"state": _Lookup(path, values, True), "message": _Lookup(path, values, False)}
    return KindRule("DASHBOARD_HEALTH", sources, forgiving=True)

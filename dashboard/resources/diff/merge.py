"""A three-way merge of what was opened (base), what was typed (mine) and what is there now (theirs)."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dashboard.resources.diff.fields import ABSENT
from dashboard.resources.objects import Json, mapping
from dashboard.resources.paths import Path, describe, get, same
from dashboard.resources.schema import Schema

MINE = "mine"
THEIRS = "theirs"


@dataclass(frozen=True, slots=True)
class Conflict:
    """A field that both sides changed, to different values. Either may be ABSENT."""

    path: Path
    mine: Any
    theirs: Any
    choice: str = ""

    @property
    def field(self) -> str:
        return describe(self.path)

    @property
    def id(self) -> str:
        """The conflict's id. It covers both values, so a choice never discards a value that was not shown."""
        return f"{_digest(self.path, self.mine)}-{_digest(self.path, self.theirs)}"


def _digest(path: Path, value: Any) -> str:
    seen = [path] if value is ABSENT else [path, value]
    return hashlib.sha256(json.dumps(seen, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Merged:
    value: Json
    conflicts: list[Conflict]

    @property
    def settled(self) -> bool:
        return all(conflict.choice for conflict in self.conflicts)


def merge(
    base: Json,
    mine: Json,
    theirs: Json,
    schema: Schema | None = None,
    choices: Mapping[str, str] | None = None,
) -> Merged:
    """`choices` gives MINE or THEIRS by conflict id. Until it is chosen, a conflict keeps their value.

    A value that was given up for theirs stays given up, whatever theirs has become, even the original again.
    """
    chosen = (choices or {}).items()
    merger = _Merger(
        kept={id_ for id_, choice in chosen if choice == MINE},
        given_up={id_.partition("-")[0] for id_, choice in chosen if choice == THEIRS},
    )
    value = merger.merge((), base, mine, theirs, schema or Schema())
    return Merged(value, merger.conflicts)


@dataclass(slots=True)
class _Merger:
    kept: set[str]
    given_up: set[str]
    conflicts: list[Conflict] = field(default_factory=list)

    def merge(self, path: Path, base: Any, mine: Any, theirs: Any, schema: Schema) -> Any:
        if same(mine, base) or same(mine, theirs):
            return theirs
        if self.given_up and _digest(path, mine) in self.given_up:
            self.conflicts.append(Conflict(path, mine, theirs, THEIRS))
            return theirs
        if same(theirs, base):
            return self.unopposed(path, base, mine, schema)
        if (merged := self.parts(path, base, mine, theirs, schema)) is not None:
            return merged
        keeps = Conflict(path, mine, theirs).id in self.kept
        self.conflicts.append(Conflict(path, mine, theirs, MINE if keeps else ""))
        return mine if keeps else theirs

    def unopposed(self, path: Path, base: Any, mine: Any, schema: Schema) -> Any:
        """The value `mine`, without the parts for which the person chose theirs."""
        if not self.given_up or not isinstance(mine, dict | list):
            return mine
        before, theirs = len(self.conflicts), base if type(base) is type(mine) else type(mine)()
        merged = self.parts(path, theirs, mine, theirs, schema)
        if len(self.conflicts) == before:
            return mine
        return base if same(merged, theirs) else merged

    def parts(self, path: Path, base: Any, mine: Any, theirs: Any, schema: Schema) -> Any:
        """Merges a map or list part by part. Returns None for anything that is one value."""
        if not (isinstance(mine, dict) and isinstance(theirs, dict)):
            return self.items(path, [] if base is ABSENT else base, mine, theirs, schema)
        sides = (mapping(base), mine, theirs)
        merged = {key: self.entry(path, key, key, sides, schema) for key in theirs | mine}
        return {key: value for key, value in merged.items() if value is not ABSENT}

    def entry(self, path: Path, step: str | int, key: str, sides: tuple[Json, ...], schema: Schema) -> Any:
        base, mine, theirs = (side.get(key, ABSENT) for side in sides)
        return self.merge((*path, step), base, mine, theirs, schema.child(step))

    def items(self, path: Path, base: Any, mine: Any, theirs: Any, schema: Schema) -> list[Any] | None:
        """Merges lists item by item if the items have names. Any other list is one value."""
        keys = schema.item_keys or ["name"]
        old, my, their = (_by_key(side, keys) for side in (base, mine, theirs))
        if old is None or my is None or their is None:
            return None
        # Order can matter (init containers, rules), so the side that changed it decides it.
        reordered = [key for key in my if key in old] != [key for key in old if key in my]
        leader, follower = (my, their) if reordered else (their, my)
        if reordered and [key for key in their if key in old] != [key for key in old if key in their]:
            return None
        order, position = list(leader), 0
        for key in follower:
            if key in leader:
                position = order.index(key) + 1
            else:
                order.insert(position, key)
                position += 1
        places = {key: index for side in (their, old, my) for index, key in enumerate(side)}
        merged = (self.entry(path, places[key], key, (old, my, their), schema) for key in order)
        return [item for item in merged if item is not ABSENT]


def follow(path: Path, merged: Json, mine: Json, schema: Schema) -> Path:
    """Maps a path in the merged result to its path in mine. An item that mine lacks maps to its list."""
    found: Path = ()
    for depth, step in enumerate(path):
        if isinstance(step, int):
            keys = schema.at(found).item_keys or ["name"]
            items, my = _by_key(get(merged, path[:depth]), keys), _by_key(get(mine, found), keys)
            if items and my is not None and step < len(items):
                if (key := list(items)[step]) not in my:
                    break
                step = list(my).index(key)
        found += (step,)
    return found


def _by_key(items: Any, keys: list[str]) -> Json | None:
    if not isinstance(items, list) or not all(mapping(item).keys() & keys for item in items):
        return None
    found = {json.dumps([item.get(key) for key in keys]): item for item in items}
    return found if len(found) == len(items) else None

"""An upper estimate of the work that a CEL expression does on an object.

The library limits only the number of iterations, and an evaluation cannot be interrupted. Most operations are
linear in what the expression reads. These are not, and multiply: a set function, `replace`, `join`, a search
for a text that comes from the object, and a loop whose body reads the object again.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from dashboard.resources.objects import Json

MAX_COST = 20_000_000
"""In bytes that are compared or written. That takes about a tenth of a second."""
_MAX_ITERATIONS = 10_000

_STRING = re.compile(r"""('''|\"\"\"|'|")(?:\\.|.)*?\1""", re.DOTALL)
_CALL = re.compile(r"(sets)\s*\.\s*\w+\s*\(|\.\s*(\w+)\s*\(")
_LOOPS = ("all", "exists", "exists_one", "map", "filter")
_SEARCHES = ("contains", "indexOf", "lastIndexOf", "matches", "split")


class Cost(NamedTuple):
    """The cost is `factor` * bytes ** `by_bytes` * items ** `by_items`."""

    factor: int = 1
    by_bytes: int = 1
    by_items: int = 0
    splits: bool = False

    @classmethod
    def of(cls, source: str, reads: re.Pattern[str]) -> "Cost":
        """`reads` finds the object's fields in an expression."""
        factor, by_bytes, by_items, splits = 1, 1, 0, False
        for name, arguments in _calls(source):
            is_literal = not re.search(r"[A-Za-z_]", arguments)
            splits |= name == "split"
            if name in ("replace", "join") and is_literal:
                factor *= len(arguments) or 1
            elif name == "replace" or (name in _SEARCHES and not is_literal):
                by_bytes += 1
            elif name in ("sets", "join") or (name in _LOOPS and _multiplies(arguments, reads)):
                by_items = 1
        return cls(factor, by_bytes, by_items, splits)

    def is_too_high(self, data: Json) -> bool:
        if self[:3] == (1, 1, 0):
            return False
        written = json.dumps(data)
        items = min(len(written) if self.splits else written.count(",") + 1, _MAX_ITERATIONS)
        return bool(self.factor * len(written) ** self.by_bytes * items**self.by_items > MAX_COST)


def _multiplies(body: str, reads: re.Pattern[str]) -> bool:
    return bool(reads.search(body)) or any(name in _LOOPS for name, _ in _calls(body))


def _calls(source: str) -> Iterator[tuple[str, str]]:
    """Each method's name and arguments. Strings are blanked, and keep their length."""
    source = _STRING.sub(lambda found: " " * len(found[0]), source)
    for call in _CALL.finditer(source):
        depth, end = 1, call.end()
        while depth and end < len(source):
            depth += {"(": 1, ")": -1}.get(source[end], 0)
            end += 1
        yield call[1] or call[2], source[call.end() : end - 1]

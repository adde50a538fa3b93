"""CEL expressions over an object. The library takes 25 MB, so the first expression imports it."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from typing import Any

from dashboard.judge.health.cost import Cost
from dashboard.resources.objects import Json

_USUAL = ("apiVersion", "kind", "metadata", "spec", "status")
_UNDECLARED = re.compile(r"undeclared reference to '(\w+)")
_COMPLAINT = re.compile(r"<input>:(\d+):(\d+): (.*?)(?: \(in container ''\))?$", re.MULTILINE)
_MIXED_NUMBERS = re.compile(r"for '_[<>]=?_' applied to '\((?:u?int|double), (?:u?int|double)\)'")
_CODES = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$")
_SETS = {
    "contains": lambda ours, theirs: all(each in ours for each in theirs),
    "intersects": lambda ours, theirs: any(each in ours for each in theirs),
    "equivalent": lambda ours, theirs: (
        all(each in ours for each in theirs) and all(each in theirs for each in ours)
    ),
}


class CelError(ValueError):
    """An expression cannot be compiled, or fails on an object."""


@cache
def _environment(variables: frozenset[str]) -> Any:
    """With the extensions that Flux has."""
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_encoders, ext_optional, ext_strings

    lists = [cel.Type.LIST, cel.Type.LIST]
    sets = [
        cel.FunctionDecl(f"sets.{name}", [cel.Overload(f"sets_{name}", cel.Type.BOOL, lists, impl=function)])
        for name, function in _SETS.items()
    ]
    return cel.NewEnv(
        variables=dict.fromkeys(variables, cel.Type.DYN),
        extensions=[
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
            ext_encoders.ExtEncoders(),
            cel.CelExtension("sets", sets),
        ],
    )


class Expression:
    """Each top-level field of the object is a variable."""

    def __init__(self, source: str, gives: type) -> None:
        self._gives = gives
        self._program, variables = _compile(source)
        if (kind := self._program.return_type().name()) not in ("DYN", "BOOL" if gives is bool else "STRING"):
            raise CelError(f"it gives {kind.lower()}, and must give {self._wanted}")
        reads = _fields(variables)
        self.paths = tuple(dict.fromkeys(found.replace("?", "") for found in reads.findall(source)))
        """The fields that it names, each as far as it is spelt out."""
        self._tree = _tree(self.paths)
        self._cost = Cost.of(source, reads)

    @property
    def _wanted(self) -> str:
        return "true or false" if self._gives is bool else "a string"

    def evaluate(self, raw: Json, drop_nulls: bool = False) -> Any:
        data = _project(raw, self._tree, drop_nulls)
        if self._cost.is_too_high(data):
            raise CelError("it would take too long on fields of this size")
        try:
            result = self._program.eval(data=data)
            value, kind = result.value(), result.type().name()
        except RuntimeError as error:
            raise CelError(_CODES.sub("", str(error))) from None
        if kind == "ERROR":
            said = re.sub(r'No value with name (".*") found in Activation', r"the object has no \1", value)
            raise CelError(_CODES.sub("", said).replace("Key not found in map :", "no such key:"))
        if type(value) is not self._gives:
            raise CelError(f"it gives {kind.lower()}, and must give {self._wanted}")
        return value


def _compile(source: str) -> tuple[Any, frozenset[str]]:
    """Some kinds have other fields at the top, such as `data`. One that is nearly usual is a slip."""
    variables = frozenset(_USUAL)
    while True:
        try:
            return _environment(variables).compile(source), variables
        except RuntimeError as error:
            unknown = {name for name in _UNDECLARED.findall(str(error)) if name not in variables}
            for name in sorted(unknown):
                if close := get_close_matches(name, _USUAL, n=1, cutoff=0.75):
                    raise CelError(f"objects have no field {name}. Did you mean {close[0]}?") from None
            if not unknown and _only_mixes_numbers(str(error)):
                return _environment(variables).compile(source, disable_check=True), variables
            if not unknown:
                found = _COMPLAINT.search(str(error))
                said = f"{found[3]}, at {found[1]}:{found[2]} of the expression" if found else str(error)
                raise CelError(said) from None
            variables |= unknown


def _only_mixes_numbers(complaints: str) -> bool:
    """Flux lets `<` and `>` compare an integer with a double. Here only the checker objects."""
    found = [said for _, _, said in _COMPLAINT.findall(complaints)]
    return bool(found) and all(map(_MIXED_NUMBERS.search, found))


def _fields(variables: Iterable[str]) -> re.Pattern[str]:
    # A name before a bracket is a function's, and ends the path.
    return re.compile(rf"(?<![\w.'\"])(?<!\.\?)(?:{'|'.join(variables)})\b(?:\.\??[A-Za-z_]\w*\b(?!\s*\())*")


def _tree(paths: Iterable[str]) -> Json:
    """Nested field names. None stands for all that is below."""
    tree: Json = {}
    for path in sorted(paths, key=len, reverse=True):
        *steps, last = path.split(".")
        node = tree
        for step in steps:
            node = node.setdefault(step, {})
        node[last] = None
    return tree


def _project(value: Any, tree: Json | None, drop_nulls: bool) -> Any:
    """The library copies all that it is given, and a status can hold a megabyte that no rule reads."""
    if tree is None or not isinstance(value, dict):
        return value
    return {
        name: _project(value[name], below, drop_nulls)
        for name, below in tree.items()
        if name in value and not (drop_nulls and value[name] is None)
    }

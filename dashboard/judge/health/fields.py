"""What the plain fields of a status say: phases, flags, errors and lists of failures."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

from dashboard.judge.health.signs import Context, Sign
from dashboard.judge.health.words import (
    ADVICE,
    MAX_LENGTH,
    Polarity,
    last_word,
    meaning,
    phase_meaning,
    polarity,
    split,
    vocabulary,
)
from dashboard.resources.health import State
from dashboard.resources.objects import Json, integer, mapping, text

DETAILS = ("message", "reason", "errorMessage", "errorDescription", "description")
MAX_DEPTH = 3
MAX_PARTS = 200

_NESTED = (dict, list)
_PHASES = ("phase", "state", "status", "health")
_OF_THE_WHOLE = vocabulary("current overall printable health")
_NOT_NOW = vocabulary("desired previous target initial expected requested max min allow ignore skip")
_FAILED = vocabulary(
    "failed failing unhealthy degraded invalid rejected errored broken faulty unreachable offline"
)
_LACKING = vocabulary("unready unavailable")
_MEMBER_MAPS = ("status", "statuses", "states", "health", "components", "services", "members", "nodes")
_ERRORS = vocabulary("error errors err failure failures")
_TEXTS = vocabulary("message messages msg reason description details")
# Counts of these only ever grow.
_TALLIES = vocabulary("attempts retries runs jobs times checks total count requests builds backups")
_VERDICTS = vocabulary("valid healthy success successful succeeded passed accepted verified compliant")
_UP = vocabulary("connected online up ok reachable created configured finished done")
_NOTHING = ("", "0", "none", "nil", "<nil>", "null", "n/a", "-", "ok", "no error", "no errors")
_FLAGS = {"true": True, "True": True, "false": False, "False": False}


class Role(Enum):
    """What a field's name says that it holds."""

    PHASE = auto()
    ASPECT = auto()
    """The phase of one side of the object, such as `backupStatus`."""
    ERROR = auto()
    FAILURES = auto()
    LACKING = auto()
    """A list or count of what is not ready."""
    FLAG = auto()


@lru_cache(maxsize=4096)
def _role(name: str) -> Role | None:
    words = split(name)
    if not words or words[0] in _NOT_NOW:
        return None
    first, last = words[0], words[-1]
    if last in _PHASES or last in ("result", "outcome", "verdict", "stage") or name.endswith(_PHASES):
        is_main = len(words) == 1 or (len(words) == 2 and first in _OF_THE_WHOLE)
        return Role.PHASE if is_main else Role.ASPECT
    if last in _ERRORS or (last in _TEXTS and not _ERRORS.isdisjoint(words)):
        return Role.ERROR
    if first in _FAILED or last in _FAILED:
        return Role.FAILURES
    if (first in _LACKING or words[:2] == ("not", "ready")) and _TALLIES.isdisjoint(words):
        return Role.LACKING
    is_flag = polarity(name) in (Polarity.GOOD, Polarity.BAD, Polarity.BUSY, Polarity.RESTING)
    return Role.FLAG if (is_flag and last != "active") or name in _UP else None


Named = list[tuple[str, Role, object]]


def named(part: Json) -> Named:
    """The fields whose names say something about health."""
    return [
        (name, role, value)
        for name, value in part.items()
        if type(name) is str and len(name) <= MAX_LENGTH and (role := _role(name))
    ]


def read_phases(part: Json, fields: Named, path: str, finite: bool = False) -> list[Sign]:
    """The fields that name the state of the whole. A word without a meaning is a weak Unknown."""
    signs = []
    for name, role, value in fields:
        if role is Role.PHASE and type(value) in (str, int) and value != "":
            # Deep in a status, "False" answers a question that only its neighbours tell.
            is_answer = path != "status" and value in _FLAGS
            state = None if is_answer else phase_meaning(text(value), finite)
            weak = state is None or (path != "status" and state is State.FAILED and _only_warns(text(value)))
            said = _sentence(part, f"{path}.{name}", value)
            signs.append(Sign(state or State.UNKNOWN, said, (f"{path}.{name}",), weak))
    return signs


def _only_warns(value: str) -> bool:
    return last_word(value) in ADVICE


def read_members(part: Json, path: str) -> Iterator[Sign]:
    """The failures in a mapping from names to states, such as `components: {api: Ready, cache: Failed}`."""
    if path.lower().endswith(_MEMBER_MAPS):
        for name, value in part.items():
            if type(value) is str and value.lower() in _FAILED and not _role(str(name)[:MAX_LENGTH]):
                yield Sign(State.FAILED, f"{path}.{name} is {value}.", (f"{path}.{name}",))


def read_fields(part: Json, fields: Named, path: str, context: Context) -> Iterator[Sign]:
    """All but the main phases and the `ready` flag of the whole."""
    for name, role, value in fields:
        if role is Role.PHASE:
            continue
        field = f"{path}.{name}"
        flag = value if isinstance(value, bool) else _FLAGS.get(text(value))
        if flag is not None:
            sign = (
                None if field == "status.ready" and flag is value else _flag(part, field, name, flag, context)
            )
        elif not value or role is Role.FLAG:
            continue
        elif role is Role.ASPECT:
            sign = _aspect(part, field, text(value), context.finite, path == "status")
        elif role is Role.LACKING:
            number = len(value) if isinstance(value, list) else integer(value)
            sign = Sign(State.PROGRESSING, f"{field} counts {number}.", (field,)) if number else None
        else:
            sign = _failure(field, name, role, value, counts=path == "status" and not context.finite)
        if sign:
            # What went wrong last may have been put right since.
            yield sign._replace(weak=True) if name.startswith("last") and sign.state is State.FAILED else sign


def _sentence(part: Json, field: str, value: object) -> str:
    for key in DETAILS:
        if key in part and (detail := text(part[key]).strip()):
            return f"{field} is {value}: {detail}"
    return f"{field} is {value}."


def _aspect(part: Json, field: str, value: str, finite: bool, is_own: bool) -> Sign | None:
    state = meaning(value)
    # Without a main phase, the phases of its sides are all that it has.
    if is_own and len(split(value)) <= 2 and "phase" not in part and "state" not in part:
        state = phase_meaning(value, finite)
    if state is None:
        return None
    weak = state in (State.SUSPENDED, State.UNKNOWN) or _only_warns(value)
    return Sign(state, _sentence(part, field, value), (field,), weak)


def _flag(part: Json, field: str, name: str, value: bool, context: Context) -> Sign | None:
    kind, words = polarity(name), split(name)
    of_the_whole = len(words) == 1 or words[0] in ("is", "ready", "all")
    if name in _UP:
        state, weak = State.READY if value else State.PROGRESSING, True
    elif kind is Polarity.GOOD and value:
        # That one item of a list is well says little about the whole.
        if "[" in field and name != "ready":
            return None
        state, weak = State.READY, not of_the_whole
    elif kind is Polarity.GOOD and words[-1] in _VERDICTS and not context.busy:
        state, weak = State.FAILED, False
    elif kind is Polarity.GOOD:
        state, weak = State.PROGRESSING, context.vouched and not of_the_whole
    elif value and kind in _WHEN_SET:
        state, weak = _WHEN_SET[kind], False
    else:
        return None
    return Sign(state, _sentence(part, field, str(value).lower()), (field,), weak)


_WHEN_SET = {Polarity.BAD: State.FAILED, Polarity.BUSY: State.PROGRESSING, Polarity.RESTING: State.SUSPENDED}


def _failure(field: str, name: str, role: Role, value: object, counts: bool) -> Sign | None:
    if isinstance(value, list):
        said = f"{field} lists {len(value)}" + (f": {first}" if (first := _gist(value[0])) else ".")
    elif role is Role.ERROR:
        said = _gist(value)
    elif isinstance(value, dict):
        said = f"{field} lists {', '.join(map(str, list(value)[:5]))}."
    elif counts and type(value) is int and value > 0 and _TALLIES.isdisjoint(split(name)):
        return Sign(State.FAILED, f"{field} is {value}.", (field,), weak=name == "failed")
    else:
        return None
    return None if said.lower() in _NOTHING else Sign(State.FAILED, said, (field,))


def _gist(value: object) -> str:
    told = (text(mapping(value).get(key)).strip() for key in (*DETAILS, "error", "name"))
    return text(value).strip() or next(filter(None, told), "")


def parts(status: Json) -> Iterator[tuple[str, Json]]:
    """The mappings nested in a status, with their paths, nearest first. Records of the past are left out."""
    level, left = [("status", status)], MAX_PARTS
    for _ in range(MAX_DEPTH):
        below = []
        for path, parent in level:
            for name, value in parent.items():
                if type(value) not in _NESTED or not value or _is_no_part(str(name)[:MAX_LENGTH]):
                    continue
                for index, item in enumerate(value if isinstance(value, list) else [value]):
                    if isinstance(item, dict):
                        below.append((f"{path}.{name}" + ("" if item is value else f"[{index}]"), item))
                        yield below[-1]
                        if not (left := left - 1):
                            return
        if not (level := below):
            return


@lru_cache(maxsize=2048)
def _is_no_part(name: str) -> bool:
    """Besides the past, copies of what was asked for."""
    name = name.lower()
    return name.endswith(
        ("conditions", "history", "spec", "timestamps", "template", "templates", "rules", "inventory")
    ) or name.startswith(("previous", "retries", "lastapplied", "laststate", "recent"))

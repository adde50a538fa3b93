"""What the words in phases, condition types and reasons mean. No word here belongs to one product."""

import re
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise

from dashboard.resources.health.states import State


def _vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


FAILURE = _vocabulary("""
    fail failed failing failure failures err error errors errored invalid degraded stalled unhealthy
    rejected denied refused forbidden unauthorized aborted exceeded timeout expired terminal fatal
    critical crash crashed backoff broken lost conflict conflicted mismatch missing unsupported
    unreachable unschedulable misconfigured orphan orphaned violation violations pressure warn warning red
""")
REST = _vocabulary("paused suspended stopped hibernated hibernating halted disabled cancelled canceled")
WORK = _vocabulary("pending progress inprogress init queued submitted wait yellow")
SUCCESS = _vocabulary("""
    ready available healthy synced synchronized succeeded success successful successfully complete
    completed established accepted admitted programmed reconciled deployed applied valid installed
    provisioned active bound uptodate
""")
# As a phase these mean "in service". As a condition type they mark only a step on the way.
IN_SERVICE = _vocabulary("""
    running serving working operational online up ok green exists created initialized configured
    connected enabled finished done issued current stable
""")
NEGATION = _vocabulary("not no non cannot unable unavailable unready inactive")
# Words in -ing name work under way, except these.
_NOT_WORK = (
    IN_SERVICE
    | FAILURE
    | REST
    | _vocabulary("""
    binding mapping routing setting string existing succeeding passing listening monitoring logging
""")
)

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PHRASES = {
    "up to date": "uptodate",
    "back off": "backoff",
    "timed out": "timeout",
    "not found": "missing",
    "not allowed": "forbidden",
    "not yet": "pending",
}
# Bounds both the work per value and the memory of the caches.
MAX_LENGTH = 120


class Polarity(Enum):
    """What a condition of some type says when it is True."""

    GOOD = auto()
    BAD = auto()
    BUSY = auto()
    RESTING = auto()
    NEUTRAL = auto()


def _split(value: str) -> list[str]:
    """The words of CamelCase, SNAKE_CASE or prose."""
    line = " ".join(_WORD.findall(value)).lower()
    for phrase, word in _PHRASES.items():
        line = line.replace(phrase, word)
    return line.split()


def _names_failure(words: list[str]) -> bool:
    """`NoErrors` names none."""
    return any(word in FAILURE and before not in ("no", "not") for before, word in pairwise(["", *words]))


def _is_work(word: str) -> bool:
    return word in WORK or (word.endswith("ing") and len(word) > 5 and word not in _NOT_WORK)


def meaning(value: str) -> State | None:
    """The state that a phase or reason names, if any."""
    return _meaning(value[:MAX_LENGTH])


@lru_cache(maxsize=2048)
def _meaning(value: str) -> State | None:
    words = _split(value)
    if _names_failure(words):
        return State.FAILED
    if not REST.isdisjoint(words):
        return State.SUSPENDED
    if any(map(_is_work, words)):
        return State.PROGRESSING
    if "unknown" in words or not NEGATION.isdisjoint(words):
        return State.UNKNOWN
    # In a whole sentence one good word proves nothing: "another one already exists in the namespace".
    if len(words) <= 4 and any(word in SUCCESS or word in IN_SERVICE for word in words):
        return State.READY
    return None


def polarity(condition_type: str) -> Polarity:
    return _polarity(condition_type[-MAX_LENGTH:])


@lru_cache(maxsize=2048)
def _polarity(condition_type: str) -> Polarity:
    words = _split(condition_type.rpartition("/")[2])
    if not words:
        return Polarity.NEUTRAL
    # The last word is the predicate: "ErrorPagesReady" is good news.
    last, negated = words[-1], not NEGATION.isdisjoint(words)
    if last in SUCCESS or words[0] == "resolved":
        return Polarity.BAD if negated else Polarity.GOOD
    if not FAILURE.isdisjoint(words):
        return Polarity.GOOD if negated else Polarity.BAD
    if last in NEGATION:
        return Polarity.BAD
    if last in ("paused", "suspended"):
        return Polarity.RESTING
    return Polarity.BUSY if _is_work(last) else Polarity.NEUTRAL

"""What the words in phases, condition types and reasons mean. No word here belongs to one product."""

import re
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise

from dashboard.resources.health import State


def vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


ADVICE = vocabulary("warn warning warnings deprecated deprecation")
PARTLY = vocabulary("partial partially partly")
FAILURE = PARTLY | vocabulary("""
    fail failed failing failure failures err error errors errored invalid degraded stalled unhealthy
    rejected denied refused forbidden unauthorized aborted exceeded timeout expired terminal fatal
    critical crash crashed backoff broken lost conflict conflicted mismatch missing unsupported
    unreachable unschedulable misconfigured orphan orphaned violation violations pressure warn warning red
    unrecoverable unsuccessful incompatible insufficient stuck evicted dead faulted faulty bad exception
    revoked unresolved unresolvable unsatisfiable declined illegal malformed corrupt corrupted noncompliant
    rolledback misconfiguration abnormal impaired killed exhausted unmet unsatisfied inaccessible
    interrupted
""")
REST = vocabulary("paused suspended stopped hibernated hibernating halted disabled cancelled canceled")
WORK = vocabulary(
    "pending progress inprogress init queued submitted wait awaited yellow being outofsync outdated"
)
DONE = vocabulary("succeed succeeded success successful successfully complete completed done finished passed")
SUCCESS = (DONE - {"done", "finished"}) | vocabulary("""
    ready available healthy synced synchronized established accepted admitted programmed reconciled
    deployed applied valid installed provisioned active bound uptodate compliant validated verified converged
""")
# As a phase these mean "in service". As a condition's type they say less than Ready does.
IN_SERVICE = vocabulary("""
    running serving working operational online up ok green exists created initialized configured
    connected enabled finished done issued current stable published registered attached mounted resolved
    updated upgraded approved activated allocated assigned joined loaded processed promoted secured
    good normal live alive idle steady pass insync latest true started listening watching streaming
    replicating mirroring enforcing protecting polling forwarding accepting reachable
""")
# Steps on the way: the object is not ready without them, nor by them alone.
STEPS = vocabulary("initialized scheduled launched registered approved assigned allocated started")
NEGATION = vocabulary("not no non cannot unable unavailable unready inactive")
# A condition of such a type is True for a while. Other words in -ing, such as Archiving, may be for good.
PASSING = vocabulary("""
    pending progress inprogress progressing reconciling issuing creating updating upgrading deleting
    terminating scaling rolling provisioning initializing installing uninstalling deploying restarting
    starting stopping pausing resuming migrating resizing restoring recovering rebalancing remediating
    waiting applying configuring reconfiguring building preparing bootstrapping draining disrupting
    processing renewing promoting expanding modifying retrying syncing launching importing cloning
    replacing
""")
# What comes to an end.
RUNS = vocabulary("""
    run job backup restore workflow migration experiment build task test scan export import upgrade
    execution operation promotion benchmark trial analysis rollback switchover dump upload download repair
""")
_OUT_OF_SERVICE = vocabulary("unavailable down offline disconnected inconclusive blocked false")
_UNDER_WAY = vocabulary("running active started created initialized accepted admitted working")
_PARTICLES = vocabulary("up down out in update upgrade restart")
_MEMBERS = vocabulary("nodes pods replicas members instances volumes")
_WAITS = vocabulary("waiting awaiting wait pending until")
_NOT_WORK = (
    IN_SERVICE
    | FAILURE
    | REST
    | vocabulary("""
    binding mapping routing setting string existing succeeding passing monitoring logging nothing
    everything networking matching peering
""")
)

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PHRASES = {
    "up to date": "uptodate",
    "out of sync": "outofsync",
    "out of date": "outdated",
    "in sync": "insync",
    "back off": "backoff",
    "backing off": "backoff",
    "not met": "unmet",
    "not satisfied": "unmet",
    "not supported": "unsupported",
    "not reachable": "unreachable",
    "rolled back": "rolledback",
    "timed out": "timeout",
    "not found": "missing",
    "not allowed": "forbidden",
    "not permitted": "forbidden",
    "not valid": "invalid",
    "not healthy": "unhealthy",
    "non compliant": "noncompliant",
    "not yet": "pending",
    "not complete": "pending",
    "not completed": "pending",
    "dependency not ready": "pending",
    "dependencies not ready": "pending",
    "setting up": "pending",
    "failing over": "pending",
}
_PHRASE = re.compile(rf"\b({'|'.join(_PHRASES)})\b")
# Bounds both the work per value and the memory of the caches.
MAX_LENGTH = 120


class Polarity(Enum):
    """What a condition or a flag of some name says when it is true."""

    GOOD = auto()
    BAD = auto()
    BUSY = auto()
    ONGOING = auto()
    """Either work under way, or a service that it keeps up."""
    RESTING = auto()
    ADVISORY = auto()
    NEUTRAL = auto()


def split(value: str) -> tuple[str, ...]:
    """The words of CamelCase, SNAKE_CASE or prose."""
    return _split(value[:MAX_LENGTH])


@lru_cache(maxsize=4096)
def _split(value: str) -> tuple[str, ...]:
    line = " ".join(_WORD.findall(value)).lower()
    return tuple(_PHRASE.sub(lambda found: _PHRASES[found[0]], line).split())


def last_word(value: str) -> str:
    return words[-1] if (words := split(value)) else ""


def _names_failure(words: tuple[str, ...]) -> bool:
    """`NoErrors` names none."""
    return any(
        word in FAILURE and before not in ("no", "not", "without") for before, word in pairwise(["", *words])
    )


def _is_work(word: str) -> bool:
    return word in WORK or (word.endswith("ing") and len(word) > 5 and word not in _NOT_WORK)


def is_done(value: str) -> bool:
    """`ScalingComplete` is, and `WaitingForJobToComplete` is not."""
    words = split(value)
    return last_word(value) in DONE and _WAITS.isdisjoint(words) and NEGATION.isdisjoint(words)


def meaning(value: str) -> State | None:
    """The state that a reason names, if any."""
    return _meaning(value[:MAX_LENGTH])


@lru_cache(maxsize=2048)
def _meaning(value: str) -> State | None:
    words = split(value)
    if _names_failure(words):
        return State.FAILED
    if not REST.isdisjoint(words):
        return State.SUSPENDED
    if is_done(value):
        return State.READY
    if any(map(_is_work, words)):
        return State.PROGRESSING
    if "unknown" in words or not NEGATION.isdisjoint(words):
        return State.UNKNOWN
    # In a whole sentence one good word proves nothing: "another one already exists in the namespace".
    if len(words) <= 4 and any(word in SUCCESS or word in IN_SERVICE for word in words):
        return State.READY
    return None


def phase_meaning(value: str, finite: bool) -> State | None:
    """The state that an object's main phase names. `finite`: the object runs to completion."""
    return _phase_meaning(value[:MAX_LENGTH], finite)


@lru_cache(maxsize=2048)
def _phase_meaning(value: str, finite: bool) -> State | None:
    words, state = split(value), _meaning(value)
    last = last_word(value)
    if finite and last in ("cancelled", "canceled", "terminated"):
        return State.FAILED
    if finite and state is State.READY and last in _UNDER_WAY:
        return State.PROGRESSING
    # "RunningMigrations" is a step, where "Running" is the goal.
    if len(words) == 2 and words[0] == "running" and last.removesuffix("s") in RUNS:
        return State.PROGRESSING
    if state not in (None, State.UNKNOWN) or "unknown" in words:
        return state
    if last == "inactive":
        return State.SUSPENDED
    # A sentence with a "not" in it is a complaint.
    if last in _OUT_OF_SERVICE or {"cannot", "unable"} & {*words} or ("not" in words and len(words) > 3):
        return State.FAILED
    lacks = "not" in words and (last in SUCCESS or last in _UNDER_WAY)
    return State.PROGRESSING if lacks or last in ("new", "initial", "requested", "unready") else state


def polarity(name: str) -> Polarity:
    return _polarity(name[-MAX_LENGTH:])


@lru_cache(maxsize=2048)
def _polarity(name: str) -> Polarity:
    words = split(name.rpartition("/")[2])
    if not words:
        return Polarity.NEUTRAL
    # The last word is the predicate: "ErrorPagesReady" is good news.
    first, last, negated = words[0], words[-1], not NEGATION.isdisjoint(words)
    is_offer = last == "available" and not {"update", "updates", "upgrade", "version"}.isdisjoint(words)
    if is_offer or not ADVICE.isdisjoint(words) or last.endswith(("eable", "atable")):
        return Polarity.ADVISORY
    if not PARTLY.isdisjoint(words):
        return Polarity.BAD
    if last in SUCCESS or first == "resolved":
        return Polarity.BAD if negated else Polarity.GOOD
    if not FAILURE.isdisjoint(words) and last not in ("enabled", "configured"):
        return Polarity.GOOD if negated else Polarity.BAD
    if last in NEGATION or last in ("offline", "disconnected"):
        return Polarity.BAD
    if last in ("paused", "suspended", "stopped", "hibernated"):
        return Polarity.RESTING
    if first in ("ready", "successful", "successfully"):
        return Polarity.GOOD
    is_step = first in PASSING and (last in _PARTICLES or last in _MEMBERS)
    if last in PASSING or first == "pending" or is_step:
        return Polarity.BUSY
    return Polarity.ONGOING if _is_work(last) else Polarity.NEUTRAL

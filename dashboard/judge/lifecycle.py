"""How the verdict on a change moves as its object is judged. History and `wait` share this."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from dashboard.judge.model import Diagnosis, Verdict

PASSING = (Verdict.EFFECTIVE, Verdict.UNVERIFIED)
ANSWERABLE = timedelta(minutes=30)
"""For this long after it took effect, a failure still counts against a change."""
SKEW = timedelta(seconds=5)
"""Watches of two kinds are not in step, so a pass that is taken back this soon never held."""


@dataclass(frozen=True)
class Observation:
    verdict: Verdict
    cause: Diagnosis | None
    time: datetime


@dataclass(frozen=True)
class ChangeState:
    verdict: Verdict = Verdict.WAITING
    cause: Diagnosis | None = None
    decided: datetime | None = None
    """When the verdict last moved."""
    moves: int = 0
    unsettled: bool = False
    """The object is on its way again. That takes no verdict back, but is no time to end a wait."""


def advance(state: ChangeState, seen: Observation, awaits_run: bool = False) -> ChangeState:
    """`awaits_run` is for a CronJob, which its first run verifies however much later that is."""
    if state.decided and seen.time < state.decided:
        return state
    if seen.verdict is state.verdict:
        return replace(state, cause=seen.cause, unsettled=False)
    age, has_passed = seen.time - (state.decided or seen.time), state.verdict in PASSING
    if seen.verdict is Verdict.WAITING:
        never_held = has_passed and age < SKEW and state.moves == 1
        return ChangeState(cause=seen.cause) if never_held else replace(state, unsettled=True)
    is_open = awaits_run and state.verdict is Verdict.UNVERIFIED
    if has_passed and not is_open and (age > ANSWERABLE or seen.verdict is Verdict.UNVERIFIED):
        return replace(state, unsettled=False)
    return ChangeState(seen.verdict, seen.cause, seen.time, state.moves + 1)


def supersede(verdict: Verdict) -> Verdict:
    """What is left of a verdict when the object is changed again."""
    return Verdict.SUPERSEDED if verdict is Verdict.WAITING else verdict

"""How a change's verdict moves."""

import random
from datetime import timedelta

import pytest

from dashboard.judge.lifecycle import PASSING, ChangeState, Observation, advance
from dashboard.judge.model import Verdict
from tests.support.judging import START


def after(*steps, **options):
    state = ChangeState()
    for seconds, verdict in steps:
        state = advance(
            state, Observation(Verdict(verdict), None, START + timedelta(seconds=seconds)), **options
        )
    return state


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        ([(0, "effective"), (4, "waiting")], "waiting"),
        ([(0, "effective"), (6, "waiting")], "effective"),
        ([(0, "failed"), (1, "waiting")], "failed"),
        ([(0, "failed"), (9000, "effective")], "effective"),
        ([(0, "effective"), (1799, "failed")], "failed"),
        ([(0, "effective"), (1801, "failed")], "effective"),
        ([(0, "effective"), (9, "unverified")], "effective"),
        ([(9, "failed"), (8, "effective")], "failed"),
    ],
)
def test_a_verdict_moves_only_on_evidence_that_counts(steps, verdict):
    assert after(*steps).verdict == verdict


def test_a_cron_job_is_verified_by_its_first_run_however_late():
    assert after((0, "unverified"), (90_000, "failed"), awaits_run=True).verdict == "failed"


@pytest.mark.parametrize("seed", range(20))
def test_seeing_the_same_twice_changes_nothing_and_a_failure_is_never_hidden_by_an_earlier_failure(seed):
    chance, state, time = random.Random(seed), ChangeState(), START
    for _ in range(200):
        time += timedelta(seconds=chance.choice([0, 1, 10, 2000]))
        seen = Observation(chance.choice(list(Verdict)[:5]), chance.choice("ab"), time)
        before, state = state, advance(state, seen)
        assert advance(state, seen) == state
        assert abs(state.moves - before.moves) == (state.verdict is not before.verdict)
        if before.verdict not in PASSING and seen.verdict is not Verdict.WAITING:
            assert (state.verdict, state.cause) == (seen.verdict, seen.cause)

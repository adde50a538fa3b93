"""The catalogue's traces, from a real kubelet where one matters, give the whole series of verdicts."""

import json
import re
from functools import cache

import pytest

from dashboard.judge.model import Verdict
from dashboard.resources.health import State
from tests.e2e import catalogue, traces
from tests.e2e.case import ALARMS
from tests.judge.replay import Replay

CASES = {name: case for name, case in catalogue.CASES.items() if traces.path_of(case).exists()}
SOUND = [name for name, case in CASES.items() if case.is_sound]
BROKEN = [name for name in CASES if name not in SOUND]


@cache
def replayed(name):
    return Replay(CASES[name])


def raises_alarm(series):
    """Of a change that mends another, only its own part counts."""
    return any(word.startswith(ALARMS) for word in series.rpartition("|")[2].split())


def lacking_words(name):
    cause = replayed(name).cause
    return [each for each in CASES[name].says if not cause or each not in cause.summary]


def objects(name, kind):
    return [line["object"] for line in replayed(name).lines if line.get("object", {}).get("kind") == kind]


@pytest.mark.parametrize("name", CASES)
def test_a_trace_gives_its_series_and_names_its_cause(name):
    case, replay = CASES[name], replayed(name)
    assert replay.series == case.asserted, f"\n{replay}"
    assert case.today != case.series, "`today` is only for a series that is wrong"
    assert lacking_words(name) == [], replay.cause
    assert case.health in ("", replay.last.health.state)
    assert replay.last.verdict is not Verdict.FAILED or replay.last.health.state is State.FAILED


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_change_raises_no_alarm_on_its_way(name):
    case, replay = CASES[name], replayed(name)
    assert not raises_alarm(case.series)
    assert raises_alarm(replay.series) == raises_alarm(case.today), f"\n{replay}"
    assert replay.last.cause is None


def test_no_trace_holds_a_secret_value_or_a_path_of_the_machine_that_recorded_it():
    assert objects("secret-in-use", "Secret")
    for name in CASES:
        for secret in objects(name, "Secret"):
            assert secret.keys() == {"apiVersion", "kind", "metadata"}
            assert "annotations" not in secret["metadata"]
        text = json.dumps(replayed(name).lines)
        assert not re.findall(r"/(?:home|Users|work)/|/tmp/(?!healthz|big|greetings-e2e)|BEGIN CERT", text), (
            name
        )

"""The catalogue's traces, from a real kubelet where one matters, give the whole series of verdicts."""

import json
import re
from functools import cache

import pytest

from dashboard.judge.model import Verdict
from dashboard.resources.health import State
from tests.e2e import traces
from tests.e2e.case import ALARMS, Needs
from tests.e2e.catalogue import CASES
from tests.judge.replay import Replay
from tests.support import ROOT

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
    assert replay.series == case.series, f"\n{replay}"
    assert lacking_words(name) == [], replay.cause
    assert case.health in ("", replay.last.health.state)
    assert replay.last.verdict is not Verdict.FAILED or replay.last.health.state is State.FAILED


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_change_raises_no_alarm_on_its_way(name):
    replay = replayed(name)
    assert not raises_alarm(replay.series), f"\n{replay}"
    assert replay.last.cause is None


def test_the_manual_has_the_figures_of_the_traces():
    def is_described(name):
        (text,) = (line["text"] for line in replayed(name).lines if line["type"] == "DESCRIBE")
        return (CASES[name].clue or CASES[name].says[0]).lower() in text.lower()

    named, described = sum(not lacking_words(name) for name in BROKEN), sum(map(is_described, BROKEN))
    passed = sum("effective" in replayed(name).series.split() for name in BROKEN)
    alarms = sum(raises_alarm(replayed(name).series) for name in SOUND)
    real = sum(case.needs is not Needs.SANDBOX for case in CASES.values())
    manual = " ".join((ROOT / "docs/diagnose/causes.md").read_text().split())
    for figure in (
        f"| Of {len(BROKEN)} broken changes, the cause is named | {named} | {described} |",
        f"| Of those, Took effect is said on the way | {passed} |",
        f"| Of {len(SOUND)} sound changes, an alarm is raised on the way | {alarms} |",
        f"{real} were recorded on a real kubelet",
    ):
        assert figure in manual


def test_each_case_has_one_trace_from_the_node_that_it_needs():
    assert set(traces.COMMITTED.glob("*/*")) == set(map(traces.path_of, CASES.values()))
    for name, case in CASES.items():
        runtime = objects(name, "Node")[0]["status"]["nodeInfo"]["containerRuntimeVersion"]
        assert runtime.startswith("simulated") == (case.needs is Needs.SANDBOX), name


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

"""The health rules against objects that Argo CD's contributors labelled. `pytest -s` prints the table."""

import json
from collections import Counter, defaultdict

import pytest

from dashboard.resources.health import State, assess
from dashboard.resources.objects import Resource


@pytest.fixture(scope="module")
def shown(corpus):
    counts = defaultdict(Counter)
    for line in (corpus / "health.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        counts[row["expected"]][assess(Resource(row["object"])).state] += 1
    for label, states in sorted(counts.items()):
        print(f"\n{label} ({states.total()}):", *(f"{state} {states[state]}" for state in State), end="")
    return lambda label, state: counts[label][state] / counts[label].total()


def test_degraded_objects_are_hardly_ever_shown_ready(shown):
    assert shown("Degraded", State.READY) <= 0.03


def test_progressing_objects_are_seldom_shown_ready(shown):
    assert shown("Progressing", State.READY) <= 0.06


def test_most_healthy_objects_are_shown_ready(shown):
    assert shown("Healthy", State.READY) >= 0.80


def test_most_degraded_objects_are_shown_failed(shown):
    assert shown("Degraded", State.FAILED) >= 0.65

"""History leaves out only those steps of a Pod's status that tell nothing new."""

import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from dashboard.cluster.cache.entry import Entry
from dashboard.history.models import Sighting
from dashboard.history.record.merging import MOMENT, merged
from dashboard.history.record.observations import ObjectObservation
from dashboard.resources.health import Health, State
from dashboard.resources.objects import Resource

START = datetime(2030, 1, 1, tzinfo=UTC)


def step(version, seconds, reason="a", image=0, label=0, reporter="kubelet", kind="pods"):
    owned = [{"manager": reporter, "fieldsV1": {"f:status": {"f:reason": {}}}}]
    metadata = {"uid": "1", "resourceVersion": str(version), "labels": {"a": str(label)}}
    raw = {
        "metadata": metadata | {"managedFields": owned},
        "spec": {"image": image},
        "status": {"reason": reason},
    }
    entry = Entry.of(Resource(raw), health=Health(State.PROGRESSING, reason))
    return ObjectObservation(kind, entry, START + timedelta(seconds=seconds), Sighting.LIVE)


def test_a_restless_pod_keeps_each_of_its_states_and_the_latest():
    def restless(kind):
        return [step(number, number / 20, "ab"[number % 2], kind=kind) for number in range(1, 21)]

    assert [each.entry.version for each in merged(restless("pods"))] == [1, 2, 20]
    assert len(merged(restless("deployments.apps"))) == 20


@pytest.mark.parametrize("seed", range(20))
def test_no_edit_no_other_writer_and_no_new_state_is_left_out(seed):
    chance, steps, seconds = random.Random(seed), [], 0
    written = [{"image": 0, "label": 0, "reporter": "kubelet"}]
    for version in range(1, 60):
        edit = {chance.choice(list(written[0])): f"v{version}"} if chance.random() < 0.1 else {}
        written.append(written[-1] | edit)
        seconds += chance.choice([0.05, 0.05, 0.05, 2])
        steps.append(step(version, seconds, chance.choice("abc"), **written[version]))
    kept = {each.entry.version: each for each in merged(steps)}

    assert 59 in kept
    assert len(kept) < len(steps)
    for before, after in pairwise(range(1, 60)):
        assert written[before] == written[after] or {before, after} <= kept.keys()
    for each in steps:
        alike = (other for other in kept.values() if other.entry.health == each.entry.health)
        assert any(timedelta() <= each.time - other.time < MOMENT for other in alike)

"""What is said of a container's configuration, against what it really has."""

import random
from datetime import timedelta

import pytest

from dashboard.judge.configdata import DataHistory, difference
from dashboard.resources.objects import Resource
from dashboard.resources.privacy.secrets import outline
from dashboard.resources.refs import Ref
from tests.support.judging import START, at
from tests.support.shop import Shop


def state(kind, data, labels, seconds):
    owned = {"f:data": {f"f:{key}": {} for key in data}}
    metadata = {
        "name": "key",
        "uid": "1",
        "labels": labels,
        "creationTimestamp": at(0),
        "managedFields": [{"manager": "ci", "time": at(seconds), "fieldsV1": owned}],
    }
    raw = {"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data}
    return Resource(outline(raw) if kind == "Secret" else raw)


@pytest.mark.parametrize("kind", ["ConfigMap", "Secret"])
def test_a_reader_is_never_said_to_be_current_or_surely_behind_unless_it_is(kind):
    for seed in range(300):
        chance, history, old = random.Random(seed), DataHistory(), None
        data, labels, read, rotations = {"mode": "a"}, {}, None, 0
        for seconds in range(0, 80, 10):
            new = state(kind, data, labels, seconds)
            history.add(ref := Ref.of(new), old, new, START + timedelta(seconds=seconds))
            if read is None or chance.random() < 0.2:
                read, has, rotations = START + timedelta(seconds=seconds + 5), data["mode"], 0
            found = difference(ref, history[ref], {"mode"}, read, {"mode"})
            is_sure = bool(found and found.certain and not found.behind_since)
            assert found or data["mode"] == has, seed
            assert is_sure == (data["mode"] != has if kind == "ConfigMap" else rotations == 1), seed
            old, step = new, chance.choice(["value", "label", "key"])
            if step == "value":
                data, rotations = (
                    data | {"mode": chance.choice("abc".replace(data["mode"], ""))},
                    rotations + 1,
                )
            elif step == "label":
                labels = {"version": str(seconds)}
            else:
                data = data | {f"unread{seconds}": "1"}


def test_a_key_that_is_new_to_a_reader_of_all_keys_is_not_called_old():
    shop = Shop("web")
    manifest = shop.get("Deployment", "web")
    manifest["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": "web"}}]
    shop.write(manifest)
    shop.run()
    added = shop.configure("web", mode="a", colour="red")
    shop.run()
    assert shop.summary(added) == "1 Pod of web does not have colour yet. Restart it."


@pytest.mark.parametrize(("missing_for", "is_rotated"), [(1, True), (60, False)])
def test_a_secret_that_is_made_again_at_once_is_rotated_and_one_that_was_missed_is_put_back(
    missing_for, is_rotated
):
    history, first, second = DataHistory(), *(state("Secret", {"mode": "a"}, {}, each) for each in (0, 100))
    history.add(ref := Ref.of(first), None, first, START)
    history.end(ref, START + timedelta(seconds=100 - missing_for))
    history.add(ref, None, second, START + timedelta(seconds=100))
    assert difference(ref, history[ref], {"mode"}, START + timedelta(seconds=5)).certain == is_rotated

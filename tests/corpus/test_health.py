"""The health rules against objects that Argo CD's contributors labelled. `pytest -s` prints the figures."""

import json
from hashlib import sha256

import pytest

from dashboard.judge.rules import assess
from dashboard.resources.objects import Resource
from tests.judge.health.cases import missed_targets


@pytest.fixture(scope="module")
def labelled(corpus):
    rows = map(json.loads, (corpus / "health.jsonl").read_text(encoding="utf-8").splitlines())
    return [(row["expected"], Resource(row["object"])) for row in rows]


def is_held_out(resource):
    return sha256(resource.group.encode()).digest()[0] % 3 == 0


@pytest.mark.parametrize("ship", [False, True], ids=["general", "shipped"])
def test_the_rules_meet_their_targets(labelled, ship):
    found = [(label, assess(resource, ship=ship), is_held_out(resource)) for label, resource in labelled]
    title = "With shipped rules" if ship else "General rules"
    for name, held_out in (("working groups", False), ("held-out groups", True)):
        missed_targets(f"{title}, {name}", (row[:2] for row in found if row[2] == held_out))
    assert missed_targets(f"{title}, all", (row[:2] for row in found)) == []


def test_no_shipped_rule_fails_on_a_real_object(labelled):
    assert [health.reason for _, each in labelled if (health := assess(each)).basis.erred] == []

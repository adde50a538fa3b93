"""The pure functions that decide about the ConfigMap and about status."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.resources.objects import Resource
from greetings import api
from greetings.plan import Outcome, plan, refused
from greetings.status import fingerprint, meddler, status_patch

READY = {"ready": True, "observedGeneration": 1}
DONE = Outcome(True, "Published", "Done.")
STUCK = Outcome(False, "QuotaExceeded", "No room.", stalled=True)


def greeting(message="Hello", status=None, **metadata):
    metadata = {"namespace": "a", "name": "hi", "uid": "new", "generation": 1} | metadata
    identity = {"apiVersion": "k8s.test.io/v1alpha1", "kind": "Greeting"}
    return Resource(identity | {"metadata": metadata, "spec": {"message": message}, "status": status or {}})


def config_map(of=None, data=None, **metadata):
    body = plan(of or greeting(), None).write
    return Resource({"metadata": body["metadata"] | metadata, "data": data or body["data"]})


def everything(_field):
    return True


def after(outcome, status=None, now="then"):
    return (status or {}) | status_patch(greeting(status=status), outcome, now, everything)


@pytest.mark.parametrize(
    ("subject", "found", "damage", "doubtful"),
    [
        (greeting(), None, "", False),
        (greeting("new", READY, generation=2), config_map(), "", False),
        (greeting(status=READY), None, "deleted", True),
        (greeting(status={"ready": False}), None, "", True),
        (greeting(status=READY), config_map(data={"message": "other"}), "edited", True),
        (greeting(status=READY), config_map(labels={}), "unlabelled", True),
        (greeting(), config_map(greeting(uid="old", generation=7)), "", True),
        (greeting(status=READY), config_map(greeting("newer", generation=2)), "edited", True),
    ],
)
def test_a_write_is_doubted_unless_it_is_plainly_a_step_forward(subject, found, damage, doubtful):
    step = plan(subject, found)
    assert (step.write["data"], step.damage, step.doubtful) == (subject.spec, damage, doubtful)
    assert plan(subject, Resource(step.write)).write is None


def test_owner_references_change_only_to_adopt():
    left_behind = config_map(greeting("old", uid="old", generation=7))
    assert plan(greeting(), left_behind).adopts
    step = plan(greeting(), left_behind, may_adopt=False)
    assert (Resource(step.write).owners, step.damage, step.adopts) == (left_behind.owners, "", False)
    assert plan(greeting(), Resource(step.write), may_adopt=False).write is None

    owners = [{"kind": "Widget", "uid": "other"}, config_map().owners[0] | {"blockOwnerDeletion": True}]
    step = plan(greeting("new", READY, generation=2), config_map(ownerReferences=owners))
    assert Resource(step.write).owners == owners


def test_advice_names_what_to_act_on():
    foreign = plan(greeting(), config_map(ownerReferences=[])).outcome.message
    quota = refused(greeting(), 403, "exceeded quota").outcome.message
    assert "ConfigMap greeting-hi" in foreign and "ResourceQuota in a" in quota
    assert "kubectl" not in foreign + quota  # pasted, it would act on the terminal's current cluster
    assert plan(greeting("x" * 2**21), None).outcome.message.endswith("Shorten spec.message.")


@pytest.mark.parametrize(
    "owners",
    [
        [],
        [{"apiVersion": "other.io/v1", "kind": "Greeting", "name": "hi", "uid": "x"}],
        [{"apiVersion": "k8s.test.io/v1alpha1", "kind": "Greeting", "name": "another", "uid": "x"}],
    ],
)
def test_a_label_does_not_make_a_config_map_ours(owners):
    step = plan(greeting(), config_map(ownerReferences=owners))
    assert (step.write, step.outcome.reason, step.retry) == (None, "ConfigMapNotOwned", True)


@pytest.mark.parametrize("found", [None, config_map(data={"message": "other"}), config_map(labels={})])
def test_only_the_word_true_pauses(found):
    assert plan(greeting(annotations={api.PAUSED: "true"}), found).write is None
    assert plan(greeting(annotations={api.PAUSED: "false"}), found).write


@pytest.mark.parametrize(
    ("status", "cause", "reason", "stalled"),
    [
        (403, "exceeded quota: none", "QuotaExceeded", True),
        (422, "denied by a policy " * 9999, "ConfigMapRefused", True),
        (500, "etcd is slow", "PublishFailed", False),
    ],
    ids=["quota", "policy", "server"],
)
def test_a_refusal_keeps_its_cause(status, cause, reason, stalled):
    outcome = refused(greeting(), status, cause).outcome
    assert (outcome.reason, outcome.stalled) == (reason, stalled)
    assert cause[:100] in outcome.message
    assert len(outcome.message) < 1024


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(215, 241), st.lists(st.sampled_from(["b", "-b", ".b", "--b"]), max_size=20))
def test_every_name_gives_a_valid_config_map_name_of_its_own(length, parts):
    name = ("a" * length + "".join(parts))[:252]
    first, second = api.config_map_name(name + "x"), api.config_map_name(name + "y")
    assert first != second
    assert len(first) <= 253
    assert all(re.fullmatch(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?", label) for label in first.split("."))


@pytest.mark.parametrize("outcome", [DONE, STUCK])
def test_a_status_that_is_right_needs_no_patch_at_any_later_time(outcome):
    assert status_patch(greeting(status=after(outcome)), outcome, "later", everything) == {}


def test_only_a_change_of_status_moves_the_transition_time():
    reworded = after(Outcome(False, "ConfigMapRefused", "No.", stalled=True), after(STUCK), "later")
    assert [c["lastTransitionTime"] for c in reworded["conditions"]] == ["then", "then"]
    healed = after(DONE, reworded, "last")
    assert [(c["type"], c["lastTransitionTime"]) for c in healed["conditions"]] == [("Ready", "last")]


def test_fields_that_the_crd_prunes_are_not_wanted():
    assert status_patch(greeting(), DONE, "now", "ready".__eq__) == {"ready": True}
    assert status_patch(greeting(status={"ready": True}), DONE, "now", "ready".__eq__) == {}


def test_only_a_status_that_changed_since_the_last_run_has_a_meddler():
    owned = [{"manager": "script", "fieldsV1": {"f:status": {"f:ready": {}}}}]
    right, wrong = (greeting(status={"ready": ready}, managedFields=owned) for ready in (True, False))
    assert meddler(wrong, right, fingerprint(right)) == "script"
    assert meddler(wrong, right, None) == "script"
    assert meddler(wrong, right, fingerprint(wrong)) == ""
    assert "cannot be identified" in meddler(greeting(), right, fingerprint(right))
    assert meddler(greeting(), right, None) == ""

"""The controller publishes, repairs and explains, on a cluster that behaves."""

import pytest

from tests.greetings.helpers import (
    CONTROLLER,
    PAUSED,
    Writes,
    catch_up,
    conditions,
    config_map_path,
    published,
    settled,
    tally,
    wait_event,
    wait_reason,
)
from tests.support import stays, wait_for
from tests.support.kube import API_VERSION, core_path, greeting_path

pytestmark = pytest.mark.usefixtures("faults")


def test_it_publishes_and_kubectl_tells_the_truth(kube, namespace):
    greeting = settled(kube, namespace, "welcome", "Hi there")

    config_map = kube.config_map(namespace, "welcome")
    assert config_map["data"] == {"message": "Hi there"}
    (owner,) = config_map["metadata"]["ownerReferences"]
    assert (owner["uid"], owner["controller"]) == (greeting["metadata"]["uid"], True)
    assert greeting["status"]["configMap"] == "greeting-welcome"
    ours = [entry for entry in greeting["metadata"]["managedFields"] if entry["manager"] == CONTROLLER]
    assert [(entry["subresource"], list(entry["fieldsV1"])) for entry in ours] == [("status", ["f:status"])]

    kube.kubectl("wait", "-n", namespace, "grt/welcome", "--for=condition=Ready", "--timeout=20s")
    assert "welcome true Published Hi there" in " ".join(kube.kubectl("get", "grt", "-n", namespace).split())
    described = " ".join(kube.kubectl("describe", "grt", "welcome", "-n", namespace).split())
    assert "Normal Published" in described
    assert f"{CONTROLLER} Generation 1 is published" in described


def test_kubectl_wait_does_not_take_an_old_ready_for_the_new_message(kube, namespace, faults):
    settled(kube, namespace, "welcome")
    wait = ["wait", "-n", namespace, "grt/welcome", "--for=condition=Ready"]
    with faults.hold(method="PUT", path="configmaps"):
        kube.set_message(namespace, "welcome", "new")
        assert "timed out" in kube.plane.run_kubectl(*wait, "--timeout=1s").stderr
    kube.kubectl(*wait, "--timeout=20s")
    assert published(kube, namespace, "welcome") == "new"


def test_someone_elses_config_map_is_never_taken_and_its_going_heals(kube, namespace):
    theirs = kube.create(
        core_path(namespace, "configmaps"), {"metadata": {"name": "greeting-taken"}, "data": {"a": "b"}}
    )
    kube.create_greeting(namespace, "taken")
    greeting = wait_reason(kube, namespace, "taken", "ConfigMapNotOwned")
    assert conditions(greeting)["Stalled"]["status"] == "True"
    assert greeting["status"]["ready"] is False
    assert "configMap" not in greeting["status"]
    assert wait_event(kube, namespace, "taken", "ConfigMapNotOwned", "greeting-taken")["type"] == "Warning"
    assert "taken false ConfigMapNotOwned" in " ".join(kube.kubectl("get", "grt", "-n", namespace).split())
    assert kube.config_map(namespace, "taken") == theirs

    kube.delete(config_map_path(namespace, "taken"))
    assert list(conditions(kube.wait_ready(namespace, "taken", timeout=30))) == ["Ready"]


def test_a_full_quota_is_stalled_with_its_cause_and_heals(kube, namespace):
    quota = core_path(namespace, "resourcequotas")
    kube.create(quota, {"metadata": {"name": "none"}, "spec": {"hard": {"configmaps": "0"}}})
    wait_for(lambda: kube.get(f"{quota}/none")["status"].get("used"))
    kube.create_greeting(namespace, "over")
    assert "Stalled" in conditions(wait_reason(kube, namespace, "over", "QuotaExceeded"))
    assert wait_event(kube, namespace, "over", "QuotaExceeded", "exceeded quota: none")["type"] == "Warning"

    kube.delete(f"{quota}/none")
    kube.wait_ready(namespace, "over", timeout=30)


@pytest.mark.parametrize("policy", ["Background", "Foreground"])
def test_garbage_collection_removes_the_config_map(kube, namespace, policy):
    assert "finalizers" not in settled(kube, namespace, "gone")["metadata"]
    writes = Writes(kube, namespace)
    kube.delete(greeting_path(namespace, "gone"), {"propagationPolicy": policy})
    wait_for(lambda: kube.config_map(namespace, "gone") is None)
    catch_up(kube)
    writes.are([])


def test_a_greeting_being_deleted_is_left_alone(kube, namespace):
    settled(kube, namespace, "going", finalizers=["example.com/hold"])
    kube.delete_greeting(namespace, "going")
    writes = Writes(kube, namespace)
    kube.set_message(namespace, "going", "too late")
    kube.delete(config_map_path(namespace, "going"))
    kube.patch_status(namespace, "going", {"ready": False})
    catch_up(kube)
    writes.are([])
    kube.patch(greeting_path(namespace, "going"), {"metadata": {"finalizers": None}})


@pytest.mark.parametrize(
    ("damage", "word"),
    [
        ({"data": {"message": "vandalised"}}, "edited"),
        ({"data": {"extra": "key"}, "binaryData": {"more": "AA=="}}, "edited"),
        ({"metadata": {"annotations": None}}, "edited"),
        ({"metadata": {"labels": None}}, "unlabelled"),
        (None, "deleted"),
    ],
)
def test_a_damaged_config_map_is_restored_with_an_event(kube, namespace, damage, word):
    greeting = settled(kube, namespace, "kept")
    before, path = kube.config_map(namespace, "kept"), config_map_path(namespace, "kept")
    kube.patch(path, damage) if damage else kube.delete(path)

    wait_event(kube, namespace, "kept", "Restored", word)
    after = kube.config_map(namespace, "kept")
    assert (after["data"], after.get("binaryData")) == (before["data"], None)
    for field in ("labels", "annotations", "ownerReferences"):
        assert after["metadata"][field] == before["metadata"][field]
    assert kube.greeting(namespace, "kept") == greeting


def test_labels_and_annotations_of_others_stay_on_the_config_map(kube, namespace):
    settled(kube, namespace, "shared")
    added = {"labels": {"team": "a"}, "annotations": {"note": "b"}}
    kube.patch(config_map_path(namespace, "shared"), {"metadata": added})
    kube.set_message(namespace, "shared", "new")
    kube.wait_ready(namespace, "shared")
    metadata = kube.config_map(namespace, "shared")["metadata"]
    assert (metadata["labels"]["team"], metadata["annotations"]["note"]) == ("a", "b")


def test_a_config_map_without_its_owner_reference_is_no_longer_ours(kube, namespace):
    settled(kube, namespace, "freed")
    freed = kube.patch(config_map_path(namespace, "freed"), {"metadata": {"ownerReferences": None}})
    greeting = wait_reason(kube, namespace, "freed", "ConfigMapNotOwned")
    assert "Stalled" in conditions(greeting)
    assert "configMap" not in greeting["status"]

    kube.set_message(namespace, "freed", "new")
    wait_reason(kube, namespace, "freed", "ConfigMapNotOwned")
    assert kube.config_map(namespace, "freed") == freed


def test_an_immutable_config_map_is_stalled_until_it_is_deleted(kube, namespace):
    settled(kube, namespace, "frozen")
    kube.patch(config_map_path(namespace, "frozen"), {"immutable": True})
    kube.set_message(namespace, "frozen", "new")
    greeting = wait_reason(kube, namespace, "frozen", "ConfigMapRefused")
    assert "immutable" in conditions(greeting)["Stalled"]["message"]
    kube.delete(config_map_path(namespace, "frozen"))
    kube.wait_ready(namespace, "frozen")
    assert published(kube, namespace, "frozen") == "new"


def test_status_from_someone_else_is_corrected_and_their_condition_kept(kube, namespace):
    ready = conditions(settled(kube, namespace, "forged"))["Ready"]
    theirs = {"type": "Audited", "status": "True", "reason": "Fine"}
    forged = {"ready": False, "observedGeneration": 9, "conditions": [theirs, ready | {"reason": "Forged"}]}
    kube.patch_status(namespace, "forged", forged, manager="night-script")

    assert wait_event(kube, namespace, "forged", "StatusCorrected", "by night-script.")["type"] == "Warning"
    assert kube.wait_ready(namespace, "forged")["status"]["conditions"] == [theirs, ready]
    kube.set_message(namespace, "forged", "new")
    assert conditions(kube.wait_ready(namespace, "forged"))["Audited"] == theirs


@pytest.mark.parametrize("removal", [None, {"ready": None}, {"conditions": []}])
def test_removed_status_comes_back_and_nobody_is_blamed(kube, namespace, removal):
    settled(kube, namespace, "wiped")
    kube.patch_status(namespace, "wiped", removal, manager="night-script")
    wait_event(kube, namespace, "wiped", "StatusCorrected", "cannot be identified")
    assert conditions(kube.wait_ready(namespace, "wiped"))["Ready"]["status"] == "True"


def test_a_condition_of_another_type_costs_no_write(kube, namespace):
    ready = conditions(settled(kube, namespace, "audited"))["Ready"]
    writes = Writes(kube, namespace)
    kube.patch_status(namespace, "audited", {"conditions": [{"type": "Audited", "status": "True"}, ready]})
    catch_up(kube)
    writes.are([])


def test_whoever_once_wrote_a_true_status_is_not_blamed_for_a_later_failure(kube, namespace, faults):
    with faults.hold(method="POST", path="configmaps"):
        kube.create_greeting(namespace, "inherited")
        kube.patch_status(namespace, "inherited", {"ready": True}, manager="old-controller")
    wait_reason(kube, namespace, "inherited", "Published")
    kube.patch(config_map_path(namespace, "inherited"), {"metadata": {"ownerReferences": None}})
    wait_event(kube, namespace, "inherited", "ConfigMapNotOwned")
    catch_up(kube)
    assert "StatusCorrected" not in dict(tally(kube, namespace, "inherited"))


def test_a_paused_greeting_leaves_its_config_map_alone_until_resumed(kube, namespace):
    settled(kube, namespace, "held")
    kube.patch(greeting_path(namespace, "held"), {"metadata": {"annotations": {PAUSED: "true"}}})
    assert wait_reason(kube, namespace, "held", "Paused")["status"]["ready"] is True
    wait_event(kube, namespace, "held", "Paused")

    kube.patch(config_map_path(namespace, "held"), {"data": {"message": "emergency"}})
    kube.set_message(namespace, "held", "later")
    greeting = wait_reason(kube, namespace, "held", "Paused")
    assert (greeting["status"]["ready"], list(conditions(greeting))) == (False, ["Ready"])
    stays(lambda: published(kube, namespace, "held") == "emergency", 0.5)

    kube.patch(greeting_path(namespace, "held"), {"metadata": {"annotations": {PAUSED: None}}})
    wait_event(kube, namespace, "held", "Resumed")
    kube.wait_ready(namespace, "held")
    assert published(kube, namespace, "held") == "later"
    assert {event["type"] for event in kube.events(namespace, "held")} == {"Normal"}


def test_a_greeting_without_a_spec_gets_the_default_and_comes_to_rest(kube, namespace):
    writes = Writes(kube, namespace)
    body = {"apiVersion": API_VERSION, "kind": "Greeting", "metadata": {"name": "bare"}}
    kube.create(greeting_path(namespace), body)
    wait_event(kube, namespace, "bare", "Published")
    assert "spec" not in kube.wait_ready(namespace, "bare")
    assert published(kube, namespace, "bare") == "Hello World!"
    catch_up(kube)
    writes.are(["create configmaps 201", "patch greetings/status 200", "create events 201"])


def test_long_names_that_differ_only_at_the_end_each_get_a_config_map(kube, namespace):
    for name in ("a" * 253, "a" * 252 + "b", "a" * 232 + "." + "b" * 20, "a" * 235 + "." + "b" * 17):
        config_map = settled(kube, namespace, name, name)["status"]["configMap"]
        assert kube.get(core_path(namespace, "configmaps", config_map))["data"] == {"message": name}


@pytest.mark.parametrize(
    "message",
    ["", "你" * 600, " a\r\n\x00\x85😀 ", "x" * 1_048_576],
    ids=["empty", "chinese", "odd", "largest"],
)
def test_any_message_is_published_as_it_is(kube, namespace, message):
    settled(kube, namespace, "any", message)
    assert published(kube, namespace, "any") == message


def test_a_message_too_big_is_stalled_and_the_last_one_stays_published(kube, namespace):
    settled(kube, namespace, "big")
    kube.set_message(namespace, "big", "你" * 349_526)
    greeting = wait_reason(kube, namespace, "big", "MessageTooLarge")
    assert "1,048,578 bytes" in conditions(greeting)["Stalled"]["message"]
    wait_event(kube, namespace, "big", "MessageTooLarge")
    assert published(kube, namespace, "big") == "Hello"

    kube.set_message(namespace, "big", "small")
    assert list(conditions(kube.wait_ready(namespace, "big"))) == ["Ready"]

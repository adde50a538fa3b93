"""Each failure is put on the change that caused it."""

import pytest

from dashboard.resources.objects import Resource
from dashboard.resources.refs import DEPLOYMENT
from tests.support import workloads
from tests.support.judging import at
from tests.support.shop import Shop


@pytest.fixture
def shop():
    return Shop("web")


@pytest.mark.parametrize("image", ["missing", "crash"])
def test_a_harmless_edit_of_a_config_map_is_not_blamed_for_a_later_image(shop, image):
    harmless, bad = shop.configure("web", mode="b"), shop.edit("web", image)
    shop.run()
    assert shop.says(bad) == ("failed", bad)
    assert shop.says(harmless)[0] != "failed"
    assert not shop.book.changes[harmless].harms and not shop.book.changes[bad].harms


def test_deleting_a_deployment_breaks_its_service_whose_own_row_stays(shop):
    deletion = shop.delete("Deployment", "web")
    shop.run()
    assert shop.says(shop.created["Service", "web"]) == ("effective", None)
    assert shop.says(deletion) == ("failed", deletion)
    assert shop.summary(deletion).startswith("Broke Service web: ")
    cleanup = shop.delete("Service", "web")
    assert (shop.says(deletion)[0], shop.says(cleanup)[0]) == ("failed", "effective")


@pytest.mark.parametrize("seconds", [0, 100])
def test_scaling_a_failed_deployment_takes_no_blame(shop, seconds):
    bad = shop.edit("web", "missing")
    shop.run(seconds)
    scaling = shop.edit("web", replicas=3)
    shop.run()
    assert (shop.says(bad), shop.says(scaling)) == (("failed", bad), ("unverified", bad))


@pytest.mark.parametrize("edits_again", [False, True])
def test_restart_it_ends_with_the_restart(shop, edits_again):
    edit = shop.configure("web", mode="b")
    shop.run()
    assert shop.says(edit)[0] == "held" and shop.summary(edit).endswith("Restart it.")
    if edits_again:
        shop.configure("web", mode="b", note="Nobody reads this.")
    restart = shop.edit("web", restart=True)
    shop.run()
    assert shop.says(edit) == shop.says(restart) == ("effective", None)


@pytest.mark.parametrize("kind", ["ConfigMap", "ServiceAccount"])
def test_a_deletion_is_held_and_then_answers_for_the_bump_that_runs_into_it(shop, kind):
    deletion = shop.delete(kind, "web")
    shop.run()
    assert shop.says(deletion) == ("held", deletion)
    bump = shop.edit("web", "2")
    shop.run()
    assert shop.says(deletion) == shop.says(bump) == ("failed", deletion)
    assert shop.summary(deletion).startswith("Broke Deployment web: ")


@pytest.mark.parametrize("kind", ["ConfigMap", "ServiceAccount"])
def test_a_deletion_that_is_undone_before_any_harm_takes_effect(shop, kind):
    manifest, deletion = shop.get(kind, "web"), shop.delete(kind, "web")
    shop.run()
    shop.write(manifest)
    shop.run()
    assert shop.says(deletion) == ("effective", None)


@pytest.mark.parametrize("fault", ["ConfigMap", "ServiceAccount", "bad"])
def test_a_rollout_that_took_effect_is_not_blamed_when_its_pods_are_replaced(shop, fault):
    culprit = shop.configure("web", mode=fault) if fault == "bad" else shop.delete(fault, "web")
    shop.evict("web")
    shop.run()
    assert shop.says(shop.created["Deployment", "web"]) == ("effective", None)
    assert shop.says(culprit) == ("failed", culprit)
    assert shop.summary(culprit).startswith("Broke Deployment web: ")


def test_deleting_a_service_breaks_its_ingress(shop):
    spec = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
    status = {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}
    head = {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "front"}}
    ingress = shop.write(head | {"spec": spec, "status": status})
    shop.run()
    deletion = shop.delete("Service", "web")
    shop.run()
    assert (shop.says(ingress), shop.says(deletion)) == (("effective", None), ("failed", deletion))
    assert shop.summary(deletion).startswith("Broke Ingress front: ")


def test_an_edit_that_crashes_the_pods_after_a_restart_is_the_culprit(shop):
    edit = shop.configure("web", mode="bad")
    shop.run()
    restart = shop.edit("web", restart=True)
    shop.run()
    assert shop.says(edit) == shop.says(restart) == ("failed", edit)
    assert shop.summary(edit).startswith("Broke Deployment web: ")
    assert shop.says(shop.created["Deployment", "web"]) == ("effective", None)
    shop.configure("web", mode="a")
    shop.run()
    assert (shop.says(edit), shop.says(restart)) == (("failed", edit), ("effective", None))


@pytest.mark.parametrize("asked", [{"storageClassName": "fast"}, {"volumeName": "gone"}])
def test_a_claim_that_cannot_bind_is_put_on_the_stateful_set_that_made_it(shop, asked):
    templates = [{"metadata": {"name": "data"}, "spec": asked}]
    database = workloads.stateful_set("db", spec={"volumeClaimTemplates": templates})
    install = shop.write(database | {"status": {"observedGeneration": 1, "replicas": 1}})
    born = {"namespace": "shop", "creationTimestamp": at(shop.world.seconds)}
    owner = {"kind": "StatefulSet", "name": "db", "uid": shop.get("StatefulSet", "db")["metadata"]["uid"]}
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data-db-0"}}
    pod = workloads.bare_pod("db-0", pod={"volumes": [volume]}, labels={"app": "db"})
    pod["metadata"] |= born | {"ownerReferences": [owner | {"apiVersion": "apps/v1", "controller": True}]}
    refusal = {"reason": "Unschedulable", "message": "pod has unbound immediate PersistentVolumeClaims"}
    pod["status"] = {
        "phase": "Pending",
        "conditions": [{"type": "PodScheduled", "status": "False"} | refusal],
    }
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": born | {"name": "data-db-0"}}
    shop.world.apply(Resource(claim | {"spec": asked, "status": {"phase": "Pending"}}), Resource(pod))
    shop.run()
    assert shop.says(install) == ("failed", install)


def test_a_selector_is_told_only_the_labels_in_which_the_nearest_pods_differ(shop):
    shop.write(workloads.deployment("api", "1", labels={"tier": "back"}))
    typo = shop.write(workloads.service("api", {"app": "api", "tier": "bakc"}))
    shop.run()
    assert shop.summary(typo).endswith("The nearest labels are tier=back, on Deployment api.")


def findings(shop):
    return shop.world.engine.explain(shop.world.resources[DEPLOYMENT.named("shop", "web")]).findings


def test_a_crash_after_an_edit_and_a_bump_names_both_and_a_restart_tells_them_apart(shop):
    edit = shop.configure("web", mode="bad")
    shop.run()
    bump = shop.edit("web", "2")
    shop.run()
    (finding,) = findings(shop)
    assert shop.says(bump)[0] == "failed"
    assert finding.code == "untried-configuration" and "ConfigMap web" in finding.next_step
    rollback = shop.edit("web", "1")
    shop.run()
    restart = shop.edit("web", restart=True)
    shop.run()
    assert shop.says(edit) == shop.says(restart) == ("failed", edit)
    assert shop.says(rollback) == ("effective", None)


def test_a_missing_image_casts_no_doubt_on_an_edit_before_it(shop):
    shop.configure("web", mode="b")
    shop.edit("web", "missing")
    shop.run()
    assert not findings(shop)


def test_a_write_to_a_key_that_nobody_reads_points_to_the_edit_that_left_pods_behind(shop):
    edit, bystander = shop.configure("web", mode="b"), shop.configure("web", mode="b", note="Unread.")
    shop.run()
    assert (shop.says(edit)[0], shop.says(bystander)) == ("held", ("unverified", edit))


def test_an_edit_that_still_needs_action_counts_the_pods_that_are_behind_now(shop):
    shop.edit("web", replicas=2)
    shop.run()
    first = shop.configure("web", mode="b")
    shop.run()
    assert shop.summary(first).startswith("2 Pods of web still have")
    shop.edit("web", replicas=3)
    shop.run()
    back = shop.configure("web", mode="a")
    shop.run()
    assert shop.summary(first) == shop.summary(back) == "1 Pod of web still has the old mode. Restart it."

"""After a restore from backup: of etcd as a whole, or of objects under new uids."""

import re
import shutil

import pytest

from dashboard.history.storage import unpack
from dashboard.resources.diff.aspects import Aspect
from dashboard.sandbox import ControlPlane
from tests.deploy.helm import Release
from tests.greetings.helpers import config_map_path, published, settled
from tests.history.conftest import Database
from tests.support import CRD, assert_no_traceback, wait_for
from tests.support.kube import Kube
from tests.support.pages import detail, words

pytestmark = pytest.mark.slow

OPENSHIFT = ["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    plane = ControlPlane(tmp_path_factory.mktemp("plane"), crds=[CRD], apiserver_flags=OPENSHIFT)
    plane.start()
    try:
        kube = Kube(plane)
        kube.wait_served(CRD)
        yield kube
    finally:
        plane.kill()
        shutil.rmtree(plane.folder / "etcd")


def test_a_left_behind_config_map_serves_without_the_right_to_delete(cluster, start_dashboard):
    release, namespace = Release(cluster), cluster.create_namespace()
    release.install(crd={"install": False})
    kubeconfig = cluster.kubeconfig_for(release.token("controller"))
    controller = start_dashboard(kubeconfig, role="controller", lease_namespace=release.namespace)
    settled(cluster, namespace, "again", "old")
    path = config_map_path(namespace, "again")
    # The finalizer stands for a garbage collector that has not got round to it.
    old = cluster.patch(path, {"metadata": {"finalizers": ["example.com/hold"]}})
    cluster.delete_greeting(namespace, "again")
    new = cluster.create_greeting(namespace, "again", "new")
    cluster.wait_ready(namespace, "again")
    assert published(cluster, namespace, "again") == "new"
    assert cluster.get(path)["metadata"]["ownerReferences"] == old["metadata"]["ownerReferences"]

    cluster.patch(path, {"metadata": {"finalizers": None}})

    def owners():
        found = cluster.get(path)
        return found and [owner["uid"] for owner in found["metadata"]["ownerReferences"]]

    wait_for(lambda: owners() == [new["metadata"]["uid"]])
    assert_no_traceback(controller.log)


def test_reconciling_and_history_go_on_after_etcd_is_restored(cluster, postgres, start_dashboard, tmp_path):
    namespace = cluster.create_namespace()
    shared, alone = Database(tmp_path, postgres), Database(tmp_path)
    env = {"DASHBOARD_NAMESPACES": namespace, "DASHBOARD_SECRET_KEY": "k" * 50}
    replicas = [start_dashboard(cluster, role=role, env=shared.env | env) for role in ("all", "web")]
    absent = start_dashboard(cluster, role="web", env=alone.env | env)
    uids = {
        name: settled(cluster, namespace, name, "saved")["metadata"]["uid"] for name in ("edited", "returns")
    }

    def story(database, name):
        """The message of each spec change, and the deletions."""
        rows = database.revisions(uids[name], "r.aspects, r.restored, r.body")
        return [
            unpack(body).spec["message"] if aspects & Aspect.SPEC or restored else "deleted"
            for aspects, restored, body in rows
            if aspects & Aspect.SPEC or restored or not aspects
        ]

    def stories_are(**expected):
        def told():
            for database in (shared, alone):
                assert {name: story(database, name) for name in expected} == expected
            return True

        wait_for(told, timeout=60)

    cluster.plane.back_up_etcd(tmp_path / "backup")
    for _ in range(150):  # so that the restored cluster stays behind for the rest of the test
        cluster.create_namespace()
    lost = cluster.set_message(namespace, "edited", "lost")
    cluster.wait_ready(namespace, "edited")
    cluster.delete_greeting(namespace, "returns")
    uids["unsaved"] = settled(cluster, namespace, "unsaved", "lost")["metadata"]["uid"]
    stories_are(edited=["saved", "lost"], returns=["saved", "deleted"], unsaved=["lost"])
    absent.stop()

    cluster.plane.restore_etcd(tmp_path / "backup")
    absent.start()
    stories_are(
        edited=["saved", "lost", "saved"], returns=["saved", "deleted", "saved"], unsaved=["lost", "deleted"]
    )
    for message in ("first", "second"):
        edit = cluster.set_message(namespace, "edited", message)
        cluster.wait_ready(namespace, "edited")
    assert int(edit["metadata"]["resourceVersion"]) < int(lost["metadata"]["resourceVersion"])
    stories_are(edited=["saved", "lost", "saved", "first", "second"])
    session = replicas[0].session()
    session.post(f"{detail(namespace, 'returns')}act/", {"action": "pause"})
    told = "changed by admin.*Restored from a backup.*Deleted"
    wait_for(lambda: re.search(told, words(session.get(detail(namespace, "returns")).text)))
    for database in (shared, alone):
        assert database.run("SELECT name FROM history_subject WHERE deleted") == [("unsaved",)]
    for dashboard in (*replicas, absent):
        page = words(dashboard.session().get(detail(namespace, "edited")).text)
        assert re.search('"first" "second".*"saved" "first".*"lost" "saved".*"saved" "lost"', page)
        assert_no_traceback(dashboard.log)

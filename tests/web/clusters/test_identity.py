"""A cluster is known by its own identity, whatever its address."""

import contextlib

import pytest
import yaml

from tests.history.admin.pages import RESOURCES
from tests.notify.receivers import Webhook
from tests.support import assert_no_traceback, stays, wait_for
from tests.support.kube import core_path
from tests.support.pages import listed, words
from tests.support.people import VIEW, grant, rule
from tests.support.proxy import FaultProxy
from tests.support.timers import timers
from tests.support.workloads import config_map, create, deployment, path, service

pytestmark = pytest.mark.slow

MAPS = "/resources/configmaps/?namespace=default"
INGRESSES = "/apis/networking.k8s.io/v1/namespaces/default/ingresses"


def shown(dashboard):
    return [name for name in listed(dashboard.session().get(MAPS).text) if name != "kube-root-ca.crt"]


def test_history_and_news_follow_a_cluster_that_moves_and_not_one_that_takes_its_place(
    own_kube, start_dashboard, tmp_path
):
    def changes():
        return words(dashboard.session().get("/changes/").text)

    def as_reader():
        token = kube.service_account("default", "reader")
        who = "system:serviceaccount:default:reader"
        core = (rule(VIEW, each, "") for each in ("configmaps", "events", "services"))
        grant(kube, who, "default", *core, rule(VIEW, "ingresses", "networking.k8s.io"))
        wait_for(lambda: kube.request("GET", core_path("default", "configmaps"), token=token).ok)
        (tmp_path / "token").write_text(token)

    kube = own_kube
    with Webhook() as hook, Webhook() as blind_hook, contextlib.closing(FaultProxy(kube)) as proxy:
        env = timers(QUIET_SECONDS=0.3) | {
            "DASHBOARD_KINDS": "configmaps,deployments.apps",
            "DASHBOARD_NOTIFY": f"json://{hook.address}/all",
        }
        dashboard = start_dashboard(kube, role="web", env=env)
        wait_for(lambda: dashboard.sql("SELECT 1 FROM notify_receiver"))
        create(kube, "default", config_map("old"), deployment("web", spec={"paused": True}))
        kube.patch(path("default", "deployments", "web") + "/status", {"status": {"observedGeneration": 1}})
        wait_for(lambda: hook.taken)

        dashboard.env["KUBECONFIG"] = str(proxy.kubeconfig)
        dashboard.restart()
        wait_for(lambda: "default/web" in changes())
        wait_for(lambda: dashboard.sql("SELECT cluster FROM notify_receiver") == [(proxy.url,)])
        assert dashboard.sql("SELECT name FROM history_cluster") == [(proxy.url,)]
        assert dashboard.sql("SELECT told FROM notify_incident") == [(1,)]

        # This one may not read kube-system.
        as_reader()
        config = yaml.safe_load(proxy.kubeconfig.read_text())
        config["users"][0]["user"] = {"tokenFile": str(tmp_path / "token")}
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
        narrow = timers(QUIET_SECONDS=0.3) | {
            "DASHBOARD_KINDS": "configmaps,services,ingresses.networking.k8s.io",
            "DASHBOARD_NAMESPACES": "default",
            "DASHBOARD_NOTIFY": f"json://{blind_hook.address}/all",
            "DASHBOARD_GRACE_SECONDS": 1,
        }
        blind = start_dashboard(kube, kubeconfig=tmp_path / "kubeconfig", role="web", env=narrow)
        wait_for(lambda: shown(blind) == ["old"] and blind.sql("SELECT 1 FROM notify_receiver"))
        backend = {"defaultBackend": {"service": {"name": "shop", "port": {"number": 80}}}}
        kube.create(INGRESSES, {"metadata": {"name": "shop"}, "spec": backend})
        kube.patch(
            f"{INGRESSES}/shop/status", {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}}
        )
        wait_for(lambda: blind_hook.taken)

        proxy.refuse()
        version = int(kube.get(core_path("default", "configmaps"))["metadata"]["resourceVersion"])
        (tmp_path / "empty").mkdir()
        kube.plane.restore_etcd(tmp_path / "empty")
        wait_for(lambda: kube.get("/api/v1/namespaces/default"))
        create(
            kube,
            "default",
            config_map("new"),
            service("shop", {}, type="ExternalName", externalName="shop.test"),
        )
        as_reader()
        # Past the old cluster's version, the new one lets a watch resume without complaint.
        at = 0
        while at <= version + 20:
            written = kube.patch(core_path("default", "configmaps", "new"), {"data": {"at": str(at)}})
            at = int(written["metadata"]["resourceVersion"])
        # The new cluster's Service arrives while the old one's Ingress, which lacked it, is still in store.
        with proxy.hold(path=INGRESSES):
            proxy.recover()
            wait_for(lambda: shown(dashboard) == shown(blind) == ["new"], 60)
            wait_for(
                lambda: blind.sql("SELECT 1 FROM history_subject WHERE kind = 'services' AND name = 'shop'")
            )
            stays(lambda: len(blind_hook.taken) == 1, 3)
        wait_for(lambda: blind.sql("SELECT 1 FROM history_subject WHERE name = 'shop' AND deleted"))
        create(kube, "default", config_map("newer"))
        wait_for(lambda: "default/newer" in changes())
        assert "default/web" not in changes()
        stays(lambda: len(hook.taken) == len(blind_hook.taken) == 1, 2)
    assert not dashboard.sql("SELECT 1 FROM history_subject WHERE deleted")
    ((old,),) = dashboard.sql("SELECT id FROM history_subject WHERE name = 'web'")
    assert f"Cluster {proxy.url} (until " in words(dashboard.session().get(f"{RESOURCES}{old}/change/").text)
    assert_no_traceback(dashboard.log + blind.log)

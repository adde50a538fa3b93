"""A real Prometheus scrapes real processes, and each alert fires on its fault and on no other."""

import re
import sqlite3
from contextlib import closing

import pytest
import requests
import yaml

from dashboard.sandbox import fetch
from dashboard.sandbox.processes import Port, ProcessGroup
from tests.support import ROOT, wait_for
from tests.support.dashboard import Session
from tests.support.kube import core_path

pytestmark = pytest.mark.slow

ALERTS = ROOT / "deploy/chart/files/alerts.yaml"
[GROUP] = yaml.safe_load(ALERTS.read_text())["groups"]


class Prometheus:
    """Loads the rules as they are, and beside them a copy that fires without waiting."""

    def __init__(self, folder, group, port, scrapers):
        hasty = [rule | {"for": "0s"} for rule in GROUP["rules"]]
        (folder / "hasty.yaml").write_text(yaml.safe_dump({"groups": [{"name": "hasty", "rules": hasty}]}))
        targets = {"targets": [each.address for each in scrapers], "labels": {"namespace": "dashboard"}}
        settings = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "250ms"},
            "rule_files": [str(ALERTS), str(folder / "hasty.yaml")],
            "scrape_configs": [{"job_name": "dashboard", "static_configs": [targets]}],
        }
        (folder / "prometheus.yaml").write_text(yaml.safe_dump(settings))
        command = [
            fetch("prometheus") / "prometheus",
            f"--config.file={folder / 'prometheus.yaml'}",
            f"--storage.tsdb.path={folder / 'tsdb'}",
            f"--web.listen-address=127.0.0.1:{port.number}",
        ]
        self._log = folder / "prometheus.log"
        self._process = group.spawn(command, self._log)
        self._session = Session(f"http://127.0.0.1:{port.number}")

    def firing(self):
        """The summaries of each alert that fires, by its short name."""
        if self._process.poll() is not None:
            pytest.fail(self._log.read_text())
        try:
            response = self._session.get("/api/v1/rules")
        except requests.ConnectionError:
            raise AssertionError("Prometheus is not listening") from None
        assert response.ok
        groups = {group["name"]: group["rules"] for group in response.json()["data"]["groups"]}
        assert [rule["health"] for rule in groups.get("hasty", [])] == ["ok"] * len(GROUP["rules"])
        return {
            rule["name"].removeprefix("GreetingsDashboard"): sorted(
                alert["annotations"]["summary"] for alert in rule["alerts"]
            )
            for rule in groups["hasty"]
            if rule["alerts"]
        }

    def wait_for_only(self, *names):
        def only():
            firing = self.firing()
            assert set(firing) == set(names), firing
            return [firing]

        return wait_for(only, timeout=60)[0]


def test_each_alert_fires_on_its_fault_and_ends_with_it(
    kube, namespace, proxy, start_dashboard, new_scraper, tmp_path
):
    of_web, of_controller = new_scraper(), new_scraper()
    env = {
        "DASHBOARD_NAMESPACES": namespace,
        "DASHBOARD_KINDS": "greetings.k8s.test.io,deployments.apps,absent.example.com",
        "DASHBOARD_HISTORY_BUFFER_MB": 1,
    }
    with closing(ProcessGroup()) as group, closing(Port()) as port:
        prometheus = Prometheus(tmp_path, group, port, [of_web, of_controller])
        prometheus.wait_for_only("Down")

        # The pages alone can tell that no controller runs. A kind that is not installed is no fault.
        web = start_dashboard(proxy, role="web", env=env | of_web.env)
        assert prometheus.wait_for_only("NoLeader") == {
            "NoLeader": ["Nobody holds the Lease greetings-controller."]
        }
        assert of_web("greetings_dashboard_watches", kind="absent.example.com", phase="Missing")
        start_dashboard(role="controller", lease_namespace=web.lease_namespace, env=env | of_controller.env)
        prometheus.wait_for_only()
        assert of_web("workqueue_depth") is None and of_controller("workqueue_depth") == 0
        assert of_controller("greetings_dashboard_objects") is None

        kube.create(core_path(namespace, "configmaps"), {"metadata": {"name": "greeting-blocked"}})
        kube.create_greeting(namespace, "blocked")
        deployment = stall_a_deployment(kube, namespace)
        summaries = [
            f"1 of {kind} in {namespace} stalled or failed."
            for kind in ("deployments.apps", "greetings.k8s.test.io")
        ]
        wait_for(lambda: prometheus.firing() == {"ObjectsStalled": summaries})
        kube.delete(deployment)
        kube.delete_greeting(namespace, "blocked")
        prometheus.wait_for_only()

        proxy.refuse()
        assert all(of_web.address in each for each in prometheus.wait_for_only("WatchStale")["WatchStale"])
        proxy.recover()
        prometheus.wait_for_only()

        with closing(sqlite3.connect(web.data_dir / "db.sqlite3", timeout=30)) as database:
            database.execute("BEGIN EXCLUSIVE")
            kube.create_greeting(namespace, "big")
            prometheus.wait_for_only("HistoryNotWritten")
            for letter in "abcdef":
                kube.set_message(namespace, "big", letter * 300_000)
            prometheus.wait_for_only("HistoryNotWritten", "HistoryGap")
        prometheus.wait_for_only("HistoryGap")


def stall_a_deployment(kube, namespace):
    labels, path = {"app": "stuck"}, f"/apis/apps/v1/namespaces/{namespace}/deployments"
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app"}]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    kube.create(path, {"metadata": {"name": "stuck"}, "spec": spec})
    condition = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
    kube.patch(f"{path}/stuck/status", {"status": {"observedGeneration": 1, "conditions": [condition]}})
    return f"{path}/stuck"


@pytest.mark.parametrize("rule", GROUP["rules"], ids=lambda rule: rule["alert"])
def test_each_alert_leads_to_its_runbook_section(rule):
    page, anchor = rule["annotations"]["runbook"].split("#")
    assert anchor == rule["alert"].lower()
    assert re.search(rf"^### {rule['alert']}\n\n\w", (ROOT / page).read_text(), re.MULTILINE)

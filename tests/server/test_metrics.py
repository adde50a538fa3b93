"""Metrics follow what happens, on a port of their own."""

import re
import socket
from collections import Counter

import psutil

from dashboard.resources.health import State
from dashboard.server.metrics.pages import MAX_NAMESPACES, most_failed
from tests.support import ROOT, assert_no_traceback, wait_for
from tests.support.dashboard import environment, manage
from tests.support.kube import core_path
from tests.support.pages import detail

KIND = "greetings.k8s.test.io"
CONTROLLER = "greetings-controller"


def test_metrics_follow_reconciles_health_sockets_and_watches(
    kube, namespace, proxy, start_dashboard, new_scraper
):
    metric = new_scraper()
    dashboard = start_dashboard(proxy, env=metric.env | {"DASHBOARD_NAMESPACES": namespace})
    wait_for(lambda: metric("leader_election_master_status", name=CONTROLLER) == 1)
    assert metric("greetings_dashboard_info", role="all") == 1
    assert metric("controller_runtime_reconcile_total", controller=CONTROLLER, result="success") == 0
    assert metric("greetings_dashboard_time_to_ready_seconds_count", kind=KIND) == 0

    kube.create_greeting(namespace, "fine")
    wait_for(lambda: metric("greetings_dashboard_objects", kind=KIND, health="Ready") == 1)
    wait_for(lambda: metric("controller_runtime_reconcile_total", result="success"))
    assert metric("controller_runtime_reconcile_time_seconds_sum") > 0
    assert metric("greetings_dashboard_time_to_ready_seconds_count", kind=KIND) == 1
    assert metric("controller_runtime_reconcile_errors_total") == 0

    # With every worker held up, the rest wait in the queue.
    workers = int(metric("controller_runtime_max_concurrent_reconciles"))
    with proxy.hold(method="POST", path="configmaps"):
        for number in range(workers + 3):
            kube.create_greeting(namespace, f"queued-{number}")
        wait_for(
            lambda: (metric("controller_runtime_active_workers"), metric("workqueue_depth")) == (workers, 3)
        )
    wait_for(lambda: metric("greetings_dashboard_objects", health="Ready") == workers + 4)
    assert metric("workqueue_depth", name=CONTROLLER) == 0

    proxy.answer(500, method="PATCH", path="/status")
    kube.set_message(namespace, "fine", "Again")
    wait_for(lambda: metric("controller_runtime_reconcile_errors_total") == 1)
    assert metric("workqueue_retries_total") >= 1

    kube.create(core_path(namespace, "configmaps"), {"metadata": {"name": "greeting-blocked"}})
    kube.create_greeting(namespace, "blocked")
    wait_for(lambda: metric("greetings_dashboard_failed_objects", kind=KIND, object_namespace=namespace) == 1)
    assert metric("greetings_dashboard_objects", health="Failed") == 1

    with dashboard.socket(detail(namespace, "fine")):
        wait_for(lambda: metric("greetings_dashboard_sockets") == 1)
    wait_for(lambda: metric("greetings_dashboard_sockets") == 0)

    proxy.cut()
    for resource in (KIND, "events", "configmaps"):
        labels = {"kind": KIND, "resource": resource}
        wait_for(lambda labels=labels: metric("greetings_dashboard_watch_restarts_total", **labels))
    wait_for(lambda: metric("greetings_dashboard_watches", phase="Live") == 3)

    # Neither port serves what belongs to the other.
    assert dashboard.session().get("/metrics").status_code == 404
    assert metric.get("/").status_code == 404

    # The manual and the alert rules name what is exported.
    exported = {
        family.name + ("_total" if family.type == "counter" else "")
        for family in metric.families()
        if not family.name.startswith("process_")
    }
    manual = (ROOT / "docs/operate/operations.md").read_text().split("## Metrics")[1].split("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)`", manual, re.MULTILINE)) == exported
    rules = (ROOT / "deploy/chart/files/alerts.yaml").read_text()
    assert set(re.findall(r"greetings_dashboard_\w+", rules)) <= exported

    assert dashboard.stop() == 0
    assert_no_traceback(dashboard.log)


def test_failures_everywhere_make_a_bounded_and_steady_set_of_series():
    counts = {f"team-{number}": Counter({State.FAILED: 1}) for number in range(1000)}
    counts |= {"a-worst": Counter({State.FAILED: 2}), "well": Counter({State.READY: 9, State.FAILED: 0})}
    chosen = most_failed(counts)
    assert len(chosen) == MAX_NAMESPACES and chosen[0] == (2, "a-worst")
    assert most_failed(dict(reversed(counts.items()))) == chosen
    assert most_failed({"well": counts["well"]}) == []


def test_without_the_setting_only_the_pages_port_is_open(start_dashboard):
    dashboard = start_dashboard(role="controller")
    sockets = psutil.Process(dashboard.process.pid).net_connections()
    assert {each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN} == {dashboard.port}


def test_a_busy_port_gets_one_sentence(kube, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        env = environment(
            KUBECONFIG=kube.kubeconfig,
            DASHBOARD_DATA_DIR=tmp_path,
            DASHBOARD_METRICS_BIND=f"127.0.0.1:{port}",
        )
        result = manage("serve", "--bind", "127.0.0.1:0", env=env, check=False)
    assert result.returncode == 1
    assert re.fullmatch(f"DASHBOARD_METRICS_BIND: port {port} is busy.*\n", result.stderr)

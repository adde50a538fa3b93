"""Which commands start the background watch, and what they say."""

import contextlib
import http.client
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from dashboard import __version__
from dashboard.sandbox.processes import Port, ProcessGroup
from tests.support import ROOT, assert_no_traceback, stays, wait_for
from tests.support.dashboard import MANAGE, environment, manage
from tests.support.pages import detail


def test_a_first_start_names_the_cluster_and_the_way_in(kube, start_dashboard):
    dashboard = start_dashboard(database=None, cold=True)
    assert f"Using context {kube.plane.name}, server {kube.url}" in dashboard.log
    wait_for(lambda: "manage.py signinlink admin --superuser" in dashboard.log)
    assert dashboard.manage("signinlink", "admin", "--superuser").stdout.startswith(dashboard.url)
    for private in ("secret-key", "db.sqlite3"):
        assert (dashboard.data_dir / private).stat().st_mode & 0o777 == 0o600
    assert "URLconf" not in dashboard.session().get("/nowhere/").text, "DEBUG is off"
    assert dashboard.stop() == 0
    assert_no_traceback(dashboard.log)


def test_a_stop_lets_saves_finish_and_hands_the_lease_over_meanwhile(kube, proxy, namespace, start_dashboard):
    for name in ("answered", "left"):
        kube.create_greeting(namespace, name)
    dashboard = start_dashboard(proxy)
    for name in ("answered", "left"):
        kube.wait_ready(namespace, name)
    lease = f"/apis/coordination.k8s.io/v1/namespaces/{dashboard.lease_namespace}/leases/greetings-controller"
    idle = dashboard.session()
    idle.get("/")

    with ThreadPoolExecutor() as pool, dashboard.socket(detail(namespace, "left")) as page:
        with proxy.hold(method="PATCH", path="greetings/left") as orphaned:
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", dashboard.port)) as leaving:
                headers = {
                    "Cookie": "; ".join(f"{name}={value}" for name, value in idle.cookies.items()),
                    "X-CSRFToken": idle._csrf_token(),
                    "Content-Type": "application/x-www-form-urlencoded",
                }
                leaving.request("POST", f"{detail(namespace, 'left')}act/", "action=pause", headers)
                wait_for(lambda: orphaned.hits)
            with proxy.hold(method="PATCH", path="greetings/answered") as held:
                pausing = pool.submit(
                    dashboard.session().post,
                    f"{detail(namespace, 'answered')}act/",
                    {"action": "pause"},
                    allow_redirects=False,
                )
                wait_for(lambda: held.hits)
                dashboard.process.terminate()
                wait_for(lambda: not kube.get(lease)["spec"]["holderIdentity"])
                wait_for(lambda: page.receive() == "")
                assert dashboard.probe("/healthz") is None
            assert pausing.result().is_redirect
            stays(lambda: dashboard.process.poll() is None, 0.3)
        assert dashboard.process.wait(60) == 0
    assert dashboard.sql("SELECT result FROM history_auditentry WHERE action = 'patch'") == [("done",)] * 2
    assert "have not finished" not in dashboard.log
    assert_no_traceback(dashboard.log)


def test_a_request_that_is_cut_off_by_a_second_signal_is_no_error(kube, proxy, namespace, start_dashboard):
    kube.create_greeting(namespace, "a")
    dashboard = start_dashboard(proxy, role="web")
    with ThreadPoolExecutor() as pool, proxy.hold(method="PATCH") as held:
        pausing = pool.submit(dashboard.session().post, f"{detail(namespace, 'a')}act/", {"action": "pause"})
        wait_for(lambda: held.hits)
        dashboard.process.terminate()
        wait_for(lambda: dashboard.probe("/healthz") is None)
        assert dashboard.stop() == 0
        assert isinstance(pausing.exception(), requests.ConnectionError)
    assert_no_traceback(dashboard.log)


@pytest.mark.parametrize(
    "command",
    [
        [*MANAGE, "runserver", "--noreload"],
        [str(Path(sys.executable).with_name("daphne")), "dashboard.asgi:application", "--port"],
    ],
    ids=["runserver", "daphne"],
)
def test_other_servers_start_the_watch_too(kube, namespace, tmp_path, command):
    env = environment(
        KUBECONFIG=kube.kubeconfig, DASHBOARD_DATA_DIR=tmp_path, DASHBOARD_LEASE_NAMESPACE=namespace
    )
    kube.create_greeting(namespace, "answered")
    with contextlib.closing(Port()) as port, contextlib.closing(ProcessGroup()) as group:
        group.spawn([*command, str(port.number)], tmp_path / "log", env=env, cwd=ROOT)
        assert kube.wait_ready(namespace, "answered", timeout=60)


def test_the_version_is_the_dashboards_and_a_bare_python_is_told_what_to_do():
    assert manage("--version", env=environment(), cold=True).stdout == f"{__version__}\n"
    bare = subprocess.run([MANAGE[0], "-S", MANAGE[1], "serve"], capture_output=True, text=True)
    assert (bare.returncode, bare.stderr.count("\n")) == (1, 1) and "make setup" in bare.stderr


def test_other_commands_leave_the_cluster_alone(proxy, tmp_path):
    env = environment(KUBECONFIG=proxy.kubeconfig, DASHBOARD_DATA_DIR=tmp_path)
    manage("migrate", env=env)
    manage("shell", "-c", "import time; time.sleep(0.5)", env=env, cold=True)
    assert proxy.requests == []


def test_a_busy_port_a_missing_kubeconfig_and_a_bad_setting_get_one_sentence(tmp_path):
    def failure(bind="127.0.0.1:0", **variables):
        env = environment(KUBECONFIG=tmp_path / "none", DASHBOARD_DATA_DIR=tmp_path, **variables)
        result = manage("serve", "--bind", bind, env=env, check=False)
        assert result.returncode == 1
        (line,) = result.stderr.splitlines()
        return line

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is busy" in failure(f"127.0.0.1:{taken.getsockname()[1]}")
    assert "There is no kubeconfig" in failure()
    assert failure(DASHBOARD_NAMESPACES="Team A").startswith("DASHBOARD_NAMESPACES: 'Team A' is not")


def test_a_folder_without_a_database_gets_one_sentence(tmp_path):
    result = manage("purgehistory", "pods", env=environment(DASHBOARD_DATA_DIR=tmp_path), check=False)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "Set DASHBOARD_DATA_DIR" in line

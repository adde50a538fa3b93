"""`make run` is `manage.py demo`: a cluster, samples and a way in, from nothing."""

import json
import re
import signal
import socket
import sqlite3
import subprocess
from contextlib import closing

import psutil
import psycopg
import pytest

from dashboard.sandbox.processes import Port, ProcessGroup
from tests.support import ROOT, assert_no_traceback, wait_for
from tests.support.dashboard import MANAGE, Session, environment, manage
from tests.support.processes import living

pytestmark = [pytest.mark.slow, pytest.mark.server]

FOREIGN_KUBECONFIG = "this is the user's own kubeconfig: not to be read or written"


class Demo:
    def __init__(self, folder, group, port):
        self.folder, self.group = folder, group
        self.bind = f"127.0.0.1:{port.number}"
        self.log = folder / "demo.log"
        self.data = folder / "it's data"
        (folder / "kubeconfig").write_text(FOREIGN_KUBECONFIG)
        self.env = environment(
            DASHBOARD_DATA_DIR=self.data,
            DASHBOARD_CLUSTER="production",
            DASHBOARD_CONTEXTS="theirs",
            KUBECONFIG=folder / "kubeconfig",
            KUBERNETES_SERVICE_HOST="127.0.0.1",
            KUBERNETES_SERVICE_PORT=port.number,
            PYTHONUNBUFFERED=None,
        )

    def spawn(self, *flags):
        self.log.unlink(missing_ok=True)
        self.process = self.group.spawn(
            [*MANAGE, "demo", "--bind", self.bind, *flags], self.log, env=self.env, cwd=ROOT
        )

    def start(self, *flags):
        self.spawn(*flags)
        wait_for(lambda: "Ctrl-C" in self.log.read_text() or self.process.poll() is not None, timeout=150)
        output = self.log.read_text()
        assert self.process.poll() is None, output
        [self.link] = re.findall(r"^ +(http://\S+)$", output, re.MULTILINE)
        self.exports = "\n".join(re.findall(r"^ +(export .*)$", output, re.MULTILINE))

    def shell(self, command):
        """Runs a command as someone would who has pasted the printed lines."""
        script = f"{self.exports}\n{command}"
        env = self.env | {"KUBECACHEDIR": str(self.folder / "cache")}
        return subprocess.check_output(["sh", "-ec", script], env=env, text=True)

    def greetings(self):
        return json.loads(self.shell("kubectl get grt -A -o json"))["items"]

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop_with(self, number):
        children = self.children()
        self.process.send_signal(number)
        assert self.process.wait(60) == 0, self.log.read_text()
        assert living(children) == []
        assert_no_traceback(self.log.read_text())


@pytest.fixture
def demo(tmp_path):
    with closing(ProcessGroup()) as group, closing(Port()) as port:
        yield Demo(tmp_path, group, port)


def names(greetings):
    return [(greeting["metadata"]["namespace"], greeting["metadata"]["name"]) for greeting in greetings]


def test_a_demo_from_its_first_start_through_ctrl_c_kill_9_and_sigterm(demo):
    demo.start()

    # The link signs in once.
    browser, latecomer = Session(f"http://{demo.bind}"), Session(f"http://{demo.bind}")
    assert browser.get(demo.link, allow_redirects=False).is_redirect
    latecomer.get(demo.link)
    assert browser.get("/", allow_redirects=False).status_code == 200
    assert latecomer.get("/", allow_redirects=False).status_code == 302

    # A dozen samples in three namespaces, of which two really fail.
    samples = wait_for(lambda: all("status" in each for each in demo.greetings()) and demo.greetings())
    assert len(samples) == 12
    assert len({namespace for namespace, _ in names(samples)}) == 3
    failing = [json.dumps(each["status"]) for each in samples if not each["status"]["ready"]]
    assert sorted("exceeded quota" in status for status in failing) == [False, True]

    # The shop has its two failures, and the terminal and the pages say that nothing really runs.
    def shop():
        rows = [line.split() for line in demo.shell("kubectl get pods -n team-a --no-headers").splitlines()]
        return sorted(f"{name.split('-')[0]} {state}" for name, _, state, *_ in rows)

    failed = ["checkout OOMKilled", *["checkout Running"] * 2, "import Error"]
    expected = [*failed, "migrate Completed", *["storefront Running"] * 2]
    wait_for(lambda: [each.replace("CrashLoopBackOff", "OOMKilled") for each in shop()] == expected)
    assert "GREETING=Hi there!" in demo.shell("kubectl logs -n team-a deployment/storefront")
    editor = browser.get("/resources/deployments.apps/team-a/storefront/edit/")
    assert editor.status_code == 200
    for text in (demo.log.read_text(), editor.text, browser.get("/admin/").text, latecomer.get("/").text):
        assert "node is simulated: no container runs" in text

    # The user's own cluster and data are left alone.
    assert (demo.folder / "kubeconfig").read_text() == FOREIGN_KUBECONFIG
    assert [path.name for path in demo.data.iterdir()] == ["demo"]

    second = manage("demo", "--bind", "127.0.0.1:0", env=demo.env, check=False)
    assert second.returncode == 1
    assert re.fullmatch(r".*already running.*\n", second.stderr)

    # Data survives, and samples come only once.
    (namespace, name), *others = names(samples)
    demo.shell(f"kubectl delete grt -n {namespace} {name}")
    demo.shell("kubectl delete ingress -n team-a shop --as kim --as-group system:masters")

    def deleters():
        found = browser.get("/api/v1/changes/?kind=ingresses.networking.k8s.io&writer=kim").json()
        return [change["people"] for change in found["items"]]

    wait_for(lambda: deleters() == [["kim"]])
    demo.stop_with(signal.SIGINT)
    demo.start()
    assert names(demo.greetings()) == others
    assert demo.shell("kubectl get ingress -A -o name") == ""
    assert browser.get("/", allow_redirects=False).status_code == 200

    children = demo.children()
    demo.process.kill()
    wait_for(lambda: not living(children))
    with closing(sqlite3.connect(demo.data / "demo" / "db.sqlite3")) as database, database:
        assert database.execute("SELECT name, demo FROM history_cluster").fetchall() == [("demo", True)]
        database.execute("UPDATE access_user SET is_active = false")
    demo.start()
    assert names(demo.greetings()) == others
    assert latecomer.get(demo.link).url == f"http://{demo.bind}/", "a deactivated admin is no dead end"
    demo.stop_with(signal.SIGTERM)


def test_it_opens_the_database_of_an_earlier_demo_and_no_other(demo, postgres):
    url = demo.env["DATABASE_URL"] = postgres.create_database()
    with psycopg.connect(url, autocommit=True) as database:
        database.execute((ROOT / "tests/history/released/0.1.postgresql.sql").read_text())

    def sql(statement):
        with psycopg.connect(url) as database:
            cursor = database.execute(statement)
            return cursor.description and cursor.fetchall()

    def is_refused():
        counts = "SELECT (SELECT count(*) FROM django_migrations), (SELECT count(*) FROM access_signinlink)"
        before, result = sql(counts), manage("demo", "--bind", "127.0.0.1:0", env=demo.env, check=False)
        assert re.fullmatch(r".*no demo made.*Unset DATABASE_URL.*\n", result.stderr)
        return result.returncode == 1 and sql(counts) == before

    assert is_refused()
    sql("UPDATE history_cluster SET name = 'demo'")
    assert is_refused(), "a real cluster may have that name"

    sql("UPDATE history_subject SET namespace = 'team-b', name = 'banner'")
    demo.start()
    assert Session(f"http://{demo.bind}").get(demo.link).url == f"http://{demo.bind}/"
    assert sql("SELECT name, demo FROM history_cluster") == [("demo", True)]
    demo.stop_with(signal.SIGTERM)

    sql("INSERT INTO history_cluster (name) VALUES ('production')")
    assert is_refused()


def test_a_signal_during_the_start_leaves_nothing_behind(demo):
    demo.spawn()
    apiserver_log = demo.data / "demo" / "cluster" / "kube-apiserver.log"
    wait_for(lambda: apiserver_log.exists() or demo.process.poll() is not None, timeout=150)
    demo.stop_with(signal.SIGTERM)


def test_a_busy_port_is_one_sentence_before_anything_starts(demo):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = manage("demo", "--bind", f"127.0.0.1:{port}", env=demo.env, check=False)
    assert result.returncode == 1
    assert re.fullmatch(rf".*{port}.*\n", result.stderr)
    assert not (demo.data / "demo" / "cluster").exists()


def test_a_second_cluster_has_differences_to_compare_and_a_controller_of_its_own(demo):
    demo.start("--clusters", "2")
    browser = Session(f"http://{demo.bind}")
    browser.get(demo.link)
    matches = {"differs", "left", "right"}
    wait_for(lambda: set(re.findall(r'data-match="(\w+)"', browser.get("/compare/").text)) == matches)
    page = "/clusters/production/resources/greetings.k8s.test.io/team-a/summer-sale/"
    wait_for(lambda: 'data-verdict="effective"' in browser.get(page).text)
    assert "summer-sale" in demo.shell("kubectl get grt -A --context production")
    assert "summer-sale" not in demo.shell("kubectl get grt -A")
    demo.stop_with(signal.SIGINT)

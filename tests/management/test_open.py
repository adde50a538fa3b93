"""`open`, on kubeconfigs and data folders of the tests' own."""

import contextlib
import json
import re
import shutil
import sqlite3

import pytest
import yaml
from playwright.sync_api import expect

from dashboard.sandbox.processes import terminate
from tests.support import ROOT, forking, wait_for
from tests.support.clusters import merged_kubeconfig
from tests.support.dashboard import Session, environment, manage
from tests.support.kube import core_path
from tests.support.pages import words
from tests.support.people import VIEW, grant, rule
from tests.support.timers import timers
from tests.web.editing.forms import Import


class Opened:
    def __init__(self, process, log):
        self.process, self._log = process, log
        wait_for(lambda: process.poll() is not None or "Ctrl-C" in self.log, timeout=90)
        assert process.poll() is None, self.log
        self.link, self.url = re.search(r"((http://127\.0\.0\.1:\d+)/accounts/link/\S+)", self.log).groups()
        self.session = Session(self.url)

    @property
    def log(self):
        return self._log.read_text()

    def sign_in(self):
        assert self.session.get(self.link).url == f"{self.url}/"
        return self

    def page(self, path, *wanted):
        """The words of the page, once it has all of these."""

        def read():
            text = words(self.session.get(path).text)
            assert all(each in text for each in wanted), text
            return text

        return wait_for(read)

    def kinds(self):
        return set(re.findall(r'href="/resources/([^/"]+)/"', self.session.get("/access/").text))


@pytest.fixture
def data(tmp_path, migrated_database):
    (tmp_path / "data" / "open").mkdir(parents=True)
    shutil.copy(migrated_database, tmp_path / "data" / "open" / "db.sqlite3")
    return tmp_path / "data"


@pytest.fixture
def run_open(tmp_path, data):
    with contextlib.ExitStack() as cleanup:
        logs = []

        def run(kubeconfig, *arguments, **variables):
            logs.append(log := tmp_path / f"open-{len(logs)}.log")
            env = environment(DASHBOARD_DATA_DIR=data, KUBECONFIG=tmp_path / "none", **variables)
            quiet = [] if "BROWSER" in variables else ["--no-browser"]
            command = [str(ROOT / "manage.py"), "open", "--kubeconfig", str(kubeconfig), *quiet, *arguments]
            process = forking.spawn(command, log, env=env, cwd=tmp_path)
            cleanup.callback(process.close)
            return Opened(process, log)

        yield run
        assert not [text for log in logs if "Traceback" in (text := log.read_text())]


def config_map(kube, namespace, name):
    kube.create(core_path(namespace, "configmaps"), {"metadata": {"name": name}, "data": {"mode": "a"}})


def recorded(data, namespace):
    """The names in history that are no grants of rights, by the name of their cluster there."""
    query = (
        "SELECT cluster.name, group_concat(subject.name) FROM history_subject subject "
        "JOIN history_cluster cluster ON cluster.id = cluster_id "
        "WHERE namespace = ? AND kind NOT LIKE 'role%' GROUP BY 1"
    )
    with contextlib.closing(sqlite3.connect(data / "open" / "db.sqlite3", timeout=30)) as database:
        return {name: set(names.split(",")) for name, names in database.execute(query, [namespace])}


def test_a_single_role_is_enough_and_rights_are_followed(kube, namespace, proxy, run_open):
    named, closed, account = (
        kube.create_namespace(),
        kube.create_namespace(),
        f"system:serviceaccount:{namespace}:dev",
    )
    token = kube.service_account(namespace, "dev")
    rules = [rule(VIEW, "configmaps", ""), rule(VIEW, "deployments", "apps"), rule(VIEW, "endpoints", "")]
    binding = grant(kube, account, namespace, *rules)
    grant(kube, account, named, rule(["list"], "configmaps", ""))
    for place, name in {namespace: "in-context", named: "only-listed", closed: "not-mine"}.items():
        config_map(kube, place, name)
    kubeconfig, mark = kube.kubeconfig_for(token, proxy.url, namespace), kube.mark()
    quick = timers(REVIEW_SECONDS=1, DISCOVER_EVERY=0.5)
    opened = run_open(kubeconfig, "-n", named, "-n", closed, "--edit", **quick).sign_in()

    assert "not-mine" not in opened.page("/resources/configmaps/", "in-context", "only-listed")
    assert "Loading" not in opened.page("/", "Nothing is failing")
    assert opened.kinds() == {"configmaps", "deployments.apps", "endpoints"}
    opened.page("/access/", account)
    opened.page("/resources/pods/", "You lack the verb “list” on pods")
    opened.page(f"/resources/configmaps/?namespace={closed}", "You lack the verb")
    opened.page("/resources/configmaps/?namespace=other", "start open with -n other")
    opened.page(f"/resources/configmaps/{namespace}/in-context/", "You lack the verb “patch”")
    for path in ("/changes/", "/activity/", "/system/", "/admin/", "/resources/endpoints/", "/compare/"):
        assert opened.session.get(path).status_code == 200, path
    assert "/import/" not in opened.session.get("/").text
    assert "WARNING" not in opened.log  # nothing was tried that the cluster refuses
    assert not proxy.seen(path=named, watch=True)
    posted = {each.path.rpartition("/")[2] for each in proxy.seen(method="POST")}
    assert posted == {"selfsubjectreviews", "selfsubjectaccessreviews", "selfsubjectrulesreviews"}
    assert not [each for each in kube.writes(since=mark) if not each["resource"].startswith("selfsubject")]

    grant(kube, account, closed, rule(VIEW, "configmaps", ""))
    kube.delete(binding)
    wait_for(lambda: opened.kinds() == {"configmaps"})
    assert "in-context" not in opened.page("/resources/configmaps/", "not-mine", "only-listed")


def test_the_admin_cannot_lock_its_one_person_out(kube, data, run_open):
    first = run_open(kube.kubeconfig).sign_in()
    assert "successfully" in first.session.post("/admin/access/user/1/change/", {}).text
    first.page("/admin/access/user/", "Users")
    with contextlib.closing(sqlite3.connect(data / "open" / "db.sqlite3", timeout=30)) as database, database:
        database.execute("UPDATE access_user SET is_active = false, is_superuser = false")
    run_open(kube.kubeconfig).sign_in().page("/access/", "from your kubeconfig")


def test_other_kinds_cost_nothing_until_opened_and_the_overview_shows_progress(
    kube, namespace, proxy, run_open, open_page
):
    kube.create(
        core_path(namespace, "podtemplates"),
        {"metadata": {"name": "modest"}, "template": {"spec": {"containers": [{"name": "a", "image": "a"}]}}},
    )
    kube.create_greeting(namespace, "unanswered")
    for number in range(40):  # more than a first page holds
        config_map(kube, namespace, f"paged-{number}")
    with proxy.hold(path="/api/v1/pods"):
        opened = run_open(proxy.kubeconfig).sign_in()
        page = open_page(opened, session=opened.session)
        expect(page.locator("#problems")).to_contain_text(re.compile("25 of 26 kinds.*come: Pods", re.S))
    expect(page.locator("#problems .notice")).to_have_count(0)

    assert (
        len(set(re.findall(r"paged-\d+", opened.page(f"/resources/configmaps/?namespace={namespace}")))) == 40
    )
    assert {"podtemplates", "nodes", "pods", "secrets"} <= opened.kinds()
    assert "events" not in opened.kinds()
    assert not proxy.seen(path="podtemplates") + proxy.seen(path="nodes") + proxy.seen(path="leases")
    page.goto("/jump/?q=podtemplates&go=1")
    expect(page.get_by_role("link", name="modest")).to_be_visible()
    owner = kube.create(core_path(namespace, "endpoints"), {"metadata": {"name": "owner"}})
    reference = {"apiVersion": "v1", "kind": "Endpoints", "name": "owner", "uid": owner["metadata"]["uid"]}
    owned = {"metadata": {"name": "owned", "ownerReferences": [reference]}}
    kube.create(core_path(namespace, "configmaps"), owned)
    link = f'href="/resources/endpoints/{namespace}/owner/"'
    wait_for(lambda: link in opened.session.get(f"/resources/configmaps/{namespace}/owned/").text)
    wait_for(lambda: opened.session.get("/api/v1/resources/persistentvolumes/").ok)
    opened.page("/resources/node/", "Did you mean nodes?")
    assert "status" not in kube.greeting(namespace, "unanswered")  # no controller runs


def test_two_at_once_share_a_browser_and_only_the_one_with_edit_writes(
    kube, namespace, data, run_open, open_page
):
    account = f"system:serviceaccount:{namespace}:dev"
    token = kube.service_account(namespace, "dev")
    grant(kube, account, namespace, rule([*VIEW, "patch"], "configmaps", ""))
    config_map(kube, namespace, "settings")
    kube.create_greeting(namespace, "for-admins")
    of_serve = {"DATABASE_URL": "not-an-address", "DASHBOARD_EDITABLE_KINDS": "configmaps"}
    reading = run_open(kube.kubeconfig, "-n", namespace, **of_serve)
    editing = run_open(kube.kubeconfig_for(token, namespace=namespace), "--edit")

    stranger = Session(reading.url)
    stranger.get(editing.link.replace(editing.url, reading.url))
    assert "Only the link in your terminal" in stranger.get("/").text
    editing.session.cookies = reading.session.cookies
    reading.sign_in(), editing.sign_in()
    stranger.cookies.update({c.name: c.value for c in reading.session.cookies if "csrf" in c.name})
    assert stranger.post("/accounts/token/", {"token": kube.token}).status_code == 404
    assert "has been used" in stranger.get(reading.link).text

    path = f"/resources/configmaps/{namespace}/settings/"
    reading.page(path, "start open with --edit")
    editing.page(path, "settings", "mode")
    named = {"metadata": {"name": "settings", "namespace": namespace}}
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", **named, "data": {"mode": "no"}}
    assert "start open with --edit" in Import(reading.session, [manifest]).said["settings"]
    page = open_page(editing, path, session=editing.session)
    page.locator('#editor [data-field="data.mode"] :is(input, textarea)').last.fill("b")
    page.locator("#editor").get_by_role("button", name="Save").click()
    wait_for(lambda: kube.get(core_path(namespace, "configmaps", "settings"))["data"] == {"mode": "b"})

    wait_for(
        lambda: (
            sorted(recorded(data, namespace).values()) == [{"settings"}, {"settings", "dev", "for-admins"}]
        )
    )
    assert "for-admins" in reading.page(f"/admin/history/subject/?q={namespace}", "settings")
    assert "for-admins" not in editing.page(f"/admin/history/subject/?q={namespace}", "settings")
    assert [each.name for each in data.iterdir()] == ["open"]

    names = recorded(data, namespace).keys()
    assert terminate(editing.process, patience=20) == 0
    config_map(kube, namespace, "later")
    again = run_open(kube.kubeconfig_for(token, namespace=namespace))
    again.session.cookies = editing.session.cookies
    assert "Only the link" in again.session.get("/").text
    wait_for(lambda: all("later" in each for each in recorded(data, namespace).values()))
    assert recorded(data, namespace).keys() == names


def test_a_silent_cluster_delays_no_other_and_plugins_and_the_browser_are_run(
    kube, namespace, proxy, run_open, tmp_path
):
    kubeconfig = merged_kubeconfig(tmp_path / "both", slow=proxy, quick=kube)
    answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
    script = f"echo Enter the code ABCD >&2; echo '{json.dumps(answer | {'status': {'token': kube.token}})}'"
    content = yaml.safe_load(kubeconfig.read_text())
    plugin = {"apiVersion": answer["apiVersion"], "command": "sh", "args": ["-c", script]}
    content["users"][1]["user"] = {"exec": plugin}
    kubeconfig.write_text(yaml.safe_dump(content))
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/visited\n')
    browser.chmod(0o700)
    config_map(kube, namespace, "settings")
    listed = f"/resources/configmaps/?namespace={namespace}"

    with proxy.hold():
        contexts = ["--context", "slow", "--context", "quick"]
        opened = run_open(kubeconfig, *contexts, "--edit", BROWSER=browser).sign_in()
        opened.page(f"/clusters/quick{listed}", "settings")
        opened.page("/", "Waiting for the cluster")
        opened.page("/?clusters=all", "has not answered yet")
    opened.page(listed, "settings")
    assert "Enter the code ABCD" in opened.log
    wait_for(lambda: (tmp_path / "visited").read_text().strip() == opened.link)

    named = {"metadata": {"name": "new", "namespace": namespace}}
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", **named}
    assert "never changed from here" in Import(opened.session, [role]).said["new"]
    Import(opened.session, [{"apiVersion": "v1", "kind": "LimitRange", **named}]).apply()
    assert kube.get(core_path(namespace, "limitranges", "new"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--bind", "0.0.0.0:0"], "only on loopback"),
        (["--context", "gone"], "it has no context gone"),
        (["-n", "Shop"], "'Shop' is not the name of a namespace"),
    ],
)
def test_bad_arguments_are_named(kube, tmp_path, arguments, message):
    env = environment(DASHBOARD_DATA_DIR=tmp_path, KUBECONFIG=kube.kubeconfig)
    result = manage("open", "--no-browser", *arguments, env=env, check=False)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr

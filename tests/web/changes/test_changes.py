"""Every change gets a row and a verdict: with real Helm, on two replicas, across a restart, by rights."""

import re
import subprocess
import time

import pytest
import yaml
from playwright.sync_api import expect

from dashboard.sandbox import fetch
from tests.history.conftest import Database
from tests.support import wait_for
from tests.support.dashboard import environment
from tests.support.pages import go_live, words
from tests.support.people import VIEW, accounts, grant, rule
from tests.support.workloads import (
    config_map,
    create,
    deployment,
    path,
    pods,
    probe,
    service,
    set_image,
    wait_rolled_out,
)

pytestmark = pytest.mark.slow

READER = [{"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "mode"}}}]


@pytest.fixture(scope="module")
def database(tmp_path_factory, postgres):
    return Database(tmp_path_factory.mktemp("data"), postgres)


@pytest.fixture(scope="module")
def replicas(workloads, start_module_dashboard, database):
    env = database.env | {
        "DASHBOARD_KINDS": "@workloads,serviceaccounts",
        "DASHBOARD_EDITABLE_KINDS": "deployments.apps,configmaps",
        "DASHBOARD_GRACE_SECONDS": 1,
    }
    return [start_module_dashboard(workloads, role="web", env=env) for _ in range(2)]


@pytest.fixture
def namespace(workloads):
    name = workloads.create_namespace()
    wait_for(lambda: workloads.get(path(name, "serviceaccounts", "default")))
    yield name
    workloads.request("DELETE", path(name, "deployments"))


def rows(session, namespace, query=""):
    """Each row's id, verdict and text, newest first. Those of the tests' own grants are left out."""
    page = session.get(f"/changes/?namespace={namespace}{query}").text
    found = re.findall(r'<li id="change-(\d+)".*?data-verdict="(\w*)">(.*?)<details', page, re.S)
    return [(int(id_), verdict, words(text)) for id_, verdict, text in found if "/grant-" not in text]


def settle(session, namespace, *verdicts):
    def settled():
        found = rows(session, namespace)
        assert [verdict for _, verdict, _ in found] == list(verdicts), found
        return found

    return wait_for(settled, 60)


def test_each_helm_command_is_one_change(workloads, replicas, database, namespace, tmp_path):
    manifests = [
        deployment("web", "IMAGE", readinessProbe=probe()),
        service("web"),
        config_map("notes", text="IMAGE"),
    ]
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    (tmp_path / "templates/all.yaml").write_text(
        yaml.dump_all(manifests).replace("IMAGE", '"{{ .Values.image }}"')
    )
    env = environment(KUBECONFIG=workloads.kubeconfig, HOME=tmp_path)
    first, second = (each.session() for each in replicas)

    def helm(*words):
        # Writes to one release that are less than ten seconds apart are one change.
        for table, columns in [("change", ["time"]), ("edit", ["time", "began"])]:
            for column in columns:
                database.run(f"UPDATE history_{table} SET {column} = {column} - interval '10 seconds'")
        subprocess.run(
            [fetch("kubernetes-helm") / "helm", "-n", namespace, *words],
            env=env,
            check=True,
            capture_output=True,
        )

    helm("install", "shop", tmp_path, "--set", "image=shop/web:1.3")
    ((_, _, text),) = settle(first, namespace, "effective")
    assert re.search("Helm release shop .* created and 2 more objects helm .* Took effect in", text)

    helm("upgrade", "shop", tmp_path, "--set", "image=shop/web:missing")
    (upgrade, _, text), _ = settle(first, namespace, "failed", "effective")
    assert "image shop/web:1.3 → shop/web:missing and 1 more object" in text
    assert "The new Pod cannot pull the image shop/web:missing" in text
    assert [id_ for id_, *_ in rows(first, namespace, "&verdict=failed&writer=helm&since=20m")] == [upgrade]
    assert rows(first, namespace, "&writer=kubectl") == rows(first, namespace, "&until=2020-01-01") == []
    release = words(second.get(f"/releases/{namespace}/shop/").text)
    assert re.search(
        f"Failed {namespace}/web Deployment The new Pod .* Ready {namespace}/web Service", release
    )
    assert release.count("Helm release shop") == 2
    page = words(second.get(f"/changes/{upgrade}/").text)
    for told in (
        '"shop/web:1.3" "shop/web:missing"',
        "How the verdict moved",
        "ScalingReplicaSet",
        "pods web-",
    ):
        assert told in page

    (kim,) = accounts(replicas[0], "kim")
    grant(workloads, "dashboard:kim", namespace, rule(VIEW, "configmaps", ""))
    (lee,) = accounts(replicas[0], "lee")
    grant(workloads, "dashboard:lee", namespace, rule(VIEW, "deployments", "apps"))
    assert [(verdict, "more object" in text) for _, verdict, text in rows(kim, namespace)] == [
        ("unverified", False)
    ] * 2
    assert rows(kim, namespace, "&verdict=failed") == []
    assert "The cause lies in objects that you may not read" in rows(lee, namespace)[0][2]
    for address in (
        "/",
        f"/changes/{upgrade}/",
        f"/changes/{upgrade}/steps/",
        f"/releases/{namespace}/shop/",
    ):
        assert f"{namespace}/web" not in kim.get(address).text
        assert not re.search(r"cannot pull|web-[a-z0-9]{6,}", lee.get(address).text)

    helm("rollback", "shop")
    settle(second, namespace, "effective", "failed", "effective")
    helm("uninstall", "shop")
    assert (
        "deleted and 2 more objects"
        in settle(first, namespace, "effective", "effective", "failed", "effective")[0][2]
    )
    assert [row[:2] for row in rows(first, namespace)] == [row[:2] for row in rows(second, namespace)]
    moves = (
        "SELECT count(*) FROM history_transition JOIN history_edit e ON e.id = edit_id WHERE change_id = ?"
    )
    assert database.run(moves, upgrade) == [(2,)]


def test_a_verdict_moves_is_superseded_and_survives_a_gap(workloads, replicas, namespace):
    session = replicas[0].session()
    create(workloads, namespace, deployment("web", readinessProbe=probe(), env=READER))
    settle(session, namespace, "failed")
    create(workloads, namespace, config_map("settings", mode="a"))
    assert "Earlier: failed" in settle(session, namespace, "effective", "effective")[1][2]

    set_image(workloads, namespace, "shop/web:slowpull-600")
    set_image(workloads, namespace, "shop/web:2")
    assert (
        "Took effect in"
        in settle(session, namespace, "effective", "superseded", "effective", "effective")[0][2]
    )

    workloads.delete(path(namespace, "configmaps", "settings"))
    workloads.request("DELETE", path(namespace, "pods"))
    wait_for(lambda: "Broke Deployment web: " in rows(session, namespace)[0][2])
    page = words(session.get(f"/resources/deployments.apps/{namespace}/web/").text)
    assert "At fault is a change to ConfigMap settings" in page

    for each in replicas:
        each.stop()
    create(workloads, namespace, config_map("settings", mode="b"))
    time.sleep(1.05 - time.time() % 1)  # what is found is dated to the second
    set_image(workloads, namespace, "shop/web:3")
    wait_rolled_out(workloads, namespace, "web")
    for each in replicas:
        each.start()
    found = wait_for(
        lambda: [row for row in rows(session, namespace) if "web:3" in row[2] and row[1] == "effective"]
    )
    assert "how soon is not known" in found[0][2]
    assert len(wait_for(lambda: rows(session, namespace)[6:] and rows(session, namespace))) == 7


def test_an_incident_with_three_culprits_shows_those_three(workloads, replicas, database, namespace):
    session, account = replicas[0].session(), {"kind": "ServiceAccount", "metadata": {"name": "robot"}}
    create(workloads, namespace, account, config_map("settings", mode="a"), config_map("notes", text="a"))
    create(
        workloads,
        namespace,
        deployment("cart", readinessProbe=probe(), env=READER),
        deployment("mail", readinessProbe=probe(), pod={"serviceAccountName": "robot"}),
        deployment("web", readinessProbe=probe()),
        service("cart"),
    )
    wait_for(lambda: [row[1] for row in rows(session, namespace)][:4] == ["effective"] * 4, 60)
    # A pass that is taken back within five seconds never held.
    database.run("UPDATE history_edit SET decided = decided - interval '10 seconds'")

    workloads.patch(path(namespace, "configmaps", "notes"), {"data": {"text": "b"}})
    workloads.patch(path(namespace, "configmaps", "settings"), {"data": {"mode": None}})
    workloads.delete(path(namespace, "serviceaccounts", "robot"))
    set_image(workloads, namespace, "shop/web:missing")
    for name in ("cart", "mail"):
        workloads.delete(path(namespace, "pods", pods(workloads, namespace, name)[0]["metadata"]["name"]))

    def culprits():
        found = rows(session, namespace, "&verdict=failed")
        told = sorted(text for *_, text in found)
        assert len(told) == 3, told
        assert re.search("ConfigMap .*settings .*Broke Deployment cart: .*Broke Service cart", told[0]), told
        assert re.search("Deployment .*web .*cannot pull", told[1]), told
        return [id_ for id_, *_ in sorted(found, key=lambda row: row[2])]

    settings, image, deletion = wait_for(culprits, 60)
    workloads.patch(path(namespace, "deployments", "web"), {"spec": {"replicas": 2}})
    wait_for(lambda: "At fault is another change" in rows(session, namespace)[0][2])
    scaling = session.get(f"/api/v1/changes/?namespace={namespace}").json()["items"][0]
    assert scaling["verdict"] != "failed"
    assert (scaling["cause"]["blame"], scaling["cause"]["change"]) == ("earlier", image)
    listed = session.get(f"/api/v1/resources/deployments.apps/?namespace={namespace}").json()["items"]
    assert [each["cause"]["change"] for each in listed] == [settings, deletion, image]
    (broken,) = session.get(f"/api/v1/changes/{deletion}/").json()["followed"]
    assert (broken["name"], broken["cause"]["code"]) == ("mail", "admission")
    page = words(session.get(f"/resources/deployments.apps/{namespace}/mail/").text)
    assert "At fault is a change to ServiceAccount robot" in page
    (ana,) = accounts(replicas[0], "ana")
    grant(workloads, "dashboard:ana", namespace, rule(VIEW, "deployments", "apps"))
    assert "At fault" not in ana.get(f"/resources/deployments.apps/{namespace}/mail/").text


def test_a_stored_cause_says_what_serves_only_while_that_is_true(workloads, replicas, namespace):
    session = replicas[0].session()
    create(workloads, namespace, deployment("web", replicas=2, readinessProbe=probe()))
    settle(session, namespace, "effective")
    set_image(workloads, namespace, "shop/web:missing")
    wait_for(lambda: "2 old Pods still serve" in settle(session, namespace, "failed", "effective")[0][2])

    old = next(each for each in pods(workloads, namespace, "web") if each["status"]["phase"] == "Running")
    workloads.delete(path(namespace, "replicasets", old["metadata"]["ownerReferences"][0]["name"]))
    wait_for(lambda: "No Pod serves" in rows(session, namespace)[0][2])

    set_image(workloads, namespace, "shop/web:2")
    past = settle(session, namespace, "effective", "failed", "effective")[1][2]
    assert "cannot pull the image" in past and "serve" not in past


def test_an_import_is_one_change_whose_verdict_arrives_live(workloads, replicas, namespace, open_page):
    feed = open_page(replicas[1], f"/changes/?namespace={namespace}")
    page = open_page(replicas[0], f"/import/?namespace={namespace}")
    go_live(feed, page)
    manifests = [
        config_map("settings", mode="a"),
        deployment("web", "shop/web:crash-3", readinessProbe=probe()),
    ]
    page.locator("#import-text").fill(yaml.dump_all(manifests))
    page.get_by_role("button", name="Show the plan").click()
    page.get_by_role("button", name="Apply to 2 objects").click()

    for row in (page.locator("#import-change .change"), feed.locator("#changes > li")):
        expect(row).to_contain_text(
            re.compile(r"Failed.*and 1 more object\s*admin.*crashes with exit code 3", re.S)
        )
    assert len(rows(replicas[0].session(), namespace, "&writer=admin")) == 1
    feed.get_by_text("Controllers’ steps").click()
    expect(feed.locator(".brief")).to_contain_text("SuccessfulCreate")
    feed.locator("#strip a").click()
    expect(feed).to_have_url(re.compile("since=.*until="))
    expect(feed.locator("#changes > li")).to_have_count(1)
    page.goto(f"{replicas[0].url}/resources/deployments.apps/{namespace}/web/")
    expect(page.locator("#cause-log")).to_contain_text("simulated")


@pytest.mark.parametrize("query", ["verdict=good", "since=yesterday", "after=1"])
def test_a_filter_that_cannot_be_read_is_refused_by_name(replicas, query):
    answer = replicas[0].session().get(f"/changes/?{query}")
    assert (answer.status_code, f"{query.partition('=')[0]} " in words(answer.text)) == (400, True)

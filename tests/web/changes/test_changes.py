"""Every change gets a row and a verdict: with real Helm, on two replicas, across a restart, by rights."""

import re
import subprocess
import time

import pytest
import yaml
from playwright.sync_api import expect

from dashboard.sandbox import fetch, kubernetes_programs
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
        "DASHBOARD_SECRETS": "metadata",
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
    manifests[0]["metadata"] |= {
        "labels": {"helm.sh/chart": "shop-1.0.0"},
        "annotations": {
            "kubernetes.io/change-cause": "<b>{{ .Values.image }}</b> (#812)",
            "org.opencontainers.image.source": "https://ci:hunter22@github.com/acme/shop.git",
            "org.opencontainers.image.revision": "4f2a9c1{{ .Release.Revision }}",
        },
    }
    hook = config_map("hook", text="a")
    hook["metadata"]["annotations"] = {
        "helm.sh/hook": "pre-upgrade",
        "helm.sh/hook-delete-policy": "hook-succeeded",
    }
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    (tmp_path / "templates/all.yaml").write_text(
        yaml.dump_all([*manifests, hook], width=200).replace("IMAGE", '"{{ .Values.image }}"')
    )
    env = environment(KUBECONFIG=workloads.kubeconfig, HOME=tmp_path)
    first, second = (each.session() for each in replicas)

    def helm(*words):
        subprocess.run(
            [fetch("kubernetes-helm") / "helm", "-n", namespace, *words],
            env=env,
            check=True,
            capture_output=True,
        )

    helm("install", "shop", tmp_path, "--set", "image=shop/web:1.3")
    ((_, _, text),) = settle(first, namespace, "effective")
    assert re.search("Helm install shop revision 1 .* created and 2 more objects helm .* It took", text)
    assert text.count("ook effect") == 1

    helm("upgrade", "shop", tmp_path, "--set", "image=shop/web:missing")
    (upgrade, _, text), _ = settle(first, namespace, "failed", "effective")
    assert re.search(
        "Helm upgrade shop revision 2 .* web 1.3 → missing and 2 more objects helm #812 4f2a9c1", text
    )
    assert "The new Pod cannot pull the image shop/web:missing" in text
    assert [id_ for id_, *_ in rows(first, namespace, "&verdict=failed&writer=helm&since=20m")] == [upgrade]
    assert rows(first, namespace, "&writer=kubectl") == rows(first, namespace, "&until=2020-01-01") == []
    assert first.get(f"/api/v1/changes/{upgrade}/").json()["source"] == {
        "tool": "Helm",
        "release": "shop",
        "revision": "2",
        "chart": "shop-1.0.0",
        "commit": "4f2a9c12",
        "url": "https://github.com/acme/shop/pull/812",
        "note": "<b>shop/web:missing</b> (#812)",
    }
    markup = first.get(f"/changes/{upgrade}/").text
    assert 'href="https://github.com/acme/shop/commit/4f2a9c12"' in markup
    assert "hunter22" not in markup and "<b>shop/web" not in markup
    for typed, count in [
        ("4f2a9c12", 1),
        ("4F2A9C1", 2),
        ("%23812", 2),
        ("%2381", 0),
        ("Shop&writer=HELM", 2),
    ]:
        assert len(rows(first, namespace, f"&q={typed}")) == count, typed
    for query, count in [("verdict=failed", 1), ("verdict=unverified", 0), ("q=4f2a9c11", 1), ("q=shop", 2)]:
        strip = first.get(f"/changes/?namespace={namespace}&{query}").text.partition("<figcaption")[2]
        assert f" {count} change" in words(strip).partition("now")[0], query
    assert f'href="/changes/{upgrade}/"' in first.get("/jump/?q=4f2a9c12").text
    assert f'href="/releases/{namespace}/shop/"' in first.get("/jump/?q=helm+shop").text
    release = words(second.get(f"/releases/{namespace}/shop/").text)
    assert re.search("2 upgrade .* Failed shop-1.0.0 .* 1 install .* Took effect shop-1.0.0", release)
    assert re.search(
        "Deployment web Failed The new Pod .* Service web Ready ReplicaSet web-.* Pod web-", release
    )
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
    assert [
        (verdict, "Deployment" in text or "#812" in text) for _, verdict, text in rows(kim, namespace)
    ] == [("unverified", False)] * 2
    assert "/changes/" + str(upgrade) not in kim.get("/jump/?q=4f2a9c12").text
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
    assert (
        "Helm rollback shop revision 3" in settle(second, namespace, "effective", "failed", "effective")[0][2]
    )
    workloads.kubectl("patch", "-n", namespace, "configmap/notes", "-p", '{"data": {"text": "mine"}}')
    helm("uninstall", "shop")
    end, manual, *_ = settle(first, namespace, "effective", "unverified", "effective", "failed", "effective")
    assert re.search("Helm uninstall shop .* deleted and 2 more objects", end[2]) and "Helm" not in manual[2]
    assert [row[:2] for row in rows(first, namespace)] == [row[:2] for row in rows(second, namespace)]
    moves = (
        "SELECT count(*) FROM history_transition JOIN history_edit e ON e.id = edit_id "
        "WHERE change_id = ? AND role IS NULL"
    )
    assert database.run(moves, upgrade) == [(2,)]


def test_a_verdict_moves_is_superseded_and_survives_a_gap(workloads, replicas, namespace):
    session = replicas[0].session()
    create(workloads, namespace, deployment("web", readinessProbe=probe(), env=READER))
    settle(session, namespace, "failed")
    workloads.create(path(namespace, "configmaps"), config_map("settings", mode="a"), fieldManager="kim")
    assert "Earlier: failed" in settle(session, namespace, "effective", "effective")[1][2]

    set_image(workloads, namespace, "shop/web:slowpull-600")
    set_image(workloads, namespace, "shop/web:2")
    assert "It took" in settle(session, namespace, "effective", "superseded", "effective", "effective")[0][2]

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
        lambda: [row for row in rows(session, namespace) if "web 2 → 3" in row[2] and row[1] == "effective"]
    )
    assert "how soon is not known" in found[0][2]
    assert len(wait_for(lambda: rows(session, namespace)[6:] and rows(session, namespace))) == 7


def test_an_incident_with_three_culprits_shows_those_three(
    workloads, replicas, database, namespace, tmp_path
):
    session, account = replicas[0].session(), {"kind": "ServiceAccount", "metadata": {"name": "robot"}}
    manifests = [
        *(account | {"apiVersion": "v1"}, config_map("settings", mode="a"), config_map("notes", text="a")),
        deployment("cart", readinessProbe=probe(), env=READER),
        deployment("mail", replicas=2, readinessProbe=probe(), pod={"serviceAccountName": "robot"}),
        deployment("web", readinessProbe=probe()),
        service("cart"),
    ]
    (tmp_path / "all.yaml").write_text(yaml.dump_all(manifests))
    workloads.kubectl("apply", "-n", namespace, "-f", tmp_path / "all.yaml")
    assert "created and 6 more objects" in settle(session, namespace, "effective")[0][2]
    # A pass that is taken back within five seconds never held.
    database.run("UPDATE history_edit SET decided = decided - interval '10 seconds'")

    workloads.patch(path(namespace, "configmaps", "notes"), {"data": {"text": "b"}}, fieldManager="kim")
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
    overview = words(session.get(f"/namespaces/{namespace}/").text)
    assert re.search(
        r"Down now Down \S+/cart Deployment No Pod serves, for .* ConfigMap settings mode removed"
        r".* Degraded \S+/mail Deployment 1 of 2 Pods serves.* ServiceAccount robot deleted"
        r".* Stuck \S+/web Deployment The old version serves.* Deployment web app 1.0 → web missing ci",
        overview,
    )
    told = words(session.get(f"/changes/{deletion}/").text)
    assert re.search(r"What it broke Failed Deployment \S+/mail", told), told
    pod = pods(workloads, namespace, "web")[0]["metadata"]["name"]
    assert "name=web" in session.get(f"/resources/pods/{namespace}/{pod}/changes/").url
    assert (
        "History has no change"
        in session.get(f"/resources/serviceaccounts/{namespace}/default/changes/").text
    )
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
    assert not re.search("ServiceAccount robot|ConfigMap settings", words(ana.get("/").text))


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
    feed.keyboard.type("/")
    expect(feed.locator("#filter [name=q]")).to_be_focused()
    feed.keyboard.press("Escape")
    feed.keyboard.type("j\n")
    expect(feed).to_have_url(re.compile(r"/changes/\d+/$"))
    feed.set_viewport_size({"width": 320, "height": 640})
    feed.locator("#change-head .object b").evaluate("name => name.textContent = 'x'.repeat(200)")
    assert feed.evaluate("document.documentElement.scrollWidth") <= 320
    page.goto(f"{replicas[0].url}/resources/deployments.apps/{namespace}/web/")
    expect(page.locator("#cause-log")).to_contain_text("simulated")


@pytest.mark.parametrize("query", ["verdict=good", "since=yesterday", "after=1"])
def test_a_filter_that_cannot_be_read_is_refused_by_name(replicas, query):
    answer = replicas[0].session().get(f"/changes/?{query}")
    assert (answer.status_code, f"{query.partition('=')[0]} " in words(answer.text)) == (400, True)


def test_a_row_leads_with_the_workload_that_fails_and_not_with_its_secret(
    workloads, replicas, namespace, tmp_path
):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"key": "a"}}
    web = deployment("web", envFrom=[{"secretRef": {"name": "keys"}}], readinessProbe=probe())
    env, session = environment(KUBECONFIG=workloads.kubeconfig, HOME=tmp_path), replicas[0].session()

    def apply():
        command = [kubernetes_programs()["kubectl"], "-n", namespace, "apply", "-f", "-"]
        subprocess.run(command, input=yaml.dump_all([secret, web]), env=env, text=True, check=True)

    apply()
    settle(session, namespace, "effective")
    secret["stringData"]["key"], web["spec"]["template"]["spec"]["containers"][0]["image"] = "b", "web:crash"
    apply()
    (_, _, text), _ = settle(session, namespace, "failed", "effective")
    assert re.search("Deployment .*crash and 1 more object", text)

"""Any kind gets the same pages, from discovery and its schema alone."""

import html
import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured
from playwright.sync_api import expect

from dashboard import config
from dashboard.history.storage import unpack
from tests.support import wait_for
from tests.support.pages import go_live, listed, names, row, words
from tests.support.people import EVENTS, VIEW, accounts, grant, rule
from tests.support.timers import QUICK_DISCOVERY
from tests.web.editing.pages import post

PODS, DEPLOYMENTS = "/api/v1/namespaces/default/pods", "/apis/apps/v1/namespaces/default/deployments"


def crd(plural, group="a.test", scope="Namespaced", versions=None, **spec):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    columns = [
        {"name": "Size", "type": "integer", "jsonPath": ".spec.size"},
        {"name": "Checked", "type": "date", "jsonPath": ".status.checked"},
        {"name": "Hidden", "type": "string", "jsonPath": ".spec.hidden", "priority": 1},
    ]
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": schema,
        "additionalPrinterColumns": columns,
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"plural": plural, "kind": plural[:-1].title()},
            "versions": [version, *({**version, **each} for each in versions or ())],
            **spec,
        },
    }


def container(**env):
    return {
        "containers": [
            {"name": "app", "image": "app:1", "env": [{"name": k, "value": v} for k, v in env.items()]}
        ]
    }


@pytest.fixture(scope="module")
def cluster(module_kube):
    return module_kube


@pytest.fixture(scope="module")
def dashboard(cluster, start_module_dashboard):
    """Its own account may read the group a.test and some built-in kinds, and not the group b.test."""
    rules = [
        rule(["*"], "*", "a.test"),
        rule(["*"], "deployments", "apps"),
        rule(["create"], "subjectaccessreviews", "authorization.k8s.io"),
    ]
    rules += [
        rule(["*"], resource, "")
        for resource in ("pods", "events", "namespaces", "configmaps", "secrets", "nodes")
    ]
    grant(cluster, "system:serviceaccount:default:web", None, *rules)
    env = {
        "DASHBOARD_KINDS": "pods, deployments.apps, configmaps, nodes, deploymnets.apps, *",
        "DASHBOARD_EDITABLE_KINDS": "deployments.apps, configmaps",
        "DASHBOARD_HISTORY_OFF": "configmaps",
        "DASHBOARD_HEALTH": json.dumps(
            {"planets.a.test": {"path": "status.air", "Ready": ["fresh"], "Failed": ["none"]}}
        ),
    }
    kubeconfig = cluster.kubeconfig_for(cluster.service_account("default", "web"))
    return start_module_dashboard(cluster, kubeconfig=kubeconfig, role="web", env=env | QUICK_DISCOVERY)


def text(dashboard, path, having):
    return wait_for(lambda: re.search(having, page := words(dashboard.session().get(path).text)) and page)


def stored(dashboard):
    bodies = dashboard.sql("SELECT body FROM history_revision UNION ALL SELECT body FROM history_subject")
    audit = dashboard.sql("SELECT * FROM history_auditentry")
    return str([unpack(body).raw for (body,) in bodies if body]) + str(audit) + dashboard.log


def test_crds_come_and_go_live_and_a_forbidden_or_broken_one_harms_no_other(cluster, dashboard, open_page):
    (overview,) = go_live(open_page(dashboard, "/"))
    cluster.apply(crd("planets", scope="Cluster"))
    cluster.apply(crd("vaults", group="b.test"))
    cluster.apply(crd("ruins"))
    cluster.create(
        "/apis/a.test/v1/namespaces/default/ruins",
        {"apiVersion": "a.test/v1", "kind": "Ruin", "metadata": {"name": "old"}},
    )
    nowhere = {"clientConfig": {"url": "https://127.0.0.1:1/convert"}, "conversionReviewVersions": ["v1"]}
    broken = crd(
        "ruins",
        versions=[{"name": "v2", "storage": False}],
        conversion={"strategy": "Webhook", "webhook": nowhere},
    )
    cluster.kubectl("apply", "-f", "-", input=json.dumps(broken))

    checked = (datetime.now(UTC) - timedelta(days=3, hours=5, seconds=7)).strftime("%Y-%m-%dT%H:%M:%SZ")
    for name, size, air in [("earth", 10, "fresh"), ("mars", 9, "none")]:
        body = {
            "metadata": {"name": name},
            "spec": {"size": size},
            "status": {"air": air, "checked": checked},
        }
        cluster.create("/apis/a.test/v1/planets", {"apiVersion": "a.test/v1", "kind": "Planet", **body})
    expect(overview.locator("#attention")).to_contain_text(re.compile(r"Failed\s*mars"))
    expect(overview.locator("#problems")).to_contain_text("may not list Vaults")
    expect(overview.locator("#by-kind")).to_contain_text("Pods")

    (planets,) = go_live(open_page(dashboard, "/resources/planets.a.test/"))
    expect(planets.locator("#freshness")).to_have_text("Live")
    expect(planets.locator("#head th")).to_have_text(["Health", "Name", "Size", "Checked", "Age"])
    expect(row(planets, "earth").locator("time").first).to_have_attribute("datetime", checked)
    planets.get_by_role("link", name="Size").click()
    expect(names(planets)).to_have_text(["mars", "earth"])
    names(planets).first.click()
    expect(planets).to_have_url("/resources/planets.a.test/-/mars/")
    expect(planets.locator("#editor")).to_contain_text("not in DASHBOARD_EDITABLE_KINDS")
    expect(planets.locator("#timeline")).to_contain_text("spec.size")
    assert dashboard.session().post("/resources/planets.a.test/-/mars/delete/").status_code == 403

    cluster.kubectl("delete", "crd", "planets.a.test")
    expect(overview.locator("#kinds")).not_to_contain_text("Planets")
    expect(overview.locator("#attention")).not_to_contain_text("mars")
    assert overview.evaluate("window.neverReloaded")
    assert dashboard.probe("/healthz") == dashboard.probe("/readyz") == 200


def test_a_misspelt_kind_gets_a_suggestion(dashboard):
    assert "did you mean deployments.apps?" in dashboard.log
    assert "did you mean deployments.apps" in dashboard.session().get("/resources/deploymnets.apps/").text
    assert "Did you mean pods?" in dashboard.session().get("/resources/pod/").text


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("DASHBOARD_KINDS", "pods,Secrets"),
        ("DASHBOARD_EDITABLE_KINDS", "secrets"),
        ("DASHBOARD_EDITABLE_KINDS", "*.a.test"),
        ("DASHBOARD_EDITABLE_KINDS", "rolebindings.rbac.authorization.k8s.io"),
        ("DASHBOARD_EDITABLE_KINDS", "customresourcedefinitions.apiextensions.k8s.io"),
        ("DASHBOARD_EDITABLE_KINDS", "validatingadmissionpolicies.admissionregistration.k8s.io"),
    ],
)
def test_some_kinds_can_never_be_chosen(setting, value):
    with pytest.raises(ImproperlyConfigured, match=setting):
        config.load({setting: value})


def test_no_wildcard_reaches_secrets_or_built_in_kinds(dashboard):
    for kind in ("secrets", "namespaces", "roles.rbac.authorization.k8s.io"):
        assert dashboard.session().get(f"/resources/{kind}/").status_code == 404


def test_pods_show_kubectls_columns_owners_and_labels(cluster, dashboard, open_page):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": container()}
    owner = cluster.create(
        DEPLOYMENTS,
        {
            "metadata": {"name": "web"},
            "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": template},
        },
    )
    reference = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "name": "web",
        "uid": owner["metadata"]["uid"],
    }
    (page,) = go_live(open_page(dashboard, "/resources/deployments.apps/default/web/"))
    cluster.create(PODS, {"metadata": {"name": "loner"}, "spec": container()})
    cluster.create(
        PODS,
        {
            "metadata": {"name": "web-1", "labels": {"app": "web"}, "ownerReferences": [reference]},
            "spec": container(),
        },
    )
    ended = (datetime.now(UTC) - timedelta(minutes=5)).strftime("%Y-%m-%dT%H:%M:%SZ")
    status = {"name": "app", "image": "app:1", "imageID": "", "ready": False, "restartCount": 3}
    status |= {
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 1, "finishedAt": ended}},
    }
    cluster.patch(f"{PODS}/web-1/status", {"status": {"phase": "Running", "containerStatuses": [status]}})

    expect(page.locator("#owned")).to_contain_text(re.compile("Pod web-1.*Failed"))
    page.locator("#owned").get_by_role("link", name="web-1").click()
    expect(page.locator("#owners a")).to_have_attribute("href", "/resources/deployments.apps/default/web/")
    page.get_by_role("link", name="app=web").click()
    expect(names(page)).to_have_text(["web-1"])
    headings = [each.upper() for each in page.locator("#head th").all_inner_texts()]
    assert [each for each in headings if each not in ("HEALTH", "NAMESPACE")] == cluster.kubectl(
        "get", "pods"
    ).split("\n")[0].split()
    expect(row(page, "web-1")).to_contain_text(re.compile(r"0/1CrashLoopBackOff3 \(\d+ min ago\)"))
    expect(row(page, "web-1").locator("time").first).to_have_attribute("datetime", ended)

    grant(cluster, "dashboard:partial", "default", rule(VIEW, "deployments", "apps"), EVENTS)
    (partial,) = accounts(dashboard, "partial", staff=["partial"])
    for path in (
        "/",
        "/activity/",
        "/jump/?q=web",
        "/resources/deployments.apps/default/web/",
        "/admin/history/subject/",
    ):
        assert (answer := partial.get(path)).ok and "web-1" not in answer.text
    assert partial.get("/resources/pods/").status_code == 403
    assert "web-1" in dashboard.session().get("/admin/history/subject/").text


def test_environment_values_are_redacted_and_a_restore_leaves_them(cluster, dashboard, open_page):
    def apply(replicas, **env):
        spec = {
            "replicas": replicas,
            "selector": {"matchLabels": {"a": "b"}},
            "template": {"metadata": {"labels": {"a": "b"}}, "spec": container(**env)},
        }
        cluster.kubectl(
            "apply",
            "-f",
            "-",
            input=json.dumps(
                {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "api"}, "spec": spec}
            ),
        )

    apply(1, PASSWORD="hunter-old")
    apply(2, FIRST="hunter-added", PASSWORD="hunter-new")
    (page,) = go_live(open_page(dashboard, "/resources/deployments.apps/default/api/"))
    expect(page.locator("#timeline")).to_contain_text(
        re.compile(r'env\[PASSWORD\].value"\[redacted \w+\]" "\[redacted')
    )
    page.get_by_role("link", name="Compare or restore").last.click()
    page.get_by_role("link", name="Load into the editor").click()
    page.get_by_label(re.compile("Keep today’s.*PASSWORD")).check()
    page.get_by_role("button", name="Save").click()

    spec = wait_for(lambda: (spec := cluster.get(f"{DEPLOYMENTS}/api")["spec"])["replicas"] == 1 and spec)
    assert spec["template"]["spec"]["containers"][0]["env"] == [{"name": "PASSWORD", "value": "hunter-new"}]
    text(dashboard, "/activity/?q=api", "by admin")
    assert "hunter" not in stored(dashboard)


def test_history_can_be_switched_off_for_a_kind(cluster, dashboard):
    body = {"metadata": {"name": "private"}, "data": {"key": "unrecorded"}}
    uid = cluster.create("/api/v1/namespaces/default/configmaps", body)["metadata"]["uid"]
    path = "/resources/configmaps/default/private/"
    assert "unrecorded" in wait_for(
        lambda: (
            "History is switched off" in (page := dashboard.session().get(path)).text
            and page.ok
            and page.text
        )
    )
    assert "Unknown" not in text(dashboard, path, "Its kind has no status")
    listing = "/resources/configmaps/?namespace=default"
    assert "Unknown" not in text(dashboard, listing, "private")
    assert "private" not in listed(dashboard.session().get(f"{listing}&health=Unknown").text)
    text(dashboard, "/", r"ConfigMaps \d+ without health")
    assert "private" in listed(dashboard.session().get(listing).text)
    assert dashboard.session().post(f"{path}delete/", {"uid": uid}).ok
    assert cluster.get("/api/v1/namespaces/default/configmaps/private") is None
    after = dashboard.session().get(listing)
    assert after.status_code == 200 and "private" not in listed(after.text)
    assert uid in stored(dashboard) and "unrecorded" not in stored(dashboard)


def test_a_reason_that_comes_from_an_event_needs_the_right_to_list_events(cluster, dashboard):
    cluster.apply(crd("lamps"))
    body = {
        "apiVersion": "a.test/v1",
        "kind": "Lamp",
        "metadata": {"name": "desk"},
        "status": {"ready": False},
    }
    uid = cluster.create("/apis/a.test/v1/namespaces/default/lamps", body)["metadata"]["uid"]
    about = {"kind": "Lamp", "namespace": "default", "name": "desk", "uid": uid}
    event = {
        "metadata": {"name": "desk.1"},
        "involvedObject": about,
        "type": "Warning",
        "message": "the bulb is gone",
    }
    cluster.create("/api/v1/namespaces/default/events", event)
    grant(cluster, "dashboard:eventless", None, rule(VIEW, "lamps", "a.test"))
    (eventless,) = accounts(dashboard, "eventless")

    for path in ("/", "/resources/lamps.a.test/", "/resources/lamps.a.test/default/desk/"):
        text(dashboard, path, "Failed.*the bulb is gone")
        assert "a Warning among its Events" in (page := eventless.get(path).text) and "bulb" not in page


def test_the_kubelets_events_reach_a_nodes_page_its_history_and_explain(cluster, dashboard):
    about = {"kind": "Node", "uid": "worker"}
    event = {"involvedObject": about | {"name": "worker"}, "type": "Warning"}
    events = "/api/v1/namespaces/default/events"
    cluster.create(events, event | {"metadata": {"name": "worker.1"}, "message": "while registering"})
    status = {"conditions": [{"type": "Ready", "status": "False"}]}
    cluster.create("/api/v1/nodes", {"metadata": {"name": "worker"}, "status": status})
    text(dashboard, "/resources/nodes/-/worker/", "Events Warning.*while registering")
    with dashboard.socket("/resources/nodes/-/worker/") as socket:
        socket.wait_for_text('id="events"')
        cluster.create(events, event | {"metadata": {"name": "worker.2"}, "message": "the disk is full"})
        socket.wait_for_text('id="events"', "the disk is full")
    text(dashboard, "/activity/?kind=nodes", "the disk is full.*while registering")
    assert "the disk is full" in dashboard.manage("explain", "nodes/worker", check=False).stdout


def test_a_predecessors_events_stay_off_the_page(cluster, dashboard):
    def create(message):
        uid = cluster.create(PODS, {"metadata": {"name": "heir"}, "spec": container()})["metadata"]["uid"]
        about = {"kind": "Pod", "namespace": "default", "name": "heir", "uid": uid}
        event = {"metadata": {"name": uid}, "involvedObject": about, "type": "Warning", "message": message}
        cluster.create("/api/v1/namespaces/default/events", event)
        return text(
            dashboard, "/resources/pods/default/heir/", f"(?:{message}.*){{2}}"
        )  # and in its timeline

    create("of the first")
    cluster.delete(f"{PODS}/heir")
    assert "of the first" not in create("of the second")


@pytest.mark.parametrize(
    "name", ["v1.2.example.yaml", ".".join(["n" * 63] * 4)[:253]], ids=["dots", "longest"]
)
def test_every_page_works_for_any_name(cluster, dashboard, name):
    spec = {
        "selector": {"matchLabels": {"a": "b"}},
        "template": {"metadata": {"labels": {"a": "b"}}, "spec": container()},
    }
    cluster.create(DEPLOYMENTS, {"metadata": {"name": name}, "spec": spec})
    session, path = dashboard.session(), f"/resources/deployments.apps/default/{name}/"
    wait_for(lambda: f'href="{path}">{name}<' in session.get("/resources/deployments.apps/").text)
    text(dashboard, path, "Created by client")

    exported = session.get(f"{path}export/")
    assert f"name: {name}\n" in exported.text and name in exported.headers["Content-Disposition"]
    with dashboard.socket(path) as socket:
        editor = session.get(f"{path}edit/?view=yaml")
        draft = html.unescape(
            re.search(r'<textarea[^>]*name="yaml"[^>]*>(.*?)</textarea>', editor.text, re.S)[1]
        )
        assert post(session, f"{path}edit/", editor, do="save", yaml=draft.replace("app:1", "app:2")).ok
        socket.wait_for_text("app:2", 'class="person"')
    assert f'href="{path}"' in session.get(f"/activity/?q={name}").text
    oldest = re.findall(r'href="([^"]*/revision/[^"]*)"', session.get(path).text)[-1]
    assert "app:1" in session.get(html.unescape(oldest)).text


def test_a_crds_own_name_age_health_and_namespace_are_listed_and_sorted(cluster, dashboard):
    cluster.apply(Path(__file__).with_name("shelves.yaml"))
    # Each column has another order, and none has that of the names.
    orders = {"label": "acb", "wood": "bac", "room": "bca", "books": "cab", "percent": "cba", "built": "bac"}
    for name in "abc":
        rank = {field: order.index(name) + 1 for field, order in orders.items()}
        built = datetime.now(UTC) - timedelta(days=10 * rank["built"], hours=1)
        spec = rank | {field: f"{field}{rank[field]}" for field in ("label", "wood", "room")}
        body = {"metadata": {"name": name}, "spec": spec | {"built": built.strftime("%Y-%m-%dT%H:%M:%SZ")}}
        cluster.create(
            "/apis/a.test/v1/namespaces/default/shelves", {"apiVersion": "a.test/v1", "kind": "Shelf"} | body
        )
    session, path = dashboard.session(), "/resources/shelves.a.test/"
    page = wait_for(lambda: len(listed(page := session.get(path).text)) == 3 and page)

    titles, *printed = (line.split() for line in cluster.kubectl("get", "shelves").splitlines())
    headings = re.findall(r'<th scope="col".*?href="([^"]*)".*?>([^<]*)</a>', page)[3:]
    assert [title.upper() for _, title in headings] == titles[1:]
    cells = re.findall(r'<td class="col-extra">(.*?)</td>', page)
    assert cells == [cell for line in printed for cell in line[1:-1]]
    ages = re.findall(r'<td class="col-age">(.*?)</td>', page)
    assert [words(age).replace(" ", "") for age in ages] == [line[-1] for line in printed]
    for (url, _), order in zip(headings, orders.values(), strict=True):
        assert listed(session.get(html.unescape(url)).text) == list(order)

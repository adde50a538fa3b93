"""Pages say how current they are, and why they are empty."""

import re

from playwright.sync_api import expect

from tests.support import CRD, wait_for
from tests.support.pages import LIST, detail, go_live, health, row, words
from tests.support.timers import QUICK_DISCOVERY


def test_an_unanswered_edit_is_progressing_and_says_why(kube, namespace, start_dashboard, open_page):
    kube.create_greeting(namespace, "waiting")
    kube.patch_status(namespace, "waiting", {"ready": True, "observedGeneration": 1})
    web = start_dashboard(role="web")
    page, listing = go_live(open_page(web, detail(namespace, "waiting")), open_page(web, LIST))
    expect(health(page)).to_have_text("Ready")

    kube.set_message(namespace, "waiting", "again")
    expect(page.locator("#object-state")).to_contain_text(re.compile("Progressing.*generation 1.*2", re.I))
    expect(row(listing, "waiting")).to_contain_text(re.compile("Progressing.*generation 1.*2", re.I))


def test_live_stale_and_offline(kube, namespace, proxy, start_dashboard, open_page):
    kube.create_greeting(namespace, "kept")
    dashboard = start_dashboard(proxy, env={"DASHBOARD_CLUSTER": "eu-west"})
    (page,) = go_live(
        open_page(dashboard, f"{LIST}?namespace={namespace}", expected_errors=["WebSocket", "ws:error"])
    )
    connection = page.locator("#connection")
    expect(page.locator(".top")).to_contain_text("eu-west")
    expect(connection).to_have_text("Live", use_inner_text=True)
    assert "eu-west" in dashboard.session().get("/nowhere/").text
    place = row(page, "kept").bounding_box()

    proxy.refuse()
    expect(connection).to_have_text(re.compile(r"Stale for\s+\d+ s"), use_inner_text=True)
    expect(page.locator("#stale")).to_contain_text("No news from the cluster since")
    expect(row(page, "kept")).to_be_visible()
    assert row(page, "kept").bounding_box() == place
    expect(page).to_have_title(re.compile("Stale · Greetings"))
    assert "No news from the cluster" in dashboard.session().get(detail(namespace, "kept")).text

    page.set_viewport_size({"width": 390, "height": 800})
    outage = page.locator("#stale summary")
    assert outage.bounding_box()["height"] < page.locator(".top").bounding_box()["height"]
    outage.click()
    expect(page.locator("#stale .card")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("#stale .card")).to_be_hidden()

    proxy.recover()
    expect(connection).to_have_text("Live", use_inner_text=True)

    dashboard.stop()
    expect(connection).to_have_text("Offline", use_inner_text=True)
    expect(page).to_have_title(re.compile("Offline · Greetings"))
    kube.create_greeting(namespace, "meanwhile")
    dashboard.start()
    expect(connection).to_have_text("Live", use_inner_text=True)
    expect(row(page, "meanwhile")).to_be_visible()
    assert page.evaluate("window.neverReloaded")


def test_no_crd_no_rights_and_no_objects_are_three_messages(own_kube, start_dashboard, open_page):
    token = own_kube.service_account("default", "dashboard")
    dashboard = start_dashboard(
        own_kube, kubeconfig=own_kube.kubeconfig_for(token), role="web", env=QUICK_DISCOVERY
    )
    (page,) = go_live(open_page(dashboard, LIST))
    notice = page.locator("#notice")
    expect(notice).to_contain_text(
        re.compile("CRD is not installed.*kubectl --context=.* apply -f greetings/crd.yaml")
    )
    expect(page.get_by_text("Export all")).to_be_hidden()
    assert dashboard.session().get(f"{LIST}crd.yaml").content == CRD.read_bytes()

    own_kube.apply(CRD)
    expect(notice).to_contain_text(re.compile("may not list Greetings.*Grant its account"))

    own_kube.kubectl(
        "create",
        "clusterrolebinding",
        "all",
        "--clusterrole=cluster-admin",
        "--serviceaccount=default:dashboard",
    )
    expect(notice).to_contain_text(re.compile("No Greetings yet.*kubectl"))
    assert page.evaluate("window.neverReloaded")


def test_the_system_page_names_cluster_lease_watches_database_and_version(kube, start_dashboard):
    dashboard = start_dashboard()
    text = wait_for(
        lambda: "this process" in (text := words(dashboard.session().get("/system/").text)) and text
    )
    lease = kube.get(
        f"/apis/coordination.k8s.io/v1/namespaces/{dashboard.lease_namespace}/leases/greetings-controller"
    )
    assert lease["spec"]["holderIdentity"] in text
    assert kube.get("/version")["gitVersion"] in text
    assert re.search(r"Version \d+\.\d+\.\d+ .*Database SQLite 3", text)
    assert re.search(r"greetings.k8s.test.io all Live \d+ s 0 none", text)


def test_one_kind_that_is_away_is_named_and_a_warning_is_not_called_nothing(
    kube, namespace, proxy, start_dashboard
):
    env = {"DASHBOARD_KINDS": "greetings.k8s.test.io,configmaps", "DASHBOARD_LAG_SECONDS": 1}
    session = start_dashboard(proxy, role="web", env=env | {"DASHBOARD_NAMESPACES": namespace}).session()
    kube.create_greeting(namespace, "unanswered")
    wait_for(lambda: "the warnings below need a look" in session.get("/").text)

    proxy.answer(500, times=None, path="configmaps")
    proxy.expire_watches(path="configmaps")
    page = wait_for(lambda: "No news of ConfigMaps" in (page := session.get("/").text) and page)
    assert "No news from the cluster" not in page and "No news" not in session.get(LIST).text

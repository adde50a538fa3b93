"""Finding one's way among many kinds: the sidebar, the namespace, totals and search."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import wait_for
from tests.support.pages import go_back, go_live, listed, names, words
from tests.support.people import VIEW, accounts, grant, rule
from tests.support.timers import QUICK_DISCOVERY
from tests.support.workloads import bare_pod, create, deployment, path, service
from tests.web.objects.test_kinds import crd

LONG = "a-service-with-a-name-that-would-break-at-each-of-its-hyphens"


def set_phase(kube, namespace, name, phase):
    ready = {"type": "Ready", "status": str(phase == "Running")}
    kube.patch(f"{path(namespace, 'pods', name)}/status", {"status": {"phase": phase, "conditions": [ready]}})


@pytest.fixture(scope="module")
def cluster(module_kube):
    """No controller runs, so only the Pods whose phase is set here fail."""
    kube = module_kube
    kube.apply(crd("planets", scope="Cluster"))
    kube.create(
        "/apis/a.test/v1/planets", {"apiVersion": "a.test/v1", "kind": "Planet", "metadata": {"name": "mars"}}
    )
    for namespace in ("shop", "bank"):
        kube.create_namespace(namespace)
    create(kube, "shop", deployment("web", "registry.test/nginx:1.27"), service("web"), service(LONG, {}))
    pods = [bare_pod("web", labels={"tier": "Front"}), *(bare_pod(f"worker-{n:02}") for n in range(24))]
    create(kube, "shop", *pods)
    # A Pod that stayed Pending would get a cause with age, and its row a second line.
    for pod in pods:
        set_phase(kube, "shop", pod["metadata"]["name"], "Running")
    create(kube, "bank", bare_pod("vault", "bank/vault:2", labels={"tier": "Front"}), service("teller", {}))
    set_phase(kube, "bank", "vault", "Failed")
    set_phase(kube, "shop", "worker-00", "Failed")
    return kube


@pytest.fixture(scope="module")
def dashboard(cluster, start_module_dashboard):
    env = {"DASHBOARD_KINDS": "@workloads,*", "DASHBOARD_GRACE_SECONDS": 3600}
    return start_module_dashboard(cluster, role="web", env=env | QUICK_DISCOVERY)


def kind(page, name):
    return page.locator(f'#kinds a[title="{name}"]')


def found(session, typed):
    """The title and note of each result."""
    text = session.get("/jump/", params={"q": typed}).text
    return [" ".join(each) for each in re.findall(r'<b>([^<]*)</b> <span class="muted">([^<]*)', text)]


def test_the_sidebar_and_twenty_rows_fit_and_failures_are_counted_live(cluster, dashboard, open_page):
    (page,) = go_live(open_page(dashboard, "/resources/pods/", viewport=(1440, 900)))
    titles = ["Workloads", "Network", "Config and storage", "Access", "Policies", "a.test"]
    expect(page.locator("#kinds summary > :first-child")).to_have_text(titles)
    expect(page.locator("#kinds a:visible")).to_have_count(17)
    assert page.locator(".side, #kinds").evaluate_all(
        "all => all.every(e => e.scrollHeight <= e.clientHeight)"
    )
    expect(page.locator("#rows tr").nth(19)).to_be_in_viewport(ratio=1)

    page.goto("/resources/services/?namespace=shop")
    go_live(page)
    expect(kind(page, "pods")).to_have_text("Pods1 failed")
    page.get_by_text("Workloads").click()
    set_phase(cluster, "shop", "worker-01", "Failed")
    expect(page.locator("#kinds-Workloads summary .failures")).to_have_text("2 failed")
    expect(kind(page, "pods")).to_be_hidden()
    cluster.delete(path("shop", "pods", "worker-01"))
    expect(kind(page, "pods")).to_have_text("Pods1 failed")

    # A group stays folded, until its own page is open.
    kind(page, "configmaps").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("ConfigMaps")
    expect(kind(page, "pods")).to_be_hidden()
    page.goto("/resources/pods/")
    expect(kind(page, "pods")).to_be_visible()


def test_twenty_rows_fit_when_each_tells_its_cause(cluster, dashboard, open_page):
    namespace, jobs = cluster.create_namespace(), [f"job-{n:02}" for n in range(20)]
    create(cluster, namespace, *map(bare_pod, jobs))
    try:
        for name in jobs:
            set_phase(cluster, namespace, name, "Failed")
        page = open_page(dashboard, f"/resources/pods/?namespace={namespace}", viewport=(1440, 900))
        expect(page.locator("#rows .explained")).to_have_count(20)
        expect(page.locator("#rows .why").last).to_be_in_viewport(ratio=1)
    finally:
        cluster.delete(path(namespace, "pods"))
    expect(page.locator("#rows tr")).to_have_count(0)


def test_the_namespace_follows_until_it_is_cleared(dashboard, open_page):
    (page,) = go_live(open_page(dashboard, "/resources/pods/"))
    page.get_by_label("Namespace", exact=True).select_option("bank")
    expect(page.locator("#chosen-namespace")).to_contain_text("In bank")
    for name, expected in [("planets.a.test", ["mars"]), ("services", ["teller"])]:
        kind(page, name).click()
        expect(names(page)).to_have_text(expected)
    expect(page.get_by_role("link", name="Changes")).to_have_attribute("href", "/changes/?namespace=bank")
    page.get_by_role("link", name="All namespaces").click()
    expect(page).to_have_url("/resources/services/")
    go_back(page)
    page.get_by_role("link", name="In bank").click()
    expect(page).to_have_url("/namespaces/bank/")


def test_a_phone_has_a_menu_without_javascript(dashboard, open_page):
    page = open_page(dashboard, "/namespaces/bank/", viewport=(390, 700), javascript=False)
    assert page.locator(".side").bounding_box()["height"] < 60
    page.get_by_role("button", name="Menu").click()
    kind(page, "pods").click()
    expect(names(page)).to_have_text(["vault"])


def test_totals_and_namespaces_lead_to_their_objects_live(cluster, dashboard, open_page):
    page = open_page(dashboard, "/")
    page.locator("#totals").get_by_role("link", name="Failed").click()
    expect(page.locator("#contents li a")).to_have_text(["bank/vault", "shop/worker-00"])
    go_back(page)
    page.locator("#by-namespace").get_by_role("link", name="bank").click()
    go_live(page)
    expect(page.locator("#attention a")).to_have_text(["bank/vault"])
    expect(page.locator("#main")).not_to_contain_text(re.compile("worker|mars"))
    create(cluster, "bank", bare_pod("clerk"))
    expect(page.locator("#contents")).to_contain_text(re.compile(r"Pods 2.*vault.*clerk", re.S))
    cluster.delete(path("bank", "pods", "clerk"))
    expect(page.locator("#contents")).not_to_contain_text("clerk")
    page.locator("#totals").get_by_role("link", name="Failed").click()
    expect(page.locator("#contents li a")).to_have_text(["vault"])

    session = dashboard.session()
    mount = f"/clusters/{cluster.kubectl('config', 'current-context').strip()}"
    assert f'href="{mount}/resources/pods/bank/vault/"' in session.get(f"{mount}/namespaces/bank/").text
    for address, status, cause in [
        ("/namespaces/No_Name/", 404, "small letters"),
        ("/resources/?health=Fine", 400, "one of"),
    ]:
        answer = session.get(address)
        assert answer.status_code == status and cause in answer.text


def test_search_knows_short_names_labels_images_and_namespaces(dashboard):
    session = dashboard.session()
    for typed, first in [
        ("svc web", "shop/web Service"),
        ("deploy/web", "shop/web Deployment"),
        ("po web", "shop/web Pod"),
        ("hpa", "HorizontalPodAutoscalers horizontalpodautoscalers.autoscaling"),
        ("sa", "ServiceAccounts serviceaccounts"),
        ("bank", "bank Namespace"),
        ("ns bank", "bank Namespace"),
        ("deployment.apps/web", "shop/web Deployment"),
        ("deployments.v1.apps/web", "shop/web Deployment"),
    ]:
        assert found(session, typed)[0] == first, typed
    assert found(session, "tier=Front") == ["shop/web Pod", "bank/vault Pod"]
    assert found(session, "pod app in (web, none),tier=Front") == ["shop/web Pod"]
    assert found(session, "pod tier=Front app!=web") == ["bank/vault Pod"]
    assert found(session, "nginx") == found(session, "NGINX:1.27") == ["shop/web Deployment"]
    assert "is not a label's value" in words(session.get("/jump/?q=app=-").text)
    assert listed(session.get("/resources/pods/?q=vault:2").text) == ["vault"]


def test_counts_pages_and_search_hold_only_what_the_person_may_list(cluster, dashboard):
    grant(cluster, "dashboard:clerk", "shop", rule(VIEW, "pods", ""))
    grant(cluster, "dashboard:clerk", "bank", rule(VIEW, "services", ""))
    (clerk,) = accounts(dashboard, "clerk")
    for address in (
        "/",
        "/namespaces/bank/",
        "/resources/?health=Failed",
        "/resources/",
        "/jump/?q=tier=Front",
    ):
        answer = clerk.get(address)
        assert answer.ok and "vault" not in answer.text and "Pods 1 failed" in words(answer.text), address
    # Pods are refused in this namespace, so their link leaves it.
    links = re.findall(r'href="(/resources/\w+/[^"]*)" title="\w+"', clerk.get("/namespaces/bank/").text)
    assert links == ["/resources/pods/", "/resources/services/?namespace=bank"]
    assert "nothing here that you may list" in clerk.get("/namespaces/kube-system/").text


def test_the_admin_gives_no_health_to_a_kind_without_one(dashboard):
    address = "/admin/history/subject/?kind=configmaps"
    listed = wait_for(lambda: "health absent" in (text := dashboard.session().get(address).text) and text)
    assert "health unknown" not in listed


def test_the_admin_has_the_same_keys_and_breaks_no_name(dashboard, open_page):
    wait_for(lambda: LONG in dashboard.session().get("/admin/history/subject/?q=hyphens").text)
    page = open_page(dashboard, "/admin/history/subject/?q=hyphens", viewport=(1100, 800))
    assert page.get_by_role("link", name=LONG).evaluate("link => link.getClientRects().length") == 1
    page.keyboard.type("?")
    expect(page.get_by_role("dialog", name="Keyboard")).to_be_visible()

    page.goto("/admin/access/user/1/change/")
    page.get_by_label("First name").fill("Ada")
    page.keyboard.press("Control+s")
    expect(page.get_by_text("was changed successfully")).to_be_visible()
    page.wait_for_load_state()
    page.keyboard.press("Control+k")
    page.keyboard.type("svc tell")
    expect(page.locator("#jump a")).to_have_text([re.compile("bank/teller")])
    page.keyboard.press("Enter")
    expect(page).to_have_url("/resources/services/bank/teller/")


def test_with_many_kinds_the_groups_of_custom_ones_start_folded(cluster, dashboard, open_page):
    for plural in ("moons", "stars"):
        cluster.apply(crd(plural, group="b.test"))
    wait_for(lambda: dashboard.session().get("/resources/stars.b.test/").ok)
    page = open_page(dashboard, "/resources/moons.b.test/")
    expect(kind(page, "planets.a.test")).to_be_hidden()
    for name in ("pods", "stars.b.test"):
        expect(kind(page, name)).to_be_visible()


def test_an_owner_is_down_only_when_none_of_its_workloads_serves(cluster, dashboard):
    namespace, session = cluster.create_namespace(), dashboard.session()
    owner = {"apiVersion": "a.test/v1", "kind": "Planet", "name": "mars", "controller": True}
    owner["uid"] = cluster.get("/apis/a.test/v1/planets/mars")["metadata"]["uid"]

    def report(name, ready):
        stalled = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
        counts = dict.fromkeys(("readyReplicas", "availableReplicas"), ready)
        status = {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, **counts}
        status["conditions"] = [] if ready else [stalled]
        cluster.patch(f"{path(namespace, 'deployments', name)}/status", {"status": status})

    for name, ready in [("old", 1), ("new", 0)]:
        manifest = deployment(name)
        manifest["metadata"]["ownerReferences"] = [owner]
        create(cluster, namespace, manifest)
        report(name, ready)
    wait_for(lambda: "Degraded mars Planet 1 of 2 Pods serves" in words(session.get("/").text))
    report("old", 0)
    wait_for(lambda: "Down mars Planet No Pod serves" in words(session.get("/").text))
    assert "are watched" not in session.get("/").text

"""One dashboard on two real control planes: `staging`, and behind a fault proxy `Prod/EU`."""

import contextlib
import html
import json
import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from websocket import WebSocketBadStatusException

from dashboard.resources.manifests.copies import COPIED_FROM
from dashboard.sandbox.processes import Port
from dashboard.services.changes.feed import PAGE_SIZE
from tests.server.scraping import Scraper
from tests.support import CRD, wait_for
from tests.support.clusters import merged_kubeconfig
from tests.support.dashboard import Socket, manage
from tests.support.kube import core_path, greeting_path
from tests.support.pages import LIST, detail, go_live, listed, words
from tests.support.people import EDIT, VIEW, accounts, grant, rule
from tests.support.proxy import FaultProxy

PROD = "/clusters/prod-eu"
SETTINGS = {
    "DASHBOARD_CONTEXTS": "Prod/EU",
    "DASHBOARD_KINDS": "greetings.k8s.test.io,configmaps,services",
    "DASHBOARD_EDITABLE_KINDS": "greetings.k8s.test.io,configmaps",
}


@pytest.fixture(scope="module")
def world(kube, module_kube, start_module_dashboard, tmp_path_factory):
    module_kube.apply(CRD)
    with contextlib.closing(FaultProxy(module_kube)) as proxy, contextlib.closing(Port()) as port:
        path = tmp_path_factory.mktemp("clusters") / "kubeconfig"
        merged_kubeconfig(path, **{"staging": kube, "Prod/EU": proxy})
        scrape = Scraper(port)
        dashboard = start_module_dashboard(kubeconfig=path, env=SETTINGS | scrape.env)
        wait_for(lambda: scrape("greetings_dashboard_watches", phase="Loading") == 0)
        yield SimpleNamespace(dashboard=dashboard, prod=module_kube, proxy=proxy, scrape=scrape)


@pytest.fixture
def both(kube, namespace, world):
    """A namespace of both clusters, with a Greeting `welcome` in each."""
    world.prod.create_namespace(namespace)
    kube.create_greeting(namespace, "welcome", "Hello from staging")
    world.prod.create_greeting(namespace, "welcome", "Hello from production")
    session = world.dashboard.session()
    for base in ("", PROD):
        wait_for(lambda base=base: listed(session.get(f"{base}{LIST}?namespace={namespace}").text))
    return namespace


def addresses(markup):
    """Where a page leads, apart from static files and its ways into other clusters."""
    markup = re.sub(r'(?s)<details id="clusters".*?</details>', "", markup.replace('\\"', '"'))
    found = re.findall(r'(?:href|action|hx-get|hx-post|connect)="(/[^"]*)"', markup)
    return {each.removeprefix("/live") for each in found if not each.startswith("/static/")}


def pairs(markup):
    """How each object of a comparison matches, by its name."""
    return {name: match for match, name in re.findall(r'data-match="(\w+)".*?<b>(.*?)</b>', markup)}


def test_pages_sockets_and_redirects_stay_in_their_cluster(kube, world, both):
    dashboard, session = world.dashboard, world.dashboard.session()
    pages = [
        "/",
        f"{LIST}?namespace={both}",
        detail(both, "welcome"),
        "/activity/",
        "/changes/",
        "/import/",
        "/nowhere/",
    ]
    for base in ("", PROD, "/clusters/staging"):
        for page in pages:
            found = addresses(session.get(base + page).text)
            assert found
            assert {re.match(r"(/clusters/[^/]+)?", each)[0] for each in found} == {base}, (page, found)
    assert "Hello from production" in session.get(PROD + detail(both, "welcome")).text
    for base, context in (("", "staging"), (PROD, "Prod/EU")):
        assert f"kubectl --context={context} edit" in words(session.get(base + detail(both, "welcome")).text)
    assert "Hello from staging" in session.get("/clusters/staging" + detail(both, "welcome")).text
    assert session.get("/clusters/unknown/").status_code == 404
    assert session.get(PROD, allow_redirects=False).headers["Location"] == f"{PROD}/"

    # The two addresses of the first cluster have equal feeds, and must not share their links.
    with contextlib.ExitStack() as stack:
        sockets = {
            base: stack.enter_context(dashboard.socket(base + pages[1]))
            for base in ("", "/clusters/staging", PROD)
        }
        for socket in sockets.values():
            socket.wait_for_text("welcome")
        kube.create_greeting(both, "pushed")
        world.prod.create_greeting(both, "pushed")
        for base, socket in sockets.items():
            assert base + detail(both, "pushed") in addresses(socket.wait_for_text("pushed"))
    cookie = f"sessionid={session.cookies['sessionid']}"
    address = f"ws://127.0.0.1:{dashboard.port}{PROD}/live{pages[1]}"
    with Socket(address, cookie=cookie, origin=dashboard.url) as socket:
        socket.wait_for_text("Hello from production")

    uid = world.prod.greeting(both, "welcome")["metadata"]["uid"]
    page = PROD + detail(both, "welcome")
    answer = session.post(f"{page}act/", {"action": "pause", "uid": uid}, allow_redirects=False)
    assert answer.headers["Location"] == page
    assert dashboard.sql(
        "SELECT c.name FROM history_auditentry a JOIN history_cluster c ON c.id = a.cluster_id WHERE uid = ?",
        uid,
    ) == [("Prod/EU",)]

    kube.wait_ready(both, "pushed")
    assert "status" not in world.prod.greeting(both, "pushed"), "the controller runs in the first alone"
    assert not world.proxy.seen(path="leases")
    assert '"cluster": "Prod/EU"' in dashboard.log
    review = session.get(f"{PROD}/admin/history/subject/find/?uid={uid}").url.replace(PROD, "")
    assert f'href="{page}"' in session.get(review).text, "the first cluster's admin leads to the other"
    assert "Cluster Prod/EU" in words(
        re.search(r'(?s)<header class="top">.*?</header>', session.get(review).text)[0]
    )
    subjects = "/admin/history/subject/"
    assert 'title="All clusters"' in session.get(subjects).text
    chosen = {"action": "review_selected", "_selected_action": review.split("/")[-3]}
    assert "in Prod/EU" in words(session.post(subjects, chosen).text)


def test_each_cluster_is_asked_for_rights(kube, world, both):
    grant(kube, "dashboard:kim", both, rule(VIEW))
    [kim] = accounts(world.dashboard, "kim")
    assert kim.get(detail(both, "welcome")).status_code == 200
    assert kim.get(PROD + detail(both, "welcome")).status_code == 403

    # On a busy machine, the first look at her rights outlasts the time that a page gives each cluster.
    overview = wait_for(
        lambda: "did not answer" not in (said := words(kim.get("/?clusters=all").text)) and said
    )
    assert "Prod/EU Not counted You may not list anything there" in overview
    search = "/jump/?q=welcome&clusters=all"
    assert PROD + detail(both, "welcome") in addresses(world.dashboard.session().get(search).text)
    found = addresses(kim.get(search).text)
    assert detail(both, "welcome") in found and PROD + detail(both, "welcome") not in found

    page = kim.get(f"/compare/?namespace={both}").text
    assert pairs(page) == {}, "what she may not list there is not known to be missing"
    assert f"Greetings in {both} of Prod/EU are not compared: you may not list them" in words(page)
    stolen = kim.post("/import/", {"copy": f"prod-eu/greetings.k8s.test.io/{both}/welcome"})
    assert stolen.status_code == 403
    note = {COPIED_FROM: json.dumps({"cluster": "Prod/EU", "namespace": both, "name": "welcome"})}
    kube.create_greeting(both, "guess", "Hello from production", annotations=note)
    wait_for(lambda: 'data-status="hidden"' in kim.get(detail(both, "guess")).text)


def test_a_token_goes_only_to_its_cluster_and_its_name_means_nothing_elsewhere(kube, world, both):
    for plane in (kube, world.prod):
        grant(plane, f"system:serviceaccount:{both}:robot", both, rule(EDIT))
    for plane, home, away in ((kube, "", PROD), (world.prod, PROD, "")):
        reviews = len(world.proxy.seen(path="tokenreviews"))
        robot = world.dashboard.session(None)
        answer = robot.post(f"{home}/accounts/token/", {"token": plane.service_account(both, "robot")})
        assert answer.url == f"{world.dashboard.url}{home}/"
        assert robot.get(home + detail(both, "welcome")).status_code == 200
        for page in (detail(both, "welcome"), "/system/", "/"):
            refused = robot.get(away + page)
            assert refused.status_code == 403
            assert "Your token is for another cluster" in words(refused.text)
        with pytest.raises(WebSocketBadStatusException):
            world.dashboard.socket(away + LIST, session=robot)
        assert robot.get(f"{home}/compare/?left=staging&right=prod-eu").status_code == 404
        assert 'id="clusters"' not in robot.get(f"{home}/?clusters=all").text
        assert robot.get(f"{home}/").status_code == 200, "the visit has not ended the session"
        assert (len(world.proxy.seen(path="tokenreviews")) > reviews) == (home == PROD)


def test_metrics_name_the_cluster(world, both):
    for cluster in ("staging", "Prod/EU"):
        assert world.scrape("greetings_dashboard_objects", cluster=cluster) >= 1
        assert world.scrape("greetings_dashboard_history_writable", cluster=cluster) == 1
    names = [family.name for family in world.scrape.families()]
    assert len(names) == len(set(names))


def test_a_bad_context_stops_the_start_and_is_named(world):
    for setting, message in (
        ({"DASHBOARD_CONTEXTS": "typo"}, r"DASHBOARD_CONTEXTS: .*typo"),
        ({"DASHBOARD_CLUSTER": "Prod/EU"}, "staging and Prod/EU would both have the name Prod/EU"),
    ):
        env = world.dashboard.env | setting | {"DASHBOARD_METRICS_BIND": ""}
        result = manage("serve", "--bind", "127.0.0.1:0", env=env, check=False)
        assert result.returncode
        assert re.search(message, result.stderr)


def test_a_comparison_holds_only_what_people_chose(kube, world, both):
    session = world.dashboard.session()
    for plane, port, address in ((kube, 30080, "one"), (world.prod, 30090, "two")):
        service = {"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]}
        plane.create(core_path(both, "services"), {"metadata": {"name": "front"}, "spec": service})
        root = {"metadata": {"name": "kube-root-ca.crt"}, "data": {"ca.crt": address}}
        plane.create(core_path(both, "configmaps"), root)
        plane.create_greeting(both, "equal")
        plane.create_greeting(both, address)
    kube.create(core_path(both, "services"), {"metadata": {"name": "lone"}, "spec": {"ports": [{"port": 1}]}})
    kube.wait_ready(both, "equal")  # it has a status and a ConfigMap on this side alone
    address = f"/compare/?left=staging&right=prod-eu&namespace={both}"
    expected = {"welcome": "differs", "one": "left", "lone": "left", "two": "right"}
    wait_for(lambda: pairs(session.get(address).text) == expected)
    wait_for(lambda: pairs(session.get(f"{address}&show=same").text) == {"equal": "same", "front": "same"})
    page = session.get(address).text
    assert 'spec.message "Hello from staging" "Hello from production"' in words(page)
    assert {detail(both, "welcome"), PROD + detail(both, "welcome")} <= addresses(page)
    assert "staging/services/" not in page, "Services are not editable"
    assert pairs(session.get("/compare/").text)[f"{both}/welcome"] == "differs"
    owned = words(session.get(f"{address}&kind=configmaps").text)
    assert "ConfigMaps that have an owner" in owned and "Neither side has" not in owned
    for query, status in (
        ("right=typo", 404),
        ("kind=greetings", 404),
        ("namespace=No!", 400),
        ("show=odd", 400),
    ):
        assert session.get(f"/compare/?{query}").status_code == status
    assert session.post("/import/", {"copy": "staging/nonsense"}).status_code == 422


def test_a_copy_is_offered_only_where_the_person_may_make_it(kube, world, both):
    world.prod.create_namespace(elsewhere := kube.create_namespace())
    kube.create_greeting(both, "new")
    for plane in (kube, world.prod):
        plane.create_greeting(elsewhere, "a", str(plane is kube))
    verbs = {
        "creator": (VIEW, [*VIEW, "create"]),
        "patcher": (VIEW, [*VIEW, "patch"]),
        "lister": (["list"], EDIT),
    }
    for person, (here, there) in verbs.items():
        grant(kube, f"dashboard:{person}", both, rule(here))
        grant(world.prod, f"dashboard:{person}", both, rule(there))
        for plane in (kube, world.prod):
            grant(plane, f"dashboard:{person}", elsewhere, rule(VIEW))
    for session, names in zip(accounts(world.dashboard, *verbs), (["new"], ["welcome"], []), strict=True):
        page = wait_for(lambda s=session: len(pairs(text := s.get("/compare/").text)) == 3 and text)
        offered = re.findall(r'name="copy"\s+value="([^"]*)"', page)
        assert offered == [f"staging/greetings.k8s.test.io/{both}/{name}" for name in names]


def test_a_copy_goes_through_the_plan_and_tells_when_its_origin_moves_on(kube, world, both, open_page):
    page = open_page(world.dashboard, f"/compare/?namespace={both}")
    page.get_by_role("button", name="Copy to Prod/EU…").click()
    expect(page.locator("#import-outcome header")).to_contain_text("in the cluster Prod/EU")
    assert world.prod.greeting(both, "welcome")["spec"]["message"] == "Hello from production"
    page.get_by_role("button", name="Apply to 1 object").click()
    expect(page.locator("#import-counts")).to_have_text("1 changed")
    assert world.prod.greeting(both, "welcome")["spec"]["message"] == "Hello from staging"

    page.locator(".step a").click()
    go_live(page)
    expect(page.locator("#origin a")).to_have_attribute("href", detail(both, "welcome"))
    origin_status = page.locator("#origin-status")
    expect(origin_status).to_have_text("It matches the origin.")
    expect(page.locator("#verdict")).to_have_attribute("data-verdict", "waiting")  # no controller runs there
    for field in ("labels", "annotations"):
        kube.patch(greeting_path(both, "welcome"), {"metadata": {field: {"tier": "gold"}}})
        expect(origin_status).to_contain_text("The origin has moved on")
        kube.patch(greeting_path(both, "welcome"), {"metadata": {field: None}})
        expect(origin_status).to_have_text("It matches the origin.")
    world.prod.set_message(both, "welcome", "Edited here")
    expect(origin_status).to_contain_text("the origin, which has not changed")
    kube.set_message(both, "welcome", "Newer")
    expect(origin_status).to_contain_text("The origin has moved on")
    expect(page.locator("#origin-tag")).to_be_visible()
    origin_status.get_by_role("link", name="Compare").click()
    go_live(page)
    expect(page.locator("[data-match=differs]")).to_contain_text("Newer")
    world.prod.set_message(both, "welcome", "Newer")
    expect(page.locator("#comparison")).to_contain_text("Nothing differs.")

    # Between namespaces, and for a kind without a generation.
    other = kube.create_namespace()
    kube.create(core_path(both, "configmaps"), {"metadata": {"name": "flags"}, "data": {"a": "1"}})
    page.goto(f"/compare/?namespace={both}&right_namespace={other}&kind=configmaps")
    page.get_by_role("button", name=f"Copy to {other}…").click()
    page.get_by_role("button", name="Apply to 1 object").click()
    expect(page.locator("#import-counts")).to_have_text("1 created")
    page.locator(".step a").click()
    expect(origin_status).to_have_text("It matches the origin.")
    kube.patch(core_path(both, "configmaps", "flags"), {"data": {"a": "2"}})
    expect(origin_status).to_contain_text("The origin has moved on")
    kube.delete(core_path(both, "configmaps", "flags"))
    expect(origin_status).to_have_text("The origin has been deleted.")


def test_the_changes_of_all_clusters_are_one_feed_that_pages_without_loss(kube, world, both):
    def read(session, address):
        page = session.get(address).text
        older = re.search(r'href="(/changes/[^"]*after=[^"]*)"', page)
        found = re.findall(r'href="([^"]*/changes/\d+/)" title', page)
        return found + (read(session, html.unescape(older[1])) if older else [])

    session, address = world.dashboard.session(), f"/changes/?namespace={both}&kind=greetings.k8s.test.io"
    with world.dashboard.socket(f"{address}&clusters=all") as socket:
        socket.wait_for_text("changes")
        world.prod.create_greeting(both, "latest", manager="latest")
        socket.wait_for_text(PROD + detail(both, "latest"), "Prod/EU")
    for number in range(PAGE_SIZE + 3):
        (world.prod if number else kube).create_greeting(both, f"g{number}", manager=f"g{number}")
    wait_for(
        lambda: (len(read(session, address)), len(set(read(session, f"{address}&clusters=all")))) == (2, 46)
    )
    everything = read(session, f"{address}&clusters=all")
    assert len(everything) == 46
    assert [each for each in everything if not each.startswith(PROD)] == read(session, address)
    assert session.get(everything[0]).status_code == 200
    assert session.get(everything[0].removeprefix(PROD)).status_code == 404, "it is not the first cluster's"

    grant(kube, "dashboard:max", both, rule(VIEW))
    [staging_only] = accounts(world.dashboard, "max")
    # A cluster that takes over a second to review a new person's rights is left out of that answer.
    assert wait_for(lambda: read(staging_only, f"{address}&clusters=all")) == read(session, address)


def test_the_switcher_keeps_the_page_and_its_filters_but_no_form(world, both, open_page):
    def switch(to):
        page.locator("#clusters summary").click()
        page.locator("#clusters").get_by_role("link", name=to).click()

    page = open_page(world.dashboard, f"{LIST}?namespace={both}")
    page.locator(".filter [name=q]").fill("welc")
    page.wait_for_url(re.compile("q=welc"))
    switch("Prod/EU")
    expect(page).to_have_url(re.compile(f"{PROD}{LIST}.*q=welc"))
    expect(page.locator("#rows")).to_contain_text("Hello from production")
    page.goto(f"{PROD}{detail(both, 'welcome')}delete/")
    switch("staging")
    expect(page).to_have_url(detail(both, "welcome"))
    switch("All clusters")
    expect(page.locator("#by-cluster tbody th")).to_have_text(["staging", "Prod/EU"])


def test_a_slow_or_absent_cluster_says_so_and_holds_up_nothing(kube, world, both, start_dashboard):
    dashboard, proxy = world.dashboard, world.proxy
    for plane in (kube, world.prod):
        grant(plane, "dashboard:lee", both, rule(VIEW))
    [lee] = accounts(dashboard, "lee")
    with proxy.hold(path="subjectaccessreviews"):
        assert lee.get(detail(both, "welcome")).status_code == 200
        assert not any(b"dashboard:lee" in request.body for request in proxy.seen())
        assert "Prod/EU Not counted It did not answer within 1 s" in words(lee.get("/?clusters=all").text)

    with dashboard.socket("/?clusters=all") as socket:
        socket.wait_for_text("by-cluster")
        proxy.refuse()
        socket.wait_for_text("Not counted")
    session = dashboard.session()
    assert "Not searched Prod/EU" in words(session.get("/jump/?q=welcome&clusters=all").text)
    assert "Nothing can be compared Prod/EU:" in words(session.get("/compare/").text)
    assert "Prod/EU is left out" in words(session.get("/changes/?clusters=all").text)
    assert "Prod/EU Away" in words(session.get(LIST).text)
    with dashboard.socket(f"/compare/?namespace={both}") as socket:
        socket.wait_for_text("Nothing can be compared")
        proxy.recover()
        socket.wait_for_text("Hello from production")

    # Even as the first cluster, one that never answers keeps no process from becoming ready.
    with proxy.hold():
        path = merged_kubeconfig(dashboard.data_dir / "kubeconfig", silent=proxy, staging=kube)
        env = {"DASHBOARD_CONTEXTS": "staging", "DASHBOARD_URL": "http://ops.example/prefix"}
        second = start_dashboard(kubeconfig=path, role="web", env=env)
        page = f"/clusters/staging{LIST}?namespace={both}"
        link = "/prefix/clusters/staging" + detail(both, "welcome")
        assert link in addresses(second.session().get(f"/prefix{page}").text)
        with second.socket(page) as socket:
            socket.wait_for_text(link)

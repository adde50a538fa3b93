"""The JSON API of one dashboard on two clusters: `staging` runs Pods, and `prod` is behind a fault proxy."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.urls import reverse

from tests.support import wait_for
from tests.support.clusters import merged_kubeconfig
from tests.support.people import VIEW, accounts, grant, rule
from tests.support.timers import timers
from tests.support.workloads import create, deployment, path

V1, PROD = "/api/v1/", "/clusters/prod/api/v1/"
GREETINGS = "resources/greetings.k8s.test.io/"
EXPLAINED = ("kind", "namespace", "name", "health", "reason", "verdict", "cause")


@pytest.fixture(scope="module")
def dashboard(workloads, module_proxy, start_module_dashboard, tmp_path_factory):
    kubeconfig = tmp_path_factory.mktemp("api") / "kubeconfig"
    merged_kubeconfig(kubeconfig, staging=workloads, prod=module_proxy)
    env = timers(FRESH_SECONDS=2) | {
        "DASHBOARD_CONTEXTS": "prod",
        "DASHBOARD_KINDS": "greetings.k8s.test.io,namespaces,@workloads",
        "DASHBOARD_GRACE_SECONDS": 1,
    }
    dashboard = start_module_dashboard(workloads, kubeconfig=kubeconfig, role="web", env=env)
    wait_for(lambda: dashboard.session().get(PROD + GREETINGS).ok)
    return dashboard


def ask(session, address, status=200, method="GET", **options):
    answer = session.request(method, address, allow_redirects=False, **options)
    assert answer.status_code == status, answer.text
    assert answer.headers["Content-Type"].startswith("application/json")
    if status >= 400:
        assert list(answer.json()) == ["status", "title", "message"]
    if status == 401:
        assert answer.headers["WWW-Authenticate"] == "Bearer"
    return answer.json()


def bearer(dashboard, token):
    session = dashboard.session(None)
    session.headers["Authorization"] = f"Bearer {token}"
    return session


def pages(session, address):
    found = []
    while address:
        page = ask(session, address)
        found.append(page["items"])
        address = page["next"]
    return found


def test_a_cause_is_that_of_explain_and_only_for_those_who_may_read_it(workloads, dashboard):
    namespace, admin = workloads.create_namespace(), dashboard.session()
    wait_for(lambda: workloads.get(path(namespace, "serviceaccounts", "default")))
    create(workloads, namespace, deployment("web", "shop/web:missing"))
    one = f"{V1}resources/deployments.apps/{namespace}/web/"
    feed = f"{V1}changes/?namespace={namespace}&kind=deployments.apps&verdict=failed&since=1h"
    (change,) = wait_for(lambda: ask(admin, feed)["items"])
    found = ask(admin, one)
    assert (found["cluster"], found["health"], found["verdict"]) == ("staging", "Failed", "failed")
    assert found["object"]["spec"] == workloads.get(path(namespace, "deployments", "web"))["spec"]
    assert (found["url"], change["objects"][0]["action"]) == (dashboard.url + one, "create")
    for each in (found, change):
        assert "cannot pull the image" in each["cause"]["summary"]
        assert [ref["kind"] for ref in each["cause"]["path"]] == ["Deployment", "ReplicaSet", "Pod"]
        assert admin.get(each["html_url"]).ok
    assert ask(admin, change["url"])["moves"][-1]["verdict"] == "failed"
    (explained,) = json.loads(
        dashboard.manage("explain", "deploy/web", "-n", namespace, "--json", check=False).stdout
    )
    assert found["cause"].pop("change") == change["cause"]["change"] == change["id"]
    for each in (explained, found):  # the kubelet's words alternate between a pull and its back-off
        each["cause"]["evidence"] = bool(each["cause"]["evidence"])
    for field in (*EXPLAINED, "findings"):
        assert explained[field] == found[field]

    grant(workloads, f"system:serviceaccount:{namespace}:ci", namespace, rule(VIEW, "deployments", "apps"))
    robot = bearer(dashboard, workloads.service_account(namespace, "ci"))
    (listed,), (told,) = (
        ask(robot, V1 + each)["items"] for each in ("resources/deployments.apps/", "changes/")
    )
    for each in (listed, ask(robot, one), told, ask(robot, told["url"])):
        assert (each["verdict"], each["cause"], each["cause_hidden"]) == ("failed", None, True)
        assert "pull" not in json.dumps(each)
    assert listed["reason"].endswith("The cause lies in objects that you may not read.")
    assert "“list” on pods" in ask(robot, f"{V1}resources/pods/?namespace={namespace}", 403)["message"]
    [stranger] = accounts(dashboard, "stranger")
    for address in (feed, f"{V1}changes/", f"{V1}changes/?namespace={namespace}"):
        ask(stranger, address, 403)
    ask(robot, f"{V1}changes/?namespace=default", 403)
    ask(stranger, told["url"], 404)
    ask(stranger, one, 403)
    assert ask(admin, f"{V1}resources/namespaces/-/{namespace}/")["namespace"] == ""
    workloads.delete(path(namespace, "deployments", "web"))


def test_next_leads_through_every_item_and_keeps_the_cluster_and_the_query(kube, namespace, dashboard):
    admin, names = dashboard.session(), [f"g{number:02}" for number in range(53)]
    for name in names:
        kube.create_greeting(namespace, name, manager=name, labels={"odd": str(name == "g01")})
    feed = f"{PROD}changes/?namespace={namespace}&kind=greetings.k8s.test.io"
    wait_for(lambda: [len(page) for page in pages(admin, feed)] == [40, 13])
    assert [each["objects"][0]["name"] for page in pages(admin, feed) for each in page] == names[::-1]
    listing = f"{PROD}{GREETINGS}?namespace={namespace}"
    first, second = pages(admin, f"{listing}&sort=-name&selector=odd%3DFalse")
    assert (len(first), [(each["cluster"], each["name"]) for each in second]) == (
        50,
        [("prod", "g02"), ("prod", "g00")],
    )
    assert [each["name"] for each in ask(admin, f"{listing}&q=g52")["items"]] == ["g52"]
    for empty in (f"{listing}&page=3", f"{listing}&health=failed", f"{V1}{GREETINGS}?namespace={namespace}"):
        assert ask(admin, empty) == {"items": [], "next": None}


def test_an_order_that_an_edit_can_change_comes_in_one_page(kube, namespace, dashboard):
    admin, listing = dashboard.session(), f"{PROD}{GREETINGS}?namespace={namespace}&sort="
    names = [f"g{number:03}" for number in range(102)]
    for name in names:
        kube.create_greeting(namespace, name, name)
    wait_for(lambda: sum(map(len, pages(admin, listing))) == len(names))
    for sort in ("-health", "-message"):
        (page,) = pages(admin, listing + sort)
        assert [each["name"] for each in page] == names[::-1]
        assert ask(admin, f"{listing}{sort}&page=2") == {"items": [], "next": None}


@pytest.mark.parametrize("sort", ["", "-name", "age"])
def test_next_neither_skips_nor_repeats_while_objects_come_and_go(kube, namespace, dashboard, sort):
    def names(*found):
        return [each["name"] for page in found for each in page]

    admin, listing = dashboard.session(), f"{PROD}{GREETINGS}?namespace={namespace}&sort={sort}"
    for number in range(54):
        kube.create_greeting(namespace, f"g{number:02}")
    wait_for(lambda: len(names(*pages(admin, listing))) == 54)
    before, first = names(*pages(admin, listing)), ask(admin, listing)
    for name in (before[0], before[49]):
        kube.delete_greeting(namespace, name)
    wait_for(lambda: len(names(*pages(admin, listing))) == 52)
    assert names(first["items"], *pages(admin, first["next"])) == before
    for name in ("a1", "a2", "a3", "z1", "z2", "z3"):
        kube.create_greeting(namespace, name)
    wait_for(lambda: len(names(*pages(admin, listing))) == 58)
    assert [name for name in names(*pages(admin, first["next"])) if name[0] == "g"] == before[50:]


def test_every_answer_is_json_and_the_document_has_every_route(dashboard):
    admin, nobody = dashboard.session(), dashboard.session(None)
    for address, status, cause in (
        (f"{V1}{GREETINGS}?selector=a%3D%3D%3Db", 400, "filter"),
        (f"{V1}{GREETINGS}?health=fine", 400, "Health is one of"),
        (f"{V1}{GREETINGS}?sort=height", 400, "sort is one of"),
        (f"{V1}{GREETINGS}?page=0", 400, "page"),
        (f"{V1}changes/?since=yesterday", 400, "Write it like 20m"),
        (f"{V1}{GREETINGS}?after=g07", 400, "as a previous page gave it"),
        (f"{V1}{GREETINGS}?labelSelector=a", 400, "no parameter “labelSelector”"),
        (f"{V1}changes/?status=failed", 400, "This takes namespace, kind, name, verdict"),
        (f"{V1}changes/?verdict=failed&verdict=held", 400, "verdict takes one value"),
        (f"{V1}changes/1/?verdict=failed", 400, "This takes none"),
        (f"{V1}changes/?kind=namespaces&namespace=default", 400, "in no namespace"),
        (f"{V1}changes/?namespace=shop,pay", 400, "namespace is one name"),
        (f"{V1}{GREETINGS}?namespace=Shop", 400, "namespace is one name"),
        (f"{V1}changes/?name=deployment/web", 400, "without kind or namespace"),
        (f"{V1}changes/?since=1h&until=2h", 400, "since is after until"),
        (f"{V1}changes/?since=2999-01-01T00:00Z", 400, "since is after now"),
        (f"{V1}changes/?kind=deployments", 404, "Did you mean deployments.apps?"),
        (f"{V1}resources/secrets/", 404, "DASHBOARD_SECRETS is off"),
        (f"{V1}{GREETINGS}default/absent/", 404, "There is no Greeting default/absent"),
        (f"{V1}changes/{10**30}/", 404, "No such change"),
        (f"{V1}changes", 404, "final slash"),
        (f"{V1}docs", 404, f"{V1}openapi.json"),
        ("/clusters/prod/api/", 404, f"{PROD}openapi.json"),
        ("/clusters/typo/api/v1/changes/", 404, "No such cluster"),
    ):
        assert cause in str(ask(admin, address, status)), address
        ask(nobody, address, 401)
    for method in ("POST", "PUT", "DELETE", "OPTIONS"):
        ask(admin, f"{V1}changes/", 405, method)
        ask(nobody, f"{V1}changes/", 401, method)
    ask(admin, f"{V1}changes/", 400, headers={"Host": "elsewhere.test"})
    assert admin.head(f"{V1}changes/").status_code == 200

    document = ask(admin, f"{PROD}openapi.json")
    values = {"kind": "k", "namespace": "ns", "name": "n", "id": 1}
    routes = {"list": ["k"], "object": ["k", "ns", "n"], "changes": [], "change": [1]}
    assert [each.format(**values) for each in document["paths"]] == [
        "/clusters/prod" + reverse(f"api-{name}", args=args) for name, args in routes.items()
    ]
    assert document["security"] == [{"token": []}, {"session": []}]


def test_a_token_is_checked_as_at_a_sign_in_and_only_failures_count(kube, module_proxy, namespace, dashboard):
    def audited():
        return dashboard.sql(
            "SELECT result FROM history_auditentry WHERE action = 'sign-in' AND method = 'token'"
        )

    token, address = kube.service_account(namespace, "ci"), f"{PROD}changes/"
    grant(kube, f"system:serviceaccount:{namespace}:ci", namespace, rule(VIEW))
    kube.create_greeting(namespace, "a")
    sessions = dashboard.sql("SELECT count(*) FROM django_session")
    with ThreadPoolExecutor(60) as pool:
        answers = list(pool.map(lambda _: bearer(dashboard, token).get(f"{PROD}openapi.json"), range(60)))
    assert {(each.status_code, len(each.cookies)) for each in answers} == {(200, 0)}
    assert dashboard.sql("SELECT count(*) FROM django_session") == sessions
    assert audited() == dashboard.sql("SELECT * FROM access_signinattempt") == []

    robot, reviews = bearer(dashboard, token), len(module_proxy.seen(path="tokenreviews"))
    ask(robot, f"{V1}changes/", 401)
    ask(robot, "/clusters/typo/api/v1/changes/", 404)
    assert len(module_proxy.seen(path="tokenreviews")) == reviews
    assert robot.get("/clusters/prod/changes/", allow_redirects=False).is_redirect, "pages take no Bearer"
    ask(dashboard.session(), address, 401, headers={"Authorization": "Bearer wrong"})
    dashboard.sql("UPDATE access_user SET is_active = false WHERE source = 'token'")
    assert "deactivated" in ask(robot, address, 401)["message"]
    dashboard.sql("UPDATE access_user SET is_active = true")

    statuses = [bearer(dashboard, f"wrong-{number}").get(address).status_code for number in range(48)]
    assert statuses == [401] * 47 + [429]
    assert audited() == [("refused",)] * 50
    assert dashboard.session(None).post("/accounts/token/", {"token": "wrong"}).status_code == 429
    ask(robot, address)
    dashboard.sql("DELETE FROM access_signinattempt")

    browser = dashboard.session(None)
    browser.post("/clusters/prod/accounts/token/", {"token": token})
    ask(browser, address)
    assert ask(browser, f"{V1}changes/", 403)["title"] == "Your token is for another cluster"
    assert token not in dashboard.log


def test_a_lost_cluster_gives_nothing_stale_and_locks_nobody_out(kube, module_proxy, namespace, dashboard):
    admin, robot = dashboard.session(), bearer(dashboard, kube.service_account(namespace, "new"))
    [newcomer] = accounts(dashboard, "newcomer")
    module_proxy.refuse()
    wait_for(lambda: not admin.get(PROD + GREETINGS).ok)
    assert "No news from the cluster" in ask(admin, PROD + GREETINGS, 503)["title"]
    assert module_proxy.url not in str(ask(robot, f"{PROD}changes/", 503))
    assert dashboard.sql("SELECT * FROM access_signinattempt") == []
    ask(newcomer, f"{PROD}changes/", 503)
    for rest in ("?verdict=failed", f"?namespace={namespace}", "?kind=greetings.k8s.test.io", "1/"):
        assert "No news from the cluster" in ask(admin, f"{PROD}changes/{rest}", 503)["title"]
    ask(admin, V1 + GREETINGS)
    module_proxy.recover()
    wait_for(lambda: robot.get(f"{PROD}openapi.json").ok and admin.get(f"{PROD}changes/").ok)


def test_without_token_sign_in_a_namespace_or_history_and_then_without_a_database(
    kube, namespace, start_dashboard, postgres
):
    env = {"DASHBOARD_TOKEN_SIGNIN": "false", "DATABASE_URL": postgres.create_database()}
    env |= {"DASHBOARD_NAMESPACES": namespace, "DASHBOARD_HISTORY_OFF": "greetings.k8s.test.io"}
    dashboard = start_dashboard(role="web", env=env)
    admin, robot = dashboard.session(), bearer(dashboard, kube.service_account(namespace, "ci"))
    assert "DASHBOARD_TOKEN_SIGNIN is off" in ask(robot, f"{V1}changes/", 401)["message"]
    assert ask(admin, f"{V1}openapi.json", headers=robot.headers)["security"] == [{"session": []}]
    for rest in (f"{GREETINGS}?namespace=default", f"{GREETINGS}default/a/", "changes/?namespace=default"):
        assert "does not watch the namespace default" in ask(admin, V1 + rest, 404)["message"]
    assert "does not watch the namespace default" in admin.get(f"/{GREETINGS}?namespace=default").text
    assert "HISTORY_OFF" in ask(admin, f"{V1}changes/?kind=greetings.k8s.test.io", 404)["message"]
    postgres.stop()
    try:
        assert ask(admin, f"{V1}changes/", 503)["title"] == "The database is away"
    finally:
        postgres.start()

"""Kubernetes decides what each person sees and does."""

import json
import re
import time

import pytest

from tests.access.sockets import close_code, refusal
from tests.support import wait_for
from tests.support.kube import greeting_path
from tests.support.pages import LIST, detail, listed, words
from tests.support.people import EDIT, EVENTS, VIEW, accounts, grant, rule
from tests.support.timers import timers
from tests.web.editing.pages import post

PEOPLE = ("member", "named", "counted", "revoked", "heir", "stranded")


@pytest.fixture(scope="module")
def proxy(module_proxy):
    return module_proxy


@pytest.fixture(scope="module")
def dashboard(start_module_dashboard, proxy):
    return start_module_dashboard(proxy)


@pytest.fixture(scope="module")
def people(dashboard):
    return dict(zip(PEOPLE, accounts(dashboard, *PEOPLE, group="all"), strict=True))


def test_a_role_in_one_namespace_gives_a_dashboard_of_it(kube, dashboard, people, namespace):
    member, other = people["member"], kube.create_namespace()
    grant(kube, "dashboard:member", namespace, rule([*VIEW, "patch"]))
    kube.create_greeting(other, "hidden")
    kube.create_greeting(namespace, "ours")
    kube.wait_ready(namespace, "ours")

    wait_for(lambda: "ours" in member.get("/activity/").text)
    for path in ("/", LIST, "/activity/", "/access/", "/system/"):
        page = member.get(path)
        assert page.ok and other not in page.text and ">hidden<" not in page.text
    listing = member.get(LIST).text
    assert listed(listing) == ["ours"] and "All 1 " in words(listing)
    assert "New Greeting" not in listing and "lack the verb “create”" in listing
    page = member.get(detail(namespace, "ours")).text
    assert ">Save<" in page and ">Delete<" not in page and "lack the verb “delete”" in page
    assert "lack the verb “list” on events" in page and "from greetings-controller" not in page
    assert "from greetings-controller" not in member.get("/activity/?type=events").text
    mine = words(member.get("/access/").text)
    assert "dashboard:member" in mine and "dashboard:all , system:authenticated" in mine
    assert f"Greetings {namespace} {namespace} no {namespace} no" in mine
    kube.delete_greeting(other, "hidden")


def test_a_grant_for_one_name_opens_only_that_page(kube, people, namespace):
    grant(kube, "dashboard:named", namespace, rule(VIEW, resourceNames=["mine"]))
    for name in ("mine", "yours"):
        kube.create_greeting(namespace, name)
    paths = [detail(namespace, "mine"), detail(namespace, "yours"), detail(namespace, "none"), LIST]
    assert [people["named"].get(path).status_code for path in paths] == [200, 403, 403, 403]


def test_rows_cost_no_reviews_and_answers_are_remembered(kube, proxy, people, namespace):
    grant(kube, "dashboard:counted", None, rule(EDIT), EVENTS)
    for number in range(30):
        kube.create_greeting(namespace, f"g{number}")

    def reviews():
        return [each for each in proxy.seen(path="subjectaccessreviews") if b"dashboard:counted" in each.body]

    wait_for(lambda: len(listed(people["counted"].get(f"{LIST}?namespace={namespace}").text)) == 30)
    assert people["counted"].get(LIST).ok
    asked = [json.loads(each.body)["spec"]["resourceAttributes"] for each in reviews()]
    assert len(asked) == len({str(each) for each in asked}) <= 8


def test_a_write_asks_afresh_and_its_refusal_is_audited(kube, dashboard, people, namespace):
    session, url = people["revoked"], f"{detail(namespace, 'a')}edit/"
    binding = grant(kube, "dashboard:revoked", namespace, rule(EDIT))
    greeting = kube.create_greeting(namespace, "a", "kept")
    form = session.get(f"{url}?view=yaml")
    kube.delete(binding)
    review = {
        "user": "dashboard:revoked",
        "resourceAttributes": {
            "verb": "patch",
            "group": "k8s.test.io",
            "resource": "greetings",
            "namespace": namespace,
        },
    }
    wait_for(
        lambda: (
            not kube.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": review})["status"][
                "allowed"
            ]
        )
    )

    draft = greeting | {"metadata": {"name": "a", "namespace": namespace}, "spec": {"message": "my draft"}}
    answer = post(session, url, form, do="save", yaml=json.dumps(draft))
    assert answer.status_code == 403 and "lack the verb “patch”" in answer.text and "my draft" in answer.text
    assert kube.greeting(namespace, "a")["spec"]["message"] == "kept"
    assert re.search(r'"person": "revoked".*"result": "refused"', dashboard.log)


def test_a_namespace_that_is_made_again_hides_the_earlier_history(kube, dashboard, people):
    namespace, heir = kube.create_namespace(), people["heir"]
    uid = kube.create_greeting(namespace, "reused", "the old team's words")["metadata"]["uid"]
    path = detail(namespace, "reused")
    wait_for(lambda: "Created" in words(dashboard.session().get(path).text))
    kube.kubectl("delete", "namespace", namespace)
    kube.create_namespace(namespace)
    grant(kube, "dashboard:heir", namespace, rule(VIEW), EVENTS)
    kube.create_greeting(namespace, "reused", "first of the new team")
    wait_for(lambda: "first of the new team" in heir.get("/activity/").text)

    assert "one deleted" in dashboard.session().get(path).text
    for each in (
        path,
        f"{path}?uid={uid}",
        f"{path}revision/?uid={uid}",
        f"{path}restore/?uid={uid}",
        "/activity/",
    ):
        page = heir.get(each).text
        assert "old team" not in page and "one deleted" not in page
    kube.delete(greeting_path(namespace))


def test_no_answer_means_no(kube, proxy, people, namespace):
    grant(kube, "dashboard:stranded", namespace, rule(EDIT))
    kube.create_greeting(namespace, "a")
    with proxy.answer(500, times=None, path="subjectaccessreviews"):
        answer = people["stranded"].get(detail(namespace, "a"))
        assert answer.status_code == 503 and "No answer counts as a no" in answer.text
    assert people["stranded"].get(detail(namespace, "a")).ok


def test_sockets_stop_at_the_first_check_after_losing_their_right(kube, namespace, start_dashboard):
    dashboard = start_dashboard(role="web", env=timers(FRESH_SECONDS=1, RECHECK_SECONDS=(0.5, 1)))
    names = ("leaver", "disabled", "unbound")
    people = dict(zip(names, accounts(dashboard, *names, group="all"), strict=True))
    kube.create_greeting(namespace, "a")
    bindings = {name: grant(kube, f"dashboard:{name}", namespace, rule(VIEW)) for name in names}
    grant(kube, f"system:serviceaccount:{namespace}:robot", namespace, rule(VIEW))
    robot = dashboard.session(None)
    robot.post("/accounts/token/", {"token": kube.service_account(namespace, "robot")})
    sessions = [people["leaver"], people["disabled"], people["unbound"], robot]
    sockets = [dashboard.socket(detail(namespace, "a"), session=session) for session in sessions]
    for socket in sockets:
        socket.wait_for_text("object-state")

    people["leaver"].post("/accounts/logout/")
    dashboard.sql("UPDATE access_user SET is_active = 0 WHERE username = 'disabled'")
    kube.delete(bindings["unbound"])
    kube.delete(f"/api/v1/namespaces/{namespace}/serviceaccounts/robot")

    deadline = time.monotonic() + 30
    assert [close_code(socket, deadline) for socket in sockets] == [4401, 4401, 4403, 4401]
    assert [refusal(dashboard, detail(namespace, "a"), each) for each in sessions] == [4401, 4401, 4403, 4401]
    assert [
        session.get(detail(namespace, "a"), allow_redirects=False).status_code for session in sessions
    ] == [302, 302, 403, 302]

"""Every write, sign-in and account change leaves an entry."""

import contextlib
import json
from http.client import HTTPConnection

import pytest

from tests.support import stays, wait_for
from tests.support.pages import LIST, detail
from tests.web.editing.pages import post

COLUMNS = ("person", "method", "address", "action", "name", "uid", "version", "diff", "result", "detail")


@pytest.fixture(scope="module")
def proxy(module_proxy):
    return module_proxy


@pytest.fixture(scope="module")
def dashboard(start_module_dashboard, database, proxy):
    return start_module_dashboard(proxy, role="web", env=database.env)


def entries(database, **where):
    condition = " AND ".join(f"{column} = ?" for column in where)
    rows = database.run(
        f"SELECT {', '.join(COLUMNS)} FROM history_auditentry WHERE {condition} ORDER BY id", *where.values()
    )
    return [
        entry | {"diff": json.loads(entry["diff"])}
        for entry in (dict(zip(COLUMNS, row, strict=True)) for row in rows)
    ]


def save(dashboard, url, namespace, spec, do="save"):
    session = dashboard.session()
    manifest = {
        "apiVersion": "k8s.test.io/v1alpha1",
        "kind": "Greeting",
        "metadata": {"name": "a", "namespace": namespace},
    }
    form = post(session, url, session.get(url), do="yaml")
    return post(session, url, form, do=do, yaml=json.dumps(manifest | {"spec": spec}))


def test_writes_and_refused_writes_are_rows_and_log_lines(kube, dashboard, database, namespace):
    edit = f"{detail(namespace, 'a')}edit/"
    save(dashboard, f"{LIST}new/", namespace, {"message": "one"})
    save(dashboard, edit, namespace, {"message": "only a preview"}, do="preview")
    save(dashboard, edit, namespace, {"message": "two\nFAKE LOG LINE\x00"})
    metadata = kube.greeting(namespace, "a")["metadata"]
    save(dashboard, edit, namespace, {"message": "two\nFAKE LOG LINE\x00", "mesage": "typo"})
    dashboard.session().post(f"{detail(namespace, 'a')}delete/", {"uid": metadata["uid"]})

    created, patched, refused, deleted = found = entries(database, namespace=namespace)
    assert [(entry["action"], entry["result"]) for entry in found] == [
        ("create", "done"),
        ("patch", "done"),
        ("patch", "refused"),
        ("delete", "done"),
    ]
    assert {(entry["person"], entry["method"], entry["address"], entry["uid"]) for entry in found} == {
        ("admin", "link", "127.0.0.1", metadata["uid"])
    }
    assert created["diff"] == [{"field": "spec.message", "new": "one"}]
    assert patched["diff"] == [{"field": "spec.message", "old": "one", "new": "two\nFAKE LOG LINE\x00"}]
    assert patched["version"] == int(metadata["resourceVersion"])
    assert "mesage" in refused["detail"] and refused["version"] is None
    assert deleted["diff"][0]["old"].startswith("two")
    logged = [
        json.loads(line.partition("dashboard.audit: ")[2])
        for line in dashboard.log.splitlines()
        if namespace in line
    ]
    assert [(line["action"], line["diff"]) for line in logged] == [
        (entry["action"], entry["diff"]) for entry in found
    ]


def test_the_entry_is_pending_first_and_the_timeline_waits_for_it(
    kube, dashboard, database, proxy, namespace
):
    kube.create_greeting(namespace, "a")
    with dashboard.socket(detail(namespace, "a")) as socket, proxy.delay_response(1.5, method="PATCH"):
        save(dashboard, f"{detail(namespace, 'a')}edit/", namespace, {"message": "slow answer"})
        socket.wait_for_text('<b class="person">admin</b>')

    with proxy.answer(502, method="PATCH"):
        save(dashboard, f"{detail(namespace, 'a')}edit/", namespace, {"message": "no answer"})
    assert [entry["result"] for entry in entries(database, namespace=namespace)] == ["done", "unknown"]


def test_without_an_entry_there_is_no_write(kube, dashboard, database, namespace):
    kube.create_greeting(namespace, "a", "kept")
    session, url = dashboard.session(), f"{detail(namespace, 'a')}edit/"
    form = session.get(f"{url}?view=yaml")
    manifest = json.dumps(
        {
            "apiVersion": "k8s.test.io/v1alpha1",
            "kind": "Greeting",
            "metadata": {"name": "a", "namespace": namespace},
            "spec": {"message": "my draft"},
        }
    )
    database.run("ALTER TABLE history_auditentry RENAME TO elsewhere")
    try:
        answer = post(session, url, form, do="save", yaml=manifest)
    finally:
        database.run("ALTER TABLE elsewhere RENAME TO history_auditentry")
    assert "audit entry cannot be stored" in answer.text and "my draft" in answer.text
    assert kube.greeting(namespace, "a")["spec"]["message"] == "kept"


def test_sign_ins_and_account_changes_are_audited(dashboard, database):
    admin, password = dashboard.session(), "a long pass phrase"
    admin.post("/admin/auth/group/add/", {"name": "reviewers"})
    admin.post(
        "/admin/access/user/add/",
        {"username": "kim", "usable_password": "true", "password1": password, "password2": password},
    )
    ((user,),), ((group,),) = (
        database.run(sql)
        for sql in ("SELECT id FROM access_user WHERE username = 'kim'", "SELECT id FROM auth_group")
    )
    admin.post(f"/admin/access/user/{user}/change/", {"is_active": "on", "is_staff": "on", "groups": group})
    kim = dashboard.session(None)
    kim.post("/accounts/login/", {"username": "kim", "password": "wrong guess"})
    kim.post("/accounts/login/", {"username": "kim", "password": password})
    kim.post("/accounts/logout/")

    assert [entry["person"] for entry in entries(database, action="create group", name="reviewers")] == [
        "admin"
    ]
    about_kim = wait_for(lambda: entries(database, name="kim"))
    assert about_kim[0]["action"] == "create account"
    changed = [change for entry in about_kim[1:] for change in entry["diff"]]
    assert {"field": "is_staff", "old": False, "new": True} in changed
    assert {"field": "groups", "new": ["reviewers"]} in changed
    assert [
        (entry["action"], entry["result"], entry["method"]) for entry in entries(database, person="kim")
    ] == [
        ("sign-in", "refused", "password"),
        ("sign-in", "done", "password"),
        ("sign-out", "done", "password"),
    ]
    stored = str(database.run("SELECT * FROM history_auditentry")) + dashboard.log
    assert password not in stored and "wrong guess" not in stored and "pbkdf2" not in stored


def test_a_browser_that_leaves_during_a_write_still_gets_its_entry_completed(
    kube, dashboard, database, proxy, namespace
):
    kube.create_greeting(namespace, "a")
    with (
        proxy.hold(method="PATCH") as held,
        contextlib.closing(HTTPConnection("127.0.0.1", dashboard.port)) as browser,
    ):
        session = dashboard.session()
        session.get("/")
        headers = {
            "Cookie": "; ".join(f"{name}={value}" for name, value in session.cookies.items()),
            "X-CSRFToken": session.cookies["csrftoken"],
            "Content-Type": "application/x-www-form-urlencoded",
        }
        browser.request("POST", f"{detail(namespace, 'a')}act/", "action=pause", headers)
        wait_for(lambda: held.hits)
        browser.close()
        stays(
            lambda: [entry["result"] for entry in entries(database, namespace=namespace)] == ["pending"], 0.5
        )
    wait_for(lambda: [entry["result"] for entry in entries(database, namespace=namespace)] == ["done"])


def test_a_malformed_session_cookie_is_nobody(dashboard):
    headers = {"Cookie": 'sessionid="\\000aaaaaaaaaa"'}
    assert dashboard.session(None).get("/", headers=headers, allow_redirects=False).status_code == 302

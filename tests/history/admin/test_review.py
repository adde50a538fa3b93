"""Reviewers find, read, mark and export what they may see, and change none of it."""

import re

import pytest

from tests.history.admin.pages import AUDIT, GREETINGS, RESOURCES, REVIEWS, listed, mark, page_of, rows
from tests.support import wait_for
from tests.support.kube import core_path
from tests.support.pages import detail, words
from tests.support.people import accounts
from tests.web.editing.pages import post

pytestmark = pytest.mark.slow

KIND = "greetings.k8s.test.io"


def add_event(kube, database, greeting, message):
    about = {"apiVersion": greeting["apiVersion"], "kind": "Greeting"} | {
        field: greeting["metadata"][field] for field in ("name", "namespace", "uid")
    }
    event = {"metadata": {"generateName": "e-"}, "involvedObject": about, "reason": "Odd", "message": message}
    kube.create(core_path(about["namespace"], "events"), event)
    wait_for(lambda: database.run("SELECT 1 FROM history_eventrecord WHERE message = ?", message))


def delete(kube, database, greeting):
    metadata = greeting["metadata"]
    kube.delete_greeting(metadata["namespace"], metadata["name"])
    wait_for(lambda: database.run("SELECT 1 FROM history_subject WHERE deleted AND uid = ?", metadata["uid"]))


def test_present_and_deleted_objects_are_found_read_and_linked(kube, dashboard, database, namespace):
    admin = dashboard.session()
    old = kube.create_greeting(namespace, "old", "Farewell")
    old_uid = database.wait_recorded(old)
    kept = kube.create_greeting(namespace, "kept", "<b>Good morning</b>")
    uid = database.wait_recorded(kube.patch_status(namespace, "kept", {"ready": True}))
    add_event(kube, database, kept, "Something happened")
    delete(kube, database, old)

    assert listed(admin, GREETINGS, namespace=namespace) == ["kept", "old"]
    assert listed(admin, GREETINGS, namespace=namespace, q="good MORNING") == ["kept"]
    assert listed(admin, RESOURCES, namespace=namespace, state="deleted", kind=KIND) == ["old"]
    assert listed(admin, RESOURCES, q=uid) == ["kept"]
    page = page_of(admin, uid)
    assert GREETINGS in page.url and "<b>Good morning" not in page.text
    for text in ("<b>Good morning</b>", "ready: true", "Status changed", "Created", "Something happened"):
        assert text in words(page.text)
    for each, url in (
        (uid, detail(namespace, "kept")),
        (old_uid, f"{detail(namespace, 'old')}?uid={old_uid}"),
    ):
        page = page_of(admin, each)
        assert f'href="{url}"' in page.text
        back = re.search(r'id="review-link"[^>]* href="([^"]*)"', admin.get(url).text)[1]
        assert admin.get(back.replace("&amp;", "&")).url == page.url

    database.run("UPDATE history_subject SET changed = '2098-03-04 05:06:07' WHERE uid = ?", uid)
    assert "changed__year=2098" in admin.get(RESOURCES).text
    assert "changed__year=2097" not in admin.get(RESOURCES).text
    assert "changed__day=4" in admin.get(f"{RESOURCES}?changed__year=2098").text
    assert listed(admin, RESOURCES, changed__year=2098, changed__month=3, changed__day=4) == ["kept"]
    for query in ("changed__year=9999&changed__month=12", "changed__day=x", "namespace=%00", "q=%00", "p=99"):
        assert admin.get(f"{RESOURCES}?{query}").status_code == 200, query
    assert admin.get(f"{RESOURCES}?events__message__contains=S").status_code == 400


def test_a_review_is_of_what_was_seen_and_outlives_history(kube, dashboard, database, namespace):
    admin = dashboard.session()
    greeting = kube.create_greeting(namespace, "a", "first words")
    uid = database.wait_recorded(greeting)

    def statuses():
        found = (
            each for each in ("never", "changed", "reviewed") if listed(admin, GREETINGS, q=uid, review=each)
        )
        return list(found)

    assert statuses() == ["never"]
    stale = page_of(admin, uid)
    database.wait_recorded(kube.set_message(namespace, "a", "second words"))
    dashboard.manage("purgehistory", "-n", namespace, "--yes")
    refused = mark(admin, stale, "long " * 1000)
    assert refused.status_code == 400 and "long long" in refused.text
    assert "changed while you were looking" in mark(admin, stale, "Fine by me\x00").text
    assert statuses() == ["changed"]
    for page in (page_of(admin, uid), admin.get(GREETINGS, params={"q": uid, "review": "changed"})):
        assert 'of generation 1 spec.message "first words" "second words"' in words(page.text)

    mark(admin, page_of(admin, uid))
    database.wait_recorded(kube.patch_status(namespace, "a", {"ready": True}))
    assert statuses() == ["reviewed"]

    delete(kube, database, greeting)
    database.run("UPDATE history_subject SET changed = '2001-01-01 00:00:00' WHERE uid = ?", uid)
    database.run(
        "UPDATE history_review SET time = '2001-01-01 00:00:00' WHERE uid = ? AND generation = 2", uid
    )
    dashboard.manage("shell", "-c", "from dashboard.history import retention; retention.sweep()")
    assert statuses() == []
    (kept,) = rows(admin.post(f"{REVIEWS}export/?uid={uid}"))
    assert (kept["person"], kept["generation"], kept["note"]) == ("admin", "1", "Fine by me\ufffd")
    ((pk,),) = database.run("SELECT id FROM history_review WHERE uid = ?", uid)
    assert "first words" in admin.get(f"{REVIEWS}{pk}/change/").text


def test_a_kind_without_generations_is_reviewed_by_its_content(kube, dashboard, database, namespace):
    admin, path = dashboard.session(), core_path(namespace, "configmaps", "c")
    body = {"metadata": {"name": "c"}, "data": {"key": "one"}}
    uid = database.wait_recorded(kube.create(core_path(namespace, "configmaps"), body))
    mark(admin, page_of(admin, uid))
    database.wait_recorded(kube.patch(path, {"metadata": {"labels": {"a": "b"}}}))
    assert listed(admin, RESOURCES, q=uid, review="reviewed") == ["c"]
    database.wait_recorded(kube.patch(path, {"data": {"key": "two"}}))
    assert listed(admin, RESOURCES, q=uid, review="changed") == ["c"]
    database.wait_recorded(kube.patch(path, {"metadata": {"labels": {"a": "c"}}}))
    dashboard.manage("purgehistory", "configmaps/c", "-n", namespace, "--yes")
    assert listed(admin, RESOURCES, q=uid, review="changed") == ["c"]
    assert listed(admin, GREETINGS, q=uid) == []


def test_exports_are_safe_and_audited_and_nothing_can_be_edited(kube, dashboard, database, namespace):
    admin = dashboard.session()
    uid = database.wait_recorded(kube.create_greeting(namespace, "a", '=1+1,"é"\nnext'))
    (row,) = rows(admin.post(f"{GREETINGS}export/?namespace={namespace}"))
    assert (row["uid"], row["message"]) == (uid, '\'=1+1,"é"\nnext')
    entry = rows(admin.post(f"{AUDIT}export/?action=export"))[1]
    assert (entry["person"], entry["detail"]) == (
        "admin",
        f"greetings: 1 row(s), filtered by namespace={namespace}",
    )

    mark(admin, page_of(admin, uid))
    for path, table in (
        (RESOURCES, "subject"),
        (GREETINGS, "subject"),
        (REVIEWS, "review"),
        (AUDIT, "auditentry"),
    ):
        where = "" if table == "auditentry" else f"WHERE uid = '{uid}'"
        ((pk,),) = database.run(f"SELECT max(id) FROM history_{table} {where}")
        for url in ("add/", f"{pk}/change/", f"{pk}/delete/"):
            assert admin.post(path + url, {"post": "yes"}).status_code == 403
        admin.post(path, {"action": "delete_selected", "_selected_action": pk, "post": "yes"})
        assert admin.get(f"{path}{pk}/change/").status_code == 200


def test_staff_see_only_what_their_role_lets_them_list(kube, dashboard, database, namespace):
    admin, elsewhere = dashboard.session(), kube.create_namespace()
    own, hidden = kube.create_greeting(namespace, "own"), kube.create_greeting(elsewhere, "hidden")
    config = kube.create(core_path(namespace, "configmaps"), {"metadata": {"name": "hidden-map"}})
    own_uid, hidden_uid, _ = map(database.wait_recorded, (own, hidden, config))
    add_event(kube, database, own, "Only for readers of Events")
    hidden_page = page_of(admin, hidden_uid)
    mark(admin, hidden_page)
    admin.post(f"{detail(elsewhere, 'hidden')}delete/", {"uid": hidden_uid})
    database.run("UPDATE history_subject SET changed = '2097-01-01 00:00:00' WHERE uid = ?", hidden_uid)
    assert all(f"={choice}" in admin.get(AUDIT).text for choice in (elsewhere, KIND, "sign-in", "delete"))
    kube.kubectl("-n", namespace, "create", "role", "reader", "--verb=get,list", f"--resource={KIND}")
    kube.kubectl("-n", namespace, "create", "rolebinding", "kim", "--role=reader", "--user=dashboard:kim")
    admin.post("/admin/access/user/add/", {"username": "kim", "usable_password": "false"})
    kim = dashboard.session("kim", superuser=False)
    assert "review-link" not in kim.get(detail(namespace, "own")).text
    assert kim.get(RESOURCES, allow_redirects=False).status_code in (302, 403)
    database.run("UPDATE access_user SET is_staff = ? WHERE username = 'kim'", True)

    assert listed(kim, RESOURCES) == listed(kim, GREETINGS) == ["own"]
    assert listed(kim, REVIEWS) == listed(kim, AUDIT) == listed(kim, GREETINGS, q="hidden") == []
    for path in ("/admin/", RESOURCES, GREETINGS, REVIEWS, AUDIT):
        text = kim.get(path).text
        assert not any(hint in text for hint in (elsewhere, "configmaps", "=2097", "sign-in", "/access/user"))
    assert [row["name"] for row in rows(kim.post(f"{RESOURCES}export/"))] == ["own"]
    assert rows(kim.post(f"{AUDIT}export/")) == rows(kim.post(f"{REVIEWS}export/")) == []
    pk = hidden_page.url.split("/")[-3]
    assert rows(kim.post(RESOURCES, {"action": "export_selected", "_selected_action": pk})) == []
    assert "hidden" not in words(
        kim.post(RESOURCES, {"action": "review_selected", "_selected_action": pk}).text
    )
    assert kim.get(hidden_page.url).status_code == 404
    assert mark(kim, hidden_page).status_code == 400
    assert kim.get("/admin/access/user/").status_code == 403
    assert "Only for readers of Events" not in page_of(kim, own_uid).text
    assert "Reviewed by kim" in words(mark(kim, page_of(kim, own_uid)).text)
    admin.post(f"{detail(namespace, 'own')}delete/", {"uid": own_uid})
    assert len(listed(kim, REVIEWS)) == len(listed(kim, AUDIT)) == 1


def test_an_objects_audit_entries_include_refused_writes_and_are_found_by_its_full_name(
    kube, dashboard, database, namespace
):
    admin, (stranger,) = dashboard.session(), accounts(dashboard, "stranger")
    uid = database.wait_recorded(kube.create_greeting(namespace, "welcome"))
    url = f"{detail(namespace, 'welcome')}edit/"
    post(admin, url, admin.get(url), **{'text:["spec","message"]': "Grüße"})
    for _ in range(2):
        assert stranger.post(url, {"do": "save"}).status_code == 403
    # An entry may have only the name to go by.
    database.run("UPDATE history_auditentry SET uid = '' WHERE id = (SELECT max(id) FROM history_auditentry)")

    for query in (f"uid={uid}", f"q={namespace}/welcome"):
        exported = rows(admin.post(f"{AUDIT}export/?{query}"))
        assert [row["result"] for row in exported] == ["refused", "refused", "done"]
        assert "Grüße" in exported[-1]["diff"]
    assert listed(admin, RESOURCES, q=f"{namespace}/welcome") == ["welcome"]

"""Passwords, names that change hands, and forms and pages that outlive a sign-in or a right."""

import html
import json
import re

import pytest
from playwright.sync_api import expect

from tests.support import ROOT, wait_for
from tests.support.kube import API_VERSION
from tests.support.pages import LIST, detail, go_live, health, listed, names, words
from tests.support.people import EDIT, accounts, grant, rule
from tests.support.timers import timers

PASSWORD, NEW_PASSWORD = "a long pass phrase", "another long phrase"


@pytest.fixture(scope="module")
def dashboard(start_module_dashboard):
    return start_module_dashboard(role="web")


def add_account(dashboard, name, **more):
    form = {"username": name, "usable_password": "true", "password1": PASSWORD, "password2": PASSWORD}
    return dashboard.session().post("/admin/access/user/add/", form | more)


def sign_in(dashboard, name, password):
    session = dashboard.session(None)
    session.post("/accounts/login/", {"username": name, "password": password})
    return session


def signed_in(session):
    return session.get("/access/", allow_redirects=False).status_code == 200


def test_an_account_without_staff_status_changes_its_password(dashboard):
    add_account(dashboard, "plain")
    here, elsewhere = (sign_in(dashboard, "plain", PASSWORD) for _ in range(2))
    assert 'href="/accounts/password/"' in here.get("/access/").text

    def change(old, new=NEW_PASSWORD):
        return here.post(
            "/accounts/password/", {"old_password": old, "new_password1": new, "new_password2": new}
        )

    assert "too short" in change(PASSWORD, "x7!").text
    assert "password is changed" in change(PASSWORD).text
    assert [signed_in(each) for each in (here, elsewhere, sign_in(dashboard, "plain", NEW_PASSWORD))] == [
        True,
        False,
        True,
    ]
    assert "entered incorrectly" in change("guess").text
    assert [change("guess").status_code for _ in range(5)] == [200] * 4 + [429]
    assert "has no password here" in dashboard.session().get("/accounts/password/").text


def test_a_reactivated_account_gets_no_old_session_or_link_back(dashboard):
    admin, url = dashboard.session(), add_account(dashboard, "returner").url
    session, link = (
        sign_in(dashboard, "returner", PASSWORD),
        dashboard.signin_link("returner", superuser=False),
    )
    admin.post(url, {"is_active": "on", "first_name": "Kim"})
    assert signed_in(session)
    admin.post(url, {})
    admin.post(url, {"is_active": "on"})
    assert not signed_in(session) and "has expired" in session.get(link).text
    assert signed_in(admin) and signed_in(sign_in(dashboard, "returner", PASSWORD))


def test_a_name_changes_hands_only_after_a_warning(dashboard):
    admin = dashboard.session()
    admin.post("/admin/auth/group/add/", {"name": "readers"})
    ((group,),) = dashboard.sql("SELECT id FROM auth_group WHERE name = 'readers'")
    url = f"/admin/auth/group/{group}/change/"
    assert "Kubernetes group: dashboard:readers" in words(admin.get(url).text)
    for form in ({"name": "writers"}, {"name": "writers", "confirmed_name": "others"}):
        assert "lose what RoleBindings grant to dashboard:readers" in admin.post(url, form).text
    assert "successfully" in admin.post(url, {"name": "writers", "confirmed_name": "writers"}).text
    assert "successfully" in admin.post(url, {"name": "writers"}).text

    page = add_account(dashboard, "leaver")
    assert "Kubernetes user: dashboard:leaver" in words(page.text)
    admin.post(page.url.replace("/change/", "/delete/"), {"post": "yes"})
    dashboard.sql("DELETE FROM django_admin_log")  # the audit log alone is enough
    assert "still name dashboard:readers" in admin.post("/admin/auth/group/add/", {"name": "readers"}).text
    assert "still name dashboard:leaver" in add_account(dashboard, "leaver").text
    assert "successfully" in add_account(dashboard, "leaver", confirmed_name="leaver").text


def test_the_manuals_recipe_reads_here_and_edits_there(kube, dashboard, namespace):
    other = kube.create_namespace()
    recipe = (ROOT / "docs/operate/access.md").read_text().partition("### Read here, edit there")[2]
    for line in re.search(r"```sh\n(.*?)```", recipe, re.DOTALL)[1].splitlines():
        kube.kubectl(*line.replace("production", other).replace("staging", namespace).split()[1:])
    (member,) = accounts(dashboard, "member", group="shop")
    for each in (namespace, other):
        kube.create_greeting(each, "a")
    wait_for(lambda: listed(member.get(LIST).text) == ["a", "a"])
    acts = [member.post(f"{detail(each, 'a')}act/", {"action": "pause"}) for each in (namespace, other)]
    assert [each.status_code for each in acts] == [200, 403]
    kube.delete_greeting(other, "a")


def test_a_form_sent_after_the_sign_in_ended_hands_back_what_was_typed_and_leads_to_its_page(dashboard):
    nobody, mark = dashboard.session(None), "/admin/history/subject/mark/"
    review = {"seen": "signed-token", "note": "a careful note"}
    for path, form, page, back in (
        (mark, review, "/admin/history/subject/1/change/", None),
        (mark, review, mark, "/admin/"),
        ("/admin/history/subject/export/", {}, "/admin/history/subject/?q=a", None),
        ("/admin/access/user/add/", {"username": "a careful note", "password1": PASSWORD}, "", "/admin/"),
        (f"{detail('default', 'a')}act/", {"action": "pause"}, detail("default", "a"), None),
    ):
        answer = nobody.post(path, form, headers={"Referer": dashboard.url + page})
        assert answer.status_code == 401 and "Nothing was written" in answer.text
        assert ("a careful note" in answer.text) == ("a careful note" in form.values())
        assert PASSWORD not in answer.text and "signed-token" not in answer.text
        link = html.unescape(re.search(r'href="(/accounts/login/[^"]*)"', answer.text)[1])
        assert f'name="next" value="{back or page}"' in nobody.get(link).text

    # A new sign-in in another tab replaces the CSRF token.
    stale = dashboard.session().post(mark, review, headers={"X-CSRFToken": "a" * 32})
    assert stale.status_code == 403 and "a careful note" in stale.text and "CSRF" not in stale.text


def test_a_link_or_a_mistyped_password_is_not_logged(dashboard):
    link = dashboard.signin_link()
    assert dashboard.session(None).post(link, csrf=False).status_code == 403
    sign_in(dashboard, "hunter2", "x")
    wait_for(lambda: "/accounts/link/(hidden)" in dashboard.log and "(unknown)" in dashboard.log)
    assert link.split("/")[-2] not in dashboard.log and "hunter2" not in dashboard.log


def look_again(*pages):
    """A page's socket is checked only every 15 to 20 s, and at once when the network returns."""
    for page in pages:
        page.evaluate("dispatchEvent(new Event('online'))")


def test_pages_are_cleared_when_a_right_or_the_sign_in_ends_but_a_draft_stays(
    kube, dashboard, namespace, open_page
):
    (session,) = accounts(dashboard, "drafter")
    grant(kube, "dashboard:drafter", namespace, rule(EDIT))
    kube.create_greeting(namespace, "classified", "for members")
    kube.patch_status(namespace, "classified", {"ready": True, "observedGeneration": 1})
    listing = open_page(dashboard, LIST, session=session)
    reading, editing, importing = (listing.context.new_page() for _ in range(3))
    for page in (reading, editing):
        page.goto(detail(namespace, "classified"))
    importing.goto("/import/")
    pages = go_live(listing, reading, editing, importing)
    expect(names(listing)).to_have_text(["classified"])
    editing.get_by_label("Message").fill("my draft")
    manifest = {"apiVersion": API_VERSION, "kind": "Greeting", "spec": {"message": "mine"}}
    manifest = json.dumps(manifest | {"metadata": {"name": "classified", "namespace": namespace}})
    importing.get_by_label("Manifests").fill(manifest)
    importing.get_by_role("button", name="Show the plan").click()
    expect(importing.locator("#import-outcome")).to_contain_text("for members")

    # Another name is another Kubernetes user, for whom no answer is remembered.
    dashboard.sql("UPDATE access_user SET username = 'stranger' WHERE username = 'drafter'")
    look_again(listing, reading, importing)
    for page in (listing, reading, importing):
        expect(page.locator("#revoked")).to_contain_text("You may no longer see this")
    assert (
        "classified" not in listing.content() and "for members" not in reading.content() + importing.content()
    )
    dashboard.sql("UPDATE access_user SET username = 'drafter' WHERE username = 'stranger'")

    session.post("/accounts/logout/")
    look_again(*pages)
    for page in pages:
        expect(page.locator("#revoked")).to_contain_text("Your sign-in has ended")
    expect(health(editing)).to_have_count(0)
    expect(editing.get_by_label("Message")).to_have_value("my draft")
    expect(importing.get_by_label("Manifests")).to_have_value(manifest)

    listing.context.request.get(dashboard.signin_link("drafter", superuser=False))
    look_again(listing, editing)
    expect(names(listing)).to_have_text(["classified"])
    expect(health(editing)).to_have_text("Ready")
    editing.get_by_role("button", name="Save").click()
    wait_for(lambda: kube.greeting(namespace, "classified")["spec"]["message"] == "my draft")


def test_the_toast_of_an_outage_ends_with_it(kube, dashboard, namespace, open_page):
    kube.create_greeting(namespace, "a")
    errors = ["WebSocket", "ws:error", "ERR_CONNECTION_REFUSED", "Failed to fetch"]
    (page,) = go_live(open_page(dashboard, detail(namespace, "a"), expected_errors=errors))
    page.get_by_label("Message").fill("my draft")
    dashboard.stop()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("The dashboard cannot be reached")).to_be_visible()
    dashboard.start()
    expect(page.locator("#toast")).to_be_hidden()
    expect(page.get_by_label("Message")).to_have_value("my draft")


def test_no_page_keeps_what_a_lost_right_showed(kube, namespace, start_dashboard, open_page):
    site = start_dashboard(role="web", env=timers(RECHECK_SECONDS=(0.2, 0.3), FRESH_SECONDS=0.5))
    (session,) = accounts(site, "parting")
    binding = grant(kube, "dashboard:parting", namespace, rule(EDIT))
    uid = kube.create_greeting(namespace, "classified", "for members")["metadata"]["uid"]
    here = detail(namespace, "classified")
    wait_for(lambda: session.get(f"{here}revision/?uid={uid}").ok)
    shown = {
        f"{here}revision/?uid={uid}": "for members",
        f"{here}delete/": "classified",
        f"{LIST}delete/?uid={uid}": "classified",
        "/jump/?q=classi": "classified",
        "/access/": namespace,
    }
    overview, pages = open_page(site, "/", session=session), {}
    for path, secret in shown.items():
        page = pages[path] = overview.context.new_page()
        page.goto(path)
        go_live(page)
        expect(page.locator("main")).to_contain_text(secret)
    overview.bring_to_front()
    overview.keyboard.press("Control+k")
    overview.keyboard.type("classified")
    expect(overview.locator("#jump-results")).to_contain_text("classified")
    kube.request("DELETE", binding)
    for path, secret in shown.items():
        expect(pages[path].locator("main")).not_to_contain_text(secret)
    overview.evaluate("{ const now = Date.now; Date.now = () => now() + 15000 }")
    expect(overview.locator("#jump-results")).to_contain_text("Nothing matches", timeout=10_000)

    grant(kube, "dashboard:parting", namespace, rule(EDIT))
    expect(pages["/access/"].locator("main")).to_contain_text(namespace)
    path, revision = next(iter(pages.items()))
    wait_for(lambda: session.get(path).ok)
    look_again(revision)
    expect(revision.locator("main")).to_contain_text("for members")

"""The admin works under the strict CSP, on a phone, and without JavaScript."""

from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.history.admin.pages import AUDIT, GREETINGS, RESOURCES, REVIEWS, listed, mark
from tests.support import wait_for
from tests.support.pages import detail


def test_reviewing_from_the_dashboard_and_back(kube, start_dashboard, open_page, namespace):
    dashboard = start_dashboard(role="web", env={"DASHBOARD_CLUSTER": "the-cluster"})
    for name in ("a", "b"):
        kube.create_greeting(namespace, name, "long" * 60)
    wait_for(lambda: listed(dashboard.session(), GREETINGS, namespace=namespace) == ["a", "b"])

    plain = open_page(dashboard, detail(namespace, "a"), javascript=False)
    plain.get_by_role("link", name="Review", exact=True).click()
    plain.get_by_label("Note").fill("Reads well")
    plain.get_by_role("button", name="Mark generation 1 as reviewed").click()
    expect(plain.locator("#review")).to_contain_text("Reviewed by admin")
    reviewed = plain.url
    plain.get_by_role("link", name="Open in the dashboard").click()
    expect(plain).to_have_url(dashboard.url + detail(namespace, "a"))

    page = open_page(
        dashboard, f"{GREETINGS}?namespace={namespace}", viewport=(390, 800), color_scheme="dark"
    )
    page.locator("summary", has_text="Review").click()
    page.get_by_role("link", name="Never reviewed").click()
    page.locator("#action-toggle").check()
    page.locator("[name=action]").select_option("review_selected")
    page.get_by_role("button", name="Go").click()
    expect(page.get_by_role("link", name=f"{namespace}/b")).to_be_visible()
    page.get_by_role("button", name="Mark as reviewed").click()
    expect(page.locator("#review")).to_contain_text("Reviewed by admin")

    # A double click sends one form twice at once.
    session = dashboard.session()
    form = session.get(reviewed)
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda note: mark(session, form, note).ok, ["Twice"] * 4 + ["Another"]))
    notes = dashboard.sql("SELECT note FROM history_review WHERE name = 'a' ORDER BY note")
    assert notes == [("Another",), ("Reads well",), ("Twice",)]

    dashboard.sql(f"UPDATE history_auditentry SET name = '{'a' * 200}', namespace = '{'b' * 63}'")
    audit = open_page(dashboard, AUDIT, viewport=(1440, 900))
    expect(audit.locator("#result_list .field-outcome").first).to_be_in_viewport(ratio=1)

    for path in ("/admin/", RESOURCES, reviewed, REVIEWS, AUDIT, "/admin/access/user/1/change/"):
        page.goto(path)
        expect(page.locator(".cluster")).to_contain_text("the-cluster")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path

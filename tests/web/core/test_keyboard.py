"""The keyboard, and health beyond the page's body."""

import re

from playwright.sync_api import expect

from tests.support.kube import greeting_path
from tests.support.pages import LIST, detail, go_live, names, row


def test_lists_are_worked_by_keyboard(kube, dashboard, namespace, open_page):
    for name, message in [("alpha", "1"), ("beta", "2"), ("gamma", "3")]:
        kube.create_greeting(namespace, name, message)
    (page,) = go_live(open_page(dashboard, f"{LIST}?namespace={namespace}&sort=message"))
    expect(names(page)).to_have_count(3)

    page.keyboard.type("jjjk")
    expect(names(page).nth(1)).to_be_focused()
    kube.set_message(namespace, "alpha", "9")
    expect(names(page)).to_have_text(["beta", "gamma", "alpha"])
    page.keyboard.type("jj")
    kube.set_message(namespace, "alpha", "0")
    expect(names(page)).to_have_text(["alpha", "beta", "gamma"])
    expect(names(page).first).to_be_focused()

    # On a page that was scrolled, the first key takes a row in sight.
    page.set_viewport_size({"width": 1280, "height": 160})
    names(page).first.evaluate("link => { link.blur(); scrollBy(0, link.getBoundingClientRect().top - 35) }")
    page.keyboard.type("j")
    expect(names(page).nth(1)).to_be_focused()

    page.keyboard.type("?")
    expect(page.get_by_role("dialog", name="Keyboard")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.type("/gam")
    expect(names(page)).to_have_text(["gamma"])
    page.keyboard.press("Escape")
    page.keyboard.type("j\n")
    expect(page).to_have_url(detail(namespace, "gamma"))

    go_live(page)
    page.keyboard.press("Control+k")
    page.keyboard.type(f"{namespace} bet\n")
    expect(page).to_have_url(detail(namespace, "beta"))

    go_live(page)
    page.keyboard.type("/")
    expect(page.locator("#jump a").first).to_be_visible()
    page.keyboard.press("ArrowDown")
    expect(page.locator("#jump a").first).to_be_focused()

    page.goto(f"/activity/?namespace={namespace}&q=beta")
    expect(page.locator("#lines li").first).to_be_visible()
    page.keyboard.type("j\n")
    expect(page).to_have_url(detail(namespace, "beta"))

    page.goto("/admin/history/subject/")
    page.keyboard.type("/beta\n")
    page.wait_for_url(re.compile("q=beta"))
    page.keyboard.type("j\n")
    expect(page.get_by_role("heading", level=1)).to_contain_text("beta")


def test_health_shows_in_the_tab_glows_in_rows_and_is_announced(kube, dashboard, namespace, open_page):
    kube.create_greeting(namespace, "a")
    kube.wait_ready(namespace, "a")
    url = f"{LIST}?namespace={namespace}"
    page, rows, calm = go_live(
        open_page(
            dashboard,
            detail(namespace, "a"),
            permissions=["clipboard-read", "clipboard-write"],
            timezone_id="Asia/Tokyo",
        ),
        open_page(dashboard, url),
        open_page(dashboard, url, reduced_motion="reduce"),
    )
    expect(page).to_have_title(re.compile("^● Ready · a"))
    for each in (rows, calm):
        each.evaluate("window.glows = 0; Element.prototype.animate = () => window.glows++; 0")
    # An untouched editor is replaced when its object changes, so no handle to it lasts.
    top = "document.getElementById('editor').getBoundingClientRect().top"
    place = page.evaluate(top)

    kube.patch(greeting_path(namespace, "a"), {"metadata": {"annotations": {"k8s.test.io/paused": "true"}}})
    expect(page).to_have_title(re.compile("Suspended · a"))
    expect(page.locator("link[rel=icon]")).to_have_attribute("href", re.compile("suspended.svg$"))
    expect(page.locator("#announcer")).to_contain_text("Suspended.")
    for each in (rows, calm):
        expect(each.locator("#announcer")).to_have_text("a is Suspended.")
    assert rows.evaluate("glows") > 0 and calm.evaluate("glows") == 0
    assert page.evaluate(top) == place

    age = row(rows, "a").locator("time")
    expect(age).not_to_have_text(age.inner_text())
    expect(page.locator("#object-state time")).to_have_attribute("title", re.compile(r"GMT\+9"))
    page.bring_to_front()
    page.get_by_text("kubectl commands").click()
    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    assert "kind: Greeting" in kube.kubectl(*command.split()[1:])

    kube.delete_greeting(namespace, "a")
    expect(page).to_have_title(re.compile("Deleted · a"))

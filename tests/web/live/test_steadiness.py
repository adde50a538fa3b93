"""A live update never moves what a person is typing in or about to click."""

import pytest
from playwright.sync_api import expect

from tests.support.kube import greeting_path
from tests.support.pages import LIST, detail, go_live, health, names, row


@pytest.mark.parametrize("width", [1280, 390])
def test_the_editor_stays_where_it_is(kube, dashboard, namespace, open_page, width):
    kube.create_greeting(namespace, "a")
    kube.wait_ready(namespace, "a")
    (page,) = go_live(open_page(dashboard, detail(namespace, "a"), viewport=(width, 800)))
    controls = page.get_by_label("Message"), page.get_by_role("button", name="Save")
    controls[0].fill("half a thought")
    before = [control.bounding_box() for control in controls]

    kube.patch_status(namespace, "a", {"ready": False}, manager="meddler")
    expect(page.locator("#findings .finding")).to_be_visible()
    annotations = {"k8s.test.io/paused": "true"}
    kube.patch(
        greeting_path(namespace, "a"), {"metadata": {"labels": {"a": "b"}, "annotations": annotations}}
    )
    expect(health(page)).to_have_text("Suspended")
    for arrival in ("#related .tag", "#editor-meanwhile"):
        expect(page.locator(arrival)).to_be_visible()

    assert [control.bounding_box() for control in controls] == before
    assert page.evaluate("scrollY") == 0

    # This note stands above the editor, so the page scrolls by its height.
    kube.patch(
        greeting_path(namespace, "a"), {"metadata": {"annotations": {"meta.helm.sh/release-name": "shop"}}}
    )
    expect(page.locator("#managed .finding")).to_be_visible()
    assert controls[0].bounding_box() == pytest.approx(before[0], abs=1)


def test_the_row_under_the_pointer_stays_there(kube, dashboard, namespace, open_page):
    for name in "bc":
        kube.create_greeting(namespace, name)
    page = open_page(dashboard, f"{LIST}?namespace={namespace}")
    expect(names(page)).to_have_count(2)
    go_live(page)
    # However slow this machine is, the pointer has only just moved.
    page.clock.install(time=0)
    page.clock.pause_at(60)
    row(page, "c").hover()
    before = row(page, "c").bounding_box()

    kube.delete_greeting(namespace, "b")
    expect(names(page)).to_have_text(["c"])
    assert row(page, "c").bounding_box() == pytest.approx(before, abs=1)

    # The blank room that held the row goes once the pointer rests, though a tick has the focus.
    row(page, "c").get_by_role("checkbox").check()
    page.clock.run_for(2500)
    expect(page.locator("#main")).to_have_css("margin-top", "0px")

    # A page that was at its top returns there, so that it goes on showing what arrives.
    row(page, "c").hover()
    kube.create_greeting(namespace, "a")
    expect(names(page)).to_have_text(["a", "c"])
    assert page.evaluate("scrollY") > 0
    page.set_viewport_size({"width": 1280, "height": 300})
    page.clock.run_for(2500)
    assert page.evaluate("scrollY") == 0

    # A long reason ends inside the card, however wide the columns before it are.
    page.set_viewport_size({"width": 1800, "height": 800})
    overflow = """why => {
        why.textContent = "long ".repeat(200);
        return why.closest(".scroll").scrollWidth - why.closest(".scroll").clientWidth;
    }"""
    assert page.locator(".why").first.evaluate(overflow) == 0

    page.set_viewport_size({"width": 1100, "height": 800})
    cut_off = "age => { age.textContent = '59 min'; return age.scrollWidth > age.clientWidth }"
    assert not page.locator("td.col-age").first.evaluate(cut_off)

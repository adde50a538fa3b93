"""Finding things in the editor."""

import re

from playwright.sync_api import expect

GADGETS = "/apis/editor.test/v1/gadgets"
REFUSALS = ["status of (409|422)"]


def gadget_page(name):
    return f"/resources/gadgets.editor.test/-/{name}/"


def create_gadget(kube, name, spec, **metadata):
    body = {
        "apiVersion": "editor.test/v1",
        "kind": "Gadget",
        "metadata": {"name": name, **metadata},
        "spec": spec,
    }
    return kube.create(GADGETS, body)


def post(session, url, page, htmx=False, **data):
    """Posts the editor of `page`, a response, as a browser without JavaScript would, or as htmx."""
    state = re.search(r'name="state" value="([^"]*)"', page.text)[1]
    return session.post(url, {"state": state, **data}, headers={"HX-Request": "true"} if htmx else None)


def field(page, path):
    return page.locator(f'#editor [data-field="{path}"]')


def control(page, path):
    return field(page, path).locator("> :is(input, textarea, select)")


def press(page, name, path=None):
    """Presses a button of the editor, or of one field, and waits for the answer to take its place."""
    old = page.locator("#editor").element_handle()
    scope = field(page, path) if path else page.locator("#editor")
    scope.get_by_role("button", name=name).first.click()
    old.wait_for_element_state("hidden")


def says(page, text):
    expect(page.locator("#editor")).to_contain_text(text)

"""Addresses and parts of the pages, for tests."""

import html
import re
from contextlib import contextmanager

from playwright.sync_api import expect

LIST = "/resources/greetings.k8s.test.io/"


def detail(namespace, name):
    return f"{LIST}{namespace}/{name}/"


def go_live(*pages):
    """Waits until each page's socket is open, and marks the page so that a reload would show."""
    for page in pages:
        expect(page.locator("#online")).to_be_visible()
        page.evaluate("window.neverReloaded = true")
    return pages


@contextmanager
def next_document(page):
    """Waits until what the block does has loaded another document.

    Playwright's `go_back` and `expect_navigation` also end at the `history.replaceState` with which htmx
    marks a page at its first swap. That comes with the socket's first message, maybe after the step began.
    """
    page.wait_for_load_state()
    with page.expect_event("load"):
        yield


def go_back(page):
    with next_document(page):
        page.go_back()


def health(page):
    return page.locator("#object-state .health")


def row(page, name):
    return page.locator("#rows tr").filter(has=page.get_by_role("link", name=name, exact=True))


def names(page):
    return page.locator("#rows .col-name > a")


def listed(markup):
    """The names in a list's HTML, in order."""
    return re.findall(r'<td class="col-name"><a [^>]*>([^<]*)</a>', markup)


def words(markup):
    """The text of some HTML."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())

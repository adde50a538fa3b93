"""The list's filter, order and page live in its URL, and its rows follow the cluster."""

import random
import re

import pytest
from playwright.sync_api import expect

from tests.support import wait_for
from tests.support.kube import core_path, greeting_path
from tests.support.pages import LIST, go_live, listed, names, words


@pytest.fixture(scope="module")
def fruit(kube, dashboard):
    namespace = kube.create_namespace()
    kube.create(core_path(namespace, "configmaps"), {"metadata": {"name": "greeting-cherry"}})
    for name, message, colour in [
        ("apple", "Zum Wohl", "red"),
        ("banana", "aloha", "yellow"),
        ("cherry", "Moin", "red"),
    ]:
        kube.create_greeting(namespace, name, message, labels={"colour": colour})
    wait_for(
        lambda: (
            "Failed 1" in (text := words(dashboard.session().get(f"{LIST}?namespace={namespace}").text))
            and "Ready 2" in text
        )
    )
    yield namespace
    kube.delete(greeting_path(namespace))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", "apple banana cherry"),
        ("q=WOHL", "apple"),
        ("q=an+aloha", "banana"),
        ("health=Failed", "cherry"),
        ("health=ready", "apple banana"),
        ("selector=colour%3Dred", "apple cherry"),
        ("selector=colour+notin+(red)&health=Ready", "banana"),
        ("sort=-name", "cherry banana apple"),
        ("sort=message", "banana cherry apple"),
        ("sort=health", "cherry apple banana"),
        ("page=99", "apple banana cherry"),
        ("page=-1&sort=nonsense", "apple banana cherry"),
    ],
)
def test_the_url_chooses_the_rows(dashboard, fruit, query, expected):
    assert listed(dashboard.session().get(f"{LIST}?namespace={fruit}&{query}").text) == expected.split()


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("selector=a+in+(", "selector"),
        ("health=Fine", "Health is one of"),
        (f"q={'x' * 201}", "200 characters"),
    ],
)
def test_a_bad_filter_says_what_is_wrong(dashboard, fruit, query, cause):
    page = dashboard.session().get(f"{LIST}?{query}").text
    assert listed(page) == []
    assert re.search(f"This filter cannot be used.*{cause}", words(page))


def test_typing_filters_and_the_new_filter_is_live(kube, dashboard, fruit, open_page):
    (page,) = go_live(open_page(dashboard, f"{LIST}?namespace={fruit}"))
    page.get_by_label("Label selector").fill("colour=yellow")
    expect(names(page)).to_have_text(["banana"])
    assert page.url.endswith(f"?namespace={fruit}&selector=colour%3Dyellow")
    expect(page.get_by_label("Label selector")).to_be_focused()

    for colour, expected in [("yellow", ["apple", "banana"]), ("red", ["banana"])]:
        kube.patch(greeting_path(fruit, "apple"), {"metadata": {"labels": {"colour": colour}}})
        expect(names(page)).to_have_text(expected)


def test_the_filter_works_without_javascript(dashboard, fruit, open_page):
    page = open_page(dashboard, LIST, javascript=False)
    expect(page.locator("#offline")).to_have_text("Offline")
    page.get_by_label("Filter by text").fill("moin")
    page.get_by_role("button", name="Filter").click()
    expect(names(page)).to_have_text(["cherry"])


def test_rows_move_enter_and_leave_across_pages(kube, dashboard, namespace, open_page):
    chance, messages = random.Random(7), {}

    def put(name):
        write = kube.set_message if name in messages else kube.create_greeting
        messages[name] = "".join(chance.choices("abcdef", k=8))
        write(namespace, name, messages[name])

    for number in range(55):
        put(f"g{number:02}")
    url = f"{LIST}?namespace={namespace}&sort=-message"
    first, second = go_live(open_page(dashboard, url), open_page(dashboard, f"{url}&page=2"))
    for step in range(4):
        for name in chance.sample(sorted(messages), 4):
            put(name)
        put(f"new{step}")
        kube.delete_greeting(namespace, gone := chance.choice(sorted(messages)))
        del messages[gone]
        order = sorted(messages, key=messages.get, reverse=True)
        expect(names(first)).to_have_text(order[:50])
        expect(names(second)).to_have_text(order[50:])
    expect(second.locator("#pager")).to_contain_text("51–55 of 55")


def test_a_socket_gets_a_snapshot_and_then_only_what_changed(kube, dashboard, namespace):
    for name in ("one", "two"):
        kube.create_greeting(namespace, name)
        kube.wait_ready(namespace, name)
    with dashboard.socket(f"{LIST}?namespace={namespace}") as socket:
        assert listed(socket.wait_for_text("#rows")) == ["one", "two"]
        kube.set_message(namespace, "two", "changed")
        assert listed(socket.wait_for_text("changed")) == ["two"]


def test_a_form_keeps_its_kind_marked_in_the_frame(dashboard):
    session = dashboard.session()
    address = re.search(r'hx-ws:connect="/live([^"]*)"', session.get(f"{LIST}new/").text)[1]
    assert f'href="{LIST}" aria-current' in re.sub(' title="[^"]*"', "", session.get(address).text)


def test_pages_and_their_assets_are_compressed(dashboard):
    for path in ("/", "/static/vendor/htmx.min.js"):
        answer = dashboard.session().get(path)
        assert answer.headers["Content-Encoding"] == "gzip" and "htmx" in answer.text
    assert dashboard.session().get(path, headers={"If-None-Match": answer.headers["ETag"]}).status_code == 304
    jquery = dashboard.session().get("/static/admin/js/vendor/jquery/jquery.min.js")
    assert jquery.headers["Content-Encoding"] == "gzip"

"""The timeline tells who changed what, in one order, live."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import wait_for
from tests.support.kube import greeting_path
from tests.support.pages import detail, go_live, words


@pytest.fixture(scope="module")
def dashboard(start_module_dashboard, database):
    return start_module_dashboard(env=database.env)


def steps(page):
    return page.locator("#timeline-lines > li")


def text_of(dashboard, path, *, having):
    return wait_for(lambda: re.search(having, text := words(dashboard.session().get(path).text)) and text)


def test_it_tells_the_story_live_and_restores_an_earlier_spec(kube, dashboard, namespace, open_page):
    kube.create_greeting(namespace, "story", "first words")
    kube.wait_ready(namespace, "story")
    (page,) = go_live(open_page(dashboard, detail(namespace, "story")))
    expect(steps(page)).to_have_count(3)

    page.get_by_label("Message").fill("second words")
    page.get_by_role("button", name="Save").click()
    expect(steps(page)).to_have_count(6)
    kube.patch(
        greeting_path(namespace, "story"), {"metadata": {"labels": {"a": "b"}}}, fieldManager="labeller"
    )
    expect(steps(page)).to_have_count(7)
    kube.patch(
        greeting_path(namespace, "story"), {"metadata": {"labels": {"a": None}}}, fieldManager="remover"
    )

    story = [
        r'Metadata changed by an unknown writer.*metadata.labels.a"b"',
        r'Metadata changed by client labeller \(its own claim\).*metadata.labels.a "b"',
        r"Event Published from greetings-controller Generation 2",
        r"Status changed by client greetings-controller.*generation unchanged.*status.observedGeneration1 2",
        r'Spec changed by admin generation 2 observed in .*s, Ready in .*s.*"first words" "second words"',
        r"Event Published from greetings-controller Generation 1",
        r"Status changed",
        r'Created by client .* generation 1 .*spec.message "first words"',
    ]
    expect(steps(page)).to_have_text([re.compile(line.replace(" ", r"\s*"), re.S) for line in story])
    expect(page.locator("#applied")).to_contain_text("generation 2 applied in")
    expect(page.locator(".chart svg")).to_have_attribute(
        "aria-label", re.compile("Ready.*Progressing.*Ready")
    )
    assert page.evaluate("window.neverReloaded")

    steps(page).last.get_by_role("link", name="Compare or restore").click()
    expect(page.locator("#comparison")).to_contain_text('"second words" "first words"')
    page.get_by_role("link", name="Load into the editor").click()
    expect(page.get_by_label("Message")).to_have_value("first words")
    assert kube.greeting(namespace, "story")["spec"]["message"] == "second words"
    page.get_by_role("button", name="Save").click()
    wait_for(lambda: kube.config_map(namespace, "story")["data"]["message"] == "first words")
    expect(page).to_have_url(detail(namespace, "story"))


def test_a_deleted_object_keeps_its_page_and_can_be_created_again(kube, dashboard, namespace, open_page):
    old = kube.create_greeting(namespace, "phoenix", "from the ashes")["metadata"]["uid"]
    kube.wait_ready(namespace, "phoenix")
    path = detail(namespace, "phoenix")
    dashboard.session().post(f"{path}delete/", {"uid": old})

    page = open_page(dashboard, path)
    expect(steps(page).filter(has_text=re.compile(r"Deleted\s+by admin"))).to_have_count(1)
    expect(page.locator("#past")).to_contain_text("from the ashes")
    page.get_by_role("link", name="Create again").click()
    page.get_by_role("button", name="Create", exact=True).click()

    expect(steps(page).last).to_contain_text(re.compile(r"Created\s+by admin"))
    expect(page.locator("#timeline")).not_to_contain_text("Deleted")
    assert kube.wait_ready(namespace, "phoenix")["spec"]["message"] == "from the ashes"
    page.get_by_role("link", name="one deleted").click()
    expect(page).to_have_url(f"{path}?uid={old}")
    expect(page.locator("#timeline")).to_contain_text("Deleted")
    expect(page.get_by_role("link", name="the present one")).to_be_visible()
    assert dashboard.session().get(f"{path}?uid=unknown%00").status_code == 404


def test_activity_shows_all_objects_and_filters(kube, dashboard, namespace):
    def activity(query, having):
        return text_of(dashboard, f"/activity/?namespace={namespace}&{query}", having=having)

    with dashboard.socket(f"/activity/?namespace={namespace}") as socket:
        for name in ("left", "right"):
            kube.create_greeting(namespace, name)
            kube.wait_ready(namespace, name)
        kube.set_message(namespace, "left", "<i>edited</i>")
        socket.wait_for_text("&lt;i&gt;edited")
    kube.delete_greeting(namespace, "right")

    assert "/left" not in activity("type=deletions", "/right greetings Deleted")
    assert "Status changed" not in activity("type=spec", "Spec changed")
    assert "Spec changed" not in activity("type=events", "Published")
    assert "/left" not in activity("q=RIG", "/right")
    assert activity("kind=others.example", "No activity matches")


def test_long_histories_are_paged_without_losing_a_step(kube, dashboard, database, namespace):
    kube.create_greeting(namespace, "long", "edit 0.")
    for number in range(1, 31):
        kube.set_message(namespace, "long", f"edit {number}.")
        last = kube.wait_ready(namespace, "long")
    database.wait_recorded(last)
    for start in (detail(namespace, "long"), f"/activity/?namespace={namespace}"):
        path, seen, pages = start, [], 0
        while path:
            html = dashboard.session().get(path).text
            seen += re.findall(r"<ins>&quot;edit (\d+)\.", html)
            path = (more := re.search(r'rel="next" href="([^"]*)"', html)) and more[1].replace("&amp;", "&")
            pages += 1
        assert pages > 1
        assert seen == [str(number) for number in range(30, -1, -1)]


def test_no_content_fails_a_batch(kube, dashboard, database, namespace):
    kube.create_greeting(namespace, "odd", "nul \x00, \U0001f600, \u0085 and " + "x" * 500_000)
    greeting = kube.wait_ready(namespace, "odd")
    event = {
        "metadata": {"name": "odd.1"},
        "involvedObject": {
            "kind": "Greeting",
            "namespace": namespace,
            "name": "odd",
            "uid": greeting["metadata"]["uid"],
        },
        "reason": "Odd\x00",
        "message": "no time, and a \x00",
    }
    kube.create(f"/api/v1/namespaces/{namespace}/events", event)
    condition = {"type": "Other", "status": "False", "message": "\x00", "observedGeneration": 2**63 - 1}
    status = {"conditions": [*greeting["status"]["conditions"], condition]}
    database.wait_recorded(kube.patch_status(namespace, "odd", status))
    assert r'"nul \u0000' in text_of(dashboard, detail(namespace, "odd"), having="no time, and a \ufffd")
    assert "cannot be stored" not in dashboard.log

"""The main job, in Chromium: an edit, the real controller's answer, and every open page in step."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support import ROOT, wait_for
from tests.support.kube import core_path
from tests.support.pages import LIST, detail, go_live, health, row


@pytest.fixture
def welcome(kube, dashboard, namespace):
    kube.create_greeting(namespace, "welcome", "Hello")
    kube.wait_ready(namespace, "welcome")
    return detail(namespace, "welcome")


def test_an_edit_in_one_page_reaches_ready_in_both(kube, dashboard, namespace, welcome, open_page):
    editing, listing = go_live(
        open_page(dashboard, welcome), open_page(dashboard, f"{LIST}?namespace={namespace}")
    )
    watching = editing.context.new_page()
    watching.goto(welcome)
    go_live(watching)

    editing.get_by_label("Message").fill("Hi there!")
    editing.get_by_role("button", name="Save").click()

    for page in (editing, watching):
        expect(page.locator("#object-state")).to_contain_text("Generation 2 is published")
        expect(health(page)).to_have_text("Ready")
        expect(page.locator("#events")).to_contain_text("Generation 2 is published")
    expect(row(listing, "welcome")).to_contain_text(re.compile("Ready.*Hi there!"))
    assert kube.config_map(namespace, "welcome")["data"] == {"message": "Hi there!"}
    assert all(page.evaluate("window.neverReloaded") for page in (editing, watching, listing))


def test_kubectl_apply_patch_and_delete_appear_live(kube, dashboard, namespace, open_page):
    listing, overview = go_live(
        open_page(dashboard, f"{LIST}?namespace={namespace}"), open_page(dashboard, "/")
    )
    expect(listing.locator("#notice")).to_contain_text("No Greetings match")
    manifest = {
        "apiVersion": "k8s.test.io/v1alpha1",
        "kind": "Greeting",
        "metadata": {"name": "cli"},
        "spec": {},
    }

    kube.kubectl("apply", "-n", namespace, "-f", "-", input=json.dumps(manifest))
    expect(row(listing, "cli")).to_contain_text(re.compile("Ready.*Hello World!"))
    expect(overview.locator("#by-namespace")).to_contain_text(namespace)
    (page,) = go_live(open_page(dashboard, detail(namespace, "cli")))

    kube.kubectl(
        "patch", "-n", namespace, "grt/cli", "--type=merge", "-p", '{"spec": {"message": "<b>Patched</b>"}}'
    )
    expect(row(listing, "cli")).to_contain_text("<b>Patched</b>")
    expect(page.locator("#object-state")).to_contain_text("Generation 2 is published")

    kube.kubectl("delete", "-n", namespace, "grt/cli")
    expect(row(listing, "cli")).to_have_count(0)
    expect(page.locator("#notice")).to_contain_text("was deleted")
    expect(overview.locator("#by-namespace")).not_to_contain_text(namespace)
    assert all(each.evaluate("window.neverReloaded") for each in (listing, overview, page))


def test_a_status_set_by_hand_is_put_right_and_no_draft_is_touched(
    kube, dashboard, namespace, welcome, open_page
):
    (page,) = go_live(open_page(dashboard, welcome))
    field = page.get_by_label("Message")
    field.fill("half a thought")
    field.evaluate("field => field.setSelectionRange(4, 6)")

    patch = '{"status": {"ready": false}}'
    kube.kubectl("patch", "-n", namespace, "grt/welcome", "--subresource=status", "--type=merge", "-p", patch)

    expect(page.locator("#events")).to_contain_text(re.compile("StatusCorrected.*kubectl-patch", re.S))
    expect(health(page)).to_have_text("Ready")
    expect(field).to_be_focused()
    assert field.evaluate("field => [field.value, field.selectionStart, field.selectionEnd]") == [
        "half a thought",
        4,
        6,
    ]

    page.get_by_role("button", name="Save").click()
    wait_for(lambda: kube.config_map(namespace, "welcome")["data"]["message"] == "half a thought")


def test_the_failing_samples_explain_themselves_and_heal(kube, dashboard, open_page):
    *obstacles, quota, greetings = re.split(
        r"(?<=configmaps: \"0\"\n)|(?=# It leaves)", (ROOT / "greetings/samples.yaml").read_text()
    )
    kube.apply("".join(obstacles) + quota)
    wait_for(lambda: kube.get(core_path("staging", "resourcequotas", "no-config-maps"))["status"].get("used"))
    kube.apply(greetings)
    overview, banner, preview = go_live(
        *(
            open_page(dashboard, path)
            for path in ("/", detail("team-b", "banner"), detail("staging", "preview"))
        )
    )
    try:
        expect(overview.locator("#attention li")).to_have_count(2)
        expect(overview.locator("#no-workloads")).to_contain_text(
            re.compile("Only Greetings.*@workloads", re.S)
        )
        expect(banner.locator("#object-state")).to_contain_text(
            re.compile("Failed.*greeting-banner exists and does not belong")
        )
        expect(preview.locator("#object-state")).to_contain_text(
            re.compile("Failed.*exceeded quota: no-config-maps")
        )
        expect(preview.locator("#events")).to_contain_text(re.compile("Warning.*QuotaExceeded"))
        assert "message" not in kube.config_map("team-b", "banner")["data"]

        kube.delete(core_path("team-b", "configmaps", "greeting-banner"))
        kube.delete(core_path("staging", "resourcequotas", "no-config-maps"))

        for page in (banner, preview):
            expect(health(page)).to_have_text("Ready", timeout=30_000)
        expect(overview.locator("#attention")).to_contain_text("Nothing is failing")
    finally:
        for name in ("team-a", "team-b", "staging"):
            kube.kubectl("delete", "grt", "--all", "-n", name, "--wait=false")


def test_pause_resume_and_retry_are_annotations(kube, dashboard, namespace, welcome, open_page):
    kube.create(core_path(namespace, "configmaps"), {"metadata": {"name": "greeting-taken"}})
    kube.create_greeting(namespace, "taken")
    page, failing = go_live(open_page(dashboard, welcome), open_page(dashboard, detail(namespace, "taken")))
    expect(page.get_by_role("button", name="Retry now")).to_have_count(0)

    page.get_by_role("button", name="Pause").click()
    expect(health(page)).to_have_text("Suspended")
    assert kube.greeting(namespace, "welcome")["metadata"]["annotations"] == {"k8s.test.io/paused": "true"}

    kube.set_message(namespace, "welcome", "Later")
    expect(page.locator("#object-state")).to_contain_text("An edit is waiting for Resume")
    plain = open_page(dashboard, welcome, javascript=False)
    plain.get_by_role("button", name="Resume").click()
    expect(health(page)).to_have_text("Ready")

    failing.get_by_role("button", name="Retry now").click()
    wait_for(
        lambda: (
            "k8s.test.io/retry-requested-at"
            in kube.greeting(namespace, "taken")["metadata"].get("annotations", {})
        )
    )


def test_a_page_for_a_name_fills_when_the_object_comes(kube, dashboard, namespace, open_page):
    (page,) = go_live(open_page(dashboard, detail(namespace, "later"), expected_errors=["404"]))
    expect(page.locator("#notice")).to_contain_text("There is no Greeting")
    kube.create_greeting(namespace, "later", "Here now")
    expect(page.get_by_label("Message")).to_have_value("Here now")


def test_without_javascript_an_expired_sign_in_hands_the_draft_back(
    kube, dashboard, namespace, welcome, open_page
):
    page = open_page(dashboard, welcome, javascript=False, expected_errors=["401"])
    page.get_by_label("Message").fill("<b>not lost</b>")
    page.context.clear_cookies(name="sessionid")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_label("What you typed")).to_have_value("<b>not lost</b>")
    assert kube.greeting(namespace, "welcome")["spec"]["message"] == "Hello"

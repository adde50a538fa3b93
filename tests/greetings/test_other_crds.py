"""The controller and the pages on the minimal CRD, and on one without the status subresource."""

import pytest

from tests.greetings.helpers import (
    CONTROLLER,
    PAUSED,
    Writes,
    catch_up,
    config_map_path,
    crd,
    published,
    settled,
    tally,
    wait_event,
    wait_reason,
)
from tests.support import assert_no_traceback, wait_for
from tests.support.kube import API_VERSION, core_path, greeting_path
from tests.support.pages import LIST, detail, words
from tests.support.timers import QUICK_DISCOVERY

UPGRADE = "apply -f greetings/crd.yaml"


@pytest.fixture(scope="module")
def kube(module_kube):
    module_kube.apply(crd(minimal=True))
    return module_kube


@pytest.fixture(scope="module")
def dashboard(kube, start_module_dashboard):
    return start_module_dashboard(kube, env=QUICK_DISCOVERY)


@pytest.fixture(scope="module")
def shows(dashboard):
    session = dashboard.session()

    def wait(path, *texts, without=()):
        def arrived():
            page = words(session.get(path).text)
            assert all(text in page for text in texts), page
            assert not any(text in page for text in without), page
            return page

        return wait_for(arrived)

    return wait


@pytest.fixture
def minimal(kube, shows):
    kube.apply(crd(minimal=True))
    shows(LIST, UPGRADE, without=["status subresource"])


def test_the_minimal_crd_works_and_rests(kube, namespace, minimal, dashboard):
    assert settled(kube, namespace, "plain")["status"] == {"ready": True}
    bare = {"apiVersion": API_VERSION, "kind": "Greeting", "metadata": {"name": "bare"}}
    kube.create(greeting_path(namespace), bare)
    wait_event(kube, namespace, "bare", "Published")

    writes = Writes(kube, namespace)
    kube.set_message(namespace, "plain", "new")
    wait_event(kube, namespace, "plain", "Published", "Generation 2")
    assert published(kube, namespace, "plain") == "new"
    kube.patch(greeting_path(namespace, "plain"), {"metadata": {"labels": {"team": "a"}}})
    catch_up(kube)
    dashboard.restart()
    catch_up(kube)
    writes.are(["update configmaps 200", "create events 201"], quiet=1)

    kube.patch_status(namespace, "plain", {"ready": False}, manager="night-script")
    wait_event(kube, namespace, "plain", "StatusCorrected", "night-script")
    kube.wait_ready(namespace, "plain")


def test_on_the_minimal_crd_pages_take_the_reason_from_the_event(kube, namespace, minimal, shows):
    page, failed = detail(namespace, "plain"), f"{LIST}?namespace={namespace}&health=Failed"
    settled(kube, namespace, "plain")
    shows(page, "Ready", "freshness is unknown", UPGRADE)

    kube.patch(config_map_path(namespace, "plain"), {"metadata": {"ownerReferences": None}})
    shows(failed, "plain", "does not belong to this Greeting")
    kube.set_message(namespace, "plain", "x" * 1_048_577)
    kube.delete(config_map_path(namespace, "plain"))
    shows(failed, "The message is too big", without=["does not belong"])

    # The server forgets Events after an hour.
    kube.delete(core_path(namespace, "events"))
    wait_event(kube, namespace, "plain", "MessageTooLarge")
    shows(failed, "The message is too big")

    kube.set_message(namespace, "plain", "small")
    shows(f"{LIST}?namespace={namespace}&health=Ready", "plain", "small")
    kube.patch(greeting_path(namespace, "plain"), {"metadata": {"annotations": {PAUSED: "true"}}})
    shows(page, "Suspended", "Resume")


def test_upgrading_the_minimal_crd_fills_status_in_quietly(kube, namespace, minimal, shows):
    settled(kube, namespace, "plain")
    kube.apply(crd())
    assert wait_reason(kube, namespace, "plain", "Published")["status"]["observedGeneration"] == 1
    shows(detail(namespace, "plain"), "Ready", without=[UPGRADE])
    assert tally(kube, namespace, "plain") == [("Published", 1)]


def test_without_the_status_subresource_it_says_so_and_recovers(kube, namespace, shows, dashboard):
    start = kube.mark()
    kube.apply(crd(subresource=False))
    kube.create_greeting(namespace, "mute")
    wait_event(kube, namespace, "mute", "Published")
    for path in (LIST, detail(namespace, "mute")):
        shows(path, "status subresource", UPGRADE)
    assert "no status subresource" in dashboard.log
    assert "subresources: {status: {}}" in dashboard.log

    writes = Writes(kube, namespace)
    kube.set_message(namespace, "mute", "new")
    wait_event(kube, namespace, "mute", "Published", "Generation 2")
    writes.are(["update configmaps 200", "create events 201"], quiet=1)
    assert "status" not in kube.greeting(namespace, "mute")

    kube.apply(crd())
    wait_reason(kube, namespace, "mute", "Published")
    shows(detail(namespace, "mute"), "Ready", without=["status subresource"])
    assert not kube.writes(since=start, user_agent=CONTROLLER, resource="greetings", subresource="")
    assert_no_traceback(dashboard.log)

"""The dashboard asks little of a cluster, and gets by with aggregated kinds that offer little."""

import contextlib

import pytest

from dashboard.cluster import cluster
from dashboard.cluster.cache import reflector
from dashboard.resources.objects import Key
from tests.support import wait_for
from tests.support.following import Follower, churn
from tests.support.kube import core_path, greeting_path


@pytest.fixture
def follow(proxy, namespace):
    with contextlib.ExitStack() as cleanup:
        yield lambda: cleanup.enter_context(contextlib.closing(Follower(proxy.kubeconfig, namespace)))


def test_discovery_fetches_nothing_that_has_not_changed(proxy, follow, monkeypatch):
    monkeypatch.setattr(cluster, "DISCOVER_EVERY", 0.01)
    follower = follow()
    monkeypatch.setattr(cluster, "_DISCOVER_PAUSE", 0.01)
    wait_for(lambda: [request.status for request in proxy.seen(path="^/apis?$")].count(304) > 60)
    assert len(proxy.seen(path="^/openapi/v3$")) < len(proxy.seen(path="^/apis$")) / 2
    assert len(proxy.seen(path="^/openapi/v3/")) == 1
    assert follower.watch.kind.schema and not follower.cluster.error


def test_all_kinds_share_one_watch_of_events_that_keeps_up_while_quiet(
    kube, namespace, proxy, follow, monkeypatch
):
    def event(name, kind):
        subject = {"kind": kind, "namespace": namespace, "name": "x", "uid": kind}
        kube.create(core_path(namespace, "events"), {"metadata": {"name": name}, "involvedObject": subject})

    def lists():
        return [each for each in proxy.seen(path="/events$", watch=False) if each.query["limit"] != "1"]

    def names(watch):
        return {each.key.name for each in follower.call(list, watch.events.store)}

    monkeypatch.setattr(reflector, "WATCH_SECONDS", (1, 1))
    for kind in ("Greeting", "Service", "Secret"):
        event(kind.lower(), kind)
    follower = follow()
    wait_for(lambda: names(follower.watch) == {"greeting"})
    assert [each.query["fieldSelector"] for each in lists()] == ["involvedObject.kind=Greeting"]

    with proxy.hold(path="/events$", watch=False):
        services, pods = follower.call(
            lambda: [follower.cluster.watch(name) for name in ("services", "pods")]
        )
        wait_for(lambda: len(lists()) == 2)
        assert [each.events.has_listed(namespace) for each in (follower.watch, services)] == [True, False]
    wait_for(lambda: names(services) == {"service"} and pods.events.has_listed(namespace))

    later = int(kube.create_greeting(namespace, "no-event")["metadata"]["resourceVersion"])
    wait_for(
        lambda: any(
            int(each.query["resourceVersion"]) >= later for each in proxy.seen(path="/events$", watch=True)
        )
    )
    event("pod", "Pod")
    kube.delete(core_path(namespace, "events", "greeting"))
    wait_for(lambda: (names(pods), names(follower.watch)) == ({"pod"}, set()))
    assert len(lists()) == 2


def test_a_kind_that_refuses_watches_is_listed_at_intervals(kube, namespace, proxy, follow, monkeypatch):
    monkeypatch.setattr(reflector, "POLL_SECONDS", 0.1)
    refusal = proxy.answer(405, times=None, path="/greetings$", watch=True)
    follower = follow()
    for _ in range(2):
        churn(kube, namespace)
        follower.wait_equal(kube, namespace)
    assert (refusal.hits, follower.state.error) == (1, "")


def test_a_kind_without_versions_is_shown_or_says_why_not(kube, namespace, proxy, follow, monkeypatch):
    monkeypatch.setattr(reflector, "POLL_SECONDS", 0.1)
    kube.create_greeting(namespace, "one")
    answer = kube.get(greeting_path(namespace)) | {"metadata": {}}
    rule = proxy.answer(200, answer, times=None, path="/greetings$")
    follower = follow()
    follower.wait_equal(kube, namespace)
    assert proxy.seen(path="/greetings$", watch=True) == []

    proxy.answer(200, answer | {"items": [{"metadata": {"name": "bare"}}]}, times=None, path="/greetings$")
    rule.remove()
    wait_for(lambda: "cannot be followed" in follower.state.error)
    assert follower.watch.store.get(Key(namespace, "one")) and not follower.cluster.error


def test_a_kind_that_offers_no_watch_is_told_from_a_missing_one(follow):
    follower = follow()
    wait_for(lambda: follower.cluster.discovered)
    assert [follower.cluster.cannot_watch(name) for name in ("componentstatuses", "nothings")] == [
        True,
        False,
    ]

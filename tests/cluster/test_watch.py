"""How the watch talks to the API server, and what its store announces."""

import contextlib
import itertools
import time

import pytest

from dashboard.cluster import backoff, codec
from dashboard.cluster.cache import reflector
from dashboard.cluster.cache.store import Source
from dashboard.judge import rules
from dashboard.resources.objects import Key, Resource
from tests.support import stays, wait_for
from tests.support.following import Follower, churn
from tests.support.kube import core_path, greeting_path

OURS = {"path": "/greetings$"}
LISTS = OURS | {"watch": False}


@pytest.fixture
def follow(proxy, namespace):
    with contextlib.ExitStack() as cleanup:
        yield lambda: cleanup.enter_context(contextlib.closing(Follower(proxy.kubeconfig, namespace)))


@pytest.fixture
def follower(kube, namespace, proxy, follow):
    """In step with three Greetings, with nothing announced yet."""
    churn(kube, namespace)
    follower = follow()
    follower.wait_equal(kube, namespace)
    wait_for(lambda: proxy.watches(**OURS))
    follower.updates.clear()
    return follower


def announced(follower):
    return sorted(
        ("changed" if update.old and update.new else "added" if update.new else "removed", update.source.name)
        for update in follower.updates
    )


def test_it_lists_in_pages_and_watches_from_the_version_of_the_list(
    kube, namespace, proxy, follow, monkeypatch
):
    monkeypatch.setattr(reflector, "PAGE_SIZE", 1)
    churn(kube, namespace)
    with proxy.hold(**LISTS) as first_page:
        follower = follow()
        wait_for(lambda: first_page.hits)
        later_pages = proxy.hold(**LISTS)
    with later_pages:
        wait_for(lambda: later_pages.hits)
        assert follower.lists == []
        churn(kube, namespace)
    follower.wait_equal(kube, namespace)

    assert ["continue" in request.query for request in proxy.seen(**LISTS)] == [False, True, True]
    ((_, version),) = follower.lists
    (request,) = proxy.seen(watch=True, **OURS)
    assert request.query["resourceVersion"] == str(version)
    assert [update.source for update in follower.updates] == [Source.LIST] * 3 + [Source.WATCH] * 5


def test_pages_are_sized_by_bytes_even_where_large_objects_follow_small_ones(
    kube, namespace, proxy, follow, monkeypatch
):
    for name, value in {"_FIRST_PAGE_SIZE": 2, "PAGE_BYTES": 150_000, "MAX_PAGE_BYTES": 300_000}.items():
        monkeypatch.setattr(reflector, name, value)
    for number, size in enumerate([1, 1, *[50_000] * 6, 400_000]):
        kube.create_greeting(namespace, f"g{number}", "x" * size)
    parsed, loads = [], codec.loads
    monkeypatch.setattr(codec, "loads", lambda data: parsed.append(data) or loads(data))
    follower = follow()
    follower.wait_equal(kube, namespace)

    pages = [loads(data)["rows"] for data in parsed if len(data) > 300_000 and b'"rows"' in data]
    assert [len(rows) for rows in pages] == [1]
    assert (len(follower.updates), follower.state.restarts) == (9, 0)


def test_a_line_split_inside_a_character_is_read_whole(kube, namespace, proxy, follower):
    rule = proxy.split_line(inside="🎉", **OURS)
    kube.create_greeting(namespace, "party", "before 🎉 after")
    follower.wait_equal(kube, namespace)
    assert (rule.hits, announced(follower), follower.state.restarts) == (1, [("added", "WATCH")], 0)


def test_a_bookmark_moves_the_version_on_and_adds_no_object(kube, namespace, proxy, follow, monkeypatch):
    # The server sends a bookmark shortly before a watch's time is up.
    monkeypatch.setattr(reflector, "WATCH_SECONDS", (4, 4))
    follower = follow()
    wait_for(lambda: proxy.watches(**OURS))
    elsewhere = Resource(kube.create_greeting(kube.create_namespace(), "elsewhere"))
    kube.delete_greeting(*elsewhere.key)

    wait_for(lambda: int(proxy.seen(watch=True, **OURS)[-1].query["resourceVersion"]) >= elsewhere.version)
    assert (follower.updates, len(follower.lists), follower.state.restarts) == ([], 1, 0)


def test_a_broken_connection_is_resumed_and_no_step_is_lost(kube, namespace, proxy, follower):
    proxy.refuse()
    churn(kube, namespace)
    proxy.recover()
    follower.wait_equal(kube, namespace)
    steps = ["added", "added", "changed", "removed", "removed"]
    assert announced(follower) == [(step, "WATCH") for step in steps]
    assert len(follower.lists) == 1


@pytest.mark.parametrize("code", [410, 504])
def test_what_happened_in_a_gap_is_announced_as_found_by_a_list(kube, namespace, proxy, follower, code):
    with proxy.hold(**LISTS):
        proxy.expire_watches(code, **OURS)
        churn(kube, namespace)
    follower.wait_equal(kube, namespace)
    wait_for(lambda: len(follower.lists) == 2)
    assert announced(follower) == [
        (step, "LIST") for step in ["added", "added", "changed", "removed", "removed"]
    ]


def test_a_list_that_breaks_off_removes_nothing(kube, namespace, proxy, follower, monkeypatch):
    monkeypatch.setattr(reflector, "PAGE_SIZE", 1)
    with proxy.hold(**LISTS) as first_page:
        proxy.expire_watches(**OURS)
        wait_for(lambda: first_page.hits)
        second_page = proxy.hold(**LISTS)
    with second_page:
        wait_for(lambda: second_page.hits)
        expired_token = proxy.answer(410, **LISTS)
    wait_for(lambda: len(follower.lists) == 2)
    assert (expired_token.hits, follower.updates) == (1, [])


@pytest.mark.parametrize("body", [{"metadata": {"resourceVersion": "1"}}, {"items": []}, "<p>Sign in</p>"])
def test_an_answer_that_is_no_list_removes_nothing(proxy, follower, body):
    proxy.answer(200, body, **LISTS)
    proxy.expire_watches(**OURS)
    wait_for(lambda: len(follower.lists) == 2)
    assert follower.updates == []
    assert follower.state.error


def test_a_cluster_that_went_back_in_time_is_listed_again(kube, namespace, proxy, follower):
    """As after a restore from a backup: the server accepts a watch from its future, and sends nothing."""
    future = 10**12
    proxy.inject({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": str(future)}}}, **OURS)
    wait_for(lambda: follower.watch.objects.reflector_for(namespace).version == future)
    lost = Resource({"metadata": {"namespace": namespace, "name": "lost", "resourceVersion": future + 1}})
    follower.call(follower.watch.objects.assume, lost)
    proxy.cut()
    churn(kube, namespace)
    follower.wait_equal(kube, namespace)
    wait_for(lambda: follower.call(follower.watch.objects.ahead, lost.key) is None)


def test_watches_that_end_at_once_are_stale_and_are_retried_ever_more_slowly(
    kube, namespace, proxy, follower
):
    with proxy.answer(200, b"", times=None, watch=True, **OURS) as rule:
        proxy.inject(b"", end=True, **OURS)
        wait_for(lambda: rule.hits >= 3 and follower.state.phase == "Stale")
        since = follower.state.since
        wait_for(lambda: rule.hits >= 5)
        assert (follower.state.phase, follower.state.since) == ("Stale", since)
    times = [request.time for request in proxy.seen(watch=True, **OURS)[1:6]]
    for n, (earlier, later) in enumerate(itertools.pairwise(times), 1):
        assert later - earlier >= 0.06 * 2**n
    churn(kube, namespace)
    follower.wait_equal(kube, namespace)


def test_pauses_double_up_to_a_cap_and_no_two_are_alike():
    for failures, longest in [(1, 0.25), (2, 0.5), (4, 2), (7, 8), (10_000, 8)]:
        pauses = {backoff.delay(failures, cap=8) for _ in range(100)}
        assert len(pauses) > 90
        assert longest / 2 < min(pauses) < max(pauses) <= longest


def test_retry_after_is_obeyed(kube, namespace, proxy, follower, monkeypatch):
    monkeypatch.setattr("dashboard.cluster.client._LONGEST_PAUSE", 1)
    for seconds in (1, 2):  # the client waits out the first, and the watch the second
        proxy.answer(429, headers={"Retry-After": str(seconds)}, **OURS)
    before = time.monotonic()
    proxy.cut()
    churn(kube, namespace)
    follower.wait_equal(kube, namespace)
    first, second, third, *_ = [request.time for request in proxy.seen(**OURS) if request.time > before]
    assert second - first >= 1
    assert third - second >= 2


def test_a_schema_that_cannot_be_had_does_not_hold_up_the_watch(kube, namespace, proxy, follow):
    churn(kube, namespace)
    with proxy.answer(502, times=None, path="^/openapi/"):
        follower = follow()
        follower.wait_equal(kube, namespace)
        assert not follower.cluster.error
    follower.call(follower.cluster.rediscover)
    wait_for(lambda: follower.watch.kind.schema)


def test_a_kind_that_drops_out_of_discovery_but_is_served_keeps_its_objects(proxy, follower):
    empty = {"kind": "APIGroupDiscoveryList", "items": []}
    with proxy.answer(200, empty, times=None, path="^/apis$") as rule:
        follower.call(follower.cluster.rediscover)
        wait_for(lambda: rule.hits)
        stays(lambda: follower.watch.kind and not follower.updates, 0.5)
        proxy.answer(404, times=None, **OURS)
        follower.call(follower.cluster.rediscover)
        wait_for(lambda: follower.watch.kind is None)
    assert announced(follower) == [("removed", "LOCAL")] * 3, "a 404 proves no deletion"


def test_an_object_whose_health_cannot_be_assessed_shows_as_unknown(kube, namespace, follower, monkeypatch):
    name = kube.get(greeting_path(namespace))["items"][0]["metadata"]["name"]
    monkeypatch.setattr(rules, "assess", lambda *_: 1 / 0)
    kube.patch_status(namespace, name, {"ready": True})
    follower.wait_equal(kube, namespace)
    assert follower.watch.store.get(Key(namespace, name)).health.state == "Unknown"


def test_an_event_with_no_times_and_no_subject_uid_is_followed(kube, namespace, follower):
    subject = {"kind": "Greeting", "namespace": namespace}
    kube.create(core_path(namespace, "events"), {"metadata": {"name": "bare"}, "involvedObject": subject})
    wait_for(lambda: follower.watch.events.store.get(Key(namespace, "bare")))

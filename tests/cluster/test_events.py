"""The recorder merges, paces and retries Events, on the real API server."""

import asyncio
import contextlib
import threading

import pytest

from dashboard.cluster.client import Client
from dashboard.cluster.connection import Connection
from dashboard.cluster.controller import events
from dashboard.cluster.credentials import Target
from dashboard.resources.objects import Resource
from tests.support import stays, wait_for
from tests.support.kube import core_path
from tests.support.proxy import WRITES


@contextlib.contextmanager
def recording(proxy):
    """Runs a recorder in a thread. Yields `warn(subject, *messages)`, which records them in one go."""
    started = []

    async def run():
        client = Client(Connection(Target.from_kubeconfig(str(proxy.kubeconfig))), "recorder")
        recorder = events.EventRecorder(client)
        started.extend([asyncio.get_running_loop(), asyncio.current_task(), recorder])
        with contextlib.suppress(asyncio.CancelledError):
            await recorder.run()
        await client.connection.close()

    thread = threading.Thread(target=lambda: asyncio.run(run()))
    thread.start()
    loop, task, recorder = wait_for(lambda: started)
    try:
        yield lambda subject, *messages: loop.call_soon_threadsafe(
            lambda: [recorder.warning(subject, "Broken", message) for message in messages]
        )
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join()


@pytest.fixture
def warn(proxy, monkeypatch):
    monkeypatch.setattr(events, "FIRST_PAUSE", 0.2)
    with recording(proxy) as warn:
        yield warn


@pytest.fixture
def subject(kube, namespace):
    return Resource(kube.create(core_path(namespace, "configmaps"), {"metadata": {"name": "subject"}}))


@pytest.fixture
def counts(kube, namespace):
    return lambda: sorted((event["message"], event["count"]) for event in kube.events(namespace, "subject"))


def test_a_thousand_repeats_are_one_event_and_a_few_writes(proxy, warn, subject, counts):
    for _ in range(10):
        warn(subject, *["same"] * 100)
        stays(lambda: len(counts()) <= 1, 0.1)
    wait_for(lambda: counts() == [("same", 1000)])
    sent = [request.time for request in proxy.seen(method=WRITES)]
    assert len(sent) <= 10
    assert sent[-1] - sent[0] >= 0.2 * (len(sent) - 1)


def test_a_flood_of_different_events_is_cut_off_and_harms_no_other_object(kube, warn, subject, counts):
    other = Resource(subject.raw | {"metadata": subject.metadata | {"name": "other", "uid": "other"}})
    warn(subject, *map(str, range(1000)))
    warn(other, "heard")
    wait_for(lambda: kube.events(subject.namespace, "other") and len(counts()) >= events.BURST)
    stays(lambda: len(counts()) < 2 * events.BURST, 0.3)


def test_an_event_that_comes_back_after_another_skips_its_pause(monkeypatch, warn, subject, counts):
    monkeypatch.setattr(events, "FIRST_PAUSE", 600)
    warn(subject, "first")
    wait_for(lambda: counts() == [("first", 1)])
    warn(subject, "first")
    stays(lambda: counts() == [("first", 1)], 0.3)
    warn(subject, "second", "first")
    wait_for(lambda: counts() == [("first", 3), ("second", 1)])


def test_the_next_leader_raises_the_same_count(proxy, warn, subject, counts):
    warn(subject, "same", "same")
    wait_for(lambda: counts() == [("same", 2)])
    with recording(proxy) as next_leader:
        next_leader(subject, "same")
        wait_for(lambda: counts() == [("same", 3)])


def test_an_expired_event_is_made_again(kube, warn, subject, counts):
    warn(subject, "same")
    wait_for(counts)
    kube.delete(core_path(subject.namespace, "events"))
    warn(subject, "same")
    wait_for(lambda: counts() == [("same", 2)])


def test_a_new_object_of_the_same_name_gets_its_own_event(warn, subject, counts):
    warn(subject, "same")
    warn(Resource(subject.raw | {"metadata": subject.metadata | {"uid": "new"}}), "same")
    wait_for(lambda: counts() == [("same", 1)] * 2)


def test_an_outage_is_retried_and_a_refusal_is_not(proxy, warn, subject, counts, caplog):
    refusal = proxy.answer(403, method="POST")
    warn(subject, "refused")
    wait_for(lambda: refusal.hits)
    proxy.answer(502, times=2, method="POST")
    warn(subject, "delayed")
    wait_for(lambda: counts() == [("delayed", 1)])
    assert "An Event was not recorded: refused by the fault proxy" in caplog.text


def test_a_long_message_is_cut_between_characters(warn, subject, counts):
    warn(subject, "你" * 600)
    wait_for(lambda: counts() == [("你" * 341, 1)])

"""Which Events belong to an object, in which order, and at what cost."""

import pytest

from dashboard.cluster.cache.eventwatch import EventWatch
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.cache.store import Source
from dashboard.cluster.kinds import Kind
from dashboard.resources.events import Event
from dashboard.resources.objects import Key, Resource
from tests.support.judging import Told, judge
from tests.support.work import calls

TIMES = ["series", "lastTimestamp", "eventTime", "firstTimestamp", "creation"]


def at(minute):
    return f"2026-01-01T00:{minute:02}:00Z"


def event(number, uid, minute=0, **subject):
    metadata = {"namespace": "default", "name": f"e{number}", "uid": f"e{number}", "resourceVersion": number}
    about = {"kind": "Node", "name": "n", "uid": uid} | subject
    raw = {"metadata": metadata, "involvedObject": about, "type": "Warning", "message": f"number {number}"}
    return Resource(raw | {"lastTimestamp": at(minute)})


def node(uid, minute=0):
    metadata = {"name": "n", "uid": uid, "resourceVersion": "1", "creationTimestamp": at(minute)}
    status = {"conditions": [{"type": "Ready", "status": "False"}]}
    return Resource({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status})


def nodes():
    watch = KindCache(None, "nodes", (), {}, EventWatch(None, ()))
    watch.set_kind(Kind("", "v1", "nodes", "Node", namespaced=False))
    return watch


def put(watch, *resources):
    for each in resources:
        (watch.objects if each.kind else watch.events).put(each, [], Source.WATCH)


def names(watch, uid):
    return [each.key.name for each in watch.events_of(uid)]


@pytest.mark.parametrize("best", TIMES)
def test_an_event_is_dated_by_the_best_time_that_it_has(best):
    # Neither the earliest nor the latest of them is always the right one.
    minutes = dict(zip(TIMES, [3, 5, 1, 4, 2], strict=True))
    raw = {field: at(minutes[field]) for field in TIMES[TIMES.index(best) :]}
    raw |= {
        "series": {"lastObservedTime": raw.get("series")},
        "metadata": {"creationTimestamp": raw["creation"]},
    }
    assert Event.parse(Resource(raw)).last_seen.minute == minutes[best]


def test_the_newest_warning_gives_the_reason_as_events_come_change_and_go():
    watch = nodes()

    def reason():
        return judge(watch.store.get(Key("", "n")).load(), Told(False, watch.events_of("u"))).reason

    put(watch, node("u"), event(1, "u", 5), event(2, "u", 9), event(3, "u", 7))
    assert (names(watch, "u"), reason()) == (["e2", "e3", "e1"], "number 2")
    put(watch, event(1, "u", 10))
    assert (names(watch, "u"), reason()) == (["e1", "e2", "e3"], "number 1")
    watch.events.delete(event(1, "u"))
    assert reason() == "number 2"
    put(watch, Resource(event(4, "u", 11).raw | {"type": "Normal"}))
    assert "number" not in reason()


def test_ten_times_the_events_cost_about_ten_times_as_much():
    def cost(count):
        watch, events = nodes(), [event(number, "u", number % 60) for number in range(1, count)]
        put(watch, node("u"))
        return calls(lambda: (put(watch, *events), list(map(watch.events.delete, reversed(events)))))

    assert cost(2000) < 12 * cost(200)


def test_events_by_name_go_to_the_object_that_had_the_name_at_their_time():
    watch, announced = nodes(), {}
    watch.events.store.updated.connect(
        lambda update: announced.update({update.item.uid: update.item.subject_uid})
    )
    put(watch, event(1, "n", 0), event(2, "n", 9), node("old", 10), event(3, "", 20, namespace="default"))
    put(watch, event(4, "n", 20, apiVersion="longhorn.io/v1"))
    assert names(watch, "old") == ["e3", "e2"]

    put(watch, event(5, "n", 21), node("new", 20), event(3, "", 20))  # the last as from a new list
    assert (names(watch, "old"), names(watch, "new")) == (["e3", "e2"], ["e5"])
    assert announced == {"e1": "", "e2": "old", "e3": "old", "e4": "", "e5": "new"}

"""A line costs in proportion to its object, once. An update pays only for what is new."""

import asyncio
import json
from functools import partial

import pytest
from django.http import QueryDict
from django.utils import timezone

from dashboard import config
from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.credentials import Target
from dashboard.history import timeline
from dashboard.history.models import AuditEntry, Sighting
from dashboard.history.record.observations import ObjectObservation
from dashboard.history.record.writer import Writer
from dashboard.history.visibility import Grant, Visibility
from dashboard.resources.diff.fields import diff
from dashboard.resources.objects import Key, Resource
from dashboard.resources.privacy.redaction import redact
from dashboard.resources.writers import writers
from dashboard.runtime.cluster import Role
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.objects.activity import ActivityQuery, ActivityReader
from dashboard.services.objects.timelines import NameHistory, TimelineQuery, TimelineReader
from dashboard.web.live.hub import Hub
from dashboard.web.objects.activity import ActivityPart
from dashboard.web.objects.timeline import TimelinePart
from tests.support.work import calls

pytestmark = pytest.mark.django_db


@pytest.fixture
def cluster():
    return ServedCluster(
        Target("https://127.0.0.1:1", "never-started", "default"), config.current(), Role.WEB
    )


def pod(name, variables, version=1):
    names = [f"V{number}" for number in range(variables)]
    owned = {f"k:{json.dumps({'name': each})}": {".": {}, "f:name": {}, "f:value": {}} for each in names}
    entry = {"manager": "maker", "fieldsV1": {"f:spec": {"f:env": owned}}}
    metadata = {"name": name, "namespace": name, "uid": name, "resourceVersion": str(version)}
    spec = {"env": [{"name": each, "value": str(version)} for each in names]}
    return Resource({"metadata": metadata | {"managedFields": [entry]}, "spec": spec})


def record(*resources):
    Writer("test").write(
        [ObjectObservation("pods", Entry.of(each), timezone.now(), Sighting.LIVE) for each in resources]
    )


def activity(cluster, query="", grant=Grant("pods")):  # noqa: B008
    return ActivityPart(
        ActivityReader(
            cluster, Visibility("test", (grant,), None, False), ActivityQuery.parse(QueryDict(query))
        )
    )


def test_ten_times_the_fields_cost_at_most_ten_times_as_much(cluster):
    def cost(name, variables):
        record(pod(name, variables), resource := pod(name, variables, 2))
        changes = diff({}, {"spec": resource.spec})
        assert writers(resource, changes) == ["maker"]
        return calls(activity(cluster, f"namespace={name}")._read), calls(lambda: writers(resource, changes))

    cost("warm", 1)
    for few, many in zip(cost("few", 30), cost("many", 300), strict=True):
        assert many < 10.5 * few


@pytest.mark.parametrize("page", ["activity", "timeline"])
def test_an_update_reads_only_the_snapshots_of_lines_that_changed(page, cluster, monkeypatch):
    if page == "activity":
        feed = activity(
            cluster,
        )
        render = lambda: feed._read() or str(feed._rows)  # noqa: E731
    else:
        named = NameHistory("test", Key("a", "a"), Grant("pods"))
        feed = TimelinePart(
            TimelineReader(cluster, cluster.kube.watch("pods"), named, TimelineQuery(), True), False
        )
        render = lambda: str(feed._read(None)["timeline-lines"])  # noqa: E731
    record(*(pod("a", 3, version) for version in range(1, 11)))
    first = render()
    unpacked, unpack = [], timeline.unpack
    monkeypatch.setattr(timeline, "unpack", lambda body: unpacked.append(body) or unpack(body))

    assert (render(), len(unpacked)) == (first, 0)
    record(pod("a", 3, 11))
    assert (render().count("<li"), len(unpacked)) == (11, 1)
    AuditEntry.objects.create(uid="a", version=5, person="kim", action="patch", result="done")
    assert (render().count("kim"), len(unpacked)) == (1, 2)


def test_activity_wakes_only_for_objects_that_it_may_show(cluster):
    feeds = {
        "all": activity(
            cluster,
        ),
        "its name": activity(cluster, "kind=pods&namespace=a&q=WE"),
        "another kind": activity(cluster, "kind=nodes"),
        "another namespace": activity(cluster, "namespace=b"),
        "another name": activity(cluster, "q=db"),
        "no right": activity(cluster, grant=Grant("pods", "b")),
    }

    async def woken():
        hub = Hub()
        hub.follow(cluster)
        topics = {name: hub._open(name, feed) for name, feed in feeds.items()}
        cluster.recorder.recorded.send({("pods", Key("a", "web"))})
        for topic in topics.values():
            topic.task.cancel()
        return [name for name, topic in topics.items() if topic.wake.is_set()]

    assert asyncio.run(woken()) == ["all", "its name"]


def test_redacting_ten_times_the_variables_costs_ten_times_as_much():
    few, many = (
        calls(partial(redact, pod("a", count).raw, [("**", "value")], b"key")) for count in (30, 300)
    )
    assert many < 10.5 * few

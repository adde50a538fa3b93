"""Whatever order replicas store steps in, the rows are the same, and what was removed stays away."""

import dataclasses
import random
from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard import config
from dashboard.cluster.entry import Entry
from dashboard.history import policy, retention
from dashboard.history.models import Revision, Sighting, Subject
from dashboard.history.sightings import Step
from dashboard.history.visibility import Grant, Visibility
from dashboard.history.writer import Writer
from dashboard.resources.health import assess
from dashboard.resources.objects import Resource

pytestmark = pytest.mark.django_db


def step(uid, version, spec=0, status=None, kind="things.test"):
    metadata = {
        "name": uid,
        "namespace": "a",
        "uid": uid,
        "resourceVersion": str(version),
        "generation": spec + 1,
    }
    resource = Resource({"metadata": metadata, "spec": {"n": spec}, "status": status or {"tick": version}})
    return Step(kind, Entry.of(resource, health=assess(resource)), timezone.now(), Sighting.LIVE)


def rows(uid):
    return list(
        Revision.objects.filter(subject__uid=uid)
        .order_by("version")
        .values_list("version", "aspects", "milestone")
    )


@pytest.mark.parametrize("seed", range(10))
def test_order_and_repeats_do_not_matter(seed):
    chance, writer = random.Random(seed), Writer("test")
    specs = sorted(chance.choices(range(4), k=10))
    writer.write([step("ordered", version, spec) for version, spec in enumerate(specs, 1)])
    steps = [step("shuffled", version, spec) for version, spec in enumerate(specs, 1)] * 2
    chance.shuffle(steps)
    for start in range(0, len(steps), 3):
        writer.write(steps[start : start + 3])
    assert rows("shuffled") == rows("ordered")
    assert Subject.objects.get(uid="shuffled").resource.status == {"tick": 10}


def test_what_was_purged_does_not_come_back():
    steps = [step("x", version) for version in range(1, 6)]
    Writer("test").write(steps)
    retention.purge(Subject.objects.all())
    Writer("test").write(steps)
    assert [version for version, *_ in rows("x")] == [5]


def test_a_redacted_message_is_not_kept_as_a_reason(monkeypatch):
    settings = dataclasses.replace(
        config.current(), history_redact=(("", ("status", "conditions", "*", "message")),)
    )
    monkeypatch.setattr(config, "current", lambda: settings)
    status = {
        "conditions": [
            {"type": "Ready", "status": "False", "reason": "Failed", "message": "bad password hunter2"}
        ]
    }
    Writer("test").write([step("x", 1, status=status, kind="redacted.test")])
    policy._patterns.cache_clear()
    subject = Subject.objects.get()
    assert subject.health == "Failed" and "hunter2" not in subject.reason + str(subject.resource.raw)


def test_thousands_of_grants_are_one_query():
    Writer("test").write([step("x", 1)])
    since = timezone.now() - timedelta(days=1)
    grants = (*(Grant(f"kind{n}.test", f"team-{n}", since) for n in range(3000)), Grant("things.test", "a"))
    assert Subject.objects.filter(Visibility("test", grants, None, False).shown()).count() == 1
    assert Subject.objects.filter(Visibility("test", grants[:-1], None, False).shown()).count() == 0

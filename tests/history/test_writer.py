"""Whatever order replicas store steps in, the rows are the same, and what was removed stays away."""

import dataclasses
import random
from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard import config
from dashboard.cluster.cache.entry import Entry
from dashboard.history import audit, policy, retention
from dashboard.history.audit import pending
from dashboard.history.models import AuditEntry, EventRecord, ObjectChange, Revision, Sighting, Subject
from dashboard.history.record.observations import EventObservation, ObjectObservation, VerdictObservation
from dashboard.history.record.writer import Writer
from dashboard.history.visibility import Grant, Visibility
from dashboard.judge.ledger import Report
from dashboard.judge.model import Verdict
from dashboard.judge.rules import assess
from dashboard.resources.events import Event
from dashboard.resources.objects import Resource, format_time
from dashboard.resources.refs import Ref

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
    return ObjectObservation(kind, Entry.of(resource, health=assess(resource)), timezone.now(), Sighting.LIVE)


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


@pytest.mark.parametrize("seed", range(6))
def test_replicas_agree_on_a_restore_whichever_stores_it_first(seed):
    chance, writer, start = random.Random(seed), Writer("test"), timezone.now()

    def at(second, version, spec, **fields):
        return dataclasses.replace(step("x", version, spec), time=start + timedelta(seconds=second), **fields)

    before = [at(1, 10, 0), at(2, 20, 1), at(3, 30, 2)]
    restore = {"sighting": Sighting.FOUND, "restored_after": start}
    after = [at(20, 15, 3), at(21, 20, 4), at(22, 40, 5)]
    replicas = [
        [*before, at(10, 10, 0, **restore), *after],
        # This one was cut off for longer, and meanwhile assessed its old state anew.
        [*before, at(11, 30, 2, sighting=Sighting.FOUND, local=True), at(12, 10, 0, **restore), *after],
    ]
    while replicas := [steps for steps in replicas if steps]:
        writer.write([(replicas[-seed] if seed < 2 else chance.choice(replicas)).pop(0)])
    stored = Revision.objects.order_by("version")
    assert [(each.resource.version, each.resource.spec["n"], each.restored) for each in stored] == [
        *[(10, 0, None), (20, 1, None), (30, 2, None)],
        *[(10, 0, True), (15, 3, None), (20, 4, None), (40, 5, None)],
    ]


def test_events_after_a_restore_are_not_taken_for_pruned_ones():
    def seen(uid, version, minutes_ago):
        time = timezone.now() - timedelta(minutes=minutes_ago)
        metadata = {"name": uid, "namespace": "a", "uid": uid, "resourceVersion": str(version)}
        raw = {"metadata": metadata, "involvedObject": {"uid": "x"}, "lastTimestamp": format_time(time)}
        return EventObservation("things.test", Event.parse(Resource(raw)), time)

    Writer("test").write([step("x", 1), seen("pruned", 90, 30)])
    retention.purge(Subject.objects.all())
    Writer("test").write([seen("pruned", 90, 30), seen("repeated", 95, 20)])
    Writer("test").write([seen("new", 5, 1), seen("repeated", 6, 1)])
    assert dict(EventRecord.objects.values_list("uid", "version")) == {"new": 5, "repeated": 6}


@pytest.mark.parametrize("batch", [1, 200])
def test_a_verdict_goes_on_moving_while_its_rows_are_capped(batch):
    writer, made = Writer("test"), step("x", 1)
    writer.write([made])
    verdicts = [Verdict.FAILED, Verdict.EFFECTIVE] * 35 + [Verdict.FAILED]
    seen = [
        VerdictObservation(
            made.kind,
            made.entry,
            made.time + timedelta(seconds=second),
            False,
            Report(Ref.of(made.entry.load()), verdict),
        )
        for second, verdict in enumerate(verdicts)
    ]
    for start in range(0, len(seen), batch):
        writer.write(seen[start : start + batch])
    edit = ObjectChange.objects.get()
    assert (edit.verdict, edit.decided) == (Verdict.FAILED, seen[-1].time)
    assert sorted(edit.transitions.values_list("number", flat=True)) == [*range(10), *range(31, 71)]


def test_only_a_write_that_nobody_can_still_wait_for_becomes_unknown():
    killed, _in_flight = (audit.record(audit.COMMAND_LINE, "patch", audit.Result.PENDING) for _ in range(2))
    AuditEntry.objects.filter(pk=killed.pk).update(time=timezone.now() - pending.ABANDONED_AFTER)
    pending.close_abandoned()
    assert list(AuditEntry.objects.order_by("pk").values_list("result", flat=True)) == ["unknown", "pending"]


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

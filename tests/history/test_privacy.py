"""Credentials stay out of every table, and a purge takes out what was pasted elsewhere."""

import pytest
from django.core.management import call_command
from django.utils import timezone

from dashboard.cluster.cache.entry import Entry
from dashboard.history import audit, policy, timeline
from dashboard.history.models import AuditEntry, ObjectChange, Review, Revision, Sighting, Subject
from dashboard.history.record.observations import ObjectObservation, VerdictObservation
from dashboard.history.record.writer import Writer
from dashboard.history.storage import pack, unpack
from dashboard.judge.ledger import Report
from dashboard.judge.model import Diagnosis, Verdict
from dashboard.judge.rules import assess
from dashboard.resources.diff.fields import FieldDiff
from dashboard.resources.objects import Key, Resource
from dashboard.resources.refs import Ref

pytestmark = pytest.mark.django_db

KIND = "things.test"


def store(version, spec, status, name="a", owner=None):
    metadata = {"name": name, "namespace": "shop", "uid": name, "resourceVersion": str(version)}
    if owner:
        metadata["ownerReferences"] = [{"uid": owner, "controller": True}]
    resource = Resource({"metadata": metadata, "spec": spec, "status": status})
    entry = Entry.of(resource, health=assess(resource))
    Writer("test").write([ObjectObservation(KIND, entry, timezone.now(), Sighting.LIVE)])
    return entry


def test_a_cause_and_a_status_lose_the_credential_that_they_repeat_and_nothing_else():
    said = "The database refused hunter2 twice."
    status = {"conditions": [{"type": "Ready", "status": "False", "message": said}]}
    entry = store(1, {"args": ["--password=hunter2"]}, status)
    cause = Diagnosis("crash", "It crashes.", (), evidence=said)
    Writer("test").write(
        [
            VerdictObservation(
                KIND, entry, timezone.now(), False, Report(Ref.of(entry.load()), Verdict.FAILED, cause)
            )
        ]
    )
    subject = Subject.objects.get()
    assert "hunter2" not in f"{subject.resource.raw} {subject.reason}" and "twice" in subject.reason
    assert ObjectChange.objects.get().cause["evidence"] == "The database refused [redacted] twice."


def test_a_credential_that_was_stored_earlier_stays_and_makes_no_change(monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(policy, "_patterns", lambda kind: [])
        store(1, {"password": "hunter2"}, {"tick": 1})
    store(2, {"password": "hunter2"}, {"tick": 2})
    first, second = timeline.with_predecessors(Revision.objects.order_by("version"))
    assert "hunter2" in str(first.resource.raw) and "hunter2" not in str(second.resource.raw)
    (line,) = timeline.describe([second], Subject.objects.in_bulk())
    assert (line.title, ObjectChange.objects.count()) == ("Status changed", 1)


@pytest.mark.parametrize("history_is_gone", [False, True])
def test_a_purge_blanks_the_values_of_audit_entries_and_reviews(history_is_gone):
    store(1, {"motto": "mended"}, {})
    cluster = Subject.objects.get().cluster
    for name in ("a", "other"):
        about = {"cluster": "test", "kind": KIND, "key": Key("shop", name), "detail": "Bad value: pasted"}
        changes = [FieldDiff(("spec", "motto"), "pasted", "mended")]
        audit.record(audit.Actor("kim"), "patch", audit.Result.REFUSED, changes=changes, **about)
        body = pack({"spec": {"motto": "pasted"}})
        Review.objects.create(cluster=cluster, kind=KIND, namespace="shop", name=name, version=1, body=body)
    if history_is_gone:
        Subject.objects.all().delete()

    def quoting():
        entries = [each.name for each in AuditEntry.objects.all() if "pasted" in each.diff + each.detail]
        return entries + [
            each.name for each in Review.objects.all() if "pasted" in str(unpack(each.body).raw)
        ]

    call_command("purgehistory", f"{KIND}/a", "-n", "shop")
    assert quoting() == ["a", "other"] * 2
    call_command("purgehistory", f"{KIND}/a", "-n", "shop", "--yes")
    assert quoting() == ["other"] * 2 and Review.objects.count() == 2
    entry = AuditEntry.objects.get(name="a")
    assert (entry.person, [each.field for each in entry.changes]) == ("kim", ["spec.motto"])


def test_a_purge_reaches_what_the_object_owns():
    for name, owner in {"a": None, "child": "a", "grandchild": "child", "other": None}.items():
        store(1, {"motto": "pasted"}, {}, name, owner)
        store(2, {"motto": "mended"}, {}, name, owner)
        about = {"cluster": Subject.objects.get(name=name).cluster, "namespace": "shop", "uid": name}
        Review.objects.create(kind=KIND, name=name, version=1, body=pack({"spec": "pasted"}), **about)
    call_command("purgehistory", f"{KIND}/a", "-n", "shop", "--yes")
    left = [each.subject.name for each in Revision.objects.all() if "pasted" in str(each.resource.raw)]
    assert left == [each.name for each in Review.objects.all() if each.body] == ["other"]

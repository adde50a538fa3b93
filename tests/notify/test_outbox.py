"""Which messages follow from what history stores. Two writers store everything, as two replicas do."""

import itertools
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from dashboard.cluster.cache.entry import Entry
from dashboard.config import destinations
from dashboard.history import retention
from dashboard.history.models import ObjectChange, Sighting, Subject, Transition
from dashboard.history.record.observations import ObjectObservation, VerdictObservation
from dashboard.history.record.writer import Writer
from dashboard.judge import effects
from dashboard.judge.ledger import Report
from dashboard.judge.model import Diagnosis, Premise, Verdict
from dashboard.judge.rules import assess
from dashboard.notify import incidents, messages, outbox
from dashboard.notify.models import Delivery, Incident, Receiver
from dashboard.resources.objects import Key, Resource, format_time
from dashboard.resources.refs import Ref
from tests.history.test_grouping import Cluster

pytestmark = pytest.mark.django_db

KIND = "things.test"
VERSIONS = itertools.count(1)


def store(seen):
    for _ in range(2):
        Writer("test").write([seen])


class Thing:
    def __init__(self, name, namespace="a", release=None, marks=()):
        self.key, self.marks = Key(namespace, name), {}
        self.ref = Ref("things.test", "Thing", namespace, name)
        if release:
            self.marks = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": "a"}
        self.marks.update(marks)
        self.edit("v1")

    def edit(self, image, sighting=Sighting.LIVE, deleted=False, **spec):
        metadata = {
            **self.key._asdict(),
            "uid": str(self.key),
            "resourceVersion": str(next(VERSIONS)),
            "annotations": self.marks,
            "creationTimestamp": format_time(timezone.now()),
        }
        resource = Resource(
            {
                "apiVersion": "things.test/v1",
                "kind": "Thing",
                "metadata": metadata,
                "spec": {"image": image, **spec},
            }
        )
        self.entry = Entry.of(resource, health=assess(resource))
        store(ObjectObservation(KIND, self.entry, timezone.now(), sighting, deleted))
        return self

    def judge(self, verdict, summary="It broke.", late=False, quoted=(), **fields):
        words = {"evidence": "the end of a log", "next_step": "Mend it."}
        cause = Diagnosis("crash", summary, (self.ref,), Verdict(verdict), **words, **fields)
        report = Report(self.ref, Verdict(verdict), cause if verdict in ("failed", "held") else None)
        store(VerdictObservation(KIND, self.entry, timezone.now(), late, report, quoted))
        return self


def turn_on(limits=""):
    outbox.turn_on("test", *destinations.parse(f"json://127.0.0.1/{limits}"))
    return Receiver.objects.latest("pk")


def hear(receiver):
    """All messages that wait, each as its title and lines."""
    heard = []
    while pending := outbox.waiting(receiver):
        news, _ = outbox.plan(receiver, pending)
        message = messages.compose(receiver, news, messages.Site("", ""))
        heard.append(" | ".join([message.title, *message.lines]))
        outbox.note_sent(receiver, news)
    return heard


def test_a_change_is_told_once_and_recovers_with_its_last_object():
    receiver = turn_on()
    web, worker = Thing("web", release="shop"), Thing("worker", release="shop")
    web.judge("failed")
    assert hear(receiver) == [
        "Failed: Helm release shop | Someone created Thing a/web (and 1 more object). | "
        "It broke. | Next: Mend it."
    ]
    worker.judge("failed")
    web.judge("effective")
    assert hear(receiver) == []
    worker.judge("effective").judge("waiting")  # taken back
    assert hear(receiver) == []
    worker.judge("effective")
    (recovered,) = hear(receiver)
    assert recovered.startswith("Recovered: Helm release shop") and not Incident.objects.exists()
    web.judge("failed")
    assert len(hear(receiver)) == 1


def test_a_message_links_the_pull_request_and_the_commit_of_what_it_may_hear_of():
    everything, limited, hub = turn_on(), turn_on("#namespaces=a"), "https://github.com/acme/shop"
    marks = {
        "kubernetes.io/change-cause": "private words (#812)",
        "org.opencontainers.image.source": hub.replace("//", "//ci:hunter22@"),
        "org.opencontainers.image.revision": "4f2a9c1d",
    }
    web, _ = Thing("web", "a", "shop"), Thing("vault", "b", "shop", marks)
    web.judge("failed")
    told, kept = (
        messages.compose(each, outbox.waiting(each), messages.Site("", "")) for each in (everything, limited)
    )
    assert told.lines[-1] == "From pull request #812, commit 4f2a9c1." and "private" not in str(told)
    assert told.sources == (f"{hub}/pull/812", f"{hub}/commit/4f2a9c1d")
    assert (kept.lines[-1], kept.sources) == ("Next: Mend it.", ())


def test_a_revision_that_helm_gave_up_on_is_told_and_recovers_with_the_next():
    receiver, cluster = turn_on(), Cluster(records=True)
    cluster.helm("install", ends="failed")
    (told,) = hear(receiver)
    assert told.startswith("Failed: Helm install shop | helm created revision 1 of a/shop. | Helm gave up")
    cluster.helm("upgrade", "Deployment/y")
    (told,) = hear(receiver)
    assert told.startswith("Recovered: Helm install shop") and "A later revision has been deployed." in told


def test_a_later_change_recovers_it_for_those_who_heard():
    receiver, held_only = turn_on(), turn_on("#verdicts=held")
    web = Thing("web").judge("effective")
    stale = web.entry
    web.edit("v2").judge("failed")
    store(
        VerdictObservation(KIND, stale, timezone.now(), False, Report(web.ref, Verdict.EFFECTIVE))
    )  # a replica that lags
    assert len(hear(receiver)) == 1
    newcomer = turn_on("#namespaces=a")
    web.edit("v1").judge("waiting")
    assert hear(receiver) == []
    web.judge("effective")
    (recovered,) = hear(receiver)
    assert (
        recovered.startswith("Recovered: Thing a/web")
        and "later change. Someone changed Thing a/web: image v2 → v1" in recovered
    )
    assert hear(held_only) == hear(newcomer) == []


@pytest.mark.parametrize("was_told", [True, False])
def test_deleting_what_failed_is_no_recovery(was_told):
    receiver, web = turn_on(), Thing("web").judge("failed")
    heard = hear(receiver) if was_told else []
    web.edit("v1", deleted=True)
    assert [each.split(" |")[0] for each in heard + hear(receiver)] == ["Failed: Thing a/web"]
    assert not Incident.objects.exists()


def test_a_failure_is_told_once_with_its_culprit_however_many_changes_run_into_it():
    receiver = turn_on()
    web, settings, flags = (Thing(name).judge("effective") for name in ("web", "settings", "flags"))
    settings.edit("v2").judge("effective")
    flags.edit("v2")
    premises = (Premise(settings.ref, effects.TEMPLATE),)
    web.judge("failed", premises=premises)
    (failed,) = hear(receiver)
    assert failed.startswith("Failed: a change to Thing a/settings broke Thing a/web |")
    web.edit("v2").judge("failed", premises=premises)
    settings.edit("v1").judge("effective")
    assert hear(receiver) == []
    web.judge("effective")
    (recovered,) = hear(receiver)
    assert "later change. Someone changed Thing a/settings: image v2 → v1" in recovered


def test_a_deletion_that_holds_a_workload_recovers_when_the_object_is_back():
    receiver, web, account = turn_on(), Thing("web").judge("effective"), Thing("account")
    account.edit("v1", deleted=True)
    premises = effects.absence(account.ref)[:1]
    finding = Diagnosis("stale", "It could not start again.", (web.ref,), Verdict.HELD, premises=premises)
    for _ in range(2):
        report = Report(web.ref, Verdict.EFFECTIVE, findings=(finding,))
        store(VerdictObservation(KIND, web.entry, timezone.now(), False, report))
    assert hear(receiver) == [
        "Needs action: a change to Thing a/account affects Thing a/web | Someone deleted Thing a/account. | "
        "Thing a/web: It could not start again."
    ]
    web.judge("effective")
    assert [each.split(",")[0] for each in hear(receiver)] == ["Recovered: Thing a/web"]


def test_a_change_that_an_earlier_release_stored_keeps_its_verdict_and_is_no_culprit():
    web, settings = Thing("web").judge("failed"), Thing("settings").judge("effective")
    ObjectChange.objects.update(ref=None, effects=None, own=None, own_cause=None)
    settings.judge("effective")
    web.judge("failed", premises=(Premise(settings.ref, effects.SPEC),))
    assert list(ObjectChange.objects.order_by("pk").values_list("verdict", flat=True)) == [
        "failed",
        "effective",
    ]
    web.judge("effective")
    assert not ObjectChange.objects.exclude(verdict="effective").exists()


def test_a_limited_destination_hears_nothing_from_outside():
    limited, everything = turn_on("#namespaces=a"), turn_on()
    web, vault, _ = Thing("web", "a", "shop"), Thing("vault", "b", "shop"), Thing("role", "", "shop")
    web.judge("held", "Pod b/x is paused.", quotes=(Ref("", "Pod", "b", "x"),))
    vault.judge("failed")
    assert hear(limited) == [
        "Needs action: Helm release shop | Someone created Thing a/web. | "
        "The cause lies outside this destination’s namespaces."
    ]
    (told,) = hear(everything)
    assert told.startswith("Failed: ") and "2 more objects" in told and "Pod b/x" in told
    web.judge("effective")
    assert (len(hear(limited)), hear(everything)) == (1, [])


def test_news_gathers_and_a_change_that_needed_action_can_still_fail():
    receiver = turn_on()
    settings, web = Thing("settings", release="shop"), Thing("web", release="shop")

    def pause():
        news, due = outbox.plan(receiver, outbox.waiting(receiver))
        return (due - news[0].queued).total_seconds()

    settings.judge("held")
    assert pause() == outbox.GATHER_SECONDS  # the other object is undecided
    assert hear(receiver)[0].startswith("Needs action")
    web.judge("failed")
    assert pause() == outbox.QUIET_SECONDS
    assert hear(receiver)[0].startswith("Failed")


def test_a_storm_is_one_digest_and_a_trickle_is_slowed():
    receiver = turn_on()
    things = [Thing(f"web-{number}").judge("failed") for number in range(12)]
    (digest,) = hear(receiver)
    assert (
        digest.startswith("12 changes failed | Failed: Thing a/web-0. It broke. |")
        and "And 4 more." in digest
    )
    for thing in things[:9]:
        thing.judge("effective")
        assert len(hear(receiver)) == 1
    for thing in things[9:]:
        thing.judge("effective")
    news, due = outbox.plan(receiver, outbox.waiting(receiver))
    assert len(news) == 3 and due == Delivery.objects.latest("time").time + timedelta(minutes=1)


def test_nothing_from_before_is_announced_but_what_a_gap_hid_is():
    failed, undecided, found = Thing("failed").judge("failed"), Thing("undecided"), Thing("found")
    found.edit("v2", Sighting.FOUND)
    receiver = turn_on()
    failed.judge("failed", late=True).judge("effective")
    undecided.judge("failed", late=True)
    found.judge("failed")
    assert hear(receiver) == []
    failed.edit("v2", Sighting.FOUND).judge("failed", late=True)
    assert "when the dashboard was not watching" in hear(receiver)[0]
    found.edit("v3").judge("failed")
    outbox.turn_off_others("test", ())
    undecided.edit("v2").judge("failed")
    assert hear(turn_on()) == []


def test_redacted_values_and_evidence_stay_out():
    receiver = turn_on()
    containers = [{"name": "main", "env": [{"name": "KEY", "value": "hunter2"}]}]
    Thing("web").edit("v1", containers=containers).judge("failed", "It cannot run hunter2, @here.")
    (told,) = hear(receiver)
    assert "It cannot run [redacted], @\u200bhere." in told and "hunter2" not in told and "log" not in told


def test_a_message_names_fields_and_tells_only_the_values_of_a_few():
    receiver = turn_on()
    web = Thing("web").edit("v1", motto="private", args=["--pin=private"]).judge("effective")
    web.edit("v2", motto="private too", args=["--pin=private2"]).judge("failed", "No db://kim:private@db.")
    (told,) = hear(receiver)
    assert "image v1 → v2, motto changed, args changed." in told and "private" not in told


def test_so_do_those_of_a_quoted_object_even_if_its_status_repeats_them():
    receiver, containers = turn_on(), [{"name": "main", "env": [{"name": "KEY", "value": "hunter2"}]}]
    pod = Resource({"spec": {"containers": containers}, "status": {"message": "no such file: hunter2"}})
    quoted = (("pods", Entry.of(pod, health=assess(pod))),)
    Thing("owner").judge("failed", "Its Pod cannot run hunter2.", quoted=quoted)
    assert "Its Pod cannot run [redacted]." in hear(receiver)[0]


def test_a_recovery_is_no_second_time_to_effect():
    web, writer = Thing("web"), Writer("test")
    for verdict in (Verdict.EFFECTIVE, Verdict.FAILED, Verdict.EFFECTIVE):
        writer.write([VerdictObservation(KIND, web.entry, timezone.now(), False, Report(web.ref, verdict))])
    assert [move.took is not None for move in writer.moves] == [True, False, False]


def test_a_verdict_is_not_stored_without_its_incident(monkeypatch):
    def away(*_):
        raise OperationalError

    receiver, web = turn_on(), Thing("web")
    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(incidents, "_wants", away)
        web.judge("failed")
    assert not Transition.objects.exists()
    web.judge("failed")
    assert len(hear(receiver)) == 1


def test_one_replica_gets_the_claim_even_if_the_other_has_finished():
    ours = turn_on()
    Thing("web").judge("failed")
    theirs, news = Receiver.objects.get(), outbox.waiting(ours)
    assert outbox.claim(theirs) and not outbox.claim(ours)
    outbox.note_sent(theirs, news)
    assert not outbox.claim(ours)


def test_a_purge_and_the_sweep_empty_the_outbox():
    receiver = turn_on()
    for name in ("purged", "stale", "fresh"):
        Thing(name).judge("failed")
    retention.purge(Subject.objects.filter(name="purged"))
    Incident.objects.filter(subject__name="stale").update(queued=timezone.now() - timedelta(days=2))
    assert outbox.sweep("test") == 1
    assert [each.split(" |")[0] for each in hear(receiver)] == ["Failed: Thing a/fresh"]
    Delivery.objects.filter(topic="dropped").update(time=timezone.now() - timedelta(days=8))
    outbox.sweep("test")
    assert Delivery.objects.get().topic == "failed"


@pytest.mark.parametrize(("asked", "waited"), [(900, 900), (1e30, 3600)])
def test_the_next_attempt_waits_as_long_as_the_receiver_asked(asked, waited):
    receiver = turn_on()
    Thing("web").judge("failed")
    outbox.note_failed(receiver, "Busy.", asked)
    receiver.refresh_from_db()
    _, due = outbox.plan(receiver, outbox.waiting(receiver))
    assert (due - timezone.now()).total_seconds() == pytest.approx(waited, abs=30)

"""Decides what a receiver hears next, and notes what it has heard. It blocks on the database.

Invariant: only the replica that moved `Receiver.not_before` ahead sends, and it notes the delivery before
it moves that back. A message is therefore repeated only if its sender dies between those two steps.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone
from django.utils.crypto import salted_hmac

from dashboard.cluster import backoff
from dashboard.config.destinations import Destination
from dashboard.history.models import DELETION, ObjectChange
from dashboard.judge.model import Verdict
from dashboard.notify.models import Delivery, Incident, Receiver

QUIET_SECONDS = 5.0
"""News waits until no more has come for this long, so that what belongs together goes together."""
GATHER_SECONDS = 30.0
"""News waits no longer than this."""
CLAIM_SECONDS = 60.0
FIRST_RETRY_SECONDS = 2.0
_LAST_RETRY_SECONDS = 120.0
_LONGEST_RETRY_AFTER = 3600.0
_SINGLY = 3
_PER_MINUTE = 10
_GIVE_UP = timedelta(days=1)
_DELIVERIES_KEPT = timedelta(days=7)


@dataclass(frozen=True)
class News:
    """A report that one change failed or needs action, or that all of it has recovered."""

    change: int
    topic: Delivery.Topic
    incidents: list[Incident]
    """The incidents, the gravest first."""

    @property
    def queued(self) -> datetime:
        times = [each.queued for each in self.incidents]
        return max(times) if self.topic is Delivery.Topic.RECOVERED else min(times)


def key_of(destination: Destination) -> str:
    identity = json.dumps([destination.url, destination.namespaces, destination.verdicts])
    return salted_hmac(__name__, identity, algorithm="sha256").hexdigest()


def is_on(cluster: str, destination: Destination) -> bool:
    return Receiver.objects.filter(cluster=cluster, key=key_of(destination), since__isnull=False).exists()


def turn_on(cluster: str, destination: Destination) -> Receiver:
    now = timezone.now()
    limits = {"namespaces": destination.namespaces, "verdicts": destination.verdicts}
    receiver, _ = Receiver.objects.get_or_create(
        cluster=cluster, key=key_of(destination), defaults={"since": now, "not_before": now, **limits}
    )
    if receiver.since is None:
        with transaction.atomic():
            if Receiver.objects.filter(pk=receiver.pk, since=None).update(since=now):
                receiver.incidents.filter(Q(told=False) | Q(recovered=True)).delete()
    return receiver


def turn_off_others(cluster: str, destinations: tuple[Destination, ...]) -> None:
    others = Receiver.objects.filter(cluster=cluster).exclude(key__in=map(key_of, destinations))
    if others.exists():
        others.update(since=None)


def waiting(receiver: Receiver) -> list[News]:
    """The news that has not been sent, oldest first."""
    untold = receiver.incidents.filter(Q(told=False) | Q(recovered=True)).values("edit__change")
    changes: defaultdict[int, list[Incident]] = defaultdict(list)
    for incident in receiver.incidents.filter(edit__change__in=untold).annotate(change=F("edit__change")):
        changes[incident.change].append(incident)
    news = (_news(change, incidents) for change, incidents in changes.items())
    return sorted(filter(None, news), key=lambda each: each.queued)


def _news(change: int, incidents: list[Incident]) -> News | None:
    incidents.sort(key=lambda each: (Verdict(each.verdict).rank, each.began))
    worst = incidents[0].verdict
    # Further objects that fail are no news. That a change which needed action has failed is.
    if not any(each.told and each.verdict == worst for each in incidents):
        return News(change, Delivery.Topic(worst), [each for each in incidents if not each.told])
    if not all(each.recovered for each in incidents):
        return None
    if max(incidents, key=lambda each: each.moved).version == DELETION:
        # Deleting what failed ends the trouble, and is no recovery.
        Incident.objects.filter(pk__in=[each.pk for each in incidents]).delete()
        return None
    return News(change, Delivery.Topic.RECOVERED, incidents)


def plan(receiver: Receiver, news: list[News]) -> tuple[list[News], datetime]:
    """What the next message tells, and when it is due. Several changes make a digest."""
    oldest, recent = news[0], receiver.deliveries.filter(time__gt=timezone.now() - timedelta(minutes=1))
    latest = max(incident.queued for each in news for incident in each.incidents)
    due = oldest.queued + timedelta(seconds=GATHER_SECONDS)
    if not _may_yet_fail(receiver, oldest):
        due = min(due, latest + timedelta(seconds=QUIET_SECONDS))
    sent = sorted(recent.values_list("time", flat=True))
    if len(sent) >= _PER_MINUTE:
        due = max(due, sent[-1] + timedelta(minutes=1))
    recovered = Delivery.Topic.RECOVERED
    alike = [each for each in news if (each.topic is recovered) == (oldest.topic is recovered)]
    singly = len(alike) <= min(_SINGLY, _PER_MINUTE - len(sent))
    return [oldest] if singly else alike, max(due, receiver.not_before)


def _may_yet_fail(receiver: Receiver, news: News) -> bool:
    if news.topic is not Delivery.Topic.HELD:
        return False
    undecided = ObjectChange.objects.filter(change=news.change, verdict=Verdict.WAITING)
    return any(map(receiver.covers, undecided.values_list("namespace", flat=True)))


def claim(receiver: Receiver) -> bool:
    """Claims the next send. Fails if another replica has tried since the row was read and the plan made."""
    unchanged = Receiver.objects.filter(pk=receiver.pk, not_before=receiver.not_before)
    return bool(unchanged.update(not_before=timezone.now() + timedelta(seconds=CLAIM_SECONDS)))


def note_sent(receiver: Receiver, news: list[News]) -> None:
    now = timezone.now()
    with transaction.atomic():
        for each in news:
            incidents = Incident.objects.filter(pk__in=[incident.pk for incident in each.incidents])
            if each.topic is Delivery.Topic.RECOVERED:
                # One that relapsed while the message was on its way is news again.
                incidents.exclude(recovered=False, edit__verdict=F("verdict"), edit__closed=None).delete()
                incidents.update(told=False, queued=now)
            else:
                incidents.update(told=True)
        _log(receiver, min(each.topic for each in news), news, receiver.failures + 1)
        Receiver.objects.filter(pk=receiver.pk).update(not_before=now, failures=0, error="")


def note_failed(receiver: Receiver, error: str, retry_after: float = 0) -> None:
    pause = backoff.delay(receiver.failures + 1, cap=_LAST_RETRY_SECONDS, first=FIRST_RETRY_SECONDS)
    pause = max(pause, min(retry_after, _LONGEST_RETRY_AFTER))
    Receiver.objects.filter(pk=receiver.pk).update(
        not_before=timezone.now() + timedelta(seconds=pause), failures=receiver.failures + 1, error=error
    )


def sweep(cluster: str) -> int:
    """Gives up old news, and returns for how many changes. An open incident goes with its change."""
    now, dropped = timezone.now(), 0
    for receiver in Receiver.objects.filter(cluster=cluster):
        with transaction.atomic():
            if stale := [each for each in waiting(receiver) if each.queued < now - _GIVE_UP]:
                for each in stale:
                    Incident.objects.filter(pk__in=[incident.pk for incident in each.incidents]).delete()
                _log(receiver, Delivery.Topic.DROPPED, stale, receiver.failures)
                dropped += len(stale)
        receiver.deliveries.filter(time__lt=now - _DELIVERIES_KEPT).delete()
        if receiver.since is None and receiver.not_before < now - _DELIVERIES_KEPT:
            receiver.delete()
    return dropped


def _log(receiver: Receiver, topic: str, news: list[News], attempts: int) -> None:
    change = news[0].change if len(news) == 1 else None
    receiver.deliveries.create(
        time=timezone.now(), topic=topic, changes=len(news), change=change, attempts=attempts
    )

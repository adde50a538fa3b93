"""Reading history."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from django.db.models import Q, QuerySet

from dashboard.history.models import DELETION, ObjectChange, Revision, Sighting, Subject
from dashboard.history.storage import NAME_CHARACTERS, clean, unpack
from dashboard.judge.model import Verdict
from dashboard.resources.objects import Key, Resource


def name_history(cluster: str, kind: str, key: Key) -> QuerySet[Subject]:
    """The objects that have had a name, the latest first. One that a restore brought back is the latest."""
    found = Subject.objects.filter(
        cluster__name=cluster,
        kind=kind,
        namespace=clean(key.namespace, 64),
        name=clean(key.name, NAME_CHARACTERS),
    )
    return found.order_by("deleted", "-created", "-version")


def recent_versions(
    cluster: str, kind: str, since: datetime, until: datetime, limit: int
) -> dict[int, list[int]]:
    """The latest steps of present objects that were seen as they happened, by subject and oldest first."""
    rows = Revision.objects.filter(
        ~Q(version=DELETION),
        subject__cluster__name=cluster,
        subject__kind=kind,
        subject__deleted=False,
        undone=None,
        sighting=Sighting.LIVE,
        time__gte=since,
        time__lt=until,
    )
    versions = defaultdict(list)
    for subject, version in sorted(rows.order_by("-time").values_list("subject", "version")[:limit]):
        versions[subject].append(version)
    return dict(versions)


def states(subject: int, versions: list[int]) -> Iterator[tuple[datetime, Resource]]:
    """Yields these states after their predecessor, one by one: together they may be very large."""
    revisions = Revision.objects.filter(subject=subject)
    start = revisions.filter(version__lt=versions[0]).order_by("-version").values_list("version", flat=True)
    wanted = revisions.filter(version__in=[*start[:1], *versions]).order_by("version")
    for time, body in wanted.values_list("time", "body").iterator(chunk_size=4):
        yield time, unpack(body)


def decided_states(cluster: str, uid: str, limit: int) -> list[tuple[Resource, Verdict]]:
    """The states that an object's edits led to, newest first, each with its verdict.

    That is Failed, Took effect, or Superseded for an edit that was replaced while a cause held it up.
    """
    subject = Q(subject__cluster__name=cluster, subject__uid=uid)
    abandoned = Q(verdict=Verdict.SUPERSEDED, cause__isnull=False)
    edits = ObjectChange.objects.filter(
        subject, Q(verdict__in=(Verdict.FAILED, Verdict.EFFECTIVE)) | abandoned
    )
    verdicts = dict(edits.order_by("-version").values_list("version", "verdict")[:limit])
    revisions = Revision.objects.filter(subject, version__in=verdicts).order_by("-version")
    return [(each.resource, Verdict(verdicts[each.version])) for each in revisions]


def last_states(cluster: str, uid: str, limit: int) -> Iterator[tuple[datetime, Resource]]:
    """The states after an object's latest spec changes, oldest first."""
    edits = Revision.objects.filter(subject__cluster__name=cluster, subject__uid=uid, milestone=True)
    latest = edits.exclude(version=DELETION).order_by("-version").values_list("time", "body")[:limit]
    for time, body in reversed(list(latest)):
        yield time, unpack(body)

"""The writes from before a restart, read back from history."""

from datetime import datetime

from dashboard.history import queries
from dashboard.history.models import Subject
from dashboard.judge.findings.patterns import MEMORY
from dashboard.judge.findings.writes import Write, writes_of
from dashboard.resources.objects import Key

MAX_STATES = 5000

Recalled = list[tuple[Key, str, list[Write]]]
"""For each object its key, its uid and its writes."""


def writes_before(cluster: str, kind: str, moment: datetime) -> Recalled:
    recent = queries.recent_versions(cluster, kind, moment - MEMORY, moment, MAX_STATES)
    subjects = Subject.objects.defer("body").in_bulk(
        [pk for pk, versions in recent.items() if len(versions) > 1]
    )
    # The first recent state is a step too, from one that may be days old or come from a list.
    return [(each.key, each.uid, writes_of(queries.states(pk, recent[pk]))) for pk, each in subjects.items()]

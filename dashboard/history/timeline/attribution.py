"""Who caused a step: a person in the audit log, or else the user that the API server reported.

An entry that may not have caused it names nobody. Entries are joined on reading, because the watch may
beat the answer to a write.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from dashboard import config
from dashboard.history.models import AuditEntry, Revision, Sighting, Subject
from dashboard.resources.diff.aspects import Aspect
from dashboard.resources.health import State
from dashboard.resources.objects import Resource, integer, parse_time

_ANSWER_WITHIN = timedelta(seconds=30)
_REPORT_WITHIN = timedelta(seconds=5)
# The server's times have steps of a second. A step that was seen live is also dated by our own clock.
_ONE_STEP = timedelta(seconds=1)
_CLOCK_SKEW = timedelta(seconds=2)
# The dashboard deletes in the background, which never leaves one of these.
_OTHER_POLICIES = frozenset({"foregroundDeletion", "orphan"})


Life = tuple[int, int]
"""A subject with the offset of one epoch. After a restore of etcd, its versions can occur again."""


def life_of(subject: Subject, version: int) -> Life:
    return subject.pk, subject.epoch_of(version).offset


class Attribution:
    """Finds the people behind some revisions, in one query, or four if one of them deleted an object."""

    def __init__(self, revisions: Sequence[Revision], subjects: dict[int, Subject]) -> None:
        self._writes: dict[tuple[int, int], AuditEntry] = {}
        self._deletes: dict[Life, list[AuditEntry]] = defaultdict(list)
        self._pending: dict[tuple[str, str], datetime] = {}
        by_uid = {subject.uid: subject for subject in subjects.values()}
        versions = {
            each.version - subjects[each.subject_id].epoch_of(each.version).offset for each in revisions
        }
        ending = {subjects[each.subject_id].uid for each in revisions if _may_end(each)}
        entries = AuditEntry.objects.filter(
            Q(uid__in=by_uid, result=AuditEntry.Result.DONE)
            & (Q(version__in=versions) | Q(uid__in=ending, action="delete"))
            | Q(result=AuditEntry.Result.PENDING, time__gte=timezone.now() - _ANSWER_WITHIN)
        )
        found = entries.defer("diff", "detail").annotate(had_finalizers=Q(diff__contains="finalizers"))
        # Asked to sort, SQLite would walk the whole log in order of time.
        for entry in sorted(found, key=lambda entry: entry.time):
            if entry.result == AuditEntry.Result.PENDING:
                self._pending.setdefault((entry.kind, entry.namespace), entry.time)
                continue
            subject = by_uid[entry.uid]
            version = subject.stored_version(entry.version or 0, entry.time)
            if entry.action == "delete":
                self._deletes[life_of(subject, version)].append(entry)
            else:
                self._writes.setdefault((subject.pk, version), entry)
        self._requests = _first_terminating({pk: subjects[pk] for pk, _ in self._deletes})
        self._deleters = _reported_deleters({by_uid[uid].pk: by_uid[uid] for uid in ending})

    def is_pending(self, subject: Subject, revision: Revision) -> bool:
        """Whether a name may yet come: with a write's answer, or from the replica that got the report."""
        if self._is_unanswered(subject, revision):
            return True
        return (
            config.current().writers_bind is not None
            and connection.vendor != "sqlite"
            and not subject.owner  # nearly all of its steps are a controller's, which are never reported
            and (revision.writer, revision.deleter) == (None, None)
            and (revision.is_deletion or revision.aspects != Aspect.STATUS)
            and revision.time > timezone.now() - _REPORT_WITHIN
        )

    def writer(self, subject: Subject, revision: Revision, is_first: bool) -> str:
        """The person whose write led to this version."""
        entry = self._writes.get((subject.pk, revision.version))
        # After a gap, the diff may hold others' changes too. So may the whole of an oldest state.
        if revision.sighting > Sighting.LATE:
            return ""
        if entry:
            return "" if is_first and entry.action != "create" else entry.person
        is_mixed = is_first and revision.follows_pruned
        return "" if is_mixed or self._is_unanswered(subject, revision) else revision.writer or ""

    def deleter(self, subject: Subject, revision: Revision) -> str:
        """The person whose request began the deletion. The server accepts any later one too, as `done`."""
        life = life_of(subject, revision.version)
        entries = self._deletes.get(life, []) if _may_end(revision) else []
        if request := self._requests.get(life):
            entries = [entry for entry in entries if _could_begin(entry, request)]
        elif revision.sighting > Sighting.LATE:
            # It may have been waiting for its finalizers, after a request that nothing saw.
            entries = [entry for entry in entries if not entry.had_finalizers]  # type: ignore[attr-defined]
        people = {entry.person for entry in entries}
        if people or not _may_end(revision) or self._is_unanswered(subject, revision):
            return people.pop() if len(people) == 1 else ""
        return self._deleters.get(life, "")

    def _is_unanswered(self, subject: Subject, revision: Revision) -> bool:
        """The API server knows a write through the dashboard only by the dashboard's own account."""
        began = self._pending.get((subject.kind, subject.namespace))
        return began is not None and began < revision.time + _CLOCK_SKEW


def made_by(person: str) -> Q:
    """A filter on ObjectChange, in any letter case."""
    audited = AuditEntry.objects.filter(uid=OuterRef("subject__uid"), result=AuditEntry.Result.DONE)
    steps, version = Revision.objects.filter(subject=OuterRef("subject")), OuterRef("version")

    def named(entries: QuerySet[AuditEntry], reported: QuerySet[Revision]) -> Q:
        return Q(Exists(entries.filter(person__iexact=person))) | Q(Exists(reported), ~Exists(entries))

    wrote = named(audited.filter(version=version), steps.filter(version=version, writer__iexact=person))
    deleted = named(audited.filter(action="delete"), steps.filter(deleter__iexact=person))
    return wrote | (Q(action="delete") & deleted)


def _may_end(revision: Revision) -> bool:
    return revision.is_deletion or revision.health == State.TERMINATING


def _reported_deleters(subjects: dict[int, Subject]) -> dict[Life, str]:
    rows = Revision.objects.filter(subject__in=subjects, deleter__isnull=False)
    return {
        life_of(subjects[pk], version): name or ""
        for pk, version, name in rows.values_list("subject", "version", "deleter")
    }


def _first_terminating(subjects: dict[int, Subject]) -> dict[Life, Revision]:
    rows = Revision.objects.filter(subject__in=subjects, health=State.TERMINATING).order_by("-version")
    firsts = {
        life_of(subjects[subject], version): pk
        for pk, subject, version in rows.values_list("pk", "subject", "version")
    }
    found = Revision.objects.in_bulk(firsts.values())
    return {life: found[pk] for life, pk in firsts.items() if pk in found}


def _could_begin(entry: AuditEntry, request: Revision) -> bool:
    """Whether the entry can have begun the deletion. It is stored before its write, so it must be older."""
    state: Resource = request.resource
    if entry.time > request.time or _OTHER_POLICIES.intersection(state.finalizers):
        return False
    if (deadline := parse_time(state.metadata.get("deletionTimestamp"))) is None:
        return False  # a health override calls it Terminating, which hides when the deletion began
    grace = integer(state.metadata.get("deletionGracePeriodSeconds")) or 0
    live = request.sighting == Sighting.LIVE and not request.follows_pruned
    latest = _ONE_STEP + (_CLOCK_SKEW if live else timedelta())
    return (entry.time - deadline).total_seconds() + grace < latest.total_seconds()

"""Loads the few edits that a batch of reports bears on into a ledger.

Invariant: whoever writes an edit holds `lock`, and took it after the locks on subjects. A report on one
object moves the edits of others, so a subject's lock is not enough.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from django.db import connection
from django.db.models import Max, Q
from django.db.models.functions import Coalesce

from dashboard.history.changes import causes
from dashboard.history.models import DELETION, Cluster, Failure, ObjectChange, Subject
from dashboard.history.storage import NAME_CHARACTERS, clean
from dashboard.judge import effects
from dashboard.judge.ledger import Ledger, Report, Tracked
from dashboard.judge.lifecycle import ANSWERABLE, ChangeState
from dashboard.judge.model import Verdict
from dashboard.resources.refs import Ref

_CANDIDATES = 2000


def lock(cluster: int) -> None:
    if connection.features.has_select_for_update:
        Cluster.objects.select_for_update(no_key=True).get(pk=cluster)


def spelt(ref: Ref) -> str:
    return clean("/".join(ref), NAME_CHARACTERS)


def edit_of(tracked: Tracked) -> ObjectChange:
    assert isinstance(tracked.key, ObjectChange)
    return tracked.key


class Rows:
    def __init__(
        self, cluster: Cluster, refs: dict[int, Ref], reports: list[Report], oldest: datetime
    ) -> None:
        """`refs` are the objects that are reported on or gone, by their subjects' ids."""
        self._refs = refs
        self._tracked: dict[int, Tracked] = {}
        self.of_subject: defaultdict[int, list[Tracked]] = defaultdict(list)
        self.failures: defaultdict[int, dict[int, Failure]] = defaultdict(dict)
        """By the ids of victim and edit."""
        lock(cluster.pk)
        edits = ObjectChange.objects.exclude(verdict="").annotate(
            moved=Coalesce(Max("transitions__number") + 1, 0)
        )
        is_held = Q(own=Verdict.HELD) | Q(verdict=Verdict.HELD)
        self._add(
            edits.filter(Q(closed=None) | Q(closed__gte=oldest) | is_held, subject__in=refs),
            Q(subject__in=refs),
        )
        harming = {
            each.edit_id
            for pk in refs
            for each in self.failures[pk].values()
            if each.verdict and not each.ended
        }
        named = {each.ref for each in self._tracked.values() if each.closed and each.own is Verdict.HELD}
        named |= {refs[pk] for pk in refs if self.failures[pk]}
        for report in reports:
            for diagnosis in report.diagnoses:
                named |= {report.ref, *(each.ref for each in diagnosis.premises if each.ref)}
        if named:
            wanted = Q(ref__in=[spelt(each) for each in named if each.kind])
            if namespaces := {each.namespace for each in named if not each.kind}:
                wanted |= Q(namespace__in=namespaces, began__gte=oldest - ANSWERABLE)
            if harming:
                wanted |= Q(ref__in=ObjectChange.objects.filter(pk__in=harming).values("ref"))
            found = edits.filter(wanted, subject__cluster=cluster).exclude(pk__in=list(self._tracked))
            self._add(found.order_by("-time")[:_CANDIDATES], Q())
            if missing := harming - self._tracked.keys():
                self._add(edits.filter(pk__in=missing), Q())
        self.ledger = Ledger(sorted(self._tracked.values(), key=lambda each: edit_of(each).version))

    def _add(self, edits: Iterable[ObjectChange], victims: Q) -> None:
        new = {edit.pk: self._track(edit) for edit in edits}
        self._tracked |= new
        for each in Failure.objects.filter(Q(edit__in=new) | victims).order_by("time"):
            self.failures[each.subject_id].setdefault(each.edit_id, each)
            counts = each.verdict and each.verdict != Verdict.EFFECTIVE
            if counts and (tracked := new.get(each.edit_id)):
                harm = causes.load(each.cause, Verdict(str(each.verdict)))
                assert harm is not None
                tracked.harms[harm.path[0]] = harm
                (tracked.ended.add if each.ended else tracked.ended.discard)(harm.path[0])

    def _track(self, edit: ObjectChange) -> Tracked:
        verdict, own = Verdict(edit.verdict), Verdict(edit.own or edit.verdict)
        tracked = Tracked(
            edit.change_id,
            self._refs.get(edit.subject_id) or Ref(*str(edit.ref).split("/", 3)),
            edit.time,
            frozenset(edit.effects or ([effects.DELETED] if edit.version == DELETION else ())),
            ChangeState(verdict, causes.load(edit.cause, verdict), edit.decided, vars(edit)["moved"]),
            own,
            causes.load(edit.own_cause if edit.own else edit.cause, own),
            closed=edit.closed,
            key=edit,
        )
        self.of_subject[edit.subject_id].append(tracked)
        return tracked

    def about(self, subject: Subject, version: int, time: datetime) -> list[Tracked] | None:
        """The edits that a report of this version and time is about. None if something newer is stored."""
        edits = self.of_subject[subject.pk]
        own: list[Tracked] = []
        for new in sorted(edits, key=lambda each: edit_of(each).version):
            if edit_of(new).version <= version:
                own = [each for each in own if not effects.closes(each.effects, new.effects)]
                own += [new] if new.closed is None or new.closed >= time else []
        known = [
            *(each.state.decided for each in own),
            *(each.ended or each.time for each in self.failures[subject.pk].values()),
        ]
        is_overtaken = any(each.time < time for each in edits if edit_of(each).version > version)
        return None if is_overtaken or any(each and each > time for each in known) else own

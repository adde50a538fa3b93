"""The parts around the cause on an object's page: the last change, and related objects."""

import contextlib
from collections.abc import Hashable, Iterable

from django.db import Error as DatabaseError

from dashboard.config.threads import in_thread
from dashboard.history import policy
from dashboard.history.timeline import TimelineEntry
from dashboard.judge.model import Diagnosis, Judgement, Verdict
from dashboard.services.changes import change
from dashboard.services.changes.feed import ChangeReader, release_of
from dashboard.services.objects.relations import RelationsReader
from dashboard.services.objects.timelines import TimelineReader
from dashboard.web.live.parts import CHANGES, OBJECT_MERGE_SECONDS, RELATIONS, LivePart, Parts, render_partial


class TiesPart(LivePart):
    merge_seconds = OBJECT_MERGE_SECONDS

    def __init__(self, reader: RelationsReader) -> None:
        self.key = self._reader = reader

    def subjects(self) -> Iterable[Hashable]:
        cluster, key = self._reader.live_scope.cluster, self._reader.key
        return (
            cluster,
            (self._reader.watch, key),
            (RELATIONS, cluster, key.namespace) if key.namespace else (RELATIONS, cluster),
        )

    async def render(self) -> Parts:
        return {"relations": self.partial("objects/detail/relations", **self._reader.read()._asdict())}


def _trouble(judgement: Judgement) -> Diagnosis | None:
    """Its cause, or else a finding, that a change may have to answer for."""
    found = (*filter(None, [judgement.cause]), *(each for each in judgement.findings if each.premises))
    return next((each for each in found if each.verdict in (Verdict.FAILED, Verdict.HELD)), None)


class LastChangePart(LivePart):
    """The object's last change. Beside a small spec it is shown only when something is wrong."""

    def __init__(self, reader: TimelineReader, changes: ChangeReader, always: bool) -> None:
        self.key = reader, changes, always
        self._changes = changes
        self._reader = reader
        self._always = always
        self._nothing = render_partial("objects/answer/last_change", {})
        self._line: TimelineEntry | None = None
        self._shown: tuple[Hashable, str] = None, self._nothing

    def subjects(self) -> Iterable[Hashable]:
        watch, key = self._reader.watch, self._reader.name_history.key
        return [(CHANGES, watch, key)]

    async def render(self) -> Parts:
        entry = self._reader.watch.store.get(self._reader.name_history.key)
        judgement = self._reader.cluster.judgements.of(entry) if entry else None
        self.refresh_in = None
        wrong = _trouble(judgement) if judgement else None
        if (
            judgement is None
            or not policy.is_judged(self._reader.watch.name, bool(judgement.facts.controller))
            or not (wrong or (self._always and not judgement.facts.controller))
        ):
            return {"last-change": self._nothing}
        with contextlib.suppress(DatabaseError):
            await in_thread(self._read, judgement.uid, wrong)
        return {"last-change": self._shown[1]}

    def _read(self, uid: str, wrong: Diagnosis | None) -> None:
        def is_known(line: TimelineEntry) -> bool:
            return self._line is not None and (line.id, line.fingerprint) == (
                self._line.id,
                self._line.fingerprint,
            )

        line = self._reader.last_change(uid, is_known)
        self._line = line = self._line if line and is_known(line) else line
        own, blamed = change.latest_of(self._changes, uid), None
        if wrong and (found := change.at_fault(self._changes, {uid: wrong.code}).get(uid)):
            _, blamed = found
        shown = line and (line.id, line.fingerprint), own, blamed
        if shown != self._shown[0]:
            context = {"line": line, "own": own, "release": own and release_of(own), "blamed": blamed}
            self._shown = shown, render_partial("objects/answer/last_change", context)
        if line and line.awaits_person:
            self.refresh_in = 0.3

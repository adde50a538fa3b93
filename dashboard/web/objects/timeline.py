"""An object's history on its page: the timeline, the health chart, and what is left of a deleted one."""

from collections.abc import Hashable, Iterable
from functools import partial

from django.db import Error as DatabaseError

from dashboard.cluster.cache.entry import Entry
from dashboard.config.threads import in_thread
from dashboard.history.models import Subject
from dashboard.resources.diff.aspects import Aspect, part
from dashboard.resources.manifests import dump
from dashboard.resources.objects import shorten
from dashboard.services.objects.timelines import Timeline, TimelineReader
from dashboard.web.core import links
from dashboard.web.live.parts import HISTORY, LivePart, Parts
from dashboard.web.objects.lines import LineRenderer

_SHOWN_CHARACTERS = 20_000
# Each new line costs a comparison of two states. Those that scroll off the page meanwhile cost nothing.
_OWNED_MERGE_SECONDS = 5.0


class TimelinePart(LivePart):
    def __init__(self, reader: TimelineReader, may_create: bool) -> None:
        self.key = reader, may_create
        self._reader = reader
        self._object = reader.watch.name, reader.name_history.key
        self._may_create = may_create
        self._last: Parts = {}
        self._renderer = LineRenderer(reader.cluster, name_objects=False)
        if (entry := reader.watch.store.get(reader.name_history.key)) and entry.owners:
            self.merge_seconds = _OWNED_MERGE_SECONDS

    def subjects(self) -> Iterable[Hashable]:
        return [(HISTORY, self._reader.watch, self._reader.name_history.key)]

    async def render(self) -> Parts:
        try:
            self._last = await in_thread(
                self._read, self._reader.watch.store.get(self._reader.name_history.key)
            )
        except DatabaseError:
            self.refresh_in = 2
            away = Timeline(note="The database is away. The timeline appears when it is back.")
            return self._last or self._parts(away)
        return self._last

    def _read(self, entry: Entry | None) -> Parts:
        shown = self._reader.read(entry, self._renderer.knows)
        self.refresh_in = None
        if any(line.awaits_person for line in shown.lines):
            self.refresh_in = 0.3
        elif shown.subject and not shown.subject.deleted:
            self.refresh_in = 60  # the chart's last segment grows
        return self._parts(shown)

    def _parts(self, shown: Timeline) -> Parts:
        query, subject = self._reader.query, shown.subject
        gone = subject if subject and subject.deleted else None
        own_url = partial(links.detail_url, *self._object, query.uid)
        show = "spec" if query.spec_only else ""
        return {
            "applied": self.partial(
                "objects/detail/applied", seconds=shown.applied, generation=subject and subject.generation
            ),
            "past": self.partial(
                "objects/timeline/past",
                gone=bool(gone),
                spec=_last_state(gone, Aspect.SPEC) if gone else "",
                status=_last_state(gone, Aspect.STATUS) if gone else "",
                restore_url=gone and links.object_url("restore", *self._object, uid=gone.uid),
                may_create=self._may_create and shown.name_is_free,
                others=[
                    (
                        links.detail_url(*self._object, other.deleted and other.uid),
                        other.deleted,
                        other.changed,
                    )
                    for other in shown.others
                ],
            ),
            "timeline-head": self.partial(
                "objects/timeline/timeline_head",
                segments=shown.segments,
                note=shown.note,
                spec_only=query.spec_only,
                all_url=own_url(),
                spec_url=own_url(show="spec"),
            ),
            "timeline-lines": self._renderer.render(shown.lines),
            "timeline-pager": self.partial(
                "objects/timeline/older",
                id="timeline-pager",
                older=shown.older and own_url(show=show, before=shown.older) + "#timeline",
                newest=query.before and own_url(show=show) + "#timeline",
            ),
        }


def _last_state(subject: Subject, aspect: Aspect) -> str:
    shown = part(subject.resource, aspect)
    return shorten(dump(shown.get(aspect.word, shown)), _SHOWN_CHARACTERS) if shown else ""

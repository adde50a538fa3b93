"""The activity page."""

from collections.abc import Hashable, Iterable
from datetime import datetime

from django.db import Error as DatabaseError
from django.http import QueryDict

from dashboard.config.threads import in_thread
from dashboard.resources.objects import Key
from dashboard.services.caller import Caller
from dashboard.services.objects.activity import TYPES, ActivityQuery, ActivityReader, open_activity
from dashboard.services.objects.notices import Notice
from dashboard.web.core import links
from dashboard.web.core.pages import live_page
from dashboard.web.live.parts import HISTORY, LivePart, Page, Parts, Rows
from dashboard.web.objects.lines import LineRenderer


@live_page
async def activity_page(caller: Caller, params: QueryDict) -> Page:
    reader = await open_activity(caller, ActivityQuery.parse(params))

    async def complete(page: Page) -> None:
        page.context = {
            "query": reader.query,
            "types": TYPES,
            "kinds": [watch.presumed_kind for watch, _ in await caller.visible()],
            "namespaces": await caller.namespaces(),
        }

    return Page("objects/activity.html", [ActivityPart(reader)], complete=complete)


class ActivityPart(LivePart):
    merge_seconds = 1.0

    def __init__(self, reader: ActivityReader) -> None:
        self.key = self._reader = reader
        self._rows, self._older = Rows({}), ""
        self._renderer = LineRenderer(reader.cluster, name_objects=True)

    def subjects(self) -> Iterable[Hashable]:
        return [] if self._reader.query.before else [(HISTORY, self._reader.cluster)]

    def shows_history_of(self, kind: str, key: Key) -> bool:
        return self._reader.admits(kind, key)

    async def render(self) -> Parts:
        notice = Notice("No activity matches", "Changes and Events appear here as they happen.")
        self.refresh_in = None
        try:
            await in_thread(self._read)
        except DatabaseError:
            notice, self.refresh_in = Notice("The database is away", "Activity appears when it is back."), 2
        newest = self._reader.query.before and self._url(None)
        return {
            "lines": self._rows,
            "notice": self.partial("core/parts/notice", notice=None if self._rows.children else notice),
            "pager": self.partial("objects/timeline/older", id="pager", older=self._older, newest=newest),
        }

    def _read(self) -> None:
        lines, older = self._reader.read(self._renderer.knows)
        if any(line.awaits_person for line in lines):
            self.refresh_in = 0.3
        self._rows, self._older = self._renderer.render(lines), self._url(older) if older else ""

    def _url(self, before: datetime | None) -> str:
        return links.url("activity", **vars(self._reader.query) | {"before": before and before.isoformat()})

"""The feed of changes, and its short form on other pages."""

import contextlib
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

from django.db import Error as DatabaseError
from django.http import QueryDict

from dashboard.config.threads import in_thread
from dashboard.judge.model import Verdict
from dashboard.resources.objects import format_time
from dashboard.services.caller import Caller
from dashboard.services.changes.feed import (
    PAGE_SIZE,
    Bar,
    ChangePage,
    ChangeReader,
    open_changes,
)
from dashboard.services.changes.merged import AllChangesReader, open_all_changes
from dashboard.services.changes.query import ChangeQuery
from dashboard.services.changes.summary import ChangeSummary
from dashboard.services.objects.notices import Notice
from dashboard.web.core import links, mounts
from dashboard.web.core.pages import live_page
from dashboard.web.live.parts import CHANGES, LivePart, Page, Parts, Rows, render_partial

RECENT = 5
SPANS = {
    "20m": "Last 20 minutes",
    "1h": "Last hour",
    "6h": "Last 6 hours",
    "24h": "Last 24 hours",
    "7d": "Last 7 days",
}
_BAR_HEIGHT = 40
_AWAY = Notice("The database is away", "Changes appear when it is back.")


@live_page
async def changes_page(caller: Caller, params: QueryDict) -> Page:
    query = ChangeQuery.parse(params)
    spans = links.spans(params) and len(caller.clusters) > 1
    reader = await open_all_changes(caller, query) if spans else await open_changes(caller, query)

    async def complete(page: Page) -> None:
        callers = [caller.at(cluster) for cluster in reader.clusters] if spans else [caller]
        kinds = {watch.name: watch.presumed_kind for each in callers for watch, _ in await each.visible()}
        page.context = {
            "query": query,
            "kinds": list(kinds.values()),
            "namespaces": sorted({name for each in callers for name in await each.namespaces()}),
            "verdicts": list(Verdict),
            "spans": SPANS,
        }

    return Page("changes/changes.html", [ChangesPart(reader)], complete=complete)


class RecentChangesPart(LivePart):
    """The rows of the latest changes, without filters or chart."""

    merge_seconds = 0.5
    row = "changes/parts/change"

    def __init__(self, reader: ChangeReader | AllChangesReader, limit: int = RECENT) -> None:
        self.key = reader, limit
        self._reader = reader
        self._limit = limit
        self._spans = isinstance(reader, AllChangesReader)
        self._rows: dict[ChangeSummary, str] = {}
        self._parts: Parts = {}

    def subjects(self) -> Iterable[Hashable]:
        return [(CHANGES, cluster) for cluster in self._reader.clusters]

    async def render(self) -> Parts:
        try:
            self._parts = await in_thread(self._read)
        except DatabaseError:
            self.refresh_in = 2
            return self._parts or self._show(ChangePage([], ""), [], _AWAY)
        return self._parts

    def _read(self) -> Parts:
        page = self._reader.read(self._limit)
        self.refresh_in = 0.3 if any(each.awaits_person for each in page.changes) else None
        return self._show(page, self._bars(page), None)

    def _bars(self, page: ChangePage) -> list[Bar]:
        return []

    def _row(self, change: ChangeSummary) -> str:
        with mounts.within(change.cluster) if self._spans else contextlib.nullcontext():
            return render_partial(self.row, {"change": change, "name_cluster": self._spans})

    def _show(self, page: ChangePage, bars: list[Bar], problem: Notice | None) -> Parts:
        self._rows = {each: self._rows.get(each) or self._row(each) for each in page.changes}
        filtered = replace(self._reader.query, release=None) != ChangeQuery()
        empty = Notice(
            "No change matches" if filtered else "No changes yet", "Changes appear here as they are made."
        )
        return {
            "changes": Rows({f"change-{each.id}": html for each, html in self._rows.items()}),
            "no-changes": self.partial(
                "changes/parts/no_changes", notice=None if page.changes else problem or empty
            ),
        }


class ChangesPart(RecentChangesPart):
    def __init__(self, reader: ChangeReader | AllChangesReader) -> None:
        super().__init__(reader, PAGE_SIZE)

    def _bars(self, page: ChangePage) -> list[Bar]:
        self.refresh_in = self.refresh_in or 20  # the chart moves with time
        return self._reader.bars(page.changes[-1].time if page.changes else None)

    def _show(self, page: ChangePage, bars: list[Bar], problem: Notice | None) -> Parts:
        older, newest = page.next and self._url(after=page.next), self._reader.query.after and self._url()
        tallest = max((bar.changes for bar in bars), default=0)
        parts = super()._show(page, bars, problem)
        if isinstance(self._reader, AllChangesReader):
            absent = [reply for reply in self._reader.replies if reply.problem]
            parts["left-out-clusters"] = self.partial("clusters/parts/left_out_clusters", absent=absent)
        return parts | {
            "strip": self.partial(
                "changes/parts/strip",
                bars=[self._drawn(at, bar, tallest) for at, bar in enumerate(bars) if bar.changes],
                width=len(bars),
                since=bars[0].since if bars else None,
                until=bars[-1].until if bars and self._reader.query.until else None,
                changes=sum(bar.changes for bar in bars),
                failures=sum(bar.failures for bar in bars),
            ),
            "pager": self.partial("objects/timeline/older", id="pager", older=older, newest=newest),
        }

    def _drawn(self, at: int, bar: Bar, tallest: int) -> dict[str, Any]:
        height, failed = (
            count and max(4, round(_BAR_HEIGHT * count / tallest)) for count in (bar.changes, bar.failures)
        )
        url = self._url(since=format_time(bar.since), until=format_time(bar.until))
        tops = {"top": _BAR_HEIGHT - height, "failed_top": _BAR_HEIGHT - failed}
        return bar._asdict() | tops | {"x": at, "height": height, "failed": failed, "url": url}

    def _url(self, **changed: str) -> str:
        return links.url(
            "changes", **vars(self._reader.query) | {"after": "", "clusters": self._spans and "all"} | changed
        )

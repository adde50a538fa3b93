"""Pages across kinds: a namespace's own, and the objects behind a total."""

from collections.abc import Hashable, Iterable
from typing import Any

from django.http import QueryDict

from dashboard.services.caller import Caller
from dashboard.services.changes.feed import open_changes
from dashboard.services.changes.query import ChangeQuery
from dashboard.services.objects.contents import ContentsReader, KindContents, open_contents
from dashboard.services.objects.lists import ListQuery
from dashboard.services.objects.overview import open_overview
from dashboard.web.changes.feed import RecentChangesPart
from dashboard.web.core import links
from dashboard.web.core.pages import live_page
from dashboard.web.live.parts import LivePart, Page, Parts
from dashboard.web.objects.down import DownPart
from dashboard.web.objects.overview import OverviewPart


@live_page
async def namespace_page(caller: Caller, params: QueryDict, namespace: str) -> Page:
    changes = await open_changes(caller, ChangeQuery(namespace))
    live_parts = [
        ContentsPart(await open_contents(caller, ListQuery(namespace))),
        OverviewPart(await open_overview(caller, namespace)),
        DownPart([changes], namespace),
        RecentChangesPart(changes),
    ]
    return Page("objects/namespace.html", live_parts, {"namespace": namespace})


@live_page
async def resources_page(caller: Caller, params: QueryDict) -> Page:
    reader = await open_contents(caller, ListQuery.parse(params))
    return Page(
        "core/resources.html", [ContentsPart(reader)], {"namespace": reader.namespace, "state": reader.state}
    )


class ContentsPart(LivePart):
    merge_seconds = 0.5

    def __init__(self, reader: ContentsReader) -> None:
        self.key = self._reader = reader

    def subjects(self) -> Iterable[Hashable]:
        live_scope = self._reader.live_scope
        return live_scope.cluster, *(watch for watch, _ in live_scope.within(self._reader.namespace))

    async def render(self) -> Parts:
        kinds, state = list(map(self._kind, self._reader.read())), self._reader.state
        return {
            "contents": self.partial(
                "objects/overview/contents_by_health" if state else "objects/overview/contents",
                kinds=kinds,
                state=state,
            )
        }

    def _kind(self, contents: KindContents) -> dict[str, Any]:
        (kind, total, rows), namespace = contents, self._reader.namespace
        return {
            "title": kind.title,
            "url": links.list_url(kind.name, namespace=namespace, health=self._reader.state),
            "total": total,
            "more": total - len(rows),
            "rows": [
                {
                    "name": entry.key.name if namespace else str(entry.key),
                    "url": links.detail_url(kind.name, entry.key),
                    "state": entry.health.shown,
                    "reason": reason,
                }
                for entry, reason in rows
            ],
        }

"""A release's page: its objects, their health and its changes."""

from collections.abc import Hashable, Iterable

from django.http import QueryDict

from dashboard.history.storage import clean
from dashboard.services.caller import Caller
from dashboard.services.changes.feed import PAGE_SIZE, open_changes
from dashboard.services.changes.query import ChangeQuery
from dashboard.services.changes.releases import ReleaseReader
from dashboard.web.changes.feed import RecentChangesPart
from dashboard.web.core.pages import live_page
from dashboard.web.live.parts import RELATIONS, LivePart, Page, Parts

ROWS = 200


@live_page
async def release_page(caller: Caller, params: QueryDict, namespace: str, name: str) -> Page:
    changes = await open_changes(caller, ChangeQuery(release=(clean(namespace, 63), clean(name, 253))))
    live_parts = [
        ReleasePart(ReleaseReader(changes.live_scope, namespace, name)),
        RecentChangesPart(changes, PAGE_SIZE),
    ]
    return Page("changes/release.html", live_parts, {"namespace": namespace, "name": name})


class ReleasePart(LivePart):
    def __init__(self, reader: ReleaseReader) -> None:
        self.key = self._reader = reader

    def subjects(self) -> Iterable[Hashable]:
        cluster = self._reader.live_scope.cluster
        return cluster, (RELATIONS, cluster), *(watch for watch, _ in self._reader.live_scope.visible)

    async def render(self) -> Parts:
        tools, members = self._reader.read()
        return {
            "members": self.partial(
                "changes/parts/members", tools=tools, members=members[:ROWS], more=len(members) - ROWS
            )
        }

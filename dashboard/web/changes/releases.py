"""A release's page: its history, and its objects as a tree."""

from collections.abc import Hashable, Iterable

from django.http import QueryDict

from dashboard.history.storage import clean
from dashboard.services.caller import Caller
from dashboard.services.changes.feed import ChangeReader, open_changes
from dashboard.services.changes.query import ChangeQuery
from dashboard.services.changes.releases import ReleaseReader, unrecorded_revisions
from dashboard.web.changes.feed import RecentChangesPart
from dashboard.web.core.pages import live_page
from dashboard.web.live.parts import RELATIONS, LivePart, Page, Parts

REVISIONS = 10


@live_page
async def release_page(caller: Caller, params: QueryDict, namespace: str, name: str) -> Page:
    changes = await open_changes(caller, ChangeQuery(release=(clean(namespace, 63), clean(name, 253))))
    live_parts = [
        ReleasePart(ReleaseReader(changes.live_scope, namespace, name)),
        RevisionsPart(changes, REVISIONS),
    ]
    return Page("changes/release.html", live_parts, {"namespace": namespace, "name": name})


class RevisionsPart(RecentChangesPart):
    row = "changes/parts/revision"

    def _read(self) -> Parts:
        parts, reader = super()._read(), self._reader
        assert isinstance(reader, ChangeReader) and reader.query.release
        earlier = unrecorded_revisions(reader, *reader.query.release)[: self._limit - len(self._rows)]
        if earlier:
            parts["no-changes"] = self.partial("changes/parts/no_changes", notice=None)
        return parts | {"earlier": self.partial("changes/parts/earlier_revisions", revisions=earlier)}


class ReleasePart(LivePart):
    merge_seconds = 0.5

    def __init__(self, reader: ReleaseReader) -> None:
        self.key = self._reader = reader

    def subjects(self) -> Iterable[Hashable]:
        cluster = self._reader.live_scope.cluster
        return cluster, (RELATIONS, cluster), *(watch for watch, _ in self._reader.live_scope.visible)

    async def render(self) -> Parts:
        return {"members": self.partial("changes/parts/members", **self._reader.read()._asdict())}

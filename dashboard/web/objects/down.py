"""What is down now, each with the change at fault."""

from collections.abc import Hashable, Iterable
from typing import Any

from django.db import Error as DatabaseError

from dashboard.config.threads import in_thread
from dashboard.services.changes import change
from dashboard.services.changes.feed import ChangeReader
from dashboard.services.objects.attention import Attention, down_now
from dashboard.web.core import links, mounts
from dashboard.web.live.parts import CHANGES, LivePart, Parts, render_partial

ROWS = 20


class DownPart(LivePart):
    merge_seconds = 0.5

    def __init__(self, readers: list[ChangeReader], namespace: str = "", spans: bool = False) -> None:
        self.key = tuple(readers), namespace, spans
        self._readers = readers
        self._namespace = namespace
        self._spans = spans

    def subjects(self) -> Iterable[Hashable]:
        for reader in self._readers:
            live_scope = reader.live_scope
            yield from (live_scope.cluster, (CHANGES, live_scope.cluster))
            yield from (watch for watch, _ in live_scope.within(self._namespace))

    async def render(self) -> Parts:
        self.refresh_in = None
        rows, more = list[tuple[Attention, str]](), 0
        for reader in self._readers:
            down, left_out = down_now(reader.live_scope, ROWS, self._namespace)
            more += left_out
            rows += zip(down, await self._rows(reader, down), strict=True)
        rows.sort(key=lambda each: each[0].outage.extent if each[0].outage else 0)
        return {"down": self.partial("objects/overview/down", rows=[html for _, html in rows], more=more)}

    async def _rows(self, reader: ChangeReader, down: list[Attention]) -> list[str]:
        cluster = reader.live_scope.cluster
        try:
            blamed = await in_thread(_blamed, reader, down) if down else {}
        except DatabaseError:
            blamed, self.refresh_in = {}, 2
        if any(each["change"].awaits_person for each in blamed.values()):
            self.refresh_in = 0.3
        with mounts.within(cluster):
            return [
                render_partial(
                    "objects/overview/outage",
                    blamed.get(row.entry.uid, {})
                    | {
                        "row": row,
                        "url": links.detail_url(row.kind.name, row.entry.key),
                        "cluster": self._spans and cluster.title,
                    },
                )
                for row in down
            ]


def _blamed(reader: ChangeReader, down: list[Attention]) -> dict[str, dict[str, Any]]:
    faults = change.at_fault(reader, {row.entry.uid: row.code for row in down})
    culprits = {uid: culprit for uid, (_, culprit) in faults.items() if culprit}
    changes = {each.id: each for each in reader.summaries(list({each.id for each in culprits.values()}))}
    return {
        uid: {"culprit": culprit, "change": changes[culprit.id]}
        for uid, culprit in culprits.items()
        if culprit.id in changes
    }

"""The changes of several clusters as one feed. They share a database, so one cursor fits them all."""

from dataclasses import dataclass
from datetime import datetime

from dashboard.services.caller import Caller
from dashboard.services.changes.feed import (
    PAGE_SIZE,
    Bar,
    ChangePage,
    ChangeReader,
    open_changes,
)
from dashboard.services.changes.query import ChangeQuery, cursor
from dashboard.services.changes.summary import ChangeSummary
from dashboard.services.clusters.fanout import Reply, ask_each
from dashboard.services.clusters.served import ServedCluster


@dataclass(frozen=True)
class AllChangesReader:
    """Reads like a ChangeReader, and blocks on the database."""

    replies: tuple[Reply[ChangeReader], ...]
    query: ChangeQuery

    @property
    def clusters(self) -> list[ServedCluster]:
        """The clusters that answered."""
        return [reply.cluster for reply in self.replies if reply.value]

    def read(self, limit: int = PAGE_SIZE) -> ChangePage:
        pages = [reply.value.read(limit) for reply in self.replies if reply.value]
        # Past the point where one cluster's page ends, the others' changes may not be the next ones.
        end = max((page.next for page in pages), key=_position, default="")
        found = [each for page in pages for each in page.changes if _position(_at(each)) >= _position(end)]
        found.sort(key=lambda each: (each.time, each.id), reverse=True)
        return ChangePage(found[:limit], _at(found[limit - 1]) if len(found) > limit else end)

    def bars(self, oldest: datetime | None) -> list[Bar]:
        sums: dict[datetime, Bar] = {}
        for reply in self.replies:
            for bar in reply.value.bars(oldest) if reply.value else ():
                _, _, changes, failures = sums.get(bar.since) or bar._replace(changes=0, failures=0)
                sums[bar.since] = bar._replace(
                    changes=bar.changes + changes, failures=bar.failures + failures
                )
        return sorted(sums.values())


def _at(change: ChangeSummary) -> str:
    return cursor(change.time, change.id)


def _position(after: str) -> list[int]:
    return [int(part) for part in after.split("-") if part]


async def open_all_changes(caller: Caller, query: ChangeQuery) -> AllChangesReader:
    return AllChangesReader(tuple(await ask_each(caller, lambda there: open_changes(there, query))), query)

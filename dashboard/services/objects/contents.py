"""The objects of all kinds in one namespace, in one state of health, or both."""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.kinds import Kind
from dashboard.indexes.lists import Filter
from dashboard.resources.health import State
from dashboard.resources.objects import DNS_LABEL
from dashboard.services.caller import Caller, unwatched
from dashboard.services.errors import Refusal
from dashboard.services.livescope import LiveScope, live_scope_of
from dashboard.services.objects.lists import ListQuery

ROWS_PER_KIND = 10


class KindContents(NamedTuple):
    kind: Kind
    total: int
    rows: list[tuple[Entry, str]]
    """The gravest first, each with the reason for its health."""


@dataclass(frozen=True)
class ContentsReader:
    live_scope: LiveScope
    namespace: str
    state: State | None

    def read(self) -> list[KindContents]:
        """Leaves out the kinds that have none."""
        found = []
        for watch, scope in self.live_scope.within(self.namespace):
            index = self.live_scope.cluster.lists[watch]
            counts = index.counts.within(scope)
            if total := counts[self.state] if self.state else counts.total():
                entries = index.select(Filter(scope), "health").entries(self.state)
                rows = [
                    (each, self.live_scope.reason(each))
                    for each in islice(entries, min(total, ROWS_PER_KIND))
                ]
                found.append(KindContents(watch.presumed_kind, total, rows))
        return found


async def open_contents(caller: Caller, query: ListQuery) -> ContentsReader:
    """A namespace that does not exist looks like one in which the person may see nothing."""
    if query.namespace and not DNS_LABEL.fullmatch(query.namespace):
        rule = "A namespace's name has at most 63 small letters, digits and hyphens."
        raise Refusal(404, "No such namespace", rule)
    if not caller.cluster.covers(query.namespace):
        raise Refusal(404, "No such namespace", unwatched(query.namespace))
    if query.health and query.state is None:
        raise Refusal(400, "This filter cannot be used", f"Health is one of {', '.join(State)}.")
    return ContentsReader(await live_scope_of(caller), query.namespace, query.state)

"""Filtered, sorted views of a store.

Invariant: every order and every search that an index keeps holds exactly the store's entries that it
admits. All orders of a kind are kept from its first list on, so no request sorts, and choosing
namespaces or a health only skips entries. A search costs one pass, and is then kept up to date too.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from weakref import WeakValueDictionary

from dashboard.access.authz.rights import Scope
from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.cache.store import Update
from dashboard.cluster.cluster import Cluster
from dashboard.cluster.signal import Signal
from dashboard.indexes.ordering import ORDERS, Order, Ordered, key_of
from dashboard.resources.health import State
from dashboard.resources.selectors import Selector

_KEPT_SEARCHES = 24
# Between two sorts of a large kind, the loop catches up with probes and requests.
_BREATH_SECONDS = 0.02


@dataclass(frozen=True)
class Filter:
    namespaces: Scope = None
    terms: tuple[str, ...] = ()
    selector: Selector | None = None
    in_images: bool = False
    """Any term may be found in an image. Otherwise only one with a tag, a digest or a slash is."""

    def search(self, entries: Iterable[Entry]) -> list[Entry]:
        """The entries that match the terms and the labels, whatever their namespace."""
        for term in self.terms:
            if self.in_images or any(sign in term for sign in ":@/"):
                entries = [entry for entry in entries if term in entry.words or term in entry.images]
            else:
                entries = [entry for entry in entries if term in entry.words]
        if selector := self.selector:
            entries = [entry for entry in entries if selector.matches(entry.labels)]
        return list(entries)

    def admits(self, entry: Entry) -> bool:
        in_scope = self.namespaces is None or entry.key.namespace in self.namespaces
        return in_scope and bool(self.search([entry]))


class HealthCounts(defaultdict[str, Counter[State | None]]):
    """How many entries are in each state, by namespace. Those without health are under None."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        super().__init__(Counter)
        for entry in entries:
            self[entry.key.namespace][entry.health.shown] += 1

    def within(self, scope: Scope) -> Counter[State | None]:
        total: Counter[State | None] = Counter()
        for namespace in self if scope is None else scope & self.keys():
            total.update(self[namespace])
        return total

    def failed(self, scope: Scope) -> int:
        namespaces = self if scope is None else scope & self.keys()
        return sum(self[namespace].get(State.FAILED, 0) for namespace in namespaces)

    def change(self, old: Entry | None, new: Entry | None) -> None:
        if new is not None:
            self[new.key.namespace][new.health.shown] += 1
        if old is not None:
            self[old.key.namespace][old.health.shown] -= 1
            if not self[old.key.namespace].total():
                del self[old.key.namespace]


@dataclass(frozen=True, eq=False)
class Selection:
    """What a filter admits, in one order."""

    filter: Filter
    ordered: Ordered
    health_counts: HealthCounts

    def entries(self, state: State | None = None, descending: bool = False) -> Iterator[Entry]:
        return self.ordered.walk(self.filter.namespaces, state, descending)

    def counts(self) -> Counter[State | None]:
        return self.health_counts.within(self.filter.namespaces)


class ListIndex:
    """One kind's searches. Each is kept while a live part holds its selection, or while it is recent."""

    def __init__(self, watch: KindCache) -> None:
        self.counts = HealthCounts()
        self._watch = watch
        self._orders: dict[Order, Ordered] = {}
        self._searches: WeakValueDictionary[tuple[Filter, Order], Selection] = WeakValueDictionary()
        self._recent: dict[tuple[Filter, Order], Selection] = {}
        watch.store.updated.connect(self._update)

    def select(self, filter_: Filter, order: Order = "name") -> Selection:
        ordered = self._ordered(order)
        if not filter_.terms and not filter_.selector:
            return Selection(filter_, ordered, self.counts)
        search = self._searches.get((filter_, order))
        if search is None:
            found = filter_.search(ordered.walk(filter_.namespaces))
            search = self._searches[filter_, order] = Selection(
                filter_, Ordered(order, found), HealthCounts(found)
            )
        self._recent.pop((filter_, order), None)
        self._recent[filter_, order] = search
        if len(self._recent) > _KEPT_SEARCHES:
            del self._recent[next(iter(self._recent))]
        return search

    def namespaces(self, scope: Scope) -> list[str]:
        return sorted(name for name in self.counts if name and (scope is None or name in scope))

    async def sort_ahead(self) -> None:
        for order in (*ORDERS, *range(len(self._watch.columns))):
            if order not in self._orders:
                self._ordered(order)
                await asyncio.sleep(_BREATH_SECONDS)

    def _ordered(self, order: Order) -> Ordered:
        if order not in self._orders:
            self._orders[order] = Ordered(order, sorted(self._watch.store, key=key_of(order)))
        return self._orders[order]

    def _update(self, update: Update[Entry]) -> None:
        self.counts.change(update.old, update.new)
        for ordered in self._orders.values():
            ordered.update(update.old, update.new)
        for search in self._searches.values():
            old, new = (
                entry if entry and search.filter.admits(entry) else None for entry in (update.old, update.new)
            )
            search.ordered.update(old, new)
            search.health_counts.change(old, new)


class ListIndexes(dict[KindCache, ListIndex]):
    def __init__(self, cluster: Cluster) -> None:
        self.failures_changed: Signal[[]] = Signal()
        self._listed: asyncio.Queue[ListIndex] = asyncio.Queue()
        cluster.watch_added.connect(self._add)

    def _add(self, watch: KindCache) -> None:
        index = self[watch] = ListIndex(watch)
        watch.objects.listed.connect(lambda namespace, version: self._listed.put_nowait(index))
        watch.store.updated.connect(self._notice_failure)

    def _notice_failure(self, update: Update[Entry]) -> None:
        was, is_now = (
            each is not None and each.health.shown is State.FAILED for each in (update.old, update.new)
        )
        if was != is_now:
            self.failures_changed.send()

    async def run(self) -> None:
        while True:
            await (await self._listed.get()).sort_ahead()

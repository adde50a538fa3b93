"""Filtered, sorted views of a store, kept in order as objects change.

Invariant: a live `Selection` holds exactly the store's entries that its filter admits. Making one
costs a pass over the store; after that a change costs a binary search, and a page costs a slice.
"""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from dashboard.access.rights import Scope
from dashboard.cluster.entry import Entry
from dashboard.cluster.store import Update
from dashboard.cluster.watch import Watch
from dashboard.resources.columns import sort_key
from dashboard.resources.health import State
from dashboard.resources.selectors import Selector
from dashboard.runtime import Runtime

# What needs attention comes first.
STATES = (State.FAILED, State.PROGRESSING, State.TERMINATING, State.UNKNOWN, State.SUSPENDED, State.READY)
_RANK = {state: rank for rank, state in enumerate(STATES)}
_KEPT_SELECTIONS = 24

Order = str | int
"""A key of `ORDERS`, or the position of a cell."""

ORDERS: dict[str, Callable[[Entry], Any]] = {
    "name": lambda entry: (entry.key.name, entry.key.namespace),
    "namespace": lambda entry: entry.key,
    "health": lambda entry: (_RANK[entry.health.state], entry.key),
    "age": lambda entry: (-entry.created.timestamp() if entry.created else 0, entry.key),
}


@dataclass(frozen=True)
class Filter:
    namespaces: Scope = None
    terms: tuple[str, ...] = ()
    selector: Selector | None = None

    def apply(self, entries: list[Entry]) -> list[Entry]:
        if (namespaces := self.namespaces) is not None:
            entries = [entry for entry in entries if entry.key.namespace in namespaces]
        for term in self.terms:
            entries = [entry for entry in entries if term in entry.words]
        if selector := self.selector:
            entries = [entry for entry in entries if selector.matches(entry.labels)]
        return entries


class Selection:
    def __init__(self, filter_: Filter, key: Callable[[Entry], Any], ordered: list[Entry]) -> None:
        self._filter = filter_
        self._key = key
        self._all = ordered
        self._by_state: dict[State, list[Entry]] = {state: [] for state in STATES}
        for entry in ordered:
            self._by_state[entry.health.state].append(entry)

    def entries(self, state: State | None = None) -> list[Entry]:
        return self._all if state is None else self._by_state[state]

    def counts(self) -> dict[State, int]:
        return {state: len(entries) for state, entries in self._by_state.items()}

    def update(self, old: Entry | None, new: Entry | None) -> None:
        if old is not None and self._filter.apply([old]):
            for entries in (self._all, self._by_state[old.health.state]):
                del entries[bisect_left(entries, self._key(old), key=self._key)]
        if new is not None and self._filter.apply([new]):
            for entries in (self._all, self._by_state[new.health.state]):
                insort(entries, new, key=self._key)


class Index:
    """A selection lives while a feed holds it or while it is among the latest asked for."""

    def __init__(self, watch: Watch) -> None:
        self.counts: defaultdict[str, Counter[State]] = defaultdict(Counter)
        """By namespace."""
        self._store = watch.store
        self._selections: WeakValueDictionary[tuple[Filter, Order], Selection] = WeakValueDictionary()
        self._recent: dict[tuple[Filter, Order], Selection] = {}
        watch.store.updated.connect(self._update)

    def select(self, filter_: Filter, order: Order = "name") -> Selection:
        selection = self._selections.get((filter_, order))
        if selection is None:
            key = _key_of(order)
            if filter_ == Filter():
                ordered = sorted(self._store, key=key)
            elif filter_.namespaces is not None and not filter_.terms and not filter_.selector:
                ordered = sorted(
                    (entry for name in filter_.namespaces for entry in self._store.within(name)), key=key
                )
            else:
                wider = self.select(Filter(filter_.namespaces), order).entries()
                ordered = Filter(None, filter_.terms, filter_.selector).apply(wider)
            selection = self._selections[filter_, order] = Selection(filter_, key, ordered)
        self._recent.pop((filter_, order), None)
        self._recent[filter_, order] = selection
        if len(self._recent) > _KEPT_SELECTIONS:
            del self._recent[next(iter(self._recent))]
        return selection

    def namespaces(self, scope: Scope) -> list[str]:
        return sorted(name for name in self.counts if name and (scope is None or name in scope))

    def _update(self, update: Update[Entry]) -> None:
        counts = self.counts[update.item.key.namespace]
        if update.new is not None:
            counts[update.new.health.state] += 1
        if update.old is not None:
            counts[update.old.health.state] -= 1
            if not counts.total():
                del self.counts[update.item.key.namespace]
        for selection in self._selections.values():
            selection.update(update.old, update.new)


class Indexes(dict[Watch, Index]):
    def __init__(self, runtime: Runtime) -> None:
        runtime.cluster.watch_added.connect(lambda watch: self.__setitem__(watch, Index(watch)))


def _key_of(order: Order) -> Callable[[Entry], Any]:
    if isinstance(order, str):
        return ORDERS[order]
    return lambda entry: (sort_key(entry.cells[order] if order < len(entry.cells) else None), entry.key)

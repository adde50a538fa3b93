"""The objects of one kind, filtered and sorted."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from math import ceil
from typing import Any, NamedTuple

from django.core import signing

from dashboard.access.authz.rights import Scope
from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.kinds import Kind
from dashboard.indexes.lists import Filter, Selection
from dashboard.indexes.ordering import ORDERS, Order, key_of
from dashboard.judge.model import Diagnosis
from dashboard.resources import selectors
from dashboard.resources.columns import sort_names
from dashboard.resources.health import State
from dashboard.resources.objects import integer, shorten
from dashboard.services.caller import Caller, unwatched
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.errors import Refusal
from dashboard.services.livescope import LiveScope, live_scope_of
from dashboard.services.objects import notices
from dashboard.services.objects.notices import Notice

PAGE_SIZE = 50
TEXT_LIMIT = 200
MAX_SELECTED = 200
_FIXED_ORDERS = ("name", "namespace", "age")
_STATES = {state.lower(): state for state in State}


@dataclass(frozen=True)
class ListQuery:
    namespace: str = ""
    q: str = ""
    selector: str = ""
    health: str = ""
    sort: str = ""
    """A column, with a leading minus for descending order."""
    page: int = 1

    @classmethod
    def parse(cls, query: Mapping[str, Any]) -> "ListQuery":
        fields = {
            name: query.get(name, "").strip() for name in ("namespace", "q", "selector", "health", "sort")
        }
        fields["health"] = _STATES.get(fields["health"].lower(), fields["health"])
        return cls(**fields, page=integer(query.get("page")) or 1)

    @property
    def state(self) -> State | None:
        return _STATES.get(self.health.lower())

    @property
    def narrows(self) -> bool:
        return bool(self.namespace or self.q or self.selector or self.health)

    def of_kind(self, kind: Kind) -> "ListQuery":
        """As in kubectl, a cluster-scoped kind ignores the namespace."""
        return self if kind.namespaced else replace(self, namespace="")

    def filter(self, scope: Scope) -> Filter:
        """Raises ValueError with a sentence for the person."""
        if len(self.q) > TEXT_LIMIT:
            raise ValueError(f"The text is longer than {TEXT_LIMIT} characters. Shorten it.")
        if self.health and self.state is None:
            raise ValueError(f"Health is one of {', '.join(State)}.")
        if self.namespace:
            scope = frozenset([self.namespace] if scope is None or self.namespace in scope else [])
        terms = tuple(dict.fromkeys(self.q.casefold().split()))
        return Filter(scope, terms, selectors.parse(self.selector) or None)


class Row(NamedTuple):
    entry: Entry
    reason: str
    has_cause: bool
    findings: tuple[Diagnosis, ...]
    held: bool


@dataclass(frozen=True)
class Window:
    """One page of a list."""

    rows: list[Row]
    page: int
    total: int
    counts: Counter[State | None]
    namespaces: list[str]
    about_kind: list[Diagnosis]
    notice: Notice | None
    """Why the list is not complete, or is empty."""
    selection: Selection
    """While this is held, the index keeps its search up to date."""

    @property
    def start(self) -> int:
        return (self.page - 1) * PAGE_SIZE


@dataclass(frozen=True)
class ListReader:
    cluster: ServedCluster
    watch: KindCache
    scope: Scope
    live_scope: LiveScope
    query: ListQuery
    can_create: bool

    def read(self) -> Window:
        watch, query = self.watch, self.query
        index, findings = self.cluster.lists[watch], self.cluster.judgements.findings[watch]
        held = self.cluster.judgements.held
        try:
            filter_, problem = query.filter(self.scope), None
        except ValueError as error:
            filter_, problem = Filter(frozenset()), Notice("This filter cannot be used", str(error))
        selection = index.select(filter_, self._order())
        counts = selection.counts()
        total = counts[query.state] if query.state else counts.total()
        page = min(query.page, max(1, ceil(total / PAGE_SIZE)))
        entries = selection.entries(query.state, query.sort.startswith("-"))
        rows = [
            Row(
                entry,
                self.live_scope.reason(entry),
                self.live_scope.has_cause(entry),
                findings.of(entry.key),
                watch.presumed_kind.type.named(*entry.key) in held,
            )
            for entry in islice(entries, (page - 1) * PAGE_SIZE, min(page * PAGE_SIZE, total))
        ]
        notice = notices.unavailable(self.cluster.kube, watch, filter_.namespaces or self.scope) or problem
        notice = notice or (None if total else self._emptiness())
        namespaces = index.namespaces(self.scope)
        return Window(
            rows,
            page,
            total,
            counts,
            namespaces,
            self.cluster.judgements.about_kind(watch),
            notice,
            selection,
        )

    def read_after(self, cursor: str) -> tuple[list[Entry], str]:
        """A page, and the cursor of the next or "". That is a sort key, which no deletion moves.

        An order by health or a column has a single page, since an edit could move an object past a cursor.
        """
        query, order = self.query, self._order()
        # The signature vouches that the key can be compared with those of this order.
        signer = signing.Signer(salt=f"list:{self.watch.name}:{query.sort}:{order}")
        try:
            after = _tuples(signer.unsign_object(cursor)) if cursor else None
        except signing.BadSignature:
            why = "after must be as a previous page gave it, with the same sort."
            raise Refusal(400, "This page cannot be used", why) from None
        filter_ = self.usable_filter()
        ordered = self.cluster.lists[self.watch].select(filter_, order).ordered
        entries = ordered.walk(filter_.namespaces, query.state, query.sort.startswith("-"), after)
        if order not in _FIXED_ORDERS:
            return list(entries) if query.page == 1 else [], ""
        page = list(islice(entries, (query.page - 1) * PAGE_SIZE, query.page * PAGE_SIZE))
        return page, signer.sign_object(key_of(order)(page[-1])) if next(entries, None) else ""

    def usable_filter(self) -> Filter:
        """Refuses what `read` puts up with: a filter that cannot be parsed, or an unknown column."""
        name, names = self.query.sort.removeprefix("-"), [*ORDERS, *sort_names(self.watch.columns, ORDERS)]
        if name and name not in names and name.removeprefix("column-") not in names:
            raise Refusal(400, "This order cannot be used", f"sort is one of {', '.join(names)}.")
        return _usable(self.query, self.scope)

    def _order(self) -> Order:
        name = self.query.sort.removeprefix("-")
        if name in ORDERS:
            return name
        names = sort_names(self.watch.columns, ORDERS)
        return next(
            (names.index(each) for each in (name, name.removeprefix("column-")) if each in names), "name"
        )

    def _emptiness(self) -> Notice:
        kind = self.watch.presumed_kind
        if not self.cluster.covers(self.query.namespace):
            return Notice("No such namespace", unwatched(shorten(self.query.namespace, 70)))
        if self.query.narrows:
            return Notice(
                f"No {kind.title} match", "Change or clear the filter. Matches appear here as they come."
            )
        how = f"Choose “New {kind.kind}”, or apply" if self.can_create else "Apply"
        return Notice(f"No {kind.title} yet", f"{how} one with kubectl. It appears here at once.")


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


async def open_list(caller: Caller, kind: str, query: ListQuery) -> ListReader:
    cluster, watch = caller.cluster, caller.cluster.shown_watch(kind)
    query = query.of_kind(watch.presumed_kind)
    scope = await caller.list_scope(watch.presumed_kind, query.namespace)
    creatable: Scope = frozenset()
    if cluster.is_editable(kind):
        creatable = await caller.rights.scope(watch.presumed_kind, "create")
    can_create = creatable is None or (query.namespace in creatable if query.namespace else bool(creatable))
    return ListReader(cluster, watch, scope, await live_scope_of(caller), query, can_create)


async def matching(caller: Caller, watch: KindCache, query: ListQuery) -> list[Entry]:
    """All that the filter admits and the person may list, as of now."""
    query = query.of_kind(watch.presumed_kind)
    scope = await caller.list_scope(watch.presumed_kind, query.namespace)
    filter_ = _usable(query, scope)
    if notice := notices.unavailable(caller.cluster.kube, watch, filter_.namespaces):
        raise Refusal(503, notice.title, notice.message)
    return list(caller.cluster.lists[watch].select(filter_).entries(query.state))


def _usable(query: ListQuery, scope: Scope) -> Filter:
    try:
        return query.filter(scope)
    except ValueError as error:
        raise Refusal(400, "This filter cannot be used", str(error)) from None


async def selected(caller: Caller, watch: KindCache, uids: Collection[str]) -> tuple[list[Entry], int]:
    """Those objects, and how many more are gone. One that the person may not list counts as gone."""
    wanted = set(uids)
    if len(wanted) > MAX_SELECTED:
        raise Refusal(400, "Too many are selected", f"Select at most {MAX_SELECTED} at a time.")
    entries = [entry for entry in await matching(caller, watch, ListQuery()) if entry.uid in wanted]
    return entries, len(wanted) - len(entries)

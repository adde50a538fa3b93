"""Two clusters or namespaces side by side.

Invariant: an object is "only" on one side if the other side is known to lack it. What the person may not
list there, or the dashboard does not have in full, is left out, and the comparison says so.
"""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from itertools import product, starmap
from typing import Any, NamedTuple

from dashboard.access.authz.rights import Scope
from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.cache.reflector import Phase
from dashboard.cluster.kinds import Kind
from dashboard.resources.diff import comparing
from dashboard.resources.diff.fields import FieldDiff, diff
from dashboard.resources.objects import DNS_LABEL, Json, Key, shorten
from dashboard.resources.wording import enumeration
from dashboard.services.caller import Caller, unwatched
from dashboard.services.clusters import fanout
from dashboard.services.clusters.fanout import Reply
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.errors import Refusal
from dashboard.services.freshness import states_of
from dashboard.services.livescope import LiveScope, live_scope_of
from dashboard.services.objects import notices

ROWS = 200
_TURN = 50

Digests = dict[tuple[KindCache, str, int], bytes]
"""Digests by uid and version, so that a second look reads only the objects that have changed."""


class Match(StrEnum):
    DIFFERS = "differs"
    ONLY_LEFT = "left"
    ONLY_RIGHT = "right"
    SAME = "same"


@dataclass(frozen=True)
class ComparisonQuery:
    left: str = ""
    right: str = ""
    namespace: str = ""
    right_namespace: str = ""
    kind: str = ""
    q: str = ""
    show: str = ""
    """The Match to show. Without one, all that differs is shown."""

    @classmethod
    def parse(cls, params: Mapping[str, Any]) -> "ComparisonQuery":
        return cls(*(params.get(name, "").strip()[:320] for name in cls.__dataclass_fields__))


@dataclass(frozen=True)
class Side:
    namespace: str
    live_scope: LiveScope
    scopes: tuple[tuple[KindCache, Scope], ...]
    """Every kind that is shown, with where the person may list it."""
    rights: frozenset[tuple[str, str, Scope]]
    """For each editable kind and each verb of a copy, where the person may use it."""

    @property
    def cluster(self) -> ServedCluster:
        return self.live_scope.cluster

    def allows(self, verb: str, kind: Kind, namespace: str) -> bool:
        return any(
            (name, each) == (kind.name, verb) and (scope is None or namespace in scope)
            for name, each, scope in self.rights
        )


class Pair(NamedTuple):
    match: Match
    kind: Kind
    left: Entry | None
    right: Entry | None

    def may_copy(self, entry: Entry, source: Side, target: Side) -> bool:
        """Whether the import would accept a copy. An owned object is written only by its owner."""
        present = [each for each in (self.left, self.right) if each]
        place = target.namespace or entry.key.namespace
        return (
            self.match is not Match.SAME
            and not any(each.owners for each in present)
            and source.allows("get", self.kind, entry.key.namespace)
            and all(
                target.allows(verb, self.kind, place)
                for verb in (("get", "patch") if len(present) == 2 else ("create",))
            )
        )


@dataclass
class Comparison:
    rows: list[tuple[Pair, list[FieldDiff]]] = field(default_factory=list)
    more: int = 0
    counts: Counter[Match] = field(default_factory=Counter)
    gaps: list[str] = field(default_factory=list)
    """What was not compared, and why."""


@dataclass(frozen=True)
class ComparisonReader:
    query: ComparisonQuery
    left: Reply[Side]
    right: Reply[Side]

    async def read(self, digests: Digests) -> Comparison:
        replies = dict.fromkeys(each.now() for each in (self.left, self.right))
        if absent := [f"{each.cluster.title}: {each.problem}" for each in replies if each.problem]:
            return Comparison(gaps=list(dict.fromkeys(absent)))
        assert self.left.value and self.right.value
        sides, found = (self.left.value, self.right.value), Comparison()
        known, pairs = dict(digests), list[Pair]()
        digests.clear()

        def digest(watch: KindCache, entry: Entry) -> bytes:
            key = watch, entry.uid, entry.version
            digests[key] = known.get(key) or comparing.digest(chosen(watch.presumed_kind, entry))
            return digests[key]

        for name in dict.fromkeys(watch.name for side in sides for watch, _ in side.scopes):
            kind, ours, theirs = self._objects(sides, name, found.gaps)
            for count, key in enumerate(sorted(ours.keys() | theirs.keys()), 1):
                left, right = ours.get(key), theirs.get(key)
                match = Match.ONLY_LEFT if left else Match.ONLY_RIGHT
                if left and right:
                    watches = [side.cluster.kube.watches[name] for side in sides]
                    same = digest(watches[0], left) == digest(watches[1], right)
                    match = Match.SAME if same else Match.DIFFERS
                pairs.append(Pair(match, kind, left, right))
                if count % _TURN == 0:
                    await asyncio.sleep(0)
        if self.query.kind or self.query.q or not pairs:
            found.gaps += self._left_out(sides, pairs)
        found.counts.update(pair.match for pair in pairs)
        shown = [Match(self.query.show)] if self.query.show else list(Match)[:-1]
        wanted = [pair for match in shown for pair in pairs if pair.match is match]
        found.rows, found.more = [(pair, _changes(pair)) for pair in wanted[:ROWS]], len(wanted[ROWS:])
        return found

    def _left_out(self, sides: tuple[Side, Side], pairs: list[Pair]) -> list[str]:
        """Names what matches the query and is never compared, so that it does not seem to be missing."""
        compared = {entry.uid for pair in pairs for entry in (pair.left, pair.right) if entry}
        kinds = {
            watch.presumed_kind.title
            for side in sides
            for watch, scope in side.scopes
            if any(
                entry.uid not in compared and _follows(watch, entry)
                for entry in self._matches(side, watch, scope)
            )
        }
        why = "that have an owner, or that each cluster makes for itself, are not compared."
        return [f"{enumeration(sorted(kinds))} {why}"] if kinds else []

    def _objects(
        self, sides: tuple[Side, Side], name: str, gaps: list[str]
    ) -> tuple[Kind, dict[Key, Entry], dict[Key, Entry]]:
        """Each side's objects that can be compared, by a key that is the same on both sides."""
        held = [next((each for each in side.scopes if each[0].name == name), None) for side in sides]
        present = [each for each in held if each]
        kind = next((watch.kind for watch, _ in present if watch.kind), present[0][0].presumed_kind)
        if all(scope == frozenset() for _, scope in present):
            return kind, {}, {}
        entries = [self._entries(side, *each) if each else [] for side, each in zip(sides, held, strict=True)]
        for side, each, other in zip(sides, held, reversed(entries), strict=True):
            if each is None or each[0].kind is None:
                gaps += [f"{side.cluster.title} does not serve {kind.title}."] if other else []
                continue
            watch, scope = each
            if problem := _incomplete(side.cluster, watch, scope):
                gaps.append(f"{kind.title} are not compared. In {side.cluster.title}: {problem}")
                return kind, {}, {}
            if hidden := {
                place
                for entry in other
                if scope is not None and (place := side.namespace or entry.key.namespace) not in scope
            }:
                where = f"{enumeration(sorted(hidden))} of " if kind.namespaced else ""
                gaps.append(
                    f"{kind.title} in {where}{side.cluster.title} are not compared: you may not list them."
                )
                other[:] = [e for e in other if (side.namespace or e.key.namespace) not in hidden]
        one_namespace = bool(sides[0].namespace)
        ours, theirs = (
            {Key("", entry.key.name) if one_namespace else entry.key: entry for entry in each}
            for each in entries
        )
        # What has an owner on one side alone is still there.
        for side, each, own, others in zip(sides, held, (ours, theirs), (theirs, ours), strict=True):
            for key in others.keys() - own.keys():
                if each and (entry := each[0].store.get(Key(side.namespace or key.namespace, key.name))):
                    own[key] = entry
        return kind, ours, theirs

    def _entries(self, side: Side, watch: KindCache, scope: Scope) -> list[Entry]:
        return [entry for entry in self._matches(side, watch, scope) if not _follows(watch, entry)]

    def _matches(self, side: Side, watch: KindCache, scope: Scope) -> Iterator[Entry]:
        for namespace in [side.namespace] if side.namespace else watch.store.namespaces():
            if scope is None or namespace in scope:
                yield from (
                    entry for entry in watch.store.within(namespace) if self.query.q in entry.key.name
                )


def _follows(watch: KindCache, entry: Entry) -> bool:
    """Whether an object was made by its owner or by the cluster, and not by a person."""
    return bool(entry.owners) or comparing.is_clusters_own(watch.name, entry.key)


def chosen(kind: Kind, entry: Entry) -> Json:
    return comparing.chosen(entry.load(), kind.api_version, kind.kind)


def _changes(pair: Pair) -> list[FieldDiff]:
    if pair.match is Match.DIFFERS and pair.left and pair.right:
        return diff(chosen(pair.kind, pair.left), chosen(pair.kind, pair.right))
    return []


def _incomplete(cluster: ServedCluster, watch: KindCache, scope: Scope) -> str:
    if notice := notices.unavailable(cluster.kube, watch, scope):
        return f"{notice.title}."
    return next((state.error for state in states_of(watch, scope) if state.phase is Phase.STALE), "")


def sides_of(caller: Caller, query: ComparisonQuery) -> tuple[ServedCluster, ServedCluster]:
    """The two clusters: by default the caller's and the next one or, for two namespaces, the same."""
    left = caller.named(query.left) if query.left else caller.cluster
    if query.right:
        return left, caller.named(query.right)
    others = [] if query.right_namespace else [each for each in caller.clusters if each is not left]
    return left, next(iter(others), left)


async def open_comparison(caller: Caller, query: ComparisonQuery) -> ComparisonReader | None:
    """The comparison, or None while the query names one place twice."""
    clusters = sides_of(caller, query)
    namespaces = query.namespace, query.right_namespace or query.namespace
    if query.kind:
        _require_comparable(
            query, next((each for each in clusters if query.kind in each.kube.watches), clusters[0])
        )
    if query.show not in ("", *Match):
        raise Refusal(400, "No such filter", f"`show` is one of {', '.join(Match)}.")
    for cluster, namespace in zip(clusters, namespaces, strict=True):
        if namespace and not DNS_LABEL.fullmatch(namespace):
            message = f"“{shorten(namespace, 70)}” is not made of lowercase letters, digits and dashes."
            raise Refusal(400, "No such namespace", message)
        if not cluster.covers(namespace):
            raise Refusal(404, "No such namespace", unwatched(namespace))
    if (namespaces[1] and not namespaces[0]) or (clusters[0], namespaces[0]) == (clusters[1], namespaces[1]):
        return None
    left, right = await asyncio.gather(
        *(
            fanout.ask_one(caller.at(cluster), partial(_side, namespace, query.kind))
            for cluster, namespace in zip(clusters, namespaces, strict=True)
        )
    )
    return ComparisonReader(query, left, right)


def _require_comparable(query: ComparisonQuery, cluster: ServedCluster) -> None:
    kind = cluster.shown_watch(query.kind).presumed_kind
    if kind.name in comparing.UNCOMPARED_KINDS:
        is_own = kind.name in comparing.CLUSTERS_OWN_KINDS
        why = "Each cluster makes its own." if is_own else "Their values are never read."
        raise Refusal(400, f"{kind.title} are not compared", why)
    if query.namespace and not kind.namespaced:
        raise Refusal(400, f"{kind.title} are in no namespace", "Leave the namespaces empty to compare them.")


async def _side(namespace: str, only: str, caller: Caller) -> Side:
    async def where(verb: str, watch: KindCache) -> Scope:
        if not namespace:
            return await caller.rights.scope(watch.presumed_kind, verb)
        allowed = await caller.rights.allows(verb, watch.presumed_kind, namespace)
        return frozenset([namespace] if allowed else [])

    watches = [
        watch
        for watch in caller.cluster.shown()
        if only in ("", watch.name)
        and watch.name not in comparing.UNCOMPARED_KINDS
        and (watch.presumed_kind.namespaced or not namespace)
    ]
    editable = [watch for watch in watches if watch.kind and caller.cluster.is_editable(watch.name)]
    asked = [*product(["list"], watches), *product(["get", "create", "patch"], editable)]
    scopes = dict(zip(asked, await asyncio.gather(*starmap(where, asked)), strict=True))
    return Side(
        namespace,
        await live_scope_of(caller),
        tuple((watch, scopes["list", watch]) for watch in watches),
        frozenset((watch.name, verb, scope) for (verb, watch), scope in scopes.items() if verb != "list"),
    )

"""The tree of what an object owns, what it uses, and what uses it. Only what the person may list is in it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from dashboard.cluster.cache.kindcache import KindCache
from dashboard.indexes.ordering import STATES
from dashboard.judge.graph import Members, Node
from dashboard.judge.kinds.jobs import newest_first
from dashboard.judge.model import Judgement
from dashboard.resources import refs
from dashboard.resources.health import State
from dashboard.resources.objects import Key
from dashboard.resources.refs import Ref
from dashboard.resources.wording import counted
from dashboard.services.livescope import LiveScope
from dashboard.services.objectref import ObjectRef

CHILDREN = 5
ROWS = 30
NEIGHBOURS = 12
# Every Pod gets these.
_IMPLICIT = {(refs.CONFIG_MAP, "kube-root-ca.crt"), (refs.SERVICE_ACCOUNT, "default")}


class Relation(NamedTuple):
    ref: Ref
    link: ObjectRef | None
    state: State | None = None
    note: str = ""
    is_missing: bool = False
    """It is required, and known not to exist."""


class Branch(NamedTuple):
    depth: int
    relation: Relation | None
    """None for a row that summarises objects which are left out."""
    text: str


class Relations(NamedTuple):
    tree: list[Branch]
    neighbours: list[tuple[str, list[Relation], int]]
    """A relation, some of the objects in it, and how many more there are."""


@dataclass(frozen=True)
class RelationsReader:
    live_scope: LiveScope
    watch: KindCache
    key: Key

    def read(self) -> Relations:
        index, entry = self.live_scope.cluster.judgements, self.watch.store.get(self.key)
        if entry is None or (node := index.graph.by_uid.get(entry.uid)) is None:
            return Relations([], [])
        ref, tree = (
            node.judgement.ref,
            list(islice(self._branches(node.judgement, 0, {node.judgement.ref}), ROWS)),
        )
        # Whoever reads a Greeting's ConfigMap reads the Greeting.
        made = [
            each.relation.ref for each in tree if each.relation and each.relation.ref.type == refs.CONFIG_MAP
        ]
        optional = {use.target for use in node.uses} - {use.target for use in node.uses if not use.optional}
        relations = {
            "Uses": [
                relation
                for each in node.targets
                if (each.type, each.name) not in _IMPLICIT
                for relation in self._used(each, each in optional)
            ],
            "Selects": self._topmost(index.graph.by_selector, [ref]),
            "Selected by": [self._relation(each) for ref in node.selected_by if (each := self._seen(ref))],
            "Used by": self._topmost(index.graph.by_use, [ref, *made]),
        }
        return Relations(
            tree,
            [
                (name, related[:NEIGHBOURS], len(related) - NEIGHBOURS)
                for name, related in relations.items()
                if related
            ],
        )

    def _branches(self, owner: Judgement, depth: int, seen: set[Ref]) -> Iterator[Branch]:
        children, total = [], 0
        for nodes in self.live_scope.cluster.judgements.graph.by_owner.get(owner.uid, {}).values():
            if self.live_scope.sees(next(iter(nodes)).judgement.ref):
                children += [node.judgement for node in islice(nodes, CHILDREN)]
                total += len(nodes)
        revisions = [each for each in children if each.ref.type == refs.REPLICA_SET and each.facts.revision]
        newest = max(
            revisions, key=lambda each: (len(each.facts.revision), each.facts.revision), default=None
        )
        idle = [
            each
            for each in revisions
            if each is not newest and not each.facts.active and each.health.state is State.READY
        ]
        shown = newest_first([each for each in children if each not in idle and each.ref not in seen])
        if owner.ref.type != refs.CRON_JOB:
            shown.sort(key=lambda each: (each is not newest, STATES.index(each.health.state)))
        for child in shown[:CHILDREN]:
            seen.add(child.ref)
            note = (
                ("new" if child is newest else "old")
                if child in revisions and len(revisions) - len(idle) > 1
                else ""
            )
            cause = self.live_scope.cause(child)
            text = (cause.predicate or cause.summary) if cause and len(cause.path) == 1 else ""
            counts = child.health.reason if child.ref.type in refs.LONG_RUNNING else ""
            yield Branch(depth, self._relation(child)._replace(note=note), text or counts)
            yield from self._branches(child, depth + 1, seen)
        if (more := total - len(idle) - len(shown[:CHILDREN])) > 0 and len(shown) >= CHILDREN:
            yield Branch(depth, None, f"and {more:,} more")
        if idle:
            yield Branch(depth, None, f"{counted(len(idle), 'earlier ReplicaSet')} with no Pods")

    def _used(self, ref: Ref, optional: bool) -> list[Relation]:
        index = self.live_scope.cluster.judgements
        if judgement := self._seen(ref):
            owners = (each for each in index.graph.ancestors(ref) if self.live_scope.sees(each.ref))
            makers = islice(owners, 1) if ref.type == refs.CONFIG_MAP else ()
            return [self._relation(each) for each in (*makers, judgement)]
        missing = self.live_scope.sees(ref) and index.source.knows(ref.type, ref.namespace)
        note = ("absent, optional" if optional else "missing") if missing else ""
        return [Relation(ref, None, note=note, is_missing=missing and not optional)]

    def _topmost(self, members: Members, targets: Iterable[Ref]) -> list[Relation]:
        """The topmost owners, so that a workload replaces its revisions and Pods."""
        nodes: Iterable[Node] = (
            node
            for target in targets
            for group in members.get(target, {}).values()
            for node in islice(group, NEIGHBOURS + 1)
            if self.live_scope.sees(node.judgement.ref)
        )
        tops = {
            node.judgement.ref: node.judgement
            for node in nodes
            if not (
                (owner := node.judgement.facts.controller)
                and owner.type in refs.TEMPLATES
                and self._seen(owner)
            )
        }
        return [self._relation(tops[ref]) for ref in sorted(tops)]

    def _seen(self, ref: Ref) -> Judgement | None:
        return self.live_scope.cluster.judgements.graph.judgement(ref) if self.live_scope.sees(ref) else None

    def _relation(self, judgement: Judgement) -> Relation:
        state = judgement.health.state
        return Relation(
            judgement.ref, self.live_scope.link(judgement.ref), None if state is State.UNKNOWN else state
        )

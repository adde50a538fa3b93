"""Objects, the links between them and the latest judgement of each.

A change marks in `dirty` whatever may follow from it. The objects that lead to one target are kept in groups
of equal `group_key`, so judging an owner costs the same for one Pod as for a thousand.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import NamedTuple, TypeVar

from dashboard.judge import references
from dashboard.judge.model import NODE_COMING, Group, Judgement
from dashboard.judge.references import Use
from dashboard.resources import refs
from dashboard.resources.objects import Resource, shared, shared_labels, text
from dashboard.resources.refs import GroupKind, Ref
from dashboard.resources.selectors import Selector

T = TypeVar("T", bound=Hashable)
_Label = tuple[str, str, str]
"""A namespace, a key and a value."""


@dataclass(slots=True, eq=False)
class Node:
    judgement: Judgement
    owners: tuple[str, ...]
    uses: tuple[Use, ...]
    labels: Mapping[str, str] | None
    """Those of its Pods, for a Pod or a workload."""
    selected_by: tuple[Ref, ...] = ()
    asked_events: bool = False
    asked_others: bool = False
    expires: datetime | None = None

    @property
    def targets(self) -> Iterable[Ref]:
        return dict.fromkeys(use.target for use in self.uses)


class Dependent(NamedTuple):
    """A group of objects that refer to another, and how one of them does."""

    sample: Judgement
    size: int
    uses: tuple[Use, ...]


class Deleted(NamedTuple):
    last: Judgement
    time: datetime


class Members(dict[Hashable, dict[Hashable, dict[Node, None]]]):
    """For each target, the nodes that lead to it, by their `group_key`."""

    def add(self, target: Hashable, group_key: Hashable, node: Node) -> None:
        self.setdefault(target, {}).setdefault(group_key, {})[node] = None

    def discard(self, target: Hashable, group_key: Hashable, node: Node) -> None:
        groups = self[target]
        del groups[group_key][node]
        if not groups[group_key]:
            del groups[group_key]
        if not groups:
            del self[target]

    def samples(self, target: Hashable) -> list[tuple[Node, int]]:
        return [(next(iter(nodes)), len(nodes)) for nodes in self.get(target, {}).values()]

    def groups(self, target: Hashable) -> list[Group]:
        return [Group(node.judgement, size) for node, size in self.samples(target)]

    def nodes(self, target: Hashable) -> Iterator[Node]:
        return (node for nodes in self.get(target, {}).values() for node in nodes)


class Graph:
    def __init__(self) -> None:
        self.nodes: dict[Ref, Node] = {}
        self.by_uid: dict[str, Node] = {}
        self.dirty: dict[Ref, None] = {}
        self.deleted: dict[Ref, Deleted] = {}
        """Objects that are gone, for as long as something still refers to them."""
        self.unjudged: dict[str, dict[Ref, Mapping[str, str]]] = {}
        """By namespace, Pods and workloads of which only their Pods' labels are known."""
        self.tops: dict[str, dict[Node, None]] = {}
        """By namespace, the objects that have a `written`."""
        self.awaiting_node: dict[Node, None] = {}
        """The Pods for which an autoscaler has promised a node."""
        self.reporting: set[GroupKind] = set()
        """The kinds of which an object has been seen with a status."""
        self.by_owner, self.by_use, self.by_selector = Members(), Members(), Members()
        self._labelled: dict[str, dict[Node, None]] = {}
        self._by_label: dict[_Label, set[Node]] = {}
        self._selectors: dict[Ref, Selector] = {}
        self._selecting: dict[_Label, set[Ref]] = {}

    def judgement(self, ref: Ref) -> Judgement | None:
        return node.judgement if (node := self.nodes.get(ref)) else None

    def owned(self, owner: Resource) -> list[Group]:
        # An owner reference cannot cross namespaces.
        groups = self.by_owner.groups(owner.uid)
        return [group for group in groups if owner.namespace in ("", group.sample.ref.namespace)]

    def dependents(self, ref: Ref) -> list[Dependent]:
        """What names the object in its spec, whether or not the object exists."""
        return [
            Dependent(node.judgement, size, tuple(use for use in node.uses if use.target == ref))
            for node, size in self.by_use.samples(ref)
        ]

    def labelled(self, namespace: str) -> Iterable[tuple[Ref, Mapping[str, str]]]:
        """The Pods and workloads there, each with its Pods' labels."""
        judged = ((node.judgement.ref, node.labels or {}) for node in self._labelled.get(namespace, ()))
        return chain(self.unjudged.get(namespace, {}).items(), judged)

    def ancestors(self, ref: Ref) -> Iterator[Judgement]:
        """Its owners and theirs, each once."""
        return (
            each
            for each in self.above(self.nodes[ref].owners if ref in self.nodes else ())
            if each.ref != ref
        )

    def above(self, owners: Iterable[str]) -> Iterator[Judgement]:
        """The objects with those uids, and then their owners."""
        waiting = list(dict.fromkeys(owners))
        for uid in waiting:
            if owner := self.by_uid.get(uid):
                waiting += (each for each in owner.owners if each not in waiting)
                yield owner.judgement

    def select(self, resource: Resource) -> None:
        """Links an object to what it selects. That comes before `put`, since its judgement depends on it."""
        self._select(Ref.of(resource), references.selector(resource))

    def put(self, resource: Resource, uses: tuple[Use, ...], judgement: Judgement) -> Node:
        ref, node = judgement.ref, self.nodes.get(judgement.ref)
        owners = tuple(dict.fromkeys(filter(None, (text(each.get("uid")) for each in resource.owners))))
        labels = shared_labels(refs.pod_labels(resource)) if ref.type in refs.TEMPLATES else None
        if node and (node.owners, node.uses, node.labels) == (owners, uses, labels):
            self.update(node, judgement)
        else:
            old, node = node, Node(judgement, shared(owners), shared(uses), labels)
            if old:
                self._detach(old)
            self._attach(node)
            self._forget_unused(old)
            self._dirty_services(resource.uid)
        self.deleted.pop(ref, None)
        if resource.status:
            self.reporting.add(ref.type)
        self._dirty_dependents(ref)
        return node

    def update(self, node: Node, new: Judgement) -> None:
        """Takes a new judgement of an unchanged object."""
        if new == (old := node.judgement):
            return
        node.judgement = new
        self._regroup(node, old, new)
        if new.ref.type in (refs.SERVICE, refs.CLAIM, *refs.LONG_RUNNING):
            self._dirty_dependents(new.ref)
        if new.health.state is not old.health.state:
            self._dirty_services(new.uid)

    def remove(self, ref: Ref, time: datetime) -> Node | None:
        self._select(ref, None)
        if node := self.nodes.get(ref):
            self._detach(node)
            self._forget_unused(node)
            if ref in self.by_use:
                self.deleted[ref] = Deleted(node.judgement, time)
            self._dirty_dependents(ref)
        return node

    def _attach(self, node: Node) -> None:
        ref = node.judgement.ref
        self.nodes[ref] = node
        if node.judgement.uid:
            self.by_uid[node.judgement.uid] = node
        if node.labels is not None:
            self._labelled.setdefault(ref.namespace, {})[node] = None
            labels = _labels(ref.namespace, node.labels)
            for label in labels:
                self._by_label.setdefault(label, set()).add(node)
            anchors = (*labels, (ref.namespace, "", ""))
            candidates = {each for label in anchors for each in self._selecting.get(label, ())}
            node.selected_by = shared(
                tuple(sorted(each for each in candidates if self._selectors[each].matches(node.labels)))
            )
        self._regroup(node, None, node.judgement)

    def _detach(self, node: Node) -> None:
        ref = node.judgement.ref
        del self.nodes[ref]
        self.by_uid.pop(node.judgement.uid, None)
        self._regroup(node, node.judgement, None)
        if node.labels is not None:
            del self._labelled[ref.namespace][node]
            if not self._labelled[ref.namespace]:
                del self._labelled[ref.namespace]
            for label in _labels(ref.namespace, node.labels):
                _discard(self._by_label, label, node)

    def _forget_unused(self, node: Node | None) -> None:
        for target in node.targets if node and self.deleted else ():
            if target not in self.by_use:
                self.deleted.pop(target, None)

    def _regroup(self, node: Node, old: Judgement | None, new: Judgement | None) -> None:
        """Moves a node between groups, and marks what it leads to."""
        before, after = (each.group_key if each else None for each in (old, new))
        if before != after:
            for members, targets in [
                (self.by_owner, node.owners),
                (self.by_use, node.targets),
                (self.by_selector, node.selected_by),
            ]:
                for target in targets:
                    if old:
                        members.discard(target, before, node)
                    if new:
                        members.add(target, after, node)
        namespace = node.judgement.ref.namespace
        if new and new.written:
            self.tops.setdefault(namespace, {})[node] = None
        elif old and old.written:
            del self.tops[namespace][node]
            if not self.tops[namespace]:
                del self.tops[namespace]
        self.awaiting_node.pop(node, None)
        if (
            new
            and new.cause
            and new.cause.code == NODE_COMING
            and new.cause.quotes
            and len(new.cause.path) == 1
        ):
            self.awaiting_node[node] = None
        self.dirty |= {owner.judgement.ref: None for uid in node.owners if (owner := self.by_uid.get(uid))}
        self.dirty |= dict.fromkeys(node.selected_by)
        for judgement in filter(None, (old, new)):
            self.dirty |= dict.fromkeys(
                (*judgement.facts.reads, *(each.target for each in judgement.facts.stale))
            )
        if node.judgement.ref.type in (*refs.LONG_RUNNING, refs.CRON_JOB):
            # A ConfigMap whose readers are behind follows their rollout.
            self.dirty |= {
                ref: None for ref in node.targets if (used := self.nodes.get(ref)) and used.asked_others
            }

    def _dirty_dependents(self, ref: Ref) -> None:
        self.dirty |= {node.judgement.ref: None for node in self.by_use.nodes(ref) if node.asked_others}

    def _dirty_services(self, owner: str) -> None:
        """A Service that selects nothing is judged by the health of its owner."""
        owned = self.by_owner.groups(owner)
        self.dirty |= {each.ref: None for each, _ in owned if each.ref.type == refs.SERVICE}

    def _select(self, ref: Ref, selector: Selector | None) -> None:
        if (before := self._selectors.get(ref)) == selector:
            return
        if before is not None:
            _discard(self._selecting, _anchor(ref, self._selectors.pop(ref)), ref)
            for node in self.by_selector.nodes(ref):
                node.selected_by = tuple(each for each in node.selected_by if each != ref)
            self.by_selector.pop(ref, None)
        if selector is not None:
            anchor, self._selectors[ref] = _anchor(ref, selector), selector
            self._selecting.setdefault(anchor, set()).add(ref)
            for node in (
                self._by_label.get(anchor, ()) if anchor[1] else self._labelled.get(ref.namespace, ())
            ):
                if selector.matches(node.labels or {}):
                    node.selected_by = shared((*node.selected_by, ref))
                    self.by_selector.add(ref, node.judgement.group_key, node)


def _labels(namespace: str, labels: Mapping[str, str]) -> list[_Label]:
    return [(namespace, key, value) for key, value in labels.items()]


def _anchor(ref: Ref, selector: Selector) -> _Label:
    """One label that whatever it selects must have, or an empty one."""
    required = [
        (each.key, min(each.values))
        for each in selector.requirements
        if each.operator == "in" and len(each.values) == 1
    ]
    return ref.namespace, *min(required, default=("", ""))


def _discard(index: dict[_Label, set[T]], label: _Label, member: T) -> None:
    index[label].discard(member)
    if not index[label]:
        del index[label]

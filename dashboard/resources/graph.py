"""Objects, the links between them and their judgements, kept in step as any one changes.

Invariant: an object whose judgement may be out of date is in `dirty`, or has an alarm. What leads to one
object is grouped by likeness, so judging an owner costs the same for one Pod as for a thousand.
"""

import heapq
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from dashboard.resources import links
from dashboard.resources.causes.model import Group, Summary
from dashboard.resources.causes.surroundings import Surroundings
from dashboard.resources.judging import Judgement, judge
from dashboard.resources.links import GroupKind, Ref
from dashboard.resources.objects import Resource, shared, shared_labels, text
from dashboard.resources.selectors import Selector

T = TypeVar("T", bound=Hashable)
_Label = tuple[str, str, str]
"""A namespace, a key and a value."""


@dataclass(slots=True, eq=False)
class Node:
    summary: Summary
    owners: tuple[str, ...] = ()
    uses: tuple[Ref, ...] = ()
    labels: Mapping[str, str] | None = None
    """Those of its Pods, for a Pod or a workload."""
    selected_by: tuple[Ref, ...] = ()
    asked_events: bool = False
    asked_others: bool = False
    expires: datetime | None = None


class Members(dict[Hashable, dict[Hashable, dict[Node, None]]]):
    """For each target, the nodes that lead to it, by their likeness."""

    def add(self, target: Hashable, likeness: Hashable, node: Node) -> None:
        self.setdefault(target, {}).setdefault(likeness, {})[node] = None

    def discard(self, target: Hashable, likeness: Hashable, node: Node) -> None:
        groups = self[target]
        del groups[likeness][node]
        if not groups[likeness]:
            del groups[likeness]
        if not groups:
            del self[target]

    def groups(self, target: Hashable) -> list[Group]:
        return [Group(next(iter(nodes)).summary, len(nodes)) for nodes in self.get(target, {}).values()]

    def nodes(self, target: Hashable) -> Iterator[Node]:
        return (node for nodes in self.get(target, {}).values() for node in nodes)


class Graph(Surroundings):
    """A subclass says what it `knows`, and holds the objects that `read` returns."""

    def __init__(self) -> None:
        self.nodes: dict[Ref, Node] = {}
        self.by_uid: dict[str, Node] = {}
        self.dirty: dict[Ref, None] = {}
        self.by_owner, self.by_use, self.by_selector = Members(), Members(), Members()
        self._labelled: dict[str, dict[Node, None]] = {}
        self._by_label: dict[_Label, set[Node]] = {}
        self._selectors: dict[Ref, Selector] = {}
        self._selecting: dict[_Label, set[Ref]] = {}
        self._alarms: list[tuple[datetime, Ref]] = []

    def summary(self, ref: Ref) -> Summary | None:
        return node.summary if (node := self.nodes.get(ref)) else None

    def owned(self, resource: Resource) -> list[Group]:
        # An owner reference cannot cross namespaces.
        groups = self.by_owner.groups(resource.uid)
        return [group for group in groups if resource.namespace in ("", group.sample.ref.namespace)]

    def selected(self, resource: Resource) -> list[Group]:
        return self.by_selector.groups(Ref.of(resource))

    def users(self, resource: Resource) -> list[Group]:
        return self.by_use.groups(Ref.of(resource))

    def labelled(self, namespace: str) -> Iterable[tuple[Ref, Mapping[str, str]]]:
        return ((node.summary.ref, node.labels or {}) for node in self._labelled.get(namespace, ()))

    def put(self, resource: Resource) -> Judgement:
        """Takes an object that is new or has changed."""
        ref = Ref.of(resource)
        if (node := self.nodes.get(ref)) and node.summary.uid != resource.uid:
            self.remove(ref)
            node = None
        self._select(ref, links.selector(resource))
        judgement = judge(resource, self)
        owners = tuple(dict.fromkeys(filter(None, (text(each.get("uid")) for each in resource.owners))))
        uses = tuple(dict.fromkeys(use.target for use in links.uses(resource)))
        labels = shared_labels(links.pod_labels(resource)) if ref.type in links.TEMPLATES else None
        if node is None or (node.owners, node.uses, node.labels) != (owners, uses, labels):
            self.remove(ref, keep_selector=True)
            node = self.nodes[ref] = Node(judgement.summary, shared(owners), shared(uses), labels)
            self._attach(node)
            self._dirty_services(resource.uid)
        self._store(node, judgement)
        self._dirty_users(ref)
        return judgement

    def remove(self, ref: Ref, keep_selector: bool = False) -> None:
        if not keep_selector:
            self._select(ref, None)
        if (node := self.nodes.pop(ref, None)) is None:
            return
        self.by_uid.pop(node.summary.uid, None)
        self._regroup(node, node.summary, None)
        if node.labels is not None:
            del self._labelled[ref.namespace][node]
            if not self._labelled[ref.namespace]:
                del self._labelled[ref.namespace]
            for label in _labels(ref.namespace, node.labels):
                _discard(self._by_label, label, node)
        self._dirty_users(ref)

    def judge_dirty(self) -> Iterator[Judgement]:
        """Judges the dirty objects again, which may make others dirty."""
        batch, self.dirty = self.dirty, {}
        for ref in batch:
            if (node := self.nodes.get(ref)) and (resource := self.load(ref)):
                self.dirty.pop(ref, None)
                judgement = judge(resource, self)
                self._store(node, judgement)
                yield judgement

    def moved(self, old: Summary | None, new: Summary | None) -> None:
        """Called when a summary has come, changed or gone."""

    def load(self, ref: Ref) -> Resource | None:
        """An object of the graph. Unlike `read`, this is no question that a rule asks."""
        raise NotImplementedError

    def read(self, ref: Ref) -> Resource | None:
        return self.load(ref)

    def events_changed(self, uid: str) -> None:
        if (node := self.by_uid.get(uid)) and node.asked_events:
            self.dirty[node.summary.ref] = None

    def learnt(self, kind: GroupKind) -> None:
        """A kind has come to be known."""
        self.dirty |= {ref: None for ref, node in self.nodes.items() if kind in node.summary.unseen}

    def ring_alarms(self) -> None:
        now = self.now()
        while self._alarms and self._alarms[0][0] <= now:
            time, ref = heapq.heappop(self._alarms)
            if (node := self.nodes.get(ref)) and node.expires == time:
                self.dirty[ref], node.expires = None, None

    def ancestors(self, ref: Ref) -> Iterator[Summary]:
        """Its owners and theirs, each once."""
        seen, waiting = {ref}, [self.nodes[ref]] if ref in self.nodes else []
        while waiting:
            for uid in waiting.pop().owners:
                if (owner := self.by_uid.get(uid)) and owner.summary.ref not in seen:
                    seen.add(owner.summary.ref)
                    waiting.append(owner)
                    yield owner.summary

    def _attach(self, node: Node) -> None:
        ref = node.summary.ref
        if node.summary.uid:
            self.by_uid[node.summary.uid] = node
        if node.labels is not None:
            self._labelled.setdefault(ref.namespace, {})[node] = None
            labels = _labels(ref.namespace, node.labels)
            for label in labels:
                self._by_label.setdefault(label, set()).add(node)
            candidates = {
                each
                for label in (*labels, (ref.namespace, "", ""))
                for each in self._selecting.get(label, ())
            }
            node.selected_by = shared(
                tuple(sorted(each for each in candidates if self._selectors[each].matches(node.labels)))
            )
        self._regroup(node, None, node.summary)

    def _store(self, node: Node, judgement: Judgement) -> None:
        case, old, new = judgement.case, node.summary, judgement.summary
        node.asked_events, node.asked_others = case.asked_events, case.asked_others
        if case.expires and case.expires != node.expires:
            heapq.heappush(self._alarms, (case.expires, new.ref))
        node.expires = case.expires
        if new == old:
            judgement.summary = old
            return
        node.summary = new
        self._regroup(node, old, new)
        if new.ref.type in (links.SERVICE, links.CLAIM):
            self._dirty_users(new.ref)
        if new.health.state is not old.health.state:
            self._dirty_services(new.uid)

    def _regroup(self, node: Node, old: Summary | None, new: Summary | None) -> None:
        """Moves a node between groups, and marks what it leads to."""
        before, after = (each.likeness if each else None for each in (old, new))
        if before != after:
            for members, targets in [
                (self.by_owner, node.owners),
                (self.by_use, node.uses),
                (self.by_selector, node.selected_by),
            ]:
                for target in targets:
                    if old:
                        members.discard(target, before, node)
                    if new:
                        members.add(target, after, node)
        self.moved(old, new)
        self.dirty |= {owner.summary.ref: None for uid in node.owners if (owner := self.by_uid.get(uid))}
        self.dirty |= dict.fromkeys(node.selected_by)
        for summary in filter(None, (old, new)):
            self.dirty |= dict.fromkeys(summary.traits.reads)
        if node.summary.ref.type in links.LONG_RUNNING:
            # A ConfigMap whose readers are behind follows their rollout.
            self.dirty |= {
                ref: None for ref in node.uses if (used := self.nodes.get(ref)) and used.asked_others
            }

    def _dirty_users(self, ref: Ref) -> None:
        self.dirty |= {node.summary.ref: None for node in self.by_use.nodes(ref) if node.asked_others}

    def _dirty_services(self, owner: str) -> None:
        """One that selects nothing is judged by the health of its owner."""
        owned = self.by_owner.groups(owner)
        self.dirty |= {each.ref: None for each, _ in owned if each.ref.type == links.SERVICE}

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
                    self.by_selector.add(ref, node.summary.likeness, node)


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

"""Takes objects as they come and go, and keeps the judgement of each current.

Invariant: an object whose judgement may be out of date is in `graph.dirty`, or has an alarm.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from dashboard.judge import effects, findings, rules
from dashboard.judge.context import RuleContext, Settings
from dashboard.judge.findings.patterns import WritePatterns
from dashboard.judge.findings.writes import Write
from dashboard.judge.graph import Graph, Node
from dashboard.judge.ledger import Report
from dashboard.judge.model import Diagnosis, Judgement, warnings_first
from dashboard.judge.source import Source
from dashboard.resources.objects import Resource, shared
from dashboard.resources.refs import TEMPLATES, GroupKind, Ref

Clock = Callable[[], datetime]

_SNOOZE = timedelta(seconds=2)


class Engine:
    def __init__(self, source: Source, clock: Clock, settings: Settings = Settings()) -> None:  # noqa: B008
        self.source = source
        self.clock = clock
        self.settings = settings
        self.graph = Graph()
        self.patterns = WritePatterns()
        self.is_following = False
        """Set once the first state of the cluster has been judged. What comes then is seen as it happens."""
        self.earlier: Mapping[str, Judgement] = {}
        """By uid, what another engine said before, for a caller that judges afresh each time."""
        self.on_move: Callable[[Judgement | None, Judgement | None], object] = lambda old, new: None
        """Called when a judgement has come, changed or gone."""
        self._alarms: list[tuple[datetime, Ref]] = []

    def put(self, resource: Resource) -> Judgement:
        """Takes an object that is new or has changed. What depends on it follows in `judge_dirty`."""
        ref = Ref.of(resource)
        if (node := self.graph.nodes.get(ref)) and node.judgement.uid != resource.uid:
            self.remove(ref)
            node = None
        self.graph.select(resource)
        old, (context, judgement) = node.judgement if node else None, self._judge(resource)
        return self._keep(self.graph.put(resource, context.uses, _abridged(judgement)), context, old)

    def remove(self, ref: Ref) -> None:
        if node := self.graph.remove(ref, self.clock()):
            self.patterns.forget(node.judgement.uid)
            self.on_move(node.judgement, None)

    def events_changed(self, uid: str) -> None:
        if (node := self.graph.by_uid.get(uid)) and node.asked_events:
            self.graph.dirty[node.judgement.ref] = None

    def add_writes(self, uid: str, writes: Sequence[Write], earlier: bool = False) -> None:
        """`earlier` is for writes from before this engine started."""
        if (node := self.graph.by_uid.get(uid)) is None:
            return
        if earlier:
            self.patterns.recall(uid, writes)
        for write in () if earlier else writes:
            self.patterns.add(uid, write)
        if self.patterns.current(uid, self.clock()):
            self.graph.dirty[node.judgement.ref] = None

    def kind_listed(self, kind: GroupKind) -> None:
        """The source has come to know a kind."""
        self.graph.dirty |= {
            ref: None for ref, node in self.graph.nodes.items() if kind in node.judgement.unseen
        }

    @property
    def next_alarm(self) -> datetime | None:
        """No judgement changes by time alone before this."""
        return min(filter(None, (node.expires for node in self.graph.nodes.values())), default=None)

    def ring_alarms(self) -> None:
        now = self.clock()
        while self._alarms and self._alarms[0][0] <= now:
            time, ref = heapq.heappop(self._alarms)
            if (node := self.graph.nodes.get(ref)) is None or node.expires != time:
                continue
            if self.source.is_current(ref):
                self.graph.dirty[ref], node.expires = None, None
            else:
                # While the watch is down, keep the judgement: the object may have recovered.
                self._set_alarm(node, now + _SNOOZE)

    def judge_dirty(self) -> Iterator[Judgement]:
        """Judges the dirty objects again, which may make others dirty."""
        batch, self.graph.dirty = self.graph.dirty, {}
        for ref in batch:
            if (node := self.graph.nodes.get(ref)) and (resource := self.source.read(ref)):
                self.graph.dirty.pop(ref, None)
                old, (context, judgement) = node.judgement, self._judge(resource)
                self.graph.update(node, _abridged(judgement))
                yield self._keep(node, context, old)

    def settle(self, afresh: bool = False) -> None:
        """Judges until no judgement changes another."""
        self.ring_alarms()
        if afresh:
            self.graph.dirty = dict.fromkeys(self.graph.nodes)
            self.settle()
            # Patience depends on owners and neighbours, which wake nothing and have only now been judged.
            self.graph.dirty = {ref: None for ref, node in self.graph.nodes.items() if node.judgement.cause}
        # Objects that own each other might never stop.
        for _ in range(2 * len(self.graph.nodes)):
            if not list(self.judge_dirty()):
                return

    def report(self, judgement: Judgement) -> Report:
        """For a ledger. Each premise then names its object."""
        charges = (replace(each, path=(judgement.ref,)) for each in judgement.findings if each.premises)
        cause = judgement.cause and self._with_owners(judgement.cause)
        return Report(
            judgement.ref, judgement.verdict, cause, tuple(map(self._with_owners, map(_as_cause, charges)))
        )

    def _with_owners(self, diagnosis: Diagnosis) -> Diagnosis:
        """A change to an owner is one to whatever the owner makes."""
        premises = []
        for each in diagnosis.premises:
            for ref in diagnosis.path if each.ref is None else [each.ref]:
                premises.append(each._replace(ref=ref))
                for owner in self.graph.ancestors(ref):
                    is_alike = owner.ref.type in TEMPLATES or each.effect in (
                        effects.REPLICAS,
                        effects.RESTART,
                    )
                    premises.append(
                        each._replace(ref=owner.ref, effect=each.effect if is_alike else effects.TEMPLATE)
                    )
        return replace(diagnosis, premises=tuple(dict.fromkeys(premises)))

    def explain(self, resource: Resource, more: Iterable[Diagnosis] = ()) -> Judgement:
        """The object's judgement with its findings in full, and with those that mark no object in a list."""
        node = self.graph.by_uid.get(resource.uid) if self.is_following else None
        is_plain = node and not node.judgement.findings and node.judgement.ref not in self.graph.dirty
        full = node.judgement if node and is_plain else self._judge(resource)[1]
        found = warnings_first((*full.findings, *findings.of_manager(resource), *more))
        return replace(node.judgement if node else full, findings=found)

    def _judge(self, resource: Resource) -> tuple[RuleContext, Judgement]:
        node = self.graph.by_uid.get(resource.uid) if self.is_following else None
        previous = node.judgement if node else self.earlier.get(resource.uid)
        context = RuleContext(resource, self.source, self.graph, self.settings, self.clock(), previous)
        return context, rules.judge(context, self.patterns, self.is_following)

    def _keep(self, node: Node, context: RuleContext, old: Judgement | None) -> Judgement:
        node.asked_events, node.asked_others = context.asked_events, context.asked_others
        self._set_alarm(node, context.expires)
        # The words of a finding may have changed while its title stayed.
        if node.judgement is not old or node.judgement.findings:
            self.on_move(old, node.judgement)
        return node.judgement

    def _set_alarm(self, node: Node, time: datetime | None) -> None:
        if time and time != node.expires:
            heapq.heappush(self._alarms, (time, node.judgement.ref))
        node.expires = time


def _as_cause(finding: Diagnosis) -> Diagnosis:
    return replace(finding, summary=finding.evidence, evidence=finding.explanation)


def _abridged(judgement: Judgement) -> Judgement:
    """Every object of a kind may have the same finding, so only titles are kept. `explain` has the words."""
    if not judgement.findings:
        return judgement
    titles = (
        each if each.premises else Diagnosis(each.code, each.summary, severity=each.severity)
        for each in judgement.findings
    )
    return replace(judgement, findings=shared(tuple(titles)))

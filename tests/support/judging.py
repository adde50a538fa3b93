"""The engine on objects in memory, with a clock that the test moves."""

from datetime import UTC, datetime, timedelta

from dashboard.judge.context import Settings
from dashboard.judge.engine import Engine
from dashboard.judge.memory import MemorySource
from dashboard.resources.objects import format_time
from dashboard.resources.refs import Ref

START = datetime(2030, 1, 1, tzinfo=UTC)


def at(seconds):
    return format_time(START + timedelta(seconds=seconds))


class Told(MemorySource):
    """Its Events are about every object, and it cannot see the kinds in `blind`."""

    def __init__(self, whole=True, events=None, blind=(), kinds=None):
        super().__init__(whole, kinds or {})
        self.happened, self.blind, self.asked_events = events, blind, False

    def knows(self, kind, namespace):
        return kind not in self.blind and super().knows(kind, namespace)

    def events(self, resource):
        self.asked_events = True
        return self.happened


def judge(resource, source=None, **settings):
    """One object, with nothing around it."""
    return Engine(source or Told(whole=False), lambda: START, Settings(**settings)).explain(resource)


class World:
    def __init__(self, *resources, seconds=1000, source=None, following=False):
        self.seconds, self.source = seconds, source or Told()
        self.engine = Engine(self.source, lambda: START + timedelta(seconds=self.seconds))
        self.engine.is_following = following
        self.graph, self.resources = self.engine.graph, self.source.resources
        self.apply(*resources)

    def apply(self, *resources):
        for each in resources:
            self.source.put(each)
            self.engine.put(each)
        return self.settle()

    def delete(self, resource):
        self.source.remove(Ref.of(resource))
        self.engine.remove(Ref.of(resource))
        return self.settle()

    def after(self, seconds):
        self.seconds = seconds
        return self.settle()

    def settle(self):
        self.engine.ring_alarms()
        for _ in range(100):
            if not list(self.engine.judge_dirty()):
                return self
        raise AssertionError("the judgements never settle")

    def of(self, name):
        return next(node.judgement for ref, node in self.graph.nodes.items() if ref.name == name)

    def says(self, name):
        return self.of(name).verdict, self.of(name).cause and self.of(name).cause.summary

    def findings(self, name):
        """The evidence of each, but for that on who manages the object."""
        found = self.engine.explain(self.resources[self.of(name).ref]).findings
        return [each.evidence for each in found if each.code != "managed-elsewhere"]

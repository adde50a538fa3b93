"""What the engine may ask about a cluster. One contract test runs on every source."""

from abc import ABC, abstractmethod
from enum import Enum, auto
from typing import NamedTuple

from dashboard.judge.configdata import DataVersion
from dashboard.judge.findings.kinds import KindFacts
from dashboard.resources.events import Event
from dashboard.resources.objects import Resource
from dashboard.resources.refs import GroupKind, Ref


class Link(Enum):
    """What a rule can ask the graph for."""

    ITSELF = auto()
    OWNED = auto()
    SELECTED = auto()
    DEPENDENTS = auto()
    NEIGHBOURS = auto()
    """The workloads of a namespace that were written lately."""
    SIBLINGS = auto()
    """Other objects of its kind."""
    LABELLED = auto()
    """The Pods and workloads of a namespace."""


class Question(NamedTuple):
    link: Link
    ref: Ref


class Source(ABC):
    """No answer has a default, and None always means "cannot tell"."""

    @abstractmethod
    def knows(self, kind: GroupKind, namespace: str) -> bool:
        """Whether it has every object of a kind there, so that one which it lacks does not exist."""

    @abstractmethod
    def read(self, ref: Ref) -> Resource | None:
        """None proves that the object is absent only if the source `knows` its kind."""

    @abstractmethod
    def events(self, resource: Resource) -> list[Event] | None:
        """The object's latest Events, newest first."""

    @abstractmethod
    def versions(self, ref: Ref) -> list[DataVersion] | None:
        """What the data of a ConfigMap or a Secret has been, oldest first. Empty if it does not exist."""

    @abstractmethod
    def describe(self, resource: Resource) -> KindFacts | None:
        """What discovery and the schema say of the object's kind."""

    @abstractmethod
    def lease(self, resource: Resource) -> str | None:
        """A sentence about the Lease of the object's controller."""

    @abstractmethod
    def is_current(self, ref: Ref) -> bool:
        """False while news of the object may be missing. Time then decides nothing about it."""

    @abstractmethod
    def look_for(self, question: Question) -> None:
        """Hears what a rule asks the graph, so that a source which reads on demand can fetch the answer."""

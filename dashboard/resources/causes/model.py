"""Verdicts, causes, and what one object's judgement tells the objects around it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from dashboard.resources.findings import Finding
from dashboard.resources.health import Health
from dashboard.resources.links import POD, GroupKind, Ref


class Verdict(StrEnum):
    """Whether the latest change took effect. The gravest comes first."""

    FAILED = "failed"
    HELD = "held"
    WAITING = "waiting"
    UNVERIFIED = "unverified"
    EFFECTIVE = "effective"
    SUPERSEDED = "superseded"

    @property
    def label(self) -> str:
        return _LABELS[self]

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {verdict: rank for rank, verdict in enumerate(Verdict)}
_LABELS = dict(
    zip(Verdict, ("Failed", "Needs action", "Waiting", "Stored", "Took effect", "Superseded"), strict=True)
)


class Run(NamedTuple):
    """A container's run whose log tells more."""

    pod: Ref
    container: str
    ended: str


@dataclass(frozen=True, slots=True)
class Cause:
    code: str
    summary: str
    path: tuple[Ref, ...]
    """From the judged object to the one that holds the evidence."""
    verdict: Verdict = Verdict.WAITING
    evidence: str = ""
    """The cluster's own words."""
    next_step: str = ""
    command: str = ""
    since: datetime | None = None
    quotes: tuple[Ref, ...] = ()
    """What it tells of, besides its path. A namespace's Events, or objects of a kind, have no name."""
    predicate: str = ""
    """For a Pod's trouble, the sentence without its subject, so that an owner can count."""
    count: int = 1
    run: Run | None = None
    serving: str = ""
    """The sentence of the summary that says what serves now. History drops it once it stops following."""

    @property
    def sources(self) -> tuple[Ref, ...]:
        """What someone must be allowed to read, besides the judged object."""
        return *self.path[1:], *self.quotes

    def via(self, ref: Ref, **changes: Any) -> "Cause":
        """The same cause, as that of an object which leads to it."""
        return replace(self, path=(ref, *self.path), **changes)


class Stale(NamedTuple):
    """Containers that read a ConfigMap before it changed."""

    config_map: Ref
    keys: tuple[str, ...]
    changed: datetime
    certain: bool
    pods: int = 1
    lost: bool = False
    """They cannot start again: those keys are gone or, without any, the ConfigMap is."""


class Note(NamedTuple):
    """A finding that tells of other objects."""

    finding: Finding
    sources: tuple[Ref, ...]


class Traits(NamedTuple):
    """What owners, Services and ConfigMaps need to know of a Pod or a workload."""

    controller: Ref | None = None
    revision: str = ""
    active: bool = True
    """False for a Pod that has ended or is being deleted, and a workload that wants no Pods."""
    serving: int = 0
    ports: frozenset[int | str] = frozenset()
    reads: frozenset[Ref] = frozenset()
    """The ConfigMaps that its running containers read when they started."""
    stale: tuple[Stale, ...] = ()
    recent: bool = False
    """A Pod that failed not long ago."""
    unheeded: bool = False
    """A Pod of which no scheduler or node has said anything."""


class Ruling(NamedTuple):
    """What a rule decides."""

    verdict: Verdict
    cause: Cause | None = None
    health: Health | None = None
    """In place of the object's own. It must tell nothing about another object."""
    traits: Traits = Traits()
    notes: tuple[Note, ...] = ()
    pending: tuple[Ref, ...] = ()
    """The path to a workload that is under way, with nothing wrong."""

    @classmethod
    def of(cls, cause: Cause, **rest: Any) -> "Ruling":
        return cls(cause.verdict, cause, **rest)


@dataclass(frozen=True, slots=True)
class Summary:
    """The part of a judgement that is kept for every object."""

    ref: Ref
    uid: str
    created: datetime | None
    health: Health
    verdict: Verdict
    cause: Cause | None
    traits: Traits
    notes: tuple[Note, ...]
    pending: tuple[Ref, ...]
    unseen: tuple[GroupKind, ...]
    """The kinds that would have told more."""

    @property
    def likeness(self) -> Hashable:
        """Equal for the Pods that differ in nothing but detail, so that a thousand cost as much as one."""
        if self.ref.type != POD:
            return self.ref
        return self.health.state, self.verdict, self.cause and self.cause.code, self.traits


class Group(NamedTuple):
    """Objects that are alike, and one of them."""

    sample: Summary
    size: int

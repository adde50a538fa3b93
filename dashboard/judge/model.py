"""What the judge says: verdicts, diagnoses and judgements."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from enum import IntEnum, StrEnum
from typing import Any, NamedTuple

from dashboard.resources.health import Health
from dashboard.resources.refs import POD, GroupKind, Ref

OWN_STATUS, NODE_COMING = "own-status", "node-coming"


class Verdict(StrEnum):
    """What came of a change. The gravest comes first."""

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


class Severity(StrEnum):
    WARNING = "warning"
    NOTE = "note"


class Blame(StrEnum):
    CHANGE = "change"
    EARLIER = "earlier"
    """Another change, or none that is known."""
    SURROUNDINGS = "surroundings"


class Weight(IntEnum):
    """How surely a change that made a premise true is the one at fault."""

    DIRECT = 0
    INDIRECT = 1
    """It is at fault if the direct change had worked before it, as when more replicas pass a quota."""
    RESTART = 2
    LAST_RESORT = 3
    """It is at fault only if no direct change is recent."""


class Premise(NamedTuple):
    """Something that a diagnosis rests on: an effect, from `judge.effects`, of a change to an object."""

    ref: Ref | None
    """None for any object on the path, or an owner of one. Without a kind, any in the namespace."""
    effect: str
    weight: Weight = Weight.DIRECT
    until: datetime | None = None
    """A later change cannot have had a part in it."""
    having: tuple[str, ...] = ()
    """Further effects that the same change must have."""
    may_guess: bool = True
    """Whether a change whose effects are not known counts."""


class Run(NamedTuple):
    """A container's run whose log tells more."""

    pod: Ref
    container: str
    ended: str


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """What is wrong, with its evidence and a next step.

    The diagnosis that decides a verdict is the judgement's cause. Any other is a finding.
    """

    code: str
    """For programs. Every other text is for people, and nothing branches on it."""
    summary: str
    path: tuple[Ref, ...] = ()
    """From the judged object to the one that holds the evidence."""
    verdict: Verdict = Verdict.WAITING
    severity: Severity = Severity.WARNING
    evidence: str = ""
    explanation: str = ""
    """Why that evidence matters."""
    next_step: str = ""
    command: str = ""
    since: datetime | None = None
    quotes: tuple[Ref, ...] = ()
    """What it tells of, besides its path. A namespace's Events, or all objects of a kind, have no name."""
    predicate: str = ""
    """For a Pod's trouble, the sentence without its subject, so that an owner can count its Pods."""
    count: int = 1
    run: Run | None = None
    serving: str = ""
    """The sentence of the summary that says what serves now. History drops it once it stops following."""
    blame: Blame = Blame.CHANGE
    change: int | None = None
    """The change at fault, once a ledger has found it."""
    premises: tuple[Premise, ...] = ()
    stands: bool = False
    """Its clock stands, since another part of the change may mend it."""
    is_named: bool = False
    """The summary names the object that it is about."""

    @classmethod
    def finding(
        cls,
        code: str,
        severity: Severity,
        summary: str,
        evidence: str,
        explanation: str,
        next_step: str,
        command: str = "",
        since: datetime | None = None,
        quotes: tuple[Ref, ...] = (),
    ) -> "Diagnosis":
        words = evidence, explanation, next_step, command
        return cls(code, summary, (), Verdict.WAITING, severity, *words, since, quotes)

    @property
    def sources(self) -> tuple[Ref, ...]:
        """What someone must be allowed to read, besides the judged object."""
        return *self.path[1:], *self.quotes

    @property
    def is_own(self) -> bool:
        """Whether it only repeats the reason of the object's health."""
        return self.code == OWN_STATUS and len(self.path) == 1

    def via(self, ref: Ref, **changes: Any) -> "Diagnosis":
        """The same cause, as that of an object which leads to it."""
        named: dict[str, Any] = {"is_named": False} if "summary" in changes else {}
        return replace(self, path=(ref, *self.path), **named | changes)

    def under(self, ref: Ref, **changes: Any) -> "Diagnosis":
        """Like `via`, with a summary that begins with the object that this cause belongs to."""
        return self.via(
            ref, summary=f"{self.path[0]}: {self.summary}", predicate="", is_named=True, **changes
        )


def warnings_first(findings: Iterable[Diagnosis]) -> tuple[Diagnosis, ...]:
    return tuple(sorted(findings, key=lambda finding: finding.severity is Severity.NOTE))


class Stale(NamedTuple):
    """Containers that read a ConfigMap or a Secret before it changed."""

    target: Ref
    keys: tuple[str, ...]
    changed: datetime
    certain: bool
    pods: int = 1
    lost: bool = False
    """They cannot start again: those keys are gone or, without any, the whole object is."""
    is_new: bool = False
    """Those keys were not there when they started."""
    is_likely: bool = False
    """The write to a Secret may have been to another key of its manager, which they do not read."""
    behind_since: datetime | None = None
    """An earlier write left them behind, and nothing tells whether the last has put their values back."""

    @property
    def standing(self) -> tuple[bool, bool, bool]:
        """Greater for what is graver or surer."""
        return self.lost, self.certain, self.behind_since is None


class WorkloadFacts(NamedTuple):
    """What owners, Services and ConfigMaps need to know of a Pod or a workload."""

    controller: Ref | None = None
    revision: str = ""
    active: bool = True
    """False for a Pod that has ended or is being deleted, and a workload that wants no Pods."""
    serving: int = 0
    ports: frozenset[int | str] = frozenset()
    reads: frozenset[Ref] = frozenset()
    """The ConfigMaps and Secrets that its running containers read when they started."""
    stale: tuple[Stale, ...] = ()
    recent: bool = False
    """A Pod that failed not long ago."""
    unclaimed: bool = False
    """A Pod of which no scheduler or node has said anything."""
    startup: int = 0
    """The seconds that its Pods needed to get ready, rounded up to ten. Zero if that is not known."""
    probed: frozenset[int | str] = frozenset()
    """The ports that a Pod is probed on."""


class RuleResult(NamedTuple):
    """What the rule for a kind decides."""

    verdict: Verdict
    cause: Diagnosis | None = None
    health: Health | None = None
    """In place of the object's own. It must tell nothing about another object."""
    facts: WorkloadFacts = WorkloadFacts()
    findings: tuple[Diagnosis, ...] = ()
    pending: tuple[Ref, ...] = ()
    """The path to a workload that is under way, with nothing wrong."""

    @classmethod
    def of(cls, cause: Diagnosis, **rest: Any) -> "RuleResult":
        return cls(cause.verdict, cause, **rest)


class Lag(NamedTuple):
    """A spec that status has not answered yet."""

    observed: int | None
    """The newest generation that status describes. None if nobody has written status."""
    since: datetime | None
    """None if the object does not tell, as in the output of `kubectl get`."""


@dataclass(frozen=True, slots=True)
class Judgement:
    """All that the judge says of one object. Pages, the terminal and history share it."""

    ref: Ref
    uid: str
    created: datetime | None
    health: Health
    """It quotes no Event and no other object."""
    verdict: Verdict
    cause: Diagnosis | None = None
    findings: tuple[Diagnosis, ...] = ()
    warning: str = ""
    """The Event's message that explains a failure of which status gives no reason."""
    facts: WorkloadFacts = WorkloadFacts()  # noqa: RUF009 (it is a tuple)
    pending: tuple[Ref, ...] = ()
    unseen: tuple[GroupKind, ...] = ()
    """The kinds that would have told more."""
    lag: Lag | None = None
    written: datetime | None = None
    """For a custom resource, or a workload or claim without an owner: when its spec was last written."""
    settled: datetime | None = None
    """When it ceased to wait."""

    @property
    def reason(self) -> str:
        """The reason of its health, for someone who may list its Events."""
        return self.warning or self.health.reason

    @property
    def group_key(self) -> Hashable:
        """Equal for Pods that differ only in detail, so that a thousand cost an owner as much as one."""
        if self.ref.type != POD:
            return self.ref
        return self.health.state, self.verdict, self.cause and (self.cause.code, self.cause.blame), self.facts


class Group(NamedTuple):
    """Objects with the same `group_key`, and the judgement of one of them."""

    sample: Judgement
    size: int

"""A change as one person may see it."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from dashboard.judge.model import Blame, Diagnosis, Verdict
from dashboard.resources.origins.claims import Claims
from dashboard.resources.provenance import Release
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.objectref import ObjectRef


class Culprit(NamedTuple):
    """A change at fault, by the object of it that is worst off."""

    id: int
    time: datetime
    kind: str
    name: str
    what: str


@dataclass(frozen=True)
class ChangedObject:
    id: int
    kind: str
    """Such as Deployment."""
    ref: ObjectRef
    time: datetime
    found: bool
    """Whether it was found later, because nothing was watching when it was made."""
    action: str
    what: str
    verdict: Verdict | None
    took: float | None
    cause: Diagnosis | None
    cause_is_hidden: bool
    earlier: tuple[Verdict, ...]
    """The verdicts that it had before."""
    has_health: bool
    culprit: Culprit | None
    """Another change, to which its cause belongs."""
    has_new_image: bool
    is_record: bool
    """It is Helm's record of the revision, which is listed only if it tells what no other object does."""


class Consequence(NamedTuple):
    """An object that a change harmed."""

    kind: str
    ref: ObjectRef
    time: datetime
    cause: Diagnosis | None
    verdict: Verdict | None
    """None where release 0.2 noted only that its failure came soon after."""


@dataclass(frozen=True)
class ChangeSummary:
    id: int
    time: datetime
    release: Release | None
    people: tuple[str, ...]
    managers: tuple[str, ...]
    objects: tuple[ChangedObject, ...]
    """The changed objects, the gravest verdict first."""
    followed: tuple[Consequence, ...]
    awaits_person: bool
    cluster: ServedCluster
    operation: str
    """Helm's command, where its record was seen."""
    claims: Claims

    @property
    def lead(self) -> ChangedObject:
        """The object that tells most: the one that is worst off, or else a workload that was edited."""
        worst = self.objects[0]
        if worst.cause or (
            self.verdict in (Verdict.FAILED, Verdict.HELD, Verdict.WAITING) and not worst.is_record
        ):
            return worst
        return self._most_telling()

    @property
    def shown(self) -> ChangedObject | None:
        """The object that a title names. None for a revision that changed none."""
        found = self._most_telling() if self.lead.is_record else self.lead
        return None if found.is_record else found

    @property
    def others(self) -> int:
        return max(0, sum(not each.is_record for each in self.objects) - 1)

    def _most_telling(self) -> ChangedObject:
        return max(
            self.objects,
            key=lambda each: (not each.is_record, each.has_new_image, each.action == "edit", each.took or 0),
        )

    @property
    def verdict(self) -> Verdict | None:
        return self.objects[0].verdict

    @property
    def took(self) -> float | None:
        """The seconds until the last of its objects took effect."""
        effective = [each for each in self.objects if each.verdict is Verdict.EFFECTIVE]
        if self.verdict not in (Verdict.EFFECTIVE, Verdict.UNVERIFIED) or any(
            each.took is None for each in effective
        ):
            return None
        start = min(each.time for each in self.objects)
        return max(
            ((each.time - start).total_seconds() + (each.took or 0) for each in effective), default=None
        )

    @property
    def further_harms(self) -> list[Consequence]:
        """Those that the lead's cause does not tell."""
        told = {(each.kind, each.key) for each in self.lead.cause.path} if self.lead.cause else set()
        return [each for each in self.followed if (each.kind, each.ref.key) not in told]

    @property
    def broken(self) -> list[Consequence]:
        """Other objects that it harmed, and those of its own that fail by its fault."""
        own = [
            Consequence(each.kind, each.ref, each.time, each.cause, each.verdict)
            for each in self.objects
            if each.verdict is Verdict.FAILED
            and each.cause
            and each.cause.blame is Blame.CHANGE
            and each.has_health
            and each.action != "delete"
        ]
        return [*(own if own[1:] or self.followed else ()), *self.followed]

    @property
    def verified(self) -> int:
        return sum(each.verdict is Verdict.EFFECTIVE for each in self.objects)


def rank(verdict: str | None, has_health: bool, has_cause: bool, is_record: bool) -> float:
    """How grave one object's verdict is for its change. The lowest decides."""
    if not verdict:
        return len(Verdict)
    if verdict == Verdict.UNVERIFIED and not has_health and not has_cause:
        # With nothing to verify, it does not lower what took effect.
        return len(Verdict) if is_record else Verdict.EFFECTIVE.rank + 0.5
    return Verdict(verdict).rank + 0.1 * is_record

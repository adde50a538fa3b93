"""What came of a change for one of its objects, and whose fault that is."""

from collections import Counter
from dataclasses import dataclass, field

from dashboard.judge.kinds.configmaps import STALE
from dashboard.judge.lifecycle import PASSING
from dashboard.judge.model import Blame, Judgement, Verdict
from dashboard.resources.diff.fields import FieldDiff
from dashboard.resources.health import NO_HEALTH, State
from dashboard.resources.objects import Resource
from dashboard.resources.refs import Ref
from dashboard.resources.wording import enumeration

SUPERSEDED = "superseded"
OURS = 0
"""The number of the change that is waited for. Later writes by others count on from it."""
_AT_REST = (State.READY, State.SUSPENDED)
_COUNTED = {
    Verdict.FAILED: "failed",
    Verdict.HELD: "in need of action",
    Verdict.WAITING: "still waiting",
    Verdict.EFFECTIVE: "took effect",
    Verdict.UNVERIFIED: "stored but not verified",
    Verdict.SUPERSEDED: "superseded",
}


@dataclass(frozen=True)
class Outcome:
    judgement: Judgement
    resource: Resource | None = None
    differences: list[FieldDiff] = field(default_factory=list)
    """From the manifest's value to the cluster's."""
    arrived: bool = True
    """False while the object is absent or, if it has to, does not match its manifest."""
    what: str = ""
    """What the change did to it. Empty if it left it untouched."""

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def sentence(self) -> str:
        judgement = self.judgement
        said = judgement.cause.summary if judgement.cause else judgement.health.reason
        # The verdict is the change's, and may be ahead of the object's health or behind it.
        if self.verdict is Verdict.WAITING and not judgement.cause and judgement.health.state is State.READY:
            said = f"{said} That has yet to prove itself."
        elif self.verdict is Verdict.EFFECTIVE and self.resource and judgement.health.state not in _AT_REST:
            said = "It is in use."
        if self.differences:
            fields = enumeration(each.field for each in self.differences)
            said = f"{said if self.arrived else ''} It differs from the manifest in {fields}.".lstrip()
        return next((each.evidence for each in judgement.findings if each.code == SUPERSEDED), said)

    @property
    def may_put_back(self) -> bool:
        """Whether it wrote keys on which the Pods may have been behind before, perhaps with their values."""
        cause = self.judgement.cause
        is_earlier = cause is not None and cause.code == STALE and cause.blame is Blame.EARLIER
        return is_earlier and bool(self.what) and self.verdict in (Verdict.FAILED, Verdict.HELD)

    @property
    def is_at_fault(self) -> bool:
        """Whether this change failed here or needs action, so that taking it back would help."""
        cause = self.judgement.cause
        if self.verdict not in (Verdict.FAILED, Verdict.HELD) or not self.what:
            return False
        if self.may_put_back:
            return False
        return cause is None or (cause.blame is not Blame.SURROUNDINGS and cause.change in (None, OURS))

    @property
    def is_foreign_trouble(self) -> bool:
        """It was superseded, the surroundings are at fault, or it was failing before."""
        cause = self.judgement.cause
        is_bad = cause is not None and cause.verdict in (Verdict.FAILED, Verdict.HELD)
        return (
            not self.is_at_fault
            and self.verdict is not Verdict.WAITING
            and (is_bad or self.verdict is Verdict.SUPERSEDED)
        )


def tally(outcomes: dict[Ref, Outcome]) -> str:
    counts = Counter(each.verdict for each in outcomes.values() if not _is_quiet(each))
    told = [f"{counts[verdict]:,} {words}" for verdict, words in _COUNTED.items() if counts[verdict]]
    untouched = len(outcomes) - counts.total()
    return ", ".join([*told, *([f"{untouched:,} untouched"] if untouched else [])])


def _is_quiet(outcome: Outcome) -> bool:
    return not outcome.what and outcome.verdict in PASSING


def has_nothing_to_verify(outcome: Outcome) -> bool:
    return outcome.judgement.health.basis == NO_HEALTH.basis

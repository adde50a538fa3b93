"""Which change each cause belongs to, and so the verdict on each change. History and `wait` both keep one.

A change's verdict is the worst of its own object and of the dependents that it broke. A cause belongs to the
change that made its premises true, and nearness in time is no evidence.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from dashboard.judge import effects, lifecycle
from dashboard.judge.effects import Effects
from dashboard.judge.lifecycle import ANSWERABLE, PASSING, SKEW, ChangeState, Observation
from dashboard.judge.model import Blame, Diagnosis, Premise, Verdict, Weight
from dashboard.resources.refs import CRON_JOB, TEMPLATES, WITH_KEYS, Ref


@dataclass(eq=False)
class Tracked:
    """One object's part in a change."""

    change: int
    ref: Ref
    time: datetime
    effects: Effects
    """Empty if they were never noted. Such a change is no culprit."""
    state: ChangeState = field(default_factory=ChangeState)
    own: Verdict = Verdict.WAITING
    own_cause: Diagnosis | None = None
    """What came of it for its own object, whatever it did to others."""
    harms: dict[Ref, Diagnosis] = field(default_factory=dict)
    """The dependents that it broke, or is breaking."""
    closed: datetime | None = None
    key: Hashable = None
    """For the ledger's keeper."""
    ended: set[Ref] = field(default_factory=set)
    """The harms that are over, and still count because it took another change to mend them."""

    @property
    def has_worked(self) -> bool:
        """Whether it took effect for its own object, even if that is on its way again."""
        pairs = (self.own, self.own_cause), (self.state.verdict, self.state.cause)
        return any(verdict in PASSING and cause is None for verdict, cause in pairs)

    def at_present(self) -> tuple[Verdict, Diagnosis | None]:
        # A Pod that holds up its own rollout also fails its Service, but only its own cause says what to do.
        stuck = self.own_cause.path[1:][-1:] if self.own_cause and self.own is Verdict.HELD else ()
        harm = min(
            (each for each in self.harms.values() if each.path[-1:] != stuck), key=_gravity, default=None
        )
        # Configuration fails only by what reads it, and the harm names that.
        wins_tie = self.ref.type in WITH_KEYS and self.own is Verdict.FAILED
        if harm is None or self.own.rank < harm.verdict.rank or (self.own is harm.verdict and not wins_tie):
            return self.own, lasting(self.own_cause) if self.closed and self.own_cause else self.own_cause
        if (victim := harm.path[0]) == self.ref:
            return harm.verdict, harm
        summary = f"{'Broke' if harm.verdict is Verdict.FAILED else 'Affects'} {victim}: {harm.summary}"
        return harm.verdict, harm.via(self.ref, summary=summary, predicate="", quotes=(*harm.quotes, victim))


def _gravity(harm: Diagnosis) -> tuple[int, bool, int, tuple[Ref, ...]]:
    """Of equal harms, a workload's says more than that of what leads to it."""
    return harm.verdict.rank, harm.path[0].type not in TEMPLATES, len(harm.path), harm.path


def lasting(cause: Diagnosis) -> Diagnosis:
    """A cause that is no longer kept current does not say what serves now."""
    if not cause.serving:
        return cause
    return replace(cause, summary=cause.summary.replace(f" {cause.serving}", ""), serving="")


class Report(NamedTuple):
    """What the ledger needs of a judgement. `Engine.report` makes one."""

    ref: Ref
    verdict: Verdict
    cause: Diagnosis | None = None
    findings: tuple[Diagnosis, ...] = ()
    """Those that count against a change which made their premises true."""

    @property
    def diagnoses(self) -> list[Diagnosis]:
        return [*filter(None, [self.cause]), *self.findings]


class Move(NamedTuple):
    tracked: Tracked
    before: ChangeState
    after: ChangeState


class Ledger:
    def __init__(self, known: Iterable[Tracked] = ()) -> None:
        self._by_ref: dict[Ref, list[Tracked]] = {}
        self._harming: dict[Ref, dict[Tracked, None]] = {}
        for each in sorted(known, key=lambda each: each.time):
            self._by_ref.setdefault(each.ref, []).append(each)
            for victim in each.harms.keys() - each.ended:
                self._harming.setdefault(victim, {})[each] = None

    def add(self, new: Tracked) -> None:
        for each in self._by_ref.setdefault(new.ref, []):
            if each.closed is None and effects.closes(each.effects, new.effects):
                each.closed, each.own = new.time, lifecycle.supersede(each.own)
                each.state = replace(each.state, verdict=lifecycle.supersede(each.state.verdict))
        self._by_ref[new.ref].append(new)

    def later(self, tracked: Tracked) -> list[Tracked]:
        changes = self._by_ref[tracked.ref]
        return changes[changes.index(tracked) + 1 :]

    def observe(
        self, report: Report, time: datetime, own: Iterable[Tracked] | None = None, is_gone: bool = False
    ) -> list[Move]:
        """`own` are the changes that the report is about. By default they are its object's open ones.

        With `is_gone`, the report comes after `gone`, and so begins and ends no harm.
        """
        changes = self._by_ref.get(report.ref, [])
        own = [each for each in changes if each.closed is None] if own is None else list(own)
        unseen = [each for each in changes if each.time > time and each not in own]
        culprit, harms = None, dict[Tracked, Diagnosis]()
        for said in report.diagnoses:
            premises = said.premises or (Premise(report.ref, effects.SPEC),)
            found = self.culprit(replace(said, premises=premises), time, unseen)
            culprit = found if said is report.cause else culprit
            is_own = said is report.cause and found in own
            is_passed_on = report.ref.type in WITH_KEYS and len(said.path) > 1
            if found is None or is_own or is_passed_on or not _is_answerable(found, time):
                continue
            if found not in harms or said.verdict.rank < harms[found].verdict.rank:
                harms[found] = replace(said, change=found.change, premises=())
        for each in own:
            self._judge_own(each, report, culprit)
        held = [each for each in changes if each.own is Verdict.HELD and each not in (*own, *unseen)]
        for each in held:
            self._review(each, report)
        return self._advance([*own, *held, *([] if is_gone else self._charge(report.ref, harms))], time)

    def gone(self, ref: Ref, time: datetime) -> list[Move]:
        """A deletion takes effect when its object is gone."""
        moved = []
        for each in self._by_ref.get(ref, ()):
            if effects.DELETED in each.effects and each.time <= time + SKEW:
                each.own, each.own_cause = Verdict.EFFECTIVE, None
                moved.append(each)
            elif each.own is Verdict.HELD and each.time <= time:
                each.own, each.own_cause = Verdict.SUPERSEDED, None
                moved.append(each)
        return self._advance([*moved, *self._charge(ref, {})], time)

    def harming(self, victim: Ref) -> list[Tracked]:
        return list(self._harming.get(victim, ()))

    def culprit(
        self, diagnosis: Diagnosis, now: datetime, unseen: Collection[Tracked] = ()
    ) -> Tracked | None:
        """`unseen` are changes that came after the diagnosis."""
        if diagnosis.blame is Blame.SURROUNDINGS:
            return None
        latest: dict[Weight, Tracked] = {}
        for premise in diagnosis.premises:
            for each in self._made_true(premise):
                if each in unseen or each.time > now + SKEW:
                    continue
                if premise.weight not in latest or each.time >= latest[premise.weight].time:
                    latest[premise.weight] = each
        direct, since = latest.pop(Weight.DIRECT, None), diagnosis.since or now
        for weight, each in sorted(latest.items(), key=lambda pair: pair[0]):
            if since < each.time - SKEW or not _is_answerable(each, since):
                continue
            if direct is None:
                return each
            # A rollback works without new Pods, and so proves nothing of a configuration that none has read.
            is_untried = weight is Weight.INDIRECT and each.ref.type in WITH_KEYS and not each.has_worked
            had_worked = direct.has_worked and (direct.time < each.time or is_untried)
            if had_worked and (weight is not Weight.LAST_RESORT or not _is_answerable(direct, since)):
                return each
        return direct

    def _made_true(self, premise: Premise) -> Iterator[Tracked]:
        assert premise.ref is not None
        if premise.ref.kind:
            changes = self._by_ref.get(premise.ref, [])
        else:
            changes = [
                each
                for ref, its in self._by_ref.items()
                if ref.namespace == premise.ref.namespace
                for each in its
            ]
        for each in changes:
            known = premise.effect in each.effects and each.effects.issuperset(premise.having)
            guessed = effects.UNKNOWN in each.effects and premise.may_guess and bool(premise.ref.kind)
            if (known or guessed) and (premise.until is None or each.time <= premise.until):
                yield each

    def _judge_own(self, tracked: Tracked, report: Report, culprit: Tracked | None) -> None:
        verdict, cause = report.verdict, report.cause and replace(report.cause, premises=())
        if cause and culprit is not tracked and tracked.has_worked:
            # A change that took effect is not turned by what another did.
            if tracked.own not in PASSING:
                tracked.own, tracked.own_cause = tracked.state.verdict, None
            return
        if cause and culprit and culprit.change == tracked.change:
            cause = replace(cause, change=culprit.change)
        elif cause and cause.blame is not Blame.SURROUNDINGS:
            cause = replace(cause, blame=Blame.EARLIER, change=culprit.change if culprit else None)
            is_bystander = tracked.effects and not tracked.effects & effects.STARTS_PODS
            if verdict is not Verdict.WAITING and is_bystander and not _has_written(tracked, report):
                verdict = Verdict.UNVERIFIED  # it did not break the object, and nothing shows that it works
        tracked.own, tracked.own_cause = lifecycle.supersede(verdict) if tracked.closed else verdict, cause

    def _review(self, tracked: Tracked, report: Report) -> None:
        """An earlier change needs action until that is mended, and tells what there is to do now."""
        verdict, cause = report.verdict, report.cause
        if cause and verdict is Verdict.HELD and report.ref.type in WITH_KEYS and len(cause.path) == 1:
            if _has_written(tracked, report) and (told := tracked.own_cause):
                tracked.own_cause = replace(cause, premises=(), blame=told.blame, change=told.change)
                return
            verdict = Verdict.UNVERIFIED  # only other keys are behind
        if verdict in PASSING:
            undone = any(effects.undoes(tracked.effects, other.effects) for other in self.later(tracked))
            tracked.own, tracked.own_cause = Verdict.SUPERSEDED if undone else verdict, None

    def _charge(self, victim: Ref, harms: dict[Tracked, Diagnosis]) -> list[Tracked]:
        """Makes these the changes that harm the victim now. Returns those that did, or do."""
        before = self._harming.pop(victim, {})
        for each in {**before, **harms}:
            old, new = each.harms.get(victim), harms.get(each)
            is_milder = new is None or new.verdict is not Verdict.FAILED
            if old and old.verdict is Verdict.FAILED and is_milder and self._was_followed(each, victim):
                each.harms[victim] = lasting(old)
                each.ended.add(victim)
            elif new:
                each.harms[victim] = new
                each.ended.discard(victim)
                self._harming.setdefault(victim, {})[each] = None
            else:
                del each.harms[victim]
        return [*before, *harms]

    def _was_followed(self, tracked: Tracked, victim: Ref) -> bool:
        """A failure that it took another change to mend stays a failure."""
        failed = tracked.state.decided or tracked.time
        others = (
            *self.later(tracked),
            *(each for each in self._by_ref.get(victim, ()) if each.time > failed),
        )
        return victim in tracked.ended or any(
            each.change != tracked.change and effects.closes(effects.STARTS_PODS, each.effects)
            for each in others
        )

    def _advance(self, changes: list[Tracked], time: datetime) -> list[Move]:
        moves = []
        for each in dict.fromkeys(changes):
            seen, before = Observation(*each.at_present(), time), each.state
            if seen.verdict is Verdict.SUPERSEDED and before.verdict not in (Verdict.WAITING, Verdict.HELD):
                seen = Observation(before.verdict, before.cause, time)  # one that had a verdict keeps it
            each.state = lifecycle.advance(before, seen, awaits_run=each.ref.type == CRON_JOB)
            moves.append(Move(each, before, each.state))
        return moves


def _has_written(tracked: Tracked, report: Report) -> bool:
    """Whether it wrote a key that the cause on its ConfigMap or Secret is about, at fault or not."""
    premises = report.cause.premises if report.cause and report.ref.type in WITH_KEYS else ()
    about = {each.effect for each in premises if each.ref == tracked.ref and each.weight is Weight.DIRECT}
    return bool(about) and not tracked.effects.isdisjoint([*about, effects.UNKNOWN])


def _is_answerable(tracked: Tracked, since: datetime) -> bool:
    return (
        tracked.state.verdict not in PASSING or since - (tracked.state.decided or tracked.time) <= ANSWERABLE
    )

"""The one judgement of an object, which pages, the terminal and history share."""

import logging

from dashboard.resources import findings, links
from dashboard.resources.causes import RULES, general
from dashboard.resources.causes.case import Case
from dashboard.resources.causes.model import Ruling, Summary, Verdict
from dashboard.resources.causes.surroundings import Surroundings
from dashboard.resources.findings import Finding, Severity
from dashboard.resources.health import (
    NO_REASON,
    SEE_EVENTS,
    UNREADABLE,
    Basis,
    Declared,
    Health,
    KindRule,
    State,
    assess,
)
from dashboard.resources.health.states import because
from dashboard.resources.objects import Resource, shared

log = logging.getLogger(__name__)

_AROUND = "the rules on causes, which also look at Events and other objects"
_FAILS_BELOW = Health(State.FAILED, "Its own status shows no failure, but what it depends on does.").by(
    _AROUND
)
_KEEPS_FAILING = Health(State.FAILED, "It keeps failing.").by(_AROUND)
_UNSTEADY = Health(State.PROGRESSING, "It is ready at the moment, but has not stayed up.").by(_AROUND)


class Judgement:
    """`summary` has the health, the verdict and the cause. Health quotes no Event and no other object."""

    def __init__(self, resource: Resource, surroundings: Surroundings) -> None:
        rules = surroundings.rules(resource)
        self.case = case = Case(resource, UNREADABLE, rules.facts, surroundings)
        self.warning = ""
        """The Event's message that explains a failure of which status gives no reason."""
        try:
            case.own = assess(resource, rules.override, rules.facts.never_reports)
            if case.own is NO_REASON and case.events and case.events[0].warning:
                case.own, self.warning = SEE_EVENTS, because(State.FAILED, case.events[0].message).reason
            ruling = _ruling(case, rules.override)
        except Exception:
            # Leaving the object out would keep its previous health on the pages.
            log.exception("The health of %s %r cannot be assessed", resource.kind, str(resource.key))
            case.own, ruling = UNREADABLE, Ruling(Verdict.WAITING)
        self.health = _health(case, ruling)
        self.summary = Summary(
            case.ref,
            resource.uid,
            resource.created,
            self.health,
            ruling.verdict,
            ruling.cause,
            shared(ruling.traits),
            ruling.notes,
            ruling.pending,
            tuple(case.unseen),
        )

    @property
    def reason(self) -> str:
        """For someone who may list the object's Events."""
        return self.warning or self.health.reason


def judge(resource: Resource, surroundings: Surroundings = Surroundings()) -> Judgement:  # noqa: B008
    return Judgement(resource, surroundings)


def own_findings(resource: Resource, state: State, around: Surroundings) -> list[Finding]:
    """About the object's state and writes. Those that tell of other objects are its summary's notes."""
    facts = around.rules(resource).facts
    lag = findings.lag_of(resource, state, facts)
    overdue = lag and around.overdue(resource, lag)
    found = findings.of_state(resource, facts, overdue, around.lease(resource) if overdue else "")
    return found + around.patterns(resource)


def warnings_first(found: list[Finding]) -> list[Finding]:
    return sorted(found, key=lambda finding: finding.severity is Severity.NOTE)


def _ruling(case: Case, declared: Declared | None) -> Ruling:
    """What an operator has declared decides, but owners and Services still need a workload's traits."""
    rule = RULES.get(case.ref.type)
    if declared is None or (isinstance(declared, KindRule) and not declared.applies(case.resource)):
        return (rule or general.owner)(case)
    ruling = general.owner(case)
    return ruling._replace(traits=rule(case).traits) if rule else ruling


def _health(case: Case, ruling: Ruling) -> Health:
    health = ruling.health.by(_AROUND) if ruling.health else case.own
    if ruling.cause is None or case.ref.type == links.CONFIG_MAP:
        return health
    if ruling.verdict is Verdict.FAILED and health.state is State.PROGRESSING:
        return Health(State.FAILED, health.reason, Basis(_AROUND, health.basis.fields))
    if ruling.verdict is Verdict.FAILED and health.state in (State.READY, State.UNKNOWN):
        return _KEEPS_FAILING if case.ref.type == links.POD else _FAILS_BELOW
    unsteady = ruling.verdict is Verdict.WAITING and case.ref.type in (links.POD, *links.LONG_RUNNING)
    return _UNSTEADY if unsteady and health.state is State.READY else health

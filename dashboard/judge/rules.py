"""The order of the rules: first an object's health by its own status, then its cause, then its findings."""

import logging
from datetime import datetime

from dashboard.judge import generations, kinds
from dashboard.judge.context import RuleContext
from dashboard.judge.findings import lag, state
from dashboard.judge.findings.patterns import WritePatterns
from dashboard.judge.health import general, pauses, shipped
from dashboard.judge.health.conditions import ranked
from dashboard.judge.health.expressions import KindRule
from dashboard.judge.kinds import owners
from dashboard.judge.model import Diagnosis, Judgement, RuleResult, Verdict, WorkloadFacts, warnings_first
from dashboard.resources import refs
from dashboard.resources.health import NO_HEALTH, UNREADABLE, Basis, Health, State, because
from dashboard.resources.objects import Resource, parse_time, shared

log = logging.getLogger(__name__)

_AROUND = "the rules on causes, which also look at Events and other objects"
_FAILS_BELOW = because(
    State.FAILED, "Its own status shows no failure, but what it depends on does.", rule=_AROUND
)
_KEEPS_FAILING = because(State.FAILED, "It keeps failing.", rule=_AROUND)
_UNSTEADY = because(State.PROGRESSING, "It is ready at the moment, but has not stayed up.", rule=_AROUND)


def judge(context: RuleContext, patterns: WritePatterns, is_following: bool) -> Judgement:
    resource, warning, waits = context.resource, "", None
    declared = context.settings.rules.find(resource.group, resource.kind, context.kind.name)
    declared = declared if declared and declared.applies(resource) else None
    try:
        context.own = assess(resource, declared, context.kind.never_reports)
        if context.own is general.NO_REASON and context.events and context.events[0].warning:
            context.own, warning = general.SEE_EVENTS, because(State.FAILED, context.events[0].message).reason
        result = _by_kind(context, declared)
        health = _health(context, result)
        waits = lag.lag_of(context, health.state, is_following)
        found: list[Diagnosis] = [*lag.findings(context, waits), *state.findings(resource, context.kind)]
    except Exception:
        # Leaving the object out would keep its previous health on the pages.
        log.exception("The health of %s %r cannot be assessed", resource.kind, str(resource.key))
        health, result, found = UNREADABLE, RuleResult(Verdict.WAITING), []
    current = patterns.current(resource.uid, context.now)
    found += (each.finding for each in current if not context.has_passed(each.expires))
    return Judgement(
        context.ref,
        resource.uid,
        resource.created,
        health,
        result.verdict,
        result.cause,
        warnings_first([*found, *result.findings]),
        warning,
        shared(_facts(context, result)),
        result.pending,
        tuple(context.unseen),
        waits,
        context.changed if _may_take_a_while(resource) else None,
        None if result.verdict is Verdict.WAITING else _settled(context),
    )


def assess(
    resource: Resource, declared: KindRule | None = None, never_reports: bool = False, ship: bool = True
) -> Health:
    """The first rule that applies decides. Without `ship`, the rules shipped as data are left out."""
    if resource.deleting:
        return _deletion(resource)
    if declared and not declared.forgiving:
        return declared.rest(resource, pauses.suspension) or declared.lag(resource) or declared.read(resource)
    kind = refs.GroupKind(resource.group, resource.kind)
    rule = declared or (shipped.rule_for(resource) if ship else None)
    if not rule and kind in kinds.WITHOUT_HEALTH:
        return NO_HEALTH
    if pause := rule.rest(resource, pauses.suspension) if rule else pauses.suspension(resource):
        return pause
    conditions = ranked(resource.conditions)
    behind = generations.lag(resource, conditions)
    if behind and not generations.is_retrying(resource, conditions):
        return behind
    if rule:
        health = rule.read(resource)
    elif (own := kinds.HEALTH.get(kind)) and (resource.status or _is_quiet(resource)):
        health = own(resource).by(f"the built-in rule for {resource.kind}")
    elif resource.status:
        health = general.read(resource, conditions).by(general.RULE)
    else:
        return NO_HEALTH if never_reports else general.NO_STATUS
    if health.state is State.READY:
        return behind or generations.from_elsewhere(resource, conditions) or health
    return health


def _facts(context: RuleContext, result: RuleResult) -> WorkloadFacts:
    """A workload remembers how long its Pods needed to start, also when those are gone."""
    if result.facts.startup or context.previous is None or context.ref.type == refs.POD:
        return result.facts
    return result.facts._replace(startup=context.previous.facts.startup)


def _may_take_a_while(resource: Resource) -> bool:
    kind = refs.GroupKind(resource.group, resource.kind)
    is_custom = "." in kind.group and kind not in kinds.CAUSES and kind not in kinds.WITHOUT_HEALTH
    return is_custom or (not resource.owners and (kind in refs.TEMPLATES or kind == refs.CLAIM))


def _settled(context: RuleContext) -> datetime | None:
    if context.previous:
        return context.now if context.previous.verdict is Verdict.WAITING else context.previous.settled
    times = [
        parse_time(each.get("lastTransitionTime"))
        for each in refs.at(context.resource.status, "conditions.*")
    ]
    times += (group.sample.settled for group in context.graph.owned(context.resource))
    return max(filter(None, times), default=None)


def _is_quiet(resource: Resource) -> bool:
    """Whether a cluster has the object, and an empty status is one of its kind's states."""
    is_served = resource.created is not None or "conditions" in resource.raw
    return (resource.group, resource.kind) in kinds.QUIET and is_served


def _deletion(resource: Resource) -> Health:
    reason, fields = "Being deleted.", ["metadata.deletionTimestamp"]
    if finalizers := resource.finalizers:
        noun = "finalizer" if len(finalizers) == 1 else "finalizers"
        reason = f"Being deleted; waiting for the {noun} {', '.join(finalizers)}."
        fields.append("metadata.finalizers")
    return because(State.TERMINATING, reason, *fields).by("the rule on deletion")


def _by_kind(context: RuleContext, declared: KindRule | None) -> RuleResult:
    """What an operator has declared decides, but owners and Services still need a workload's facts."""
    rule = kinds.CAUSES.get(context.ref.type)
    if declared is None:
        return (rule or owners.owner)(context)
    result = owners.owner(context)
    return result._replace(facts=rule(context).facts) if rule else result


def _health(context: RuleContext, result: RuleResult) -> Health:
    health = result.health.by(_AROUND) if result.health else context.own
    if result.cause is None or context.ref.type in refs.WITH_KEYS:
        return health
    if result.verdict is Verdict.FAILED and health.state is State.PROGRESSING:
        return Health(State.FAILED, health.reason, Basis(_AROUND, health.basis.fields))
    if result.verdict is Verdict.FAILED and health.state in (State.READY, State.UNKNOWN):
        return _KEEPS_FAILING if context.ref.type == refs.POD else _FAILS_BELOW
    unsteady = result.verdict is Verdict.WAITING and context.ref.type in (refs.POD, *refs.LONG_RUNNING)
    return _UNSTEADY if unsteady and health.state is State.READY else health

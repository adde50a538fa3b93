"""HorizontalPodAutoscalers."""

from typing import Any

from dashboard.judge import effects
from dashboard.judge.context import RuleContext, later
from dashboard.judge.health.conditions import find, told_by
from dashboard.judge.kinds import owners
from dashboard.judge.kinds.routes import missing
from dashboard.judge.lifecycle import PASSING
from dashboard.judge.model import Blame, Diagnosis, Judgement, Premise, RuleResult, Severity, Verdict
from dashboard.judge.patience import aged
from dashboard.resources.health import Health, State, because
from dashboard.resources.objects import Resource, integer

NO_METRICS = "no-metrics"
_TOGETHER_SECONDS = 10
_WITHOUT_METRICS = Health(State.PROGRESSING, "It has no metrics yet.")


def autoscaler_health(resource: Resource) -> Health:
    """ScalingLimited is no fault: it is what the bounds are for."""
    inactive = find(resource, "ScalingActive", "False")
    if inactive and inactive.reason == "ScalingDisabled":
        return told_by(inactive, State.SUSPENDED)
    if stuck := find(resource, "AbleToScale", "False") or inactive:
        return told_by(stuck, State.PROGRESSING if stuck.reason.startswith("Backoff") else State.FAILED)
    present, wanted = (
        integer(resource.status.get(f"{each}Replicas")) or 0 for each in ("current", "desired")
    )
    fields = ("status.currentReplicas", "status.desiredReplicas")
    if not wanted and not find(resource, "ScalingActive", "True"):
        return because(State.PROGRESSING, "It has not worked out a number of replicas yet.", *fields)
    least, most = (integer(resource.spec.get(f"{each}Replicas")) for each in ("min", "max"))
    if wanted < (least or 0) or wanted > (most or wanted):
        reason = f"Its status asks for {wanted} replicas, and its spec for {least or 1} to {most}."
        return because(State.PROGRESSING, reason, "spec.minReplicas", "spec.maxReplicas", *fields)
    if present != wanted:
        return because(State.PROGRESSING, f"Scaling from {present} to {wanted} replicas.", *fields)
    return because(State.READY, f"It keeps its target at {wanted}.", *fields)


def dangling(context: RuleContext) -> list[Diagnosis]:
    step = "Correct scaleTargetRef, or create the workload."
    return [missing(context, use, step) for use in context.uses if context.is_missing(use.target)]


def autoscaler(context: RuleContext) -> RuleResult:
    if not context.resource.deleting and (causes := dangling(context)):
        return RuleResult.of(causes[0])
    blind = context.condition("ScalingActive", "False")
    if blind is None or not blind.reason.startswith("FailedGet") or context.own.state is not State.FAILED:
        return owners.by_own_status(context)
    # Its Pods have no metrics until they have been ready for a while, so its clock starts with its target.
    targets = [context.judgement(use.target) for use in context.uses]
    if any(each and each.verdict not in PASSING for each in targets):
        return RuleResult(Verdict.WAITING, health=_WITHOUT_METRICS)
    since = max(filter(None, (blind.since, *(each.settled for each in targets if each))), default=None)
    is_own = "missing request" in blind.message
    step = "Give the containers that request." if is_own else "If this lasts, check the metrics server."
    if is_own and all(each and _came_with(context, each) for each in targets):
        why = "The workload runs with the replicas that it was installed with."
        finding = Diagnosis.finding(NO_METRICS, Severity.WARNING, "It cannot scale", blind.message, why, step)
        return RuleResult(Verdict.UNVERIFIED, findings=(finding,))
    told: dict[str, Any] = {
        "blame": Blame.CHANGE if is_own else Blame.SURROUNDINGS,
        "also": [Premise(use.target, effects.TEMPLATE) for use in context.uses],
    }
    cause = context.cause(
        NO_METRICS, f"It has no metrics: {blind.message}", blind.message, next_step=step, **told
    )
    return RuleResult.of(aged(context, cause, since), health=_WITHOUT_METRICS)


def _came_with(context: RuleContext, target: Judgement) -> bool:
    """Whether both are as a first install left them. It has broken nothing, and its app runs."""
    times = [context.resource.created, context.changed, target.created, target.written]
    known = sorted(filter(None, times))
    return len(known) == len(times) and known[-1] <= later(known[0], _TOGETHER_SECONDS)

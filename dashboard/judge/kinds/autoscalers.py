"""HorizontalPodAutoscalers."""

from dashboard.judge.context import RuleContext
from dashboard.judge.health.conditions import find, told_by
from dashboard.judge.kinds import owners
from dashboard.judge.kinds.routes import missing
from dashboard.judge.model import RuleResult
from dashboard.resources.health import Health, State, because
from dashboard.resources.objects import Resource, integer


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
    if present != wanted:
        return because(State.PROGRESSING, f"Scaling from {present} to {wanted} replicas.", *fields)
    return because(State.READY, f"It keeps its target at {wanted}.", *fields)


def autoscaler(context: RuleContext) -> RuleResult:
    for use in () if context.resource.deleting else context.uses:
        if context.is_missing(use.target):
            return RuleResult.of(missing(context, use, "Correct scaleTargetRef, or create the workload."))
    return owners.by_own_status(context)

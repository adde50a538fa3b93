"""Jobs and CronJobs."""

from dataclasses import replace
from datetime import UTC, datetime

from dashboard.judge.context import RuleContext
from dashboard.judge.health.conditions import find, path_of, told_by
from dashboard.judge.kinds import admission, configmaps
from dashboard.judge.kinds.workloads import lingering, lingers, pods_of, worst
from dashboard.judge.model import (
    Diagnosis,
    Judgement,
    RuleResult,
    Severity,
    Verdict,
    WorkloadFacts,
)
from dashboard.judge.patience import RETRIED, aged
from dashboard.judge.wording import about_pods
from dashboard.resources import refs
from dashboard.resources.health import Health, State, because
from dashboard.resources.objects import Condition, Resource, integer, parse_time, text

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def job_health(resource: Resource) -> Health:
    if failed := find(resource, "Failed", "True") or find(resource, "FailureTarget", "True"):
        return told_by(failed, State.FAILED)
    if complete := find(resource, "Complete", "True"):
        return because(State.READY, "Ran to completion.", path_of(complete))
    names = ("active", "succeeded", "failed")
    tally = ", ".join(f"{integer(resource.status.get(name)) or 0} {name}" for name in names)
    return because(State.PROGRESSING, f"Pods: {tally}.", *(f"status.{name}" for name in names))


def cron_job_health(resource: Resource) -> Health:
    status, fields = resource.status, ("status.lastScheduleTime", "status.lastSuccessfulTime")
    if status.get("active"):
        return because(State.PROGRESSING, "A run is under way.", "status.active")
    # Both are RFC 3339 times in UTC, which sort as text.
    started, succeeded = text(status.get("lastScheduleTime")), text(status.get("lastSuccessfulTime"))
    if started > succeeded:
        return because(State.FAILED, f"The run scheduled for {started} did not succeed.", *fields)
    if not succeeded:
        return because(State.READY, "It has not run yet.", *fields)
    if _may_overlap(resource):
        reason = (
            f"A run succeeded at {succeeded}. Runs may overlap, so only its Jobs tell if it was the newest."
        )
        return because(State.READY, reason, *fields, "spec.concurrencyPolicy")
    return because(State.READY, "The last run succeeded.", *fields)


def _may_overlap(resource: Resource) -> bool:
    """`lastSuccessfulTime` is when any run ended well, which may be after a later one has failed."""
    return resource.spec.get("concurrencyPolicy") not in ("Forbid", "Replace")


def job(context: RuleContext) -> RuleResult:
    facts = WorkloadFacts(refs.controller(context.resource), active=False)
    if context.resource.deleting:
        return RuleResult(Verdict.WAITING, facts=facts)
    if context.condition("Complete", "True") or context.own.state is State.READY:
        return RuleResult(Verdict.EFFECTIVE, facts=facts)
    if context.own.state is State.SUSPENDED and not context.condition("Failed", "True"):
        return RuleResult(Verdict.WAITING, facts=facts)
    pods = pods_of(context)
    active = [group for group in pods if group.sample.facts.active]
    ended = worst([group for group in pods if not group.sample.facts.active and not lingers(group)])
    if failed := context.condition("Failed", "True") or context.condition("FailureTarget", "True"):
        return RuleResult.of(_failure(context, failed, ended or worst(active)), facts=facts)
    facts = facts._replace(active=True)
    if cause := worst(active):
        verdict = Verdict.WAITING if cause.code in RETRIED else cause.verdict
        return RuleResult.of(cause.via(context.ref, summary=about_pods(cause), verdict=verdict), facts=facts)
    if not active and not context.count("active") and (refusal := admission.refusal(context)):
        return RuleResult.of(refusal, facts=facts)
    awaits_end = context.resource.spec.get("podReplacementPolicy") == "Failed"
    if not active and awaits_end and (cause := lingering(context)):
        return RuleResult.of(cause, facts=facts)
    if (
        ended
        and not context.count("succeeded")
        and not any(each.sample.verdict is Verdict.EFFECTIVE for each in active)
    ):
        # A Job with retries left has not failed, unless no try can start.
        verdict = Verdict.FAILED if ended.code == "cannot-start" else Verdict.WAITING
        summary = f"{about_pods(ended)} The Job tries again."
        return RuleResult.of(ended.via(context.ref, summary=summary, verdict=verdict), facts=facts)
    # The controller deletes the Pods of a Job that has failed before it says so.
    if not active and not ended and context.count("active") and (last := _last_seen(context)):
        return RuleResult.of(
            last.via(context.ref, summary=about_pods(last), verdict=Verdict.WAITING), facts=facts
        )
    return RuleResult(Verdict.WAITING, facts=facts)


def cron_job(context: RuleContext) -> RuleResult:
    """Only the runs since the last change count, and of those the newest that has a result."""
    facts = WorkloadFacts(refs.controller(context.resource), active=False)
    if context.resource.deleting or context.own.state is State.SUSPENDED:
        return RuleResult(Verdict.WAITING if context.resource.deleting else Verdict.EFFECTIVE, facts=facts)
    if missing := configmaps.missing(context):
        return RuleResult.of(missing, facts=facts)
    changed = context.changed or _LONG_AGO
    jobs = [group.sample for group in context.owned(refs.JOB)]
    context.knows(refs.JOB)
    runs = newest_first([each for each in jobs if (each.created or changed) >= changed])
    refusal = admission.refusal(context, "Job")
    if refusal and not any(each.created and refusal.since and each.created > refusal.since for each in runs):
        return RuleResult.of(refusal, facts=facts)
    for run in runs:
        context.unseen |= dict.fromkeys(run.unseen)
        if run.cause:
            return RuleResult.of(
                run.cause.via(context.ref, summary=f"The latest run: {run.cause.summary}", predicate=""),
                facts=facts,
            )
        if run.verdict is Verdict.EFFECTIVE:
            ready = (
                None
                if context.own.state is State.PROGRESSING
                else Health(State.READY, "The last run succeeded.")
            )
            return RuleResult(Verdict.EFFECTIVE, health=ready, facts=facts)
    if runs:
        return RuleResult(Verdict.WAITING, facts=facts)
    if (parse_time(context.resource.status.get("lastScheduleTime")) or _LONG_AGO) <= changed:
        return RuleResult(Verdict.UNVERIFIED, facts=facts, findings=_blocked(context, jobs))
    if context.own.state is State.FAILED:
        return RuleResult.of(
            aged(context, context.cause("own-status", context.own.reason, context.own.reason)), facts=facts
        )
    if context.own.state is not State.READY:
        return RuleResult(Verdict.WAITING, facts=facts)
    return RuleResult(
        Verdict.UNVERIFIED if _may_overlap(context.resource) else Verdict.EFFECTIVE, facts=facts
    )


def newest_first(judgements: list[Judgement]) -> list[Judgement]:
    return sorted(judgements, key=lambda each: (each.created or _LONG_AGO, each.ref), reverse=True)


def _last_seen(context: RuleContext) -> Diagnosis | None:
    """The controller deletes the Pods that were still running, and their status with them."""
    before = context.previous
    if before is None or before.cause is None or not before.cause.predicate:
        return None
    return replace(before.cause, path=before.cause.path[1:], run=None, command="")


def _blocked(context: RuleContext, jobs: list[Judgement]) -> tuple[Diagnosis, ...]:
    """A run from before the change never decides, but under Forbid no other starts until it ends."""
    stuck = [each for each in jobs if each.facts.active and each.verdict is Verdict.FAILED and each.cause]
    if not stuck or context.resource.spec.get("concurrencyPolicy") != "Forbid":
        return ()
    ref, cause = stuck[0].ref, stuck[0].cause
    assert cause is not None
    finding = Diagnosis.finding(
        "blocked-by-earlier-run",
        Severity.WARNING,
        "An earlier run keeps the next from starting",
        f"{ref} has the earlier template, and has not ended. {cause.summary}",
        "With concurrencyPolicy Forbid, no run starts while another is active.",
        "Delete that Job.",
        context.kubectl("delete", "job", ref.name),
        quotes=(ref, *cause.sources),
    )
    return (finding,)


def _failure(context: RuleContext, condition: Condition, of_pods: Diagnosis | None) -> Diagnosis:
    said = (condition.message or condition.reason or "The Job failed").rstrip(".")
    if (of_pods := of_pods or _last_seen(context)) is None:
        step = "Mend the template, then create the Job again."
        return context.cause(
            "job-failed", f"{said}.", said, verdict=Verdict.FAILED, next_step=step, since=condition.since
        )
    return of_pods.via(
        context.ref, summary=f"{about_pods(of_pods)} {said}.", verdict=Verdict.FAILED, since=condition.since
    )

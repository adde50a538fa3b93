"""Jobs and CronJobs."""

from dataclasses import replace
from datetime import UTC, datetime

from dashboard.resources import links
from dashboard.resources.causes import admission
from dashboard.resources.causes.case import Case
from dashboard.resources.causes.model import Cause, Note, Ruling, Summary, Traits, Verdict
from dashboard.resources.causes.wording import about_pods
from dashboard.resources.causes.workloads import lingering, lingers, pods_of, worst
from dashboard.resources.findings import Finding, Severity
from dashboard.resources.health import Health, State
from dashboard.resources.health.builtin.workloads import may_overlap
from dashboard.resources.objects import Condition, parse_time

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def job(case: Case) -> Ruling:
    traits = Traits(links.controller(case.resource), active=False)
    if case.resource.deleting:
        return Ruling(Verdict.WAITING, traits=traits)
    if case.own.state in (State.READY, State.SUSPENDED):
        return Ruling(Verdict.EFFECTIVE, traits=traits)
    pods = pods_of(case)
    active = [group for group in pods if group.sample.traits.active]
    ended = worst([group for group in pods if not group.sample.traits.active and not lingers(group)])
    if failed := case.condition("Failed", "True") or case.condition("FailureTarget", "True"):
        return Ruling.of(_failure(case, failed, ended or worst(active)), traits=traits)
    traits = traits._replace(active=True)
    if cause := worst(active):
        return Ruling.of(cause.via(case.ref, summary=about_pods(cause)), traits=traits)
    if not active and not case.count("active") and (refusal := admission.refusal(case)):
        return Ruling.of(refusal, traits=traits)
    awaits_end = case.resource.spec.get("podReplacementPolicy") == "Failed"
    if not active and awaits_end and (cause := lingering(case)):
        return Ruling.of(cause, traits=traits)
    if (
        ended
        and not case.count("succeeded")
        and not any(each.sample.verdict is Verdict.EFFECTIVE for each in active)
    ):
        # One failed try is what retries are for.
        cause = case.aged(ended, ended.since) if ended.count > 1 else replace(ended, verdict=Verdict.WAITING)
        return Ruling.of(
            cause.via(case.ref, summary=f"{about_pods(cause)} The Job tries again."), traits=traits
        )
    # The controller deletes the Pods of a Job that has failed before it says so.
    if not active and not ended and case.count("active") and (last := _last_seen(case)):
        return Ruling.of(last.via(case.ref, summary=about_pods(last)), traits=traits)
    return Ruling(Verdict.WAITING, traits=traits)


def cron_job(case: Case) -> Ruling:
    """Only the runs since the last change count, and of those the newest that has a result."""
    traits = Traits(links.controller(case.resource), active=False)
    if case.resource.deleting or case.own.state is State.SUSPENDED:
        return Ruling(Verdict.WAITING if case.resource.deleting else Verdict.EFFECTIVE, traits=traits)
    changed = case.changed or _LONG_AGO
    jobs = [group.sample for group in case.around.owned(case.resource) if group.sample.ref.type == links.JOB]
    case.knows(links.JOB)
    runs = newest_first([each for each in jobs if (each.created or changed) >= changed])
    refusal = admission.refusal(case, "Job")
    if refusal and not any(each.created and refusal.since and each.created > refusal.since for each in runs):
        return Ruling.of(refusal, traits=traits)
    for run in runs:
        case.unseen |= dict.fromkeys(run.unseen)
        if run.cause:
            return Ruling.of(
                run.cause.via(case.ref, summary=f"The latest run: {run.cause.summary}", predicate=""),
                traits=traits,
            )
        if run.verdict is Verdict.EFFECTIVE:
            ready = (
                None
                if case.own.state is State.PROGRESSING
                else Health(State.READY, "The last run succeeded.")
            )
            return Ruling(Verdict.EFFECTIVE, health=ready, traits=traits)
    if runs:
        return Ruling(Verdict.WAITING, traits=traits)
    if (parse_time(case.resource.status.get("lastScheduleTime")) or _LONG_AGO) <= changed:
        return Ruling(Verdict.UNVERIFIED, traits=traits, notes=_blocked(case, jobs))
    if case.own.state is State.FAILED:
        return Ruling.of(case.aged(case.cause("own-status", case.own.reason, case.own.reason)), traits=traits)
    if case.own.state is not State.READY:
        return Ruling(Verdict.WAITING, traits=traits)
    return Ruling(Verdict.UNVERIFIED if may_overlap(case.resource) else Verdict.EFFECTIVE, traits=traits)


def newest_first(summaries: list[Summary]) -> list[Summary]:
    return sorted(summaries, key=lambda each: (each.created or _LONG_AGO, each.ref), reverse=True)


def _last_seen(case: Case) -> Cause | None:
    """The controller deletes the Pods that were still running, and their status with them."""
    before = case.around.previous(case.resource)
    if before is None or before.cause is None or not before.cause.predicate:
        return None
    return replace(before.cause, path=before.cause.path[1:], run=None, command="")


def _blocked(case: Case, jobs: list[Summary]) -> tuple[Note, ...]:
    """A run from before the change never decides, but under Forbid no other starts until it ends."""
    stuck = [each for each in jobs if each.traits.active and each.verdict is Verdict.FAILED and each.cause]
    if not stuck or case.resource.spec.get("concurrencyPolicy") != "Forbid":
        return ()
    ref, cause = stuck[0].ref, stuck[0].cause
    assert cause is not None
    finding = Finding(
        "blocked-by-earlier-run",
        Severity.WARNING,
        "An earlier run keeps the next from starting",
        f"{ref} has the earlier template, and has not ended. {cause.summary}",
        "With concurrencyPolicy Forbid, no run starts while another is active.",
        "Delete that Job.",
        case.kubectl("delete", "job", ref.name),
    )
    return (Note(finding, (ref, *cause.sources)),)


def _failure(case: Case, condition: Condition, of_pods: Cause | None) -> Cause:
    said = (condition.message or condition.reason or "The Job failed").rstrip(".")
    if (of_pods := of_pods or _last_seen(case)) is None:
        step = "Mend the template, then create the Job again."
        return case.cause(
            "job-failed", f"{said}.", said, verdict=Verdict.FAILED, next_step=step, since=condition.since
        )
    return of_pods.via(
        case.ref, summary=f"{about_pods(of_pods)} {said}.", verdict=Verdict.FAILED, since=condition.since
    )

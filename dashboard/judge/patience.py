"""How long a cause lasts before it is a failure. It goes by the cause, and runs from its first evidence."""

from dataclasses import replace
from datetime import datetime, timedelta

from dashboard.judge.context import RuleContext, later
from dashboard.judge.model import Blame, Diagnosis, Judgement, Verdict
from dashboard.resources import refs
from dashboard.resources.health import State

SLOW = timedelta(minutes=5)
RETRIED = ("crash", "out-of-memory", "probe-kills", "hook-fails", "evicted", "pod-failed")
"""The causes that use up one of a Job's tries."""
# Writes this close to an object's own are taken for parts of the same change.
_BEFORE, _AFTER = 60, 300
_LONGEST_STAND = 900
_LOOK_AGAIN = 2
_STARTING = ("probe", "claim-pending", "provisioning", "volume-pending")


def aged(
    context: RuleContext, cause: Diagnosis, since: datetime | None = None, wait: timedelta | None = None
) -> Diagnosis:
    """A failure after the grace period. A cause in the surroundings needs action after five minutes.

    Without `since`, it dates from when it was first seen or, if nobody was looking, from the last change.
    """
    before = context.previous
    if before and before.cause and before.cause.code == cause.code and before.cause.since:
        since = min(before.cause.since, since or context.now)
    elif before and since is None:
        since = context.now
    since = max(filter(None, (since, context.changed)), default=None)
    is_outside = cause.blame is Blame.SURROUNDINGS
    wait = SLOW if is_outside else wait or context.settings.grace
    if since and not context.has_passed(later(since, wait.total_seconds())):
        return replace(cause, since=since, verdict=Verdict.WAITING)
    return replace(cause, since=since, verdict=Verdict.HELD if is_outside else Verdict.FAILED)


def unless_mending(context: RuleContext, cause: Diagnosis, tried: datetime | None = None) -> Diagnosis:
    """Stops the clock of a failure that another part of the change may mend, as a database can.

    `tried` is when the try that failed last began. A try from before that part was ready proves nothing.
    """
    if cause.verdict is not Verdict.FAILED or cause.since is None:
        return cause
    before = context.previous.cause if context.previous else None
    has_failed = before is not None and (before.code, before.verdict) == (cause.code, Verdict.FAILED)
    parts = [] if has_failed else _other_parts(context, cause.since)
    if _stands(context, parts, cause.since):
        return replace(cause, verdict=Verdict.WAITING, stands=True)
    ready = [each.settled for each in parts if each.verdict is Verdict.EFFECTIVE]
    mended = max(filter(None, [*ready, *(_configured(context) if tried else ())]), default=None)
    if mended is None or mended <= cause.since:
        return cause
    has_lasted = context.has_passed(later(mended, context.settings.grace.total_seconds()))
    if has_lasted and (tried is None or tried >= mended):
        return cause
    return replace(cause, verdict=Verdict.WAITING, stands=True)


def is_accompanied(context: RuleContext, since: datetime) -> bool:
    """Whether a workload that came with the object is still on its way."""
    return _stands(
        context, [each for each in _other_parts(context, since) if each.ref.type in refs.TEMPLATES], since
    )


def _stands(context: RuleContext, parts: list[Judgement], since: datetime) -> bool:
    if found := any(map(_is_under_way, parts)) and context.now < later(since, _LONGEST_STAND):
        context.has_passed(later(context.now, _LOOK_AGAIN))
    return found


def _other_parts(context: RuleContext, since: datetime) -> list[Judgement]:
    own = context.ancestors()
    written = max(filter(None, (each.written for each in own)), default=None) or context.changed or since
    first = later(written, -_BEFORE)
    last = min(later(written, _AFTER), later(since, context.settings.grace.total_seconds()))
    skipped = {context.ref, *(each.ref for each in own)}
    return [
        each
        for each in context.neighbours()
        if each.written
        and first <= each.written <= last
        and each.ref not in skipped
        and not any(above.ref in skipped for above in context.graph.ancestors(each.ref))
    ]


def _is_under_way(part: Judgement) -> bool:
    if part.verdict is not Verdict.WAITING or part.health.state in (State.SUSPENDED, State.TERMINATING):
        return False
    if (cause := part.cause) is None or cause.blame is Blame.SURROUNDINGS:
        return True
    retries = part.ref.type == refs.JOB and cause.code in RETRIED
    return retries or (cause.code in _STARTING and not cause.stands)


def _configured(context: RuleContext) -> list[datetime | None]:
    """When the ConfigMaps and Secrets that it reads were last written."""
    targets = {use.target for use in context.uses if use.target.type in refs.WITH_KEYS}
    latest = (versions[-1] for ref in targets - context.implicit if (versions := context.versions(ref)))
    return [each.since or max((write.time for write in each.writes), default=None) for each in latest]

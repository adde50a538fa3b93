"""Any kind without a rule of its own: its own status, and whatever it owns."""

from dataclasses import replace

from dashboard.judge import effects, generations
from dashboard.judge.context import RuleContext, later
from dashboard.judge.health.conditions import find
from dashboard.judge.health.general import NO_STATUS, SEE_EVENTS
from dashboard.judge.health.pauses import held_back
from dashboard.judge.kinds import configmaps
from dashboard.judge.model import (
    OWN_STATUS,
    Diagnosis,
    Judgement,
    Premise,
    RuleResult,
    Severity,
    Verdict,
)
from dashboard.judge.patience import aged, is_accompanied, unless_mending
from dashboard.resources import refs
from dashboard.resources.health import State
from dashboard.resources.objects import Resource, integer, mappings, parse_time, text

SELECTS_NOTHING = "selects-nothing"
# Their status is older than observedGeneration, and their spec hardly changes.
_DATELESS = {
    ("", "Namespace"),
    ("", "Node"),
    ("", "PersistentVolume"),
    ("", "ResourceQuota"),
    ("apiregistration.k8s.io", "APIService"),
    ("certificates.k8s.io", "CertificateSigningRequest"),
    ("storage.k8s.io", "VolumeAttachment"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
}
_FIRST_STATUS_SECONDS = 5
_RUNS = (refs.JOB, refs.POD)


def owner(context: RuleContext) -> RuleResult:
    own = by_own_status(context)
    is_resting = context.resource.deleting or context.own.state is State.SUSPENDED
    if is_resting or context.own.basis.erred or _lags(context.resource):
        return own
    owned = _current(context)
    for each in owned:
        context.unseen |= dict.fromkeys(each.unseen)
    if context.own.state in (State.PROGRESSING, State.FAILED) and not owned and context.ref.namespace:
        context.knows(refs.POD)
    result = _by_owned(context, own, owned)
    # An owner of ReplicaSets is a workload, whatever its kind.
    if current := next((each for each in owned if each.ref.type == refs.REPLICA_SET), None):
        startup = max(group.sample.facts.startup for group in context.owned(refs.REPLICA_SET))
        facts = current.facts._replace(
            controller=refs.controller(context.resource), revision="", startup=startup
        )
        return result._replace(facts=facts, findings=configmaps.findings(context, facts.stale))
    return result


def _by_owned(context: RuleContext, own: RuleResult, owned: list[Judgement]) -> RuleResult:
    causes = [each.cause for each in owned if each.cause and context.ref not in each.cause.path]
    if context.own.state is State.READY:
        causes = list(filter(_outweighs_ready, causes))
    cause = min(causes, key=lambda each: (each.verdict.rank, -len(each.path), each.path), default=None)
    if cause and (own.cause is None or cause.verdict is not Verdict.HELD):
        verdict = min(cause.verdict, own.verdict if own.cause else cause.verdict, key=lambda each: each.rank)
        # The first owner that is no built-in kind names the object below it, and those above add nothing.
        lead = cause.via if cause.is_named else cause.under
        return RuleResult.of(lead(context.ref, verdict=verdict))
    pending = next((each.pending for each in owned if each.pending and context.ref not in each.pending), None)
    return RuleResult(Verdict.WAITING, pending=(context.ref, *pending)) if pending and not own.cause else own


def _outweighs_ready(cause: Diagnosis) -> bool:
    """Beside an owner's Ready, broken Pods of a workload are news.

    What a part says of itself is not, nor a failed run, nor a Service for a role that no Pod has.
    """
    if any(ref.type in refs.LONG_RUNNING for ref in cause.path):
        return True
    is_run = cause.path[-1].type in _RUNS and cause.path[0].type not in (*_RUNS, refs.SERVICE, refs.CRON_JOB)
    return cause.code not in (OWN_STATUS, SELECTS_NOTHING) and not is_run


def by_own_status(context: RuleContext, dated: bool = False) -> RuleResult:
    resource, state = context.resource, context.own.state
    if state is State.FAILED:
        return RuleResult.of(_own_failure(context))
    if state is State.SUSPENDED:
        return _paused(context)
    if state is State.READY:
        is_dated = dated or context.ref.type in _DATELESS or generations.observed(resource) is not None
        return RuleResult(Verdict.EFFECTIVE if is_dated else Verdict.UNVERIFIED)
    if state is not State.UNKNOWN or context.own.basis.erred:
        return RuleResult(Verdict.WAITING)
    return RuleResult(
        Verdict.WAITING if context.own is NO_STATUS and _awaits_status(context) else Verdict.UNVERIFIED
    )


def _paused(context: RuleContext) -> RuleResult:
    step = (
        "Let it go on, or take the edit back."
        if context.own.basis.held
        else "Resume it, or take the edit back."
    )
    cause = context.cause(
        "paused", context.own.reason, verdict=Verdict.HELD, next_step=step, since=context.changed
    )
    if context.own.basis.held or held_back(context.resource):
        return RuleResult.of(cause)
    if generations.has_seen(context.resource) or not context.kind.name or "." not in context.ref.group:
        return RuleResult(Verdict.EFFECTIVE)
    if context.resource.generation == 1:
        return RuleResult(Verdict.UNVERIFIED)
    # The pause itself was a generation. Only who saw the change knows whether it held anything else.
    premises = (Premise(context.ref, effects.TEMPLATE, having=("pause",), may_guess=False),)
    finding = Diagnosis.finding(
        "paused-unseen",
        Severity.NOTE,
        "Nothing has acted on its latest spec",
        "It is paused, and its status does not describe this generation.",
        "Whatever was edited along with the pause waits for its end.",
        step,
    )
    return RuleResult(
        Verdict.UNVERIFIED, findings=(replace(finding, verdict=Verdict.HELD, premises=premises),)
    )


def _awaits_status(context: RuleContext) -> bool:
    """False for a kind whose status nobody writes, once a controller would have written it."""
    kind, group = context.kind, context.ref.group
    if not kind.name:
        return "." in group and not group.endswith(".k8s.io")
    if not kind.expects_status or kind.upgrade_command or not (created := context.resource.created):
        return kind.expects_status
    patience = 2 * context.settings.lag.total_seconds() if kind.tells_health else _FIRST_STATUS_SECONDS
    if not context.has_passed(later(created, patience)) or (
        kind.tells_health and context.has_reporting_sibling()
    ):
        return True
    # Its controller may be a part of the same change.
    return kind.tells_health and is_accompanied(context, created)


def _own_failure(context: RuleContext) -> Diagnosis:
    event = context.events[0] if context.own is SEE_EVENTS else None
    reason = event.message if event and event.message.strip() else context.own.reason
    cause = context.cause(OWN_STATUS, reason, reason, event)
    final = find(context.resource, "Stalled", "True") or find(context.resource, "Progressing", "False")
    if final and (final.type == "Stalled" or final.reason == "ProgressDeadlineExceeded"):
        return replace(cause, verdict=Verdict.FAILED, since=final.since)
    times = [
        parse_time(each.get("lastTransitionTime"))
        for each in mappings(context.resource.status.get("conditions"))
        if (message := text(each.get("message"))) and message[:40] in reason
    ]
    return unless_mending(context, aged(context, cause, min(filter(None, times), default=None)))


def _lags(resource: Resource) -> bool:
    """Whether status describes an earlier generation. What the object owns is then that generation's work."""
    return (resource.generation or 0) > 1 and 0 < (generations.observed(resource) or 0) < (
        resource.generation or 0
    )


def _current(context: RuleContext) -> list[Judgement]:
    """Without earlier revisions, and without runs that are over or have been followed by another."""
    if not (owned := [group.sample for group in context.owned()]):
        return []
    revisions = [each for each in owned if each.ref.type == refs.REPLICA_SET and each.facts.revision]
    newest = max((integer(each.facts.revision) or 0 for each in revisions), default=0)
    ended = [each for each in owned if each.ref.type in _RUNS and not each.facts.active]
    latest = max((each.created for each in owned if each.ref.type in _RUNS and each.created), default=None)

    def counts(each: Judgement) -> bool:
        if each in revisions:
            return (integer(each.facts.revision) or 0) == newest
        if each not in ended:
            return not _is_left_over(context, each, owned)
        since_change = not each.created or not context.changed or each.created >= context.changed
        return context.own.state is State.FAILED or (
            context.own.state is not State.READY and since_change and each.created == latest
        )

    return list(filter(counts, owned))


def _is_left_over(context: RuleContext, child: Judgement, owned: list[Judgement]) -> bool:
    """A custom resource from before its owner's last change, with a successor or an old failure."""
    if (
        child.ref.type in refs.TEMPLATES
        or "." not in child.ref.group
        or not child.created
        or not context.changed
    ):
        return False
    changed = later(context.changed, -1)
    if child.created >= changed or (child.written or child.created) >= changed:
        return False
    is_followed = any(
        each.ref.type == child.ref.type and each.created and each.created >= changed for each in owned
    )
    cause = child.cause
    is_over = cause is not None and not any(ref.type in refs.LONG_RUNNING for ref in cause.path)
    return is_followed or (
        is_over
        and context.own.state is not State.FAILED
        and cause is not None
        and (cause.since or changed) < changed
    )

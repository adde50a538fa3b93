"""Any kind without a rule of its own: its own status, and whatever it owns."""

from dataclasses import replace

from dashboard.judge import generations
from dashboard.judge.context import RuleContext
from dashboard.judge.health.conditions import find
from dashboard.judge.health.general import NO_STATUS, SEE_EVENTS
from dashboard.judge.health.pauses import held_back
from dashboard.judge.model import OWN_STATUS, Diagnosis, Judgement, RuleResult, Verdict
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
_RUNS = (refs.JOB, refs.POD)


def owner(context: RuleContext) -> RuleResult:
    own = by_own_status(context)
    if (
        context.resource.deleting
        or context.own.state is State.SUSPENDED
        or context.own.basis.erred
        or _lags(context.resource)
    ):
        return own
    owned = _current(context)
    for each in owned:
        context.unseen |= dict.fromkeys(each.unseen)
    if context.own.state in (State.PROGRESSING, State.FAILED) and not owned and context.ref.namespace:
        context.knows(refs.POD)
    causes = [each.cause for each in owned if each.cause and context.ref not in each.cause.path]
    if context.own.state is State.READY:
        # Beside its own Ready, what one of its parts says of itself is no news. Broken Pods are.
        causes = [
            each for each in causes if each.code != OWN_STATUS or each.path[-1].type in refs.LONG_RUNNING
        ]
        # Nor is a Service that it keeps for a role that no Pod has.
        causes = [each for each in causes if each.code != SELECTS_NOTHING]
    cause = min(causes, key=lambda each: (each.verdict.rank, -len(each.path), each.path), default=None)
    if cause and (own.cause is None or cause.verdict is not Verdict.HELD):
        verdict = min(cause.verdict, own.verdict if own.cause else cause.verdict, key=lambda each: each.rank)
        # The first owner that is no built-in kind names the object below it, and those above add nothing.
        lead = cause.via if cause.is_named else cause.under
        return RuleResult.of(lead(context.ref, verdict=verdict))
    pending = next((each.pending for each in owned if each.pending and context.ref not in each.pending), None)
    return RuleResult(Verdict.WAITING, pending=(context.ref, *pending)) if pending and not own.cause else own


def by_own_status(context: RuleContext, dated: bool = False) -> RuleResult:
    resource, state = context.resource, context.own.state
    if state is State.FAILED:
        return RuleResult.of(_own_failure(context))
    if state is State.SUSPENDED and (context.own.basis.held or held_back(resource)):
        step = (
            "Let it go on, or take the edit back."
            if context.own.basis.held
            else "Resume it, or take the edit back."
        )
        return RuleResult.of(
            context.cause(
                "paused", context.own.reason, verdict=Verdict.HELD, next_step=step, since=context.changed
            )
        )
    if state is State.SUSPENDED:
        return RuleResult(Verdict.EFFECTIVE)
    if state is State.READY:
        return RuleResult(
            Verdict.EFFECTIVE
            if dated or context.ref.type in _DATELESS or generations.observed(resource) is not None
            else Verdict.UNVERIFIED
        )
    if state is not State.UNKNOWN or context.own.basis.erred:
        return RuleResult(Verdict.WAITING)
    expects_status = (
        context.kind.expects_status
        if context.kind.name
        else "." in resource.group and not resource.group.endswith(".k8s.io")
    )
    return RuleResult(Verdict.WAITING if context.own is NO_STATUS and expects_status else Verdict.UNVERIFIED)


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
    return context.aged(cause, min(filter(None, times), default=None))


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
            return True
        since_change = not each.created or not context.changed or each.created >= context.changed
        return context.own.state is State.FAILED or (
            context.own.state is not State.READY and since_change and each.created == latest
        )

    return list(filter(counts, owned))

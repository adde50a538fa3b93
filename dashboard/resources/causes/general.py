"""Any other kind: its own status, and whatever it owns."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from dashboard.resources import links
from dashboard.resources.causes.case import Case
from dashboard.resources.causes.model import Cause, Ruling, Summary, Verdict
from dashboard.resources.health import NO_STATUS, SEE_EVENTS, State, held_back
from dashboard.resources.health.conditions import find
from dashboard.resources.health.fields import parts
from dashboard.resources.objects import Resource, integer, mappings, parse_time, text

OWN = "own-status"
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
_RUNS = (links.JOB, links.POD)


def is_own(cause: Cause) -> bool:
    """It only repeats the object's reason."""
    return cause.code == OWN and len(cause.path) == 1


def owner(case: Case) -> Ruling:
    own = by_own_status(case)
    if (
        case.resource.deleting
        or case.own.state is State.SUSPENDED
        or case.own.basis.erred
        or _lags(case.resource)
    ):
        return own
    owned = _current(case)
    for each in owned:
        case.unseen |= dict.fromkeys(each.unseen)
    if case.own.state in (State.PROGRESSING, State.FAILED) and not owned and case.ref.namespace:
        case.knows(links.POD)
    causes = [each.cause for each in owned if each.cause and case.ref not in each.cause.path]
    if case.own.state is State.READY:
        # Beside its own Ready, what one of its parts says of itself is no news. Broken Pods are.
        causes = [each for each in causes if each.code != OWN or each.path[-1].type in links.LONG_RUNNING]
        # Nor is a Service that it keeps for a role that no Pod has.
        causes = [each for each in causes if each.code != SELECTS_NOTHING]
    cause = min(causes, key=lambda each: (each.verdict.rank, -len(each.path), each.path), default=None)
    if cause and (own.cause is None or cause.verdict is not Verdict.HELD):
        verdict = min(cause.verdict, own.verdict if own.cause else cause.verdict, key=lambda each: each.rank)
        return Ruling.of(cause.via(case.ref, summary=_named(cause), verdict=verdict, predicate=""))
    pending = next((each.pending for each in owned if each.pending and case.ref not in each.pending), None)
    return Ruling(Verdict.WAITING, pending=(case.ref, *pending)) if pending and not own.cause else own


def by_own_status(case: Case, dated: bool = False) -> Ruling:
    resource, state = case.resource, case.own.state
    if state is State.FAILED:
        return Ruling.of(_own_failure(case))
    if state is State.SUSPENDED and (case.own.basis.held or held_back(resource)):
        step = (
            "Let it go on, or take the edit back."
            if case.own.basis.held
            else "Resume it, or take the edit back."
        )
        return Ruling.of(
            case.cause("paused", case.own.reason, verdict=Verdict.HELD, next_step=step, since=case.changed)
        )
    if state is State.SUSPENDED:
        return Ruling(Verdict.EFFECTIVE)
    if state is State.READY:
        return Ruling(
            Verdict.EFFECTIVE
            if dated or case.ref.type in _DATELESS or next(_claims(resource), None) is not None
            else Verdict.UNVERIFIED
        )
    if state is not State.UNKNOWN or case.own.basis.erred:
        return Ruling(Verdict.WAITING)
    expects_status = (
        case.facts.expects_status
        if case.facts.name
        else "." in resource.group and not resource.group.endswith(".k8s.io")
    )
    return Ruling(Verdict.WAITING if case.own is NO_STATUS and expects_status else Verdict.UNVERIFIED)


def _own_failure(case: Case) -> Cause:
    event = case.events[0] if case.own is SEE_EVENTS else None
    reason = event.message if event and event.message.strip() else case.own.reason
    cause = case.cause(OWN, reason, reason, event)
    final = find(case.resource, "Stalled", "True") or find(case.resource, "Progressing", "False")
    if final and (final.type == "Stalled" or final.reason == "ProgressDeadlineExceeded"):
        return replace(cause, verdict=Verdict.FAILED, since=final.since)
    times = [
        parse_time(each.get("lastTransitionTime"))
        for each in mappings(case.resource.status.get("conditions"))
        if (message := text(each.get("message"))) and message[:40] in reason
    ]
    return case.aged(cause, min(filter(None, times), default=None))


def _claims(resource: Resource) -> Iterator[int]:
    """The generations that status says it describes, the nearest first."""
    if (observed := resource.observed_generation) is not None:
        yield observed
    for _, part in chain([("", resource.status)], parts(resource.status)):
        for each in mappings(part["conditions"]) if "conditions" in part else ():
            if (observed := integer(each.get("observedGeneration"))) is not None:
                yield observed


def _lags(resource: Resource) -> bool:
    """What it owns is then the work of an earlier generation."""
    generation, newest = resource.generation or 0, 0
    for claim in _claims(resource) if generation > 1 else ():
        if (newest := max(newest, claim)) >= generation:
            return False
    return newest > 0


def _current(case: Case) -> list[Summary]:
    """Without earlier revisions, and without runs that are over or have been followed by another."""
    if not (owned := [group.sample for group in case.around.owned(case.resource)]):
        return []
    revisions = [each for each in owned if each.ref.type == links.REPLICA_SET and each.traits.revision]
    newest = max((integer(each.traits.revision) or 0 for each in revisions), default=0)
    ended = [each for each in owned if each.ref.type in _RUNS and not each.traits.active]
    latest = max((each.created for each in owned if each.ref.type in _RUNS and each.created), default=None)

    def counts(each: Summary) -> bool:
        if each in revisions:
            return (integer(each.traits.revision) or 0) == newest
        if each not in ended:
            return True
        since_change = not each.created or not case.changed or each.created >= case.changed
        return case.own.state is State.FAILED or (
            case.own.state is not State.READY and since_change and each.created == latest
        )

    return list(filter(counts, owned))


def _named(cause: Cause) -> str:
    """The first owner that is no built-in kind names the object below it. Those above add nothing."""
    child = cause.path[0]
    is_named = cause.code == "stale-configuration" or (
        len(cause.path) > 1 and cause.summary.startswith(tuple(f"{ref}: " for ref in cause.path[1:]))
    )
    return cause.summary if is_named else f"{child}: {cause.summary}"

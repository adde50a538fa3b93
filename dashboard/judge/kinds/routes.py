"""Ingresses and routes, whose backends must be there. An Ingress has the health of a load balancer."""

import re

from dashboard.judge import effects
from dashboard.judge.context import RuleContext, later
from dashboard.judge.kinds import owners
from dashboard.judge.model import Diagnosis, RuleResult, Verdict
from dashboard.judge.patience import aged, unless_mending
from dashboard.judge.references import Use
from dashboard.resources.health import Health, State
from dashboard.resources.objects import dig, mappings
from dashboard.resources.refs import SERVICE

_ANSWER_SECONDS = 10
_ACCEPTED = re.compile("Success|Reconciled|AddedOrUpdated|Accepted|IPChanged")
_BROKEN = Health(State.PROGRESSING, "A backend is missing or not ready.")
# The AWS load balancer controller takes such a backend from an annotation.
_NO_SERVICE = "use-annotation"


def ingress(context: RuleContext) -> RuleResult:
    if context.resource.deleting:
        return RuleResult(Verdict.WAITING)
    if context.own.state is State.FAILED:
        return owners.by_own_status(context)
    if cause := _backends(context):
        return RuleResult.of(cause, health=_BROKEN)
    backends = [context.judgement(use.target) for use in _services(context)]
    if any(each and each.health.state is State.PROGRESSING for each in backends):
        return RuleResult(Verdict.WAITING, health=_BROKEN)
    for each in backends:
        context.unseen |= dict.fromkeys(each.unseen if each else ())
    if refusal := _refused(context):
        return RuleResult.of(refusal, health=Health(State.PROGRESSING, "Its controller has warned about it."))
    has_address = bool(dig(context.resource.status, "loadBalancer", "ingress"))
    if not backends or not all(each and each.health.state is not State.UNKNOWN for each in backends):
        health = (
            Health(State.READY, "It has an address.")
            if has_address
            else Health(State.UNKNOWN, "Its backends cannot be seen from here.")
        )
        return RuleResult(Verdict.UNVERIFIED, health=health)
    if has_address:
        return RuleResult(Verdict.EFFECTIVE, health=Health(State.READY, "Every backend is there."))
    has_waited = not context.changed or context.has_passed(later(context.changed, _ANSWER_SECONDS))
    health = Health(State.READY, "Every backend is there, but no controller has given it an address.")
    return RuleResult(Verdict.UNVERIFIED if has_waited else Verdict.WAITING, health=health)


def _refused(context: RuleContext) -> Diagnosis | None:
    """An Ingress has no conditions, so its controller objects and accepts in Events."""
    # A controller notes each try with a Normal Event, and cert-manager its own work.
    event = next((each for each in context.events if each.warning or _ACCEPTED.search(each.reason)), None)
    if (
        not event
        or not event.warning
        or (event.last_seen and context.changed and event.last_seen < context.changed)
    ):
        return None
    said, step = f"Its controller refuses it: {event.message}", "Correct what the controller names."
    return unless_mending(
        context, aged(context, context.cause("refused", said, "", event, next_step=step), event.first_seen)
    )


def route(context: RuleContext) -> RuleResult:
    cause = None if context.resource.deleting else _backends(context)
    if cause is None:
        return owners.by_own_status(context)
    return RuleResult.of(
        cause, health=None if context.own.state in (State.FAILED, State.PROGRESSING) else _BROKEN
    )


def _services(context: RuleContext) -> list[Use]:
    return [
        use
        for use in context.uses
        if use.target.type == SERVICE and not use.optional and use.port != _NO_SERVICE
    ]


def dangling(context: RuleContext) -> list[Diagnosis]:
    """The cause of each backend that has one."""
    return [cause for use in _services(context) if (cause := _backend(context, use))]


def _backends(context: RuleContext) -> Diagnosis | None:
    return min(dangling(context), key=lambda cause: (cause.verdict.rank, len(cause.path)), default=None)


def _backend(context: RuleContext, use: Use) -> Diagnosis | None:
    if context.is_missing(use.target):
        return missing(context, use, "Correct the backend's name, or create the Service.")
    service, judged = context.read(use.target), context.judgement(use.target)
    if service and use.port is not None and service.spec.get("type") != "ExternalName":
        ports = mappings(service.spec.get("ports"))
        if not any(use.port in (port.get("name"), port.get("port")) for port in ports):
            offered = ", ".join(
                f"{port.get('port')} ({port['name']})" if port.get("name") else str(port.get("port"))
                for port in ports
            )
            said = f"{use.target} has no port {use.port}. It has: {offered or 'none'}."
            evidence, step = f"A backend names port {use.port}.", "Correct the backend's port."
            return aged(
                context,
                context.cause(
                    "missing-port",
                    said,
                    evidence,
                    next_step=step,
                    quotes=[use.target],
                    premises=effects.absence(use.target, use.port),
                ),
            )
    if judged and judged.cause and context.ref not in judged.cause.path:
        return judged.cause.under(context.ref)
    return None


def missing(context: RuleContext, use: Use, step: str) -> Diagnosis:
    said, evidence = f"The {use.target} does not exist.", f"Its spec names {use.target}."
    premises = effects.absence(use.target)
    cause = context.cause(
        "missing-reference", said, evidence, next_step=step, quotes=[use.target], premises=premises
    )
    return unless_mending(context, aged(context, cause))

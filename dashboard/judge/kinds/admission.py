"""A workload that may not create what it needs. Most kinds say so only in an Event."""

import re
from typing import Any

from dashboard.judge import effects
from dashboard.judge.context import RuleContext
from dashboard.judge.model import Blame, Diagnosis, Premise, Weight
from dashboard.judge.patience import aged, unless_mending
from dashboard.resources.refs import SERVICE_ACCOUNT

_PREAMBLE = re.compile(
    r"^(Error creating( job)?: |create (Pod|Claim) .*? failed error: )?(\S+ \"[^\"]*\" is forbidden: )?", re.I
)
_REASONS = [
    (
        r"exceeded quota: ([^,]+), requested: (.*?), used",
        "the quota {0} has no room for {1}",
        "Raise the quota, or ask for less.",
    ),
    (
        r"failed quota: ([^:]+): must specify (.*)",
        "the quota {0} demands {1}",
        "Set those requests and limits.",
    ),
    (
        r'serviceaccount "([^"]+)" not found',
        "the ServiceAccount {0} does not exist",
        "Create it, or correct serviceAccountName.",
    ),
    (
        r"no PriorityClass with name (\S+)",
        "the PriorityClass {0} does not exist",
        "Create it, or correct priorityClassName.",
    ),
    (
        r'RuntimeClass "([^"]+)" not found',
        "the RuntimeClass {0} does not exist",
        "Create it, or correct runtimeClassName.",
    ),
    (
        r'violates PodSecurity "([^"]+)": (.*)',
        "it violates PodSecurity {0}: {1}",
        "Set the security context that this level demands.",
    ),
    (
        r'failed calling webhook "([^"]+)"',
        "the webhook {0} does not answer",
        "Check the service behind that webhook.",
    ),
]


def reason(message: str) -> tuple[str, str]:
    """Admission's refusal in plain words, and the next step."""
    for pattern, words, advice in _REASONS:
        if found := re.search(pattern, message):
            return words.format(*found.groups()).rstrip("."), advice
    return _PREAMBLE.sub("", message).rstrip("."), "Change the template so that admission accepts it."


def refusal(context: RuleContext, what: str = "Pod") -> Diagnosis | None:
    """For a workload that lacks some of what it wants."""
    event = None
    if condition := context.condition("ReplicaFailure", "True"):
        if condition.reason == "FailedDelete":
            return None
        message, since = condition.message, condition.since
    else:
        # A StatefulSet creates its claims first, and that success says nothing about its Pod.
        event = next(
            (
                each
                for each in context.events
                if each.reason == "FailedCreate"
                or (each.reason == "SuccessfulCreate" and " Claim " not in each.message)
            ),
            None,
        )
        if event is None or event.reason != "FailedCreate":
            return None
        if event.last_seen and context.changed and event.last_seen < context.changed:
            return None
        message, since = event.message, event.first_seen
    why, step = reason(message)
    summary = f"A {what} cannot be created: {why}."
    account = re.search(r'serviceaccount "([^"]+)" not found', message)
    told: dict[str, Any] = {
        "also": [Premise(None, effects.REPLICAS, Weight.INDIRECT)] if "quota" in message else []
    }
    if account:
        ref = SERVICE_ACCOUNT.named(context.ref.namespace, account[1])
        if context.read(ref):
            return None  # it has been created since, and the controller will try again
        told["premises"] = effects.absence(ref)
    is_webhook_down = "failed calling webhook" in message
    told["blame"] = Blame.SURROUNDINGS if is_webhook_down else Blame.CHANGE
    cause = aged(context, context.cause("admission", summary, message, event, next_step=step, **told), since)
    return unless_mending(context, cause) if account else cause

"""Sentences about one Pod or many."""

from dataclasses import replace
from typing import Any

from dashboard.judge.context import RuleContext
from dashboard.judge.model import Diagnosis
from dashboard.resources.wording import counted

_PLURALS = {"crashes": "crash", "was": "were", "is": "are", "has": "have", "does": "do"}


def sentence(subject: str, predicate: str, count: int = 1) -> str:
    """The predicate starts with a verb in the singular."""
    verb, space, rest = predicate.partition(" ")
    word = verb.rstrip(":")
    if count > 1:
        verb = _PLURALS.get(word, word.removesuffix("s")) + verb[len(word) :]
        rest = rest.replace(" and is killed", " and are killed")
    return f"{subject} {verb}{space}{rest}".rstrip(".") + "."


def about_pods(cause: Diagnosis, adjective: str = "", among_others: bool = False) -> str:
    """Such as "The new Pod crashes." or "3 Pods crash."."""
    if not cause.predicate:
        return cause.summary
    noun = f"{adjective} Pod".strip()
    subject = f"The {noun}" if cause.count == 1 and not among_others else counted(cause.count, noun)
    return sentence(subject, cause.predicate, cause.count)


def pod_cause(context: RuleContext, code: str, predicate: str, *evidence: Any, **rest: Any) -> Diagnosis:
    cause = context.cause(code, predicate, *evidence, **rest)
    return replace(cause, summary=sentence("The Pod", cause.summary), predicate=cause.summary)

"""Causes as history stores them. The `quotes` of such a cause are all that needs a right to be read."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from dashboard.history import policy
from dashboard.history.record.observations import VerdictObservation
from dashboard.history.storage import clean
from dashboard.judge.ledger import Report
from dashboard.judge.model import Blame, Diagnosis, Verdict
from dashboard.resources.objects import Json, Resource
from dashboard.resources.paths import get, walk
from dashboard.resources.privacy.redaction import is_mark
from dashboard.resources.privacy.sensitive import credentials
from dashboard.resources.refs import Ref

_WORDS = ("summary", "evidence", "next_step", "command")
_SECRET_CHARACTERS = 4


def dump(cause: Diagnosis | None) -> Json | None:
    if cause is None:
        return None
    return {
        **{field: getattr(cause, field) for field in ("code", "serving", "blame", "change", *_WORDS)},
        **{
            name: [[clean(part, 512) for part in ref] for ref in refs]
            for name, refs in [("path", cause.path), ("sources", cause.quotes)]
        },
    }


def load(stored: Json | None, verdict: Verdict = Verdict.WAITING) -> Diagnosis | None:
    if stored is None:
        return None
    return Diagnosis(
        stored["code"],
        path=tuple(Ref(*each) for each in stored["path"]),
        quotes=tuple(Ref(*each) for each in stored["sources"]),
        verdict=verdict,
        serving=stored.get("serving", ""),
        blame=Blame(stored.get("blame", Blame.CHANGE)),
        change=stored.get("change"),
        **{field: stored[field] for field in _WORDS},
    )


def redacted(seen: VerdictObservation) -> Report:
    """The report, without the values that history redacts."""
    if not (report := seen.report).diagnoses:
        return report
    quoted = [(kind, entry.load()) for kind, entry in [(seen.kind, seen.entry), *seen.quoted]]
    values = {value for kind, resource in quoted for value in _redacted_values(kind, resource)}
    known = credentials(resource.raw for _, resource in quoted)
    hidden = sorted(values, key=len, reverse=True)

    def told(text: str) -> str:
        for value in hidden:
            text = text.replace(value, "[redacted]").replace(" ".join(value.split()) or value, "[redacted]")
        return clean(policy.redacted_text(seen.kind, text, known), 2000)

    def safe(cause: Diagnosis) -> Diagnosis:
        words: dict[str, Any] = {field: told(getattr(cause, field)) for field in _WORDS}
        return replace(cause, **words)

    return report._replace(
        cause=report.cause and safe(report.cause), findings=tuple(map(safe, report.findings))
    )


def _redacted_values(kind: str, resource: Resource) -> set[str]:
    """Not those that the object also has in plain sight. That its status repeats one does not count."""
    kept = policy.redacted(kind, resource)
    shown = set(_strings({**kept.raw, "status": None}))
    values = set(_strings({**resource.raw, "status": None})) - shown
    marked = (path for path, each in walk(kept.status) if is_mark(each))
    values.update(value for path in marked for value in _strings(get(resource.status, path)))
    return {
        value
        for value in values
        if len(value) >= _SECRET_CHARACTERS and not any(value in each for each in shown)
    }


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)

"""How `wait` ends: its exit code, and what it prints then."""

import json
from collections.abc import Iterator
from enum import IntEnum

from dashboard.judge.model import Severity, Verdict
from dashboard.judge.serializing import judgement_json
from dashboard.management import progress, reporting
from dashboard.resources.diff.fields import ABSENT, FieldDiff
from dashboard.resources.objects import Json, shorten
from dashboard.resources.privacy.sensitive import HIDDEN
from dashboard.resources.refs import TEMPLATES
from dashboard.resources.shell import Kubectl
from dashboard.standalone.explaining import NOT_READ
from dashboard.standalone.following import Log, Result
from dashboard.standalone.outcomes import Outcome, has_nothing_to_verify

_DIFFERENCES = 20
_IN_FULL = 5
_FOREIGN = "In trouble, but not by this change"


class Exit(IntEnum):
    PASSED = 0
    FAILED = 1
    BAD_INPUT = 2
    TIMED_OUT = 3
    NOT_THIS_CHANGE = 4


def exit_code(result: Result, strict: bool) -> Exit:
    outcomes = list(result.outcomes.values())
    if result.command_code:
        return Exit.FAILED if any(each.what for each in outcomes) else Exit.BAD_INPUT
    if result.trouble:
        return Exit.TIMED_OUT
    if any(each.is_at_fault for each in outcomes):
        return Exit.FAILED
    if any(each.verdict is Verdict.WAITING for each in outcomes):
        return Exit.TIMED_OUT
    if any(each.is_foreign_trouble for each in outcomes):
        return Exit.NOT_THIS_CHANGE
    return Exit.FAILED if strict and _doubtful(outcomes) else Exit.PASSED


def _doubtful(outcomes: list[Outcome]) -> list[Outcome]:
    """Objects with nothing to verify do not lower a change of which the rest took effect."""
    changed = [each for each in outcomes if each.what]
    has_proof = any(each.verdict is Verdict.EFFECTIVE for each in changed)
    return [
        each
        for each in changed
        if _is_warned(each)
        or (each.verdict is Verdict.UNVERIFIED and not (has_proof and has_nothing_to_verify(each)))
    ]


def _is_warned(outcome: Outcome) -> bool:
    return any(each.severity is Severity.WARNING for each in outcome.judgement.findings)


def lines(
    result: Result, code: Exit, strict: bool, elapsed: str, kubectl: Kubectl, verbose: bool
) -> Iterator[str]:
    """In full, the objects that decided the end and those that come with a warning. Then one closing line."""
    outcomes = list(result.outcomes.values())
    decisive = {
        Exit.FAILED: [
            each for each in outcomes if each.is_at_fault or (result.command_code and each.judgement.cause)
        ]
        or (_doubtful(outcomes) if strict else []),
        Exit.TIMED_OUT: [each for each in outcomes if each.verdict is Verdict.WAITING],
    }.get(code, [])
    further = [
        each
        for each in outcomes
        if each.is_foreign_trouble
        or each.differences
        or (each.what and _is_warned(each))
        or any(finding.code == NOT_READ for finding in each.judgement.findings)
    ]
    for group in (decisive, further):  # a workload says a cause best, and has its log
        group.sort(key=lambda each: (not each.judgement.cause, each.judgement.ref.type not in TEMPLATES))
    told = _once_each([*decisive, *further])
    for outcome in told if verbose else told[:_IN_FULL]:
        yield ""
        yield from _judgement(outcome, kubectl, verbose)
        yield from _differences(outcome.differences)
        yield from _log(log) if (log := result.logs.get(outcome.judgement.ref)) else ()
    if len(told) > _IN_FULL and not verbose:
        yield from ("", f"And {len(told) - _IN_FULL:,} more, which -v 2 prints.")
    yield ""
    if result.trouble:
        yield f"This is only the last that was known. {result.trouble}"
    yield _closing(result, code, elapsed)


def _judgement(outcome: Outcome, kubectl: Kubectl, verbose: bool) -> Iterator[str]:
    judgement, cause = outcome.judgement, outcome.judgement.cause
    is_foreign = cause and outcome.is_foreign_trouble
    yield f"{judgement.ref.kind} {judgement.ref.key}: {_FOREIGN if is_foreign else outcome.verdict.label}"
    if not cause and outcome.verdict is Verdict.WAITING:
        yield f"  {judgement.health.reason}"
    findings = (
        each
        for each in judgement.findings
        if (verbose or each.severity is not Severity.NOTE or each.code == NOT_READ)
        and not (cause and each.code == cause.code)
    )
    yield from reporting.diagnoses(cause, findings, kubectl)


def _once_each(outcomes: list[Outcome]) -> list[Outcome]:
    """One object for each cause."""
    told: dict[object, Outcome] = {}
    for each in outcomes:
        cause = each.judgement.cause
        told.setdefault((cause.code, cause.path[-1]) if cause else each.judgement.ref, each)
    return list(told.values())


def _closing(result: Result, code: Exit, elapsed: str) -> str:
    failed = f"The command failed with exit code {result.command_code}"
    if result.command_code and code is Exit.BAD_INPUT:
        return f"{failed}, and changed nothing."
    if code is Exit.PASSED and result.is_exact and not any(each.what for each in result.outcomes.values()):
        return "Nothing changed."
    differing = sum(bool(each.differences) for each in result.outcomes.values())
    drift = (
        f" {differing:,} of them {'differs' if differing == 1 else 'differ'} from the manifest."
        if differing
        else ""
    )
    opening = f"Timed out after {elapsed}" if code is Exit.TIMED_OUT else f"After {elapsed}"
    opening = f"{failed} after it had made changes" if result.command_code else opening
    advice = " The trouble is not this change's." if code is Exit.NOT_THIS_CHANGE else ""
    return f"{opening}: {progress.tally(result.outcomes)}.{drift}{advice}"


def as_json(outcome: Outcome, kubectl: Kubectl) -> Json:
    differences = [
        {
            "field": each.field,
            "manifest": None if each.added else each.old,
            "cluster": None if each.removed else each.new,
        }
        for each in outcome.differences
    ]
    return judgement_json(outcome.judgement, kubectl) | {
        "differences": differences,
        "changed": outcome.what or None,
    }


def _differences(changes: list[FieldDiff]) -> Iterator[str]:
    def spelt(value: object) -> str:
        return "not set" if value is ABSENT else shorten(json.dumps(value, ensure_ascii=False), 120)

    if changes:
        yield from ("", "  It differs from the manifest:")
    for each in changes[:_DIFFERENCES]:
        if each.added:
            yield f"    {each.field}: still in the cluster, and removed from the manifest"
        elif each.old == HIDDEN:
            yield f"    {each.field}: {'not set' if each.removed else 'another value'} in the cluster"
        else:
            yield f"    {each.field}: {spelt(each.new)} in the cluster, {spelt(each.old)} in the manifest"
    if len(changes) > _DIFFERENCES:
        yield f"    and in {len(changes) - _DIFFERENCES:,} more fields"


def _log(log: Log) -> Iterator[str]:
    whose = f"container {log.container} in {log.pod}"
    yield ""
    if log.lines:
        yield f"  The last log lines of {whose}:"
        yield from (f"    | {shorten(line, 1000).expandtabs()}" for line in log.lines)
    else:
        yield f"  There is no log of {whose}. {log.error}".rstrip()

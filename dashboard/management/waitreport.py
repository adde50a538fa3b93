"""What `wait` prints when it ends."""

import json
from collections.abc import Iterator

from dashboard.judge.kinds.configmaps import STALE
from dashboard.judge.model import Severity, Verdict
from dashboard.judge.serializing import judgement_json
from dashboard.management import reporting
from dashboard.management.markdown import Level, Report, Row
from dashboard.resources.diff.fields import ABSENT, FieldDiff
from dashboard.resources.objects import Json, shorten
from dashboard.resources.privacy.sensitive import HIDDEN
from dashboard.resources.refs import TEMPLATES
from dashboard.resources.shell import Kubectl
from dashboard.standalone.exits import Exit, notable
from dashboard.standalone.explaining import NOT_READ
from dashboard.standalone.following import Log, Result
from dashboard.standalone.outcomes import Outcome, tally

_DIFFERENCES = 20
_IN_FULL = 5
_FOREIGN = "In trouble, but not by this change"


def lines(
    result: Result, code: Exit, strict: bool, elapsed: str, kubectl: Kubectl, verbose: bool
) -> Iterator[str]:
    """In full, the objects that decided the end and those that come with a warning. Then one closing line."""
    told = notable(result, code, strict)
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


def _label(outcome: Outcome) -> str:
    is_foreign = outcome.judgement.cause and outcome.is_foreign_trouble and not outcome.may_put_back
    return _FOREIGN if is_foreign else outcome.verdict.label


def _judgement(outcome: Outcome, kubectl: Kubectl, verbose: bool) -> Iterator[str]:
    judgement, cause = outcome.judgement, outcome.judgement.cause
    yield f"{judgement.ref.kind} {judgement.ref.key}: {_label(outcome)}"
    if not cause and outcome.verdict is Verdict.WAITING:
        yield f"  {judgement.health.reason}"
    findings = (
        each
        for each in judgement.findings
        if (verbose or each.severity is not Severity.NOTE or each.code in (NOT_READ, STALE))
        and not (cause and each.code == cause.code)
    )
    yield from reporting.diagnoses(cause, findings, kubectl)


def report(result: Result, code: Exit, strict: bool, elapsed: str, kubectl: Kubectl) -> Report:
    rows, told = [], notable(result, code, strict)
    for each in told:
        judgement, cause = each.judgement, each.judgement.cause
        is_decisive = not each.is_foreign_trouble and (
            each.is_at_fault or each.verdict is Verdict.WAITING or (strict and code is Exit.FAILED)
        )
        level = Level.ERROR if code and is_decisive else Level.WARNING
        said = f"{each.what}. " * bool(each.what) + each.sentence
        rows.append(Row.of(judgement.ref, _label(each), level, said, cause, judgement.findings, kubectl))
    shown = {each.judgement.ref for each in told}
    rest = [(ref, each) for ref, each in result.outcomes.items() if each.what and ref not in shown]
    rest.sort(key=lambda each: (each[1].verdict.rank, each[0].type not in TEMPLATES))
    rows += (Row(ref, each.verdict.label, None, f"{each.what}.") for ref, each in rest)
    notes = [f"This is only the last that was known. {result.trouble}"] if result.trouble else []
    return Report("Verdict", _closing(result, code, elapsed), rows, notes, code is not Exit.PASSED)


def _closing(result: Result, code: Exit, elapsed: str) -> str:
    failed = f"The command failed with exit code {result.command_code}"
    if result.command_code and code is Exit.BAD_INPUT:
        return f"{failed}, and changed nothing."
    if code is Exit.PASSED and result.is_exact and not any(each.what for each in result.outcomes.values()):
        return "Nothing changed that needs a verdict."
    differing = sum(bool(each.differences) for each in result.outcomes.values())
    drift = (
        f" {differing:,} of them {'differs' if differing == 1 else 'differ'} from the manifest."
        if differing
        else ""
    )
    opening = f"Timed out after {elapsed}" if code is Exit.TIMED_OUT else f"After {elapsed}"
    opening = f"{failed} after it had made changes" if result.command_code else opening
    advice = " The trouble is not this change's." if code is Exit.NOT_THIS_CHANGE else ""
    if advice and any(each.may_put_back for each in result.outcomes.values()):
        advice = " Nothing tells whether this change or an earlier one left the Pods behind."
    return f"{opening}: {tally(result.outcomes)}.{drift}{advice}"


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

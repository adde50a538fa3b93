"""What `plan` prints."""

from collections.abc import Iterator

from dashboard.judge.model import Severity
from dashboard.judge.predictions.images import UNASKED
from dashboard.judge.predictions.model import Action, Forecast, Prediction
from dashboard.judge.predictions.summary import closing, notable, unchecked
from dashboard.management.markdown import Level, Report, Row
from dashboard.resources.shell import Kubectl

_ROWS = 20
_UNCHECKED = 10
_NAME_WIDTH = 40


def report(forecasts: list[Forecast], strict: bool, kubectl: Kubectl) -> Report:
    rows = []
    for each in notable(forecasts):
        level = Level.ERROR if each.objects or strict else Level.WARNING
        level_if_any = level if each.objects or _is_warned(each) else None
        label = each.prediction.label
        rows.append(Row.of(each.ref, label, level_if_any, _said(each), each.cause, each.findings, kubectl))
    has_doubt = any(_is_warned(each) or set(each.unchecked) - {UNASKED} for each in forecasts)
    fails = any(each.objects for each in forecasts) or (strict and has_doubt)
    notes = [f"Not checked: {each}." for each in unchecked(forecasts)]
    return Report("Prediction", closing(forecasts), rows, notes, fails)


def _said(forecast: Forecast) -> str:
    return f"{'Not in your files. ' if forecast.action is Action.NONE else ''}{forecast.summary}"


def _is_warned(forecast: Forecast) -> bool:
    return any(each.severity is Severity.WARNING for each in forecast.findings)


def lines(forecasts: list[Forecast], namespace: str, kubectl: Kubectl, verbose: bool) -> Iterator[str]:
    """Every objection and finding, a few of the other changes, and what was not checked."""
    told = forecasts if verbose else notable(forecasts)
    shown = told if verbose else told[: sum(each.is_marked for each in told) + _ROWS]
    names = [
        f"{each.ref.kind} {each.ref.name if each.ref.namespace == namespace else each.ref.key}"
        for each in shown
    ]
    width = min(max(map(len, names), default=0), _NAME_WIDTH)
    for each, name in zip(shown, names, strict=True):
        yield f"{each.prediction.label:15}{name:{width}}   {_said(each)}".rstrip()
        yield from (f"{'':15}{line}" for line in _details(each, kubectl, verbose))
    if hidden := len(told) - len(shown):
        yield f"{Prediction.NO_OBJECTION.label:15}{hidden:,} more, which -v 2 prints."
    left = unchecked(forecasts)
    yield from (f"Not checked: {each}." for each in (left if verbose else left[:_UNCHECKED]))
    if left[_UNCHECKED:] and not verbose:
        yield f"Not checked: {len(left) - _UNCHECKED:,} more, which -v 2 prints."
    yield closing(forecasts)


def _details(forecast: Forecast, kubectl: Kubectl, verbose: bool) -> Iterator[str]:
    if cause := forecast.cause:
        if verbose and cause.evidence:
            yield f"  Evidence: {cause.evidence}"
        if cause.next_step and len(cause.path) == 1:
            yield f"  Next step: {cause.next_step} {kubectl.aim(cause.command)}".rstrip()
    for each in forecast.findings:
        yield f"  {each.severity.capitalize()}: {each.summary}"

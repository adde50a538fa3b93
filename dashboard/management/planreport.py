"""What `plan` prints, and its exit code."""

from collections import Counter
from collections.abc import Iterator

from dashboard.judge.model import Severity
from dashboard.judge.predictions.images import UNASKED
from dashboard.judge.predictions.model import Action, Forecast, Prediction
from dashboard.resources.refs import LONG_RUNNING
from dashboard.resources.shell import Kubectl
from dashboard.resources.wording import counted

_ROWS = 20
_UNCHECKED = 10
_NAME_WIDTH = 40


def exit_code(forecasts: list[Forecast], strict: bool) -> int:
    has_doubt = any(_is_warned(each) or set(each.unchecked) - {UNASKED} for each in forecasts)
    return int(any(each.objects for each in forecasts) or (strict and has_doubt))


def _is_warned(forecast: Forecast) -> bool:
    return any(each.severity is Severity.WARNING for each in forecast.findings)


def lines(forecasts: list[Forecast], namespace: str, kubectl: Kubectl, verbose: bool) -> Iterator[str]:
    """Every objection and finding, a few of the other changes, and what was not checked."""
    marked = [each for each in forecasts if each.objects or each.findings]
    plain = [each for each in forecasts if not each.objects and not each.findings]
    changed = [each for each in plain if verbose or each.action not in (Action.UNCHANGED, Action.NONE)]
    changed.sort(key=lambda each: (each.action is not Action.DELETE, each.ref.type not in LONG_RUNNING))
    shown = marked + (changed if verbose else changed[:_ROWS])
    names = [
        f"{each.ref.kind} {each.ref.name if each.ref.namespace == namespace else each.ref.key}"
        for each in shown
    ]
    width = min(max(map(len, names), default=0), _NAME_WIDTH)
    for each, name in zip(shown, names, strict=True):
        outside = "Not in your files. " if each.action is Action.NONE else ""
        yield f"{each.prediction.label:15}{name:{width}}   {outside}{each.summary}".rstrip()
        yield from (f"{'':15}{line}" for line in _details(each, kubectl, verbose))
    if hidden := len(marked) + len(changed) - len(shown):
        yield f"{Prediction.NO_OBJECTION.label:15}{hidden:,} more, which -v 2 prints."
    unchecked = list(dict.fromkeys(what for each in forecasts for what in each.unchecked))
    yield from (f"Not checked: {each}." for each in (unchecked if verbose else unchecked[:_UNCHECKED]))
    if unchecked[_UNCHECKED:] and not verbose:
        yield f"Not checked: {len(unchecked) - _UNCHECKED:,} more, which -v 2 prints."
    yield closing(forecasts)


def _details(forecast: Forecast, kubectl: Kubectl, verbose: bool) -> Iterator[str]:
    if cause := forecast.cause:
        if verbose and cause.evidence:
            yield f"  Evidence: {cause.evidence}"
        if cause.next_step and len(cause.path) == 1:
            yield f"  Next step: {cause.next_step} {kubectl.aim(cause.command)}".rstrip()
    for each in forecast.findings:
        yield f"  {each.severity.capitalize()}: {each.summary}"


def closing(forecasts: list[Forecast]) -> str:
    actions, predictions = (
        Counter(each.action for each in forecasts),
        Counter(each.prediction for each in forecasts),
    )
    writes = [
        f"{actions[each]:,} to {each}"
        for each in (Action.CREATE, Action.EDIT, Action.DELETE)
        if actions[each]
    ]
    unchanged = [f"{actions[Action.UNCHANGED]:,} unchanged"] if actions[Action.UNCHANGED] else []
    failing, held = predictions[Prediction.FAILS], predictions[Prediction.NEEDS_ACTION]
    objections = [
        f"{counted(count, 'object')} would {words}"
        for count, words in ((failing, "fail"), (held, "need action"))
        if count
    ]
    return (
        f"{', '.join(writes + unchanged) or 'Nothing to write'}. {', '.join(objections) or 'No objection'}."
    )

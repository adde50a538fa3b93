"""What is worth telling of a prediction, for the terminal, pages and agents alike."""

from collections import Counter

from dashboard.judge.predictions.model import Action, Forecast, Prediction
from dashboard.resources.refs import LONG_RUNNING
from dashboard.resources.wording import counted


def notable(forecasts: list[Forecast]) -> list[Forecast]:
    """Objections and findings, and then what is written: deletions and workloads first."""
    written = [
        each
        for each in forecasts
        if not each.is_marked and each.action not in (Action.UNCHANGED, Action.NONE)
    ]
    written.sort(key=lambda each: (each.action is not Action.DELETE, each.ref.type not in LONG_RUNNING))
    return [each for each in forecasts if each.is_marked] + written


def unchecked(forecasts: list[Forecast]) -> list[str]:
    return list(dict.fromkeys(what for each in forecasts for what in each.unchecked))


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
    same = sum(each.action is Action.UNCHANGED and each.cause is None for each in forecasts)
    unchanged = [f"{same:,} unchanged"] if same else []
    failing, held = predictions[Prediction.FAILS], predictions[Prediction.NEEDS_ACTION]
    objections = [
        f"{counted(count, 'object')} would {words}"
        for count, words in ((failing, "fail"), (held, "need action"))
        if count
    ]
    return (
        f"{', '.join(writes + unchanged) or 'Nothing to write'}. {', '.join(objections) or 'No objection'}."
    )

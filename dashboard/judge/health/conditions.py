"""What one condition says about its object."""

from dashboard.judge.health.signs import Context, Sign
from dashboard.judge.health.words import (
    ADVICE,
    DONE,
    FAILURE,
    IN_SERVICE,
    NEGATION,
    PARTLY,
    PASSING,
    STEPS,
    Polarity,
    is_done,
    last_word,
    meaning,
    phase_meaning,
    polarity,
    split,
)
from dashboard.resources.health import Health, State, because
from dashboard.resources.objects import Condition, Json, Resource, mappings

# Conditions that speak for the whole object, so they count even beside Ready=True.
SUMMARIES = frozenset(
    {"Ready", "Available", "Healthy", "Synced", "Succeeded", "Reconciled", "Accepted", "Valid", "Programmed"}
)
# False on one of these is a refusal, even without a reason.
VERDICTS = frozenset({"Accepted", "Admitted", "Valid", "Succeeded"})
_VOUCHERS = ("Ready", "Available", "Succeeded", "Complete")
_FIRST_STEPS = STEPS | {"created", "updated", "configured", "exists"}
_ARRIVALS = frozenset({"ready", "available", "healthy", "synced", "reconciled", "uptodate"})
_ADMISSIONS = frozenset({"accepted", "admitted", "valid", "validated"})
_OPTIONS = frozenset({"required", "needed", "enabled", "applicable", "requested", "used"})
_AT_WORK = {(word,) for word in PASSING}
_ERRORS = frozenset({"failed", "failing", "failure", "error", "errors", "err", "invalid"})
_COMPLAINTS = frozenset({"failed", "error", "unable", "cannot", "invalid"})


def conditions_of(part: Json) -> list[Condition]:
    return ranked([Condition.parse(each) for each in mappings(part.get("conditions"))])


def ranked(listed: list[Condition]) -> list[Condition]:
    """The most telling come first: among equally grave signs, the first gives the reason."""
    if len(listed) < 2:
        return listed
    newest: dict[str, Condition] = {}
    # Some controllers append a condition instead of replacing it.
    for each in listed:
        known = newest.get(each.type)
        if not (known and known.since and each.since and known.since > each.since):
            newest[each.type] = each
    return sorted(
        newest.values(), key=lambda c: (c.type != "Stalled", c.type != "Ready", c.type not in SUMMARIES)
    )


def is_overtaken(condition: Condition, others: list[Condition]) -> bool:
    """Some controllers leave ReconcileError=True standing beside a later ReconcileSuccess=True."""
    if polarity(condition.type) is not Polarity.BAD or condition.status != "True" or not condition.since:
        return False
    subject = split(condition.type)[:-1]
    return bool(subject) and any(
        each.status == "True"
        and is_done(each.type)
        and split(each.type)[:-1] == subject
        and each.since is not None
        and each.since > condition.since
        for each in others
    )


def find(resource: Resource, condition_type: str, status: str) -> Condition | None:
    for condition in resource.conditions:
        if condition.type == condition_type and condition.status == status:
            return condition
    return None


def path_of(condition: Condition, part: str = "status") -> str:
    return f"{part}.conditions[type={condition.type[:80]}]"


def describe(condition: Condition) -> str:
    if condition.message.strip():
        return condition.message
    said = f"{condition.type} is {condition.status or 'set'}"
    return f"{said} ({condition.reason})." if condition.reason else f"{said}."


def told_by(condition: Condition, state: State) -> Health:
    return because(state, describe(condition), path_of(condition))


def is_explained(condition: Condition) -> bool:
    return bool(condition.reason.strip() or condition.message.strip())


def vouches(condition: Condition) -> bool:
    return condition.status == "True" and condition.type in _VOUCHERS


def is_busy(condition: Condition) -> bool:
    """Deployments and their imitators leave Progressing=True for good, with a reason that says "done"."""
    if condition.status != "True" or polarity(condition.type) is not Polarity.BUSY:
        return False
    reason = condition.reason
    arrived = meaning(reason) is State.READY and last_word(reason) not in _FIRST_STEPS
    is_over = arrived and (condition.type == "Progressing" or split(reason)[-1] in _ARRIVALS)
    return not (is_over or is_done(reason))


def read_condition(condition: Condition, part: str, context: Context) -> Sign | None:
    kind = polarity(condition.type)
    is_remark = condition.severity in ("Info", "Warning") and condition.type not in SUMMARIES
    if kind is Polarity.ADVISORY or not condition.type or (is_remark and (context.vouched or context.served)):
        return None
    if condition.status == "True" or (not condition.status and kind is Polarity.BAD):
        firm = _when_true(condition, kind, context)
    elif condition.status in ("False", "Unknown", ""):
        firm = _when_not_true(condition, kind, context)
    else:
        firm = _when_worded(condition, kind, context)
    state = firm or _hint(condition, kind, context)
    return Sign(state, describe(condition), (path_of(condition, part),), weak=not firm) if state else None


def _ends_badly(reason: str) -> bool:
    """`SucceededWithErrors` and `PartiallyValid` do, and `FailureDomainsFound` does not."""
    last = last_word(reason)
    return (
        meaning(reason) is State.FAILED
        and last not in ADVICE
        and (last in FAILURE or not PARTLY.isdisjoint(split(reason)))
    )


def _when_true(condition: Condition, kind: Polarity, context: Context) -> State | None:
    cause = meaning(condition.reason)
    if kind is Polarity.BAD:
        # NotReady=True is another way to write Ready=False.
        is_negated = not NEGATION.isdisjoint(split(condition.type))
        return State.PROGRESSING if is_negated and cause is State.PROGRESSING else State.FAILED
    if (condition.type, condition.reason) == ("Ready", "Paused"):
        return State.SUSPENDED  # its controller has yet to take up the work again
    if kind is Polarity.GOOD:
        if context.finite and last_word(condition.type) in _ADMISSIONS and cause is not State.FAILED:
            return None  # a run that may start has not ended
        return State.FAILED if _ends_badly(condition.reason) else State.READY
    if kind is Polarity.RESTING:
        return State.SUSPENDED
    if kind is Polarity.BUSY:
        return State.PROGRESSING if is_busy(condition) else None
    if context.finite and condition.type == "Running" and not context.vouched:
        return None if is_done(condition.reason) else State.PROGRESSING
    return State.FAILED if _blames(condition, kind, context) else None


def _says_error(condition: Condition) -> bool:
    return meaning(condition.reason) is State.FAILED and not _ERRORS.isdisjoint(split(condition.reason))


def _blames(condition: Condition, kind: Polarity, context: Context) -> bool:
    """Beside Ready, a condition that is neither good nor bad may call an option Missing or Unsupported."""
    if context.vouched and kind in (Polarity.NEUTRAL, Polarity.ONGOING):
        return _says_error(condition)
    is_advice = context.vouched and last_word(condition.reason) in ADVICE
    return meaning(condition.reason) is State.FAILED and not is_advice


def _is_unused(condition: Condition) -> bool:
    """It is about an option that nobody asked for, as in BackupReady=False with the reason NotRequired."""
    if condition.type in SUMMARIES or not (words := split(condition.reason)):
        return False
    return words[-1] in ("disabled", "skipped") or (words[-1] in _OPTIONS and words[-2:-1] == ("not",))


def _when_not_true(condition: Condition, kind: Polarity, context: Context) -> State | None:
    if kind in (Polarity.BAD, Polarity.RESTING) or (context.served and _is_unused(condition)):
        return None
    cause, is_false, last = meaning(condition.reason), condition.status == "False", last_word(condition.type)
    if _blames(condition, kind, context) if is_false else kind is Polarity.GOOD and _says_error(condition):
        return State.FAILED
    if kind is Polarity.BUSY and condition.status == "Unknown":
        return cause if cause is State.SUSPENDED else State.PROGRESSING
    if (
        context.vouched
        and condition.type not in SUMMARIES
        and not (is_false and last in ("healthy", "valid"))
    ):
        return None
    if kind is not Polarity.GOOD:
        return State.PROGRESSING if last in STEPS and cause is not State.SUSPENDED else None
    if cause is State.SUSPENDED or context.resting:
        # A run that was called off has not done its work.
        return State.FAILED if is_false and condition.type == "Succeeded" else State.SUSPENDED
    if not is_false:
        return State.PROGRESSING
    if condition.severity == "Error" or not _COMPLAINTS.isdisjoint(split(condition.message)[:2]):
        return State.FAILED
    is_unfinished = last in ("complete", "completed") or condition.severity == "Info"
    # The reason of the last success is left standing while the next attempt runs.
    is_repeated = condition.reason == condition.type and last in DONE
    if cause is State.PROGRESSING or context.busy or is_unfinished or is_repeated:
        return State.PROGRESSING
    return State.FAILED if is_explained(condition) or condition.type in VERDICTS else State.PROGRESSING


def _when_worded(condition: Condition, kind: Polarity, context: Context) -> State | None:
    """Its status is a word of its own, as in Available=Degraded."""
    if kind in (Polarity.BAD, Polarity.RESTING):
        return None
    state = phase_meaning(condition.status, context.finite)
    if kind is Polarity.GOOD:
        return state or State.PROGRESSING
    return state if state in (State.FAILED, State.PROGRESSING) else None


def _hint(condition: Condition, kind: Polarity, context: Context) -> State | None:
    """What it suggests where nothing firmer says Ready."""
    if condition.status == "False":
        return State.READY if kind is Polarity.BAD and not context.finite else None
    if condition.status != "True":
        return State.READY if is_done(condition.status) else None
    last, cause = last_word(condition.type), meaning(condition.reason)
    if last in STEPS:
        return None
    if context.finite and last in _ADMISSIONS:
        return State.PROGRESSING
    if is_done(condition.reason) or last in DONE:
        return State.READY
    if kind is Polarity.ONGOING or cause is State.PROGRESSING:
        return State.PROGRESSING
    if last not in IN_SERVICE or context.finite:
        return None
    return State.PROGRESSING if split(condition.message)[:1] in _AT_WORK else State.READY

"""The general rules: what a status says by the conventions that controllers share. They name no kind."""

from collections.abc import Iterator

from dashboard.judge import generations
from dashboard.judge.health.conditions import (
    conditions_of,
    is_busy,
    is_explained,
    is_overtaken,
    path_of,
    read_condition,
    vouches,
)
from dashboard.judge.health.counts import read_counts
from dashboard.judge.health.entries import read_entries
from dashboard.judge.health.fields import DETAILS, named, parts, read_fields, read_members, read_phases
from dashboard.judge.health.signs import Context, Sign
from dashboard.judge.health.words import RUNS, is_done, meaning, split, vocabulary
from dashboard.resources.health import GRAVITY, Health, State, because
from dashboard.resources.objects import Condition, Json, Resource, text

RULE = "the general rules"
NO_REASON = because(State.PROGRESSING, "Status says not ready and gives no reason.", "status").by(RULE)
NO_STATUS = because(State.UNKNOWN, "Nothing has written status yet.", "status").by(RULE)
SEE_EVENTS = because(State.FAILED, "It is not ready, and a Warning among its Events says why.", "status").by(
    RULE
)
_NO_SIGN = because(State.UNKNOWN, "Status has no condition, phase, flag or count that tells its health.")

_LIMITS_OF_A_RUN = vocabulary(
    "backoffLimit ttlSecondsAfterFinished activeDeadlineSeconds completions runPolicy"
)


def read(resource: Resource, conditions: list[Condition]) -> Health:
    status, finite = resource.status, _runs_to_completion(resource)
    if resource.spec.get("replicas") == 0 and status.get("replicas") == 0:
        # Nothing is available, and nothing should be.
        conditions = [each for each in conditions if each.type != "Available"]
    ready = next((condition for condition in conditions if condition.type == "Ready"), None)
    telling = named(status)
    phases = read_phases(status, telling, "status", finite)
    states = {sign.state for sign in phases if not sign.weak}
    context = Context(
        vouched=any(map(vouches, conditions)),
        busy=State.PROGRESSING in states or any(map(is_busy, conditions)),
        served=states == {State.READY},
        resting=State.SUSPENDED in states,
        finite=finite,
    )
    fields = list(read_fields(status, telling, "status", context))
    if ready and ready.status == "True":
        # It has summed itself up, so one side of it counts only by failing.
        fields = [sign for sign in fields if sign.state is State.FAILED or _holds(sign, status, bool)]
    elif any(sign.state is State.PROGRESSING and _holds(sign, status, str) for sign in fields):
        context = context._replace(busy=True)
    signs = _read_conditions(resource, conditions, "status", context) + phases + fields
    signs += read_counts(status, "status", resource.spec)
    signs += _read_parts(
        resource, signs, phases, context, summed=bool(ready) or isinstance(status.get("ready"), bool)
    )
    firm = [sign for sign in signs if not sign.weak]
    if len(firm) < len(signs) and (status.get("ready") is True or any(s.state is State.READY for s in firm)):
        signs = firm

    # A word that means nothing here must not hide one that does.
    sign = min(signs, key=lambda each: (GRAVITY[each.state], each.weak), default=None)
    if sign and sign.state in (State.FAILED, State.SUSPENDED):
        return _told_by(sign)
    if flag := _read_flag(resource, ready, sign):
        return flag
    is_bare = ready and ready.status == "False" and not is_explained(ready)
    if is_bare and sum(each.state is not State.READY and not each.weak for each in signs) == 1:
        return _unexplained(status)
    if sign is None or (sign.weak and sign.state is State.UNKNOWN):
        return _read_message(status) or (_told_by(sign) if sign else _NO_SIGN)
    return _told_by(sign)


def _told_by(sign: Sign) -> Health:
    return because(sign.state, sign.reason, *sign.fields, rule=RULE)


def _runs_to_completion(resource: Resource) -> bool:
    words, spec = split(resource.kind), resource.spec
    if not words or "schedule" in spec or words[0] in ("cron", "scheduled"):
        return False
    noun = words[-2] if len(words) > 1 and words[-1] in ("request", "session", "action") else words[-1]
    return noun in RUNS or not _LIMITS_OF_A_RUN.isdisjoint(spec)


def _holds(sign: Sign, status: Json, kind: type) -> bool:
    return isinstance(status.get(sign.fields[0].removeprefix("status.")), kind)


def _read_conditions(
    resource: Resource, conditions: list[Condition], path: str, context: Context
) -> list[Sign]:
    generation = resource.generation or 0
    signs: list[Sign] = []
    for condition in conditions:
        if not (sign := read_condition(condition, path, context)) or is_overtaken(condition, conditions):
            continue
        if not 0 < (observed := condition.observed_generation or 0) < generation:
            signs.append(sign)
        elif condition.type == "Ready" or not _is_summed_up(resource, conditions):
            lag = generations.behind(observed, generation, path_of(condition, path))
            signs.append(Sign(lag.state, lag.reason, lag.basis.fields, sign.weak))
    return signs


def _is_summed_up(resource: Resource, conditions: list[Condition]) -> bool:
    """Beside a Ready condition, an older one is a record of the past, provided that something is current."""
    return generations.has_seen(resource) and any(each.type == "Ready" for each in conditions)


def _read_parts(
    resource: Resource, own: list[Sign], phases: list[Sign], context: Context, summed: bool
) -> list[Sign]:
    """A failed part always counts. The others do only as far as the object does not sum itself up."""
    if not (nested := list(parts(resource.status))):
        return []
    counted = {State.FAILED}
    if not summed and not any(sign.state is State.READY for sign in phases):
        counted |= {State.PROGRESSING, State.UNKNOWN} | (set() if phases else {State.READY})
    is_ready = any(sign.state is State.READY and not sign.weak for sign in own)
    leftovers, unanswered = read_entries(resource)
    signs: list[Sign] = []
    for path, part in nested:
        # What went wrong last may have been put right since.
        if path.startswith(leftovers) or (summed and ".last" in path):
            continue
        for sign in _read_part(resource, path, part, context, counted):
            if sign.state in counted and not (sign.weak and (is_ready or sign.state is State.UNKNOWN)):
                signs.append(sign)
    return signs + unanswered


def _read_part(
    resource: Resource, path: str, part: Json, whole: Context, counted: set[State]
) -> Iterator[Sign]:
    telling = named(part)
    phases = read_phases(part, telling, path, whole.finite) if telling else []
    if State.PROGRESSING in counted and not phases:
        yield from read_counts(part, path, {})
    yield from read_members(part, path)
    if not telling and "conditions" not in part:
        return
    conditions = conditions_of(part)
    busy = (
        whole.busy or any(each.state is State.PROGRESSING for each in phases) or any(map(is_busy, conditions))
    )
    context = Context(vouched=any(map(vouches, conditions)), busy=busy)
    if conditions:
        yield from _read_conditions(resource, conditions, path, context)
    yield from phases
    yield from read_fields(part, telling, path, context)


def _read_flag(resource: Resource, ready: Condition | None, sign: Sign | None) -> Health | None:
    """What `status.ready` adds to the other signs."""
    flag = resource.status.get("ready")
    if not isinstance(flag, bool):
        return None
    if ready and ready.status == str(not flag):
        reason = (
            f"Status contradicts itself: status.ready is {str(flag).lower()}, "
            f"but the Ready condition is {ready.status}."
        )
        return because(State.UNKNOWN, reason, "status.ready", path_of(ready))
    if not flag:
        return _unexplained(resource.status) if not sign or sign.weak or sign.state is State.READY else None
    if sign:
        return None
    if (observed := resource.observed_generation) is None:
        reason = "status.ready is true. Its freshness is unknown: it names no generation."
        return because(State.READY, reason, "status.ready")
    reason = f"status.ready is true for generation {observed}."
    return because(State.READY, reason, "status.ready", generations.OBSERVED)


def _unexplained(status: Json) -> Health:
    """Not ready, and no condition or phase says why."""
    for name in DETAILS:
        if detail := text(status.get(name)).strip():
            state = State.FAILED if meaning(detail) is State.FAILED else State.PROGRESSING
            return because(state, detail, f"status.{name}")
    return NO_REASON


def _read_message(status: Json) -> Health | None:
    """The last resort: a status that holds nothing but words."""
    for name in ("reason", "message"):
        state = meaning(detail := text(status.get(name)))
        if state is State.FAILED or (state is State.READY and is_done(detail)):
            return because(state, detail, f"status.{name}")
    return None

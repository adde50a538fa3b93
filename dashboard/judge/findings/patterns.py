"""The findings that only a series of writes reveals. Each expires by itself."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from dashboard.judge.findings.writes import UNSET, FieldWrite, Write
from dashboard.judge.model import Diagnosis, Severity
from dashboard.resources.wording import enumeration

MEMORY = timedelta(minutes=10)
WRITES_PER_OBJECT = 12
MAX_WRITES = 20_000

SPEC_WRITES, SPEC_WINDOW = 3, timedelta(minutes=5)
LOOP_WRITES, LOOP_WINDOW = 5, timedelta(seconds=30)
# A removal has no known writer, so only its promptness ties it to the write before or after it.
_PROMPTLY = timedelta(seconds=30)


@dataclass(frozen=True, slots=True)
class WritePattern:
    finding: Diagnosis
    expires: datetime


class WritePatterns:
    """By uid. Past `max_writes`, the objects that have been quiet longest lose their writes.

    A pattern that has been found needs no writes any more, so no amount of other writes ends it early.
    """

    def __init__(self, max_writes: int = MAX_WRITES) -> None:
        self.write_count = 0
        self._max_writes = max_writes
        self._writes: OrderedDict[str, list[Write]] = OrderedDict()
        self._found: dict[str, dict[str, WritePattern]] = {}

    def add(self, uid: str, step: Write) -> None:
        writes = [each for each in self._take(uid) if step.time - each.time < MEMORY]
        # Only the latest few of a run matter, and a loop must not push the other writes out.
        if len(writes) >= LOOP_WRITES and all(map(_is_tick, [*writes[-LOOP_WRITES:], step])):
            del writes[-LOOP_WRITES]
        writes = self._writes[uid] = [*writes[1 - WRITES_PER_OBJECT :], step]
        self.write_count += len(writes)
        for rule, lasts in _RULES:
            if finding := rule(writes):
                self._found.setdefault(uid, {})[finding.code] = WritePattern(finding, step.time + lasts)
        while self.write_count > self._max_writes:
            self._take(next(iter(self._writes)))

    def recall(self, uid: str, earlier: Sequence[Write]) -> None:
        """Puts writes from before a restart ahead of those seen since."""
        later, found = self._take(uid), self._found.pop(uid, {})
        for step in (*earlier, *later):
            self.add(uid, step)
        if found:
            self._found.setdefault(uid, {}).update(found)

    def forget(self, uid: str) -> None:
        self._take(uid)
        self._found.pop(uid, None)

    def current(self, uid: str, now: datetime) -> list[WritePattern]:
        found = {code: pattern for code, pattern in self._found.pop(uid, {}).items() if pattern.expires > now}
        if found:
            self._found[uid] = found
        return list(found.values())

    def _take(self, uid: str) -> list[Write]:
        writes = self._writes.pop(uid, [])
        self.write_count -= len(writes)
        return writes


def _is_tick(step: Write) -> bool:
    return step.only_times and not step.in_spec


def _is_person(manager: str) -> bool:
    return manager.startswith("kubectl")


def _put_back(writes: list[Write]) -> Diagnosis | None:
    """In a tug of war every write undoes the one before, so a write that restored is never the intrusion."""
    suspects: list[Write] = []
    found = None
    for step in writes:
        found = None
        if step.in_spec:
            suspects = []  # a new spec is reason enough for any status
        elif step.edits and not step.only_times:
            found = next(((each, edits) for each in suspects[::-1] if (edits := _undone(each, step))), None)
            if not found or not step.writers:
                suspects.append(step)
    return _tell_put_back(*found, writes[-1]) if found else None


def _undone(write: Write, answer: Write) -> list[FieldWrite]:
    """The edits of `write` that `answer` takes back, if the two come from different writers."""
    intruders, restorers = set(write.writers), set(answer.writers)
    if intruders & {*restorers, *write.displaced}:
        return []
    if not intruders or not restorers:
        # A controller often removes a field of its own, such as a count that is zero, and adds it again.
        known = not intruders & set(write.status_managers) if intruders else bool(restorers) and write.empties
        undone = answer.after == write.before and answer.time - write.time <= _PROMPTLY
        return list(write.edits) if known and undone else []
    owned = bool(restorers & set(write.displaced))
    by_hand = all(map(_is_person, restorers)) and not any(map(_is_person, intruders))
    if not intruders & set(answer.displaced) or (by_hand and not owned):
        return []
    # Dropping a field that another added is how an intruder replaces a list, and how the parts of one
    # controller hand work over. It restores something only if the writer was displaced by the addition.
    restored = {(edit.field, edit.new) for edit in answer.edits if owned or edit.new != UNSET}
    return [edit for edit in write.edits if (edit.field, edit.old) in restored]


def _tell_put_back(write: Write, edits: list[FieldWrite], answer: Write) -> Diagnosis:
    intruder = enumeration(write.writers) or "An unknown writer"
    restorer = enumeration(answer.writers) or "an unknown writer"
    if set(answer.writers) & set(write.status_managers):
        restorer = f"its usual writer, {restorer},"
    fields = enumeration((f"{edit.field} to {edit.shown}" for edit in edits), limit=200)
    evidence = f"{intruder} set {fields}, and {restorer} put that back."
    certain = bool(write.writers and answer.writers)
    if not certain:
        evidence += " Whoever removes a field leaves no name, so both may be the same."
    return Diagnosis.finding(
        "status-put-back",
        Severity.WARNING if certain else Severity.NOTE,
        "Status was written and put back",
        evidence,
        "A controller works status out from what it sees, and overwrites whatever else is written there.",
        "Change the spec, or whatever the status reports on. If both writers are controllers, give each "
        "its own fields.",
        since=answer.time,
    )


def _controller_writes_spec(writes: list[Write]) -> Diagnosis | None:
    last = writes[-1]
    for manager in last.writers if last.in_spec else ():
        # kube-controller-manager is many controllers: one scales what another reports on.
        if manager not in last.status_managers or _is_person(manager) or manager == "kube-controller-manager":
            continue
        writes = [
            step
            for step in writes
            if step.in_spec and manager in step.writers and last.time - step.time <= SPEC_WINDOW
        ]
        if len(writes) >= SPEC_WRITES:
            return Diagnosis.finding(
                "controller-writes-spec",
                Severity.WARNING,
                "The controller keeps writing spec",
                f"{manager} writes status, and has also changed {_fields(writes)} at least {SPEC_WRITES} "
                f"times in {SPEC_WINDOW.seconds // 60} minutes.",
                "Each write to spec raises the generation, so the controller retriggers itself, and it may "
                "overwrite what people wrote.",
                "Have the controller report through status and Events, and leave spec to people.",
                since=last.time,
            )
    return None


def _timestamp_loop(writes: list[Write]) -> Diagnosis | None:
    run = writes[-LOOP_WRITES:]
    if len(run) < LOOP_WRITES or not all(map(_is_tick, run)) or run[-1].time - run[0].time > LOOP_WINDOW:
        return None
    writer = enumeration(sorted({name for step in run for name in step.writers})) or "An unknown writer"
    return Diagnosis.finding(
        "timestamp-loop",
        Severity.WARNING,
        "Status is rewritten in a loop",
        f"{writer} wrote status at least {LOOP_WRITES} times in {LOOP_WINDOW.seconds} s, and changed "
        f"nothing but the time in {_fields(run)}.",
        "A status write is a change that the controller itself hears of. With a new timestamp each time, "
        "it never comes to rest.",
        "Have the controller write status only when something else differs, and move lastTransitionTime "
        "only when a condition's status changes.",
        since=run[-1].time,
    )


def _fields(writes: list[Write]) -> str:
    return enumeration(sorted({edit.field for step in writes for edit in step.edits}))


_RULES: tuple[tuple[Callable[[list[Write]], Diagnosis | None], timedelta], ...] = (
    (_put_back, MEMORY),
    (_controller_writes_spec, SPEC_WINDOW),
    (_timestamp_loop, 2 * LOOP_WINDOW),
)

"""What `wait` prints while it waits: a block that is redrawn on a terminal, and plain lines anywhere else."""

import os
import time
from collections import Counter
from typing import TextIO

from dashboard.judge.model import Verdict
from dashboard.management.reporting import printable
from dashboard.resources.objects import shorten
from dashboard.resources.refs import Ref
from dashboard.resources.wording import enumeration
from dashboard.standalone.outcomes import SUPERSEDED, Outcome

_COLOURS = {Verdict.FAILED: 31, Verdict.HELD: 33, Verdict.WAITING: 34, Verdict.EFFECTIVE: 32}
_COUNTED = {
    Verdict.FAILED: "failed",
    Verdict.HELD: "in need of action",
    Verdict.WAITING: "still waiting",
    Verdict.EFFECTIVE: "took effect",
    Verdict.UNVERIFIED: "stored but not verified",
}


def tally(outcomes: dict[Ref, Outcome]) -> str:
    counts = Counter(each.verdict for each in outcomes.values())
    return ", ".join(f"{counts[verdict]:,} {words}" for verdict, words in _COUNTED.items() if counts[verdict])


def _row(ref: Ref, outcome: Outcome) -> str:
    judgement = outcome.judgement
    said = judgement.cause.summary if judgement.cause else judgement.health.reason
    if outcome.verdict is Verdict.WAITING and not judgement.cause and judgement.health.state == "Ready":
        said = "It is ready. Waiting for its Pods to be in place and stay up."
    if outcome.differences:
        fields = enumeration(each.field for each in outcome.differences)
        said = f"{said if outcome.arrived else ''} It differs from the manifest in {fields}.".lstrip()
    if any(each.code == SUPERSEDED for each in judgement.findings):
        said = f"Changed again. {said}"
    return printable(f"{outcome.verdict.label:<12}  {ref.kind} {ref.key}: {said}")


class Lines:
    """One for each thing that is new about an object."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._started = time.monotonic()
        self._rows: dict[Ref, str] = {}

    @property
    def elapsed(self) -> str:
        return f"{time.monotonic() - self._started:.0f} s"

    def update(self, outcomes: dict[Ref, Outcome]) -> None:
        before, self._rows = self._rows, {ref: _row(ref, each) for ref, each in outcomes.items()}
        for ref, row in self._rows.items():
            if row != before.get(ref):
                self._write(f"{self.elapsed:>6}  {row}\n")

    def notice(self, sentence: str) -> None:
        self._write(f"{self.elapsed:>6}  {printable(sentence)}\n")

    def tick(self) -> None:
        """Called every second."""

    def finish(self, outcomes: dict[Ref, Outcome]) -> None:
        self.update(outcomes)

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()


class Live(Lines):
    """The block never outgrows the window, since the cursor cannot return to what has scrolled away."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        self._outcomes: dict[Ref, Outcome] = {}
        self._height = 0

    def update(self, outcomes: dict[Ref, Outcome]) -> None:
        self._outcomes = outcomes
        self.tick()

    def notice(self, sentence: str) -> None:
        self._write(self._erasure())
        super().notice(sentence)
        self.tick()

    def tick(self) -> None:
        if not self._outcomes:
            return
        size = os.get_terminal_size(self._stream.fileno())
        width, room = size.columns or 80, max(1, (size.lines or 24) - 2)
        shown = list(self._outcomes.items())
        if len(shown) > room:
            shown = sorted(shown, key=lambda pair: pair[1].verdict.rank)[:room]
        lines = [_coloured(shorten(_row(ref, each), width), each.verdict) for ref, each in shown]
        lines.append(shorten(f"{self.elapsed}: {tally(self._outcomes)}", width))
        # Wrapping is off meanwhile, because some characters are two cells wide.
        self._write(self._erasure() + "\x1b[?7l" + "\n".join(lines) + "\x1b[?7h\n")
        self._height = len(lines)

    def finish(self, outcomes: dict[Ref, Outcome]) -> None:
        rows = (_coloured(_row(ref, each), each.verdict) for ref, each in outcomes.items())
        self._write(self._erasure() + "".join(f"{row}\n" for row in rows))

    def _erasure(self) -> str:
        height, self._height = self._height, 0
        return f"\x1b[{height}F\x1b[J" if height else ""


def _coloured(row: str, verdict: Verdict) -> str:
    if verdict not in _COLOURS or os.environ.get("NO_COLOR"):
        return row
    return row.replace(verdict.label, f"\x1b[{_COLOURS[verdict]}m{verdict.label}\x1b[0m", 1)


def on(stream: TextIO) -> Lines:
    """Some CI systems give a job a terminal, and keep all that is written to it."""
    live = stream.isatty() and os.environ.get("TERM") != "dumb" and not os.environ.get("CI")
    return Live(stream) if live else Lines(stream)

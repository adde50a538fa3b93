"""What `wait` prints while it waits: a block that is redrawn on a terminal, and plain lines anywhere else."""

import os
import time
from collections import Counter
from typing import TextIO

from dashboard.judge.model import Verdict
from dashboard.management.reporting import printable
from dashboard.resources.refs import Ref
from dashboard.resources.wording import enumeration
from dashboard.standalone.outcomes import SUPERSEDED, Outcome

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


def row_of(ref: Ref, outcome: Outcome) -> str:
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
    """Prints a line whenever an object's verdict or reason changes."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._started = time.monotonic()
        self._rows: dict[Ref, str] = {}

    @property
    def elapsed(self) -> str:
        return f"{time.monotonic() - self._started:.0f} s"

    def update(self, outcomes: dict[Ref, Outcome]) -> None:
        before, self._rows = self._rows, {ref: row_of(ref, each) for ref, each in outcomes.items()}
        for ref, row in self._rows.items():
            if row != before.get(ref):
                self._print(f"{self.elapsed:>6}  {row}")

    def notice(self, sentence: str) -> None:
        self._print(f"{self.elapsed:>6}  {printable(sentence)}")

    def tick(self) -> None:
        """Called every second."""

    def finish(self, outcomes: dict[Ref, Outcome]) -> None:
        self.update(outcomes)

    def _print(self, line: str) -> None:
        print(line, file=self._stream, flush=True)


def on(stream: TextIO) -> Lines:
    """The display for a stream. CI gets plain lines even on a terminal, as it keeps all that is written."""
    if not stream.isatty() or os.environ.get("TERM") == "dumb" or os.environ.get("CI"):
        return Lines(stream)
    from dashboard.management.terminal import Block

    return Block(stream)

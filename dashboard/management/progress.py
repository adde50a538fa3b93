"""What `wait` prints while it waits: a block that is redrawn on a terminal, and plain lines anywhere else."""

import os
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import TextIO

from dashboard.management.reporting import printable
from dashboard.resources.refs import TEMPLATES, Ref
from dashboard.resources.wording import enumeration
from dashboard.standalone.outcomes import Outcome

# With more objects than this, only what changed and what goes wrong is printed.
FEW = 10


def _changes(outcomes: dict[Ref, Outcome], limit: int | None) -> Iterator[str]:
    """Workloads first. The rest are counted by kind."""
    changed = sorted(
        (ref for ref, each in outcomes.items() if each.what), key=lambda ref: ref.type not in TEMPLATES
    )
    yield from (f"{'Changed':<12}  {ref.kind} {ref.key}: {outcomes[ref].what}" for ref in changed[:limit])
    if rest := Counter(ref.kind for ref in changed[limit:] if limit):
        counted = enumeration(f"{count} {kind}" for kind, count in rest.most_common())
        yield f"{'Changed':<12}  and {rest.total():,} more: {counted}"


def row_of(ref: Ref, outcome: Outcome) -> str:
    return printable(f"{outcome.verdict.label:<12}  {ref.kind} {ref.key}: {outcome.sentence}")


class Lines:
    """Prints a line whenever an object's verdict or reason changes."""

    def __init__(self, stream: TextIO, verbose: bool) -> None:
        self._stream = stream
        self._verbose = verbose
        self._has_begun = False
        self._started: float | None = None
        self._told: dict[Ref, Hashable] = {}

    @property
    def elapsed(self) -> str:
        return f"{time.monotonic() - self._started if self._started else 0:.0f} s"

    def begin(self) -> None:
        """Called once the command has ended, and the terminal is free."""
        self._started = time.monotonic()

    def update(self, outcomes: dict[Ref, Outcome]) -> None:
        self._tell_changes(outcomes)
        tells_all = self._verbose or len(outcomes) <= FEW
        for ref, each in outcomes.items():
            row, cause = row_of(ref, each), each.judgement.cause
            # A cause that only reaches the object through another is told there.
            is_own = cause and not any(other in outcomes for other in cause.path[1:])
            news = row if tells_all else (each.verdict, cause.code) if cause and is_own else None
            if news and news != self._told.get(ref):
                self._told[ref] = news
                self._print(f"{self.elapsed:>6}  {row}")

    def _tell_changes(self, outcomes: dict[Ref, Outcome]) -> None:
        for line in () if self._has_begun else _changes(outcomes, None if self._verbose else FEW):
            self._has_begun = True
            self.notice(line)

    def notice(self, sentence: str) -> None:
        self._print(f"{self.elapsed:>6}  {printable(sentence)}")

    def tick(self) -> None:
        """Called every second."""

    def finish(self, outcomes: dict[Ref, Outcome]) -> None:
        self.update(outcomes)

    def _print(self, line: str) -> None:
        print(line, file=self._stream, flush=True)


def on(stream: TextIO, verbose: bool) -> Lines:
    """The display for a stream. CI gets plain lines even on a terminal, as it keeps all that is written."""
    if not stream.isatty() or os.environ.get("TERM") == "dumb" or os.environ.get("CI"):
        return Lines(stream, verbose)
    from dashboard.management.terminal import Block

    return Block(stream, verbose)

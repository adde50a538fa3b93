"""The block that `wait` redraws on a terminal. Only a terminal pays for importing rich."""

from typing import TextIO

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from dashboard.judge.model import Verdict
from dashboard.management.progress import FEW, Lines, row_of
from dashboard.resources.refs import Ref
from dashboard.standalone.outcomes import Outcome, tally

_COLOURS = {
    Verdict.FAILED: "red",
    Verdict.HELD: "yellow",
    Verdict.WAITING: "blue",
    Verdict.EFFECTIVE: "green",
}


class Block(Lines):
    """The block never outgrows the window, since the cursor cannot return to what has scrolled away."""

    def __init__(self, stream: TextIO, verbose: bool) -> None:
        super().__init__(stream, verbose)
        self._outcomes: dict[Ref, Outcome] = {}
        self._console = Console(file=stream, force_terminal=True)
        self._live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def begin(self) -> None:
        super().begin()
        self._live.start()
        # A signal can end the process at any time, and must not leave the cursor hidden.
        self._console.show_cursor()

    def update(self, outcomes: dict[Ref, Outcome]) -> None:
        self._tell_changes(outcomes)
        self._outcomes = outcomes
        self.tick()

    def tick(self) -> None:
        if not self._outcomes:
            return
        shown, room = list(self._outcomes.items()), max(1, self._console.height - 2)
        if len(shown) > room:
            shown = sorted(shown, key=lambda pair: pair[1].verdict.rank)[:room]
        lines = [*(_coloured(*pair) for pair in shown), Text(f"{self.elapsed}: {tally(self._outcomes)}")]
        for line in lines:
            line.truncate(self._console.width, overflow="ellipsis")
        # The empty line keeps an error or the shell's prompt off the block's last line.
        self._live.update(Group(*lines, Text()), refresh=True)

    def finish(self, outcomes: dict[Ref, Outcome]) -> None:
        self._live.update(Text())
        self._live.stop()
        for pair in outcomes.items() if self._verbose or len(outcomes) <= FEW else ():
            self._console.print(_coloured(*pair), soft_wrap=True)

    def _print(self, line: str) -> None:
        self._console.print(Text(line), soft_wrap=True)


def _coloured(ref: Ref, outcome: Outcome) -> Text:
    row = Text(row_of(ref, outcome))
    row.stylize(_COLOURS.get(outcome.verdict, ""), 0, len(outcome.verdict.label))
    return row

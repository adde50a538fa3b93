"""Plays a trace through the engine on a fake clock.

`python -m tests.judge.replay [--traces FOLDER] [CASE…]` prints each series with its times.
"""

import argparse
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from dashboard.judge.engine import Engine
from dashboard.judge.memory import MemorySource
from dashboard.judge.model import Judgement
from dashboard.resources.objects import Resource
from dashboard.resources.refs import EVENT, Ref
from tests.e2e import traces
from tests.e2e.case import END
from tests.e2e.catalogue import CASES

RUN_ON = timedelta(minutes=6)
"""For a case with `...` in its series. It passes the longest patience, and no progress deadline."""


class Entry(NamedTuple):
    seconds: float
    """Since the change began."""
    word: str
    judgement: Judgement | None


class Replay:
    def __init__(self, case, folder=traces.COMMITTED):
        self.case, self.lines = case, traces.read(traces.path_of(case, folder))
        self.entries = []
        self.last = None
        """The judgement at the end of the trace."""
        self.cause = None
        """The last one that was named up to then."""
        self._now = datetime.fromisoformat(self.lines[0]["at"])
        self._source = MemorySource(whole=True, kinds={})
        self._engine = Engine(self._source, lambda: self._now)
        self._engine.is_following = True
        self._began = self._asked = self._awaited = self._cause = None
        for line in self.lines:
            self._run_until(datetime.fromisoformat(line["at"]))
            if "object" in line:
                self._take(line["type"], Resource(line["object"]))
            elif line["type"] == "BEGIN" and line["step"] != "before":
                self._begin(line["step"])
        self.last, self.cause = self._judgement(), self._cause
        if END in case.series:
            self._add(END)
            self._run_until(self._now + RUN_ON)

    @property
    def series(self):
        return " ".join(entry.word for entry in self.entries)

    def __str__(self):
        return "\n".join(
            f"{seconds:7.1f} s  {word:30}{judged.cause.summary if judged and judged.cause else ''}".rstrip()
            for seconds, word, judged in self.entries
        )

    def _begin(self, step):
        """Until a step's write has arrived, the judgement is still about the step before."""
        self._began = self._began or self._now
        if step == "then":
            self._add("|")
        written = [each for each in self.case.steps[step] if not isinstance(each, str)]
        asked = [each for each in written if self._is_asked(each)]
        self._awaited = [(each["kind"], each["metadata"]["name"]) for each in asked or written]

    def _is_asked(self, manifest):
        kind, _, name = self.case.ask.partition("/")
        own = manifest["kind"].lower()
        return manifest["metadata"]["name"] == name and kind.partition(".")[0] in (f"{own}s", f"{own}es")

    def _take(self, type, resource):
        ref, source, engine = Ref.of(resource), self._source, self._engine
        earlier = source.read(ref)
        if ref.type == EVENT:
            source.put(resource, seen=self._now)
            engine.events_changed(resource.raw["involvedObject"].get("uid", ""))
        elif type == "DELETED":
            source.remove(ref, seen=self._now)
            engine.remove(ref)
        else:
            source.put(resource, seen=self._now)
            engine.put(resource)
        engine.settle()
        if self._is_asked(resource.raw):
            self._asked = ref
        is_edit = ref.type != EVENT and (
            not earlier or not resource.generation or resource.generation > earlier.generation
        )
        if is_edit and (self._awaited == [] or (ref.kind, ref.name) in (self._awaited or ())):
            self._awaited = None
        self._observe()

    def _run_until(self, time):
        while (alarm := self._engine.next_alarm) and alarm <= time:
            self._now = max(self._now, alarm)
            self._engine.settle()
            self._observe()
            assert self._engine.next_alarm != alarm, f"the alarm at {alarm} keeps ringing"
        self._now = time

    def _judgement(self):
        return self._engine.graph.nodes[self._asked].judgement

    def _observe(self):
        if self._began and self._awaited is None:
            judged = self._judgement()
            self._cause = judged.cause or self._cause
            word = f"{judged.verdict}:{judged.cause.code}" if judged.cause else str(judged.verdict)
            if word != next((each.word for each in reversed(self.entries) if each.word != END), None):
                self._add(word, judged)

    def _add(self, word, judgement=None):
        self.entries.append(Entry((self._now - self._began).total_seconds(), word, judgement))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all that have a trace")
    parser.add_argument("--traces", type=Path, default=traces.COMMITTED)
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"the catalogue has no {', '.join(sorted(unknown))}")
    for case in map(CASES.get, options.cases or CASES):
        if traces.path_of(case, options.traces).exists():
            replay = Replay(case, options.traces)
            differs = "" if replay.series == case.series else f"  DIFFERS from: {case.series}"
            print(f"{case.name}{differs}\n{replay}")

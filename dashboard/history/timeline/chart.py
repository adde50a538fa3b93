"""An object's health over time, as the segments of a bar."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from dashboard.history.models import DELETION, Sighting, Subject

WIDTH = 1000
# A state that lasted milliseconds is what people look for, so it is drawn wide enough to see.
_NARROWEST = 4
_STEPS = 150
NOT_KNOWN = "Not watched"


@dataclass(frozen=True)
class Segment:
    state: str
    start: datetime
    seconds: float
    x: float
    width: float


def segments(subject: Subject, now: datetime) -> list[Segment]:
    """The chart's segments. The state is unknown before a step that was not seen happening."""
    rows = subject.revisions.order_by("-version").values_list(
        "version", "time", "health", "sighting", "follows_pruned"
    )
    steps = list(rows.filter(undone=None)[:_STEPS])[::-1]
    if steps and steps[-1][0] != DELETION:
        steps.append((0, now, "", Sighting.LIVE, False))
    spans: list[tuple[str, datetime, float]] = []
    for (_, start, health, _, _), (_, end, _, sighting, follows_pruned) in pairwise(steps):
        seconds = max((end - start).total_seconds(), 0)
        known = [(health, start, seconds)]
        if sighting >= Sighting.FOUND or follows_pruned:
            known = [(health, start, 0), (NOT_KNOWN, start, seconds)]
        for state, since, length in known:
            if spans and spans[-1][0] == state:
                spans[-1] = state, spans[-1][1], spans[-1][2] + length
            else:
                spans.append((state, since, length))
    total = sum(seconds for *_, seconds in spans) or 1
    widths = [max(seconds / total * WIDTH, _NARROWEST) for *_, seconds in spans]
    drawn, x = [], 0.0
    for (state, since, length), width in zip(spans, widths, strict=True):
        share = width * WIDTH / sum(widths)
        drawn.append(Segment(state, since, length, round(x, 1), round(share, 1)))
        x += share
    return drawn

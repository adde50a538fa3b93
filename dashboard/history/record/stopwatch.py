"""How long each generation takes to be observed and to become Ready.

Only spans whose both ends were seen as they happened are measured. Across a gap there is no figure.
"""

import time
from dataclasses import dataclass

from dashboard.cluster.cache.entry import Entry
from dashboard.judge import generations
from dashboard.resources.health import State
from dashboard.resources.objects import Resource


@dataclass(slots=True)
class _Timer:
    started: float
    observed: bool = False


class Stopwatch:
    def __init__(self) -> None:
        self._timers: dict[str, _Timer] = {}

    def cancel(self, uid: str) -> None:
        self._timers.pop(uid, None)

    def lap(self, old: Entry | None, new: Entry) -> tuple[float | None, float | None]:
        """The seconds until this step, if it is the first to observe its generation, and if it is Ready."""
        if old is None or old.generation != new.generation:
            self._timers[new.uid] = _Timer(time.monotonic())
            return None, None
        race = self._timers.get(new.uid)
        if race is None:
            return None, None
        elapsed = time.monotonic() - race.started
        observed = not race.observed and _observes(new.load())
        race.observed |= observed
        # Without an observedGeneration, only a change to Ready is news of this generation.
        ready = new.health.state is State.READY and (race.observed or old.health.state is not State.READY)
        if ready:
            del self._timers[new.uid]
        return elapsed if observed else None, elapsed if ready else None


def _observes(resource: Resource) -> bool:
    return resource.generation is not None and generations.observed(resource) == resource.generation

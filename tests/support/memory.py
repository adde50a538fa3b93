"""Whether a process's memory stays flat over a long run."""

import statistics
import time

import psutil

# Caches and the allocator's pools fill during the first minutes.
SHORTEST_SECONDS = 300
TOLERANCE = 0.05


class MemoryLog:
    def __init__(self, pid):
        self._process = psutil.Process(pid)
        self._started = time.monotonic()
        self._megabytes = []

    def sample(self):
        self._megabytes.append(self._process.memory_info().rss / 1e6)

    def report(self):
        """The median of each quarter of the samples. The first quarter is the warm-up."""
        count = len(self._megabytes)
        quarters = [
            statistics.median(self._megabytes[n * count // 4 : (n + 1) * count // 4]) for n in range(4)
        ]
        growth = quarters[3] / quarters[1] - 1
        verdict = "flat" if growth <= TOLERANCE else "GROWING"
        if time.monotonic() - self._started < SHORTEST_SECONDS:
            verdict = f"a verdict needs {SHORTEST_SECONDS} s"
        sizes = ", ".join(f"{quarter:.1f}" for quarter in quarters)
        return f"Memory of the web process by quarter: {sizes} MB; {growth:+.1%} since the second: {verdict}"

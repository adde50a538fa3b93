"""How long to wait before trying again."""

import random


def delay(failures: int, cap: float, first: float = 0.25) -> float:
    """Doubles with each failure up to `cap`. Jitter keeps replicas and objects out of step."""
    return min(first * 2.0 ** min(failures - 1, 30), cap) * random.uniform(0.6, 1.0)

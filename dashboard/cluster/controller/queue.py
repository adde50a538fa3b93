"""The work queue.

Invariant: a key is handed to at most one worker at a time, and is handed out again if it was
added meanwhile. Different keys run in parallel, the most urgent first and otherwise in order.
"""

import asyncio
from collections import OrderedDict
from enum import IntEnum

from dashboard.cluster import backoff
from dashboard.resources.objects import Key

# An obstacle that no watch reports, such as a quota, is noticed within this time of its going.
MAX_BACKOFF = 15.0


class Priority(IntEnum):
    EDIT = 0
    """Someone changed an object and is waiting for the answer."""
    NEW = 1
    BACKLOG = 2
    """Found by a list, or due for a retry."""


class WorkQueue:
    def __init__(self) -> None:
        self._waiting: list[OrderedDict[Key, None]] = [OrderedDict() for _ in Priority]
        self._available = asyncio.Semaphore(0)
        self._running: set[Key] = set()
        self._repeat: dict[Key, Priority] = {}
        self._failures: dict[Key, int] = {}
        self._timers: dict[Key, asyncio.TimerHandle] = {}

    def __len__(self) -> int:
        return sum(map(len, self._waiting))

    @property
    def running(self) -> int:
        return len(self._running)

    def add(self, key: Key, priority: Priority) -> None:
        if key in self._running:
            self._repeat[key] = min(priority, self._repeat.get(key, priority))
            return
        if timer := self._timers.pop(key, None):
            timer.cancel()
        for level, waiting in enumerate(self._waiting):
            if key in waiting:
                if priority < level:
                    del waiting[key]
                    self._waiting[priority][key] = None
                return
        self._waiting[priority][key] = None
        self._available.release()

    async def get(self) -> Key:
        await self._available.acquire()
        key, _ = next(waiting for waiting in self._waiting if waiting).popitem(last=False)
        self._running.add(key)
        return key

    def done(self, key: Key) -> None:
        self._failures.pop(key, None)
        self._release(key)

    def retry(self, key: Key, at_least: float = 0) -> None:
        """Ends a failed run. An add, during the run or after it, cuts the backoff short."""
        self._failures[key] = self.failures(key) + 1
        if key not in self._repeat:
            delay = max(at_least, backoff.delay(self._failures[key], MAX_BACKOFF))
            self._timers[key] = asyncio.get_running_loop().call_later(delay, self.add, key, Priority.BACKLOG)
        self._release(key)

    def failures(self, key: Key) -> int:
        return self._failures.get(key, 0)

    def close(self) -> None:
        for timer in self._timers.values():
            timer.cancel()

    def _release(self, key: Key) -> None:
        self._running.remove(key)
        if key in self._repeat:
            self.add(key, self._repeat.pop(key))

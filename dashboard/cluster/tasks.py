"""The owner of a process's background tasks: it starts them, restarts them and stops them."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable

from dashboard.cluster import backoff

log = logging.getLogger(__name__)

# A task that dies this often in a row will not mend itself, and the process should be replaced.
MAX_DEATHS = 5
_STEADY_SECONDS = 30
_STOP_SECONDS = 4


class Supervisor:
    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._deaths: dict[str, tuple[int, float]] = {}

    def start(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        """Runs `work`, which is not meant to end, and runs it again if it does."""
        assert name not in self._tasks, name
        self._tasks[name] = asyncio.create_task(
            self._keep(name, work), name=name, context=contextvars.Context()
        )

    async def stop(self, name: str) -> None:
        self._deaths.pop(name, None)
        if task := self._tasks.pop(name, None):
            # A TaskGroup loses a cancellation that comes together with the failure of a child.
            while task.cancel():
                await asyncio.wait([task], timeout=_STOP_SECONDS)

    async def stop_all(self) -> None:
        """Stops the tasks in the reverse order of their start."""
        while self._tasks:
            await self.stop(next(reversed(self._tasks)))

    def failing(self) -> list[str]:
        return [name for name in self._deaths if self._recent_deaths(name) >= MAX_DEATHS]

    def _recent_deaths(self, name: str) -> int:
        count, last = self._deaths.get(name, (0, 0.0))
        return count if time.monotonic() - last < _STEADY_SECONDS else 0

    async def _keep(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        keeper = asyncio.current_task()
        assert keeper is not None
        while True:
            try:
                # In a task of its own, so that no cancellation inside it passes for a request to stop.
                await asyncio.ensure_future(work())
                log.error("The task %r ended", name)
            except asyncio.CancelledError:
                if keeper.cancelling():
                    raise
                log.exception("The task %r was cancelled from within", name)
            except Exception:
                log.exception("The task %r died", name)
            if keeper.cancelling():
                return
            deaths = self._recent_deaths(name) + 1
            self._deaths[name] = deaths, time.monotonic()
            await asyncio.sleep(backoff.delay(deaths, cap=10))
            log.info("Starting the task %r again", name)

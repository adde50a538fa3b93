"""Remembers the API server's answers about people, briefly.

Invariant: an answer is used for at most FRESH_SECONDS after it was asked for. Only while the server
cannot be reached does an older one stand in, for at most GRACE_SECONDS.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from dashboard.cluster.errors import ApiError, Unreachable

log = logging.getLogger(__name__)

A = TypeVar("A")

FRESH_SECONDS = 25.0
GRACE_SECONDS = 15 * 60.0
TIMEOUT = 5.0
_PARALLEL = 16
_RETRY_SECONDS = 1.0
# For this long after a failure, the server is taken to be still away.
_OUTAGE_SECONDS = 10.0


class NoAnswer(Exception):
    """The API server did not answer a review. The message says why."""


class ReviewCache(Generic[A]):
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._known: dict[Hashable, tuple[A, float]] = {}
        self._asking: dict[Hashable, asyncio.Task[tuple[A, float] | ApiError]] = {}
        self._slots = asyncio.Semaphore(_PARALLEL)
        self._outage: Unreachable | None = None
        self._probed = self._failed = self._swept = clock()
        self._last_error = ""

    def fresh(self, question: Hashable) -> tuple[A, float] | None:
        known = self._known.get(question)
        return known if known and self._clock() - known[1] < FRESH_SECONDS else None

    def last(self, question: Hashable) -> A | None:
        """The last answer, however old. It must not be used to grant anything."""
        return known[0] if (known := self._known.get(question)) else None

    async def get(self, question: Hashable, ask: Callable[[], Awaitable[A]], grace: bool) -> A:
        """The remembered answer, or a new one. Those who ask the same at once share one request."""
        if known := self.fresh(question):
            return known[0]
        older = self._known.get(question) if grace else None
        if older and self._clock() - older[1] >= GRACE_SECONDS:
            older = None
        lately = self._clock() - self._failed < _OUTAGE_SECONDS
        if self._outage and lately and (older or self._clock() - self._probed < _RETRY_SECONDS):
            # The Stale page must not wait for a timeout on each question.
            if self._clock() - self._probed >= _RETRY_SECONDS:
                self._start(question, ask)
            outcome: tuple[A, float] | ApiError = self._outage
        else:
            outcome = await asyncio.shield(self._start(question, ask))
        if isinstance(outcome, Unreachable) and older:
            return older[0]
        if isinstance(outcome, ApiError):
            raise NoAnswer(outcome.message)
        return outcome[0]

    async def get_afresh(self, question: Hashable, ask: Callable[[], Awaitable[A]]) -> A:
        outcome = await self._ask(question, ask)
        if isinstance(outcome, ApiError):
            raise NoAnswer(outcome.message)
        return outcome[0]

    def _start(
        self, question: Hashable, ask: Callable[[], Awaitable[A]]
    ) -> "asyncio.Task[tuple[A, float] | ApiError]":
        self._probed = self._clock()
        if question not in self._asking:
            self._asking[question] = asyncio.create_task(self._ask(question, ask))
            self._asking[question].add_done_callback(lambda _: self._asking.pop(question))
        return self._asking[question]

    async def _ask(self, question: Hashable, ask: Callable[[], Awaitable[A]]) -> tuple[A, float] | ApiError:
        outage = self._outage
        async with self._slots:
            if self._outage is not None and self._outage is not outage:
                return self._outage  # it timed out for others while this one waited for its turn
            asked = self._clock()
            try:
                known = await ask(), asked
            except ApiError as error:
                self._outage = error if isinstance(error, Unreachable) else None
                self._probed = self._failed = self._clock()
                if error.message != self._last_error:
                    log.warning("A review got no answer, which counts as a no: %s", error.message)
                self._last_error = error.message
                return error
        self._outage = None
        if asked - self._swept > GRACE_SECONDS / 10:
            self._known = {key: kept for key, kept in self._known.items() if asked - kept[1] < GRACE_SECONDS}
            self._swept = asked
        if asked >= self._known.get(question, known)[1]:
            self._known[question] = known
        return known

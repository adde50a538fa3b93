"""Records Kubernetes Events without ever holding up the caller.

Equal Events about one object are one Event with a rising count. Its name is derived from its
content, so the next leader raises the same Event's count instead of adding another.
"""

import asyncio
import hashlib
import logging
import time
from collections import OrderedDict
from dataclasses import dataclass
from datetime import UTC, datetime

from dashboard.cluster.client import Client
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import EVENTS
from dashboard.resources.objects import Json, Resource, format_time, integer

log = logging.getLogger(__name__)

MESSAGE_BYTES = 1024
# A repeated Event is written again after 2 s, then 4 s and so on. The longest pause is well
# within the hour after which the server forgets an Event.
FIRST_PAUSE = 2.0
LONGEST_PAUSE = 600.0
# An Event that differs from its object's last one is news and needs no pause. An object may have
# this much news at once, then one for each refill.
BURST = 25
REFILL_SECONDS = 1.0
MAX_PENDING = 100_000
_REMEMBERED = 4096
_WORKERS = 8


@dataclass(slots=True)
class _Series:
    subject: Json
    name: str
    type: str
    reason: str
    message: str
    last_time: float
    unsent: int = 0
    count: int = 0
    pause: float = FIRST_PAUSE
    not_before: float = 0.0
    scheduled: bool = False
    """Whether it is waiting for its timer, in the queue or being sent."""
    timer: asyncio.TimerHandle | None = None


@dataclass(slots=True)
class _Budget:
    """Limits how many new Events one object may get."""

    left: float = BURST
    counted_at: float = 0.0
    last_digest: str = ""

    def admits(self, digest: str) -> bool:
        now = time.monotonic()
        self.left, self.counted_at = min(BURST, self.left + (now - self.counted_at) / REFILL_SECONDS), now
        if self.left < 1:
            return False
        self.left, self.last_digest = self.left - 1, digest
        return True


class EventRecorder:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._series: OrderedDict[str, _Series] = OrderedDict()
        self._budgets: OrderedDict[str, _Budget] = OrderedDict()
        self._due: asyncio.Queue[_Series] = asyncio.Queue()
        self._last_error = ""

    def normal(self, subject: Resource, reason: str, message: str) -> None:
        self._record(subject, "Normal", reason, message)

    def warning(self, subject: Resource, reason: str, message: str) -> None:
        self._record(subject, "Warning", reason, message)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for _ in range(_WORKERS):
                group.create_task(self._work())

    async def drain(self) -> None:
        await self._due.join()

    def _record(self, subject: Resource, type_: str, reason: str, message: str) -> None:
        message = message.encode(errors="replace")[:MESSAGE_BYTES].decode(errors="ignore")
        digest = hashlib.sha256(f"{subject.uid} {type_} {reason} {message}".encode()).hexdigest()[:16]
        series, budget = self._series.get(digest), self._budget(subject.uid)
        is_news = (series is None or digest != budget.last_digest) and budget.admits(digest)
        if series is None:
            if not is_news or self._due.qsize() >= MAX_PENDING:
                return
            name = f"{subject.name[:236].rstrip('.-')}.{digest}"
            series = self._series[digest] = _Series(_reference(subject), name, type_, reason, message, 0)
            if len(self._series) > _REMEMBERED:
                self._series.popitem(last=False)
        self._series.move_to_end(digest)
        series.unsent += 1
        series.last_time = time.time()
        if is_news:
            series.not_before, series.pause = 0, FIRST_PAUSE
            if series.timer:
                series.timer.cancel()
                self._enqueue(series)
        self._schedule(series)

    def _budget(self, uid: str) -> _Budget:
        budget = self._budgets.setdefault(uid, _Budget())
        self._budgets.move_to_end(uid)
        if len(self._budgets) > _REMEMBERED:
            self._budgets.popitem(last=False)
        return budget

    def _schedule(self, series: _Series) -> None:
        if series.scheduled:
            return
        series.scheduled = True
        wait = series.not_before - time.monotonic()
        if wait > 0:
            series.timer = asyncio.get_running_loop().call_later(wait, self._enqueue, series)
            return
        if series.count and -wait > series.pause:
            series.pause = FIRST_PAUSE  # it has been quiet for a while
        self._enqueue(series)

    def _enqueue(self, series: _Series) -> None:
        series.timer = None
        self._due.put_nowait(series)

    async def _work(self) -> None:
        while True:
            series = await self._due.get()
            occurrences = series.unsent
            try:
                await self._send(series, occurrences)
            except ApiError as error:
                if error.message != self._last_error and not error.caused_by("NamespaceTerminating"):
                    log.warning("An Event was not recorded: %s", error.message)
                self._last_error = error.message
                if (error.status >= 500 or error.status == 429) and series.pause < 60:
                    occurrences = 0  # worth another try
            finally:
                self._due.task_done()
            series.unsent -= occurrences
            series.not_before = time.monotonic() + series.pause
            series.pause = min(2 * series.pause, LONGEST_PAUSE)
            series.scheduled = False
            if series.unsent:
                self._schedule(series)

    async def _send(self, series: _Series, occurrences: int) -> None:
        namespace = series.subject.get("namespace", "default")
        path = EVENTS.path(namespace, series.name)
        when = format_time(datetime.fromtimestamp(series.last_time, UTC))
        if not series.count:
            try:
                await self._client.create(EVENTS.path(namespace), self._body(series, occurrences, when))
                series.count = occurrences
                return
            except ApiError as error:
                if error.status != 409:
                    raise
            series.count = integer((await self._client.get(path)).get("count")) or 1
        count = series.count + occurrences
        try:
            await self._client.patch(path, {"count": count, "lastTimestamp": when})
        except ApiError as error:
            if error.status != 404:
                raise
            # The server forgets an Event after an hour.
            await self._client.create(EVENTS.path(namespace), self._body(series, count, when))
        series.count = count

    def _body(self, series: _Series, count: int, when: str) -> Json:
        return {
            "metadata": {"name": series.name},
            "involvedObject": series.subject,
            "type": series.type,
            "reason": series.reason,
            "message": series.message,
            "count": count,
            "firstTimestamp": when,
            "lastTimestamp": when,
            "source": {"component": self._client.manager},
            "reportingComponent": self._client.manager,
        }


def _reference(subject: Resource) -> Json:
    reference = {
        "apiVersion": subject.api_version,
        "kind": subject.kind,
        "name": subject.name,
        "uid": subject.uid,
    }
    return reference | ({"namespace": subject.namespace} if subject.namespace else {})

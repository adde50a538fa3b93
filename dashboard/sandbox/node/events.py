"""Events as client-go records them: a repeat raises a count, and a flood is thinned out."""

import asyncio
import time

from dashboard.sandbox.node import NAME, clock
from dashboard.sandbox.node.api import Api, Json

BURST = 25


class EventQueue:
    """Writes a few Events at a time, so that they do not hold up status."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._queue: asyncio.Queue[Json] = asyncio.Queue()
        self._waiting: set[str] = set()

    def add(self, event: Json) -> None:
        if (name := event["metadata"]["name"]) not in self._waiting:
            self._waiting.add(name)
            self._queue.put_nowait(event)

    async def run(self) -> None:
        while True:
            event = await self._queue.get()
            name, path = event["metadata"]["name"], "/api/v1/namespaces/{namespace}/events"
            path = path.format_map(event["metadata"])
            self._waiting.discard(name)
            repeat = {"count": event["count"], "lastTimestamp": event["lastTimestamp"]}
            if event["count"] == 1 or not await self._api.request("PATCH", f"{path}/{name}", repeat):
                await self._api.request("POST", path, event)


class Recorder:
    """The Events of one Pod. Past a burst, one of each type is written every `refill` seconds."""

    def __init__(self, queue: EventQueue, pod: Json, refill: float) -> None:
        self._queue, self._refill = queue, refill
        names = {key: pod["metadata"][key] for key in ("namespace", "name", "uid", "resourceVersion")}
        self._about = {"apiVersion": "v1", "kind": "Pod", **names}
        self._events: dict[tuple[str, str, str], Json] = {}
        self._spent_until = {"Normal": 0.0, "Warning": 0.0}

    def normal(self, reason: str, message: str, field_path: str = "") -> None:
        self._record("Normal", reason, message, field_path)

    def warning(
        self, reason: str, message: str, field_path: str = "", annotations: Json | None = None
    ) -> None:
        self._record("Warning", reason, message, field_path, annotations)

    def _record(
        self, type: str, reason: str, message: str, field_path: str, annotations: Json | None = None
    ) -> None:
        now, key = time.time(), (reason, message, field_path)
        if key not in self._events:
            name = f"{self._about['name'][:230].rstrip('.-')}.{time.time_ns():x}"
            self._events[key] = {
                "metadata": {"namespace": self._about["namespace"], "name": name, "annotations": annotations},
                "involvedObject": self._about | {"fieldPath": field_path},
                "type": type,
                "reason": reason,
                "message": message,
                "source": {"component": "kubelet", "host": NAME},
                "reportingComponent": "kubelet",
                "reportingInstance": NAME,
                "firstTimestamp": clock.stamp(now),
                "count": 0,
            }
        event = self._events[key]
        event.update(count=event["count"] + 1, lastTimestamp=clock.stamp(now))
        spent_until = max(self._spent_until[type], now) + self._refill
        if spent_until <= now + BURST * self._refill:
            self._spent_until[type] = spent_until
            self._queue.add(event)

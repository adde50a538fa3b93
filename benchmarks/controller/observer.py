"""Sees status arrive, as a client would, while taking as little as possible of the contestants' CPU."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

import orjson

from benchmarks.rig import GREETINGS, PATIENCE, Rig
from dashboard.cluster.client import JSON
from dashboard.resources.objects import Resource


class Observer:
    def __init__(self) -> None:
        self._changes = 0
        self._awaited_changes = 0
        self._reached = asyncio.Event()
        self._expected: dict[tuple[str, int | None], asyncio.Future[float]] = {}

    async def until_changes(self, count: int) -> None:
        self._awaited_changes = count
        self._reached.clear()
        if self._changes < count:
            await self._reached.wait()

    def expect(self, name: str, generation: int) -> asyncio.Future[float]:
        """Resolves to the moment at which this Greeting's status describes this generation."""
        future = self._expected[name, generation] = asyncio.get_running_loop().create_future()
        return future

    async def follow(self, rig: Rig, path: str, version: int) -> None:
        # The server ends the watch of a reader that falls behind.
        while True:
            params = {"watch": "true", "resourceVersion": str(version)}
            async with rig.client.stream(path, params, JSON, 2 * PATIENCE) as lines:
                async for line in lines:
                    version = self._see(Resource(orjson.loads(line)["object"]))

    def _see(self, greeting: Resource) -> int:
        self._changes += 1
        if self._changes >= self._awaited_changes:
            self._reached.set()
        if future := self._expected.pop((greeting.name, greeting.observed_generation), None):
            future.set_result(time.monotonic())
        return greeting.version


@contextlib.asynccontextmanager
async def observing(rig: Rig, namespace: str) -> AsyncIterator[Observer]:
    observer, path = Observer(), GREETINGS.path(namespace)
    version = Resource(await rig.client.get(path, {"limit": "1"})).version
    task = asyncio.create_task(observer.follow(rig, path, version))
    try:
        yield observer
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task

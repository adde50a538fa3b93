"""Lets a crowd of sockets do their checks a few at a time, so that probes and requests get the loop too."""

import asyncio
import contextlib
from collections.abc import AsyncIterator


class ConcurrencyLimiter:
    """Admits a few at a time. A check that outlasts `patience` awaits a server, and frees its place."""

    def __init__(self, places: int, patience: float) -> None:
        self._places = asyncio.Semaphore(places)
        self._patience = patience

    @contextlib.asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        await self._places.acquire()
        place = contextlib.ExitStack()
        place.callback(self._places.release)
        place.callback(asyncio.get_running_loop().call_later(self._patience, place.close).cancel)
        with place:
            yield

"""How long a wait may take, and how long a silent API server may hold it up beyond that."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator

from dashboard.cluster.connection import Connection

_SILENT_SECONDS = 2.0


class Deadline:
    def __init__(self, connection: Connection, timeout: float) -> None:
        self._connection, self._timeout = connection, timeout
        self.restart()

    def restart(self) -> None:
        self.time = asyncio.get_running_loop().time() + self._timeout

    @property
    def has_passed(self) -> bool:
        return asyncio.get_running_loop().time() >= self.time

    @contextlib.asynccontextmanager
    async def while_it_answers(self) -> AsyncIterator[None]:
        """Past the deadline, reading goes on only while answers keep coming. Raises TimeoutError."""
        async with asyncio.timeout(None) as limit:

            def extend() -> None:
                # Without a timeout there is one look, which each request's own limit bounds.
                if 0 < self._timeout < math.inf and not limit.expired():
                    limit.reschedule(max(self.time, asyncio.get_running_loop().time()) + _SILENT_SECONDS)

            extend()
            self._connection.answered.connect(extend)
            try:
                yield
            finally:
                self._connection.answered.disconnect(extend)

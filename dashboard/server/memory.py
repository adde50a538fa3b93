"""Gives the memory of large requests back to the system.

Django's template contexts, Twisted's requests and tracebacks hold bodies in reference cycles. Python's
collector counts objects and not bytes, so a few strings of many megabytes never set it off. glibc then
keeps what is freed, for each thread apart.
"""

import asyncio
import contextvars
import ctypes
import gc
import time
from typing import Any

from dashboard.web.core.scopes import Application, AsgiScope, Receive, Send

# Smaller bodies come with enough objects to set off the ordinary collections.
LARGE_BYTES = 128 * 1024
COLLECT_AFTER_BYTES = 1024 * 1024
# Daphne lets go of a finished request within a second.
DELAY_SECONDS = 1.2
# A full collection stops the loop, so the next one waits this many times as long as the last one took.
_RESTRAINT = 10

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_libc = ctypes.CDLL(None)
_is_glibc = hasattr(_libc, "gnu_get_libc_version")


def tune_allocator() -> None:
    """Left alone, glibc raises both thresholds with each large block that is freed, up to 32 and 64 MB."""
    if _is_glibc:
        _libc.mallopt(_M_MMAP_THRESHOLD, 512 * 1024)  # above the buffers that sockets are read into
        _libc.mallopt(_M_TRIM_THRESHOLD, 2 * 1024 * 1024)


class Collector:
    """Runs a full collection once enough bytes have passed. It lives on the event loop."""

    def __init__(self) -> None:
        self._bytes = 0
        self._scheduled = False
        self._took = 0.0

    def count(self, size: int) -> None:
        """Notes a body of this size that is no longer needed."""
        if size < LARGE_BYTES:
            return
        self._bytes += size
        if self._bytes >= COLLECT_AFTER_BYTES and not self._scheduled:
            self._schedule()

    def _schedule(self) -> None:
        self._scheduled, self._bytes = True, 0
        delay = max(DELAY_SECONDS, _RESTRAINT * self._took)
        # The caller's context would keep its request alive.
        asyncio.get_running_loop().call_later(delay, self._collect, context=contextvars.Context())

    def _collect(self) -> None:
        started = time.thread_time()
        gc.collect()
        if _is_glibc:
            _libc.malloc_trim(0)
        self._scheduled, self._took = False, time.thread_time() - started
        if self._bytes:  # Daphne may still have held what was counted in the meantime
            self._schedule()


collector = Collector()


def collecting(application: Application) -> Application:
    """Counts the bodies of each request and its response, once it has ended in whatever way."""

    async def counted(scope: AsgiScope, receive: Receive, send: Send) -> None:
        size = 0

        def note(message: Any) -> Any:
            nonlocal size
            size += len(message.get("body", b""))
            return message

        async def receiving() -> Any:
            return note(await receive())

        try:
            await application(scope, receiving, lambda message: send(note(message)))
        finally:
            collector.count(size)

    return counted

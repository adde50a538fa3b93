"""Database work from the event loop."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from channels.db import database_sync_to_async

P = ParamSpec("P")
R = TypeVar("R")


async def in_thread(work: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """Runs database work in a pool. On the one thread that sockets share, a slow query would stall all."""
    result: R = await database_sync_to_async(work, thread_sensitive=False)(*args, **kwargs)
    return result

"""Many requests to the API server on behalf of one page."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

AT_ONCE = 6


async def each(work: Callable[[T], Awaitable[R]], items: Iterable[T]) -> list[R]:
    """The results in the order of `items`. A closed tab cancels nothing, so each audit entry is finished."""
    turns = asyncio.Semaphore(AT_ONCE)

    async def one(item: T) -> R:
        async with turns:
            return await work(item)

    gathered = asyncio.gather(*map(one, items))
    gathered.add_done_callback(asyncio.Future.exception)  # asyncio would log one that nobody waits for
    return await asyncio.shield(gathered)

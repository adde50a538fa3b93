"""Reads a container's log through the API server. Every read is bounded, and gives only plain text."""

import asyncio
import math
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import NamedTuple

from dashboard.cluster.client import TIMEOUT, Client, TooLarge
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.resources.logtext import LineSplitter, search_pattern

PODS = Kind("", "v1", "pods", "Pod")

READ_BYTES = 64 * 1024 * 1024
PAGE_CHARACTERS = 500_000
# The kubelet reads to the file's end, which a container that writes fast enough keeps moving.
_LATE_LINES = 20_000
# The kubelet has answered 200 before it finds that the run was removed, and says so in place of the log.
_REMOVED = "unable to retrieve container logs for "


class Run(NamedTuple):
    """A container's latest run, or the one before it."""

    namespace: str
    pod: str
    container: str
    previous: bool = False


class Excerpt(NamedTuple):
    lines: list[str]
    """The last lines that matched."""
    matched: int
    read: int
    reaches_end: bool
    """False if the read reached a limit before the log's last line."""


async def tail(
    client: Client, namespace: str, pod: str, container: str, previous: bool, lines: int
) -> list[str]:
    """The last lines of a run; none if there is no such run. Any other refusal raises ApiError."""
    try:
        return (await read(client, Run(namespace, pod, container, previous), lines, lines)).lines
    except ApiError as error:
        if is_absent(error):
            return []
        raise


async def read(
    client: Client, run: Run, last: int, keep: int, characters: int = PAGE_CHARACTERS, search: str = ""
) -> Excerpt:
    """Searches the `last` lines, and keeps the newest `keep` that match, or as many as fit `characters`."""
    kept: deque[str] = deque()
    pattern, size, matched, seen = search_pattern(search), 0, 0, 0
    try:
        async with aclosing(stream(client, run, last)) as batches:
            async for batch in batches:
                found = list(filter(pattern.search, batch))
                seen, matched, size = seen + len(batch), matched + len(found), size + sum(map(len, found))
                kept += found
                while len(kept) > keep or size > characters:
                    size -= len(kept.popleft())
    except TooLarge:
        return Excerpt(list(kept), matched, seen, reaches_end=False)
    if seen == 1 and kept and kept[0].startswith(_REMOVED):
        raise ApiError(404, "NotFound", "The node no longer has the log of this run.")
    return Excerpt(list(kept), matched, seen, reaches_end=True)


async def stream(
    client: Client, run: Run, last: int, follow: bool = False, timeout: float = TIMEOUT
) -> AsyncGenerator[list[str], None]:
    """The `last` lines in batches, and with `follow` all later ones. Raises TooLarge as `split` does."""
    params = {"container": run.container, "tailLines": str(last)}
    params |= {name: "true" for name, wanted in (("previous", run.previous), ("follow", follow)) if wanted}
    # The server's own limitBytes would end a log without saying that there was more.
    async with client.stream_text(f"{PODS.path(run.namespace, run.pod)}/log", params, timeout) as pieces:
        async for lines in split(pieces, math.inf if follow else last + _LATE_LINES):
            yield lines


async def split(pieces: AsyncIterator[bytes], most_lines: float) -> AsyncIterator[list[str]]:
    """Raises TooLarge past `most_lines` or READ_BYTES. Each line costs time, however short it is."""
    splitter, size, count = LineSplitter(), 0, 0
    async for piece in pieces:
        if (size := size + len(piece)) > READ_BYTES or count > most_lines:
            raise TooLarge
        if lines := splitter.feed(piece):
            count += len(lines)
            yield lines
        await asyncio.sleep(0)  # buffered data never suspends the reader
    if lines := splitter.finish():
        yield lines


def is_absent(error: ApiError) -> bool:
    """Whether an error means that the container has not started, has no previous run, or is gone."""
    return error.status in (400, 404)

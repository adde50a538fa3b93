"""Containers' logs, for those who may `get` a Pod and its `pods/log`.

Invariant: a log's text goes only to the caller. It is not stored, cached or written to the server's log.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

from dashboard.cluster import logs
from dashboard.cluster.client import TooLarge
from dashboard.cluster.errors import ApiError
from dashboard.cluster.logs import PODS, Excerpt, Run
from dashboard.judge.containers import Container, containers_of, default_container
from dashboard.resources.logtext import search_pattern
from dashboard.resources.objects import Key, shorten
from dashboard.services.caller import Caller
from dashboard.services.errors import Refusal
from dashboard.services.objects import reading

TAIL_LINES = 10
PAGE_LINES = 1_000
SEARCH_LINES = 10_000
SEARCH_CHARACTERS = 200
DOWNLOAD_LINES = 50_000
DOWNLOAD_CHARACTERS = 5_000_000
FOLLOW_MINUTES = 30
FOLLOWS_PER_PERSON = 4
_READS_PER_PERSON = 2
# Between two batches of a followed log, so that a flood takes a bounded share of the event loop.
_PAUSE_SECONDS = 0.05

_follows: Counter[int] = Counter()
_reads: WeakValueDictionary[int, asyncio.Semaphore] = WeakValueDictionary()
"""Both limits are kept by account."""


async def obstacle(caller: Caller, pod: Key, fresh: bool = False) -> Refusal | None:
    if await caller.rights.allows("get", PODS, *pod, fresh=fresh, subresource="log"):
        return None
    return caller.refusal("get", replace(PODS, plural="pods/log"), pod.namespace)


async def require(caller: Caller, pod: Key, fresh: bool = False) -> None:
    if refusal := await obstacle(caller, pod, fresh):
        raise refusal
    await caller.require("get", PODS, *pod)


@dataclass(frozen=True)
class Log:
    """One run's log, which the caller may read. Each way of reading raises Refusal, with 404 for no log."""

    caller: Caller
    pod: Key
    containers: list[Container]
    container: Container
    previous: bool

    @property
    def has_ended(self) -> bool:
        return self.previous or self.container.state.phase != "running"

    async def page(self, search: str = "") -> Excerpt:
        return await self._read(SEARCH_LINES if search else PAGE_LINES, PAGE_LINES, search=search)

    async def download(self) -> Excerpt:
        return await self._read(DOWNLOAD_LINES, DOWNLOAD_LINES, DOWNLOAD_CHARACTERS)

    async def tail(self) -> tuple["Log", list[str]]:
        """The end of the run that was meant, which may have become the previous one, or been replaced."""
        state, last = self.container.state, self.container.last_state
        previous = self.previous and last.ended and not (state.ended and state.exit_code)
        for log in (replace(self, previous=previous), replace(self, previous=not previous)):
            try:
                if lines := (await log._read(TAIL_LINES, TAIL_LINES)).lines:
                    return log, lines
            except Refusal as refusal:
                if refusal.status != 404:
                    raise
        return self, []

    async def follow(self, search: str = "") -> AsyncGenerator[list[str], None]:
        """What `page` gives, then each new line, until the run ends. It reads no faster than its taker."""
        person, pattern = self.caller.user.pk, search_pattern(search)
        if _follows[person] >= FOLLOWS_PER_PERSON:
            message = f"You follow {FOLLOWS_PER_PERSON} logs already. Stop one of them first."
            raise Refusal(429, "Too many logs", message)
        last, timeout = SEARCH_LINES if search else PAGE_LINES, FOLLOW_MINUTES * 60 + 30
        _follows[person] += 1
        try:
            stream = logs.stream(
                self.caller.cluster.kube.client, self._run, last, follow=True, timeout=timeout
            )
            async with aclosing(stream) as batches:
                async for batch in batches:
                    if found := list(filter(pattern.search, batch)):
                        yield found[-PAGE_LINES:]
                    await asyncio.sleep(_PAUSE_SECONDS * max(1, len(batch) / PAGE_LINES))
        except TooLarge:
            raise Refusal(413, "Too much", f"Following stops after {logs.READ_BYTES >> 20} MB.") from None
        except ApiError as error:
            raise _refusal(error) from None
        finally:
            _follows[person] -= 1

    @property
    def _run(self) -> Run:
        return Run(*self.pod, self.container.name, self.previous)

    async def _read(
        self, last: int, keep: int, characters: int = logs.PAGE_CHARACTERS, search: str = ""
    ) -> Excerpt:
        try:
            async with _reads.setdefault(self.caller.user.pk, asyncio.Semaphore(_READS_PER_PERSON)):
                return await logs.read(
                    self.caller.cluster.kube.client, self._run, last, keep, characters, search
                )
        except ApiError as error:
            raise _refusal(error) from None


async def open_log(caller: Caller, pod: Key, container: str = "", previous: bool = False) -> Log:
    caller.cluster.shown_watch(PODS.name)
    await require(caller, pod)
    resource = await reading.fetch(caller, PODS, pod, gone="A Pod's logs are deleted with it.")
    containers = containers_of(resource, ephemeral=True)
    by_name = {each.name: each for each in containers}
    if (chosen := by_name.get(container) if container else default_container(resource)) is None:
        message = f"Pod {pod} has no container “{shorten(container, 63)}”. It has {', '.join(by_name)}."
        raise Refusal(404, "No such container", message)
    return Log(caller, pod, containers, chosen, previous)


def _refusal(error: ApiError) -> Refusal:
    # A kubelet that turns the API server away gives a 403 too.
    if error.status == 403 and '"pods/log"' in error.message:
        message = (
            "The dashboard's own account lacks the verb “get” on pods/log. "
            "The chart grants it with logs.enabled=true."
        )
        return Refusal(403, "The dashboard may not read logs", message)
    if logs.is_absent(error):
        return Refusal(404, "There is no log of this run", shorten(error.message, 600))
    return Refusal(502, "The log cannot be read", shorten(error.message, 600))

"""Asks the same of every cluster, as the same person. No cluster holds up the others' answers for long."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from dashboard.cluster.errors import ApiError
from dashboard.services.caller import Caller
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.errors import Refusal

T = TypeVar("T")

# Access reviews outlive the deadline and are remembered, so a distant cluster is in time for the next try.
DEADLINE_SECONDS = 1.0


@dataclass(frozen=True)
class Reply(Generic[T]):
    cluster: ServedCluster
    value: T | None = None
    problem: str = ""
    """Why there is no value, as a sentence."""

    def now(self) -> "Reply[T]":
        """The reply as of now. A live page keeps one for a while, and its cluster may have gone since."""
        return Reply(self.cluster, problem=problem) if (problem := absence(self.cluster)) else self


async def ask_each(caller: Caller, ask: Callable[[Caller], Awaitable[T]]) -> list[Reply[T]]:
    """One reply for each of `caller.clusters`, in their order."""
    return await asyncio.gather(*(ask_one(caller.at(cluster), ask) for cluster in caller.clusters))


async def ask_one(caller: Caller, ask: Callable[[Caller], Awaitable[T]]) -> Reply[T]:
    cluster = caller.cluster
    if problem := absence(cluster):
        return Reply(cluster, problem=problem)
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            value = await ask(caller)
    except TimeoutError:
        return Reply(cluster, problem=f"It did not answer within {DEADLINE_SECONDS:g} s.")
    except (Refusal, ApiError) as error:
        return Reply(cluster, problem=error.message)
    if caller.rights.unanswered:
        return Reply(cluster, problem=f"It cannot be asked what you may see. {caller.rights.unanswered}")
    return Reply(cluster, value)


def absence(cluster: ServedCluster) -> str:
    """Why the cluster has nothing current to tell; empty if it has."""
    return cluster.kube.error or ("" if cluster.kube.discovered else "It has not answered yet.")

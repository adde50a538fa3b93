"""The containers of one Pod, as its watch last saw them."""

from dataclasses import dataclass

from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.logs import PODS
from dashboard.judge.containers import Container, containers_of
from dashboard.resources.objects import Key
from dashboard.services.caller import Caller
from dashboard.services.objects import logs


@dataclass(frozen=True)
class ContainersReader:
    watch: KindCache
    key: Key
    no_logs: str
    """Why the person may not read their logs."""

    def read(self) -> list[Container]:
        entry = self.watch.store.get(self.key)
        return containers_of(entry.load(), ephemeral=True) if entry else []


async def open_containers(caller: Caller, watch: KindCache, key: Key) -> ContainersReader | None:
    """A reader for a Pod's containers, or None for any other kind."""
    if watch.name != PODS.name:
        return None
    await caller.require("get", PODS, *key)
    refusal = await logs.obstacle(caller, key)
    return ContainersReader(watch, key, refusal.message if refusal else "")

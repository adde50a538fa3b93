"""The table of containers on a Pod's page."""

from collections.abc import Hashable, Iterable

from dashboard.cluster.cache.kindcache import KindCache
from dashboard.resources.objects import Key
from dashboard.services.caller import Caller
from dashboard.services.objects.containers import ContainersReader, open_containers
from dashboard.web.core import links
from dashboard.web.live.parts import OBJECT_MERGE_SECONDS, LivePart, Parts


async def live_parts(caller: Caller, watch: KindCache, key: Key) -> list[LivePart]:
    reader = await open_containers(caller, watch, key)
    return [ContainersPart(reader)] if reader else []


class ContainersPart(LivePart):
    merge_seconds = OBJECT_MERGE_SECONDS

    def __init__(self, reader: ContainersReader) -> None:
        self.key = self._reader = reader

    def subjects(self) -> Iterable[Hashable]:
        return [(self._reader.watch, self._reader.key)]

    async def render(self) -> Parts:
        reader = self._reader
        url = links.log_url("logs", reader.key)
        return {
            "containers": self.partial(
                "objects/detail/containers", rows=reader.read(), url=url, no_logs=reader.no_logs
            )
        }

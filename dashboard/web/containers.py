"""The table of containers on a Pod's page."""

from collections.abc import Hashable, Iterable

from dashboard.cluster.kindcache import KindCache
from dashboard.resources.objects import Key
from dashboard.services.caller import Caller
from dashboard.services.containers import ContainersReader, open_containers
from dashboard.web import links
from dashboard.web.live.feed import OBJECT_MERGE_SECONDS, Feed, Parts


async def feeds(caller: Caller, watch: KindCache, key: Key) -> list[Feed]:
    reader = await open_containers(caller, watch, key)
    return [ContainersFeed(reader)] if reader else []


class ContainersFeed(Feed):
    merge_seconds = OBJECT_MERGE_SECONDS

    def __init__(self, reader: ContainersReader) -> None:
        self.key = self._reader = reader

    def subjects(self) -> Iterable[Hashable]:
        return [(self._reader.watch, self._reader.key)]

    async def render(self) -> Parts:
        reader = self._reader
        url = links.log_url("logs", reader.key)
        return {"containers": self.partial("containers", rows=reader.read(), url=url, no_logs=reader.no_logs)}

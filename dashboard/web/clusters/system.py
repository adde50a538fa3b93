"""The System page."""

from collections.abc import Hashable, Iterable

from django.http import QueryDict

from dashboard.config.threads import in_thread
from dashboard.notify import status
from dashboard.services.caller import Caller
from dashboard.services.clusters.system import SystemReader, open_system
from dashboard.web.core.pages import live_page
from dashboard.web.live.parts import LivePart, Page, Parts

# Any replica may have sent a message, so only the database knows.
_DELIVERIES_SECONDS = 3


@live_page
async def system_page(caller: Caller, params: QueryDict) -> Page:
    return Page("clusters/system.html", [SystemPart(await open_system(caller))])


class SystemPart(LivePart):
    def __init__(self, reader: SystemReader) -> None:
        self.key = self._reader = reader

    def subjects(self) -> Iterable[Hashable]:
        return [self._reader.cluster]

    async def render(self) -> Parts:
        cluster, context = self._reader.cluster, await self._reader.read()
        if self._reader.superuser and cluster.config.notify:  # deliveries tell of every namespace
            context |= await in_thread(status.read, cluster.name, cluster.config.notify)
            self.refresh_in = _DELIVERIES_SECONDS
        return {"system": self.partial("clusters/parts/system", **context)}

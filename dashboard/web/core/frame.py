"""What surrounds every page: the kinds to choose from, and whether what is shown is current."""

from collections.abc import Hashable, Iterable

from django.utils.html import format_html

from dashboard.services.caller import Caller
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.freshness import FreshnessReader, open_freshness
from dashboard.services.objects.sidebar import SidebarReader
from dashboard.web.core import sidebar
from dashboard.web.live.parts import FAILURES, LivePart, Parts


async def open_frame(caller: Caller, location: sidebar.Location) -> LivePart:
    return FramePart(await open_freshness(caller, location.kind or None), tuple(caller.clusters), location)


class FramePart(LivePart):
    def __init__(
        self, reader: FreshnessReader, clusters: tuple[ServedCluster, ...], location: sidebar.Location
    ) -> None:
        self.key = reader, clusters, location
        self._reader, self._clusters, self._location = reader, clusters, location
        self._kinds = SidebarReader(reader.cluster, reader.visible, location.namespace)

    def subjects(self) -> Iterable[Hashable]:
        return *self._clusters, (FAILURES, self._reader.cluster)

    async def render(self) -> Parts:
        since, error, stale_kinds, database_away = self._reader.read()
        away = " and ".join(stale_kinds) if len(stale_kinds) < 3 else f"{len(stale_kinds)} kinds"
        places = sidebar.places(self._location)
        parts: Parts = {
            "freshness": self.partial("core/parts/freshness", since=since),
            "stale": self.partial(
                "core/parts/stale", since=since, error=error, away=away, database_away=database_away
            ),
            "places": self.partial("objects/list/places", **places),
            "chosen-namespace": self.partial("objects/list/chosen_namespace", **places),
            "kinds": sidebar.kinds(self._kinds.read(), self._location.kind),
        }
        return parts | self._states()

    def _states(self) -> Parts:
        """The state of each cluster, for the switcher."""
        return {
            f"cluster-state-{index}": format_html(
                '<span id="cluster-state-{}" class="muted">{}</span>',
                index,
                "Away" if cluster.kube.error else "" if cluster.kube.has_loaded() else "Loading",
            )
            for index, cluster in enumerate(self._clusters if len(self._clusters) > 1 else ())
        }

"""Whether what a person is shown is current."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from dashboard.access.authz.rights import Scope
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.cache.reflector import Phase, WatchState
from dashboard.services.caller import Caller, Visible
from dashboard.services.clusters.served import ServedCluster


class Freshness(NamedTuple):
    since: datetime | None
    """Since when the dashboard is cut off, if it is."""
    error: str
    kinds: list[str]
    """The titles of the kinds that it is cut off from, unless that is the whole cluster."""
    database_away: bool


@dataclass(frozen=True)
class FreshnessReader:
    cluster: ServedCluster
    visible: Visible
    kind: str | None
    """Only this kind matters."""

    def read(self) -> Freshness:
        cluster = self.cluster
        stale = [
            (state.since, state.error, watch.presumed_kind.title)
            for watch, scope in self.visible
            if self.kind in (None, watch.name)
            for state in states_of(watch, scope)
            if state.phase in (Phase.STALE, Phase.FORBIDDEN)
            and (state.listed or (state.phase is Phase.STALE and self.kind))
        ]
        kinds = list(dict.fromkeys(title for *_, title in stale))
        if cluster.kube.lost_since:
            stale, kinds = [(cluster.kube.lost_since, cluster.kube.error, ""), *stale], []
        since, error, _ = min(stale, default=(None, "", ""))
        return Freshness(since, error, kinds, bool(cluster.recorder.problem))


async def open_freshness(caller: Caller, kind: str | None) -> FreshnessReader:
    return FreshnessReader(caller.cluster, await caller.visible(), kind)


def states_of(watch: KindCache, scope: Scope) -> list[WatchState]:
    """The states of the watches that feed what the person sees of a kind."""
    reflectors = watch.objects.reflectors.items()
    return [
        each.state for namespace, each in reflectors if not namespace or scope is None or namespace in scope
    ]

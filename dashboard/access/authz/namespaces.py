"""Which namespaces there are to ask about, and since when each has existed."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial

from dashboard.access.authz.cache import TIMEOUT
from dashboard.cluster.cache.informer import Informer
from dashboard.cluster.cache.reflector import Phase
from dashboard.cluster.cluster import Cluster
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import NAMESPACES
from dashboard.resources.objects import Key, Resource


@dataclass(frozen=True, slots=True)
class _Namespace:
    key: Key
    uid: str
    version: int
    created: datetime | None


class Namespaces:
    """Watches namespaces or, where Roles are all there is, reads the watched ones by name."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._read: dict[str, datetime | None] = {}
        self._informer = Informer(
            self._cluster.client,
            lambda found, _: _Namespace(found.key, found.uid, found.version, found.created),
        )

    def start(self) -> None:
        if not self._cluster.namespaces:
            self._cluster.tasks.start("namespaces", partial(self._informer.run, NAMESPACES))

    def names(self) -> set[str]:
        return {*self._cluster.namespaces, *(each.key.name for each in self._informer.store)}

    async def created(self, name: str) -> datetime | None:
        reflector = self._informer.reflector_for("")
        if self._cluster.error or (reflector is not None and reflector.state.phase is Phase.LIVE):
            found = self._informer.store.get(Key("", name))
            return found.created if found else self._read.get(name)
        # Never from a cache while the cluster answers: the name may have passed to another team since.
        try:
            self._read[name] = Resource(
                await self._cluster.client.get(NAMESPACES.path(name=name), timeout=TIMEOUT)
            ).created
        except ApiError:
            self._read.pop(name, None)
        return self._read.get(name)

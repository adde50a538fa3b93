"""The present state of the object that a copy was made of.

The note on a copy is anyone's to write, so the reader's own rights to the origin are asked.
"""

from dataclasses import dataclass
from enum import StrEnum

from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.resources.manifests.copies import Origin
from dashboard.resources.objects import Key
from dashboard.services.caller import Caller
from dashboard.services.clusters import fanout
from dashboard.services.clusters.comparisons import chosen
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.objects import notices


class OriginStatus(StrEnum):
    SAME = "same"
    MOVED_ON = "moved-on"
    COPY_EDITED = "copy-edited"
    DIFFERS = "differs"
    GONE = "gone"
    UNKNOWN = "unknown"
    HIDDEN = "hidden"


@dataclass(frozen=True)
class OriginReader:
    cluster: ServedCluster
    key: Key
    watch: KindCache | None
    may_read: bool | None
    """Whether the person may read the origin. None if its cluster did not answer."""

    @property
    def place(self) -> tuple[str, Key]:
        return self.cluster.origin_name, self.key

    def read(self, origin: Origin, copy: Entry) -> OriginStatus:
        watch = self.watch
        if self.may_read is False:
            return OriginStatus.HIDDEN
        if (
            not self.may_read
            or watch is None
            or fanout.absence(self.cluster)
            or not self.cluster.covers(origin.namespace)
            or notices.unavailable(self.cluster.kube, watch, frozenset([origin.namespace]))
        ):
            return OriginStatus.UNKNOWN
        if (now := watch.store.get(origin.key)) is None:
            return OriginStatus.GONE
        if chosen(watch.presumed_kind, now) == chosen(watch.presumed_kind, copy):
            return OriginStatus.SAME
        if (still := origin.is_still(now.load())) is None:
            return OriginStatus.DIFFERS
        return OriginStatus.COPY_EDITED if still else OriginStatus.MOVED_ON


async def open_origin(caller: Caller, watch: KindCache, copy: Entry) -> OriginReader | None:
    """A reader for the origin, or None unless the object is a copy from one of the person's clusters."""
    origin = Origin.noted_on(copy.load())
    cluster = next((each for each in caller.clusters if origin and each.origin_name == origin.cluster), None)
    if origin is None or cluster is None:
        return None
    reply = await fanout.ask_one(
        caller.at(cluster), lambda there: there.rights.allows("get", watch.presumed_kind, *origin.key)
    )
    return OriginReader(cluster, origin.key, cluster.kube.watches.get(watch.name), reply.value)

"""How the object that a copy was made of stands now.

The note on a copy is anyone's to write, so the reader's own rights to the origin are asked.
"""

from dataclasses import dataclass
from enum import StrEnum

from dashboard.cluster.entry import Entry
from dashboard.cluster.kindcache import KindCache
from dashboard.resources.copies import Origin
from dashboard.resources.objects import Key, Resource
from dashboard.services import notices, spanning
from dashboard.services.caller import Caller
from dashboard.services.cluster import ServedCluster
from dashboard.services.comparisons import chosen


class Standing(StrEnum):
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
    """None if its cluster did not say."""

    @property
    def place(self) -> tuple[str, Key]:
        return self.cluster.origin_name, self.key

    def read(self, origin: Origin, copy: Entry) -> Standing:
        watch = self.watch
        if self.may_read is False:
            return Standing.HIDDEN
        if (
            not self.may_read
            or watch is None
            or spanning.absence(self.cluster)
            or not self.cluster.covers(origin.namespace)
            or notices.unavailable(self.cluster, watch, frozenset([origin.namespace]))
        ):
            return Standing.UNKNOWN
        if (now := watch.store.get(origin.key)) is None:
            return Standing.GONE
        if chosen(watch.presumed_kind, now) == chosen(watch.presumed_kind, copy):
            return Standing.SAME
        # The items of a built-in kind's list do not name their kind.
        header = {"apiVersion": watch.presumed_kind.api_version, "kind": watch.presumed_kind.kind}
        if (still := origin.is_still(Resource(header | now.load().raw))) is None:
            return Standing.DIFFERS
        return Standing.COPY_EDITED if still else Standing.MOVED_ON


async def open_origin(caller: Caller, watch: KindCache, copy: Entry) -> OriginReader | None:
    """None unless it is a copy from one of the person's clusters."""
    origin = Origin.noted_on(copy.load())
    cluster = next((each for each in caller.clusters if origin and each.origin_name == origin.cluster), None)
    if origin is None or cluster is None:
        return None
    reply = await spanning.ask_one(
        caller.at(cluster), lambda there: there.rights.allows("get", watch.presumed_kind, *origin.key)
    )
    return OriginReader(cluster, origin.key, cluster.watches.get(watch.name), reply.value)

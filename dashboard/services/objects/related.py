"""An object's labels, its origin and its owners."""

from dataclasses import dataclass
from typing import NamedTuple

from dashboard.cluster.cache.kindcache import KindCache
from dashboard.resources.manifests.copies import Origin
from dashboard.resources.objects import Json, Key, text
from dashboard.services.caller import Caller, Visible
from dashboard.services.clusters.origins import OriginReader, OriginStatus, open_origin
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.objectref import ObjectRef

OWNERS = 30
LABELS = 50


class Relative(NamedTuple):
    kind: str
    name: str
    ref: ObjectRef | None
    """The owner's page, only if the person may list it."""


class Related(NamedTuple):
    labels: list[str]
    may_list: bool
    origin: Origin | None
    origin_status: OriginStatus | None
    """None if the origin is in no cluster of the person's."""
    owners: list[Relative]


@dataclass(frozen=True)
class RelatedReader:
    cluster: ServedCluster
    watch: KindCache
    key: Key
    visible: Visible
    origin: OriginReader | None

    def read(self) -> Related | None:
        if (entry := self.watch.store.get(self.key)) is None:
            return None
        resource = entry.load()
        origin, reader = Origin.noted_on(resource), self.origin
        # The rights were asked for one place. A newer copy from there needs no new answer.
        asked = reader and origin and (origin.cluster, origin.key) == reader.place
        return Related(
            [f"{key}={value}" for key, value in entry.labels.items()][:LABELS],
            self._sees(self.watch, self.key),
            origin,
            reader.read(origin, entry) if reader and origin and asked else None,
            [self._owner(reference) for reference in resource.owners[:OWNERS]],
        )

    def _sees(self, watch: KindCache, key: Key) -> bool:
        return any(
            each is watch and (scope is None or key.namespace in scope) for each, scope in self.visible
        )

    def _owner(self, reference: Json) -> Relative:
        kind, name, uid = (text(reference.get(field)) for field in ("kind", "name", "uid"))
        group = text(reference.get("apiVersion")).rpartition("/")[0]
        for watch, _ in self.visible:
            if watch.kind is not None and (watch.kind.group, watch.kind.kind) == (group, kind):
                key = Key(self.key.namespace if watch.kind.namespaced else "", name)
                if self._sees(watch, key):
                    present = watch.store.get(key)
                    return Relative(
                        kind, name, ObjectRef(watch.name, key, "" if present and present.uid == uid else uid)
                    )
        return Relative(kind, name, None)


async def open_related(caller: Caller, watch: KindCache, key: Key) -> RelatedReader:
    await caller.require("get", watch.presumed_kind, *key)
    entry = watch.store.get(key)
    origin = await open_origin(caller, watch, entry) if entry else None
    return RelatedReader(caller.cluster, watch, key, await caller.visible(), origin)

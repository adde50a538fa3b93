"""What an object is tied to: its labels, its original, its owners and the objects that it owns."""

from collections.abc import Hashable, Iterable
from typing import Any

from dashboard.access.rights import Scope
from dashboard.cluster.entry import Entry
from dashboard.cluster.store import Update
from dashboard.cluster.watch import Watch
from dashboard.resources.copies import Origin
from dashboard.resources.objects import Json, Key, text
from dashboard.runtime import Runtime
from dashboard.web import links
from dashboard.web.live.feed import CLUSTER, Feed, Parts
from dashboard.web.live.hub import Hub

OWNED_ROWS = 30
LABELS = 50
_OWNED_BY = "owned by"


class Ownership:
    """The objects of all shown kinds, by the uid of their owners."""

    def __init__(self, runtime: Runtime) -> None:
        self.owned: dict[str, set[tuple[Watch, Key]]] = {}
        self._hub = runtime.service(Hub)
        runtime.cluster.watch_added.connect(
            lambda watch: watch.store.updated.connect(lambda update: self._update(watch, update))
        )

    def _update(self, watch: Watch, update: Update[Entry]) -> None:
        member = watch, update.item.key
        for uid, name in update.old.owners if update.old else ():
            self.owned[uid].discard(member)
            if not self.owned[uid]:
                del self.owned[uid]
            self._hub.touch((_OWNED_BY, name))
        for uid, name in update.new.owners if update.new else ():
            self.owned.setdefault(uid, set()).add(member)
            self._hub.touch((_OWNED_BY, name))


class RelatedFeed(Feed):
    """Links only to what the person may list."""

    def __init__(self, runtime: Runtime, watch: Watch, key: Key, visible: list[tuple[Watch, Scope]]) -> None:
        self.key = watch, key, tuple(visible)
        self._ownership = runtime.service(Ownership)
        self._watch = watch
        self._object = key
        self._visible = dict(visible)

    def subjects(self) -> Iterable[Hashable]:
        return CLUSTER, (self._watch, self._object), (_OWNED_BY, self._object.name)

    async def render(self) -> Parts:
        entry = self._watch.store.get(self._object)
        if entry is None:
            return {"related": self.partial("related")}
        resource = entry.load()
        members = self._ownership.owned.get(entry.uid, ())
        owned = sorted(
            (each for each in members if self._sees(*each)), key=lambda each: (each[0].name, each[1])
        )
        return {
            "related": self.partial(
                "related",
                labels=[
                    (f"{key}={value}", self._filter_url(f"{key}={value}"))
                    for key, value in entry.labels.items()
                ][:LABELS],
                owners=[self._owner(reference) for reference in resource.owners[:OWNED_ROWS]],
                origin=Origin.noted_on(resource),
                owned=[self._owned(*each) for each in owned[:OWNED_ROWS]],
                more=len(owned) - OWNED_ROWS,
            )
        }

    def _sees(self, watch: Watch, key: Key) -> bool:
        scope = self._visible.get(watch, frozenset())
        return scope is None or key.namespace in scope

    def _filter_url(self, selector: str) -> str:
        return (
            links.list_url(self._watch.name, selector=selector)
            if self._sees(self._watch, self._object)
            else ""
        )

    def _owner(self, reference: Json) -> dict[str, Any]:
        kind, name, url = text(reference.get("kind")), text(reference.get("name")), ""
        group = text(reference.get("apiVersion")).rpartition("/")[0]
        for watch in self._visible:
            if watch.kind is not None and (watch.kind.group, watch.kind.kind) == (group, kind):
                key = Key(self._object.namespace if watch.kind.namespaced else "", name)
                present, uid = watch.store.get(key), text(reference.get("uid"))
                if self._sees(watch, key):
                    url = links.detail_url(watch.name, key, "" if present and present.uid == uid else uid)
        return {"kind": kind, "name": name, "url": url}

    def _owned(self, watch: Watch, key: Key) -> dict[str, Any]:
        entry = watch.store.get(key)
        return {
            "kind": watch.presumed_kind.kind,
            "name": key.name if key.namespace == self._object.namespace else str(key),
            "url": links.detail_url(watch.name, key),
            "state": entry and entry.health.state,
        }

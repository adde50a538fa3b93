"""Keeps a store equal to the cluster's objects of one kind."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic

from dashboard.cluster.cache.reflector import Reflector
from dashboard.cluster.cache.store import Source, Store, T
from dashboard.cluster.client import Client
from dashboard.cluster.kinds import Kind
from dashboard.cluster.signal import Signal
from dashboard.resources.columns import Column
from dashboard.resources.objects import Key, Resource

log = logging.getLogger(__name__)

Scopes = Mapping[str, bool]
"""The namespaces to list ("" for all), each with whether it may be watched too."""


class Informer(Generic[T]):
    """`summarize` turns an object and its Table cells into what the store holds.

    With `namespaces`, each of them is followed by itself, which needs no cluster-wide right.
    """

    def __init__(
        self,
        client: Client,
        summarize: Callable[[Resource, list[Any]], T],
        namespaces: Sequence[str] = (),
        table: bool = False,
    ) -> None:
        self.store: Store[T] = Store()
        self.columns: tuple[Column, ...] = ()
        self.reflectors: dict[str, Reflector] = {}
        self.changed: Signal[[]] = Signal()
        """The state of a watch or the columns changed."""
        self.listed: Signal[[str, int]] = Signal()
        """A complete list of a namespace (empty for all), at this version, is in the store."""
        self.scopes: Scopes | None = None
        """Takes the place of `namespaces` from the next run on."""
        self.reads_ahead = False
        self._client = client
        self._summarize = summarize
        self._namespaces = namespaces
        self._table = table
        self._ahead: dict[Key, Resource] = {}

    async def run(self, kind: Kind, **selectors: str) -> None:
        """Follows `kind` until cancelled. The store is kept, so a later run only reports differences."""
        namespaces = self._namespaces if kind.namespaced and self._namespaces else [""]
        scopes = self.scopes or dict.fromkeys(namespaces, True)
        previous = self.reflectors
        self.reflectors = {
            scope: Reflector(self._client, kind, scope, self, selectors, self._table, may_watch)
            for scope, may_watch in scopes.items()
        }
        for scope in previous.keys() & self.reflectors.keys():
            self.reflectors[scope].state = previous[scope].state
            self.reflectors[scope].version = previous[scope].version
        async with asyncio.TaskGroup() as group:
            for reflector in self.reflectors.values():
                reflector.reads_ahead = self.reads_ahead
                group.create_task(reflector.run())

    def forget(self) -> None:
        """Empties the store once the kind is no longer served."""
        self.reflectors = {}
        self.start_over()

    def start_over(self) -> None:
        """Empties the store, and is loading again."""
        for reflector in self.reflectors.values():
            reflector.unlist()
        self._ahead.clear()
        for item in list(self.store):
            self.store.remove(item, Source.LOCAL)

    def reflector_for(self, namespace: str) -> Reflector | None:
        return self.reflectors.get("") or self.reflectors.get(namespace)

    def has_listed(self, namespace: str) -> bool:
        reflector = self.reflector_for(namespace)
        return reflector is not None and reflector.state.listed

    def assume(self, resource: Resource) -> None:
        """Remembers the server's answer to a write or read until the watch has caught up with it."""
        reflector = self.reflector_for(resource.namespace)
        if reflector is not None and resource.version > reflector.version:
            self._ahead[resource.key] = resource

    def ahead(self, key: Key) -> Resource | None:
        """An assumed state that is newer than the store's."""
        resource = self._ahead.get(key)
        if resource is not None:
            reflector, stored = self.reflector_for(key.namespace), self.store.get(key)
            if reflector and resource.version > max(reflector.version, stored.version if stored else 0):
                return resource
            del self._ahead[key]
        return None

    # What follows is the reflectors' sink.

    def put(self, resource: Resource, cells: list[Any], source: Source) -> None:
        try:
            item = self._summarize(resource, cells)
        except Exception:
            log.exception("Skipping %s %r, which cannot be read", resource.kind, str(resource.key))
            return
        self.store.put(item, source)
        self.ahead(item.key)

    def delete(self, resource: Resource) -> None:
        stored = self.store.get(resource.key)
        if stored is not None and stored.uid == resource.uid:
            try:
                stored = self._summarize(resource, [])
            except Exception:
                log.exception("The last state of %s %r cannot be read", resource.kind, str(resource.key))
            self.store.remove(stored, Source.WATCH)
        self.ahead(resource.key)

    def set_columns(self, columns: tuple[Column, ...]) -> bool:
        differ = columns != self.columns
        if differ:
            self.columns = columns
            self.changed.send()
        return differ

    async def listed_all(self, namespace: str, keys: set[Key], version: int) -> None:
        covered = self.store.within(namespace) if namespace else self.store
        for count, item in enumerate([item for item in covered if item.key not in keys]):
            self.store.remove(item, Source.LIST)
            if count % 100 == 99:
                await asyncio.sleep(0)
        # A cluster that was restored from a backup has lost the writes that were assumed.
        reflector = self.reflector_for(namespace)
        restored = reflector is not None and version < reflector.version
        self._ahead = {
            key: item
            for key, item in self._ahead.items()
            if namespace not in ("", key.namespace) or (item.version > version and not restored)
        }
        self.listed.send(namespace, version)

    def state_changed(self) -> None:
        self.changed.send()

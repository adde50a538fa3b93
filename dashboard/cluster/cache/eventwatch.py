"""One watch of a cluster's Events, shared by all its kinds.

Events have no watch cache, so a list reads all of them from etcd, whatever its selector.

Invariant: an informer counts as listed only after a list that began when its kind was already followed.

Events get no bookmarks, so a quiet watch would expire with each compaction of etcd. A list of one Event
before each watch keeps its version current.

The kubelet puts a Node's name where its uid belongs, and some writers give no uid. Such an Event is resolved
by group, kind and name. One from over a minute before the object's creation belongs to a predecessor.
"""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from dashboard.cluster.cache.informer import Informer, Scopes
from dashboard.cluster.cache.reflector import Phase, Reflector
from dashboard.cluster.cache.store import Source
from dashboard.cluster.client import Client
from dashboard.cluster.kinds import EVENTS
from dashboard.resources.columns import Column
from dashboard.resources.events import Event
from dashboard.resources.objects import Key, Resource, dig, text


class EventWatch:
    """Hands each Event to the informer of its kind. The cluster keeps `run` going."""

    def __init__(self, client: Client, namespaces: Sequence[str]) -> None:
        self._client = client
        self.scopes: Scopes = dict.fromkeys(namespaces or [""], True)
        """The namespaces to watch. They may be replaced only while no informer follows."""
        self._followers: dict[Informer[Event], str] = {}
        self._reflectors: dict[str, Reflector] = {}
        self._replaced = asyncio.Event()

    async def follow(self, informer: Informer[Event], kind: str) -> None:
        """Fills `informer` with the Events about objects of `kind`, until cancelled."""
        self._followers[informer] = kind
        try:
            self._replace_reflectors()
            await asyncio.Event().wait()
        finally:
            del self._followers[informer]
            if not self._followers:
                self._reflectors = {}
                self._replaced.set()

    async def run(self) -> None:
        while True:
            # Kinds that are discovered together join within a few turns of the loop, and share one list.
            await asyncio.sleep(0.01)
            self._replaced.clear()
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(each.run()) for each in self._reflectors.values()]
                await self._replaced.wait()
                for task in tasks:
                    task.cancel()

    def _replace_reflectors(self) -> None:
        kinds, sink = set(self._followers.values()), _Dispatcher(self._followers)
        # A selector can name only one kind.
        params = {"fieldSelector": f"involvedObject.kind={min(kinds)}"} if len(kinds) == 1 else {}
        for scope, may_watch in self.scopes.items():
            reflector = sink.reflectors[scope] = Reflector(
                self._client, EVENTS, scope, sink, params, False, may_watch
            )
            if scope in self._reflectors:
                reflector.state.restarts = self._reflectors[scope].state.restarts
        self._reflectors = sink.reflectors
        sink.hand_over()
        self._replaced.set()


class _Dispatcher:
    """The sink of one set of reflectors. It serves only the informers that followed when it was made."""

    def __init__(self, followers: Mapping[Informer[Event], str]) -> None:
        self.reflectors: dict[str, Reflector] = {}
        self._followers = followers
        self._by_kind: dict[str, list[Informer[Event]]] = {}
        for informer, kind in followers.items():
            self._by_kind.setdefault(kind, []).append(informer)

    def hand_over(self) -> None:
        """An informer that has its Events does not go back to loading because another kind has joined."""
        for informer in self._all():
            for scope, reflector in self.reflectors.items():
                old = informer.reflectors.get(scope)
                if not old or old.state.phase is Phase.LOADING or reflector.state.phase is not Phase.LOADING:
                    informer.reflectors[scope] = reflector

    def put(self, resource: Resource, cells: list[Any], source: Source) -> None:
        for informer in self._concerned(resource):
            informer.put(resource, cells, source)

    def delete(self, resource: Resource) -> None:
        for informer in self._concerned(resource):
            informer.delete(resource)

    def set_columns(self, columns: tuple[Column, ...]) -> bool:
        return False

    async def listed_all(self, namespace: str, keys: set[Key], version: int) -> None:
        for informer in self._all():
            await informer.listed_all(namespace, keys, version)

    def state_changed(self) -> None:
        self.hand_over()
        for informer in self._all():
            informer.state_changed()

    def _all(self) -> list[Informer[Event]]:
        return [each for group in self._by_kind.values() for each in group if each in self._followers]

    def _concerned(self, event: Resource) -> list[Informer[Event]]:
        group = self._by_kind.get(text(dig(event.raw, "involvedObject", "kind")), ())
        return [each for each in group if each in self._followers]

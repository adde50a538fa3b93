"""The frame of a controller: watches feed a queue, and the holder of a Lease works it off.

A subclass names its kind and itself, and implements `reconcile`. That gets only a key, never an
event, so it decides from the current state and is right after any gap, restart or handover.
"""

import asyncio
import contextlib
import logging
import time
from abc import ABC, abstractmethod
from functools import partial
from typing import ClassVar

from dashboard.cluster.client import Client
from dashboard.cluster.cluster import Cluster
from dashboard.cluster.election import NotLeader
from dashboard.cluster.entry import Entry
from dashboard.cluster.errors import ApiError
from dashboard.cluster.events import EventRecorder
from dashboard.cluster.informer import Informer
from dashboard.cluster.kinds import Kind
from dashboard.cluster.queue import Priority, WorkQueue
from dashboard.cluster.signal import Signal
from dashboard.cluster.store import Source, Update
from dashboard.resources.objects import Json, Key, Resource, text

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 0.5


class Retry(Exception):
    """Raised by `reconcile` to be called again after a backoff, with nothing to log."""


class Controller(ABC):
    watches: ClassVar[str]
    """The `plural.group` of the kind to reconcile."""
    name: ClassVar[str]
    """The field manager, the source of Events and the name of the Lease."""
    workers: ClassVar[int] = 16

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.watch = cluster.watch(self.watches)
        self.election = cluster.election(self.name)
        self.client = Client(cluster.client.connection, self.name, guard=self.election.check)
        self.events = EventRecorder(self.client)
        self.queue = WorkQueue()
        self.owned: dict[Kind, Informer[Entry]] = {}
        self.reconciled: Signal[[str, float]] = Signal()
        """One run ended: its result (success, requeue or error) and its duration in seconds."""
        self._selectors: dict[Kind, str] = {}
        self._own_writes: dict[Key, int] = {}
        self._leading = False
        self.watch.store.updated.connect(self._object_updated)
        self.watch.kind_changed.connect(self._kind_changed)

    @abstractmethod
    async def reconcile(self, key: Key) -> None:
        """Makes the world match the object. Raising anything means: try again later."""

    def own(self, kind: Kind, selector: str) -> Informer[Entry]:
        """Follows the labelled objects that this controller makes. A change to one wakes its owner."""
        informer = Informer(
            self.cluster.client, lambda resource, _: Entry.of(resource), self.cluster.namespaces
        )
        informer.store.updated.connect(self._owned_updated)
        informer.changed.connect(self.cluster.changed.send)
        informer.listed.connect(self._owned_listed)
        self.owned[kind], self._selectors[kind] = informer, selector
        return informer

    def start(self) -> None:
        """A replica on standby keeps its caches warm, so that it can take over at once."""
        for kind, informer in self.owned.items():
            run = partial(informer.run, kind, labelSelector=self._selectors[kind])
            self.cluster.tasks.start(f"{self.name} watch {kind.name}", run)
        self.cluster.tasks.start(self.name, partial(self.election.run, self._lead))

    @property
    def kind(self) -> Kind:
        if self.watch.kind is None:
            raise Retry
        return self.watch.kind

    def get(self, key: Key, informer: Informer[Entry] | None = None) -> Resource | None:
        """An object from the cache, never older than this process's own last write of it."""
        informer = informer or self.watch.objects
        if (resource := informer.ahead(key)) is not None:
            return resource
        entry = informer.store.get(key)
        return entry.load() if entry else None

    async def write_status(self, resource: Resource, status: Json) -> Resource:
        """Merges fields into status, through /status, if `resource` is still the current state.

        The server ignores a uid in this patch. Only the resourceVersion keeps an old object's status
        from landing on a new one of the same name.
        """
        patch = {"metadata": {"resourceVersion": str(resource.version)}, "status": status}
        try:
            written = Resource(await self.client.patch(self.kind.path(*resource.key) + "/status", patch))
        except ApiError as error:
            if error.status == 404:
                self.cluster.rediscover()  # a CRD without the subresource answers just like a deleted object
            raise
        self.watch.objects.assume(written)
        if self.watch.store.get(written.key) is not None:
            self._own_writes[written.key] = written.version
        return written

    def start_over(self) -> None:  # noqa: B027
        """Called when a term as leader begins or the CRD changes. What was remembered is out of date."""

    async def _lead(self) -> None:
        self.queue, self.events = WorkQueue(), EventRecorder(self.client)
        self._leading = True
        self._kind_changed()
        recorder = asyncio.create_task(self.events.run())
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(self.workers):
                    group.create_task(self._work())
                await asyncio.shield(recorder)
        finally:
            self._leading = False
            self.queue.close()
            if self.election.leading and not recorder.done():
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self.events.drain(), _DRAIN_SECONDS)
            recorder.cancel()
            await asyncio.gather(recorder, return_exceptions=True)

    async def _work(self) -> None:
        while True:
            key = await self.queue.get()
            if not all(informer.has_listed(key.namespace) for informer in self.owned.values()):
                self.queue.done(key)  # `_owned_listed` adds it again
                continue
            started = time.monotonic()
            try:
                await self.reconcile(key)
            except NotLeader:
                raise
            except Exception as error:
                result = self._failed(key, error)
            else:
                result = "success"
                self.queue.done(key)
            self.reconciled.send(result, time.monotonic() - started)
            await asyncio.sleep(0)  # a run that finds nothing to do never suspends

    def _failed(self, key: Key, error: Exception) -> str:
        # The echo of its own status write must not cut a failing object's backoff short.
        latest = self.get(key)
        changed = latest is None or latest.version != self._own_writes.get(key)
        first = not self.queue.failures(key)
        self.queue.retry(key, error.retry_after if isinstance(error, ApiError) else 0, repeat=changed)
        if isinstance(error, Retry) or (isinstance(error, ApiError) and error.status in (404, 409)):
            return "requeue"
        if not isinstance(error, ApiError):
            log.error("Reconciling %s failed", key, exc_info=error)
        elif first:
            log.warning("Reconciling %s failed, and is tried again: %s", key, error.message)
        return "error"

    def _add(self, key: Key, priority: Priority) -> None:
        if self._leading:
            self.queue.add(key, priority)

    def _object_updated(self, update: Update[Entry]) -> None:
        key = update.item.key
        if update.new is None:
            self._own_writes.pop(key, None)
            self._add(key, Priority.BACKLOG)
        elif update.source is Source.LIST:
            self._add(key, Priority.BACKLOG)
        elif update.source is Source.WATCH and update.new.version != self._own_writes.get(key):
            self._add(key, Priority.EDIT if update.old else Priority.NEW)

    def _owned_updated(self, update: Update[Entry]) -> None:
        if not self._leading or self.watch.kind is None:
            return
        priority = Priority.NEW if update.source is Source.WATCH else Priority.BACKLOG
        for entry in filter(None, (update.old, update.new)):
            for owner in entry.load().owners:
                if owner.get("kind") == self.watch.kind.kind:
                    namespace = entry.key.namespace if self.watch.kind.namespaced else ""
                    self._add(Key(namespace, text(owner.get("name"))), priority)

    def _owned_listed(self, namespace: str, _version: int) -> None:
        for entry in self.watch.store.within(namespace) if namespace else self.watch.store:
            self._add(entry.key, Priority.BACKLOG)

    def _kind_changed(self) -> None:
        kind = self.watch.kind
        if self._leading and kind is not None and not kind.has_status_subresource:
            log.error(
                "The CRD %s has no status subresource, so status is not written. "
                "Add `subresources: {status: {}}` to its version %s.",
                kind.name,
                kind.version,
            )
        self.start_over()
        self._owned_listed("", 0)

"""The frame of a controller: watches feed a queue, and the holder of a Lease works it off.

A subclass names its kind and itself, and implements `reconcile`. That gets only a key, never an
event, so it decides from the current state and is right after any gap, restart or handover.

Invariant: every change to an object, or to one that it owns, is followed by a run that sees it. Only
the echo of the controller's own write is not, because the run that made the write has seen it.
"""

import asyncio
import contextlib
import logging
import time
from abc import ABC, abstractmethod
from functools import partial
from typing import ClassVar

from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.informer import Informer
from dashboard.cluster.cache.store import Source, Update
from dashboard.cluster.client import Client
from dashboard.cluster.cluster import Cluster
from dashboard.cluster.controller.events import EventRecorder
from dashboard.cluster.controller.queue import Priority, WorkQueue
from dashboard.cluster.election import NotLeader
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.cluster.signal import Signal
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
        self.client = Client(
            cluster.client.connection, self.name, guard=self.election.check, secret_values=True
        )
        self.events = EventRecorder(self.client)
        self.queue = WorkQueue()
        self.owned: dict[Kind, Informer[Entry]] = {}
        self.reconciled: Signal[[str, float]] = Signal()
        """One run ended: its result (success, requeue or error) and its duration in seconds."""
        self._selectors: dict[Kind, str] = {}
        self._written: dict[str, int] = {}
        """By uid, the version that this controller's last write made, since the last list."""
        self._heard: dict[Key, list[tuple[Priority, Update[Entry]]]] = {}
        """Changes during a run. Whether one is an echo is known only once the write has been answered."""
        self._leading = False
        self.watch.store.updated.connect(self._object_updated)
        self.watch.objects.listed.connect(self._listed)
        self.watch.kind_changed.connect(self._kind_changed)

    @abstractmethod
    async def reconcile(self, key: Key) -> None:
        """Makes the world match the object. Raising anything means: try again later."""

    def own(self, kind: Kind, selector: str) -> Informer[Entry]:
        """Follows the labelled objects that this controller makes. A change to one wakes its owner."""
        # A controller that makes Secrets has to read them. No page shows what this informer holds.
        client = Client(self.cluster.client.connection, secret_values=True)
        client.identity = self.cluster.identity
        informer = Informer(client, lambda resource, _: Entry.of(resource), self.cluster.namespaces)
        informer.store.updated.connect(self._owned_updated)
        informer.changed.connect(self.cluster.changed.send)
        informer.listed.connect(self._listed)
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
        return self._remember(self.watch.objects, written)

    async def write_owned(self, kind: Kind, body: Json) -> Resource:
        """Creates an object of an owned kind or, if `body` has a resourceVersion, replaces that version."""
        wanted = Resource(body)
        if wanted.version:
            written = await self.client.replace(kind.path(*wanted.key), body)
        else:
            written = await self.client.create(kind.path(wanted.namespace), body)
        return self._remember(self.owned[kind], Resource(written))

    def start_over(self) -> None:  # noqa: B027
        """Called when a term as leader begins, the CRD changes or the cluster is restored from a backup.

        What was remembered is out of date.
        """

    def _remember(self, informer: Informer[Entry], written: Resource) -> Resource:
        informer.assume(written)
        stored = informer.store.get(written.key)
        # An object that the watch has already seen go would never be forgotten.
        if informer.ahead(written.key) or (stored and stored.uid == written.uid):
            self._written[written.uid] = written.version
        return written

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
            # Work that began sooner would slow the list, and no fresh edit is seen until its watch runs.
            informers = self.watch.objects, *self.owned.values()
            if not all(_has_listed(informer, key.namespace) for informer in informers):
                self.queue.done(key)  # `_listed` adds it again
                continue
            started = time.monotonic()
            try:
                await self._run(key)
            except NotLeader:
                raise
            except Exception as error:
                result = self._failed(key, error)
            else:
                result = "success"
                self.queue.done(key)
            self.reconciled.send(result, time.monotonic() - started)
            await asyncio.sleep(0)  # a run that finds nothing to do never suspends

    async def _run(self, key: Key) -> None:
        self._heard[key] = []
        try:
            await self.reconcile(key)
        finally:
            for priority, update in self._heard.pop(key):
                self._wake(key, priority, update)

    def _failed(self, key: Key, error: Exception) -> str:
        first = not self.queue.failures(key)
        self.queue.retry(key, error.retry_after if isinstance(error, ApiError) else 0)
        if isinstance(error, Retry) or (isinstance(error, ApiError) and error.status in (404, 409)):
            return "requeue"
        if not isinstance(error, ApiError):
            log.error("Reconciling %s failed", key, exc_info=error)
        elif first:
            log.warning("Reconciling %s failed, and is tried again: %s", key, error.message)
        return "error"

    def _is_echo(self, update: Update[Entry]) -> bool:
        # Each write names the version that it replaces, so its run has seen all earlier ones too.
        new = update.new
        return bool(new and update.source is Source.WATCH and new.version <= self._written.get(new.uid, 0))

    def _wake(self, key: Key, priority: Priority, update: Update[Entry]) -> None:
        if key in self._heard:
            self._heard[key].append((priority, update))
        elif self._leading and not self._is_echo(update):
            self.queue.add(key, priority)

    def _object_updated(self, update: Update[Entry]) -> None:
        if update.new is None:
            self._written.pop(update.item.uid, None)
        elif update.old and update.new.version < update.old.version:
            self.start_over()
        if update.new is None or update.source is Source.LIST:
            self._wake(update.item.key, Priority.BACKLOG, update)
        elif update.source is Source.WATCH:
            self._wake(update.item.key, Priority.EDIT if update.old else Priority.NEW, update)

    def _owned_updated(self, update: Update[Entry]) -> None:
        if update.new is None:
            self._written.pop(update.item.uid, None)
        kind = self.watch.kind
        if not self._leading or kind is None or self._is_echo(update):
            return
        priority = Priority.NEW if update.source is Source.WATCH else Priority.BACKLOG
        # The old state counts too: it names an owner whose reference was just removed.
        for entry in filter(None, (update.old, update.new)):
            for owner in entry.load().owners:
                if owner.get("kind") == kind.kind:
                    namespace = entry.key.namespace if kind.namespaced else ""
                    self._wake(Key(namespace, text(owner.get("name"))), priority, update)

    def _listed(self, namespace: str, _version: int) -> None:
        # The cluster may have been restored from a backup, and then it hands those versions out again.
        self._written.clear()
        if self._leading:
            everywhere = not namespace or not self.watch.presumed_kind.namespaced
            for entry in self.watch.store if everywhere else self.watch.store.within(namespace):
                self.queue.add(entry.key, Priority.BACKLOG)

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
        self._listed("", 0)


def _has_listed(informer: Informer[Entry], namespace: str) -> bool:
    """A cluster-scoped owner may own objects in every namespace that is followed."""
    scopes = [namespace] if namespace else informer.reflectors or [""]
    return all(map(informer.has_listed, scopes))

"""The cache of one kind: its objects and their Events."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from dashboard.cluster.cache.entry import NOT_ASSESSED, Entry
from dashboard.cluster.cache.eventindex import EventIndex
from dashboard.cluster.cache.eventwatch import EventWatch
from dashboard.cluster.cache.informer import Informer
from dashboard.cluster.cache.store import Source, Update
from dashboard.cluster.client import Client
from dashboard.cluster.kinds import Kind
from dashboard.cluster.signal import Signal
from dashboard.resources.columns import Column, parse_cell
from dashboard.resources.events import Event
from dashboard.resources.health import Health
from dashboard.resources.objects import Key, Resource, dig

SEARCH_LIMIT = 2000


ExtraColumns = Mapping[str, tuple[str, ...]]
"""Columns, by the path of their value, to add where the CRD has none of that name."""


class KindCache:
    """`kind` is None until discovery has found it, and again once its CRD is gone."""

    def __init__(
        self,
        client: Client,
        name: str,
        namespaces: Sequence[str],
        extra_columns: ExtraColumns | None,
        event_watch: EventWatch,
    ) -> None:
        """Without `extra_columns` no page shows the kind, so it gets neither columns nor Events."""
        self.name = name
        self.kind: Kind | None = None
        self.kind_changed: Signal[[]] = Signal()
        self.objects: Informer[Entry] = Informer(
            client, self._summarize, namespaces, table=extra_columns is not None
        )
        self.events: Informer[Event] = Informer(client, self._summarize_event, namespaces)
        self.store = self.objects.store
        self.columns: tuple[Column, ...] = ()
        self.assess: Callable[[Resource], tuple[Health, str]] = lambda _: (NOT_ASSESSED, "")
        """Gives the health and the warning of each state on its way into the store. An index sets it."""
        self._extra_columns = extra_columns
        self._event_watch = event_watch
        self._event_index = EventIndex()
        self.objects.changed.connect(self._choose_columns)
        self.events.store.updated.connect(lambda update: self._event_index.update(update.old, update.new))

    async def run(self) -> None:
        assert self.kind is not None
        self._choose_columns()
        async with asyncio.TaskGroup() as group:
            group.create_task(self.objects.run(self.kind))
            if self._extra_columns is not None:
                group.create_task(self._event_watch.follow(self.events, self.kind.kind))

    def set_kind(self, kind: Kind | None) -> None:
        if kind is None:
            self.objects.forget()
            self.events.forget()
        self.kind = kind
        self.kind_changed.send()

    @property
    def presumed_kind(self) -> Kind:
        """`kind`, or as much of it as the name tells: enough for a title and an access review."""
        plural, _, group = self.name.partition(".")
        return self.kind or Kind(group, "", plural, plural[:1].upper())

    @property
    def is_withheld(self) -> bool:
        """Whether it is an optional kind that the account has not been allowed to list anywhere."""
        reflectors = self.objects.reflectors.values()
        return bool(reflectors) and all(each.is_withheld for each in reflectors)

    async def catch_up(self, key: Key, arrived: Callable[[Entry | None], bool], timeout: float = 1) -> None:
        """Waits briefly for a known write to reach the store, so that the next page shows it."""
        done = asyncio.Event()

        def check(update: Update[Entry]) -> None:
            if update.item.key == key and arrived(update.new):
                done.set()

        if not arrived(self.store.get(key)):
            self.store.updated.connect(check)
            try:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(done.wait(), timeout)
            finally:
                self.store.updated.disconnect(check)

    def events_of(self, uid: str, limit: int | None = None) -> list[Event]:
        """Newest first. Events of an earlier object of the same name have another uid."""
        return self._event_index.newest(uid, limit)

    def count_events(self, uid: str) -> int:
        return self._event_index.count(uid)

    def _choose_columns(self) -> None:
        served = self.objects.columns
        names = {column.name for column in served}
        added = self._extra_columns or {}
        self.columns = served + tuple(Column(name, "string") for name in added if name not in names)

    def _summarize(self, resource: Resource, row: list[Any]) -> Entry:
        if self._extra_columns is None:
            return Entry.of(resource)
        self._adopt_events(resource)
        now, cells, words = datetime.now(UTC), [], [str(resource.key)]
        for column in self.columns:
            if column.position < 0:
                value = dig(resource.raw, *self._extra_columns[column.name])
            else:
                value = row[column.position] if column.position < len(row) else None
            cells.append(parse_cell(column, value, resource, now))
            if isinstance(value, str) and column.type != "date":
                words.append(value[:SEARCH_LIMIT])
        health, warning = self.assess(resource)
        return Entry.of(resource, tuple(cells), health, " ".join(words).casefold(), warning)

    def _summarize_event(self, resource: Resource, _: list[Any]) -> Event:
        """Listeners get an Event with its object's uid, even if its writer gave only the name."""
        event, kind = Event.parse(resource), self.presumed_kind
        if not kind.namespaced:
            event = dataclasses.replace(event, subject=Key("", event.subject.name))
        if event.by_name is None:
            return event
        stored = self.events.store.get(event.key)
        if stored is not None and (stored.uid, stored.version) == (event.uid, event.version):
            return stored  # a new list must not hand a predecessor's Event to its successor
        entry = self.store.get(event.subject)
        if entry is not None and event.by_name.fits(kind.group, entry.created):
            return dataclasses.replace(event, subject_uid=entry.uid)
        return event

    def _adopt_events(self, resource: Resource) -> None:
        """Gives an object that is not in the store yet the Events that came ahead of it, by name."""
        if (known := self.store.get(resource.key)) is not None and known.uid == resource.uid:
            return
        for event in self._event_index.by_name(resource.key):
            written, created = event.by_name and event.by_name.written, resource.created
            # An Event stays with a predecessor, unless it was written after this object was created.
            free = not event.subject_uid or (written and created and written > created)
            if free and event.is_about(resource):
                self.events.store.put(dataclasses.replace(event, subject_uid=resource.uid), Source.LOCAL)

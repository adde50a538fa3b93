"""One watched kind: its objects, their health and their Events."""

import asyncio
import contextlib
import dataclasses
import logging
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from dashboard.cluster.client import Client
from dashboard.cluster.entry import Entry
from dashboard.cluster.informer import Informer
from dashboard.cluster.kinds import EVENTS, Kind
from dashboard.cluster.signal import Signal
from dashboard.cluster.store import Source, Update
from dashboard.resources.columns import Column, parse_cell
from dashboard.resources.events import Event, newest_first
from dashboard.resources.health import Health, Override, State, assess, lacks_reason
from dashboard.resources.objects import Key, Resource, dig, shorten

log = logging.getLogger(__name__)

SEARCH_LIMIT = 2000

_SEE_EVENTS = "It is not ready, and a Warning among its Events says why."
_UNREADABLE = Health(State.UNKNOWN, "Its status cannot be read. The dashboard's log has the cause.")


@dataclasses.dataclass(frozen=True)
class Presentation:
    """What people are shown of a kind. A process without pages has none, and skips that work."""

    health: Override | None = None
    columns: Mapping[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    """Columns, by the path of their value, to add where the CRD has none of that name."""


class Watch:
    """`kind` is None until discovery has found it, and again once its CRD is gone."""

    def __init__(
        self, client: Client, name: str, namespaces: Sequence[str], presentation: Presentation | None
    ) -> None:
        self.name = name
        self.kind: Kind | None = None
        self.kind_changed: Signal[[]] = Signal()
        self.objects: Informer[Entry] = Informer(
            client, self._summarize, namespaces, table=presentation is not None
        )
        self.events: Informer[Event] = Informer(client, lambda event, _: Event.parse(event), namespaces)
        self.store = self.objects.store
        self.columns: tuple[Column, ...] = ()
        self._presentation = presentation
        self._events_by_uid: dict[str, list[Event]] = {}
        # Objects whose status says "not ready" and no more, so that their Events give the reason.
        self._unexplained: dict[str, Key] = {}
        self.objects.changed.connect(self._choose_columns)
        self.store.updated.connect(self._object_updated)
        self.events.store.updated.connect(self._event_updated)

    async def run(self) -> None:
        assert self.kind is not None
        self._choose_columns()
        async with asyncio.TaskGroup() as group:
            group.create_task(self.objects.run(self.kind))
            if self._presentation is not None:
                group.create_task(
                    self.events.run(EVENTS, fieldSelector=f"involvedObject.kind={self.kind.kind}")
                )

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

    def events_of(self, uid: str) -> list[Event]:
        """Newest first. Events of an earlier object of the same name have another uid."""
        return newest_first(self._events_by_uid.get(uid, ()))

    def assess(self, resource: Resource) -> Health:
        assert self._presentation is not None
        warning = ""
        if lacks_reason(resource):
            self._unexplained[resource.uid] = resource.key
            newest = next(iter(self.events_of(resource.uid)), None)
            warning = _SEE_EVENTS if newest and newest.warning else ""
        try:
            return assess(resource, self._presentation.health, warning, self.presumed_kind.never_reports)
        except Exception:
            # Leaving the object out would keep its previous health on the pages.
            log.exception("The health of %s %r cannot be assessed", resource.kind, str(resource.key))
            return _UNREADABLE

    def _choose_columns(self) -> None:
        served = self.objects.columns
        names = {column.name for column in served}
        added = self._presentation.columns if self._presentation else {}
        self.columns = served + tuple(Column(name, "string") for name in added if name not in names)

    def _summarize(self, resource: Resource, row: list[Any]) -> Entry:
        if self._presentation is None:
            return Entry.of(resource)
        now, cells, words = datetime.now(UTC), [], [str(resource.key)]
        for column in self.columns:
            if column.position < 0:
                value = dig(resource.raw, *self._presentation.columns[column.name])
            else:
                value = row[column.position] if column.position < len(row) else None
            cells.append(parse_cell(column, value, resource, now))
            if isinstance(value, str) and column.type != "date":
                words.append(value[:SEARCH_LIMIT])
        return self._explained(
            Entry.of(resource, tuple(cells), self.assess(resource), " ".join(words).casefold())
        )

    def _explained(self, entry: Entry) -> Entry:
        """The Event's words stay out of the health, which is shown and stored whoever may list Events."""
        if _SEE_EVENTS not in entry.health.reason or not (events := self.events_of(entry.uid)):
            return entry
        return dataclasses.replace(entry, warning=shorten(events[0].message, 300))

    def _object_updated(self, update: Update[Entry]) -> None:
        if update.new is None:
            self._unexplained.pop(update.item.uid, None)

    def _event_updated(self, update: Update[Event]) -> None:
        if update.old is not None:
            siblings = self._events_by_uid[update.old.subject_uid]
            siblings.remove(update.old)
            if not siblings:
                del self._events_by_uid[update.old.subject_uid]
        if update.new is not None:
            self._events_by_uid.setdefault(update.new.subject_uid, []).append(update.new)
        key = self._unexplained.get(update.item.subject_uid)
        if key is not None and (entry := self.store.get(key)) is not None:
            entry = dataclasses.replace(entry, health=self.assess(entry.load()), warning="")
            self.store.put(self._explained(entry), Source.LOCAL)

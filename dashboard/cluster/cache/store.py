"""The objects of one kind as this process last saw them. Only the event loop touches a store."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, Protocol, TypeVar

from dashboard.cluster.signal import Signal
from dashboard.resources.objects import Key


class Stored(Protocol):
    @property
    def key(self) -> Key: ...
    @property
    def uid(self) -> str: ...
    @property
    def version(self) -> int: ...


T = TypeVar("T", bound=Stored)


class Source(Enum):
    WATCH = auto()
    """A watch reported it as it happened."""
    LIST = auto()
    """Found by a list: it happened at some time while nothing was watching."""
    LOCAL = auto()
    """Only this process's view changed. It proves nothing about the object, least of all a deletion."""


@dataclass(frozen=True, slots=True)
class Update(Generic[T]):
    """`old` and `new` always have the same uid: a replacement is a removal and then an addition."""

    old: T | None
    new: T | None
    source: Source
    item: T
    """The new state, or for a removal the last state that is known."""


class Store(Generic[T]):
    def __init__(self) -> None:
        self.updated: Signal[[Update[T]]] = Signal()
        self._namespaces: dict[str, dict[str, T]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._namespaces.values()))

    def __iter__(self) -> Iterator[T]:
        for items in self._namespaces.values():
            yield from items.values()

    def namespaces(self) -> list[str]:
        return sorted(self._namespaces)

    def within(self, namespace: str) -> list[T]:
        return list(self._namespaces.get(namespace, {}).values())

    def get(self, key: Key) -> T | None:
        items = self._namespaces.get(key.namespace)
        return items.get(key.name) if items else None

    def put(self, item: T, source: Source) -> None:
        old = self.get(item.key)
        if old is not None and old.uid != item.uid:
            self.remove(old, Source.LIST)
            old = None
        if item != old:
            self._namespaces.setdefault(item.key.namespace, {})[item.key.name] = item
            self.updated.send(Update(old, item, source, item))

    def remove(self, last: T, source: Source) -> None:
        old = self.get(last.key)
        if old is not None and old.uid == last.uid:
            items = self._namespaces[old.key.namespace]
            del items[old.key.name]
            if not items:
                del self._namespaces[old.key.namespace]
            self.updated.send(Update(old, None, source, last))

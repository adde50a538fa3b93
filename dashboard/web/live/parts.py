"""A part of a page that stays live. The page and its updates are rendered by the same code."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from django.http import HttpRequest
from django.template.loader import get_template
from django.utils.safestring import SafeString, mark_safe

from dashboard.resources.objects import Key

HISTORY = "history"
RELATIONS = "relations"
CHANGES = "changes"
FAILURES = "failures"

OBJECT_MERGE_SECONDS = 0.5
"""Merges updates on an object's page. Nobody can read more often an object that never rests."""


@dataclass(frozen=True)
class Rows:
    """The children of an element, by their ids, so that one of them can change by itself."""

    children: dict[str, str]

    def __str__(self) -> SafeString:
        return mark_safe("".join(self.children.values()))

    __html__ = __str__


Parts = dict[str, str | Rows]
"""By the id of an element: its outer HTML, or its rows."""


class LivePart(ABC):
    """Live parts with the same `key` show the same, so all their pages share one rendering.

    The key must therefore hold everything that depends on the person, such as where they may look.
    """

    key: Hashable
    merge_seconds = 0.2
    """After a few updates that go out at once, further changes are merged over this time."""
    refresh_in: float | None = None
    """Set by `render` to be rendered again after so many seconds, even if nothing is heard."""

    @abstractmethod
    def subjects(self) -> Iterable[Hashable]:
        """When the hub hears of one of these, it renders the live part again.

        A cluster stands for its reachability, kinds, watches and Leases, a watch for all its objects, and
        `(watch, key)` for one with its Events. `(HISTORY, cluster)` and `(HISTORY, watch, key)` stand for
        what is newly recorded, and `(RELATIONS, cluster)`, with or without a namespace, for any judgement.
        `(CHANGES, cluster)` and `(CHANGES, watch, key)` stand for stored changes and their verdicts.
        `(FAILURES, cluster)` stands for any object that begins or ceases to be Failed.
        """

    def shows_history_of(self, kind: str, key: Key) -> bool:
        """Narrows the subject of a cluster's history to some objects."""
        return True

    @abstractmethod
    async def render(self) -> Parts: ...

    def partial(self, name: str, /, **context: Any) -> str:
        """Renders templates/NAME.html, unless the context equals that of the last time."""
        memo: dict[str, tuple[dict[str, Any], str]] = self.__dict__.setdefault("_partials", {})
        if name not in memo or memo[name][0] != context:
            memo[name] = context, render_partial(name, context)
        return memo[name][1]


class Snapshot(LivePart):
    """A partial that follows no object. It is as new as the last check of its page's socket."""

    def __init__(self, name: str, context: dict[str, Any]) -> None:
        self._parts: Parts = {name.rpartition("/")[2]: render_partial(name, context)}
        (self.key,) = self._parts.values()

    def subjects(self) -> Iterable[Hashable]:
        return ()

    async def render(self) -> Parts:
        return self._parts


def render_partial(name: str, context: dict[str, Any]) -> str:
    return mark_safe(get_template(f"{name}.html").render(context).strip())


@dataclass
class Page:
    """What a route shows to one person. A request renders it once, and a socket follows it."""

    template: str
    live_parts: list[LivePart]
    context: dict[str, Any] = field(default_factory=dict)
    status: int = 200
    complete: Callable[["Page"], Awaitable[None]] | None = None
    """Adds the context and the status that a request needs, and a socket does not."""
    request: HttpRequest | None = None
    """Set before `complete` is called."""

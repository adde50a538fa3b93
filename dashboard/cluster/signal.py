"""Listeners that run on the event loop, at once and in order."""

import logging
from collections.abc import Callable
from typing import Generic, ParamSpec

log = logging.getLogger(__name__)

P = ParamSpec("P")


class Signal(Generic[P]):
    """A listener that raises is logged. It stops neither the sender nor the other listeners."""

    def __init__(self) -> None:
        self._listeners: dict[Callable[P, object], None] = {}

    def connect(self, listener: Callable[P, object]) -> None:
        self._listeners[listener] = None

    def disconnect(self, listener: Callable[P, object]) -> None:
        self._listeners.pop(listener, None)

    def send(self, *args: P.args, **kwargs: P.kwargs) -> None:
        for listener in tuple(self._listeners):
            try:
                listener(*args, **kwargs)
            except Exception:
                log.exception("A listener failed")

"""ASGI's types, and what the server adds to a scope for pages and sockets.

`cluster` is the ServedCluster that the address is for, and `urlconf` has its routes. A socket also has its
`sender` and the `hub`.
"""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

AsgiScope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Any]]
Send = Callable[[Any], Awaitable[None]]
Application = Callable[[AsgiScope, Receive, Send], Awaitable[None]]


def header(scope: AsgiScope, name: bytes) -> str:
    return ",".join(value.decode("latin-1") for key, value in scope["headers"] if key == name)

"""The sending side of one socket."""

from collections.abc import Callable
from functools import partial
from typing import Any

from dashboard.server.daphne.reactor import WebSocketProtocol
from dashboard.web.core.scopes import Send


class DaphneSender:
    """Daphne buffers without limit for a browser that does not read. Twisted, below it, tells a
    registered producer when 64 kB are waiting, and `blocked` passes that on.
    """

    def __init__(self, send: Send) -> None:
        self.blocked = False
        self.on_drained: Callable[[], None] = lambda: None
        self._send = send
        self._protocol: Any = send.args[0] if isinstance(send, partial) else None
        if not isinstance(self._protocol, WebSocketProtocol):
            raise TypeError("This Daphne hides its protocol, so a socket's buffer would have no limit.")

    def open(self) -> None:
        if transport := self._protocol.transport:
            transport.unregisterProducer()  # the HTTP channel that carried the upgrade
            transport.registerProducer(self, True)

    async def send(self, text: str) -> None:
        await self._send({"type": "websocket.send", "text": text})

    def pauseProducing(self) -> None:
        self.blocked = True

    def resumeProducing(self) -> None:
        self.blocked = False
        self.on_drained()

    def stopProducing(self) -> None:
        self.blocked = True

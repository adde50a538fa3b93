"""Daphne with nothing of ours: on each change of a Greeting, a message of a given size goes to every socket.

`python -m benchmarks.pages.rivals bare|layer BYTES HOST:PORT`
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from typing import Any

import orjson
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.layers import get_channel_layer
from daphne.server import Server, twisted_loop
from django.conf import settings

from benchmarks.controller import bare
from benchmarks.controller.floor import ROOT

FIRST = 'hx-target="#rows"'

Send = Callable[[Any], Awaitable[None]]
_sockets: set[Send] = set()


async def bare_socket(scope: Any, receive: Callable[[], Awaitable[Any]], send: Send) -> None:
    await receive()
    await send({"type": "websocket.accept"})
    await send({"type": "websocket.send", "text": FIRST})
    _sockets.add(send)
    await receive()
    _sockets.remove(send)


async def send_in_a_loop(text: str) -> None:
    for send in list(_sockets):
        await send({"type": "websocket.send", "text": text})


class GroupSocket(AsyncWebsocketConsumer):  # type: ignore[misc]
    groups = ("pages",)

    async def connect(self) -> None:
        await self.accept()
        await self.send(FIRST)

    async def change(self, event: dict[str, str]) -> None:
        await self.send(event["text"])


async def send_to_the_group(text: str) -> None:
    await get_channel_layer().group_send("pages", {"type": "change", "text": text})


async def follow(broadcast: Callable[[str], Awaitable[None]], size: int) -> None:
    api = bare.Api(connections=0)
    url = f"{api.server}{ROOT}/greetings"
    while True:
        # With this etcd, a watch that names no version can end in an error before it has told anything.
        async with api.session.get(url) as listed:
            version = orjson.loads(await listed.read())["metadata"]["resourceVersion"]
        async with api.session.get(f"{url}?watch=true&resourceVersion={version}") as response:
            async for line in response.content:
                if (event := orjson.loads(line))["type"] == "MODIFIED":
                    await broadcast(event["object"]["spec"]["message"].ljust(size))


def main(name: str, size: str, address: str) -> None:
    settings.configure(CHANNEL_LAYERS={"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}})
    socket, broadcast = (
        (bare_socket, send_in_a_loop) if name == "bare" else (GroupSocket.as_asgi(), send_to_the_group)
    )

    async def application(scope: Any, receive: Any, send: Send) -> None:
        if scope["type"] == "websocket":
            await socket(scope, receive, send)
        else:
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body"})

    host, port = address.split(":")
    follower: asyncio.Task[None] = twisted_loop.create_task(follow(broadcast, int(size)))
    endpoint = f"tcp:port={port}:interface={host}:backlog=2048"
    Server(application, [endpoint], websocket_connect_timeout=120, websocket_handshake_timeout=120).run()
    follower.cancel()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The three writes as a kopf operator, set up for speed. benchmarks/README.md explains each choice."""

import asyncio
from typing import Any

import kopf

from benchmarks.controller import bare


@kopf.on.startup()
async def configure(settings: Any, memo: Any, **_: Any) -> None:
    settings.scanning.disabled = True
    settings.posting.loggers = False
    # One connection more, for the watch. Without a limit kopf opens one for each Greeting.
    memo.api = bare.Api(connections=bare.IN_FLIGHT + 1)
    memo.turn = asyncio.Semaphore(bare.IN_FLIGHT)


@kopf.on.login()
async def login(memo: Any, **_: Any) -> Any:
    return kopf.AiohttpSession(server=memo.api.server, aiohttp_session=memo.api.session)


# Unlike on.create and on.update, on.event keeps no state in annotations, which would be a fourth write.
@kopf.on.event("k8s.test.io", "v1alpha1", "greetings")
async def publish(event: Any, patch: Any, memo: Any, **_: Any) -> None:
    greeting = event["object"]
    if not bare.is_answered(greeting):
        async with memo.turn:
            await memo.api.publish(greeting)
        patch["status"] = bare.status(greeting)
        kopf.event(greeting, type="Normal", reason="Published", message=bare.message(greeting))

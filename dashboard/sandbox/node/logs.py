"""The kubelet's /containerLogs, which the API server asks for `pods/log`."""

import asyncio
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from aiohttp import web

from dashboard.sandbox.node import clock, output
from dashboard.sandbox.node.api import Json
from dashboard.sandbox.node.container import Container
from dashboard.sandbox.node.pod import Pod

WAITING = {"ErrImagePull": "image can't be pulled", "ImagePullBackOff": "trying and failing to pull image"}


def application(pods: Mapping[tuple[str, str], Pod]) -> web.Application:
    async def logs(request: web.Request) -> web.StreamResponse:
        namespace, name, wanted = (request.match_info[key] for key in ("namespace", "pod", "container"))
        if not (pod := pods.get((namespace, name))):
            raise web.HTTPNotFound(text=f'pod "{name}" does not exist')
        if not (container := next((each for each in pod.containers if each.name == wanted), None)):
            raise web.HTTPBadRequest(text=f'container "{wanted}" in pod "{name}" is not available')
        id = _choose_run(container, previous=request.query.get("previous") == "true")
        response = web.StreamResponse(headers={"Content-Type": "text/plain"})
        with suppress(ConnectionError):
            await response.prepare(request)
            await _send(response, container, id, request.query)
        return response

    app = web.Application()
    app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", logs)
    return app


def _choose_run(container: Container, previous: bool) -> str:
    which = f'container "{container.name}" in pod "{container.pod.name}"'
    if previous:
        if "containerID" not in container.last_run:
            raise web.HTTPBadRequest(text=f"previous terminated {which} not found")
        return str(container.last_run["containerID"])
    if id := container.status.get("containerID") or container.last_run.get("containerID"):
        return str(id)
    if container.terminated:
        raise web.HTTPBadRequest(text=f"{which} is terminated")
    reason = container.status["state"]["waiting"]["reason"]
    raise web.HTTPBadRequest(text=f"{which} is waiting to start: {WAITING.get(reason, reason)}")


def _run(container: Container, id: str) -> Json:
    if container.running and container.status["containerID"] == id:
        return container.running
    return next(
        (run for run in (container.terminated, container.last_run) if run.get("containerID") == id), {}
    )


async def _send(
    response: web.StreamResponse, container: Container, id: str, query: Mapping[str, str]
) -> None:
    since = clock.parse(query["sinceTime"]) if "sinceTime" in query else 0.0
    if "sinceSeconds" in query:
        since = time.time() - int(query["sinceSeconds"])
    tail = int(query["tailLines"]) if "tailLines" in query else None
    room = int(query.get("limitBytes", 2**62))
    while run := _run(container, id):
        lines = output.lines(container.spec, run, container.pod.environment(id), container.finite)
        chosen = lines if tail is None else lines[max(0, len(lines) - tail) :]
        stamped = query.get("timestamps") == "true"
        data = "".join(_format(line, stamped) for line in chosen if line[0] >= since).encode()[:room]
        await response.write(data)
        room -= len(data)
        if query.get("follow") != "true" or "finishedAt" in run or not room:
            return
        since, tail = max(since, math.nextafter(lines[-1][0], math.inf)), None
        await asyncio.sleep(0.25)


def _format(line: output.Line, stamped: bool) -> str:
    moment, text = line
    return f"{datetime.fromtimestamp(moment, UTC):%FT%T.%f}000Z {text}\n" if stamped else f"{text}\n"

"""/healthz and /readyz. They come before Django, so they need no database and accept any Host."""

from dashboard import config
from dashboard.runtime.cluster import RunningCluster
from dashboard.runtime.process import Process
from dashboard.web.core.scopes import Application, AsgiScope, Receive, Send


def with_probes(process: Process[RunningCluster], application: Application | None = None) -> Application:
    prefix = config.current().prefix

    async def probes(scope: AsgiScope, receive: Receive, send: Send) -> None:
        path = scope["path"].removeprefix(prefix)
        if scope["type"] == "http" and path in ("/healthz", "/readyz"):
            problem = _problem(process, ready=path == "/readyz")
            await respond(send, 503 if problem else 200, problem or "ok")
        elif application is not None:
            await application(scope, receive, send)
        elif scope["type"] == "http":
            await respond(send, 404, "This process runs the controller and serves no pages.")
        else:
            await send({"type": "websocket.close"})

    return probes


def _problem(process: Process[RunningCluster], ready: bool) -> str:
    """Why this process is not ready. A cluster's outage does not count: people must see the Stale page."""
    if not process.clusters:
        return "starting"
    if failing := [name for cluster in process.clusters for name in cluster.kube.tasks.failing()]:
        return f"keeps dying: {', '.join(failing)}"
    if ready and not any(cluster.kube.has_loaded() for cluster in process.clusters):
        return "the first list has not loaded"
    return ""


async def respond(send: Send, status: int, text: str) -> None:
    headers = [(b"content-type", b"text/plain; charset=utf-8"), (b"cache-control", b"no-store")]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": f"{text}\n".encode()})

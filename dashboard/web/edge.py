"""Makes a request look the same whatever stands between the browser and this server."""

from dashboard import config
from dashboard.probes import Application, Receive, Scope, Send
from dashboard.web.live.outlet import Outlet


def edge(application: Application) -> Application:
    url, prefix = config.current().url, config.current().prefix

    async def normalized(scope: Scope, receive: Receive, send: Send) -> None:
        # Daphne takes the root path from a header that any client may send.
        scope = {**scope, "root_path": ""}
        if not f"{scope['path']}/".startswith(f"{prefix}/"):
            scope["path"] = prefix + scope["path"]  # an ingress stripped it, or a port-forward has none
        if url and header(scope, b"host") == url.host:
            scope["scheme"] = url.scheme  # TLS ends at the ingress
        if scope["type"] == "websocket":
            scope["outlet"] = Outlet(send)
        await application(scope, receive, send)

    return normalized


def header(scope: Scope, name: bytes) -> str:
    return next((value.decode("latin-1") for key, value in scope["headers"] if key == name), "")

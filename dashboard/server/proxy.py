"""Makes a request look the same whatever stands between the browser and this server."""

import re
from ipaddress import ip_address
from typing import Any

from dashboard import config
from dashboard.access.authn import authproxy
from dashboard.web.core.scopes import Application, AsgiScope, Receive, Send, header

_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")


def behind_proxy(application: Application) -> Application:
    url, prefix = config.current().url, config.current().prefix

    async def normalized(scope: AsgiScope, receive: Receive, send: Send) -> None:
        # Daphne takes the root path from a header that any client may send.
        scope = {**scope, "root_path": ""}
        host = header(scope, b"host")
        forwarded = url is not None and host != url.host and _LOOPBACK.fullmatch(host)
        if forwarded and prefix and (scope["type"], scope["path"]) == ("http", "/"):
            await _redirect(send, f"{prefix}/")  # the browser sends its cookies only under the prefix
            return
        if not f"{scope['path']}/".startswith(f"{prefix}/"):
            scope["path"] = prefix + scope["path"]  # an ingress stripped it, or a port-forward has none
        scope[authproxy.SCOPE_KEY] = authproxy.read((scope.get("client") or [""])[0], scope["headers"])
        proxied = bool(scope.get("client")) and _is_proxy(scope["client"][0])
        if proxied:
            scope["client"] = _forwarded_client(scope), 0
        if url and host == url.host:
            # TLS ends at the ingress. Only a known proxy can report plain HTTP, which is then redirected.
            plain = proxied and header(scope, b"x-forwarded-proto") in ("http", "ws")
            scope["scheme"] = "http" if plain else url.scheme
        elif url and url.scheme == "https" and forwarded:
            send = _as_port_forward(scope, host, send)
        await application(scope, receive, send)

    return normalized


async def _redirect(send: Send, path: str) -> None:
    await send({"type": "http.response.start", "status": 302, "headers": [(b"location", path.encode())]})
    await send({"type": "http.response.body"})


def _is_proxy(address: str) -> bool:
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    return any(parsed in network for network in config.current().trusted_proxies)


def _forwarded_client(scope: AsgiScope) -> str:
    """The last address that no known proxy has. Anything before it is the client's own claim."""
    client: str = scope["client"][0]
    for hop in reversed(header(scope, b"x-forwarded-for").split(",")):
        try:
            client = str(ip_address(hop.strip()))
        except ValueError:
            break
        if not _is_proxy(client):
            break
    return client


def _as_port_forward(scope: AsgiScope, host: str, send: Send) -> Send:
    """A port-forward is plain HTTP that never leaves the machine unencrypted, so it counts as secure.

    Not every client sends Secure cookies to localhost, and HSTS must not pin it.
    """
    own, secure = f"http://{host}".encode(), f"https://{host}".encode()
    scope["scheme"] = "https"
    scope["headers"] = [
        (
            key,
            secure + value[len(own) :]
            if key in (b"origin", b"referer") and (value + b"/").startswith(own + b"/")
            else value,
        )
        for key, value in scope["headers"]
    ]

    async def relaxed(message: Any) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [
                (key, value.replace(b"; Secure", b"") if key.lower() == b"set-cookie" else value)
                for key, value in message["headers"]
                if key.lower() != b"strict-transport-security"
            ]
        await send(message)

    return relaxed if scope["type"] == "http" else send

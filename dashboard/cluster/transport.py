"""Sends HTTP requests along a route: directly, or through an HTTP or SOCKS proxy.

Invariant: a change of route closes nothing, so a new certificate breaks no request that is under way.
"""

import ssl
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import aiohttp
from yarl import URL

from dashboard.cluster.auth import proxies
from dashboard.cluster.auth.tls import Tls
from dashboard.cluster.errors import Unreachable

_SOCKS_PORT = 1080
_READ_BUFFER = 2**21


@dataclass(frozen=True)
class Route:
    tls: Tls
    proxy: URL | None = field(default=None, repr=False)

    @cached_property
    def context(self) -> ssl.SSLContext:
        """The SSL context of a route. aiohttp pools connections by context, and drops idle ones."""
        return self.tls.context()


class Transport:
    def __init__(self) -> None:
        self._sessions: dict[URL | None, aiohttp.ClientSession] = {}
        """One session for each SOCKS proxy, since each needs its own connector."""

    async def send(self, route: Route, method: str, url: URL, **options: Any) -> aiohttp.ClientResponse:
        socks = route.proxy if route.proxy and route.proxy.scheme in proxies.SOCKS else None
        if socks not in self._sessions:
            self._sessions[socks] = _open_session(socks)
        away, refused = _proxy_errors(bool(socks))
        try:
            return await self._sessions[socks].request(
                method,
                url,
                ssl=route.context,
                proxy=None if socks else route.proxy,
                allow_redirects=False,
                **options,
            )
        # The libraries' own errors may hold the proxy's password.
        except away:
            raise Unreachable(f"Cannot connect to the proxy {_name(route)}.") from None
        except refused as error:
            why = f"status {error.status}" if isinstance(error, aiohttp.ClientHttpProxyError) else error
            raise Unreachable(f"The proxy {_name(route)} did not connect to {url.origin()}: {why}.") from None

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()


def _name(route: Route) -> str:
    return str(route.proxy.with_user(None)) if route.proxy else ""


def _proxy_errors(socks: bool) -> tuple[tuple[type[Exception], ...], type[Exception]]:
    """Those of a proxy that is away, and of one that refuses."""
    if not socks:
        return (aiohttp.ClientProxyConnectionError,), aiohttp.ClientHttpProxyError
    from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError

    return (ProxyConnectionError, ProxyTimeoutError), ProxyError


def _socks_connector(socks: URL) -> aiohttp.BaseConnector:
    from aiohttp_socks import ProxyConnector  # slow to import, and seldom needed

    host, port = socks.host or "", socks.port or _SOCKS_PORT
    return ProxyConnector(host, port, username=socks.user, password=socks.password, rdns=True, limit=0)


def _open_session(socks: URL | None) -> aiohttp.ClientSession:
    # Each watch holds a connection for good, so a limit would starve requests.
    connector = _socks_connector(socks) if socks else aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(
        connector=connector, cookie_jar=aiohttp.DummyCookieJar(), read_bufsize=_READ_BUFFER
    )

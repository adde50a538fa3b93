"""One pool of connections to the API server, with credentials that are kept fresh."""

import asyncio
import time
import urllib.request
from pathlib import Path
from typing import Any

import aiohttp
from kubernetes.aio.client.rest import RESTClientObject
from yarl import URL

from dashboard.cluster.credentials import Target
from dashboard.cluster.errors import Unreachable

# However many requests are refused, an exec plugin runs at most this often.
_MIN_RELOAD_SECONDS = 1.0


class Connection:
    """The `kubernetes` package builds the TLS context and the session; requests skip its model layer."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._session: aiohttp.ClientSession | None = None
        self._tls_files: list[bytes] = []
        self._options: dict[str, Any] = {}
        self._authorization: dict[str, str] = {}
        self._loaded_at = self._reload_at = float("-inf")
        self._loading = asyncio.Lock()

    async def ready(self) -> None:
        if time.monotonic() >= self._reload_at:
            async with self._loading:
                if time.monotonic() >= self._reload_at:
                    await self._load()

    def distrust_credentials(self) -> None:
        """The server answered 401: a token file was rotated, or a plugin's token has expired."""
        self._reload_at = min(self._reload_at, self._loaded_at + _MIN_RELOAD_SECONDS)

    async def send(
        self,
        method: str,
        target: str,
        headers: dict[str, str],
        body: bytes | None,
        timeout: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        assert self._session is not None, "ready() comes first"
        return await self._session.request(
            method,
            URL(self.target.server + target, encoded=True),
            headers=headers | self._authorization,
            data=body,
            timeout=timeout,
            allow_redirects=False,
            **self._options,
        )

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()

    async def _load(self) -> None:
        configuration, lifetime = await self.target.load()
        if configuration.host != self.target.server:
            raise Unreachable(
                f"Context {self.target.context} now points at {configuration.host}: restart to follow it."
            )
        token = await configuration.get_api_key_with_prefix("BearerToken", alias="authorization")
        self._authorization = {"Authorization": token.strip()} if token else {}
        tls_files = _read_tls_files(configuration)
        if self._session is None or tls_files != self._tls_files:
            previous, self._session, self._tls_files = self._session, _open_session(configuration), tls_files
            self._options = {
                "server_hostname": configuration.tls_server_name,
                "proxy": configuration.proxy or _proxy_from_environment(URL(self.target.server)),
            }
            if previous is not None:
                await previous.close()
        self._loaded_at = time.monotonic()
        self._reload_at = self._loaded_at + lifetime


def _read_tls_files(configuration: Any) -> list[bytes]:
    return [Path(path).read_bytes() for path in (configuration.ssl_ca_cert, configuration.cert_file) if path]


def _open_session(configuration: Any) -> aiohttp.ClientSession:
    # Each watch holds a connection for good, so a limit would starve requests.
    configuration.connection_pool_maxsize = 0
    # With `trust_env`, aiohttp looks up proxies and .netrc in a thread for every request.
    configuration.client_session_kwargs = {"trust_env": False, "cookie_jar": aiohttp.DummyCookieJar()}
    session: aiohttp.ClientSession = RESTClientObject(configuration)._create_pool_manager()
    return session


def _proxy_from_environment(server: URL) -> str | None:
    host = server.host or ""
    if host in ("localhost", "::1") or host.startswith("127.") or urllib.request.proxy_bypass(host):
        return None
    return urllib.request.getproxies().get(server.scheme)

"""Requests to the API server. Every failure of the server or the connection is an `ApiError`."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from urllib.parse import urlencode

import aiohttp

from dashboard import __version__
from dashboard.cluster import codec, secrets
from dashboard.cluster.connection import Connection
from dashboard.cluster.errors import ApiError, Unreachable
from dashboard.cluster.identity import Identity
from dashboard.resources.objects import Json, integer, mapping

JSON = "application/json"
APPLY_PATCH = "application/apply-patch+yaml"
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
TIMEOUT = 15.0

_ATTEMPTS = 4
_LONGEST_PAUSE = 5
_NETWORK_ERRORS = (aiohttp.ClientError, OSError, TimeoutError)

Params = Mapping[str, str]
Body = Json | list[Json]


class TooLarge(Exception):
    """An answer is longer than its reader allowed. The rest of it was not read."""


class Client:
    """`manager` is the field manager of this client's writes. `guard` may veto a write by raising.

    Of a Secret it asks for the metadata and gives the outline, unless it is made with `secret_values`.
    """

    def __init__(
        self,
        connection: Connection,
        manager: str = "greetings-dashboard",
        guard: Callable[[], None] | None = None,
        secret_values: bool = False,
    ) -> None:
        self.connection = connection
        self.manager = manager
        self.identity: Identity | None = None
        """If set, watches through this client check that they still follow the same cluster."""
        self._guard = guard
        self._secret_values = secret_values
        # Without a fieldManager parameter, the server takes the User-Agent up to its slash.
        self._user_agent = f"{manager}/{__version__}"

    async def get(
        self, path: str, params: Params | None = None, accept: str = JSON, timeout: float = TIMEOUT
    ) -> Json:
        return await self.request("GET", path, params, accept=accept, timeout=timeout)

    async def get_if_changed(self, path: str, etag: str, accept: str = JSON) -> tuple[Json | None, str]:
        """The document and its ETag, or None if that is still `etag`."""
        with self._translating():
            async with await self._open("GET", path, None, None, accept, TIMEOUT, etag) as response:
                if response.status == 304:
                    return None, etag
                return self._parse(path, await response.read()), response.headers.get("ETag", "")

    async def find(self, path: str) -> Json | None:
        """Like `get`, but None for what does not exist."""
        try:
            return await self.get(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def create(
        self, path: str, body: Json, params: Params | None = None, timeout: float = TIMEOUT
    ) -> Json:
        return await self.request("POST", path, params, body, timeout=timeout)

    async def replace(
        self, path: str, body: Json, params: Params | None = None, timeout: float = TIMEOUT
    ) -> Json:
        return await self.request("PUT", path, params, body, timeout=timeout)

    async def patch(self, path: str, body: Body, params: Params | None = None) -> Json:
        """A merge patch or, as a list, a JSON patch. Unlike server-side apply, both keep every string."""
        return await self.request("PATCH", path, params, body)

    async def apply_dry(self, path: str, body: Json) -> Json:
        """What a forced server-side apply would leave. Nothing is written."""
        return await self.request(
            "PATCH", path, {"dryRun": "All", "force": "true", "fieldManager": self.manager}, body
        )

    async def delete(self, path: str, options: Json | None = None) -> Json:
        return await self.request("DELETE", path, None, options)

    async def request(
        self,
        method: str,
        path: str,
        params: Params | None = None,
        body: Body | None = None,
        accept: str = JSON,
        timeout: float = TIMEOUT,
    ) -> Json:
        with self._translating():
            async with await self._open(method, path, params, body, accept, timeout) as response:
                return self._parse(path, await response.read())

    async def get_bounded(
        self, path: str, params: Params, accept: str, timeout: float, max_bytes: float
    ) -> tuple[Json, int]:
        """The answer and its length in bytes. Raises TooLarge rather than hold more than `max_bytes`."""
        chunks, size = [], 0
        with self._translating():
            async with await self._open("GET", path, params, None, accept, timeout) as response:
                async for chunk in response.content.iter_any():
                    chunks.append(chunk)
                    if (size := size + len(chunk)) > max_bytes:
                        raise TooLarge
            return self._parse(path, b"".join(chunks)), size

    def _outlines(self, path: str) -> bool:
        return not self._secret_values and secrets.are_at(path)

    def _parse(self, path: str, content: bytes) -> Json:
        answer = mapping(codec.loads(content))
        return secrets.outlined(answer) if self._outlines(path) else answer

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except _NETWORK_ERRORS as error:
            raise self._unreachable(error) from error
        except ValueError as error:
            raise Unreachable(
                f"{self.connection.target.server} answered with something other than JSON."
            ) from error

    @asynccontextmanager
    async def stream(
        self, path: str, params: Params, accept: str, timeout: float
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """The complete lines of a watch. `timeout` bounds the whole of it, so silence ends too."""
        try:
            async with await self._open("GET", path, params, None, accept, timeout) as response:
                yield _lines(response, self._outlines(path))
        except _NETWORK_ERRORS as error:
            raise self._unreachable(error) from error

    @asynccontextmanager
    async def stream_text(
        self, path: str, params: Params, timeout: float
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """A text as it arrives, in pieces of at most 32 kB. While none is taken, the sender has to wait."""
        try:
            async with await self._open("GET", path, params, None, "*/*", timeout) as response:
                yield response.content.iter_chunked(32768)
        except _NETWORK_ERRORS as error:
            raise self._unreachable(error) from error

    async def _open(
        self,
        method: str,
        path: str,
        params: Params | None,
        body: Body | None,
        accept: str,
        timeout: float,
        etag: str = "",
    ) -> aiohttp.ClientResponse:
        if self._outlines(path):
            params, accept = secrets.narrowed(method, path, params or {}, accept)
        target = f"{path}?{urlencode(params)}" if params else path
        headers = {"Accept": accept, "User-Agent": self._user_agent}
        if etag:
            headers["If-None-Match"] = etag
        data = None
        if body is not None:
            data = codec.dumps(body)
            patch = JSON_PATCH if isinstance(body, list) else MERGE_PATCH
            patch = APPLY_PATCH if "force" in (params or {}) else patch
            headers["Content-Type"] = patch if method == "PATCH" else JSON
        limit = aiohttp.ClientTimeout(total=timeout, sock_connect=5)
        attempt = 0
        while True:
            attempt += 1
            await self.connection.ready()
            if self._guard is not None and method != "GET":
                self._guard()
            response = await self.connection.send(method, target, headers, data, limit)
            if response.status < 300 or (etag and response.status == 304):
                return response
            error = await self._refusal(response)
            # Both answers mean that the request was not carried out, so a write is safe to repeat.
            if error.status == 401:
                if attempt > 1:
                    raise ApiError(401, error.reason, self.connection.how_to_renew() or error.message)
            elif (
                error.status == 429
                and attempt < _ATTEMPTS
                and error.retry_after <= min(_LONGEST_PAUSE, timeout)
            ):
                await asyncio.sleep(error.retry_after or 1)
            else:
                raise error

    async def _refusal(self, response: aiohttp.ClientResponse) -> ApiError:
        async with response:
            content = await response.read()
        retry_after = integer(response.headers.get("Retry-After")) or 0
        try:
            status = mapping(codec.loads(content))
        except ValueError:
            status = {}
        if status.get("kind") == "Status":
            return ApiError.from_status(status, response.status, retry_after)
        message = f"{self.connection.target.server} answered {response.status} {response.reason}."
        if 400 <= response.status < 500:
            return ApiError(response.status, "", message, retry_after=retry_after)
        return Unreachable(message, retry_after)

    def _unreachable(self, error: Exception) -> Unreachable:
        server = self.connection.target.server
        if isinstance(error, TimeoutError):
            return Unreachable(f"{server} did not answer in time.")
        if isinstance(error, aiohttp.ClientSSLError | ssl.SSLError):
            return Unreachable(f"TLS with {server} failed: {error.__cause__ or error}")
        if isinstance(error, aiohttp.ClientConnectorError):
            return Unreachable(f"Cannot connect to {server}.")
        return Unreachable(f"The connection to {server} broke.")


async def _lines(response: aiohttp.ClientResponse, of_secrets: bool) -> AsyncIterator[bytes]:
    rest = b""
    async for chunk in response.content.iter_chunked(65536):
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            if line:
                yield secrets.outlined_line(line) if of_secrets else line
        # Buffered data never suspends the reader, and a burst must not hog the loop.
        if len(lines) > 8:
            await asyncio.sleep(0)

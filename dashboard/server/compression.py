"""Compresses pages, whatever the ingress does."""

from collections.abc import Awaitable, Callable
from typing import Any

from asgiref.sync import markcoroutinefunction
from django.http import HttpRequest
from django.middleware.gzip import GZipMiddleware

from dashboard.server import memory

# Compressing takes the event loop, so what is larger than this goes out as it is.
_LARGEST = 512 * 1024


class CompressionMiddleware:
    """Django would compress a stream chunk by chunk, into gzip members that not every browser joins."""

    async_capable, sync_capable = True, False

    def __init__(self, get_response: Callable[[HttpRequest], Awaitable[Any]]) -> None:
        self._get_response = get_response
        self._gzip = GZipMiddleware(get_response)
        markcoroutinefunction(self)

    async def __call__(self, request: HttpRequest) -> Any:
        response = await self._get_response(request)
        if response.streaming or len(response.content) > _LARGEST:
            return response
        memory.collector.count(len(response.content))  # callers see only the compressed size
        return self._gzip.process_response(request, response)

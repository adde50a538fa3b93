"""The view behind every address below /api/. Whatever happens, its answer is JSON."""

import asyncio
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.csrf import csrf_exempt

from dashboard.api.authentication import authenticate
from dashboard.api.errors import error_response
from dashboard.cluster.errors import ApiError, Unreachable
from dashboard.config import diskspace
from dashboard.services.errors import Refusal


@csrf_exempt  # the API is read-only
async def serve(request: HttpRequest, **route: Any) -> HttpResponse:
    try:
        return await _answer(request, route)
    except Refusal as refusal:
        return error_response(refusal)
    except (OperationalError, InterfaceError) as error:
        title = "The database's disk is full" if diskspace.is_full(error) else "The database is away"
        return error_response(Refusal(503, title, "Try again shortly."))
    except Unreachable as error:
        return error_response(Refusal(503, "The cluster cannot be reached", error.message))
    except ApiError as error:
        return error_response(Refusal(503, "The cluster refused", error.message))


serve.authenticates = True  # type: ignore[attr-defined]


async def _answer(request: HttpRequest, route: dict[str, Any]) -> HttpResponse:
    caller = vars(request)["caller"] = await authenticate(request)
    await caller.cluster.policy.need(route.get("kind") or request.GET.get("kind", ""))
    if request.method not in ("GET", "HEAD"):
        raise Refusal(405, "The API is read-only", "Use GET. Make changes on the pages or with kubectl.")
    request.method = "GET"  # for HEAD, the server leaves out the body
    v1 = _v1() if _v1.cache_info().currsize else await asyncio.to_thread(_v1)
    view = v1.VIEWS.get(request.resolver_match and request.resolver_match.url_name)
    if view is None:
        hint = "" if request.path.endswith("/") else "Its final slash may be missing. "
        raise Refusal(404, "No such address", f"{hint}{reverse('api-openapi')} lists the addresses.")
    response: HttpResponse = await view(request, **route)
    return response


@cache
def _v1() -> ModuleType:
    """The import is slow, so the first request runs it in a thread."""
    return import_module("dashboard.api.v1")

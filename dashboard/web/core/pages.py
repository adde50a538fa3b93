"""How a page reaches the person who asked for it."""

import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from django import shortcuts
from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, QueryDict
from django.middleware.csrf import get_token

from dashboard.services import needs
from dashboard.services.caller import Caller
from dashboard.web.clusters import switcher
from dashboard.web.core import links
from dashboard.web.core.errors import is_htmx
from dashboard.web.core.frame import open_frame
from dashboard.web.core.sidebar import Location
from dashboard.web.live.parts import Page, Parts


def caller_of(request: HttpRequest) -> Caller:
    """The request's caller. The gate lets no request through without one."""
    caller: Caller = vars(request)["caller"]
    return caller


async def render(
    request: HttpRequest, template: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    """A form or a fragment, which is not live apart from the frame around it."""
    _, kind, namespace = _location(request)
    query = {"namespace": namespace, "needs": needs.seal(caller_of(request))}
    live_url = links.socket_url(links.url("frame", *([kind] if kind else []), **query))
    return await respond(request, Page(template, [], {"live_url": live_url} | context, status))


async def respond(request: HttpRequest, page: Page) -> HttpResponse:
    caller = caller_of(request)
    if page.complete:
        page.request = request
        await page.complete(page)
    parts: Parts = {}
    for live_part in (*page.live_parts, await open_frame(caller, _location(request))):
        parts |= {name.replace("-", "_"): part for name, part in (await live_part.render()).items()}
    get_token(request)
    clusters = switcher.choices(request, caller, parts)
    context = {
        "parts": parts,
        "switcher": clusters,
        "may_import": await caller.may_import(),
        "cluster": "All clusters" if clusters and clusters["spans"] else caller.cluster.title,
        "live_url": links.socket_url(request.get_full_path()),
        "csrf_cookie": settings.CSRF_COOKIE_NAME,
        "personal": caller.rights.own,
        "is_htmx": is_htmx(request),
    }
    return shortcuts.render(request, page.template, context | page.context, status=page.status)


def _location(request: HttpRequest) -> Location:
    return Location.of(request.resolver_match, request.GET)


def live_page(open_page: Callable[..., Awaitable[Page]]) -> Callable[..., Coroutine[Any, Any, HttpResponse]]:
    """Makes a view of `open_page(caller, query, **route)`. The page's socket calls the same function."""

    @functools.wraps(open_page)
    async def view(request: HttpRequest, **route: str) -> HttpResponse:
        if request.method not in ("GET", "HEAD"):
            return HttpResponseNotAllowed(["GET", "HEAD"])
        return await respond(request, await open_page(caller_of(request), request.GET, **route))

    view.open_page = open_page  # type: ignore[attr-defined]
    return view


@live_page
async def frame_page(caller: Caller, params: QueryDict, kind: str = "") -> Page:
    """Forms have no live content, and follow this page's socket for the frame around them.

    The socket is refused, which clears the page, once a right by which the page was shown has gone.
    """
    await needs.require(caller, params.get("needs", ""))
    return Page("core/base.html", [])

"""Errors as JSON, also those that Django raises before a view is reached."""

import re
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse

from dashboard import config
from dashboard.access.authn import throttle
from dashboard.api import authentication
from dashboard.services.errors import Refusal

_BELOW_API = re.compile(r"(/clusters/[^/]+)?/api/")
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    405: {"Allow": "GET, HEAD"},
    429: {"Retry-After": str(throttle.MINUTES * 60)},
}


def error_response(refusal: Refusal) -> HttpResponse:
    body = {"status": refusal.status, "title": refusal.title, "message": refusal.message}
    return JsonResponse(body, status=refusal.status, headers=_HEADERS.get(refusal.status))


def json_below_api(status: int, page: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Django's handler for a status, which leaves all other addresses to `page`."""

    def handler(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if _BELOW_API.match(request.path.removeprefix(config.current().prefix)):
            return error_response(_refusal(request, status))
        return page(request, *args, **kwargs)

    return handler


def _refusal(request: HttpRequest, status: int) -> Refusal:
    if status == 400:
        message = "It is malformed or too large, or its host name is not that of DASHBOARD_URL."
        return Refusal(400, "The request cannot be read", message)
    if status == 500:
        return Refusal(500, "Something went wrong here", "The server's log has the cause. Try again.")
    # Within a cluster every address has a route. Here there is no cluster that could be asked about a token.
    if authentication.bearer_of(request) is None and settings.SESSION_COOKIE_NAME not in request.COOKIES:
        return authentication.missing_credentials()
    return Refusal(404, "No such cluster", "Check the slug after /clusters/.")

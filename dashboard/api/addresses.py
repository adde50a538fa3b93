"""Whole addresses, in the cluster that the request is for."""

from collections.abc import Mapping
from urllib.parse import urlencode

from django.http import HttpRequest
from django.urls import reverse

from dashboard import config

CLUSTER_SCOPE = "-"


def address(request: HttpRequest, route: str, *args: object, query: Mapping[str, object] = {}) -> str:
    """The whole address of a route. Empty parameters are left out."""
    url, host = config.current().url, request.get_host()
    # A port-forward counts as secure, so the request's scheme would be wrong for it.
    origin = url.origin if url and url.host == host else f"http://{host}"
    given = urlencode({name: value for name, value in query.items() if value})
    return origin + reverse(route, args=args) + (given and f"?{given}")

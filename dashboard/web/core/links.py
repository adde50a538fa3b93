"""Addresses of pages. They lead into the cluster of the page at hand, or that of `mounts.within`."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

from django.urls import NoReverseMatch, get_urlconf, reverse

from dashboard import config
from dashboard.resources.objects import Key
from dashboard.runtime.cluster import RunningCluster
from dashboard.services.objects.lists import ListQuery
from dashboard.web.core import mounts

CLUSTER_SCOPE = "-"


@lru_cache(maxsize=4096)
def _path(urlconf: Any, route: str, *args: str) -> str:
    """A route's path, cached as lists repeat it with every update. Empty for an impossible name."""
    try:
        return reverse(route, urlconf, args=args)
    except NoReverseMatch:
        return ""


def url(route: str, /, *args: str, **query: object) -> str:
    """The address of a route. Empty parameters are left out."""
    path = _path(get_urlconf(), route, *args)
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if path and given else path


def url_in(cluster: RunningCluster, route: str, /, *args: str, **query: object) -> str:
    with mounts.within(cluster):
        return url(route, *args, **query)


def list_url(kind: str, /, **query: object) -> str:
    return url("list", kind, **query)


def query_url(kind: str, query: ListQuery, page: int = 1, **changes: str) -> str:
    """A list with some fields of its query changed."""
    return list_url(kind, **vars(query) | changes | {"page": page if page > 1 else None})


def object_url(route: str, kind: str, key: Key, /, **query: object) -> str:
    return url(route, kind, key.namespace or CLUSTER_SCOPE, key.name, **query)


def detail_url(kind: str, key: Key, /, uid: object = "", **query: object) -> str:
    return object_url("detail", kind, key, uid=uid, **query)


def log_url(route: str, pod: Key, /, container: str = "", previous: bool = False, **query: object) -> str:
    """For the routes `logs`, `log-tail` and `log-download`."""
    return url(route, *pod, container=container, previous=int(previous), **query)


def spans(query: Mapping[str, object]) -> bool:
    """Whether a page is asked for all of the person's clusters."""
    return query.get("clusters") == "all"


def key_of(namespace: str, name: str) -> Key:
    """The key for a route's arguments."""
    return Key("" if namespace == CLUSTER_SCOPE else namespace, name)


def socket_url(page_url: str) -> str:
    prefix = config.current().prefix
    return f"{prefix}/live{page_url.removeprefix(prefix)}"

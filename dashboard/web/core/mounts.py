"""The routes once more for each cluster, under /clusters/<slug>/.

Each mount is a URLconf. Django's `reverse` uses the current one, so `{% url %}`, `redirect` and `links`
stay in a page's cluster without knowing of it. Whatever keeps an address across pages must key it by
`get_urlconf()`.

`links.url_in` and `within` lead into another cluster, `caller.at` acts as the same person there, and
`fanout.ask_each` asks all of them with a deadline.
"""

import contextlib
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from django.conf import settings
from django.urls import get_urlconf, include, path, set_urlconf

from dashboard.resources.shell import Kubectl
from dashboard.runtime.cluster import RunningCluster
from dashboard.runtime.contexts import address_in


class Mount:
    def __init__(self, slug: str, kubectl: Kubectl) -> None:
        self._root = import_module(settings.ROOT_URLCONF)
        self.kubectl = kubectl
        if slug:
            self.urlpatterns = [path(address_in(slug, "/").lstrip("/"), include(self._root.routes))]

    def __getattr__(self, name: str) -> Any:
        """The error handlers and, without a slug, the routes as they are."""
        return getattr(self._root, name)


@cache
def _mount(slug: str, kubectl: Kubectl) -> Any:
    return Mount(slug, kubectl) if slug or any(kubectl) else settings.ROOT_URLCONF


def urlconf(cluster: RunningCluster, by_slug: bool) -> Any:
    """Only the first cluster has routes that are not `by_slug`."""
    return _mount(cluster.slug if by_slug else "", cluster.kubectl)


def kubectl() -> Kubectl:
    """What a command on the page at hand must name to reach its cluster."""
    return getattr(get_urlconf(), "kubectl", Kubectl())


@contextlib.contextmanager
def within(cluster: RunningCluster) -> Iterator[None]:
    """Every address that is made inside, also by a template, leads into this cluster."""
    before = get_urlconf()
    set_urlconf(urlconf(cluster, by_slug=not cluster.is_first))
    try:
        yield
    finally:
        set_urlconf(before)

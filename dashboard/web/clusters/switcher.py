"""The list of clusters in the top bar. Each leads to the same page, as far as that means anything there."""

from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from dashboard.services.caller import Caller
from dashboard.web.core import links, mounts
from dashboard.web.live.parts import Parts

ALL_CLUSTERS_ROUTES = ("overview", "jump", "changes")
"""The routes that take `clusters=all`."""
# These name a place in one cluster's history or lists.
LOCAL_PARAMETERS = ("clusters", "uid", "before", "after", "page", "left", "right")


def choices(request: HttpRequest, caller: Caller, parts: Parts) -> dict[str, Any] | None:
    """None with one cluster. A link that has `same` follows the page's filters as they change."""
    if len(caller.clusters) < 2:
        return None
    route, arguments, same = _counterpart(request)
    query = request.GET.copy()
    for name in LOCAL_PARAMETERS if same else list(query):
        query.pop(name, None)
    spans = route in ALL_CLUSTERS_ROUTES and links.spans(request.GET)
    rows = []
    for index, cluster in enumerate(caller.clusters):
        with mounts.within(cluster):
            url = reverse(route, kwargs=arguments, query=query)
        current = cluster is caller.cluster and not spans
        rows.append({"title": cluster.title, "url": url, "current": current, "same": same})
        rows[-1]["state"] = parts[f"cluster_state_{index}"]
    same = same and route in ALL_CLUSTERS_ROUTES
    query["clusters"] = "all"
    url = reverse(route, query=query) if same else links.url("overview", clusters="all")
    rows.append({"title": "All clusters", "url": url, "current": spans, "same": same})
    return {"rows": rows, "local": " ".join(LOCAL_PARAMETERS), "spans": spans}


def _counterpart(request: HttpRequest) -> tuple[str, dict[str, str], bool]:
    """The same page in another cluster. A form is not carried over: it would write to another object."""
    match = request.resolver_match
    assert match is not None
    route, given = match.view_name, match.kwargs
    if route == "logs":
        return route, {"namespace": given["namespace"], "name": given["name"]}, True
    if "id" in given or "batch" in given:
        return "changes", {}, False
    if "kind" not in given or hasattr(match.func, "open_page"):
        return route, given, True
    if "name" in given:
        return "detail", {name: given[name] for name in ("kind", "namespace", "name")}, False
    return "list", {"kind": given["kind"]}, False

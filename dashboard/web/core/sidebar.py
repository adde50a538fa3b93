"""The live parts of the sidebar. Its links keep the namespace of the page at hand."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from django.urls import ResolverMatch, get_urlconf

from dashboard.resources.objects import DNS_LABEL
from dashboard.services.objects.sidebar import POLICY_GROUP, KindGroup
from dashboard.web.core import links
from dashboard.web.live.parts import Rows, render_partial

# So many kinds fit into a window of 900 pixels with all their groups open.
OPEN_KINDS = 18
_FILTERED_ROUTES = ("changes", "activity")


class Location(NamedTuple):
    """As much of a page's address as the sidebar shows."""

    route: str = ""
    kind: str = ""
    namespace: str = ""

    @classmethod
    def of(cls, match: ResolverMatch | None, query: Mapping[str, Any]) -> "Location":
        if match is None:
            return cls()
        route = match.view_name if match.view_name in ("overview", "namespace", *_FILTERED_ROUTES) else ""
        namespace = match.kwargs.get("namespace") or query.get("namespace", "").strip()
        return cls(route, match.kwargs.get("kind", ""), namespace if DNS_LABEL.fullmatch(namespace) else "")


def places(location: Location) -> dict[str, Any]:
    """The context of the links above the kinds."""
    route, kind, namespace = location
    if kind:
        everywhere = links.list_url(kind)
    else:
        everywhere = links.url(route if route in _FILTERED_ROUTES else "overview")
    return {
        "here": route,
        "namespace": namespace,
        "namespace_url": namespace and links.url("namespace", namespace),
        "everywhere": everywhere,
        "overview": links.url("overview"),
        **{name: links.url(name, namespace=namespace) for name in _FILTERED_ROUTES},
    }


def kinds(groups: list[KindGroup], current: str) -> Rows:
    """A row for each group, so that a failure sends one group and not all."""
    few = sum(len(group.kinds) for group in groups) <= OPEN_KINDS
    few_but_policies = sum(len(each.kinds) for each in groups if each.title != POLICY_GROUP) <= OPEN_KINDS
    rows = {}
    for group in groups:
        here = current if any(kind.name == current for kind in group.kinds) else ""
        # An id must do as a selector, and no API group has an underscore.
        id_ = "kinds-" + group.title.replace(".", "_").replace(" ", "_")
        fits = few if group.title == POLICY_GROUP else few_but_policies
        is_open = fits or group.prominent or bool(here) or len(groups) == 1
        rows[id_] = _render_group(get_urlconf(), id_, group, here, is_open)
    return Rows(rows)


@lru_cache(maxsize=2048)
def _render_group(urlconf: Any, id_: str, group: KindGroup, current: str, is_open: bool) -> str:
    """Renders a group once: most are the same on every page, and a cluster can have hundreds of kinds."""
    titles = Counter(kind.title for kind in group.kinds)
    rows = [
        kind._asdict()
        | {
            "title": kind.title if titles[kind.title] == 1 else kind.name,
            "url": links.list_url(kind.name, namespace=kind.namespace),
        }
        for kind in group.kinds
    ]
    failed = sum(kind.failed for kind in group.kinds)
    context = {"id": id_, "title": group.title, "kinds": rows, "failed": failed}
    return render_partial("core/parts/kind_group", context | {"current": current, "open": is_open})

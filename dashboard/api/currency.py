"""Refuses what would be a partial or stale answer. A page shows a banner, but a script cannot see one."""

from dashboard.access.authz.rights import Scope
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.resources.objects import DNS_LABEL, format_time, shorten
from dashboard.services.caller import Caller, Visible, unwatched
from dashboard.services.errors import Refusal
from dashboard.services.freshness import FreshnessReader
from dashboard.services.objects import notices


def require_watched(caller: Caller, namespace: str) -> None:
    if namespace and not DNS_LABEL.fullmatch(namespace):
        why = "namespace is one name, of lowercase letters, digits and dashes."
        raise Refusal(400, "This filter cannot be used", why)
    if not caller.cluster.covers(namespace):
        raise Refusal(404, "No such namespace", unwatched(shorten(namespace, 70)))


def require_current(caller: Caller, watch: KindCache, scope: Scope) -> None:
    caller.cluster.served_watch(watch.name)
    if notice := notices.unavailable(caller.cluster.kube, watch, scope):
        raise Refusal(503, notice.title, notice.message)
    require_fresh(caller, ((watch, scope),), watch.name)


def require_fresh(caller: Caller, visible: Visible, kind: str | None = None) -> None:
    freshness = FreshnessReader(caller.cluster, visible, kind).read()
    if freshness.since:
        raise Refusal(503, f"No news from the cluster since {format_time(freshness.since)}", freshness.error)
    caller.require_answers()

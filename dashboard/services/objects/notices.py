"""Why a kind's pages have nothing to show, and what to do about it."""

from dataclasses import dataclass

from dashboard import extensions
from dashboard.access.authz.rights import Scope
from dashboard.cluster import kind_patterns
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.cache.reflector import Phase
from dashboard.cluster.cluster import Cluster
from dashboard.services.caller import Visible
from dashboard.services.freshness import states_of


@dataclass(frozen=True)
class Notice:
    title: str
    message: str
    command: str = ""
    crd: str = ""
    """The kind whose CRD the dashboard offers for download."""
    is_loading: bool = False


def unavailable(cluster: Cluster, watch: KindCache, scope: Scope) -> Notice | None:
    """Why a kind cannot be shown, or None if the store holds all that the person may see."""
    title = watch.presumed_kind.title
    if watch.kind is None and not cluster.discovered:
        return Notice(
            "Waiting for the cluster", cluster.error or f"Asking {cluster.target.server} what it serves."
        )
    if cluster.cannot_watch(watch.name):
        return Notice(
            f"{title} cannot be shown", f"The cluster offers no watch of {watch.name}. Use kubectl get."
        )
    if watch.kind is None and watch.name not in cluster.served:
        extension = extensions.of_kind(watch.name)
        message = f"The cluster does not serve {watch.name}. Install its CRD, and they appear by themselves."
        missing = f"{title}: the CRD is not installed"
        if extension is None and (meant := kind_patterns.suggestion(watch.name, cluster.served.values())):
            message += f" Or did you mean {meant} in DASHBOARD_KINDS?"
        if extension is None:
            return Notice(missing, message)
        return Notice(missing, message, extension.install_command, watch.name)
    states = states_of(watch, scope)
    for state in states:
        if state.phase is Phase.FORBIDDEN:
            fix = "Grant its account get, list and watch, or name its namespaces in DASHBOARD_NAMESPACES."
            if watch.objects.scopes is not None:
                fix = "If the right comes back, so do they."
            return Notice(f"The dashboard may not list {title}", f"{state.error.rstrip('.')}. {fix}")
    if not watch.objects.reflectors or not all(state.listed for state in states):
        failure = next((state.error for state in states if state.phase is Phase.STALE), "")
        return Notice(f"Loading {title}", failure or "The first list is on its way.", is_loading=not failure)
    return None


def of_all(cluster: Cluster, visible: Visible) -> list[Notice]:
    """Each notice once, and one for all the kinds that are merely loading."""
    found = {watch: notice for watch, scope in visible if (notice := unavailable(cluster, watch, scope))}
    loading = [watch for watch, notice in found.items() if notice.is_loading]
    others = list(dict.fromkeys(notice for watch, notice in found.items() if watch not in loading))
    if not loading or len(visible) == 1:
        return [found[watch] for watch in loading] + others
    titles, done = ", ".join(watch.presumed_kind.title for watch in loading[:3]), len(visible) - len(loading)
    titles += f" and {len(loading) - 3} more" if len(loading) > 3 else ""
    objects = sum(len(watch.store) for watch, scope in visible if scope is None)
    count = f" {objects:,} objects so far." if objects > 1 else ""
    return [Notice(f"Loading: {done} of {len(visible)} kinds", f"Still to come: {titles}.{count}"), *others]

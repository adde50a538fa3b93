"""Which kinds of a cluster have pages, which can be edited, and when each is watched."""

import logging

from dashboard import extensions
from dashboard.cluster import kind_patterns
from dashboard.cluster.cache.kindcache import ExtraColumns, KindCache
from dashboard.cluster.cluster import Cluster, WatchPolicy
from dashboard.cluster.kinds import Kind
from dashboard.config import DEFAULT_EDITABLE_KINDS, Config

log = logging.getLogger(__name__)


class KindPolicy(WatchPolicy):
    """Watches the kinds that the settings choose, from the start. `open` has a policy of its own."""

    def __init__(self, cluster: Cluster, config: Config, has_pages: bool) -> None:
        self._cluster, self._config, self._has_pages = cluster, config, has_pages
        own_kinds = tuple(extension.kind for extension in extensions.installed())
        self._secrets = (kind_patterns.SECRETS,) if config.secrets == "metadata" else ()
        self._kinds = (own_kinds if config.kinds is None else config.kinds) + self._secrets

    def start(self) -> None:
        if not self._has_pages:
            return
        for name in self._config.editable_kinds or ():
            if not self.shows(name):
                log.warning("DASHBOARD_EDITABLE_KINDS names %s, which DASHBOARD_KINDS does not choose", name)
        for name in self._kinds:
            if not kind_patterns.is_wildcard(name):
                self._cluster.watch(name)

    def history_uid(self) -> str:
        """The key under which history knows the cluster, whatever its name."""
        return self._cluster.identity.uid

    def wants(self, kind: Kind) -> bool:
        return self.shows(kind.name)

    def extra_columns(self, kind: str) -> ExtraColumns | None:
        if not self.shows(kind):
            return None
        extension = extensions.of_kind(kind)
        return extension.columns if extension else {}

    def shows(self, kind: str) -> bool:
        return self._has_pages and kind_patterns.chooses(self._kinds, kind)

    def expects(self, kind: str) -> bool:
        """Whether a kind was asked for by name, so that its absence is worth a message."""
        return kind in self._kinds

    def is_editable(self, kind: str) -> bool:
        named = self._config.editable_kinds
        return kind in (DEFAULT_EDITABLE_KINDS if named is None else named)

    def why_read_only(self, kind: Kind) -> str:
        if kind.name == kind_patterns.SECRETS:
            return "Secrets are never changed from here. Use kubectl."
        return f"{kind.title} are read-only here: {kind.name} is not in DASHBOARD_EDITABLE_KINDS."

    def shown(self) -> list[KindCache]:
        """The watches that have pages: those asked for by name in their order, then the rest by name."""
        watches = self._cluster.watches
        named = [watches[name] for name in self._kinds if name in watches]
        rest = [watch for name, watch in sorted(watches.items()) if name not in self._kinds]
        return [watch for watch in named + rest if self._has_page(watch) and not watch.is_withheld]

    def lacks(self, kind: str) -> bool:
        """Whether a kind that is served is not watched, and will not be."""
        return not self.shows(kind)

    def unopened(self) -> list[Kind]:
        """The kinds that have pages, but no watch until they are needed."""
        return []

    def open(self, kind: str) -> None:
        """Starts the watch of an unopened kind. Raises Refusal if the cluster offers none."""

    async def need(self, kind: str) -> None:
        """Starts the watch of an unopened kind in every cluster, and waits briefly until it is known here."""

    def _has_page(self, watch: KindCache) -> bool:
        return self.shows(watch.name)

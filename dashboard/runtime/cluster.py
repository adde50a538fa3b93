"""A cluster as the settings choose it: which kinds are shown, which can be edited, and its controllers."""

import logging
from enum import StrEnum
from typing import Self, cast

from dashboard import extensions
from dashboard.cluster import kind_patterns
from dashboard.cluster.cache.kindcache import ExtraColumns, KindCache
from dashboard.cluster.cluster import Cluster
from dashboard.cluster.controller import Controller
from dashboard.cluster.credentials import Target
from dashboard.cluster.kinds import Kind
from dashboard.config import DEFAULT_EDITABLE_KINDS, Config
from dashboard.resources.shell import Kubectl
from dashboard.runtime.contexts import slug_of

log = logging.getLogger(__name__)


class Role(StrEnum):
    ALL = "all"
    WEB = "web"
    CONTROLLER = "controller"


class RunningCluster(Cluster):
    """Lives on the server's event loop. Whatever follows its watches connects before `start`."""

    def __init__(self, target: Target, config: Config, role: Role) -> None:
        super().__init__(
            target,
            config.cluster,
            config.namespaces,
            config.lease_namespace,
            present=self._extra_columns,
            wanted=lambda kind: self.shows(kind.name),
        )
        self.config = config
        self.role = role
        self.slug = slug_of(target.context)
        self.peers: list[Self] = [cast(Self, self)]
        """All clusters of the process in their order, this one included."""
        self.controllers: list[Controller] = []
        own_kinds = tuple(extension.kind for extension in extensions.installed())
        self._kinds = own_kinds if config.kinds is None else config.kinds
        self._editable = DEFAULT_EDITABLE_KINDS if config.editable_kinds is None else config.editable_kinds

    @property
    def is_first(self) -> bool:
        return self.peers[0] is self

    @property
    def title(self) -> str:
        """What pages call it. History and token sign-ins know it by `name`."""
        return self.config.cluster or (self.target.context if len(self.peers) > 1 else self.name)

    @property
    def origin_name(self) -> str:
        """What a copy calls the cluster that it came from."""
        return self.name

    @property
    def history_uid(self) -> str:
        """What history knows it by under any name."""
        return self.identity.uid

    @property
    def kubectl(self) -> Kubectl:
        """A server's files mean nothing on the machines of the people whom it serves."""
        found = self.target.kubectl
        return found if self.config.personal else found._replace(kubeconfig="")

    def shows(self, kind: str) -> bool:
        return self.role is not Role.CONTROLLER and kind_patterns.chooses(self._kinds, kind)

    def expects(self, kind: str) -> bool:
        """Whether a kind was asked for by name, so that its absence is worth a message."""
        return kind in self._kinds

    def is_editable(self, kind: str) -> bool:
        return kind in self._editable

    def why_read_only(self, kind: Kind) -> str:
        return f"{kind.title} are read-only here: {kind.name} is not in DASHBOARD_EDITABLE_KINDS."

    def covers(self, namespace: str) -> bool:
        return not namespace or not self.namespaces or namespace in self.namespaces

    def shown(self) -> list[KindCache]:
        """The watches that have pages: those asked for by name in their order, then the rest by name."""
        named = [self.watches[name] for name in self._kinds if name in self.watches]
        rest = [watch for name, watch in sorted(self.watches.items()) if not self.expects(name)]
        return [watch for watch in named + rest if self.shows(watch.name)]

    def start(self) -> None:
        if self.role is not Role.CONTROLLER:
            self._watch_named_kinds()
        for extension in extensions.installed() if self.is_first else ():
            name = extension.controller.name
            if self.role is Role.WEB:
                self.tasks.start(f"lease {name}", self.election(name).observe)
            else:
                self.controllers.append(extension.controller(self))
                self.controllers[-1].start()
        super().start()

    def _watch_named_kinds(self) -> None:
        for name in self.config.editable_kinds or ():
            if not self.shows(name):
                log.warning("DASHBOARD_EDITABLE_KINDS names %s, which DASHBOARD_KINDS does not choose", name)
        for name in self._kinds:
            if not kind_patterns.is_wildcard(name):
                self.watch(name)

    def _extra_columns(self, kind: str) -> ExtraColumns | None:
        if not self.shows(kind):
            return None
        extension = extensions.of_kind(kind)
        return extension.columns if extension else {}

"""A cluster in a serving process: its settings, its policy for kinds and its controllers."""

from enum import StrEnum
from typing import Self, cast

from dashboard import extensions
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.cluster import Cluster
from dashboard.cluster.controller import Controller
from dashboard.cluster.credentials import Target
from dashboard.config import Config
from dashboard.resources.shell import Kubectl
from dashboard.runtime.contexts import slug_of
from dashboard.runtime.policy import KindPolicy


class Role(StrEnum):
    ALL = "all"
    WEB = "web"
    CONTROLLER = "controller"


class RunningCluster:
    """Lives on the server's event loop. Whatever follows its watches connects before `start`."""

    def __init__(self, target: Target, config: Config, role: Role) -> None:
        self.kube = Cluster(target, config.namespaces, config.lease_namespace)
        """The client, the kinds that are served and the watches on them."""
        self.policy = KindPolicy(self.kube, config, has_pages=role is not Role.CONTROLLER)
        self.target = target
        self.name = config.cluster or target.server
        self.config = config
        self.role = role
        self.slug = slug_of(target.context)
        self.peers: list[Self] = [cast(Self, self)]
        """All clusters of the process in their order, this one included."""
        self.controllers: list[Controller] = []

    @property
    def is_first(self) -> bool:
        return self.peers[0] is self

    @property
    def title(self) -> str:
        """The cluster's name on pages. History and token sign-ins know it by `name`."""
        return self.config.cluster or (self.target.context if len(self.peers) > 1 else self.name)

    @property
    def origin_name(self) -> str:
        """The name that a copy records as the cluster it came from."""
        return self.target.server if self.config.personal else self.name

    @property
    def kubectl(self) -> Kubectl:
        """kubectl's flags. Only `open` names its kubeconfig: a server's is on no user's machine."""
        found = self.target.kubectl
        return found if self.config.personal else found._replace(kubeconfig="")

    def shows(self, kind: str) -> bool:
        return self.policy.shows(kind)

    def shown(self) -> list[KindCache]:
        return self.policy.shown()

    def is_editable(self, kind: str) -> bool:
        return self.policy.is_editable(kind)

    def covers(self, namespace: str) -> bool:
        return not namespace or not self.kube.namespaces or namespace in self.kube.namespaces

    def start(self) -> None:
        self.kube.policy = self.policy
        self.policy.start()
        for extension in extensions.installed() if self.is_first and not self.config.personal else ():
            name = extension.controller.name
            if self.role is Role.WEB:
                self.kube.tasks.start(f"lease {name}", self.kube.election(name).observe)
            else:
                self.controllers.append(extension.controller(self.kube))
                self.controllers[-1].start()
        self.kube.start()

"""The kinds that a person may list, in groups, with their failures counted."""

from dataclasses import dataclass
from typing import NamedTuple

from dashboard.cluster.kind_patterns import POLICIES, is_built_in
from dashboard.cluster.kinds import Kind
from dashboard.services.caller import Visible
from dashboard.services.clusters.served import ServedCluster

POLICY_GROUP = "Policies"
# The API groups of each, and the plurals from the core group.
_BUILT_IN = {
    "Workloads": "apps batch autoscaling policy pods podtemplates replicationcontrollers",
    "Network": "networking.k8s.io discovery.k8s.io services endpoints",
    "Config and storage": "storage.k8s.io configmaps secrets persistentvolumeclaims persistentvolumes",
    "Access": "certificates.k8s.io serviceaccounts",
    POLICY_GROUP: "",
    "Cluster": "",
}
_GROUP_OF = {member: title for title, members in _BUILT_IN.items() for member in members.split()}


class KindLink(NamedTuple):
    name: str
    title: str
    namespace: str
    """The chosen one, unless the person may not list the kind there."""
    failed: int


class KindGroup(NamedTuple):
    title: str
    prominent: bool
    """Whether the group holds a watched kind of Kubernetes' own, other than a policy."""
    kinds: tuple[KindLink, ...]


def group_of(kind: Kind) -> str:
    if kind.name in POLICIES:
        return POLICY_GROUP
    return _GROUP_OF.get(kind.group or kind.plural, "Cluster") if is_built_in(kind.group) else kind.group


@dataclass(frozen=True)
class SidebarReader:
    cluster: ServedCluster
    visible: Visible
    namespace: str

    def read(self) -> list[KindGroup]:
        """Kubernetes' own kinds, then each API group of custom ones. It reads counts, and no object."""
        groups: dict[str, list[KindLink]] = {}
        for watch, scope in self.visible:
            kind = watch.presumed_kind
            namespace = self.namespace if scope is None or self.namespace in scope else ""
            counted = frozenset([namespace]) if namespace and kind.namespaced else scope
            failed = self.cluster.lists[watch].counts.failed(counted)
            groups.setdefault(group_of(kind), []).append(KindLink(watch.name, kind.title, namespace, failed))
        prominent = groups.keys() & _BUILT_IN.keys() - {POLICY_GROUP}
        for kind in self.cluster.policy.unopened():
            groups.setdefault(group_of(kind), []).append(KindLink(kind.name, kind.title, self.namespace, 0))
        titles = [*(title for title in _BUILT_IN if title in groups), *sorted(groups.keys() - _BUILT_IN)]
        return [KindGroup(title, title in prominent, tuple(groups[title])) for title in titles]

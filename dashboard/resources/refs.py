"""The names of objects and kinds, and where a kind keeps its Pods."""

from collections.abc import Iterator, Mapping
from sys import intern
from typing import Any, NamedTuple

from dashboard.resources.objects import Json, Key, Resource, dig, mapping, mappings, once, text


class GroupKind(NamedTuple):
    group: str
    kind: str

    def named(self, namespace: str, name: str) -> "Ref":
        return Ref(self.group, self.kind, namespace, name)


class Ref(NamedTuple):
    """An object's name, whether or not there is such an object."""

    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, resource: Resource) -> "Ref":
        return cls(intern(resource.group), intern(resource.kind), intern(resource.namespace), resource.name)

    @property
    def type(self) -> GroupKind:
        return GroupKind(self.group, self.kind)

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


POD = GroupKind("", "Pod")
SERVICE = GroupKind("", "Service")
CONFIG_MAP = GroupKind("", "ConfigMap")
SECRET = GroupKind("", "Secret")
CLAIM = GroupKind("", "PersistentVolumeClaim")
SERVICE_ACCOUNT = GroupKind("", "ServiceAccount")
EVENT = GroupKind("", "Event")
REPLICATION_CONTROLLER = GroupKind("", "ReplicationController")
DEPLOYMENT = GroupKind("apps", "Deployment")
REPLICA_SET = GroupKind("apps", "ReplicaSet")
STATEFUL_SET = GroupKind("apps", "StatefulSet")
DAEMON_SET = GroupKind("apps", "DaemonSet")
JOB = GroupKind("batch", "Job")
CRON_JOB = GroupKind("batch", "CronJob")
STORAGE_CLASS = GroupKind("storage.k8s.io", "StorageClass")
INGRESS = GroupKind("networking.k8s.io", "Ingress")
AUTOSCALER = GroupKind("autoscaling", "HorizontalPodAutoscaler")
DISRUPTION_BUDGET = GroupKind("policy", "PodDisruptionBudget")
OPENSHIFT_ROUTE = GroupKind("route.openshift.io", "Route")
GATEWAY_ROUTES = tuple(
    GroupKind("gateway.networking.k8s.io", f"{protocol}Route")
    for protocol in ("HTTP", "GRPC", "TLS", "TCP", "UDP")
)

WITH_KEYS = (CONFIG_MAP, SECRET)
LONG_RUNNING = (DEPLOYMENT, STATEFUL_SET, DAEMON_SET, REPLICA_SET, REPLICATION_CONTROLLER)
TEMPLATES: dict[GroupKind, tuple[str, ...]] = {
    POD: (),
    **dict.fromkeys((*LONG_RUNNING, JOB), ("spec", "template")),
    CRON_JOB: ("spec", "jobTemplate", "spec", "template"),
}
"""Where a kind keeps the metadata and spec of its Pods."""


@once
def template(resource: Resource) -> Json:
    """The metadata and spec of a Pod, or of the Pods that a workload makes."""
    path = TEMPLATES.get(GroupKind(resource.group, resource.kind))
    return {} if path is None else mapping(dig(resource.raw, *path))


def images(resource: Resource) -> list[str]:
    spec = mapping(template(resource).get("spec"))
    return [
        text(each.get("image"))
        for field in ("containers", "initContainers")
        for each in mappings(spec.get(field))
    ]


def pod_labels(resource: Resource) -> Mapping[str, str]:
    return Resource(template(resource)).labels


@once
def controller(resource: Resource) -> Ref | None:
    owner = next((each for each in resource.owners if each.get("controller") is True), None)
    return None if owner is None else owner_ref(resource, owner)


def owner_ref(resource: Resource, owner: Json) -> Ref:
    """In the object's own namespace. A cluster-scoped owner is found by its uid instead."""
    group = text(owner.get("apiVersion")).rpartition("/")[0]
    return Ref(group, text(owner.get("kind")), resource.namespace, text(owner.get("name")))


def at(value: Json, path: str) -> Iterator[Json]:
    """The mappings at a dotted path, in which `*` stands for each item of a list."""
    found: list[Any] = [value]
    for step in path.split("."):
        if step == "*":
            found = [item for items in found for item in mappings(items)]
        else:
            found = [each[step] for each in found if isinstance(each, dict) and step in each]
        if not found:
            break
    return (each for each in found if isinstance(each, dict))

"""What counts when two clusters or namespaces are compared: only what people chose."""

import hashlib
import json

from dashboard.resources.diff.fields import ABSENT
from dashboard.resources.manifests import assigned, copies
from dashboard.resources.objects import Json, Key, Resource
from dashboard.resources.paths import Path, get, put

CLUSTERS_OWN_KINDS = frozenset(
    {
        *("nodes", "csinodes.storage.k8s.io", "leases.coordination.k8s.io"),
        *("events", "events.events.k8s.io", "endpoints", "endpointslices.discovery.k8s.io"),
    }
)
UNCOMPARED_KINDS = CLUSTERS_OWN_KINDS | {"secrets"}
_PUBLISHED_CONFIG_MAPS = ("kube-root-ca.crt", "openshift-service-ca.crt")
# A copy takes these along, but each side has its own.
_LOCAL: tuple[Path, ...] = (
    ("spec", "ipFamilies"),
    ("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"),
    ("metadata", "annotations", "meta.helm.sh/release-namespace"),
)


def is_clusters_own(kind: str, key: Key) -> bool:
    """Whether every cluster makes this object for itself."""
    if kind == "configmaps":
        return key.name in _PUBLISHED_CONFIG_MAPS
    return kind == "services" and key == ("default", "kubernetes")


def chosen(resource: Resource, api_version: str, kind: str) -> Json:
    """Spec, labels and annotations. The items of a built-in kind's list do not name their kind."""
    value = copies.content(assigned.portable({"apiVersion": api_version, "kind": kind} | resource.raw)[0])
    for path in _LOCAL:
        if get(value, path) is not ABSENT:
            value = put(value, path, ABSENT)
            while (path := path[:-1]) and get(value, path) == {}:
                value = put(value, path, ABSENT)
    return value


def digest(value: Json) -> bytes:
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=16).digest()

"""Which kinds a list of names and wildcards chooses, and which can never be chosen."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from dashboard.cluster.kinds import Kind

SECRETS = "secrets"

WORKLOADS = (
    "deployments.apps",
    "statefulsets.apps",
    "daemonsets.apps",
    "cronjobs.batch",
    "jobs.batch",
    "replicasets.apps",
    "replicationcontrollers",
    "pods",
    "services",
    "ingresses.networking.k8s.io",
    "configmaps",
    "persistentvolumeclaims",
    "storageclasses.storage.k8s.io",
    "serviceaccounts",
    "horizontalpodautoscalers.autoscaling",
    "poddisruptionbudgets.policy",
)
"""The built-in kinds that causes are found in."""

POLICIES = (
    "networkpolicies.networking.k8s.io",
    "resourcequotas",
    "limitranges",
    "namespaces",
    *(f"{plural}.rbac.authorization.k8s.io" for plural in ("roles", "rolebindings")),
    *(f"{plural}.rbac.authorization.k8s.io" for plural in ("clusterroles", "clusterrolebindings")),
)
"""The kinds that say what workloads may do. `@workloads` stands for these and WORKLOADS."""

OPTIONAL = frozenset((*POLICIES, SECRETS))
"""An account that may not list one of these is not at fault, and the dashboard does without the kind."""

# Discovery does not say which kinds come from a CRD. These are the groups that Kubernetes itself serves.
_BUILT_IN = {"", "apps", "autoscaling", "batch", "extensions", "policy"} | {
    f"{name}.k8s.io"
    for name in [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "authentication",
        "authorization",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "internal.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
        "storagemigration",
    ]
}
# Whoever may write one of these may take over the cluster, under the dashboard's name.
_NEVER_EDITABLE = {
    f"{name}.k8s.io"
    for name in ("rbac.authorization", "admissionregistration", "apiextensions", "apiregistration")
}


def is_built_in(group: str) -> bool:
    return group in _BUILT_IN


def is_wildcard(pattern: str) -> bool:
    return pattern.startswith("*")


def chooses(patterns: Sequence[str], name: str) -> bool:
    """A pattern is a `plural.group`, `*.group` for all of a group, or `*` for every CRD."""
    group = name.partition(".")[2]
    wildcard = (bool(group) and f"*.{group}" in patterns) or ("*" in patterns and group not in _BUILT_IN)
    return name in patterns or wildcard


def can_be_editable(name: str) -> bool:
    return name != SECRETS and name.partition(".")[2] not in _NEVER_EDITABLE


def suggestion(name: str, kinds: Iterable[Kind]) -> str:
    """The kind that someone who wrote `name` probably meant; empty if none is close."""
    spellings: dict[str, str] = {}
    for kind in kinds:
        if kind.name not in (SECRETS, name):
            words = (kind.plural, kind.kind.lower(), *kind.short_names)
            for spelling in (*words, *(f"{word}.{kind.group}" for word in words)):
                spellings.setdefault(spelling, kind.name)
    plural = name.lower().partition(".")[0]
    for close in get_close_matches(name.lower(), spellings, n=5, cutoff=0.8):
        # Kinds of one group look alike in full, so the part before the dot must be close too.
        if get_close_matches(plural, [close.partition(".")[0]], cutoff=0.75):
            return spellings[close]
    return spellings.get(plural, "")

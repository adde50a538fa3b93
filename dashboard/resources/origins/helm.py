"""What Helm shows of a command without its records being decoded: their labels, hooks, and its order."""

import re
from typing import NamedTuple

from dashboard.resources import refs
from dashboard.resources.objects import Resource, dig, mapping
from dashboard.resources.provenance import HELM, Release

RECORD_PREFIX = "sh.helm.release.v1."
UNINSTALL = "uninstall"
_RECORD = re.compile(re.escape(RECORD_PREFIX) + r"(.+)\.v(\d{1,9})", re.ASCII)
_HOOK = "helm.sh/hook"
_HOOKS = (_HOOK, "argocd.argoproj.io/hook")
_OPERATIONS = {f"pending-{each}": each for each in ("install", "upgrade", "rollback")}
# Helm writes these kinds in this order, and others between or after them.
_ORDER = (
    *("Namespace", "NetworkPolicy", "ResourceQuota", "LimitRange", "PodDisruptionBudget", "ServiceAccount"),
    *("Secret", "ConfigMap", "PersistentVolumeClaim", "ClusterRole", "ClusterRoleBinding", "Role"),
    *("RoleBinding", "Service", "DaemonSet", "Pod", "Deployment", "HorizontalPodAutoscaler", "StatefulSet"),
    *("Job", "CronJob", "Ingress"),
)


class Record(NamedTuple):
    release: Release
    revision: int
    status: str

    @property
    def operation(self) -> str:
        """The command that is under way. Empty once it has ended."""
        return UNINSTALL if self.status == "uninstalling" else _OPERATIONS.get(self.status, "")


def record_of(resource: Resource) -> Record | None:
    is_storage = refs.Ref.of(resource).type in (refs.SECRET, refs.CONFIG_MAP)
    is_storage = is_storage and resource.labels.get("owner") == "helm"
    if not is_storage or not (named := _RECORD.fullmatch(resource.name)):
        return None
    release = Release(HELM, resource.namespace, named[1])
    return Record(release, int(named[2]), resource.labels.get("status", ""))


def hook_of(resource: Resource) -> str:
    """`pre`, `post` or `test`, and empty for what is no hook. A Secret shows only that it is one."""
    if events := resource.annotations.get(_HOOK):
        return events.strip().partition("-")[0]
    return "pre" if _HOOK in _annotated(resource) else ""


def is_hook(resource: Resource) -> bool:
    """Of Helm or of Argo CD."""
    return not _annotated(resource).isdisjoint(_HOOKS)


def _annotated(resource: Resource) -> set[str]:
    """The names of its annotations, which for a Secret only managedFields tell."""
    owned = (dig(each, "fieldsV1", "f:metadata", "f:annotations") for each in resource.managed_fields)
    return {*resource.annotations, *(name[2:] for each in owned for name in mapping(each))}


def is_cleaned_up(hook: Resource) -> bool:
    """Whether the command that makes a hook also deletes it."""
    policy = hook.annotations.get(f"{_HOOK}-delete-policy", "")
    return "hook-succeeded" in policy or "hook-failed" in policy


def is_hook_run(resource: Resource) -> bool:
    """Whether it is a Job or a Pod that Helm or Argo CD runs, and deletes when it is of no more use."""
    return refs.Ref.of(resource).type in (refs.JOB, refs.POD) and is_hook(resource)


def comes_before(kind: str, other: str) -> bool:
    return kind in _ORDER and other in _ORDER and _ORDER.index(kind) < _ORDER.index(other)

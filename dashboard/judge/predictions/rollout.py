"""What a write does to the Pods of a workload."""

import math
from dataclasses import dataclass
from functools import cached_property

from dashboard.judge.predictions.model import Step
from dashboard.resources import refs
from dashboard.resources.objects import Json, Resource, dig, integer, mapping, mappings, text
from dashboard.resources.refs import Ref

PAUSED, ON_DELETE = "paused", "on-delete"
_ROLLING = (refs.DEPLOYMENT, refs.STATEFUL_SET, refs.DAEMON_SET)


def wanted(workload: Resource | None) -> int:
    """How many Pods it runs at once. A new DaemonSet counts as one."""
    if workload is None or workload.spec.get("suspend") is True:
        return 0
    kind = Ref.of(workload).type
    if kind == refs.DAEMON_SET:
        given = workload.status.get("desiredNumberScheduled") if workload.observed_generation else 1
    elif kind == refs.JOB:
        counts = (integer(workload.spec.get(name)) for name in ("parallelism", "completions"))
        given = min((each for each in counts if each is not None), default=1)
        given = 0 if has_ended(workload) else given
    else:
        given = workload.spec.get("replicas")
    return 1 if (count := integer(given)) is None else count


def has_ended(resource: Resource) -> bool:
    return resource.status.get("phase") in ("Succeeded", "Failed") or any(
        each.type in ("Complete", "Failed") and each.status == "True" for each in resource.conditions
    )


def pod_of(workload: Resource, ordinal: int = 0) -> Resource:
    """A Pod as the workload's controller makes it."""
    ref, template = Ref.of(workload), refs.template(workload)
    if ref.type == refs.POD:
        return workload
    name, labels, spec = (
        f"{ref.name[:50]}-{ordinal}",
        refs.pod_labels(workload),
        mapping(template.get("spec")),
    )
    if ref.type == refs.STATEFUL_SET:
        name = f"{ref.name}-{ordinal}"
        own = {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(ordinal)}
        claims = {
            Resource(each).name: {"persistentVolumeClaim": {"claimName": f"{Resource(each).name}-{name}"}}
            for each in mappings(workload.spec.get("volumeClaimTemplates"))
        }
        volumes = [each for each in mappings(spec.get("volumes")) if text(each.get("name")) not in claims]
        volumes += ({"name": volume, **claim} for volume, claim in claims.items())
        labels, spec = {**labels, **own}, spec | ({"volumes": volumes} if volumes else {})
    elif ref.type == refs.JOB:
        labels = {**labels, "job-name": ref.name, "batch.kubernetes.io/job-name": ref.name}
    annotations = mapping(dig(template, "metadata", "annotations"))
    metadata = {"name": name, "namespace": ref.namespace, "labels": labels, "annotations": annotations}
    return Resource({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def containers(pod: Resource) -> list[Json]:
    return [*mappings(pod.spec.get("initContainers")), *mappings(pod.spec.get("containers"))]


@dataclass(frozen=True)
class Rollout:
    step: Step
    workload: Resource
    """As it would be."""

    @property
    def ref(self) -> Ref:
        return self.step.ref

    @cached_property
    def old(self) -> int:
        return wanted(self.step.before)

    @cached_property
    def new(self) -> int:
        return wanted(self.workload)

    @cached_property
    def is_new_template(self) -> bool:
        if (before := self.step.before) is None:
            return True
        if self.ref.type == refs.POD:
            return False
        counts = (integer(before.status.get(name)) or 0 for name in ("updatedReplicas", "replicas"))
        is_resumed = before.spec.get("paused") is True and not self._is_paused and next(counts) < next(counts)
        return is_resumed or refs.template(before) != refs.template(self.workload)

    @property
    def _is_paused(self) -> bool:
        return self.ref.type == refs.DEPLOYMENT and self.workload.spec.get("paused") is True

    @property
    def _strategy(self) -> Json:
        return mapping(self.workload.spec.get("strategy") or self.workload.spec.get("updateStrategy"))

    @cached_property
    def held(self) -> str:
        """The code of what keeps the new template from its Pods."""
        if not self.is_new_template or not self.new:
            return ""
        if self._is_paused:
            return PAUSED
        return ON_DELETE if self.old and self._strategy.get("type") == "OnDelete" else ""

    @cached_property
    def replaced(self) -> int:
        if not self.is_new_template or self.held or self.ref.type not in _ROLLING:
            return 0
        partition = integer(dig(self._strategy, "rollingUpdate", "partition")) or 0
        return max(0, min(self.old, self.new) - partition)

    @property
    def replaces_all(self) -> bool:
        return self.replaced >= min(self.old, self.new)

    @cached_property
    def started(self) -> int:
        """How many Pods are made from the template. For a CronJob, by its next run."""
        if self.ref.type == refs.CRON_JOB:
            return self.new if self.is_new_template or not self.old else 0
        return 0 if self.held == PAUSED else self.replaced + max(0, self.new - self.old)

    @cached_property
    def limits(self) -> tuple[int, int]:
        """How many Pods may be added beyond the wanted number while it rolls, and how many may be missing."""
        if self._strategy.get("type") == "Recreate":
            return 0, self.new
        rolling = mapping(self._strategy.get("rollingUpdate"))
        surge, missing = ("25%", "25%") if self.ref.type == refs.DEPLOYMENT else (0, 1)
        surge = share(rolling.get("maxSurge", surge), self.new, up=True)
        missing = share(rolling.get("maxUnavailable", missing), self.new, up=self.ref.type != refs.DEPLOYMENT)
        return surge, missing if surge else max(1, missing)

    @property
    def needs_surge(self) -> bool:
        """Whether no old Pod goes before a new one is ready."""
        return self.replaced > 0 and self.limits[1] == 0


def share(value: object, total: int, up: bool) -> int:
    """A number, or a percentage of `total`."""
    if text(value).endswith("%"):
        return (math.ceil if up else math.floor)((integer(text(value)[:-1]) or 0) * total / 100)
    return integer(value) or 0

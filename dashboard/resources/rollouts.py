"""Restart, Scale and Undo: what each makes of a workload, as kubectl does, and what to know before it."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import ClassVar, Literal, NamedTuple

from dashboard.resources.diff.fields import ABSENT
from dashboard.resources.editable import LAST_APPLIED
from dashboard.resources.objects import (
    Json,
    Resource,
    dig,
    format_time,
    integer,
    mapping,
    mappings,
    parse_time,
    text,
)
from dashboard.resources.paths import put, same
from dashboard.resources.provenance import manager_of

MAX_REPLICAS = 2**31 - 1

_RESTARTED_AT = ("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")
_REVISION = "deployment.kubernetes.io/revision"
_HASH = "controller-revision-hash"
# An undo leaves these as they are, and takes a Deployment's other annotations from the ReplicaSet.
_BOOKKEEPING = (
    LAST_APPLIED,
    _REVISION,
    "deployment.kubernetes.io/revision-history",
    "deployment.kubernetes.io/desired-replicas",
    "deployment.kubernetes.io/max-replicas",
    "deprecated.deployment.rollback.to",
)
_ROLLED_OUT = ("deployments.apps", "statefulsets.apps", "daemonsets.apps")


class Caveat(NamedTuple):
    code: str
    title: str
    message: str


@dataclass(frozen=True)
class TemplateRevision:
    """A Pod template that the cluster keeps, in a ReplicaSet or a ControllerRevision."""

    source: Resource

    @property
    def number(self) -> int:
        return integer(self.source.raw.get("revision") or self.source.annotations.get(_REVISION)) or 0

    @property
    def template(self) -> Json:
        template = _template(mapping(self.source.raw.get("data")) or self.source.raw)
        if "data" in self.source.raw:
            return {key: value for key, value in template.items() if key != "$patch"}
        return mapping(put(template, ("metadata", "labels", "pod-template-hash"), ABSENT))

    @property
    def images(self) -> list[str]:
        return [text(each.get("image")) for each in mappings(dig(self.template, "spec", "containers"))]

    @property
    def change_cause(self) -> str:
        return self.source.annotations.get("kubernetes.io/change-cause", "")

    def is_current(self, workload: Resource) -> bool:
        return same(self.template, _template(workload.raw))

    def serves(self, pods: list[Resource]) -> bool:
        """Whether one of its Pods is ready. A ReplicaSet counts its own; other Pods name their revision."""
        names = (self.source.name, self.source.labels.get(_HASH, self.source.name))
        return bool(self.source.status.get("readyReplicas")) or any(
            pod.labels.get(_HASH) in names and _is_ready(pod) for pod in pods
        )


Flaw = Literal["failed", "unfinished"]
"""An unfinished revision was replaced while a cause held it up, so nobody knows whether it works."""


class RevisionChoice(NamedTuple):
    revision: TemplateRevision
    current: bool
    serves: bool
    flaw: Flaw | None


def revisions_of(workload: Resource, candidates: list[Resource]) -> list[TemplateRevision]:
    """The revisions that the workload controls, newest first."""
    owned = [
        TemplateRevision(each)
        for each in candidates
        if any(owner.get("controller") and owner.get("uid") == workload.uid for owner in each.owners)
    ]
    return sorted((each for each in owned if each.number), key=lambda each: -each.number)


def revision_to_return_to(choices: list[RevisionChoice]) -> TemplateRevision | None:
    """The newest other revision that still serves, or else the newest without a flaw."""
    sound = [each for each in choices if not each.current and (each.serves or not each.flaw)]
    return min(sound, key=lambda each: (bool(each.flaw), not each.serves)).revision if sound else None


# The three operations answer the same questions. `basis` is a digest of all that a preview rests on, so
# a confirmation holds only while it is unchanged. `is_done` tells a repeated one from an overtaken one.


@dataclass(frozen=True)
class Restart:
    name: ClassVar = "restart"
    kinds: ClassVar = _ROLLED_OUT
    now: datetime
    last_restart: str
    """The time of the last restart, as the preview found it."""

    def apply(self, workload: Resource) -> Json:
        stamp = format_time(self.now)
        if stamp == last_restart(workload):  # which would change nothing
            stamp = format_time(self.now + timedelta(seconds=1))
        return mapping(put(workload.raw, _RESTARTED_AT, stamp))

    def basis(self, workload: Resource) -> str:
        return _digest(_template(workload.raw))

    def is_done(self, workload: Resource) -> bool:
        # kubectl writes its local time, so the texts do not compare.
        then, latest = parse_time(self.last_restart), parse_time(last_restart(workload))
        return latest is not None and (then is None or latest > then)

    def caveats(self, workload: Resource) -> list[Caveat]:
        return _template_caveats(workload) + _manager(workload)


@dataclass(frozen=True)
class Scale:
    name: ClassVar = "scale"
    kinds: ClassVar = ("deployments.apps", "statefulsets.apps", "replicasets.apps", "replicationcontrollers")
    replicas: int

    def apply(self, workload: Resource) -> Json:
        return mapping(put(workload.raw, ("spec", "replicas"), self.replicas))

    def basis(self, workload: Resource) -> str:
        return _digest(replicas_of(workload))

    def is_done(self, workload: Resource) -> bool:
        return replicas_of(workload) == self.replicas

    def caveats(self, workload: Resource) -> list[Caveat]:
        found, shrinks = [], self.replicas < replicas_of(workload)
        if shrinks and not self.replicas:
            found.append(Caveat("zero", "No Pod will be left", "It serves nothing until it is scaled up."))
        if shrinks and dig(workload.spec, "persistentVolumeClaimRetentionPolicy", "whenScaled") == "Delete":
            message = "Its whenScaled policy is Delete, so the claims of the removed Pods go with them."
            found.append(Caveat("claims", "Volumes will be deleted", message))
        return found + _manager(workload)


@dataclass(frozen=True)
class Undo:
    name: ClassVar = "undo"
    kinds: ClassVar = _ROLLED_OUT
    revision: TemplateRevision

    def apply(self, workload: Resource) -> Json:
        wanted = put(workload.raw, ("spec", "template"), self.revision.template)
        if workload.kind == "Deployment":
            kept = {key: value for key, value in workload.annotations.items() if key in _BOOKKEEPING}
            wanted = put(wanted, ("metadata", "annotations"), kept | _annotations(self.revision.source))
        return mapping(wanted)

    def basis(self, workload: Resource) -> str:
        # A revision that comes back gets a new number, so an old preview never holds a second time.
        revision = self.revision
        return _digest(_template(workload.raw), _annotations(workload), revision.number, revision.template)

    def is_done(self, workload: Resource) -> bool:
        return self.revision.is_current(workload)

    def caveats(self, workload: Resource) -> list[Caveat]:
        return _template_caveats(workload) + _manager(workload)


Operation = Restart | Scale | Undo


def offered(kind: str, workload: Resource) -> list[str]:
    return [each.name for each in (Restart, Scale, Undo) if kind in each.kinds and not workload.deleting]


def same_template(one: Resource, other: Resource) -> bool:
    return same(_template(one.raw), _template(other.raw))


def replicas_of(workload: Resource) -> int:
    return integer(workload.spec.get("replicas")) or 0


def last_restart(workload: Resource) -> str:
    return text(dig(workload.raw, *_RESTARTED_AT))


def autoscaler_caveats(workload: Resource, autoscalers: list[Resource], replicas: int) -> list[Caveat]:
    found = []
    for autoscaler in autoscalers:
        target = mapping(autoscaler.spec.get("scaleTargetRef"))
        if (target.get("kind"), target.get("name")) != (workload.kind, workload.name):
            continue
        least, most = autoscaler.spec.get("minReplicas", 1), autoscaler.spec.get("maxReplicas")
        name = f"HorizontalPodAutoscaler {autoscaler.name}"
        if replicas or not least:
            message = f"It keeps between {least} and {most} replicas. Change its limits instead."
            found.append(Caveat("autoscaler", f"{name} will undo this", message))
        else:
            message = "An autoscaler leaves a workload at zero alone, until someone scales it up."
            found.append(Caveat("autoscaler", f"{name} stops at zero", message))
    return found


def _template_caveats(workload: Resource) -> list[Caveat]:
    spec, found = workload.spec, []
    strategy = mapping(spec.get("strategy") or spec.get("updateStrategy"))
    if spec.get("paused"):
        message = "The template changes, but no Pod is replaced until spec.paused is taken off."
        found.append(Caveat("paused", "Its rollout is paused", message))
    if strategy.get("type") == "OnDelete":
        message = "The template changes, but each Pod keeps the old one until you delete that Pod."
        return [*found, Caveat("on-delete", "Its update strategy is OnDelete", message)]
    if strategy.get("type") == "Recreate":
        message = "All Pods stop before the first new one starts, so nothing serves in between."
        found.append(Caveat("recreate", "Its strategy is Recreate", message))
    if partition := integer(dig(strategy, "rollingUpdate", "partition")):
        message = f"Pods with an ordinal below {partition} keep the template that they have."
        found.append(Caveat("partition", "Its rollout has a partition", message))
    ready = integer(workload.status.get("readyReplicas")) or 0
    if spec.get("podManagementPolicy") == "OrderedReady" and ready < replicas_of(workload):
        message = "A StatefulSet waits for such a Pod before it replaces any. If it stays so, delete the Pod."
        found.append(Caveat("ordered", "One of its Pods is not ready", message))
    return found


def _manager(workload: Resource) -> list[Caveat]:
    manager = manager_of(workload)
    return (
        [Caveat("managed-elsewhere", manager.title, f"{manager.effect} {manager.next_step}")]
        if manager
        else []
    )


def _template(raw: Json) -> Json:
    # Before Kubernetes 1.34, a template has a creationTimestamp of null.
    return mapping(put(dig(raw, "spec", "template"), ("metadata", "creationTimestamp"), ABSENT))


def _is_ready(pod: Resource) -> bool:
    conditions = mappings(pod.status.get("conditions"))
    return not pod.deleting and any(
        each.get("type") == "Ready" and each.get("status") == "True" for each in conditions
    )


def _annotations(resource: Resource) -> dict[str, str]:
    return {key: value for key, value in resource.annotations.items() if key not in _BOOKKEEPING}


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]

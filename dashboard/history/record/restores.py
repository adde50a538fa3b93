"""Tells a cluster that was restored from a backup from a replica that is merely behind.

Either may bring a list that is older than what history holds. So history is read first, and the API
server is asked afterwards: if its answer is still older, the cluster has gone back. No clock is involved.
"""

import asyncio
import logging
import re
from collections.abc import Sequence
from dataclasses import replace

from dashboard.cluster.cluster import Cluster
from dashboard.cluster.errors import ApiError
from dashboard.history.models import Subject
from dashboard.history.record.observations import CompleteList, ObjectObservation, Observation
from dashboard.resources.objects import Resource, mappings
from dashboard.resources.privacy.redaction import has_marks

log = logging.getLogger(__name__)

_CONCURRENT_READS = 16
_READ_SECONDS = 5.0


def contradicts(subject: Subject, resource: Resource) -> bool:
    """Whether a present state of an object cannot have followed the latest one in history."""
    if subject.deleted or resource.version < subject.resource_version:
        return True
    if resource.version > subject.resource_version or has_marks(subject.resource.metadata):
        return False
    return _writes(resource) != _writes(subject.resource)


def _writes(resource: Resource) -> object:
    # Content proves nothing: a new default in the CRD changes it under the same resourceVersion.
    managed = mappings(resource.metadata.get("managedFields"))
    return resource.generation, [(entry.get("manager"), entry.get("time")) for entry in managed]


def needs_check(seen: Observation) -> bool:
    return isinstance(seen, CompleteList) or (
        isinstance(seen, ObjectObservation) and seen.listed and not seen.restored_after
    )


def disputed(cluster: str, batch: Sequence[Observation]) -> list[Subject]:
    """The objects on which the batch and history disagree, so that the cluster must be asked."""
    subjects = Subject.objects.filter(cluster__name=cluster)
    if isinstance(listed := batch[0], CompleteList):
        present = subjects.filter(kind=listed.kind, deleted=False)
        if listed.namespace:
            present = present.filter(namespace=listed.namespace)
        return [
            Subject(uid=uid, kind=listed.kind, namespace=namespace, name=name)
            for uid, namespace, name, version, changed in present.values_list(
                "uid", "namespace", "name", "version", "changed"
            )
            if uid not in listed.uids and not listed.covers(version, changed)
        ]
    steps = {
        seen.entry.uid: seen for seen in batch if isinstance(seen, ObjectObservation) and needs_check(seen)
    }
    return [
        subject
        for subject in subjects.filter(uid__in=steps)
        if (step := steps[subject.uid]).time >= subject.epochs[-1].start
        and contradicts(subject, step.entry.load())
    ]


async def settle(
    cluster: Cluster, batch: Sequence[Observation], subjects: list[Subject]
) -> list[Observation]:
    """The batch, with what the API server confirms about the `disputed` subjects."""
    limit = asyncio.Semaphore(_CONCURRENT_READS)
    current: dict[str, Resource | None] = {}
    failures: list[ApiError] = []

    async def look(subject: Subject) -> None:
        async with limit:
            try:
                if not failures:
                    current[subject.uid] = await _read(cluster, subject)
            except ApiError as error:
                failures.append(error)

    await asyncio.gather(*map(look, subjects))
    if failures:
        log.warning("Cannot check for a restore of the cluster until the next list: %s", failures[0].message)
    if isinstance(listed := batch[0], CompleteList):
        return [replace(listed, gone=frozenset(uid for uid, found in current.items() if found is None))]
    restored = {
        subject.uid: subject.epochs[-1].start
        for subject in subjects
        if (found := current.get(subject.uid)) and contradicts(subject, found)
    }
    return [
        replace(seen, restored_after=restored.get(seen.entry.uid))
        if isinstance(seen, ObjectObservation) and needs_check(seen)
        else seen
        for seen in batch
    ]


async def _read(cluster: Cluster, subject: Subject) -> Resource | None:
    """Reads an object through a list, since the dashboard's account may lack the right to get."""
    path = cluster.watches[subject.kind].presumed_kind.path(subject.namespace)
    selector = "metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", subject.name)
    page = await cluster.client.get(path, {"fieldSelector": selector}, timeout=_READ_SECONDS)
    return next(
        (each for each in map(Resource, mappings(page.get("items"))) if each.uid == subject.uid), None
    )

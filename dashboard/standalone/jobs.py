"""A Job that its time to live, or Helm, removes as soon as it has ended. Its result stands."""

from collections.abc import Container
from datetime import datetime, timedelta

from dashboard.judge.model import Diagnosis, Judgement, Verdict
from dashboard.resources import refs
from dashboard.resources.events import newest_first
from dashboard.resources.health import Health, State
from dashboard.resources.objects import Resource
from dashboard.resources.refs import Ref
from dashboard.standalone.reads import ApiSource

_FAILURES = (
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "PodFailurePolicy",
    "FailedIndexes",
    "MaxFailedIndexesExceeded",
)
# Without the time of the change, older Events are taken for those of an earlier Job of that name.
_RECENT = timedelta(minutes=2)


class RemovedJobs:
    def __init__(self) -> None:
        self.ended: dict[Ref, Resource] = {}
        self._pods: dict[Ref, Resource] = {}
        """The last failed Pod of each Job."""

    def saw_deletion(self, resource: Resource) -> None:
        ref, owner = Ref.of(resource), refs.controller(resource)
        kept = Resource(resource.raw | {"metadata": resource.metadata | {"deletionTimestamp": None}})
        ends = (
            each
            for each in resource.conditions
            if each.type in ("Complete", "Failed") and each.status == "True"
        )
        if ref.type == refs.JOB and any(ends):
            self.ended[ref] = kept
        elif (
            ref.type == refs.POD
            and owner
            and owner.type == refs.JOB
            and resource.status.get("phase") == "Failed"
        ):
            self._pods[owner] = kept

    def pods_of(self, present: Container[Ref]) -> list[Resource]:
        return [pod for job, pod in self._pods.items() if job in present]

    async def by_events(
        self, source: ApiSource, ref: Ref, manifest: Resource | None, applied: datetime | None, now: datetime
    ) -> Judgement | None:
        """For one that was gone before it was seen to end."""
        if manifest and manifest.spec.get("ttlSecondsAfterFinished") is None:
            return None
        event = next(iter(newest_first(await source.events_by_name(ref))), None)
        if event is None or not event.last_seen or event.last_seen < (applied or now - _RECENT):
            return None
        if event.reason == "Completed":
            return Judgement(
                ref,
                event.subject_uid,
                None,
                Health(State.READY, "It ran to completion, and was removed."),
                Verdict.EFFECTIVE,
            )
        if event.reason not in _FAILURES:
            return None
        step = "Run it again without ttlSecondsAfterFinished, to keep its Pods' logs."
        cause = Diagnosis(
            "job-failed",
            f"{event.message.rstrip('.')}.",
            (ref,),
            Verdict.FAILED,
            evidence=event.message,
            next_step=step,
            since=event.last_seen,
        )
        return Judgement(
            ref,
            event.subject_uid,
            None,
            Health(State.FAILED, "It failed, and was removed."),
            Verdict.FAILED,
            cause,
        )

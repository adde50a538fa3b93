"""Restart, Scale and Undo of a workload: a preview, and then a write that holds for that preview alone."""

import asyncio
from dataclasses import dataclass
from enum import Enum, auto

from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.config.threads import in_thread
from dashboard.history import policy, queries
from dashboard.judge.model import Verdict
from dashboard.resources import rollouts
from dashboard.resources.diff.fields import FieldDiff, diff
from dashboard.resources.editable import editable
from dashboard.resources.objects import Json, Key, Resource, dig, mapping, mappings, shorten
from dashboard.resources.paths import put
from dashboard.resources.rollouts import (
    Caveat,
    Flaw,
    Operation,
    RevisionChoice,
    Scale,
    TemplateRevision,
    Undo,
)
from dashboard.services.caller import Caller
from dashboard.services.editing import predictions, writes
from dashboard.services.errors import Refusal
from dashboard.services.objects import reading

_REPLICA_SETS = Kind("apps", "v1", "replicasets", "ReplicaSet")
_CONTROLLER_REVISIONS = Kind("apps", "v1", "controllerrevisions", "ControllerRevision")
_PODS = Kind("", "v1", "pods", "Pod")
_DECIDED_EDITS = 100
_AUTOSCALERS = Kind("autoscaling", "v2", "horizontalpodautoscalers", "HorizontalPodAutoscaler")


class Outcome(Enum):
    WRITTEN = auto()
    DONE_ALREADY = auto()
    OVERTAKEN = auto()
    """The workload is no longer as the preview showed it."""


@dataclass(frozen=True)
class Preview:
    basis: str
    changes: list[FieldDiff]
    caveats: list[Caveat]
    refusal: str
    """Why the API server turned the dry run down."""
    autoscalers_unknown: bool
    predicted: predictions.Predicted | None


@dataclass(frozen=True)
class Revisions:
    readable: list[RevisionChoice]
    chosen: TemplateRevision | None
    problem: Refusal | None
    """Why no revision is chosen."""


@dataclass(frozen=True)
class Workload:
    """A workload that the caller may patch, as the API server had it a moment ago."""

    caller: Caller
    kind: Kind
    resource: Resource

    async def preview(self, operation: Operation) -> Preview:
        shown, changes, refusal, predicted = self.resource, [], "", None

        def revise(current: Resource | None) -> Json:
            nonlocal shown
            if current is None or current.uid != self.resource.uid:
                raise writes.Abandoned("It was deleted or replaced a moment ago.")
            shown = current
            return operation.apply(current)

        try:
            before, after = await writes.update(self.caller, self.kind, shown.key, revise, dry_run=True)
            changes = diff(editable(before.raw), editable(after.raw))
            predicted = await predictions.predict(self.caller, [predictions.step_of(before, after)])
        except (ApiError, writes.Abandoned) as error:
            refusal = str(error)
        caveats, unknown = operation.caveats(shown), False
        if isinstance(operation, Scale):
            autoscalers = await self._visible(_AUTOSCALERS)
            unknown = autoscalers is None
            caveats = rollouts.autoscaler_caveats(shown, autoscalers or [], operation.replicas) + caveats
        return Preview(operation.basis(shown), changes, caveats, refusal, unknown, predicted)

    async def confirm(self, operation: Operation, uid: str, basis: str) -> Outcome:
        """`uid` and `basis` are those of the preview that the person saw."""
        outcome = Outcome.OVERTAKEN

        def revise(current: Resource | None) -> Json:
            nonlocal outcome
            if current is None or current.uid != uid:
                raise writes.Abandoned("It was deleted or replaced after the preview.")
            if operation.is_done(current):
                outcome = Outcome.DONE_ALREADY
                raise writes.Abandoned("That had been done already.")
            if operation.basis(current) != basis:
                raise writes.Abandoned("It has changed since the preview.")
            return operation.apply(current)

        try:
            await writes.update(self.caller, self.kind, self.resource.key, revise, action=operation.name)
        except writes.Abandoned:
            return outcome
        return Outcome.WRITTEN

    async def revisions(self, wanted: str = "", writing: bool = False) -> Revisions:
        """Chooses by a revision's number or its object's name, and otherwise the last sound one."""
        kind = _REPLICA_SETS if self.kind.kind == "Deployment" else _CONTROLLER_REVISIONS
        kept, key = await self._kept_revisions(kind), self.resource.key
        allowed = await asyncio.gather(
            *(self.caller.rights.allows("get", kind, *each.source.key, fresh=writing) for each in kept)
        )
        choices = await self._choices(kept, with_pods=kind is _CONTROLLER_REVISIONS)
        readable = [each for each, may in zip(choices, allowed, strict=True) if may]
        if wanted:
            chosen = next((each for each in kept if wanted in (str(each.number), each.source.name)), None)
        else:
            chosen = rollouts.revision_to_return_to(choices)
        if any(each.revision is chosen for each in readable):
            return Revisions(readable, chosen, None)
        # To someone who may not read them all, a missing revision looks like a forbidden one.
        if len(readable) < len(kept):
            refusal = self.caller.refusal("get", kind, key.namespace)
            message = f"Undo takes the template from a {kind.kind}. {refusal.message}"
            problem = Refusal(refusal.status, refusal.title, message)
            if writing:
                await writes.refuse(self.caller, self.kind, Undo.name, key, message)
        elif wanted:
            problem = Refusal(
                404, "No such revision", f"The cluster keeps no revision “{shorten(wanted, 80)}”."
            )
        elif not all(each.current for each in choices):
            problem = Refusal(
                200, "No other revision took effect", "Choose one to go back to it all the same."
            )
        else:
            message = (
                "The cluster keeps no other template of it. Its revisionHistoryLimit says how many stay."
            )
            problem = Refusal(200, "There is nothing to undo", message)
        return Revisions(readable, None, problem)

    async def _choices(self, kept: list[TemplateRevision], with_pods: bool) -> list[RevisionChoice]:
        workload = self.resource
        pods = await self._visible(_PODS, labelSelector=self._selector) if with_pods else None
        own = [pod for pod in pods or [] if any(owner.get("uid") == workload.uid for owner in pod.owners)]
        decided = await in_thread(
            queries.decided_states, self.caller.cluster.name, workload.uid, _DECIDED_EDITS
        )

        def flaw(revision: TemplateRevision) -> Flaw | None:
            state = Resource(put(workload.raw, ("spec", "template"), revision.template))
            stored = policy.redacted(self.kind.name, state)
            verdicts = [verdict for each, verdict in decided if rollouts.same_template(each, stored)]
            if final := next((each for each in verdicts if each is not Verdict.SUPERSEDED), None):
                return "failed" if final is Verdict.FAILED else None
            return "unfinished" if verdicts else None

        def serves(revision: TemplateRevision) -> bool:
            if with_pods and pods is None:  # A StatefulSet names the last revision that all its Pods had.
                status = workload.status
                return status.get("currentRevision") == revision.source.name and bool(
                    status.get("readyReplicas")
                )
            return revision.serves(own)

        return [RevisionChoice(each, each.is_current(workload), serves(each), flaw(each)) for each in kept]

    @property
    def _selector(self) -> str:
        return ",".join(map("=".join, mapping(dig(self.resource.spec, "selector", "matchLabels")).items()))

    async def _kept_revisions(self, kind: Kind) -> list[TemplateRevision]:
        try:
            found = await self._list(kind, labelSelector=self._selector)
        except ApiError as error:
            if error.status != 403:
                raise
            message = f"Its own account lacks the verb “list” on {kind.name}, which Undo needs."
            raise Refusal(403, "The dashboard may not read revisions", message) from None
        return rollouts.revisions_of(self.resource, found)

    async def _visible(self, kind: Kind, **params: str) -> list[Resource] | None:
        """The objects, or None if the person or the dashboard may not list them."""
        if not await self.caller.rights.allows("list", kind, self.resource.namespace):
            return None
        try:
            return await self._list(kind, **params)
        except ApiError:
            return None

    async def _list(self, kind: Kind, **params: str) -> list[Resource]:
        found = await self.caller.cluster.kube.client.get(kind.path(self.resource.namespace), params)
        return [Resource(item) for item in mappings(found.get("items"))]


async def open_workload(
    caller: Caller, kind: str, key: Key, operation: type[Operation], writing: bool = False
) -> Workload:
    """A refusal is audited if the person is `writing`, and not if they only asked for a preview."""
    described = caller.cluster.served_watch(kind).presumed_kind
    if kind not in operation.kinds:
        message = f"{operation.name.capitalize()} is for {', '.join(operation.kinds)}."
        raise Refusal(404, f"{described.title} have no such action", message)
    await writes.admit(caller, described, "patch", key, audited=writing, action=operation.name)
    resource = await reading.fetch(caller, described, key)
    if resource.deleting:
        raise Refusal(409, f"{described.kind} {key} is being deleted", "Its controller no longer acts on it.")
    return Workload(caller, described, resource)

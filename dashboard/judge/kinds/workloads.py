"""Deployments, ReplicaSets, StatefulSets and DaemonSets. Only the Pods of the current revision count."""

from dataclasses import replace

from dashboard.judge import effects, generations
from dashboard.judge.context import RuleContext, later
from dashboard.judge.health.conditions import find, told_by
from dashboard.judge.health.counts import compare_counts
from dashboard.judge.kinds import admission, configmaps, owners, scheduling
from dashboard.judge.kinds.containers import SETTLE_SECONDS, is_probed
from dashboard.judge.kinds.pods import LINGERS
from dashboard.judge.model import (
    Blame,
    Diagnosis,
    Group,
    Judgement,
    Premise,
    RuleResult,
    Verdict,
    Weight,
    WorkloadFacts,
)
from dashboard.judge.patience import SLOW, aged
from dashboard.judge.wording import about_pods
from dashboard.resources import refs
from dashboard.resources.health import Health, State, because
from dashboard.resources.objects import Resource, dig, integer, parse_time, text
from dashboard.resources.wording import counted

_REVISION = "deployment.kubernetes.io/revision"


def _count(resource: Resource, name: str) -> int:
    return integer(resource.status.get(name)) or 0


def _compare(resource: Resource, wanted: int, asked_in: str, present: int, names: dict[str, str]) -> Health:
    state, reason = compare_counts(
        wanted, present, {word: _count(resource, name) for word, name in names.items()}
    )
    # The API server fills in zeros, which look like a finished rollout of no Pods.
    if not wanted and resource.observed_generation is None:
        return generations.behind(0, resource.generation or 1)
    return because(state, reason, asked_in, *(f"status.{name}" for name in names.values()))


def _replaces_pods(resource: Resource) -> bool:
    return bool(dig(resource.spec, "updateStrategy", "type") != "OnDelete")


def replicated_health(resource: Resource) -> Health:
    if stuck := find(resource, "ReplicaFailure", "True") or find(resource, "Progressing", "False"):
        return told_by(stuck, State.FAILED)
    wanted = integer(resource.spec.get("replicas"))
    wanted = 1 if wanted is None else wanted
    names = {"ready": "readyReplicas", "available": "availableReplicas"}
    if resource.kind in ("Deployment", "StatefulSet") and _replaces_pods(resource):
        held_back = integer(dig(resource.spec, "updateStrategy", "rollingUpdate", "partition")) or 0
        if _count(resource, "updatedReplicas") < wanted - held_back:
            names = {"updated": "updatedReplicas"}
    present, updated = _count(resource, "replicas"), _count(resource, "updatedReplicas")
    if resource.kind == "Deployment" and 0 < wanted <= updated < present:
        new = "one is" if wanted == 1 else "ones are"
        reason = f"{counted(present - updated, 'old Pod')} will go once the new {new} available."
        return because(
            State.PROGRESSING, reason, "spec.replicas", "status.replicas", "status.updatedReplicas"
        )
    return _compare(resource, wanted, "spec.replicas", present, names)


def daemon_set_health(resource: Resource) -> Health:
    wanted, field = _count(resource, "desiredNumberScheduled"), "status.desiredNumberScheduled"
    if not wanted and resource.observed_generation is not None:
        return because(State.READY, "No node needs this Pod.", field)
    names = {"updated": "updatedNumberScheduled"} if _replaces_pods(resource) else {}
    return _compare(resource, wanted, field, 0, names | {"available": "numberAvailable"})


def replica_set(context: RuleContext) -> RuleResult:
    resource, wanted = context.resource, _wanted(context)
    facts = WorkloadFacts(refs.controller(resource), _revision(resource), active=wanted > 0)
    if not wanted and not context.count("replicas"):
        result = _by_own_status(context)._replace(facts=facts)
        owner = context.read(facts.controller) if facts.controller else None
        cause = lingering(context) if owner and _recreates(owner) else None
        return RuleResult.of(cause, facts=facts) if cause else result
    result = _by_pods(
        context,
        pods_of(context),
        [],
        wanted,
        lacks_pods=context.condition("ReplicaFailure", "True") is not None,
    )
    serving = context.count("readyReplicas") if refs.POD in context.unseen else result.facts.serving
    findings = () if facts.controller else result.findings
    facts = facts._replace(serving=serving, stale=result.facts.stale, startup=result.facts.startup)
    return _under_way(context, result._replace(facts=facts, findings=findings))


def _revision(replica_set_: Resource) -> str:
    """Only its owner's own annotation counts, since an owner's other annotations are copied to it."""
    owner, annotations = refs.controller(replica_set_), replica_set_.annotations
    if owner is None or "." not in owner.group:
        return annotations.get(_REVISION, "")
    return annotations.get(f"{owner.kind.lower()}.{owner.group}/revision") or annotations.get(
        f"{owner.group}/revision", ""
    )


def deployment(context: RuleContext) -> RuleResult:
    resource, wanted = context.resource, _wanted(context)
    facts = WorkloadFacts(refs.controller(resource), active=wanted > 0)
    if resource.deleting or not generations.has_seen(context.resource):
        return RuleResult(Verdict.WAITING, facts=facts)
    owned = [group.sample for group in context.owned(refs.REPLICA_SET)]
    revision = resource.annotations.get(_REVISION)
    current = next((each for each in owned if each.facts.revision == revision), None)
    known = context.knows(refs.REPLICA_SET)
    context.unseen |= dict.fromkeys(
        current.unseen if current else () if known or context.knows(refs.POD) else [refs.POD]
    )
    if current:
        facts = facts._replace(stale=current.facts.stale, serving=current.facts.serving)
    facts = facts._replace(startup=max((each.facts.startup for each in owned), default=0))
    old = sum(each.facts.serving for each in owned if each is not current)
    findings = configmaps.findings(context, facts.stale)
    deadline = context.condition("Progressing", "False")
    blind = not current or refs.POD in current.unseen

    if resource.spec.get("paused") is True and context.count("updatedReplicas") < max(
        context.count("replicas"), min(wanted, 1)
    ):
        behind = context.count("replicas") - context.count("updatedReplicas")
        summary = f"The rollout is paused, so {_still_run(behind) if behind else 'no Pod is created'}."
        command = context.kubectl("rollout", "resume", f"deployment/{context.ref.name}")
        result = RuleResult.of(
            _held(context, "paused", summary, "spec.paused is true.", "Resume the rollout.", command)
        )
    elif in_the_way := _in_the_way(context, owned):
        result = RuleResult.of(_past(in_the_way) if deadline else in_the_way)
    elif current and current.cause:
        is_new = context.count("replicas") > context.count("updatedReplicas")
        cause = current.cause.via(context.ref, **_told(current.cause, is_new, old, facts.serving))
        result = RuleResult.of(_past(cause) if deadline else cause)
        kept = (stale for each in owned if each is not current for stale in each.facts.stale)
        findings += configmaps.untried(context, cause, kept)
    elif (
        not current
        and context.condition("ReplicaFailure", "True")
        and (refusal := admission.refusal(context))
    ):
        result = RuleResult.of(refusal)
    elif current and current.verdict is Verdict.WAITING and not deadline:
        result = RuleResult(Verdict.WAITING)
    elif wanted and not deadline and ((known and not current) or (blind and not _has_settled(context))):
        result = _by_own_status(context, Verdict.WAITING)
    else:
        result = _by_own_status(context)
    return _under_way(context, result._replace(facts=facts, findings=findings))


def _past(cause: Diagnosis) -> Diagnosis:
    """The cause of a rollout whose deadline has passed."""
    return replace(cause, verdict=Verdict.HELD if cause.blame is Blame.SURROUNDINGS else Verdict.FAILED)


def stateful_set(context: RuleContext) -> RuleResult:
    wanted, revision = _wanted(context), text(context.resource.status.get("updateRevision"))
    if context.resource.deleting or not generations.has_seen(context.resource):
        return RuleResult(
            Verdict.WAITING, facts=WorkloadFacts(refs.controller(context.resource), active=wanted > 0)
        )
    current, old = _split(pods_of(context), revision)
    partition = integer(dig(context.resource.spec, "updateStrategy", "rollingUpdate", "partition")) or 0
    to_update = max(0, wanted - partition)
    result = _by_pods(context, current, old, to_update, lacks_pods=context.count("replicas") < wanted)
    behind = context.count("replicas") - context.count("updatedReplicas")
    blocking = worst([group for group in old if group.sample.verdict is Verdict.FAILED])
    if (
        not result.cause
        and blocking
        and (context.count("updatedReplicas") < to_update or context.own.state is not State.READY)
    ):
        pod = blocking.path[0].name
        summary = f"{about_pods(blocking, 'old')} The rollout waits for it to be ready."
        step, command = (
            f"Delete the Pod {pod}, so that the new template replaces it.",
            context.kubectl("delete", "pod", pod),
        )
        if context.resource.spec.get("podManagementPolicy") != "Parallel":
            result = result._replace(
                verdict=Verdict.HELD,
                cause=blocking.via(
                    context.ref,
                    summary=summary,
                    verdict=Verdict.HELD,
                    next_step=step,
                    command=command,
                    predicate="",
                ),
            )
    return _under_way(context, _behind_lingering(context, _on_delete(context, result, behind, old, wanted)))


def daemon_set(context: RuleContext) -> RuleResult:
    wanted, updated = context.count("desiredNumberScheduled"), context.count("updatedNumberScheduled")
    if context.resource.deleting or not generations.has_seen(context.resource):
        is_active = wanted > 0 or context.resource.observed_generation is None
        return RuleResult(
            Verdict.WAITING, facts=WorkloadFacts(refs.controller(context.resource), active=is_active)
        )
    # After a rollback, Pods that were never replaced are current again, under their earlier number.
    revision = (
        ""
        if updated >= wanted
        else context.resource.annotations.get("deprecated.daemonset.template.generation", "")
    )
    current, old = _split(pods_of(context), revision)
    result = _by_pods(
        context,
        current,
        old,
        wanted,
        lacks_pods=min(updated, context.count("currentNumberScheduled")) < wanted,
    )
    if not wanted and result.verdict is Verdict.EFFECTIVE:
        return scheduling.on_no_node(context)._replace(facts=result.facts)
    result = _on_delete(context, result, context.count("currentNumberScheduled") - updated, old, wanted)
    return _under_way(context, _behind_lingering(context, result))


def pods_of(context: RuleContext) -> list[Group]:
    found = context.owned(refs.POD)
    context.knows(refs.POD)
    return found


def worst(pods: list[Group]) -> Diagnosis | None:
    """The gravest cause among them, and of those the commonest, with the number of Pods that have it."""
    causes = [(group.sample.cause, group.size) for group in pods if group.sample.cause]
    if not causes:
        return None
    cause, _ = min(causes, key=lambda each: (each[0].verdict.rank, -each[1], each[0].path))
    return replace(cause, count=sum(size for other, size in causes if other.code == cause.code))


def _by_pods(
    context: RuleContext, current: list[Group], old: list[Group], wanted: int, lacks_pods: bool
) -> RuleResult:
    active = [group for group in current if group.sample.facts.active]
    serving, old_serving = (
        sum(group.sample.facts.serving * group.size for group in each) for each in (active, old)
    )
    settled = sum(group.size for group in active if group.sample.verdict is Verdict.EFFECTIVE)
    stale = configmaps.merged((each, group.size) for group in active for each in group.sample.facts.stale)
    facts = WorkloadFacts(refs.controller(context.resource), active=wanted > 0, serving=serving, stale=stale)
    facts = facts._replace(startup=max((group.sample.facts.startup for group in (*active, *old)), default=0))
    # Under a partition no Pod may be left to update, and those that there are still have to work.
    cause = worst(active) if _wanted(context) else None
    if cause is None and wanted:
        cause = _still_ignored(context, active) or _ended(context, current, wanted, settled)
    elif cause and cause.code == scheduling.IGNORED:
        cause = aged(context, cause, cause.since, SLOW)
    if cause:
        result = RuleResult.of(cause.via(context.ref, **_told(cause, bool(old), old_serving, serving)))
    elif lacks_pods and (refusal := admission.refusal(context)):
        result = RuleResult.of(refusal)
    elif settled < min(wanted, sum(group.size for group in active) if refs.POD in context.unseen else wanted):
        result = RuleResult(Verdict.WAITING)
    else:
        result = _by_own_status(context)
    kept = (each for group in old for each in group.sample.facts.stale)
    findings = configmaps.findings(context, stale) + configmaps.untried(context, cause, kept)
    return result._replace(facts=facts, findings=findings)


def _still_ignored(context: RuleContext, active: list[Group]) -> Diagnosis | None:
    """A Pod on a node that does not exist is collected within a minute, and its successor fares no better."""
    before = context.previous
    cause = before.cause if before else None
    if cause is None or cause.code != scheduling.IGNORED or not cause.since:
        return None
    unclaimed = [group for group in active if group.sample.facts.unclaimed]
    if (active and not unclaimed) or cause.since < (context.changed or cause.since):
        return None
    path, count = tuple(group.sample.ref for group in unclaimed[:1]), sum(group.size for group in unclaimed)
    return aged(context, replace(cause, path=path, count=count or 1), cause.since, SLOW)


def _ended(context: RuleContext, pods: list[Group], wanted: int, settled: int) -> Diagnosis | None:
    """A Pod that ended is replaced, and a node may take all at once. A failure is when replacements end."""
    cause = worst([group for group in pods if group.sample.facts.recent])
    # Replacements that keep ending are ready in between.
    if cause is None or (settled >= wanted and cause.count <= 2 * wanted):
        return None
    return aged(context, cause) if cause.count > wanted else replace(cause, verdict=Verdict.WAITING)


def _by_own_status(context: RuleContext, if_ready: Verdict = Verdict.EFFECTIVE) -> RuleResult:
    if context.own.state in (State.READY, State.SUSPENDED):
        return RuleResult(if_ready)
    return owners.by_own_status(context) if context.own.state is State.FAILED else RuleResult(Verdict.WAITING)


def _under_way(context: RuleContext, result: RuleResult) -> RuleResult:
    return result._replace(pending=(context.ref,)) if result.verdict is Verdict.WAITING else result


def _behind_lingering(context: RuleContext, result: RuleResult) -> RuleResult:
    """Its successor needs the name or the node of a Pod that does not go."""
    if result.cause or result.verdict is not Verdict.WAITING:
        return result
    return result._replace(cause=lingering(context))


def _in_the_way(context: RuleContext, replica_sets: list[Judgement]) -> Diagnosis | None:
    """Under Recreate, no new Pod is made until the last old one has gone."""
    if not _recreates(context.resource) or context.count("updatedReplicas") or not _wanted(context):
        return None
    cause = next((each.cause for each in replica_sets if each.cause and each.cause.code == LINGERS), None)
    return cause and cause.via(context.ref, summary=f"{cause.summary} The strategy Recreate waits for that.")


def _recreates(deployment: Resource) -> bool:
    return bool(dig(deployment.spec, "strategy", "type") == "Recreate")


def lingering(context: RuleContext) -> Diagnosis | None:
    cause = worst([group for group in pods_of(context) if lingers(group)])
    return cause and cause.via(context.ref, summary=about_pods(cause, "old"))


def lingers(pods: Group) -> bool:
    return pods.sample.cause is not None and pods.sample.cause.code == LINGERS


def _on_delete(
    context: RuleContext, result: RuleResult, behind: int, old: list[Group], wanted: int
) -> RuleResult:
    """Pods that nothing will replace also keep an old configuration, as those below a partition do."""
    result = result._replace(facts=result.facts._replace(active=wanted > 0))
    on_delete = dig(context.resource.spec, "updateStrategy", "type") == "OnDelete"
    if on_delete or context.own.state is State.READY:
        kept = ((each, group.size) for group in old for each in group.sample.facts.stale)
        stale = configmaps.merged([*((each, 1) for each in result.facts.stale), *kept])
        result = result._replace(
            facts=result.facts._replace(stale=stale), findings=configmaps.findings(context, stale)
        )
    if result.cause or behind <= 0 or not on_delete:
        return result
    summary = f"The update strategy is OnDelete, so {_still_run(behind)}."
    step = "Delete those Pods one by one, or change the strategy to RollingUpdate."
    cause = _held(context, "on-delete", summary, "spec.updateStrategy.type is OnDelete.", step)
    return result._replace(verdict=Verdict.HELD, cause=cause)


def _held(
    context: RuleContext, code: str, summary: str, evidence: str, step: str, command: str = ""
) -> Diagnosis:
    return context.cause(
        code,
        summary,
        evidence,
        verdict=Verdict.HELD,
        next_step=step,
        command=command,
        since=context.changed,
        also=[Premise(None, effects.SPEC, Weight.INDIRECT)],
    )


def _still_run(pods: int) -> str:
    return f"{counted(pods, 'Pod')} still run{'s' * (pods == 1)} an earlier template"


def _told(cause: Diagnosis, is_new: bool, old_serving: int, serving: int) -> dict[str, str]:
    """The cause, and what still serves."""
    still = old_serving or serving
    rest = f"{counted(still, 'old Pod' if old_serving else 'other Pod')} still serve{'s' * (still == 1)}."
    said = about_pods(cause, "new" if is_new else "", among_others=serving > 0)
    rest = rest if still else "No Pod serves."
    return {"summary": f"{said} {rest}", "serving": rest}


def _split(pods: list[Group], revision: str) -> tuple[list[Group], list[Group]]:
    current = [group for group in pods if not revision or group.sample.facts.revision == revision]
    return current, [group for group in pods if group not in current and group.sample.facts.active]


def _wanted(context: RuleContext) -> int:
    wanted = integer(context.resource.spec.get("replicas"))
    return 1 if wanted is None else wanted


def _has_settled(context: RuleContext) -> bool:
    """Where the Pods cannot be seen, the time at which the rollout ended stands in for their start."""
    if is_probed(context.resource):
        return True
    times = [
        parse_time(each.get("lastUpdateTime")) for each in refs.at(context.resource.status, "conditions.*")
    ]
    ended = max(filter(None, times), default=None)
    return ended is None or context.has_passed(later(ended, SETTLE_SECONDS))

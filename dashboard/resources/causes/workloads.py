"""Deployments, ReplicaSets, StatefulSets and DaemonSets. Only the Pods of the current revision count."""

from dataclasses import replace

from dashboard.resources import links
from dashboard.resources.causes import admission, configuration, general, scheduling
from dashboard.resources.causes.case import Case, later
from dashboard.resources.causes.containers import SETTLE_SECONDS, is_probed
from dashboard.resources.causes.model import Cause, Group, Note, Ruling, Summary, Traits, Verdict
from dashboard.resources.causes.pods import LINGERS
from dashboard.resources.causes.wording import about_pods, counted
from dashboard.resources.findings import Finding, Severity
from dashboard.resources.findings.finding import enumeration
from dashboard.resources.health import State
from dashboard.resources.objects import Resource, dig, integer, mapping, parse_time, text

_REVISION = "deployment.kubernetes.io/revision"


def replica_set(case: Case) -> Ruling:
    resource, wanted = case.resource, _wanted(case)
    traits = Traits(links.controller(resource), _revision(resource), active=wanted > 0)
    if not wanted and not case.count("replicas"):
        ruling = _by_own_status(case)._replace(traits=traits)
        owner = case.read(traits.controller) if traits.controller else None
        cause = lingering(case) if owner and _recreates(owner) else None
        return Ruling.of(cause, traits=traits) if cause else ruling
    ruling = _by_pods(
        case, pods_of(case), [], wanted, lacks_pods=case.condition("ReplicaFailure", "True") is not None
    )
    serving = case.count("readyReplicas") if links.POD in case.unseen else ruling.traits.serving
    notes = () if traits.controller else ruling.notes
    return ruling._replace(traits=traits._replace(serving=serving, stale=ruling.traits.stale), notes=notes)


def _revision(replica_set_: Resource) -> str:
    """Only its owner's own annotation counts, since an owner's other annotations are copied to it."""
    owner, annotations = links.controller(replica_set_), replica_set_.annotations
    if owner is None or "." not in owner.group:
        return annotations.get(_REVISION, "")
    return annotations.get(f"{owner.kind.lower()}.{owner.group}/revision") or annotations.get(
        f"{owner.group}/revision", ""
    )


def deployment(case: Case) -> Ruling:
    resource, wanted = case.resource, _wanted(case)
    traits = Traits(links.controller(resource), active=wanted > 0)
    if resource.deleting or case.lags:
        return Ruling(Verdict.WAITING, traits=traits)
    owned = [
        group.sample for group in case.around.owned(resource) if group.sample.ref.type == links.REPLICA_SET
    ]
    revision = resource.annotations.get(_REVISION)
    current = next((each for each in owned if each.traits.revision == revision), None)
    known = case.knows(links.REPLICA_SET)
    case.unseen |= dict.fromkeys(
        current.unseen if current else () if known or case.knows(links.POD) else [links.POD]
    )
    if current:
        traits = traits._replace(stale=current.traits.stale, serving=current.traits.serving)
    old = sum(each.traits.serving for each in owned if each is not current)
    notes = configuration.notes(case, traits.stale)
    deadline = case.condition("Progressing", "False")
    blind = not current or links.POD in current.unseen

    if resource.spec.get("paused") is True and case.count("updatedReplicas") < max(
        case.count("replicas"), min(wanted, 1)
    ):
        behind = case.count("replicas") - case.count("updatedReplicas")
        summary = f"The rollout is paused, so {_still_run(behind) if behind else 'no Pod is created'}."
        command = case.kubectl("rollout", "resume", f"deployment/{case.ref.name}")
        ruling = Ruling.of(
            _held(case, "paused", summary, "spec.paused is true.", "Resume the rollout.", command)
        )
    elif in_the_way := _in_the_way(case, owned):
        ruling = Ruling.of(replace(in_the_way, verdict=Verdict.FAILED) if deadline else in_the_way)
    elif current and current.cause:
        is_new = case.count("replicas") > case.count("updatedReplicas")
        cause = current.cause.via(case.ref, **_told(current.cause, is_new, old, traits.serving))
        ruling = Ruling.of(replace(cause, verdict=Verdict.FAILED) if deadline else cause)
    elif not current and case.condition("ReplicaFailure", "True") and (refusal := admission.refusal(case)):
        ruling = Ruling.of(refusal)
    elif current and current.verdict is Verdict.WAITING and not deadline:
        ruling = Ruling(Verdict.WAITING)
    elif wanted and not deadline and ((known and not current) or (blind and not _has_settled(case))):
        ruling = _by_own_status(case, Verdict.WAITING)
    else:
        ruling = _by_own_status(case)
    return _under_way(case, ruling._replace(traits=traits, notes=notes))


def stateful_set(case: Case) -> Ruling:
    wanted, revision = _wanted(case), text(case.resource.status.get("updateRevision"))
    if case.resource.deleting or case.lags:
        return Ruling(Verdict.WAITING, traits=Traits(links.controller(case.resource), active=wanted > 0))
    current, old = _split(pods_of(case), revision)
    partition = integer(dig(case.resource.spec, "updateStrategy", "rollingUpdate", "partition")) or 0
    to_update = max(0, wanted - partition)
    ruling = _by_pods(case, current, old, to_update, lacks_pods=case.count("replicas") < wanted)
    behind = case.count("replicas") - case.count("updatedReplicas")
    blocking = worst([group for group in old if group.sample.verdict is Verdict.FAILED])
    if (
        not ruling.cause
        and blocking
        and (case.count("updatedReplicas") < to_update or case.own.state is not State.READY)
    ):
        pod = blocking.path[0].name
        summary = f"{about_pods(blocking, 'old')} The rollout waits for it to be ready."
        step, command = (
            f"Delete the Pod {pod}, so that the new template replaces it.",
            case.kubectl("delete", "pod", pod),
        )
        if case.resource.spec.get("podManagementPolicy") != "Parallel":
            ruling = ruling._replace(
                verdict=Verdict.HELD,
                cause=blocking.via(
                    case.ref,
                    summary=summary,
                    verdict=Verdict.HELD,
                    next_step=step,
                    command=command,
                    predicate="",
                ),
            )
    return _under_way(case, _behind_lingering(case, _on_delete(case, ruling, behind, old, wanted)))


def daemon_set(case: Case) -> Ruling:
    wanted, updated = case.count("desiredNumberScheduled"), case.count("updatedNumberScheduled")
    if case.resource.deleting or case.lags:
        return Ruling(Verdict.WAITING, traits=Traits(links.controller(case.resource)))
    # After a rollback, Pods that were never replaced are current again, under their earlier number.
    revision = (
        ""
        if updated >= wanted
        else case.resource.annotations.get("deprecated.daemonset.template.generation", "")
    )
    current, old = _split(pods_of(case), revision)
    ruling = _by_pods(
        case, current, old, wanted, lacks_pods=min(updated, case.count("currentNumberScheduled")) < wanted
    )
    if not wanted and ruling.verdict is Verdict.EFFECTIVE:
        return Ruling(Verdict.UNVERIFIED, traits=ruling.traits, notes=(_on_no_node(case),))
    ruling = _on_delete(case, ruling, case.count("currentNumberScheduled") - updated, old, wanted)
    return _under_way(case, _behind_lingering(case, ruling))


def _on_no_node(case: Case) -> Note:
    """One for nodes that come and go looks the same as one with a mistyped selector."""
    labels = mapping(dig(links.template(case.resource), "spec", "nodeSelector"))
    spelt = enumeration(f"{key}={text(value)}" for key, value in labels.items())
    finding = Finding(
        "on-no-node",
        Severity.NOTE,
        "It runs on no node",
        f"No node that it could use matches {f'the node selector {spelt}' if labels else 'its template'}.",
        "A DaemonSet has Pods only on the nodes that fit its node selector, affinity and tolerations.",
        "If it should run somewhere, correct those or label a node.",
        "kubectl get nodes --show-labels",
    )
    return Note(finding, ())


def pods_of(case: Case) -> list[Group]:
    found = [group for group in case.around.owned(case.resource) if group.sample.ref.type == links.POD]
    case.knows(links.POD)
    return found


def worst(pods: list[Group]) -> Cause | None:
    """The gravest cause among them, and of those the commonest, with the number of Pods that have it."""
    causes = [(group.sample.cause, group.size) for group in pods if group.sample.cause]
    if not causes:
        return None
    cause, _ = min(causes, key=lambda each: (each[0].verdict.rank, -each[1], each[0].path))
    return replace(cause, count=sum(size for other, size in causes if other.code == cause.code))


def _by_pods(case: Case, current: list[Group], old: list[Group], wanted: int, lacks_pods: bool) -> Ruling:
    active = [group for group in current if group.sample.traits.active]
    serving, old_serving = (
        sum(group.sample.traits.serving * group.size for group in each) for each in (active, old)
    )
    settled = sum(group.size for group in active if group.sample.verdict is Verdict.EFFECTIVE)
    stale = configuration.merged((each, group.size) for group in active for each in group.sample.traits.stale)
    traits = Traits(links.controller(case.resource), active=wanted > 0, serving=serving, stale=stale)
    # Under a partition no Pod may be left to update, and those that there are still have to work.
    cause = worst(active) if _wanted(case) else None
    if cause is None and wanted:
        cause = _still_ignored(case, active) or _ended(case, current, wanted, settled)
    elif cause and cause.code == scheduling.IGNORED:
        cause = case.aged(cause, cause.since, scheduling.SLOW)
    if cause:
        ruling = Ruling.of(cause.via(case.ref, **_told(cause, bool(old), old_serving, serving)))
    elif lacks_pods and (refusal := admission.refusal(case)):
        ruling = Ruling.of(refusal)
    elif settled < min(wanted, sum(group.size for group in active) if links.POD in case.unseen else wanted):
        ruling = Ruling(Verdict.WAITING)
    else:
        ruling = _by_own_status(case)
    return ruling._replace(traits=traits, notes=configuration.notes(case, stale))


def _still_ignored(case: Case, active: list[Group]) -> Cause | None:
    """A Pod on a node that does not exist is collected within a minute, and its successor fares no better."""
    before = case.around.previous(case.resource)
    cause = before.cause if before else None
    if cause is None or cause.code != scheduling.IGNORED or not cause.since:
        return None
    unheeded = [group for group in active if group.sample.traits.unheeded]
    if (active and not unheeded) or cause.since < (case.changed or cause.since):
        return None
    path, count = tuple(group.sample.ref for group in unheeded[:1]), sum(group.size for group in unheeded)
    return case.aged(replace(cause, path=path, count=count or 1), cause.since, scheduling.SLOW)


def _ended(case: Case, pods: list[Group], wanted: int, settled: int) -> Cause | None:
    """A Pod that ended is replaced, and a node may take all at once. A failure is when replacements end."""
    cause = worst([group for group in pods if group.sample.traits.recent])
    # Replacements that keep ending are ready in between.
    if cause is None or (settled >= wanted and cause.count <= 2 * wanted):
        return None
    return case.aged(cause) if cause.count > wanted else replace(cause, verdict=Verdict.WAITING)


def _by_own_status(case: Case, if_ready: Verdict = Verdict.EFFECTIVE) -> Ruling:
    if case.own.state in (State.READY, State.SUSPENDED):
        return Ruling(if_ready)
    return general.by_own_status(case) if case.own.state is State.FAILED else Ruling(Verdict.WAITING)


def _under_way(case: Case, ruling: Ruling) -> Ruling:
    return ruling._replace(pending=(case.ref,)) if ruling.verdict is Verdict.WAITING else ruling


def _behind_lingering(case: Case, ruling: Ruling) -> Ruling:
    """Its successor needs the name or the node of a Pod that does not go."""
    if ruling.cause or ruling.verdict is not Verdict.WAITING:
        return ruling
    return ruling._replace(cause=lingering(case))


def _in_the_way(case: Case, replica_sets: list[Summary]) -> Cause | None:
    """Under Recreate, no new Pod is made until the last old one has gone."""
    if not _recreates(case.resource) or case.count("updatedReplicas") or not _wanted(case):
        return None
    cause = next((each.cause for each in replica_sets if each.cause and each.cause.code == LINGERS), None)
    return cause and cause.via(case.ref, summary=f"{cause.summary} The strategy Recreate waits for that.")


def _recreates(deployment: Resource) -> bool:
    return bool(dig(deployment.spec, "strategy", "type") == "Recreate")


def lingering(case: Case) -> Cause | None:
    cause = worst([group for group in pods_of(case) if lingers(group)])
    return cause and cause.via(case.ref, summary=about_pods(cause, "old"))


def lingers(pods: Group) -> bool:
    return pods.sample.cause is not None and pods.sample.cause.code == LINGERS


def _on_delete(case: Case, ruling: Ruling, behind: int, old: list[Group], wanted: int) -> Ruling:
    """Pods that nothing will replace also keep an old configuration, as those below a partition do."""
    ruling = ruling._replace(traits=ruling.traits._replace(active=wanted > 0))
    on_delete = dig(case.resource.spec, "updateStrategy", "type") == "OnDelete"
    if on_delete or case.own.state is State.READY:
        kept = ((each, group.size) for group in old for each in group.sample.traits.stale)
        stale = configuration.merged([*((each, 1) for each in ruling.traits.stale), *kept])
        ruling = ruling._replace(
            traits=ruling.traits._replace(stale=stale), notes=configuration.notes(case, stale)
        )
    if ruling.cause or behind <= 0 or not on_delete:
        return ruling
    summary = f"The update strategy is OnDelete, so {_still_run(behind)}."
    step = "Delete those Pods one by one, or change the strategy to RollingUpdate."
    cause = _held(case, "on-delete", summary, "spec.updateStrategy.type is OnDelete.", step)
    return ruling._replace(verdict=Verdict.HELD, cause=cause)


def _held(case: Case, code: str, summary: str, evidence: str, step: str, command: str = "") -> Cause:
    return case.cause(
        code, summary, evidence, verdict=Verdict.HELD, next_step=step, command=command, since=case.changed
    )


def _still_run(pods: int) -> str:
    return f"{counted(pods, 'Pod')} still run{'s' * (pods == 1)} an earlier template"


def _told(cause: Cause, is_new: bool, old_serving: int, serving: int) -> dict[str, str]:
    """The cause, and what still serves."""
    still = old_serving or serving
    rest = f"{counted(still, 'old Pod' if old_serving else 'other Pod')} still serve{'s' * (still == 1)}."
    said = about_pods(cause, "new" if is_new else "", among_others=serving > 0)
    rest = rest if still else "No Pod serves."
    return {"summary": f"{said} {rest}", "serving": rest}


def _split(pods: list[Group], revision: str) -> tuple[list[Group], list[Group]]:
    current = [group for group in pods if not revision or group.sample.traits.revision == revision]
    return current, [group for group in pods if group not in current and group.sample.traits.active]


def _wanted(case: Case) -> int:
    wanted = integer(case.resource.spec.get("replicas"))
    return 1 if wanted is None else wanted


def _has_settled(case: Case) -> bool:
    """Where the Pods cannot be seen, the time at which the rollout ended stands in for their start."""
    if is_probed(case.resource):
        return True
    times = [
        parse_time(each.get("lastUpdateTime")) for each in links.at(case.resource.status, "conditions.*")
    ]
    ended = max(filter(None, times), default=None)
    return ended is None or case.has_passed(later(ended, SETTLE_SECONDS))

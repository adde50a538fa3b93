"""ConfigMaps and Secrets, which may be stored but not in use, and what else a Pod needs to start."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

from dashboard.judge import effects
from dashboard.judge.configdata import difference, joined
from dashboard.judge.containers import Container
from dashboard.judge.context import RuleContext, later
from dashboard.judge.model import Diagnosis, Judgement, Premise, RuleResult, Severity, Stale, Verdict, Weight
from dashboard.judge.patience import aged, unless_mending
from dashboard.resources import refs
from dashboard.resources.health import State
from dashboard.resources.objects import format_time
from dashboard.resources.refs import POD, Ref
from dashboard.resources.wording import counted, enumeration

STALE = "stale-configuration"
_RESTARTABLE = (refs.DEPLOYMENT, refs.STATEFUL_SET, refs.DAEMON_SET)
_LONG_AGO = datetime.min.replace(tzinfo=UTC)
WHY = "A container reads env, envFrom and subPath mounts only when it starts."


def reads_at_start(
    context: RuleContext, containers: list[Container]
) -> dict[tuple[Ref, datetime], set[str] | None]:
    """By what a Pod's containers read and when, the keys. None stands for all."""
    starts = {each.name: each.state.started for each in containers if each.running or each.role == "init"}
    reads: dict[tuple[Ref, datetime], set[str] | None] = {}
    for use in context.uses:
        if (
            use.target.type in refs.WITH_KEYS
            and (started := starts.get(use.read_by))
            and use.target not in context.implicit
        ):
            keys = reads.setdefault((use.target, started), set())
            reads[use.target, started] = None if use.key is None or keys is None else keys | {use.key}
    return reads


def since_start(
    context: RuleContext, containers: list[Container]
) -> tuple[frozenset[Ref], tuple[Stale, ...]]:
    """What a Pod's containers read when they started, and what has changed or gone since."""
    if context.resource.spec.get("restartPolicy", "Always") != "Always":
        return frozenset(), ()  # it runs to an end, and the next run reads afresh
    reads = reads_at_start(context, containers)
    stale: dict[Ref, Stale] = {}
    required = needs(context)
    for (ref, started), keys in reads.items():
        context.asked_others = True
        versions = context.source.versions(ref) if ref.type == refs.SECRET else context.versions(ref)
        if found := versions and difference(ref, versions, keys, started, required.get(ref, ())):
            stale[ref] = joined([found, stale.get(ref, found)])
    began = max(filter(None, (each.started for each in containers)), default=None)
    for ref, needed in required.items() if began else ():
        if began and (lost := _lost(context, ref, needed)) is not None:
            # An object that is gone has no time of its own, and Pods with equal facts make one group.
            changed = _last_write(context, ref, began) if lost else _LONG_AGO
            stale[ref] = Stale(ref, lost, changed, certain=True, lost=True)
    return frozenset(ref for ref, _ in reads), tuple(stale.values())


def _last_write(context: RuleContext, ref: Ref, began: datetime) -> datetime:
    latest = (context.versions(ref) or [])[-1]
    return latest.since or max([began, *(each.time for each in latest.writes)])


def merged(stale: Iterable[tuple[Stale, int]]) -> tuple[Stale, ...]:
    """One for each target, from those of groups of Pods."""
    by_target: dict[Ref, list[Stale]] = {}
    for each, size in stale:
        by_target.setdefault(each.target, []).append(each._replace(pods=each.pods * size))
    found = ((joined(group), group) for group in by_target.values())
    return tuple(
        one._replace(pods=sum(each.pods for each in group if each.standing == one.standing))
        for one, group in found
    )


def findings(context: RuleContext, stale: tuple[Stale, ...]) -> tuple[Diagnosis, ...]:
    """The findings of a workload, or of a Pod that has none."""
    return tuple(
        _charged(context, each, _finding(context, each, Counter({context.ref: each.pods}))) for each in stale
    )


def untried(context: RuleContext, cause: Diagnosis | None, kept: Iterable[Stale]) -> tuple[Diagnosis, ...]:
    """`kept` is what the old Pods have not read. If new ones fail, that is as suspect as their template."""
    rests_on = {each.ref for each in cause.premises if each.weight is Weight.LAST_RESORT} if cause else set()
    return tuple(
        Diagnosis.finding(
            "untried-configuration",
            Severity.WARNING,
            "The failing Pods are the first to read a changed configuration",
            f"{enumeration(keys)} in {target} changed after the old Pods started.",
            "Either that change or the new template may be at fault.",
            f"If the new template is sound, take back the change to {target}.",
            quotes=(target,),
        )
        for target, keys, *_ in merged((each, 1) for each in kept if each.certain and not each.lost)
        if target in rests_on
    )


def missing(context: RuleContext) -> Diagnosis | None:
    """For a template that has no Pods to tell: what they would lack."""
    for ref, keys in needs(context).items():
        if (lost := _lost(context, ref, keys)) is not None:
            key = next(iter(lost), None)
            what = f"the key {key} in {ref}" if key else f"the {ref}, which does not exist"
            step, premises = "Create it, or correct the reference.", effects.absence(ref, key)
            cause = context.cause(
                "missing-reference",
                f"Its Pods would lack {what}.",
                f"Its template names {ref}.",
                next_step=step,
                quotes=[ref],
                premises=premises,
            )
            cause = unless_mending(context, aged(context, cause))
            # What was deleted under it has broken no run yet.
            is_held = cause.verdict is Verdict.FAILED and ref in context.graph.deleted
            return replace(cause, verdict=Verdict.HELD) if is_held else cause
    return None


def needs(context: RuleContext) -> dict[Ref, set[str]]:
    """What a Pod cannot start without, each with the keys that it must have."""
    found: dict[Ref, set[str]] = {}
    for use in context.uses:
        if not use.optional and use.target not in context.implicit:
            found.setdefault(use.target, set()).update(filter(None, [use.key]))
    return found


def _lost(context: RuleContext, ref: Ref, keys: set[str]) -> tuple[str, ...] | None:
    """The keys that are gone, or none if the whole object is. None if nothing is known to be gone."""
    context.asked_others = True
    if ref.type in refs.WITH_KEYS and (versions := context.source.versions(ref)):
        return tuple(sorted(keys - versions[-1].digests.keys())) or None
    if (found := context.read(ref)) is not None:
        return () if found.deleting else None
    return () if context.source.knows(ref.type, ref.namespace) else None


def _charged(context: RuleContext, stale: Stale, finding: Diagnosis) -> Diagnosis:
    """What is gone has no judgement of its own, so this finding counts against its deletion."""
    if not stale.lost or stale.keys:
        return finding
    premises, deleted = effects.absence(stale.target)[:1], context.graph.deleted.get(stale.target)
    known = (
        each.since
        for each in (context.previous.findings if context.previous else ())
        if each.premises == premises
    )
    since = next(known, deleted.time if deleted else context.now if context.previous else None)
    # It may be on its way to being replaced.
    has_lasted = since is None or context.has_passed(since + context.settings.grace)
    return replace(
        finding, premises=premises, since=since, verdict=Verdict.HELD if has_lasted else Verdict.WAITING
    )


def _premises(stale: Stale) -> tuple[Premise, ...]:
    # A write that may have put the values back is not at fault.
    until = later(stale.changed, -0.001) if stale.behind_since else None
    done = effects.CREATED, *map(effects.written, stale.keys)
    return tuple(Premise(stale.target, each, until=until) for each in done)


def config_map(context: RuleContext) -> RuleResult:
    pods = [group for group in context.dependents() if group.sample.ref.type == POD]
    known = context.knows(POD)
    behind = [
        (each, group) for group in pods for each in group.sample.facts.stale if each.target == context.ref
    ]
    if not behind:
        is_read = any(context.ref in group.sample.facts.reads for group in pods)
        return RuleResult(Verdict.EFFECTIVE if is_read and known else Verdict.UNVERIFIED)
    (stale,) = merged((each, group.size) for each, group in behind)
    waiting: Counter[Ref] = Counter()
    rolling: list[Judgement] = []
    for each, (pod, size, _) in behind:
        ref, workload = _workload_of(context, pod)
        if workload and _is_replacing(workload, context.ref):
            rolling.append(workload)
        elif each.standing == stale.standing:
            waiting[ref] += size
    if not waiting:
        return _follow(context, rolling)
    if not stale.certain:
        return RuleResult(Verdict.UNVERIFIED, findings=(_finding(context, stale, waiting),))
    finding = _finding(context, stale, waiting)
    # A reloader may be about to restart them.
    has_lasted = context.has_passed(later(stale.changed, context.settings.grace.total_seconds()))
    verdict = Verdict.HELD if has_lasted else Verdict.WAITING
    them = "it" if len(waiting) == 1 else "them"
    summary = finding.evidence if stale.lost else f"{_still_have(stale, waiting)} Restart {them}."
    told = {
        "next_step": finding.next_step,
        "command": finding.command,
        "quotes": finding.quotes,
        "is_named": True,
        "since": stale.changed,
        "premises": _premises(stale),
    }
    evidence = finding.explanation if stale.lost else f"{_changed(stale)} {WHY}"
    return RuleResult.of(context.cause(STALE, summary, evidence, None, verdict=verdict, **told))


def _follow(context: RuleContext, rolling: list[Judgement]) -> RuleResult:
    """The Pods with the old data are being replaced, so the change stands or falls with that."""
    causes = [each.cause for each in rolling if each.cause and context.ref not in each.cause.path]
    if cause := min(causes, key=lambda each: each.verdict.rank, default=None):
        return RuleResult.of(cause.under(context.ref))
    return RuleResult(Verdict.WAITING, pending=(context.ref, *(each.ref for each in rolling[:1])))


def _is_replacing(workload: Judgement, config_map: Ref) -> bool:
    current_pods_are_behind = any(each.target == config_map for each in workload.facts.stale)
    return not current_pods_are_behind and workload.health.state is not State.SUSPENDED


def _workload_of(context: RuleContext, pod: Judgement) -> tuple[Ref, Judgement | None]:
    if (owner := pod.facts.controller) is None:
        return pod.ref, None
    judged = context.judgement(owner)
    if owner.type == refs.REPLICA_SET and judged and judged.facts.controller:
        owner = judged.facts.controller
        judged = context.judgement(owner)
        return owner, judged
    return owner, judged if owner.type in refs.LONG_RUNNING else None


def restart(context: RuleContext, holders: Counter[Ref]) -> tuple[str, str]:
    """The next step and the command that make their Pods read their configuration again."""
    first = min(holders)
    command, step = "", "Delete the Pods, so that new ones take their place."
    if first.type in _RESTARTABLE:
        names = [f"{ref.kind.lower()}/{ref.name}" for ref in sorted(holders) if ref.type in _RESTARTABLE]
        command, step = (
            context.kubectl("rollout", "restart", *names[:20]),
            f"Restart {enumeration(map(str, sorted(holders)))}.",
        )
    elif first.type == POD:
        step = "Delete the Pod and create it again."
    return step, command


def _finding(context: RuleContext, stale: Stale, holders: Counter[Ref]) -> Diagnosis:
    step, command = restart(context, holders)
    sources = stale.target, POD.named(context.ref.namespace, ""), *sorted(holders)[:20]
    if stale.lost:
        title, severity = "Pods could not start again", Severity.WARNING
        what = f"{enumeration(stale.keys)} in {stale.target}" if stale.keys else stale.target
        state = "being deleted" if not stale.keys and context.source.read(stale.target) else "gone"
        evidence = f"{pods_of(holders)} could not start again: {what} is {state}."
        step, command = "Put it back, or remove the reference to it. A restart would fail.", ""
    elif stale.certain:
        run = "may run" if stale.behind_since or stale.is_likely else "run"
        title, severity = f"Pods {run} on an earlier configuration", Severity.WARNING
        evidence = f"{_still_have(stale, holders)} {_changed(stale)}"
    else:
        title, severity = "Pods may run on an earlier configuration", Severity.NOTE
        evidence = (
            f"{stale.target} was written at {format_time(stale.changed)}, after "
            f"{pods_of(holders)} started. Nothing tells whether they have its present values."
        )
        step = f"If not: {step[:1].lower()}{step[1:]}"
    since, quotes = None if stale.lost else stale.changed, tuple(ref for ref in sources if ref != context.ref)
    why = "A new Pod cannot start without it." if stale.lost else WHY
    return Diagnosis.finding(STALE, severity, title, evidence, why, step, command, since, quotes)


def pods_of(holders: Counter[Ref]) -> str:
    return enumeration(
        str(ref) if ref.type == POD else f"{counted(count, 'Pod')} of {ref.name}"
        for ref, count in sorted(holders.items())
    )


def _still_have(stale: Stale, holders: Counter[Ref]) -> str:
    pods, is_one = pods_of(holders), holders.total() == 1
    if stale.is_new:
        keys = stale.keys[0] if len(stale.keys) == 1 else "the new keys"
        return f"{pods} {'does' if is_one else 'do'} not have {keys} yet."
    have = (
        "may still have" if stale.behind_since or stale.is_likely else "still has" if is_one else "still have"
    )
    return f"{pods} {have} the old {stale.keys[0] if len(stale.keys) == 1 else 'values'}."


def _changed(stale: Stale) -> str:
    if stale.behind_since:
        return (
            f"{stale.target} was written at {format_time(stale.behind_since)}, after they started, and again "
            f"at {format_time(stale.changed)}. Nothing tells whether that put back what they have."
        )
    if stale.is_likely:
        return (
            f"{stale.target} was written at {format_time(stale.changed)}, after they started. "
            "Its values are not read, so nothing tells which of its keys have new ones."
        )
    return f"{stale.target} changed at {format_time(stale.changed)}, after they started."

"""Stored, but not in use: a ConfigMap that changed after the containers that read it at their start."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from dashboard.judge.configdata import difference
from dashboard.judge.containers import Container
from dashboard.judge.context import RuleContext, later
from dashboard.judge.model import Diagnosis, Judgement, RuleResult, Severity, Stale, Verdict
from dashboard.resources import refs
from dashboard.resources.health import State
from dashboard.resources.objects import format_time
from dashboard.resources.refs import CONFIG_MAP, POD, Ref
from dashboard.resources.wording import counted, enumeration

STALE = "stale-configuration"
_RESTARTABLE = (refs.DEPLOYMENT, refs.STATEFUL_SET, refs.DAEMON_SET)
_WHY = "A container reads env, envFrom and subPath mounts only when it starts."


def read_at_start(
    context: RuleContext, containers: list[Container]
) -> tuple[frozenset[Ref], tuple[Stale, ...]]:
    """The ConfigMaps that a Pod's containers read when they started, and those that have changed since."""
    if context.resource.spec.get("restartPolicy", "Always") != "Always":
        return frozenset(), ()  # it runs to an end, and the next run reads afresh
    starts = {each.name: each.state.started for each in containers if each.running or each.role == "init"}
    needs: dict[Ref, set[str]] = {}
    reads: dict[tuple[Ref, datetime], set[str] | None] = {}
    for use in context.uses:
        if use.target.type == CONFIG_MAP and (started := starts.get(use.read_by)):
            keys = reads.setdefault((use.target, started), set())
            reads[use.target, started] = None if use.key is None or keys is None else keys | {use.key}
            if not use.optional and not use.mounted:
                needs.setdefault(use.target, set()).add(use.key or "")
    stale: dict[Ref, Stale] = {}
    for (ref, started), keys in reads.items():
        if not (versions := context.versions(ref)):
            if versions is not None and ref in needs:
                stale[ref] = Stale(ref, (), started, certain=True, lost=True)
            continue
        found = difference(versions, keys, started)
        if lost := tuple(sorted(needs.get(ref, set()) - {"", *versions[-1].digests})):
            written = max([started, *(each.time for each in versions[-1].writes)])
            stale[ref] = Stale(ref, lost, found.changed if found else written, certain=True, lost=True)
        elif found and (found.certain or ref not in stale):
            stale[ref] = Stale(ref, *found)
    return frozenset(ref for ref, _ in reads), tuple(stale.values())


def merged(stale: Iterable[tuple[Stale, int]]) -> tuple[Stale, ...]:
    """One for each ConfigMap, from those of groups of Pods."""
    found: dict[Ref, Stale] = {}
    for each, size in sorted(stale, key=lambda pair: (not pair[0].lost, not pair[0].certain)):
        if (known := found.get(each.config_map)) is None:
            found[each.config_map] = each._replace(pods=each.pods * size)
        elif (known.certain, known.lost) == (each.certain, each.lost):
            keys, changed = tuple(sorted({*known.keys, *each.keys})), max(known.changed, each.changed)
            found[each.config_map] = known._replace(
                keys=keys, changed=changed, pods=known.pods + each.pods * size
            )
    return tuple(found.values())


def findings(context: RuleContext, stale: tuple[Stale, ...]) -> tuple[Diagnosis, ...]:
    """The findings of a workload, or of a Pod that has none."""
    return tuple(_finding(context, each, Counter({context.ref: each.pods})) for each in stale)


def config_map(context: RuleContext) -> RuleResult:
    pods = [group for group in context.dependents() if context.ref in group.sample.facts.reads]
    known = context.knows(POD)
    behind = [
        (each, group) for group in pods for each in group.sample.facts.stale if each.config_map == context.ref
    ]
    if not behind:
        return RuleResult(Verdict.EFFECTIVE if pods and known else Verdict.UNVERIFIED)
    (stale,) = merged((each, group.size) for each, group in behind)
    waiting: Counter[Ref] = Counter()
    rolling: list[Judgement] = []
    for each, (pod, size, _) in behind:
        ref, workload = _workload_of(context, pod)
        if workload and _is_replacing(workload, context.ref):
            rolling.append(workload)
        elif (each.certain, each.lost) == (stale.certain, stale.lost):
            waiting[ref] += size
    if not waiting:
        return _follow(context, rolling)
    if not stale.certain:
        return RuleResult(Verdict.UNVERIFIED, findings=(_finding(context, stale, waiting),))
    finding = _finding(context, stale, waiting)
    # A reloader may be about to restart them.
    verdict = (
        Verdict.HELD
        if context.has_passed(later(stale.changed, context.settings.grace.total_seconds()))
        else Verdict.WAITING
    )
    summary = finding.evidence if stale.lost else f"{_still_have(stale, waiting)} {_restart(waiting)}"
    told = {
        "next_step": finding.next_step,
        "command": finding.command,
        "quotes": finding.quotes,
        "is_named": True,
        "since": stale.changed,
    }
    evidence = _WHY if stale.lost else f"{_changed(stale)} {_WHY}"
    return RuleResult.of(context.cause(STALE, summary, evidence, None, verdict=verdict, **told))


def _follow(context: RuleContext, rolling: list[Judgement]) -> RuleResult:
    """The Pods with the old data are being replaced, so the change stands or falls with that."""
    causes = [each.cause for each in rolling if each.cause and context.ref not in each.cause.path]
    if cause := min(causes, key=lambda each: each.verdict.rank, default=None):
        return RuleResult.of(cause.under(context.ref))
    return RuleResult(Verdict.WAITING, pending=(context.ref, *(each.ref for each in rolling[:1])))


def _is_replacing(workload: Judgement, config_map: Ref) -> bool:
    current_pods_are_behind = any(each.config_map == config_map for each in workload.facts.stale)
    return not current_pods_are_behind and workload.health.state is not State.SUSPENDED


def _workload_of(context: RuleContext, pod: Judgement) -> tuple[Ref, Judgement | None]:
    if (owner := pod.facts.controller) is None:
        return pod.ref, None
    judged = context.judgement(owner)
    if owner.type == refs.REPLICA_SET and judged and judged.facts.controller:
        owner = judged.facts.controller
        judged = context.judgement(owner)
    return owner, judged if owner.type in refs.LONG_RUNNING and judged and not judged.unseen else None


def _finding(context: RuleContext, stale: Stale, holders: Counter[Ref]) -> Diagnosis:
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
    sources = stale.config_map, POD.named(context.ref.namespace, ""), *sorted(holders)[:20]
    if stale.lost:
        title, severity = "Pods could not start again", Severity.WARNING
        what = f"{enumeration(stale.keys)} in {stale.config_map}" if stale.keys else stale.config_map
        evidence = f"{_pods_of(holders)} could not start again: {what} is gone."
        step, command = "Put it back, or remove the reference to it. A restart would fail.", ""
    elif stale.certain:
        title, severity = "Pods run on an earlier configuration", Severity.WARNING
        evidence = f"{_still_have(stale, holders)} {_changed(stale)}"
    else:
        title, severity = "Pods may run on an earlier configuration", Severity.NOTE
        evidence = (
            f"ConfigMap {stale.config_map.name} was written at {format_time(stale.changed)}, after "
            f"{_pods_of(holders)} started. Nothing tells whether that write changed its data."
        )
        step = f"If it did: {step[:1].lower()}{step[1:]}"
    since, quotes = None if stale.lost else stale.changed, tuple(ref for ref in sources if ref != context.ref)
    return Diagnosis.finding(STALE, severity, title, evidence, _WHY, step, command, since, quotes)


def _pods_of(holders: Counter[Ref]) -> str:
    return enumeration(
        str(ref) if ref.type == POD else f"{counted(count, 'Pod')} of {ref.name}"
        for ref, count in sorted(holders.items())
    )


def _still_have(stale: Stale, holders: Counter[Ref]) -> str:
    what = stale.keys[0] if len(stale.keys) == 1 else "values"
    return f"{_pods_of(holders)} still {'has' if holders.total() == 1 else 'have'} the old {what}."


def _restart(holders: Counter[Ref]) -> str:
    return "Restart it." if len(holders) == 1 else "Restart them."


def _changed(stale: Stale) -> str:
    return f"ConfigMap {stale.config_map.name} changed at {format_time(stale.changed)}, after they started."

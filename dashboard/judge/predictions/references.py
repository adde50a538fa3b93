"""The ConfigMaps, Secrets, keys, ServiceAccounts and claims that Pods need, and the roles of bindings."""

from collections import Counter
from collections.abc import Iterator

from dashboard.judge import effects
from dashboard.judge.configdata import DataVersion, difference
from dashboard.judge.containers import containers_of
from dashboard.judge.context import later
from dashboard.judge.kinds import configmaps
from dashboard.judge.model import Verdict
from dashboard.judge.predictions.model import Action, Step
from dashboard.judge.predictions.plan import Plan
from dashboard.judge.predictions.rollout import Rollout, wanted
from dashboard.judge.references import uses
from dashboard.resources import refs
from dashboard.resources.objects import Resource, dig, text
from dashboard.resources.refs import CONFIG_MAP, SECRET, GroupKind, Ref
from dashboard.resources.wording import enumeration

MISSING = "missing-reference"
_RBAC = "rbac.authorization.k8s.io"
_BINDINGS = GroupKind(_RBAC, "RoleBinding"), GroupKind(_RBAC, "ClusterRoleBinding")
_RELOADERS = ("reloader.stakater.com/", "wave.pusher.com/")


def check(plan: Plan) -> None:
    for rollout in plan.rollouts.values():
        if rollout.started or rollout.is_new_template:
            _needs(plan, rollout)
    for step in plan.of_kind(CONFIG_MAP, SECRET, refs.SERVICE_ACCOUNT, refs.CLAIM):
        lost = {each.removeprefix("-key:") for each in step.effects if each.startswith("-key:")}
        if lost or step.after is None:
            _taken_away(plan, step, lost)
        if step.action is Action.EDIT and effects.DATA in step.effects:
            _stale(plan, step, lost)
    _bindings(plan)


def may_come(plan: Plan, user: Ref, target: Ref, key: str = "") -> bool:
    """Whether something in the change may make what is missing. It is then listed as unchecked."""
    step, exists = plan.steps.get(target), plan.after.read(target)
    if step and (effects.lost("key", key) if key and step.after else effects.DELETED) in step.effects:
        maker = plan.makers.naming(target)
    else:
        maker = plan.makers.naming(target) if exists and exists.raw.get("data") else plan.makers.of(target)
    if maker and maker != user:
        plan.skip(user, f"whether {maker} makes {f'the key {key} in ' if key else ''}{target}")
    return maker not in (None, user)


def _needs(plan: Plan, rollout: Rollout) -> None:
    ref, context = rollout.ref, plan.context(rollout.workload)
    is_synced = any("secrets-store" in text(each.get("driver")) for each in _volumes(rollout, "csi"))
    for target, keys in configmaps.needs(context).items():
        lacks, versions = plan.after.lacks(target), None
        if keys and lacks is False:
            versions = plan.after.versions(target)
        if lacks is None or (keys and not lacks and not versions):
            plan.skip(ref, f"whether the {target.kind}s that Pods need are there, as they cannot be read")
            continue
        lost = sorted(keys - versions[-1].digests.keys()) if versions else []
        is_late = rollout.step.hook == "pre" and plan.creates(target) and not plan.steps[target].hook
        if not (lacks or lost or is_late):
            continue
        if is_synced and target.type == SECRET:
            plan.skip(ref, f"whether the CSI driver makes {target}")
            continue
        if not is_late and may_come(plan, ref, target, next(iter(lost), "")):
            continue
        if versions and lost:
            has = f"only {enumeration(sorted(versions[-1].digests))}" if versions[-1].digests else "no keys"
            what = f"{_keys(lost)} in {target}, which has {has}"
        else:
            state = "you delete" if target in plan.steps else "does not exist"
            what = f"{target}, which {'is made only after this hook has run' if is_late else state}"
        subject = "It needs" if ref.type == refs.POD else "Its Pods need"
        step = f"{'Add the key' if lost else 'Create it'}, or correct the reference."
        if not rollout.started:
            plan.warn(ref, MISSING, f"{subject} {what}. None starts now.", step)
            continue
        # Admission refuses a Pod without its ServiceAccount. A CronJob is judged before it has one.
        code = "admission" if target.type == refs.SERVICE_ACCOUNT and ref.type != refs.CRON_JOB else MISSING
        plan.fail(ref, code, f"{subject} {what}.", f"Its template names {target}.", next_step=step)
    for each in refs.at(refs.template(rollout.workload), "spec.imagePullSecrets.*"):
        secret = SECRET.named(ref.namespace, text(each.get("name")))
        if secret.name and plan.after.lacks(secret) and not plan.makers.of(secret):
            plan.warn(ref, MISSING, f"Its pull secret {secret.name} does not exist.", "Create it.")


def _volumes(rollout: Rollout, sort: str) -> Iterator[dict[str, object]]:
    return refs.at(refs.template(rollout.workload), f"spec.volumes.*.{sort}")


def _keys(keys: list[str]) -> str:
    return f"the {'keys' if keys[1:] else 'key'} {enumeration(keys)}"


def _taken_away(plan: Plan, step: Step, lost: set[str]) -> None:
    """Pods that run go on, and could not start again."""
    target = step.ref
    users = {
        each.owner: each.sample
        for each in plan.running(target.namespace)
        if not plan.ends(each.owner) and each.sample.spec.get("restartPolicy", "Always") == "Always"
    }
    workloads = {Ref.of(each): each for each in plan.workloads(plan.after, target.namespace)}
    if not plan.sees_pods(target.namespace):
        plan.skip(target, "which Pods use what you remove, as they cannot be listed")
    for ref, user in (workloads | users).items():
        needs = configmaps.needs(plan.context(user))
        gone = sorted(needs.get(target, set()) & lost) if step.after else []
        if target not in needs or (step.after and not gone) or (ref not in users and ref in plan.rollouts):
            continue
        if may_come(plan, target, target, next(iter(gone), "")):
            return
        what = f"{_keys(gone)} in {target}" if gone else target
        advice = "Keep it, or first remove the reference to it."
        if ref not in users and not wanted(user):
            plan.warn(target, MISSING, f"{ref} needs {what} when it next runs.", advice)
            continue
        code, said = configmaps.STALE, f"Its Pods could not start again without {what}, which you remove."
        if ref.type == refs.CRON_JOB:
            code, said = MISSING, f"Its next run needs {what}, which you remove."
        plan.breaks(target, plan.cause(ref, code, said, verdict=Verdict.HELD, next_step=advice))


def _stale(plan: Plan, step: Step, lost: set[str]) -> None:
    target, holders, read = step.ref, Counter[Ref](), set[str]()
    written = effects.written_keys(step.effects)
    if not plan.sees_pods(target.namespace):
        plan.skip(target, "which Pods would keep an old value, as they cannot be listed")
    for owner, pod, size, pods in plan.running(target.namespace):
        if plan.ends(owner) or pod.spec.get("restartPolicy", "Always") != "Always":
            continue
        reads = [use for use in uses(pod) if use.target == target and use.at_start]
        keys = {key for use in reads for key in written if use.key in (None, key)}
        if not keys or any(use.key in lost and not use.optional for use in reads):
            continue
        if _is_reloaded(plan.after.read(owner)):
            plan.skip(target, f"whether a reloader restarts {owner}")
            continue
        behind = [_falls_behind(plan, step, each, keys) for each in pods] or [True] * size
        if None in behind:
            plan.skip(target, f"whether the Pods of {owner} still have the values that you put in {target}")
        if any(behind):
            holders[owner] += behind.count(True)
            read |= keys
    if not holders:
        return
    end = "it restarts" if holders.total() == 1 else "they restart"
    said = f"{configmaps.pods_of(holders)} will keep the old {enumeration(sorted(read))} until {end}."
    advice, command = configmaps.restart(plan.context(step.after or Resource({})), holders)
    if step.is_doubtful:
        plan.skip(
            target, f"whether Helm keeps the values of {target}, since helm template cannot look them up"
        )
        plan.warn(target, configmaps.STALE, f"If its values change, {said}", advice)
        return
    plan.forecast(target).stale += sorted(holders)
    plan.hold(target, configmaps.STALE, said, configmaps.WHY, next_step=advice, command=command)


def _falls_behind(plan: Plan, step: Step, pod: Resource, written: set[str]) -> bool | None:
    """False if the step puts back what the Pod has read, and None if it may."""
    versions = plan.source.versions(step.ref) if step.ref.type == CONFIG_MAP else None
    if not versions or not step.after:
        return True
    new = DataVersion.of(step.after, later(plan.now, 1))
    versions = [each.in_keys(written, new.digests) for each in (*versions, new)]
    reads = configmaps.reads_at_start(plan.context(pod), containers_of(pod))
    found = [difference(ref, versions, keys, read) for (ref, read), keys in reads.items() if ref == step.ref]
    if not found or any(each and each.certain for each in found):
        return True
    return None if any(found) else False


def _is_reloaded(workload: Resource | None) -> bool:
    marks = (workload.annotations | Resource(refs.template(workload)).annotations) if workload else {}
    return any(each in key and value != "false" for key, value in marks.items() for each in _RELOADERS)


def _role_of(binding: Resource) -> Ref:
    kind, name = (text(dig(binding.raw, "roleRef", field)) for field in ("kind", "name"))
    return Ref(_RBAC, kind, binding.namespace if kind == "Role" else "", name)


def _bindings(plan: Plan) -> None:
    for step in plan.of_kind(*_BINDINGS):
        if step.after is None:
            continue
        if (lacks := plan.after.lacks(role := _role_of(step.after))) is None:
            plan.skip(step.ref, "whether the roles of bindings exist, as they cannot be read")
        elif lacks and role not in plan.steps and not may_come(plan, step.ref, role):
            said = f"It binds {role}, which does not exist, and so grants nothing."
            if step.before:
                plan.warn(step.ref, MISSING, said)
            else:
                plan.fail(step.ref, MISSING, said, next_step="Create the role, or correct roleRef.")
    for step in plan.of_kind(GroupKind(_RBAC, "Role"), GroupKind(_RBAC, "ClusterRole")):
        for kind in _BINDINGS[: 1 if step.ref.namespace else 2] if step.after is None else ():
            if plan.after.listed(kind, step.ref.namespace) is None:
                plan.skip(step.ref, "which bindings use the role, as they cannot be listed")
            for binding in plan.after.visible(kind, step.ref.namespace):
                if _role_of(binding) == step.ref:
                    said = f"It binds {step.ref}, which you delete."
                    plan.breaks(step.ref, plan.cause(Ref.of(binding), MISSING, said))

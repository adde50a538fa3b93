"""Claims that could not be bound, and data that would go."""

from dashboard.judge.model import Diagnosis, Verdict
from dashboard.judge.predictions.admission import NAMESPACE
from dashboard.judge.predictions.model import Action, Step
from dashboard.judge.predictions.plan import Plan
from dashboard.judge.predictions.references import MISSING, may_come
from dashboard.judge.predictions.rollout import Rollout, wanted
from dashboard.judge.references import uses
from dashboard.resources import refs
from dashboard.resources.objects import Resource, dig, mappings, text
from dashboard.resources.refs import CLAIM, STORAGE_CLASS, GroupKind, Ref
from dashboard.resources.wording import counted, enumeration

_VOLUME = GroupKind("", "PersistentVolume")
_DEFINITION = GroupKind("apiextensions.k8s.io", "CustomResourceDefinition")
_DELETED = "claim-deleted"
_ORDINALS = 200


def check(plan: Plan) -> None:
    unbound: dict[Ref, Diagnosis] = {}
    for step in plan.of_kind(CLAIM):
        if step.after and not step.before and (cause := _unbound(plan, step.ref, step.after, "The claim")):
            plan.object(step.ref, cause)
            unbound[step.ref] = cause
    for rollout in plan.starting:
        for claim in new_claims(plan, rollout)[:1]:
            if cause := _unbound(plan, rollout.ref, claim, f"Its claim {claim.name}"):
                plan.object(rollout.ref, cause)
        for use in uses(rollout.workload):
            if cause := unbound.get(use.target):
                plan.object(rollout.ref, cause.under(rollout.ref))
    for step in plan.written:
        if step.before and (step.ref.type == refs.STATEFUL_SET or step.action is Action.DELETE):
            _loses(plan, step, step.before)


def new_claims(plan: Plan, rollout: Rollout) -> list[Resource]:
    """Those that a StatefulSet would create from its templates."""
    claims = _claims_of(rollout.workload, range(rollout.old, rollout.new))
    there = {each.name for each in plan.after.visible(CLAIM, rollout.ref.namespace)} if claims else set()
    return [each for each in claims if each.name not in there]


def _claims_of(workload: Resource, ordinals: range) -> list[Resource]:
    return [
        Resource(each | {"metadata": {"name": f"{Resource(each).name}-{workload.name}-{ordinal}"}})
        for each in mappings(workload.spec.get("volumeClaimTemplates"))
        for ordinal in ordinals[:_ORDINALS]
    ]


def _unbound(plan: Plan, ref: Ref, claim: Resource, subject: str) -> Diagnosis | None:
    """A claim binds if its class provisions a volume, or if one of that class's name is free."""
    given, classes = claim.spec.get("storageClassName"), plan.after.listed(STORAGE_CLASS, "")
    name, volume = text(given), text(claim.spec.get("volumeName"))
    if classes is None:
        plan.skip(ref, "whether claims would be bound, as StorageClasses cannot be listed")
        return None
    if not volume and any(each.name == name or (given is None and _is_default(each)) for each in classes):
        return None
    if (volumes := plan.after.listed(_VOLUME, "")) is None:
        plan.skip(ref, "whether claims would be bound, as PersistentVolumes cannot be listed")
        return None
    fitting = (
        each.name == volume if volume else text(each.spec.get("storageClassName")) == name
        for each in volumes
        if dig(each.spec, "claimRef", "name") in (None, claim.name)
    )
    if any(fitting) or may_come(
        plan, ref, _VOLUME.named("", volume) if volume else STORAGE_CLASS.named("", name)
    ):
        return None
    code, step = "no-volume", "Name a class that provisions volumes, or add a volume that fits."
    if volume:
        said, step = (
            f"{subject} needs the volume {volume}, which does not exist or is taken.",
            "Check that volume.",
        )
    elif name:
        others = f" There is {enumeration(sorted(each.name for each in classes))}." if classes else ""
        code, said = MISSING, f"{subject} needs the StorageClass {name}, which does not exist.{others}"
    else:
        said = f"{subject} has no StorageClass, and no volume is free for it."
    return plan.cause(ref, code, said, next_step=step, verdict=Verdict.FAILED)


def _is_default(class_: Resource) -> bool:
    return any(
        key.endswith("/is-default-class") and value == "true" for key, value in class_.annotations.items()
    )


def _loses(plan: Plan, step: Step, before: Resource) -> None:
    ref, claims = step.ref, list[Resource]()
    if ref.type == CLAIM:
        claims = [before]
    elif ref.type == NAMESPACE:
        claims = plan.before.visible(CLAIM, ref.name)
        pods = sum(each.size for each in plan.running(ref.name))
        plan.tell(ref, "All that is in it goes too" + (f", with {counted(pods, 'Pod')}." if pods else "."))
    elif ref.type == refs.STATEFUL_SET:
        policy = dig((step.after or before).spec, "persistentVolumeClaimRetentionPolicy")
        if dig(policy, "whenScaled" if step.after else "whenDeleted") == "Delete":
            claims = _claims_of(before, range(wanted(step.after), wanted(before)))
    elif ref.type == _DEFINITION:
        kind = GroupKind(text(before.spec.get("group")), text(dig(before.spec, "names", "kind")))
        if (found := plan.before.listed(kind, "")) != []:
            some = counted(len(found), kind.kind) if found else f"any {kind.kind}"
            plan.warn(ref, "objects-deleted", f"It takes {some} with it.", "Export them first.")
    if not claims:
        return
    volumes = (text(each.spec.get("volumeName")) for each in claims)
    found_volumes = [name and plan.before.read(_VOLUME.named("", name)) for name in volumes]
    policies = {each.spec.get("persistentVolumeReclaimPolicy") if each else None for each in found_volumes}
    fate = "The data is lost" if "Delete" in policies else "Unless its volume is retained, the data is lost"
    fate = "The volume and its data are retained" if policies == {"Retain"} else fate
    names = enumeration(each.name for each in claims)
    said = f"The claim{'s' * (len(claims) > 1)} {names} would be deleted. {fate}."
    plan.warn(ref, _DELETED, said, "Take a snapshot first, if the data matters.")

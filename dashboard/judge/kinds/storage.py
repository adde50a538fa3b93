"""Claims, volumes and their attachments."""

from dashboard.judge import effects
from dashboard.judge.context import RuleContext
from dashboard.judge.health.conditions import find, told_by
from dashboard.judge.kinds import owners
from dashboard.judge.model import Blame, Diagnosis, RuleResult, Verdict
from dashboard.judge.patience import aged
from dashboard.resources.health import Health, State, because
from dashboard.resources.objects import Resource, dig, text
from dashboard.resources.quantities import exceeds
from dashboard.resources.refs import STORAGE_CLASS

_REASONS = (
    "ProvisioningFailed",
    "FailedBinding",
    "VolumeMismatch",
    "ExternalProvisioning",
    "WaitForFirstConsumer",
    "WaitForPodScheduled",
)
_FOR_ITS_POD = Health(State.READY, "It binds when a Pod first uses it.")
_CONDITIONS = {
    "ControllerResizeError": State.FAILED,
    "NodeResizeError": State.FAILED,
    "ModifyVolumeError": State.FAILED,
    "FileSystemResizePending": State.PROGRESSING,
    "Resizing": State.PROGRESSING,
    "ModifyingVolume": State.PROGRESSING,
}


def claim_health(resource: Resource) -> Health:
    spec, status = resource.spec, resource.status
    if status.get("phase") == "Lost":
        return because(State.FAILED, "Its volume is gone, and the data with it.", "status.phase")
    if status.get("phase") != "Bound":
        return because(State.PROGRESSING, "It is not bound to a volume yet.", "status.phase")
    for path in (("allocatedResourceStatuses", "storage"), ("modifyVolumeStatus", "status")):
        if (word := text(dig(status, *path))).endswith(("Infeasible", "Failed")):
            why = next((each.message for each in resource.conditions if each.type.endswith("Error")), "")
            reason = f"The storage driver refuses the change ({word}). {why}"
            return because(State.FAILED, reason, f"status.{'.'.join(path)}")
    for type_, state in _CONDITIONS.items():
        if condition := find(resource, type_, "True"):
            return told_by(condition, state)
    asked, given = dig(spec, "resources", "requests", "storage"), dig(status, "capacity", "storage")
    sizes = ("spec.resources.requests.storage", "status.capacity.storage")
    if exceeds(asked, given):
        return because(State.PROGRESSING, f"It asks for {asked}, and its volume still has {given}.", *sizes)
    wanted = text(spec.get("volumeAttributesClassName"))
    if wanted and wanted != status.get("currentVolumeAttributesClassName"):
        fields = ("spec.volumeAttributesClassName", "status.currentVolumeAttributesClassName")
        return because(State.PROGRESSING, f"Its volume does not have the attributes {wanted} yet.", *fields)
    return because(
        State.READY, f"Bound to a volume{f' of {given}' if given else ''}.", "status.phase", *sizes
    )


def volume_health(resource: Resource) -> Health:
    phase = text(resource.status.get("phase"))
    state, said = {
        "Available": (State.READY, "It is free for a claim."),
        "Bound": (State.READY, "It is bound to a claim."),
        "Failed": (State.FAILED, "It could not be reclaimed."),
        "Released": (State.PROGRESSING, "Its claim is gone, and it is being reclaimed."),
    }.get(phase, (State.PROGRESSING, "It is not available yet."))
    if phase == "Released" and resource.spec.get("persistentVolumeReclaimPolicy", "Retain") == "Retain":
        state, said = State.SUSPENDED, "Its claim is gone. It keeps its data, and no other claim can bind it."
    return because(state, f"{said} {text(resource.status.get('message'))}", "status.phase")


def attachment_health(resource: Resource) -> Health:
    for name in ("attachError", "detachError"):
        if error := resource.status.get(name):
            return because(
                State.FAILED, text(dig(error, "message")).strip() or f"It has an {name}.", f"status.{name}"
            )
    if resource.status.get("attached") is True:
        return because(State.READY, "The volume is attached.", "status.attached")
    return because(State.PROGRESSING, "The volume is not attached yet.", "status.attached")


def claim(context: RuleContext) -> RuleResult:
    resource = context.resource
    if resource.deleting or resource.status.get("phase") != "Pending":
        return owners.by_own_status(context, dated=True)
    name, volume = (text(resource.spec.get(field)) for field in ("storageClassName", "volumeName"))
    ref, event = STORAGE_CLASS.named("", name), context.newest(_REASONS)
    class_ = context.read(ref) if name else None
    reason, message = (event.reason, event.message) if event else ("", "")
    late = (
        class_.raw.get("volumeBindingMode") == "WaitForFirstConsumer"
        if class_
        else reason.startswith("WaitFor")
    )
    cause: Diagnosis | None = None
    if volume:
        summary = f"The volume {volume} does not exist, is taken or does not fit the claim."
        mismatch = event if event and event.warning else None
        cause = context.cause(
            "no-volume", summary, f"spec.volumeName is {volume}.", mismatch, next_step="Check that volume."
        )
    elif late and "volume.kubernetes.io/selected-node" not in resource.annotations:
        return RuleResult(Verdict.EFFECTIVE, health=_FOR_ITS_POD)
    elif name and not class_ and ((is_said := f'"{name}" not found' in message) or context.is_missing(ref)):
        cause = context.cause(
            "missing-reference",
            f"The StorageClass {name} does not exist.",
            f"spec.storageClassName is {name}.",
            event if is_said else None,
            next_step="Create the class, or create the claim again with another.",
            command="kubectl get storageclasses",
            quotes=() if is_said else (ref,),
            premises=effects.absence(ref),
        )
    elif reason == "FailedBinding" or "no volume plugin matched" in message:
        why = "its class provisions none" if name else "it names no StorageClass"
        step = "Add a volume that fits, or create the claim again with a class that provisions one."
        cause = context.cause("no-volume", f"No volume fits the claim, and {why}.", "", event, next_step=step)
    elif (failure := context.newest({"ProvisioningFailed"})) and f'"{name}" not found' not in failure.message:
        step, said = (
            "Check the class's parameters, and the provisioner's log.",
            f"Provisioning fails: {failure.message}",
        )
        blame = Blame.CHANGE if "InvalidArgument" in failure.message else Blame.SURROUNDINGS
        cause = context.cause("provisioning", said, "", failure, next_step=step, blame=blame)
        return RuleResult.of(aged(context, cause, failure.first_seen))
    elif reason == "ExternalProvisioning":
        provisioner = resource.annotations.get("volume.kubernetes.io/storage-provisioner", "of its class")
        said, step = (
            f"The provisioner {provisioner} has not made a volume yet.",
            "If this lasts, check that it runs.",
        )
        cause = context.cause("provisioning", said, "", event, next_step=step, blame=Blame.SURROUNDINGS)
    return RuleResult.of(aged(context, cause, resource.created)) if cause else RuleResult(Verdict.WAITING)

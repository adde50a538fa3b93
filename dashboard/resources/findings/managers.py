"""Who else decides an object's spec, and will undo an edit."""

from dashboard.resources.findings.finding import Finding, Severity
from dashboard.resources.objects import Resource, shorten, text
from dashboard.resources.releases import ARGO_LABEL, HELM, HELM_RELEASE, KUSTOMIZE, TRACKING_ID, tracked_by
from dashboard.resources.writers import managers_of

_ARGO_MANAGERS = ("argocd-controller", "argocd-application-controller")


def managed_elsewhere(resource: Resource) -> Finding | None:
    """The nearest manager: owned objects inherit their owner's labels, and Flux and Argo CD run Helm."""
    return _owner(resource) or _argo(resource) or _flux(resource) or _helm(resource)


def _note(manager: str, evidence: str, cause: str, next_step: str) -> Finding:
    title = f"{shorten(manager, 320)} manages this object"
    return Finding("managed-elsewhere", Severity.NOTE, title, shorten(evidence, 500), cause, next_step)


def _owner(resource: Resource) -> Finding | None:
    owner = next((owner for owner in resource.owners if owner.get("controller") is True), None)
    if owner is None:
        return None
    name = f"{text(owner.get('kind'))} {text(owner.get('name'))}"
    return _note(
        name,
        f"An owner reference names {name} as its controller.",
        "An owner's controller will undo an edit, or replace the object without it.",
        "Make the change in the owner.",
    )


def _argo(resource: Resource) -> Finding | None:
    if application := tracked_by(resource):
        evidence = f"Its annotation {TRACKING_ID} names the Application {application}."
    elif application := resource.labels.get(ARGO_LABEL, ""):
        evidence = f"Its label {ARGO_LABEL} names the Application {application}."
    elif found := [each.name for each in managers_of(resource, "spec") if each.name in _ARGO_MANAGERS]:
        evidence = f"Its spec was written by {found[0]}."
    else:
        return None
    return _note(
        "Argo CD",
        evidence,
        "Argo CD will undo an edit at the next sync, and at once if self-heal is on.",
        "Make the change in the Application's source.",
    )


def _flux(resource: Resource) -> Finding | None:
    labels = resource.labels
    marks = labels | resource.annotations
    released = marks.get(f"{KUSTOMIZE}/reconcile", "").lower() == "disabled"
    released |= marks.get(f"{KUSTOMIZE}/ssa", "").lower() in ("ignore", "ifnotpresent")
    if f"{HELM_RELEASE}/name" in labels:
        group, kind, when = HELM_RELEASE, "HelmRelease", "upgrade, or sooner if it corrects drift"
    elif f"{KUSTOMIZE}/name" in labels and not released:
        group, kind, when = KUSTOMIZE, "Kustomization", "reconciliation"
    else:
        return None
    name = f"{labels.get(f'{group}/namespace', '')}/{labels[f'{group}/name']}".lstrip("/")
    return _note(
        "Flux",
        f"Its labels name the {kind} {name}.",
        f"Flux will undo an edit at the next {when}.",
        f"Make the change in the source of the {kind}, or suspend it first.",
    )


def _helm(resource: Resource) -> Finding | None:
    if not (release := resource.annotations.get(HELM)):
        return None
    return _note(
        "Helm",
        f"Its annotation {HELM} names the release {release}.",
        "Helm 4's next upgrade fails with a conflict on an edited field, and Helm 3's can undo the edit.",
        "Make the change in the release's values or chart. After an edit, upgrade with --force-conflicts.",
    )

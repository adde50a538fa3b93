"""Who manages an object, by its owner references and the marks of Helm, Argo CD and Flux."""

from collections.abc import Iterator
from typing import NamedTuple

from dashboard.resources import refs
from dashboard.resources.objects import Resource, shorten
from dashboard.resources.writers import managers_of

_TRACKING_ID = "argocd.argoproj.io/tracking-id"
_ARGO_LABEL = "argocd.argoproj.io/instance"
_ARGO_MANAGERS = ("argocd-controller", "argocd-application-controller")
_KUSTOMIZE = "kustomize.toolkit.fluxcd.io"
_HELM_RELEASE = "helm.toolkit.fluxcd.io"
_HELM = "meta.helm.sh/release-name"
_INSTANCE = "app.kubernetes.io/instance"

HELM, ARGO, FLUX = "Helm", "Argo CD", "Flux"
MARKS = {_HELM, _TRACKING_ID, _ARGO_LABEL, f"{_KUSTOMIZE}/name", f"{_HELM_RELEASE}/name"}
"""The labels and annotations that only a release's own tool writes."""


class Release(NamedTuple):
    tool: str
    namespace: str
    name: str


class Manager(NamedTuple):
    name: str
    release: Release | None
    evidence: str
    effect: str
    """What becomes of an edit that is made elsewhere. Empty if the manager leaves the object alone."""
    next_step: str

    @property
    def title(self) -> str:
        return f"{shorten(self.name, 320)} manages this object"


def manager_of(resource: Resource) -> Manager | None:
    """The nearest manager that acts on the object."""
    return next((each for each in _managers(resource) if each.effect), None)


def release_of(resource: Resource) -> Release | None:
    return next((each.release for each in _managers(resource) if each.release), None)


def _managers(resource: Resource) -> Iterator[Manager]:
    """The nearest first, since Flux and Argo CD run Helm. An owned object only inherits its owner's marks."""
    if owner := refs.controller(resource):
        evidence = f"An owner reference names {owner} as its controller."
        effect = "An owner's controller will undo an edit, or replace the object without it."
        yield Manager(str(owner), None, evidence, effect, "Make the change in the owner.")
        return
    labels, annotations, helm = resource.labels, resource.annotations, None
    if name := annotations.get(_HELM):
        helm = Release(HELM, annotations.get("meta.helm.sh/release-namespace") or resource.namespace, name)
    yield from _argo(resource, labels, annotations)
    if f"{_HELM_RELEASE}/name" in labels:
        flux = _flux(resource, _HELM_RELEASE, "HelmRelease", "upgrade, or sooner if it corrects drift")
        yield flux._replace(release=helm or flux.release)
    if f"{_KUSTOMIZE}/name" in labels:
        flux, marks = _flux(resource, _KUSTOMIZE, "Kustomization", "reconciliation"), labels | annotations
        reconcile, ssa = (marks.get(f"{_KUSTOMIZE}/{each}", "").lower() for each in ("reconcile", "ssa"))
        yield (
            flux._replace(effect="") if reconcile == "disabled" or ssa in ("ignore", "ifnotpresent") else flux
        )
    if helm:
        yield Manager(
            HELM,
            helm,
            f"Its annotation {_HELM} names the release {helm.name}.",
            "Helm 4's next upgrade fails with a conflict on an edited field, and Helm 3's can undo the edit.",
            "Make the change in the release's values or chart. After an edit, pass --force-conflicts.",
        )


def _argo(resource: Resource, labels: dict[str, str], annotations: dict[str, str]) -> Iterator[Manager]:
    # The annotation names its object, and Argo CD ignores a copy of it on another.
    tracking = annotations.get(_TRACKING_ID, "")
    if application := tracking.partition(":")[0] if tracking.endswith(f"/{resource.name}") else "":
        evidence = f"Its annotation {_TRACKING_ID} names the Application {application}."
    elif application := labels.get(_ARGO_LABEL, ""):
        evidence = f"Its label {_ARGO_LABEL} names the Application {application}."
    elif not any(each.get("manager") in _ARGO_MANAGERS for each in resource.managed_fields):
        return
    elif application := labels.get(_INSTANCE, ""):
        # Argo CD 2 tracks by a label that many charts also set, so it counts only beside that manager.
        evidence = f"Argo CD has written it, and its label {_INSTANCE} names the Application {application}."
    elif found := [each.name for each in managers_of(resource, "spec") if each.name in _ARGO_MANAGERS]:
        evidence = f"Its spec was written by {found[0]}."
    else:
        return
    # An Application outside Argo CD's own namespace is written namespace_name.
    namespace, _, name = application.rpartition("_")
    yield Manager(
        ARGO,
        Release(ARGO, namespace or "argocd", name) if application else None,
        evidence,
        "Argo CD will undo an edit at the next sync, and at once if self-heal is on.",
        "Make the change in the Application's source.",
    )


def _flux(resource: Resource, group: str, kind: str, when: str) -> Manager:
    namespace, name = (resource.labels.get(f"{group}/{each}", "") for each in ("namespace", "name"))
    return Manager(
        FLUX,
        Release(FLUX, namespace or resource.namespace, name) if name else None,
        f"Its labels name the {kind} {f'{namespace}/{name}'.lstrip('/')}.",
        f"Flux will undo an edit at the next {when}.",
        f"Make the change in the source of the {kind}, or suspend it first.",
    )

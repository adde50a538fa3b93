"""What an Argo CD Application or a Flux object says of its latest sync."""

from datetime import datetime
from typing import NamedTuple

from dashboard.resources.objects import Key, Resource, dig, integer, mapping, mappings, parse_time, text
from dashboard.resources.origins.claims import Claims
from dashboard.resources.provenance import ARGO, FLUX, Release

APPLICATIONS = "applications.argoproj.io"
KUSTOMIZATIONS = "kustomizations.kustomize.toolkit.fluxcd.io"
HELM_RELEASES = "helmreleases.helm.toolkit.fluxcd.io"
GIT_REPOSITORIES = "gitrepositories.source.toolkit.fluxcd.io"
KINDS = (APPLICATIONS, KUSTOMIZATIONS, HELM_RELEASES)


class Sync(NamedTuple):
    claims: Claims
    started: datetime | None
    """None for a Kustomization, which names a revision before it applies it, and gives no times."""
    finished: datetime | None = None
    is_applied: bool = False


def syncer_of(resource: Resource, release: Release) -> tuple[str, Key] | None:
    """The kind and the key of the object that syncs a release's object."""
    if release.tool == ARGO:
        return APPLICATIONS, Key(release.namespace, release.name)
    for kind in (HELM_RELEASES, KUSTOMIZATIONS) if release.tool == FLUX else (HELM_RELEASES,):
        group = kind.partition(".")[2]
        if name := resource.labels.get(f"{group}/name"):
            return kind, Key(resource.labels.get(f"{group}/namespace") or resource.namespace, name)
    return None


def repository_of(syncer: Resource) -> str:
    """The name of a Kustomization's GitRepository, if that is in the same namespace."""
    source = mapping(syncer.spec.get("sourceRef"))
    is_near = source.get("kind") == "GitRepository" and source.get("namespace") in (None, syncer.namespace)
    return text(source.get("name")) if is_near else ""


def latest(kind: str, syncer: Resource, repository: str = "") -> Sync | None:
    if kind == APPLICATIONS:
        return _application(syncer)
    if kind == HELM_RELEASES:
        return _helm_release(syncer)
    applied = text(syncer.status.get("lastAppliedRevision"))
    if not (revision := text(syncer.status.get("lastAttemptedRevision")) or applied):
        return None
    is_digest = "sha256:" in revision  # of an OCI artifact or a bucket
    named = {"revision": revision.partition("@")[0]} if is_digest else {"commit": revision}
    return Sync(Claims.cleaned(repository=repository, **named), None, is_applied=revision == applied)


def _application(application: Resource) -> Sync | None:
    state = mapping(application.status.get("operationState"))
    if (started := parse_time(state.get("startedAt"))) is None:
        return None
    claims = Claims()
    told = mapping(state.get("syncResult")) or mapping(dig(state, "operation", "sync"))
    sources = mappings(told.get("sources") or application.spec.get("sources")) or [
        mapping(told.get("source") or application.spec.get("source"))
    ]
    revisions = told["revisions"] if isinstance(told.get("revisions"), list) else [told.get("revision")]
    for source, revision in zip(sources, map(text, revisions), strict=False):
        if chart := text(source.get("chart")):
            claims = claims.over(Claims.cleaned(chart=f"{chart}-{revision}".rstrip("-")))
        else:
            claims = claims.over(Claims.cleaned(commit=revision, repository=text(source.get("repoURL"))))
    for entry in mappings(application.status.get("history"))[-1:]:
        deployed = parse_time(entry.get("deployedAt"))
        if deployed and deployed >= started and (number := integer(entry.get("id"))) is not None:
            claims = claims._replace(revision=str(number))
    return Sync(claims, started, parse_time(state.get("finishedAt")))


def _helm_release(release: Resource) -> Sync | None:
    newest = next(iter(mappings(release.status.get("history"))), {})
    if (started := parse_time(newest.get("lastDeployed"))) is None:
        return None
    chart = "-".join(filter(None, (text(newest.get(name)) for name in ("chartName", "chartVersion"))))
    ends = (each.since for each in release.conditions if each.type in ("Released", "Remediated"))
    claims = Claims.cleaned(revision=str(integer(newest.get("version")) or ""), chart=chart)
    return Sync(claims, started, max([started, *filter(None, ends)]))

"""Which objects are waited for: those that are named, in manifests, selected, or of a release."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from dashboard.cluster import batches, kind_patterns
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.cluster.reading import Query, Reader
from dashboard.resources import refs
from dashboard.resources.objects import DNS_LABEL, Resource
from dashboard.resources.provenance import Release, release_of
from dashboard.resources.refs import GroupKind, Ref
from dashboard.resources.selectors import Selector
from dashboard.resources.wording import enumeration
from dashboard.standalone.explaining import NotFound, resolve_kind
from dashboard.standalone.setup import kinds_of_crd

# No release holds these, although Endpoints carry a copy of their Service's labels.
_NEVER_RELEASED = (kind_patterns.SECRETS, "events", "events.events.k8s.io", "endpoints", "nodes")
# There are too many of these to look for a release's in every namespace.
_NUMEROUS = ("pods", "replicasets.apps", "controllerrevisions.apps", "endpointslices.discovery.k8s.io")


class Manifest(NamedTuple):
    resource: Resource
    place: str
    """Its file and line."""


@dataclass(frozen=True)
class Request:
    """One of: `names`, `kinds` with `selector`, `manifests`, and `release`."""

    namespace: str
    names: tuple[tuple[str, str], ...] = ()
    kinds: tuple[str, ...] = ()
    selector: Selector | None = None
    manifests: tuple[Manifest, ...] = ()
    release: str = ""


class Targets:
    """Objects with names, which are waited for whether or not they exist."""

    def __init__(self, served: Iterable[Kind]) -> None:
        self.served = {kind.type: kind for kind in served}
        self.refs: list[Ref] = []
        self.manifests: dict[Ref, tuple[Resource, Kind]] = {}
        """Each with its kind in the manifest's own version."""
        self.unlisted: list[str] = []
        """The kinds that may hold further targets, and could not be looked at."""

    async def read(self, reader: Reader, thorough: bool) -> dict[Ref, Resource | None]:
        """Raises ApiError. A Secret is never read."""

        async def find(ref: Ref) -> Resource | None:
            return None if ref.type == refs.SECRET else await reader.find(self.served[ref.type], ref.key)

        wanted = self.refs
        return dict(zip(wanted, await batches.each(find, wanted), strict=True))

    def _present(self, found: Iterable[Resource]) -> dict[Ref, Resource | None]:
        """A member that is gone has left the group. If all are gone, all of them are missed."""
        members: dict[Ref, Resource | None] = {Ref.of(each): each for each in found}
        self.refs = sorted(members) or self.refs
        return {ref: members.get(ref) for ref in self.refs}


class _Selected(Targets):
    def __init__(self, served: dict[str, Kind], request: Request, selector: Selector) -> None:
        super().__init__(served.values())
        self._kinds = [resolve_kind(name, served) for name in request.kinds]
        self._namespace, self._query = request.namespace, Query(selector)

    async def read(self, reader: Reader, thorough: bool) -> dict[Ref, Resource | None]:
        lists = await batches.each(lambda kind: reader.list(kind, self._namespace, self._query), self._kinds)
        if members := self._present(each for found in lists for each in found):
            return members
        where = f" in the namespace {self._namespace}" if any(kind.namespaced for kind in self._kinds) else ""
        kinds = " or ".join(kind.kind for kind in self._kinds)
        raise NotFound(f"No {kinds}{where} matches {self._query.labels}. Check the selector and -n.")


class _Released(Targets):
    """No selector finds an annotation. So members are searched for at the start, and again before the end."""

    def __init__(self, served: dict[str, Kind], request: Request) -> None:
        super().__init__(served.values())
        self._namespace, self._name = request.namespace, request.release
        self._releases: set[Release] = set()

    async def read(self, reader: Reader, thorough: bool) -> dict[Ref, Resource | None]:
        if thorough or not self.refs:
            self._present(await self._search(Reader(reader.client)))
        return self._present(filter(None, (await super().read(reader, thorough)).values()))

    async def _search(self, reader: Reader) -> list[Resource]:
        refused: list[Kind] = []

        async def look(kind: Kind) -> list[Resource]:
            scopes = (
                [self._namespace]
                if kind.name in _NUMEROUS
                else ["", self._namespace]
                if kind.namespaced
                else [""]
            )
            for scope in scopes:
                try:
                    return list(filter(release_of, await reader.list(kind, scope, Query(metadata_only=True))))
                except ApiError as error:
                    if is_outage(error, kind.type):
                        raise
            refused.append(kind)
            return []

        kinds = [kind for kind in self.served.values() if kind.name not in _NEVER_RELEASED]
        marked = [
            (release, each)
            for found in await batches.each(look, kinds)
            for each in found
            if (release := release_of(each))
        ]
        refused.sort(
            key=lambda kind: (kind.name not in kind_patterns.WORKLOADS, not kind.namespaced, kind.name)
        )
        self.unlisted = [kind.name for kind in refused]
        named = [(release, each) for release, each in marked if release.name == self._name]
        self._releases = (
            self._releases
            or {release for release, _ in named if release.namespace == self._namespace}
            or {release for release, each in named if each.namespace == self._namespace}
        )
        if not self._releases:
            raise NotFound(self._nothing_found({release for release, _ in marked}))
        return [each for release, each in named if release in self._releases]

    def _nothing_found(self, others: set[Release]) -> str:
        said = f"No object in the namespace {self._namespace} has the marks of a release {self._name}."
        if elsewhere := sorted({each.namespace for each in others if each.name == self._name}):
            return f"{said} There is one in {enumeration(elsewhere)}. Choose it with -n."
        if here := sorted({each.name for each in others if each.namespace == self._namespace}):
            return f"{said} It has {enumeration(here)}."
        return f"{said} You may not list {enumeration(self.unlisted)}." if self.unlisted else said


def is_outage(error: ApiError, kind: GroupKind) -> bool:
    """Whether asking again will tell more. A custom kind's own server or webhook may be down for good."""
    passing = error.status in (401, 410, 429) or error.status >= 500
    return passing and (error.reason == "Unreachable" or kind_patterns.is_built_in(kind.group))


async def resolve(request: Request, served: dict[str, Kind], reader: Reader) -> Targets:
    """Raises NotFound or ApiError."""
    if request.release:
        return _Released(served, request)
    if request.selector is not None:
        return _Selected(served, request, request.selector)
    targets = Targets(served.values())
    for word, name in request.names:
        kind = resolve_kind(word, served)
        targets.refs.append(kind.type.named(request.namespace if kind.namespaced else "", name))
    # The kind of a CRD in the input may not be served yet.
    promised = [kind for each in request.manifests for kind in kinds_of_crd(each.resource)]
    versions = {(kind.type, kind.api_version): kind for kind in (*promised, *served.values())}
    targets.served = {kind.type: kind for kind in promised} | targets.served
    for manifest, place in request.manifests:
        type_ = Ref.of(manifest).type
        if (type_, manifest.api_version) not in versions:
            versions[type_, manifest.api_version] = await _in_version(targets, reader, manifest, place)
        kind = versions[type_, manifest.api_version]
        namespace = (manifest.namespace or request.namespace) if kind.namespaced else ""
        if namespace and not DNS_LABEL.fullmatch(namespace):
            raise NotFound(f"{place}: {namespace} cannot be the name of a namespace.")
        targets.refs.append(ref := type_.named(namespace, manifest.name))
        targets.manifests[ref] = manifest, kind
    targets.refs = list(dict.fromkeys(targets.refs))
    return targets


async def _in_version(targets: Targets, reader: Reader, manifest: Resource, place: str) -> Kind:
    """Discovery names only the preferred version of a kind."""
    if preferred := targets.served.get(Ref.of(manifest).type):
        kind = replace(preferred, version=manifest.api_version.rpartition("/")[2])
        listed = await reader.client.find(kind.root) if DNS_LABEL.fullmatch(kind.version) else None
        if any(each.get("name") == kind.plural for each in refs.at(listed or {}, "resources.*")):
            return kind
    hint = (
        f"It has {preferred.api_version}." if preferred else "Check its spelling, or install its CRD first."
    )
    raise NotFound(f"{place}: The cluster serves no {manifest.kind} in {manifest.api_version}. {hint}")

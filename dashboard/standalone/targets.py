"""Which objects are waited for: those that are named, in manifests, selected, or of a release."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from dashboard.cluster import batches, kind_patterns
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.cluster.reading import Query, Reader
from dashboard.judge.references import uses
from dashboard.resources import refs
from dashboard.resources.objects import DNS_LABEL, Resource
from dashboard.resources.origins.helm import is_hook_run
from dashboard.resources.privacy.secrets import is_bookkeeping
from dashboard.resources.provenance import Release, release_of
from dashboard.resources.refs import GroupKind, Ref
from dashboard.resources.selectors import Selector
from dashboard.resources.wording import enumeration
from dashboard.standalone.explaining import NotFound, resolve_kind
from dashboard.standalone.setup import kinds_of_crd

# Nobody applies these, although Endpoints carry a copy of their Service's labels.
_NEVER_CHANGED = ("events", "events.events.k8s.io", "endpoints", "nodes", "leases.coordination.k8s.io")
# There are too many of these to look for a release's in every namespace.
_NUMEROUS = ("pods", "replicasets.apps", "controllerrevisions.apps", "endpointslices.discovery.k8s.io")


class Manifest(NamedTuple):
    resource: Resource
    file: str
    """Its path, or words for an input that is no file."""
    line: int

    @property
    def place(self) -> str:
        return f"{self.file}: Line {self.line}"


@dataclass(frozen=True)
class Request:
    """At most one of `names`, `kinds` with `selector`, `manifests` and `release`; else the namespace."""

    namespace: str
    names: tuple[tuple[str, str], ...] = ()
    kinds: tuple[str, ...] = ()
    selector: Selector | None = None
    manifests: tuple[Manifest, ...] = ()
    release: str = ""
    ignored: tuple[tuple[str, str], ...] = ()
    """Kinds, each with a name or with none."""
    secrets: bool = False


class Targets:
    """Objects with names, which are waited for whether or not they exist."""

    def __init__(self, served: dict[str, Kind], request: Request) -> None:
        self.served = {kind.type: kind for kind in served.values()}
        self.refs: list[Ref] = []
        self.manifests: dict[Ref, tuple[Resource, Kind]] = {}
        """Each with its kind in the manifest's own version."""
        self.unlisted: list[str] = []
        """The kinds that may hold further targets, and could not be looked at."""
        self.hidden: set[Ref] = set()
        """The targets that may not be read, and that the wait can do without."""
        self.are_optional = False
        """Whether the person did not name them, so that any may be hidden."""
        self._request = request
        self._ignored = {(resolve_kind(word, served).type, name) for word, name in request.ignored}

    def ignores(self, ref: Ref) -> bool:
        return not self._ignored.isdisjoint([(ref.type, ""), (ref.type, ref.name)])

    async def read(self, reader: Reader, thorough: bool) -> dict[Ref, Resource | None]:
        """Raises ApiError."""

        async def find(ref: Ref) -> Resource | None:
            try:
                if ref.type != refs.SECRET or self._request.secrets:
                    return await reader.find(self.served[ref.type], ref.key)
            except ApiError as error:
                if error.status != 403 or not (self.are_optional or ref.type == refs.SECRET):
                    raise
                self.unlisted = sorted({*self.unlisted, self.served[ref.type].name})
            self.hidden.add(ref)
            return None

        wanted = [ref for ref in self.refs if not self.ignores(ref)]
        return dict(zip(wanted, await batches.each(find, wanted), strict=True))

    async def snapshot(self, reader: Reader) -> dict[Ref, Resource]:
        """Those that there are now, which may be none. Raises ApiError."""
        try:
            return {ref: each for ref, each in (await self.read(reader, thorough=True)).items() if each}
        except NotFound:
            return {}

    def fixed(self, served: dict[str, Kind], found: Iterable[Ref]) -> "Targets":
        """The targets once the change is known, for which nothing has to be searched any more."""
        targets = Targets(served, self._request)
        targets.served, targets.manifests = self.served | targets.served, self.manifests
        targets.refs, targets.unlisted = list(dict.fromkeys(found)), self.unlisted
        targets.are_optional = bool(self._request.release)
        return targets

    def _present(self, found: Iterable[Resource]) -> dict[Ref, Resource | None]:
        """A member that is gone has left the group, unless it is a Job. If all are gone, all are missed."""
        members: dict[Ref, Resource | None] = {
            ref: each for each in found if not self.ignores(ref := Ref.of(each))
        }
        self.refs = (
            sorted({*members, *(ref for ref in self.refs if ref.type == refs.JOB)}) if members else self.refs
        )
        return {ref: members.get(ref) for ref in self.refs}

    def _kinds_to_search(self) -> list[Kind]:
        never = (*_NEVER_CHANGED, *(() if self._request.secrets else [kind_patterns.SECRETS]))
        return [kind for kind in self.served.values() if kind.name not in never]


class _Namespace(Targets):
    """Only a command's writes pick among them."""

    _named: list[Ref] | None = None
    """What cannot be listed, and was referred to before the command."""

    async def snapshot(self, reader: Reader) -> dict[Ref, Resource]:
        refused: dict[Kind, ApiError] = {}

        async def look(kind: Kind) -> list[Resource]:
            try:
                return await reader.list(kind, self._request.namespace, Query())
            except ApiError as error:
                if is_outage(error, kind.type):
                    raise
                refused[kind] = error
                return []

        kinds = [
            kind for kind in self._kinds_to_search() if kind.namespaced and kind.name not in _NUMEROUS[1:]
        ]
        found = [each for listed in await batches.each(look, kinds) for each in listed]
        if len(refused) == len(kinds):
            raise next(iter(refused.values()))
        if self._named is None:
            named = {use.target for each in found for use in uses(each) if use.at_start}
            self._named = [ref for ref in sorted(named) if ref.type in {kind.type for kind in refused}]
        found += filter(None, await batches.each(partial(self._get, reader), self._named))
        self.unlisted = _by_importance(refused)
        return {
            ref: each for each in found if not self.ignores(ref := Ref.of(each)) and not is_bookkeeping(each)
        }

    async def _get(self, reader: Reader, ref: Ref) -> Resource | None:
        try:
            return await reader.find(self.served[ref.type], ref.key)
        except ApiError as error:
            if is_outage(error, ref.type):
                raise
            return None


class _Selected(Targets):
    def __init__(self, served: dict[str, Kind], request: Request, selector: Selector) -> None:
        super().__init__(served, request)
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
        super().__init__(served, request)
        self._namespace, self._name = request.namespace, request.release
        self._releases: set[Release] = set()

    async def read(self, reader: Reader, thorough: bool) -> dict[Ref, Resource | None]:
        if thorough or not self.refs:
            self._present(await self._search(Reader(reader.client)))
        return self._present(filter(None, (await super().read(reader, thorough)).values()))

    async def snapshot(self, reader: Reader) -> dict[Ref, Resource]:
        """With the namespace's Secrets and hooks, of which only Helm's record tells whose they are."""

        async def look(kind: Kind) -> list[Resource]:
            try:
                return await reader.list(kind, self._namespace, Query())
            except ApiError as error:
                if is_outage(error, kind.type):
                    raise
                return []

        kinds = [kind for kind in self._kinds_to_search() if kind.type in (refs.SECRET, refs.JOB, refs.POD)]
        others = (each for found in await batches.each(look, kinds) for each in found if is_unmarked(each))
        found = await super().snapshot(reader)
        return found | {ref: each for each in others if not self.ignores(ref := Ref.of(each))}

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

        # Without its annotations, a Secret does not tell its release.
        kinds = [kind for kind in self._kinds_to_search() if kind.name != kind_patterns.SECRETS]
        marked = [
            (release, each)
            for found in await batches.each(look, kinds)
            for each in found
            if (release := release_of(each))
        ]
        self.unlisted = _by_importance(refused)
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


def is_unmarked(resource: Resource) -> bool:
    """Whether it may be of a Helm release without showing it."""
    return Ref.of(resource).type == refs.SECRET or (is_hook_run(resource) and not release_of(resource))


def _by_importance(kinds: Iterable[Kind]) -> list[str]:
    ordered = sorted(
        kinds, key=lambda kind: (kind.name not in kind_patterns.WORKLOADS, not kind.namespaced, kind.name)
    )
    return [kind.name for kind in ordered]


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
    if not request.names and not request.manifests:
        return _Namespace(served, request)
    targets = Targets(served, request)
    for word, name in request.names:
        kind = resolve_kind(word, served)
        targets.refs.append(kind.type.named(request.namespace if kind.namespaced else "", name))
    # The kind of a CRD in the input may not be served yet.
    promised = [kind for each in request.manifests for kind in kinds_of_crd(each.resource)]
    versions = {(kind.type, kind.api_version): kind for kind in (*promised, *served.values())}
    targets.served = {kind.type: kind for kind in promised} | targets.served
    for manifest, place in ((each.resource, each.place) for each in request.manifests):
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

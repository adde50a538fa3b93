"""`plan`: from manifests and deletions to steps, and from those to a prediction."""

from collections import Counter
from dataclasses import dataclass, replace

from dashboard.cluster import batches, kind_patterns
from dashboard.cluster.client import Client
from dashboard.cluster.connection import Connection
from dashboard.cluster.credentials import Target
from dashboard.cluster.discovery import Discovery
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import NAMESPACES, Kind
from dashboard.cluster.reading import Query, Reader
from dashboard.judge.model import Diagnosis, Verdict
from dashboard.judge.predictions.admission import POLICY_GROUPS
from dashboard.judge.predictions.model import FORBIDDEN, Action, Forecast, Step
from dashboard.resources import paths, refs
from dashboard.resources.diff.fields import ABSENT
from dashboard.resources.editable import editable
from dashboard.resources.objects import DNS_LABEL, Key, Resource
from dashboard.resources.provenance import release_of
from dashboard.resources.refs import GroupKind, Ref
from dashboard.standalone import helm, targets
from dashboard.standalone.explaining import NotFound, resolve_kind
from dashboard.standalone.plan import dryruns
from dashboard.standalone.plan.dryruns import Applier, DryRuns
from dashboard.standalone.plan.predicting import AskImage, Predictor
from dashboard.standalone.setup import Setup, kinds_of_crd
from dashboard.standalone.targets import Request, is_outage

_HELM_MARKS = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"
_DEFINITION = "CustomResourceDefinition"
# Of more objects than this, those of their kind in their namespace are listed at once.
_FEW = 5


@dataclass(frozen=True)
class Options:
    manager: str = ""
    force: bool = False
    images: AskImage | None = None


async def plan(target: Target, request: Request, options: Options, setup: Setup) -> list[Forecast]:
    """The request's `names` are deleted. Raises NotFound or ApiError."""
    client = Client(Connection(target))
    try:
        served = await Discovery(client).kinds()
        steps = await _Steps(client, served, request, options).all()
        return await Predictor(Reader(client), served.values(), setup, options.images).predict(steps)
    finally:
        await client.connection.close()


class _Steps:
    def __init__(self, client: Client, served: dict[str, Kind], request: Request, options: Options) -> None:
        self._reader, self._served, self._request, self._options = Reader(client), served, request, options
        self._kinds = {kind.type: kind for kind in served.values()}
        self._promised = {
            kind.type: kind for each in request.manifests for kind in kinds_of_crd(each.resource)
        }
        self._ignores = targets.Targets(
            served | {kind.name: kind for kind in self._promised.values()}, request
        ).ignores
        self._dry = DryRuns(client, Applier())
        self._members: list[Ref] = []
        """What the release has now."""
        self._unchecked: list[str] = []
        self._lists: dict[tuple[Kind, str], dict[str, Resource]] = {}
        self._absent: set[str] = set()
        """The namespaces that do not exist yet."""
        self._coming: set[str] = set()
        """Those that the input has."""
        self._unreadable: list[ApiError] = []

    async def all(self) -> list[Step]:
        request, is_helm = self._request, bool(self._request.release) and await self._find_members()
        self._dry = DryRuns(self._reader.client, Applier(is_helm, self._options.manager, self._options.force))
        placed = (self._placed(each.resource, each.place) for each in request.manifests)
        given = {Ref.of(each): each for each in placed}
        wanted = {
            ref: each
            for ref, each in given.items()
            if not self._ignores(ref) and self._hook(each) is not None
        }
        await self._prepare(wanted)
        steps = await batches.each(self._write, wanted.values())
        if steps and len(self._unreadable) == len(steps):
            raise self._unreadable[0]
        named = [self._named(*each) for each in request.names]
        if both := next((ref for ref in named if ref in given), None):
            raise NotFound(f"{both} is in the input and is to be deleted. Choose one.")
        lacking = [ref for ref in self._members if ref not in given and not self._ignores(ref)]
        deleted = await batches.each(
            lambda ref: self._delete(ref, ref in named), dict.fromkeys((*named, *lacking))
        )
        steps += filter(None, deleted)
        steps = [self._in_context(step, steps) if step.refusal else step for step in steps]
        return [replace(each, unchecked=(*each.unchecked, *self._unchecked)) for each in steps[:1]] + steps[
            1:
        ]

    async def _find_members(self) -> bool:
        """Returns whether the release is Helm's, as one that does not exist yet is taken to be."""
        request, client = self._request, self._reader.client
        recorded = (
            await helm.deployed(client, request.namespace, request.release) if request.secrets else None
        )
        if recorded is not None:
            self._members = [Ref.of(self._placed(each, "Helm's record")) for each in recorded if each.name]
            return True
        marked = await targets.resolve(replace(request, manifests=(), names=()), self._served, self._reader)
        found = await marked.snapshot(self._reader)
        self._members = list(found)
        if found:
            self._unchecked.append(
                "which Secrets the release would lose, as Helm's record of it cannot be read"
            )
        tools = {release.tool for each in found.values() if (release := release_of(each))}
        return not tools or "Helm" in tools

    def _placed(self, manifest: Resource, place: str) -> Resource:
        """As it is sent: in its namespace, with Helm's marks, and without what a cluster assigns."""
        type_, request = Ref.of(manifest).type, self._request
        kind = self._kinds.get(type_) or self._promised.get(type_)
        namespace = (manifest.namespace or request.namespace) if not kind or kind.namespaced else ""
        if namespace and not DNS_LABEL.fullmatch(namespace):
            raise NotFound(f"{place}: {namespace} cannot be the name of a namespace.")
        raw = paths.put(editable(manifest.raw), ("metadata", "namespace"), namespace or ABSENT)
        # Helm marks the definitions among its templates, and not those under crds/.
        is_marked = manifest.kind != _DEFINITION or type_.named("", manifest.name) in self._members
        if self._dry.applier.is_helm and not self._hook(manifest) and is_marked:
            raw = paths.put(raw, ("metadata", "labels", "app.kubernetes.io/managed-by"), "Helm")
            for key, value in zip(_HELM_MARKS, (request.release, request.namespace), strict=True):
                raw = paths.put(raw, ("metadata", "annotations", key), value)
        return Resource(raw)

    def _hook(self, manifest: Resource) -> str | None:
        """`pre` or `post` for a hook that would run, None for any other hook, and empty for what is none."""
        annotations, release = manifest.annotations, self._request.release
        if events := annotations.get("helm.sh/hook"):
            actions = (
                ("install", "upgrade") if not release else ("upgrade",) if self._members else ("install",)
            )
            running = [each.strip() for each in events.split(",") if each.strip().endswith(actions)]
            return (
                None
                if not running
                else "pre"
                if release and any("pre-" in each for each in running)
                else "post"
            )
        phases = annotations.get("argocd.argoproj.io/hook", "")
        return (
            ""
            if not phases
            else "post"
            if any(each.strip().endswith("Sync") for each in phases.split(","))
            else None
        )

    def _named(self, word: str, name: str) -> Ref:
        kind = resolve_kind(word, self._served)
        return kind.type.named(self._request.namespace if kind.namespaced else "", name)

    def _kind_of(self, manifest: Resource) -> Kind | None:
        """The API server converts between the versions that it serves."""
        kind, version = self._kinds.get(Ref.of(manifest).type), manifest.api_version.rpartition("/")[2]
        return replace(kind, version=version) if kind and DNS_LABEL.fullmatch(version) else None

    async def _prepare(self, wanted: dict[Ref, Resource]) -> None:
        async def look(namespace: str) -> None:
            try:
                if await self._reader.find(NAMESPACES, Key("", namespace)) is None:
                    self._absent.add(namespace)
            except ApiError as error:
                if is_outage(error, NAMESPACES.type):
                    raise

        async def fetch(place: tuple[Kind, str]) -> None:
            try:
                self._lists[place] = {each.name: each for each in await self._reader.list(*place, Query())}
            except ApiError as error:
                if is_outage(error, place[0].type):
                    raise

        await batches.each(look, {ref.namespace for ref in wanted} - {""})
        places = Counter(
            (kind, ref.namespace) for ref, each in wanted.items() if (kind := self._kind_of(each))
        )
        # Definitions are large, and a cluster has many besides.
        many = (place for place, count in places.items() if count > _FEW and place[0].kind != _DEFINITION)
        await batches.each(fetch, (each for each in many if self._may_read(each[0])))
        self._coming = {ref.name for ref in wanted if ref.type == NAMESPACES.type}

    def _may_read(self, kind: Kind) -> bool:
        return kind.name != kind_patterns.SECRETS or self._request.secrets

    async def _write(self, manifest: Resource) -> Step:
        ref, kind, hook = Ref.of(manifest), self._kind_of(manifest), self._hook(manifest) or ""
        unasked = Step(ref, None, dryruns.local(manifest), hook=hook)
        if kind is None:
            return self._unserved(unasked, manifest)
        if not self._may_read(kind):
            return replace(unasked, unchecked=("Secrets, as DASHBOARD_SECRETS is off",))
        if ref.namespace in self._absent and (ref.namespace in self._coming or self._dry.applier.is_helm):
            step = await self._dry.create(kind, manifest, stand_in="default")
            told = [f"what admission and your rights allow in {ref.namespace}, which is not there yet"]
            if ref.namespace not in self._coming:
                told.append(f"whether Helm is told to create the namespace {ref.namespace}")
            return replace(step, hook=hook, unchecked=(*step.unchecked, *told))
        try:
            listed = self._lists.get((kind, ref.namespace))
            live = await self._reader.find(kind, ref.key) if listed is None else listed.get(ref.name)
        except ApiError as error:
            self._unreadable.append(error)
            return dryruns.refused(unasked, kind, manifest, error)
        if hook or live is None:
            step = replace(await self._dry.create(kind, manifest), hook=hook)
            is_unserved = step.refusal and not await self._reader.client.find(kind.root)
            return self._unserved(unasked, manifest) if is_unserved else step
        return self._foreign(live) or await self._dry.apply(kind, manifest, live)

    def _unserved(self, step: Step, manifest: Resource) -> Step:
        ref = step.ref
        if ref.type in self._promised:
            return replace(
                step, unchecked=(f"what the API server says to {ref.kind}s, whose CRD comes with them",)
            )
        known = self._kinds.get(ref.type)
        if (
            self._dry.applier.is_helm
            and not self._members
            and not known
            and not kind_patterns.is_built_in(ref.group)
        ):
            return replace(
                step, unchecked=(f"whether the chart has the CRD of {ref.kind}; use --include-crds",)
            )
        advice = f"It has {known.api_version}." if known else "Check its spelling, or install its CRD first."
        said = f"The cluster serves no {ref.kind} in {manifest.api_version}."
        return replace(
            step, refusal=Diagnosis("no-such-kind", said, (ref,), Verdict.FAILED, next_step=advice)
        )

    def _foreign(self, live: Resource) -> Step | None:
        """Helm takes over no object that lacks its marks, and leaves the definitions under crds/ alone."""
        ref, request = Ref.of(live), self._request
        marks = tuple(map(live.annotations.get, _HELM_MARKS))
        if (
            not self._dry.applier.is_helm
            or ref in self._members
            or marks == (request.release, request.namespace)
        ):
            return None
        if ref.kind == _DEFINITION:
            return Step(ref, live, live)
        if ref.type == refs.SECRET and live.labels.get("app.kubernetes.io/managed-by") == "Helm":
            return None  # its annotations are never read
        whose = f"belongs to the release {marks[0]}" if marks[0] else "is not part of the release"
        said, advice = (
            f"It exists and {whose}, so Helm refuses it.",
            "Rename it, or pass --take-ownership to Helm.",
        )
        return Step(ref, live, live, Diagnosis("not-adopted", said, (ref,), Verdict.FAILED, next_step=advice))

    async def _delete(self, ref: Ref, is_named: bool) -> Step | None:
        if (kind := self._kinds.get(ref.type)) is None:
            return None
        if not self._may_read(kind):
            raise NotFound("Secrets are not read while DASHBOARD_SECRETS is off.")
        try:
            live = await self._reader.find(kind, ref.key)
        except ApiError as error:
            if is_named or is_outage(error, ref.type):
                raise
            self._unchecked.append(f"the deletion of {ref}, which cannot be read")
            return None
        if live is None and is_named:
            where = f" in the namespace {ref.namespace}. Choose another with -n" if ref.namespace else ""
            raise NotFound(f"There is no {ref}{where}.")
        if live is None or (not is_named and live.annotations.get("helm.sh/resource-policy") == "keep"):
            return None
        return await self._dry.delete(kind, live)

    def _in_context(self, step: Step, steps: list[Step]) -> Step:
        """The server has judged the write alone. Another part of the input may take its reason away."""
        ref, refusal = step.ref, step.refusal
        assert refusal
        for other in steps:
            if other.action is not Action.UNCHANGED and other is not step and _bears_on(other, step, refusal):
                return replace(
                    step,
                    refusal=None,
                    unchecked=(f"what the API server says to {ref} once {other.ref} is written",),
                )
        return step


def _bears_on(other: Step, step: Step, refusal: Diagnosis) -> bool:
    ref, resource = other.ref, other.after or other.before or Resource({})
    if ref.kind == _DEFINITION:
        return refusal.code != FORBIDDEN and any(
            kind.type == step.ref.type for kind in kinds_of_crd(resource)
        )
    if other.action is Action.CREATE and step.after and ref.name in _named_by(step.after, ref.type):
        return refusal.code in (dryruns.ADMISSION, FORBIDDEN) and (
            ref.kind.endswith("Role") or refusal.code != FORBIDDEN
        )
    if refusal.code != dryruns.ADMISSION or other.action is Action.CREATE:
        return False
    is_near = ref.namespace == step.ref.namespace
    return (
        ref.group.endswith(POLICY_GROUPS)
        or (is_near and ref.kind in ("ResourceQuota", "LimitRange"))
        or (is_near and other.action is Action.DELETE and ref.type == step.ref.type)
        or ref == NAMESPACES.type.named("", step.ref.namespace)
    )


def _named_by(resource: Resource, kind: GroupKind) -> list[object]:
    """What admission looks up for a binding or a bare Pod."""
    if kind.kind.endswith("Role"):
        return [paths.get(resource.raw, ("roleRef", "name"))]
    field = {
        "ServiceAccount": "serviceAccountName",
        "PriorityClass": "priorityClassName",
        "RuntimeClass": "runtimeClassName",
    }
    return [resource.spec.get(field[kind.kind])] if kind.kind in field else []

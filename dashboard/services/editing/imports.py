"""What an import would do to each object, and doing exactly that.

Invariant: apply writes an object only if the plan showed that write, and only while the object is the
one, with the spec, labels and annotations, that the plan was made from.
"""

from dataclasses import dataclass, field, replace
from enum import StrEnum

from dashboard.cluster import batches, kind_patterns
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import NAMESPACES, Kind
from dashboard.history import policy
from dashboard.history.storage import clean
from dashboard.judge.predictions.model import Step
from dashboard.resources.diff.fields import ABSENT, FieldDiff, diff
from dashboard.resources.editable import desired_state, edit_digest
from dashboard.resources.manifests import Document, copies, field_errors
from dashboard.resources.objects import DNS_LABEL, Json, Key, Resource, shorten
from dashboard.resources.paths import get, put
from dashboard.resources.privacy.redaction import gaps
from dashboard.resources.wording import enumeration
from dashboard.services.caller import Caller, unwatched
from dashboard.services.editing import predictions, writes
from dashboard.services.objectref import ObjectRef

_FIELD_ERRORS = 10
_METADATA = ("name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences")


class Effect(StrEnum):
    CREATE = "create"
    CHANGE = "change"
    CREATED = "created"
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    SKIPPED = "skipped"
    REFUSED = "refused"
    UNKNOWN = "no answer"

    @property
    def is_problem(self) -> bool:
        return self in (Effect.REFUSED, Effect.UNKNOWN)


@dataclass(slots=True)
class PlanItem:
    """One object of an import."""

    document: Document
    kind: Kind
    body: Json
    left_out: list[FieldDiff]
    """The manifest's fields that `body` leaves out."""
    effect: Effect | None = None
    seen: str = ""
    """The digest of the object in the cluster; empty if there is none."""
    reasons: list[str] = field(default_factory=list)
    changes: list[FieldDiff] = field(default_factory=list)
    kept: list[FieldDiff] = field(default_factory=list)
    """What the object keeps although the manifest lacks it."""
    defaults: list[FieldDiff] = field(default_factory=list)
    """What the API server fills in again, just as it is."""
    exists: bool = False
    step: Step | None = None

    @property
    def key(self) -> Key:
        return Resource(self.body).key

    @property
    def ref(self) -> ObjectRef | None:
        return ObjectRef(self.kind.name, self.key) if self.exists else None

    @property
    def had_status(self) -> bool:
        return bool(self.document.value.get("status"))

    @property
    def origin(self) -> copies.Origin | None:
        return copies.Origin.noted_on(Resource(self.body))

    @property
    def controller(self) -> str:
        return copies.controller_of(Resource(self.document.value))

    def skip(self) -> None:
        owner = shorten(self.controller.replace("/", " ", 1), 320)
        field = (
            "ownerReferences" if Resource(self.document.value).owners else f"annotation {copies.COPIED_FROM}"
        )
        self.refuse(
            f"Its owner, {owner}, makes it, and a copy would be in that owner’s way. "
            f"For a copy that stands alone, remove its {field}."
        )
        self.effect = Effect.SKIPPED

    def refuse(self, *reasons: str) -> None:
        self.effect, self.reasons = Effect.REFUSED, list(reasons)
        self.changes, self.left_out, self.kept = [], [], []


def items_of(caller: Caller, documents: list[Document], namespace: str, move: bool) -> list[PlanItem]:
    """Refuses what needs no request to be refused. With `move`, every object goes to `namespace`."""
    watched = [watch.kind for watch in caller.cluster.shown() if watch.kind]  # only these have their schemas
    kinds = {(kind.group, kind.kind): kind for kind in (*caller.cluster.kube.served.values(), *watched)}
    items, lines = [], dict[tuple[str, Key], int]()
    for document in documents:
        manifest = Resource(document.value)
        served = kinds.get((manifest.group, manifest.kind))
        kind = served or Kind("", "", clean(manifest.kind.lower(), 63), manifest.kind)
        # The API server converts between the versions that it serves.
        kind = replace(kind, version=manifest.api_version.rpartition("/")[2])
        place = namespace if move else manifest.namespace or namespace
        body, left_out = copies.wanted(manifest)
        body = put(body, ("metadata", "namespace"), place if kind.namespaced else ABSENT)
        item = PlanItem(document, kind, body, left_out)
        if flaw := _flaw(caller, item, served is not None):
            item.refuse(flaw)
        elif (kind.name, item.key) in lines:
            item.refuse(f"The same object is on line {lines[kind.name, item.key]}. Keep one of the two.")
        else:
            lines[kind.name, item.key] = document.line
        items.append(item)
    return items


def _flaw(caller: Caller, item: PlanItem, served: bool) -> str:
    manifest, kind = Resource(item.document.value), item.kind
    if not manifest.kind or not DNS_LABEL.fullmatch(kind.version):
        return "It needs apiVersion and kind. Check their spelling and indentation."
    if kind.name == kind_patterns.SECRETS or (manifest.api_version, manifest.kind) == ("v1", "Secret"):
        return "Secrets are never imported. Use kubectl."
    if not served:
        what = shorten(f"{manifest.kind} in {manifest.api_version}", 200)
        return (
            caller.cluster.kube.error or f"This dashboard knows no {what}. Check the spelling, and its CRD."
        )
    if not caller.cluster.is_editable(kind.name) or not caller.cluster.shows(kind.name):
        return caller.cluster.policy.why_read_only(kind)
    # Onto an existing object only known fields are sent, so the API server would never see a misspelt one.
    if unknown := [name for name in Resource(item.body).metadata if name not in _METADATA]:
        line, advice = item.document.line_of(("metadata", unknown[0])), "Check its spelling and indentation."
        return f"Line {line}, metadata.{shorten(unknown[0], 200)}: Unknown field. {advice}"
    if not isinstance(manifest.metadata.get("finalizers"), list | None):
        return "metadata.finalizers must be a list."
    for name in ("name", "namespace"):
        if not isinstance(manifest.metadata.get(name), str | None):
            return f"metadata.{name} must be text. Put it in quotes."
    for name in ("labels", "annotations"):
        given = manifest.metadata.get(name) or {}
        if not isinstance(given, dict):
            return f"metadata.{name} must be a map of `key: value` lines."
        if wrong := [key for key, value in given.items() if not isinstance(value, str | None)]:
            return f"metadata.{name}.{shorten(wrong[0], 320)} must be text. Put it in quotes."
    if not manifest.name and manifest.metadata.get("generateName"):
        return "With generateName, each import would make another object. Give it a metadata.name instead."
    if not manifest.name:
        return "It needs metadata.name. Check its spelling and indentation."
    if kind.namespaced and not DNS_LABEL.fullmatch(item.key.namespace):
        return "It needs a namespace of lowercase letters, digits and dashes."
    if not caller.cluster.covers(item.key.namespace):
        return unwatched(item.key.namespace)
    return ""


async def plan(caller: Caller, items: list[PlanItem]) -> predictions.Predicted:
    await _Run(caller, dry_run=True).all(items)
    return await predictions.predict(caller, (item.step for item in items if item.step))


async def apply(caller: Caller, items: list[PlanItem]) -> None:
    """`items` carry the plan's effects, which become results."""
    await _Run(caller, dry_run=False).all(items)


class _Run:
    def __init__(self, caller: Caller, dry_run: bool) -> None:
        self._caller = caller
        self._dry_run = dry_run
        self._coming: set[str] = set()
        """The namespaces that the plan creates."""
        self._imported: set[tuple[str, str]] = set()
        """Each object's namespace and Kind/name."""

    async def all(self, items: list[PlanItem]) -> None:
        self._imported = {(item.key.namespace, f"{item.kind.kind}/{item.key.name}") for item in items}
        namespaces = [item for item in items if item.kind.name == NAMESPACES.name]
        await batches.each(self._one, namespaces)
        self._coming = {item.key.name for item in namespaces if item.effect is Effect.CREATE}
        await batches.each(self._one, [item for item in items if item.kind.name != NAMESPACES.name])

    async def _one(self, item: PlanItem) -> None:
        try:
            if item.effect is Effect.SKIPPED or self._comes_with_its_owner(item):
                item.skip()
            elif item.effect is Effect.REFUSED:
                await self._refuse(item, *item.reasons)
            else:
                await self._settle(item)
        except ApiError as error:
            item.refuse(*self._explain(item, error))
            if error.unanswered and not self._dry_run:
                item.effect = Effect.UNKNOWN
                item.reasons.append("It may or may not have been written. Plan again to see.")

    def _comes_with_its_owner(self, item: PlanItem) -> bool:
        return any((place, item.controller) in self._imported for place in (item.key.namespace, ""))

    async def _settle(self, item: PlanItem) -> None:
        caller, kind, key = self._caller, item.kind, item.key
        may_read = await caller.rights.allows("get", kind, *key)
        try:
            if not may_read and item.seen:
                raise writes.Abandoned(caller.refusal("get", kind, key.namespace).message)
            current = await caller.cluster.read(kind, key) if may_read else None
            if self._dry_run:
                item.seen = _digest(item, current)
            _check(item, current)
            if current is None and item.controller:
                item.skip()
            elif current is None:
                await self._create(item, may_read)
            else:
                await self._change(item, current)
        except writes.Abandoned as why:
            await self._refuse(item, str(why), audited=why.audited)

    async def _create(self, item: PlanItem, may_read: bool) -> None:
        try:
            written = await writes.create(self._caller, item.kind, item.body, self._dry_run)
        except ApiError as error:
            if error.reason == "AlreadyExists":
                refusal = self._caller.refusal("get", item.kind, item.key.namespace)
                return item.refuse(_outdated("created") if may_read else f"It exists. {refusal.message}")
            if not (error.lacks_namespace and item.key.namespace in self._coming):
                raise
            written = Resource(item.body)
            item.reasons = ["The API server can check it only once this import has created its namespace."]
        item.effect, item.exists = Effect.CREATE if self._dry_run else Effect.CREATED, not self._dry_run
        item.step = predictions.step_of(None, written)
        item.changes = diff({}, copies.content(written.raw, with_origin=True))
        return None

    async def _change(self, item: PlanItem, current: Resource) -> None:
        def revise(latest: Resource | None) -> Json:
            _check(item, latest)
            assert latest is not None
            wanted, item.kept = copies.applied(latest, item.body, item.kind.root_schema)
            return wanted

        if item.effect is Effect.UNCHANGED:
            before = after = current
        else:
            before, after = await writes.update(self._caller, item.kind, item.key, revise, self._dry_run)
        item.step = predictions.step_of(before, after)
        item.changes = diff(copies.content(before.raw), copies.content(after.raw))
        changed = Effect.CHANGE if self._dry_run else Effect.CHANGED
        item.effect = changed if item.changes else Effect.UNCHANGED
        if item.changes:  # the note of its origin is then written too
            item.changes = diff(*(copies.content(each.raw, with_origin=True) for each in (before, after)))
        # A field is not reported as left out if the object has that very value anyway.
        item.left_out = [each for each in item.left_out if get(after.raw, each.place) != each.old]
        moved = {change.path for change in item.changes}
        filled = diff(desired_state(revise(before)), desired_state(after.raw))
        item.defaults = [change for change in filled if change.added and change.path not in moved]

    async def _refuse(self, item: PlanItem, *reasons: str, audited: bool = False) -> None:
        item.refuse(*reasons)
        if not self._dry_run and not audited:
            # A complaint may quote the value that it is about.
            concealed = policy.conceals(item.kind.name, Resource(item.body))
            why = "Refused by an import." if concealed else " ".join(reasons)
            await writes.refuse(self._caller, item.kind, "patch" if item.seen else "create", item.key, why)

    def _explain(self, item: PlanItem, error: ApiError) -> list[str]:
        if error.lacks_namespace:
            return [f"There is no namespace {item.key.namespace}. Create it first, or choose another."]
        if error.status == 404 and not item.exists:
            return [f"The cluster does not serve {item.kind.title} in version {item.kind.version}."]
        if error.status not in (400, 422):
            return [shorten(error.message, 600)]
        found = field_errors.problems(error.message, error.causes, item.body, item.kind.root_schema)
        return [
            f"Line {item.document.line_of(problem.path)}, {shorten(problem.field, 200)}: {problem.message}"
            if problem.path
            else problem.message
            for problem in found[:_FIELD_ERRORS]
        ]


def _digest(item: PlanItem, current: Resource | None) -> str:
    """What the plan depends on. An autoscaler or a controller may go on with the rest meanwhile."""
    if current is None:
        return ""
    value = put(current.raw, ("metadata", "finalizers"), ABSENT)
    for change in reversed(copies.applied(current, item.body, item.kind.root_schema)[1]):
        if all(isinstance(part, str) for part in change.place):
            value = put(value, change.place, ABSENT)
    return edit_digest(value)


def _check(item: PlanItem, current: Resource | None) -> None:
    item.exists = current is not None
    if _digest(item, current) != item.seen:
        fate = "deleted" if current is None else "changed or replaced" if item.seen else "created"
        raise writes.Abandoned(_outdated(fate))
    if current is not None and current.deleting:
        raise writes.Abandoned("It is being deleted. Import it again once it is gone.")
    if lacking := gaps(item.body, current.raw if current else {}):
        named = enumeration((gap.field for gap in lacking), limit=200)
        raise writes.Abandoned(f"History did not store {named}. Write the value in place of its mark.")


def _outdated(fate: str) -> str:
    return f"It was {fate} after the plan was made. Plan again."

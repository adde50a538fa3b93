"""Writes a draft, or finds out why it cannot be written. Whatever happens, the draft stays as it is."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.resources.diff.fields import ABSENT, FieldDiff, diff
from dashboard.resources.diff.merge import THEIRS, Conflict, follow, merge
from dashboard.resources.editable import editable, mergeable
from dashboard.resources.manifests import assigned, field_errors
from dashboard.resources.manifests.field_errors import FieldError
from dashboard.resources.objects import DNS_LABEL, Json, Key, Resource, shorten, text
from dashboard.resources.paths import describe, get, put, same
from dashboard.services.caller import Caller
from dashboard.services.editing import predictions, writes
from dashboard.services.editing.drafts import Draft
from dashboard.services.editing.predictions import Predicted, StaleWorkload, step_of

NAME = ("metadata", "name")
NAMESPACE = ("metadata", "namespace")


@dataclass(slots=True)
class SaveResult:
    notice: str = ""
    status: int = 200
    saved: Resource | None = None
    """The object as it is now, once the draft has served its purpose."""
    changes: list[FieldDiff] = field(default_factory=list)
    altered: list[FieldDiff] = field(default_factory=list)
    """From what was typed to what the API server stored instead."""
    left_out: list[FieldDiff] = field(default_factory=list)
    """What of an earlier object is not in its draft, or will not be in the new object."""
    conflicts: list[Conflict] = field(default_factory=list)
    offer: str = ""
    """What to offer for a draft whose object is gone: "recreate" or "adopt"."""
    predicted: Predicted | None = None
    asks: bool = False
    """The prediction has an objection, and nothing is written until the person overrules it."""
    stale: list[StaleWorkload] = field(default_factory=list)


async def update(
    caller: Caller,
    kind: Kind,
    key: Key,
    draft: Draft,
    choices: Mapping[str, str],
    dry_run: bool,
    overruled: str = "",
) -> SaveResult:
    """`overruled` is the digest of the objections that the person was asked about."""
    owners = {text(owner.get("uid")) for owner in Resource(draft.base).owners}
    if any(text(owner.get("uid")) not in owners for owner in Resource(draft.wanted).owners):
        advice = (
            "An object whose owner’s uid is unknown here is deleted at once. Keep the owners that it has."
        )
        draft.problems.append(FieldError(advice, assigned.OWNERS))
        return invalid()
    revision, predicted = _Merge(kind, key, draft, choices), Predicted()
    try:
        current = None if dry_run else await caller.cluster.read(kind, key)
        if current and (wanted := _as_saved(current, revision.of(current))):
            predicted = await predictions.predict(caller, [step_of(current, wanted)])
        # A dry run comes before the question, since the API server may refuse the draft anyway.
        asks = predicted.objections not in ("", overruled)
        before, after = await writes.update(caller, kind, key, revision.of, dry_run or asks)
    except writes.Abandoned:
        return revision.outcome
    except ApiError as error:
        outcome = _refused(kind, draft, error, dry_run, revision.value)
        outcome.conflicts = revision.conflicts
        return outcome
    theirs, stored = editable(before.raw), editable(after.raw)
    if dry_run:
        predicted = await predictions.predict(caller, [step_of(before, after)])
    if dry_run or asks:
        return _preview(diff(theirs, stored), revision.conflicts, predicted, asks)
    if not same(theirs, stored):
        notice = "Saved."
    elif after is not before:
        notice = "No changes: the API server filled in what was there."
    elif any(conflict.choice == THEIRS for conflict in revision.conflicts):
        notice = "Took theirs. There was nothing else to write."
    else:
        notice = "No changes."
    stale = await predictions.stale_workloads(caller, predicted)
    return SaveResult(notice, saved=after, altered=_altered(revision.value, stored), stale=stale)


def _as_saved(current: Resource, value: Json) -> Resource | None:
    """The object with the draft's fields, before the API server has seen them. None if nothing changes."""
    if same(editable(current.raw), value):
        return None
    kept = {name: each for name, each in current.metadata.items() if name not in ("labels", "annotations")}
    return Resource(value | {"metadata": kept | Resource(value).metadata, "status": current.status})


@dataclass(slots=True)
class _Merge:
    """Merges the draft with the object as it is at each try, and remembers how the last try went."""

    kind: Kind
    key: Key
    draft: Draft
    choices: Mapping[str, str]
    value: Json = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)
    outcome: SaveResult = field(default_factory=SaveResult)

    def of(self, current: Resource | None) -> Json:
        if current is None or current.uid != self.draft.uid:
            self.outcome = _gone(self.kind, self.key, replaced=current is not None)
            self.outcome.left_out = [] if current else assigned.portable(self.draft.value)[1]
            raise writes.Abandoned(self.outcome.notice)
        base, mine, theirs = map(mergeable, (self.draft.base, self.draft.wanted, editable(current.raw)))
        merged = merge(base, mine, theirs, self.kind.root_schema, self.choices)
        self.value, self.conflicts = editable(merged.value), merged.conflicts
        if not merged.settled:
            notice = "Someone else changed the same field meanwhile. Nothing was written: choose a value."
            if any(self.choices.values()):
                notice = "Nothing was written. These values still need a choice, or have changed since yours."
            self.outcome = SaveResult(notice, 409, conflicts=self.conflicts)
            raise writes.Abandoned("Someone else changed the same field meanwhile.")
        return self.value


def _altered(sent: Json, stored: Json) -> list[FieldDiff]:
    """What the server stored differently: admission may rewrite a value, or its feature may be off."""
    return [
        change
        for change in diff(sent, stored)
        if not change.added and change.old not in (None, "", 0, {}, []) and not isinstance(change.new, list)
    ]


async def adopt(caller: Caller, kind: Kind, key: Key, draft: Draft) -> SaveResult:
    """Moves a draft over to the object that has taken the name, and previews what saving would do to it."""
    try:
        current = await caller.cluster.read(kind, key)
    except ApiError as error:
        return _refused(kind, draft, error, dry_run=True)
    if current is not None:
        draft.uid = current.uid
    return await update(caller, kind, key, draft, {}, dry_run=True)


async def create(caller: Caller, kind: Kind, draft: Draft, dry_run: bool, overruled: str = "") -> SaveResult:
    from_cluster = draft.uid or (draft.document and Resource(draft.document.value).uid)
    body, dropped = (assigned.portable if from_cluster else assigned.without_owners)(draft.wanted)
    new = Resource(body)
    if wrong := [key for key in ("name", "generateName", "namespace") if _is_no_text(new.metadata.get(key))]:
        draft.problems += (FieldError("Must be text. Put it in quotes.", ("metadata", key)) for key in wrong)
        return invalid()
    if not new.metadata.get("name") and not new.metadata.get("generateName"):
        draft.problems.append(FieldError("Enter a name.", NAME))
    if kind.namespaced and not DNS_LABEL.fullmatch(new.namespace):
        draft.problems.append(
            FieldError("Enter a namespace: lowercase letters, digits and dashes.", NAMESPACE)
        )
    if draft.problems:
        return invalid()
    if not kind.namespaced:
        body = put(body, NAMESPACE, ABSENT)
    predicted = Predicted()
    if not dry_run and not await caller.obstacle("create", kind, Resource(body).namespace):
        predicted = await predictions.predict(caller, [step_of(None, Resource(body))])
    asks = predicted.objections not in ("", overruled)
    try:
        result = await writes.create(caller, kind, body, dry_run=dry_run or asks)
    except ApiError as error:
        if error.reason == "AlreadyExists":
            draft.problems.append(FieldError(f"{new.key} exists already. Choose another name.", NAME))
        elif error.lacks_namespace:
            draft.problems.append(FieldError(f"There is no namespace {new.namespace}.", NAMESPACE))
        return invalid() if draft.problems else _refused(kind, draft, error, dry_run)
    if dry_run:
        predicted = await predictions.predict(caller, [step_of(None, result)])
    if dry_run or asks:
        return replace(_preview(diff({}, editable(result.raw)), [], predicted, asks), left_out=dropped)
    places = [*draft.left_out, *(change.place for change in dropped)]
    left_out = ", ".join(describe(path) for path in places if get(body, path) is ABSENT)
    note = f" Not taken over from the earlier one: {shorten(left_out, 1000)}." if left_out else ""
    return SaveResult(f"Created {kind.kind} {result.key}.{note}", saved=result)


def _is_no_text(value: object) -> bool:
    return not isinstance(value, str | None)


def invalid() -> SaveResult:
    return SaveResult("Nothing was written. Correct what is marked, then try again.", 422)


def incomplete() -> SaveResult:
    return SaveResult(
        "Nothing was written. Type each value that history does not hold, or choose to leave it.", 422
    )


def unserved(kind: Kind) -> SaveResult:
    notice = f"The cluster no longer serves {kind.name}. Nothing was written, and your draft is kept."
    return SaveResult(f"{notice} Install its CRD, then save again.", 409)


def _preview(
    changes: list[FieldDiff], conflicts: list[Conflict], predicted: Predicted, asks: bool
) -> SaveResult:
    notice = "The API server accepts this. Nothing is written yet." if changes else "No changes."
    if asks:
        notice = "There is an objection, so nothing is written yet."
    return SaveResult(
        notice, 409 if asks else 200, None, changes, conflicts=conflicts, predicted=predicted, asks=asks
    )


def _gone(kind: Kind, key: Key, replaced: bool) -> SaveResult:
    fate = "deleted and replaced by a new one of the same name" if replaced else "deleted"
    notice = f"{kind.kind} {key} was {fate}. Nothing was written, and your draft is kept."
    return SaveResult(notice, 409, offer="adopt" if replaced else "recreate")


def _refused(
    kind: Kind, draft: Draft, error: ApiError, dry_run: bool, merged: Json | None = None
) -> SaveResult:
    if error.unanswered:
        doubt = "" if dry_run else ", so the change may not have arrived"
        draft.problems.append(FieldError(error.message))
        return SaveResult(f"The cluster did not answer{doubt}. Your draft is kept: try again.", 503)
    sent = merged or draft.wanted
    # Items that someone else has added or removed meanwhile shift the indexes that the server names.
    draft.problems += (
        replace(problem, path=follow(problem.path, sent, draft.wanted, kind.root_schema))
        for problem in field_errors.problems(error.message, error.causes, sent, kind.root_schema)
    )
    status = error.status if error.status in (403, 409) else 422
    return SaveResult("The change was refused, and nothing was written. Your draft is kept.", status)

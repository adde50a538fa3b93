"""Writes a draft, or finds out why it cannot be written. Whatever happens, the draft stays as it is."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.resources import complaints
from dashboard.resources.changes import ABSENT, Change, diff
from dashboard.resources.complaints import Problem
from dashboard.resources.editable import editable, mergeable, reborn
from dashboard.resources.merge import Conflict, merge
from dashboard.resources.objects import DNS_LABEL, Key, Resource
from dashboard.resources.paths import put, same
from dashboard.resources.schema import Schema
from dashboard.web import writes
from dashboard.web.editor.drafts import Draft
from dashboard.web.visit import Visit

ATTEMPTS = 10
NAME = ("metadata", "name")
NAMESPACE = ("metadata", "namespace")


@dataclass(slots=True)
class Outcome:
    notice: str = ""
    status: int = 200
    saved: Resource | None = None
    """The object as it is now, once the draft has served its purpose."""
    changes: list[Change] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    offer: str = ""
    """A way on for a draft whose object is gone: "recreate" or "adopt"."""


def schema_of(kind: Kind) -> Schema:
    return Schema(kind.schema, kind.definitions)


async def update(
    visit: Visit, kind: Kind, key: Key, draft: Draft, choices: Mapping[str, str], dry_run: bool
) -> Outcome:
    base, mine = mergeable(draft.base), mergeable(draft.value)
    conflicts: list[Conflict] = []
    try:
        # Each write is conditional on the version that was merged, and a status write moves that too.
        for _ in range(ATTEMPTS):
            current = await visit.read(kind, key)
            if current is None or current.uid != draft.uid:
                return _gone(kind, key, replaced=current is not None)
            theirs = editable(current.raw)
            merged = merge(base, mine, mergeable(theirs), schema_of(kind), choices)
            conflicts = merged.conflicts
            if not merged.settled:
                notice = "Someone else changed the same field meanwhile. Nothing was written: choose a value."
                return Outcome(notice, 409, conflicts=conflicts)
            if not merged.patch:
                return Outcome("No changes.", saved=None if dry_run else current, conflicts=conflicts)
            try:
                result = await writes.patch(visit, kind, current, merged.patch, dry_run=dry_run)
            except ApiError as error:
                if error.reason == "Conflict" or (error.status == 404 and not await visit.read(kind, key)):
                    continue
                raise
            if dry_run:
                return _preview(diff(theirs, editable(result.raw)), conflicts)
            unchanged = same(theirs, editable(result.raw))
            return Outcome(
                "No changes: the API server filled in what was there." if unchanged else "Saved.",
                saved=result,
            )
    except ApiError as error:
        outcome = _refused(draft, error, dry_run)
        outcome.conflicts = conflicts
        return outcome
    return Outcome(f"Nothing was written: {key} keeps changing. Try again.", 409, conflicts=conflicts)


async def adopt(visit: Visit, kind: Kind, key: Key, draft: Draft) -> Outcome:
    """Moves a draft over to the object that has taken the name, and previews what saving would do to it."""
    try:
        current = await visit.read(kind, key)
    except ApiError as error:
        return _refused(draft, error, dry_run=True)
    if current is not None:
        draft.uid = current.uid
    return await update(visit, kind, key, draft, {}, dry_run=True)


async def create(visit: Visit, kind: Kind, draft: Draft, dry_run: bool) -> Outcome:
    body = reborn(draft.value) if draft.uid else draft.value
    new = Resource(body)
    if not new.metadata.get("name") and not new.metadata.get("generateName"):
        draft.problems.append(Problem("Enter a name.", NAME))
    if kind.namespaced and not DNS_LABEL.fullmatch(new.namespace):
        draft.problems.append(Problem("Enter a namespace: lowercase letters, digits and dashes.", NAMESPACE))
    if draft.problems:
        return invalid()
    if not kind.namespaced:
        body = put(body, NAMESPACE, ABSENT)
    try:
        result = await writes.create(visit, kind, body, dry_run=dry_run)
    except ApiError as error:
        if error.reason == "AlreadyExists":
            draft.problems.append(Problem(f"{new.key} exists already. Choose another name.", NAME))
        elif error.lacks_namespace:
            draft.problems.append(Problem(f"There is no namespace {new.namespace}.", NAMESPACE))
        return invalid() if draft.problems else _refused(draft, error, dry_run)
    if dry_run:
        return _preview(diff({}, editable(result.raw)), [])
    return Outcome(f"Created {kind.kind} {result.key}.", saved=result)


def invalid() -> Outcome:
    return Outcome("Nothing was written. Correct what is marked, then try again.", 422)


def _preview(changes: list[Change], conflicts: list[Conflict]) -> Outcome:
    notice = "The API server accepts this. Nothing is written yet." if changes else "No changes."
    return Outcome(notice, changes=changes, conflicts=conflicts)


def _gone(kind: Kind, key: Key, replaced: bool) -> Outcome:
    fate = "deleted and replaced by a new one of the same name" if replaced else "deleted"
    notice = f"{kind.kind} {key} was {fate}. Nothing was written, and your draft is kept."
    return Outcome(notice, 409, offer="adopt" if replaced else "recreate")


def _refused(draft: Draft, error: ApiError, dry_run: bool) -> Outcome:
    if error.unanswered:
        doubt = "" if dry_run else ", so the change may not have arrived"
        draft.problems.append(Problem(error.message))
        return Outcome(f"The cluster did not answer{doubt}. Your draft is kept: try again.", 503)
    draft.problems += complaints.problems(error.message, error.causes, draft.value)
    status = error.status if error.status in (403, 409) else 422
    return Outcome("The change was refused, and nothing was written. Your draft is kept.", status)

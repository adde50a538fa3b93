"""Changes and their verdicts, from history."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.http import HttpRequest
from django.utils import timezone

from dashboard.api import schemas
from dashboard.api.addresses import address
from dashboard.api.currency import require_current, require_fresh, require_watched
from dashboard.config.threads import in_thread
from dashboard.history import policy
from dashboard.judge.model import Diagnosis
from dashboard.judge.serializing import cause_json
from dashboard.resources.objects import Json, format_time, shorten
from dashboard.services.caller import Caller, Visible
from dashboard.services.changes import change
from dashboard.services.changes.feed import open_changes
from dashboard.services.changes.query import ChangeQuery
from dashboard.services.changes.summary import ChangedObject, ChangeSummary, Consequence
from dashboard.services.errors import Refusal

_CLOCK_SKEW = timedelta(minutes=5)


async def listed(
    request: HttpRequest, caller: Caller, parameters: schemas.ChangeParameters
) -> schemas.ChangeList:
    query = ChangeQuery.parse(parameters.model_dump())
    await _require_known(caller, query)
    reader = await open_changes(caller, query)
    caller.require_answers()
    page = await in_thread(reader.read)
    following = vars(replace(query, after=page.next))
    return schemas.ChangeList(
        items=[schemas.Change(**_summary(request, caller, each)) for each in page.changes],
        next=address(request, "api-changes", query=following) if page.next else None,
    )


async def one(request: HttpRequest, caller: Caller, id_: int) -> schemas.ChangeDetail:
    reader = await open_changes(caller, ChangeQuery())
    _require_recording(caller, await caller.visible())
    # Calling every diff known spares reading its snapshots.
    detail = await in_thread(change.detail, reader, id_, known=lambda line: True)
    moves = [_about(caller, move) | {"verdict": move.verdict} for move in detail.moves]
    return schemas.ChangeDetail.model_validate(_summary(request, caller, detail.summary) | {"moves": moves})


async def _require_known(caller: Caller, query: ChangeQuery) -> None:
    """Refuses a filter on what cannot be seen, so that an empty list always means no such changes."""
    require_watched(caller, query.namespace)
    since, until = query.span()
    if since and since > (until or timezone.now() + _CLOCK_SKEW):
        raise Refusal(400, "This filter cannot be used", f"since is after {'until' if until else 'now'}.")
    if "/" in query.name:
        raise Refusal(
            400, "This filter cannot be used", "name is an object's name, without kind or namespace."
        )
    place = frozenset([query.namespace]) if query.namespace else None
    if query.kind:
        watch = caller.cluster.shown_watch(query.kind)
        if not policy.is_recorded(watch.name):
            raise Refusal(404, "No history", f"DASHBOARD_HISTORY_OFF names {watch.name}.")
        if place and not watch.presumed_kind.namespaced:
            raise Refusal(400, "This filter cannot be used", f"{watch.name} are in no namespace.")
        scope = await caller.list_scope(watch.presumed_kind, query.namespace)
        require_current(caller, watch, place or scope)
        _require_recording(caller, ())
        return
    visible = tuple(
        (watch, place or scope)
        for watch, scope in await caller.visible()
        if not place or scope is None or place <= scope
    )
    _require_recording(caller, visible)
    if not caller.cluster.kube.has_loaded():
        raise Refusal(503, "Waiting for the cluster", "The first lists are on their way. Try again shortly.")
    # A scope leaves out a namespace that has no objects now, so the rights there are asked for directly.
    kinds = [watch.presumed_kind for watch in caller.cluster.shown()]
    if not visible and not any([await caller.rights.allows("list", each, query.namespace) for each in kinds]):
        caller.require_answers()
        where = f" in the namespace {shorten(query.namespace, 70)}" if place else ""
        raise Refusal(403, "Not allowed", f"You may list no kind{where}. A RoleBinding can grant it.")


def _require_recording(caller: Caller, visible: Visible) -> None:
    require_fresh(caller, visible)
    if caller.cluster.recorder.problem:
        raise Refusal(
            503, "The database is away", "The latest changes are not stored yet. Try again shortly."
        )


def with_culprit(caller: Caller, cause: Diagnosis | None) -> Json | None:
    told = cause_json(cause, caller.cluster.kubectl)
    return told | {"change": cause.change} if told and cause else None


def _summary(request: HttpRequest, caller: Caller, summary: ChangeSummary) -> dict[str, Any]:
    return {
        "id": summary.id,
        "cluster": caller.cluster.title,
        "time": format_time(summary.time),
        "verdict": summary.verdict,
        "cause": with_culprit(caller, summary.lead.cause),
        "cause_hidden": summary.lead.cause_is_hidden,
        "took": summary.took,
        "people": summary.people,
        "managers": summary.managers,
        "release": summary.release._asdict() if summary.release else None,
        "source": _source(summary),
        "objects": [_object(caller, each) for each in summary.objects],
        "followed": [_about(caller, each) for each in summary.followed],
        "url": address(request, "api-change", summary.id),
        "html_url": address(request, "change", summary.id),
    }


def _source(summary: ChangeSummary) -> Json | None:
    release, claims = summary.release, summary.claims
    named = {"tool": release and release.tool, "release": release and release.name}
    told = named | {name: getattr(claims, name) for name in ("revision", "chart", "commit", "url", "note")}
    return {name: value or None for name, value in told.items()} if any(told.values()) else None


def _object(caller: Caller, changed: ChangedObject) -> Json:
    return _about(caller, changed) | {
        "action": changed.action,
        "what": changed.what,
        "found_later": changed.found,
        "verdict": changed.verdict,
        "earlier_verdicts": changed.earlier,
        "took": changed.took,
        "cause_hidden": changed.cause_is_hidden,
    }


def _about(caller: Caller, each: ChangedObject | Consequence | change.Move) -> Json:
    return {
        "kind": each.kind,
        **each.ref.key._asdict(),
        "time": format_time(each.time),
        "cause": with_culprit(caller, each.cause),
    }

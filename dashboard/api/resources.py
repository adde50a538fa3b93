"""Objects as they are now, with their judgement."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import orjson
from django.db import Error as DatabaseError
from django.http import HttpRequest

from dashboard.api import schemas
from dashboard.api.addresses import CLUSTER_SCOPE, address
from dashboard.api.changes import with_culprit
from dashboard.api.currency import require_current, require_watched
from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.config.threads import in_thread
from dashboard.judge.model import Blame, warnings_first
from dashboard.judge.serializing import finding_json
from dashboard.resources.objects import Key
from dashboard.services.caller import Caller
from dashboard.services.changes import change
from dashboard.services.changes.feed import open_changes
from dashboard.services.changes.query import ChangeQuery
from dashboard.services.errors import Refusal
from dashboard.services.livescope import LiveScope
from dashboard.services.objects.lists import ListQuery, open_list
from dashboard.services.objects.reading import open_object

_OBJECTS_PER_TURN = 100


async def listed(
    request: HttpRequest, caller: Caller, kind: str, parameters: schemas.ListParameters
) -> schemas.ResourceList:
    query = ListQuery.parse(parameters.model_dump()).of_kind(caller.cluster.shown_watch(kind).presumed_kind)
    require_watched(caller, query.namespace)
    reader = await open_list(caller, kind, query)
    require_current(caller, reader.watch, reader.usable_filter().namespaces)
    entries, after = reader.read_after(parameters.after)
    following = vars(query) | {"page": None, "after": after}
    items: list[schemas.Resource] = []
    for start in range(0, len(entries), _OBJECTS_PER_TURN):
        some = entries[start : start + _OBJECTS_PER_TURN]
        judged = await _judged(request, caller, reader.live_scope, reader.watch, some)
        items += (schemas.Resource(**each) for each in judged)
        await asyncio.sleep(0)
    return schemas.ResourceList(
        items=items, next=address(request, "api-list", kind, query=following) if after else None
    )


async def one(request: HttpRequest, caller: Caller, kind: str, key: Key) -> schemas.ResourceDetail:
    require_watched(caller, key.namespace)
    reader = await open_object(caller, kind, key)
    require_current(caller, reader.watch, frozenset([key.namespace]))
    await reader.catch_up()
    if (state := reader.read()) is None:
        described = reader.watch.presumed_kind
        hint = (
            "Check its namespace and name." if described.namespaced else f"Its namespace is {CLUSTER_SCOPE}."
        )
        raise Refusal(404, f"There is no {described.kind} {key}", f"It may have been deleted. {hint}")
    findings = warnings_first([*state.findings, *filter(None, [state.manager]), *state.about_kind])
    (judged,) = await _judged(request, caller, reader.live_scope, reader.watch, [state.entry])
    return schemas.ResourceDetail.model_validate(
        judged
        | {
            "findings": [finding_json(each, caller.cluster.kubectl) for each in findings],
            "object": orjson.Fragment(state.entry.json),
        }
    )


async def _judged(
    request: HttpRequest, caller: Caller, live_scope: LiveScope, watch: KindCache, entries: Sequence[Entry]
) -> list[dict[str, Any]]:
    causes = {each.uid: live_scope.cause(live_scope.cluster.judgements.of(each)) for each in entries}
    # Judgements move while history is read, so everything else is taken first.
    told = [_entry(request, live_scope, watch, each) for each in entries]
    codes = {uid: each.code for uid, each in causes.items() if each and each.blame is not Blame.SURROUNDINGS}
    if codes and not caller.cluster.recorder.problem:
        with contextlib.suppress(DatabaseError):
            found = await in_thread(change.at_fault, await open_changes(caller, ChangeQuery()), codes)
            for uid, (blame, culprit) in found.items():
                if cause := causes[uid]:
                    causes[uid] = replace(cause, blame=blame, change=culprit.id if culprit else None)
    return [
        each | {"cause": with_culprit(caller, causes[entry.uid])}
        for each, entry in zip(told, entries, strict=True)
    ]


def _entry(request: HttpRequest, live_scope: LiveScope, watch: KindCache, entry: Entry) -> dict[str, Any]:
    judgement = live_scope.cluster.judgements.of(entry)
    cause = live_scope.cause(judgement)
    hidden = cause is None and judgement is not None and judgement.cause is not None
    route = watch.name, entry.key.namespace or CLUSTER_SCOPE, entry.key.name
    return {
        "cluster": live_scope.cluster.title,
        "kind": watch.presumed_kind.kind,
        "namespace": entry.key.namespace,
        "name": entry.key.name,
        "health": entry.health.state,
        "reason": live_scope.reason(entry) if hidden else entry.reason(live_scope.event_scope),
        "verdict": judgement.verdict if judgement else None,
        "cause_hidden": hidden,
        "url": address(request, "api-object", *route),
        "html_url": address(request, "detail", *route),
    }

"""The page "My access": who the person is to Kubernetes, and what that lets them do."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET

from dashboard.access.rights import Scope
from dashboard.cluster.kinds import EVENTS
from dashboard.history.audit import METHOD_KEY
from dashboard.web.visit import Visit

_READS = ("list", "get")
_WRITES = ("create", "patch", "delete")


@require_GET
async def my_access(request: HttpRequest) -> HttpResponse:
    visit = Visit.of(request)
    rows = []
    for kind in (*(watch.presumed_kind for watch in visit.runtime.shown()), EVENTS):
        cells = [_words(await visit.rights.scope(kind, verb)) for verb in _READS]
        if visit.runtime.is_editable(kind.name):
            cells += [_words(await visit.rights.scope(kind, verb)) for verb in _WRITES]
        rows.append({"kind": kind, "cells": cells})
    context = {
        "rows": rows,
        "verbs": _READS + _WRITES,
        "method": await request.session.aget(METHOD_KEY, ""),
        "unanswered": visit.rights.unanswered,
    }
    return await visit.render("access/mine.html", context)


def _words(scope: Scope) -> str:
    return "everywhere" if scope is None else ", ".join(sorted(scope))

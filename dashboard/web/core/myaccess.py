"""The page "My access": who the person is to Kubernetes, and what that lets them do."""

from django.http import QueryDict

from dashboard.access.authz.rights import Scope
from dashboard.services.caller import Caller
from dashboard.services.clusters import permissions
from dashboard.web.core.pages import live_page
from dashboard.web.live.parts import Page, Snapshot


@live_page
async def my_access(caller: Caller, params: QueryDict) -> Page:
    rows = await permissions.by_kind(caller)
    context = {
        "rows": [{"kind": kind, "cells": list(map(_words, scopes))} for kind, scopes in rows],
        "verbs": permissions.READS + permissions.WRITES,
        "user": caller.user,
        "personal": caller.rights.own,
        "unanswered": caller.rights.unanswered,
    }
    return Page("access/mine.html", [Snapshot("core/parts/access", context)], {"method": caller.actor.method})


def _words(scope: Scope) -> str:
    return "everywhere" if scope is None else ", ".join(sorted(scope))

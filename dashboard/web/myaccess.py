"""The page "My access": who the person is to Kubernetes, and what that lets them do."""

from django.http import QueryDict

from dashboard.access.rights import Scope
from dashboard.services import permissions
from dashboard.services.caller import Caller
from dashboard.web.live.feed import Page, Snapshot
from dashboard.web.pages import live_page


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
    return Page("access/mine.html", [Snapshot("access", context)], {"method": caller.actor.method})


def _words(scope: Scope) -> str:
    return "everywhere" if scope is None else ", ".join(sorted(scope))

"""Jump to pages, kinds, namespaces, releases, commits and objects. Ctrl-K shows the same results in a box."""

import contextlib
from typing import Any

from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET

from dashboard.config.threads import in_thread
from dashboard.resources.selectors import SelectorError
from dashboard.services.caller import Caller
from dashboard.services.changes.feed import open_changes
from dashboard.services.changes.query import ChangeQuery, names_commit
from dashboard.services.changes.releases import find_releases
from dashboard.services.changes.summary import ChangeSummary
from dashboard.services.clusters.fanout import ask_each
from dashboard.services.livescope import live_scope_of
from dashboard.services.objects.lists import TEXT_LIMIT
from dashboard.services.objects.search import Match, Search, find_objects
from dashboard.web.core import links, mounts
from dashboard.web.core.errors import is_htmx
from dashboard.web.core.pages import caller_of, respond
from dashboard.web.live.parts import Page, Snapshot

RESULTS = 12
_NAMESPACES = _RELEASES = 3
_CHANGES = 5
_PAGES = {
    "Overview": "overview",
    "Changes": "changes",
    "Activity": "activity",
    "System": "system",
    "My access": "my-access",
}


@require_GET
async def jump(request: HttpRequest) -> HttpResponse:
    page = await _open(caller_of(request), request.GET)
    if page.context["results"] and "go" in request.GET:
        return redirect(page.context["results"][0]["url"])
    if is_htmx(request):
        return render(request, "core/parts/jump_results.html", page.context)
    return await respond(request, page)


async def _open(caller: Caller, params: QueryDict) -> Page:
    typed = params.get("q", "")[:TEXT_LIMIT]
    try:
        search, problem = Search.parse(typed), ""
    except SelectorError as error:
        search, problem = Search(), str(error)
    found = [] if problem or search.selector else await _places(caller, search)
    several, absent = len(caller.clusters) > 1, []
    if spans := several and links.spans(params):
        replies = await ask_each(caller, lambda there: find_objects(there, search, RESULTS))
        for reply in await ask_each(caller, lambda there: _origins(there, search)):
            found += (
                each | {"note": f"{each['note']}, in {reply.cluster.title}"} for each in reply.value or ()
            )
        objects = [(reply.cluster, match) for reply in replies for match in reply.value or ()]
        for cluster, match in sorted(objects, key=lambda each: each[1].distance):
            with mounts.within(cluster):
                found.append(_result(match, f" in {cluster.title}"))
        absent = [reply for reply in replies if reply.problem]
    else:
        found += await _origins(caller, search)
        found += map(_result, await find_objects(caller, search, RESULTS))
    context: dict[str, Any] = {
        "results": found[: RESULTS * len(caller.clusters) if spans else RESULTS],
        "typed": typed,
        "absent": absent,
        "problem": problem,
        "everywhere": several and search and not spans and links.url("jump", q=typed, clusters="all"),
    }
    return Page("core/jump.html", [Snapshot("core/parts/found", context)], context)


jump.open_page = _open  # type: ignore[attr-defined]


async def _places(caller: Caller, search: Search) -> list[dict[str, str]]:
    """Kinds, pages and namespaces. A kind that is named as in kubectl comes first."""

    def matches(words: str, terms: tuple[str, ...] = search.terms) -> bool:
        return all(term in words.casefold() for term in terms)

    kinds = [watch.presumed_kind for watch, _ in await caller.visible()] + caller.cluster.policy.unopened()
    kinds = [
        kind
        for kind in sorted(kinds, key=lambda kind: not search.names(kind))
        if matches(" ".join((kind.title, kind.name, *kind.short_names)))
        or (search.names(kind) and not search.about(kind))
    ]
    pages = _PAGES | {"Compare": "compare"} if search else _PAGES
    terms = search.about_namespaces()
    namespaces = [each for each in await caller.namespaces() if matches(each, terms)] if search else []
    return [
        *({"title": kind.title, "note": kind.name, "url": links.list_url(kind.name)} for kind in kinds),
        *(
            {"title": title, "note": "", "url": reverse(name)}
            for title, name in pages.items()
            if matches(title)
        ),
        *(
            {"title": name, "note": "Namespace", "url": links.url("namespace", name)}
            for name in sorted(namespaces, key=len)[:_NAMESPACES]
        ),
    ]


async def _origins(caller: Caller, search: Search) -> list[dict[str, str]]:
    """Releases by name, and changes by commit or pull request."""
    if not search.terms or search.selector:
        return []
    changes: list[ChangeSummary] = []
    if commit := next(filter(names_commit, search.terms), ""):
        with contextlib.suppress(DatabaseError):
            changes, _ = await in_thread((await open_changes(caller, ChangeQuery(q=commit))).read, _CHANGES)
    releases = find_releases(await live_scope_of(caller), search.terms)[:_RELEASES]
    with mounts.within(caller.cluster):
        return [
            *map(_change_result, changes),
            *(
                {
                    "title": f"{each.namespace}/{each.name}",
                    "note": f"{each.tool} release",
                    "url": links.url("release", each.namespace, each.name),
                }
                for each in releases
            ),
        ]


def _change_result(change: ChangeSummary) -> dict[str, str]:
    lead = change.shown or change.lead
    return {
        "title": change.release.name if change.release else str(lead.ref.key),
        "note": " ".join(["Change", *(each.text for each in change.claims.links)]),
        "image": lead.what,
        "url": links.url("change", str(change.id)),
        "verdict": change.verdict or "",
    }


def _result(match: Match, where: str = "") -> dict[str, str]:
    _, kind, entry, image = match
    return {
        "title": str(entry.key),
        "note": kind.kind + where,
        "image": image,
        "url": links.detail_url(kind.name, entry.key),
        "state": entry.health.shown or "",
    }

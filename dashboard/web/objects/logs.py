"""A container's log: its page, its last lines as a card, and its download. No browser may cache them."""

from itertools import islice
from typing import Any

from django import shortcuts
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.html import escape
from django.utils.http import content_disposition_header
from django.utils.safestring import SafeString, mark_safe
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from dashboard import config
from dashboard.cluster.errors import ApiError
from dashboard.cluster.logs import PAGE_CHARACTERS
from dashboard.resources.logtext import search_pattern
from dashboard.resources.objects import Key, shorten
from dashboard.services.caller import Caller
from dashboard.services.errors import Refusal
from dashboard.services.objects import logs
from dashboard.web.core import links
from dashboard.web.core.pages import caller_of, render

_MARKS_PER_LINE = 10
_TAIL_WIDTH = 400


async def open_log(caller: Caller, pod: Key, query: QueryDict) -> logs.Log:
    return await logs.open_log(
        caller, pod, query.get("container", ""), query.get("previous") in ("1", "true")
    )


def search_of(query: QueryDict) -> str:
    return query.get("q", "")[: logs.SEARCH_CHARACTERS]


def follow_prefix() -> str:
    """Before the address of a log's page, this makes the address of its socket."""
    return f"{config.current().prefix}/follow"


def lines_html(lines: list[str], search: str = "") -> SafeString:
    """For the page and its socket. A template would take ten times as long over a thousand lines."""
    pattern = search_pattern(search)

    def marked(line: str) -> str:
        html, start = "", 0
        for match in islice(pattern.finditer(line), _MARKS_PER_LINE if search else 0):
            html += f"{escape(line[start : match.start()])}<mark>{escape(match[0])}</mark>"
            start = match.end()
        return html + escape(line[start:])

    return mark_safe("".join(f"<div>{marked(line)}</div>" for line in lines))


@never_cache
@require_safe
async def log_page(request: HttpRequest, kind: str, namespace: str, name: str) -> HttpResponse:
    pod, search, status = Key(namespace, name), search_of(request.GET), 200
    log = await open_log(caller_of(request), pod, request.GET)
    address = pod, log.container.name, log.previous
    page_url = links.log_url("logs", *address, q=search)
    context: dict[str, Any] = {
        "log": log,
        "search": search,
        "list_url": links.list_url(kind),
        "namespace_url": links.list_url(kind, namespace=namespace),
        "detail_url": links.detail_url(kind, pod),
        "download_url": links.log_url("log-download", *address),
        "follow_url": follow_prefix() + page_url.removeprefix(config.current().prefix),
        "max_lines": logs.PAGE_LINES,
        "max_characters": PAGE_CHARACTERS,
        "max_search": logs.SEARCH_CHARACTERS,
    }
    try:
        excerpt = await log.page(search)
        context |= {"excerpt": excerpt, "lines": lines_html(excerpt.lines, search)}
    except Refusal as refusal:
        # A container that has not started yet is no error.
        context["notice"], status = refusal, 200 if refusal.status == 404 else refusal.status
    return await render(request, "objects/logs.html", context, status)


@never_cache
@require_safe
async def tail(request: HttpRequest, namespace: str, name: str) -> HttpResponse:
    """A fragment of another page, so a refusal is one sentence with the status 200."""
    pod = Key(namespace, name)
    context: dict[str, Any]
    try:
        log, lines = await (await open_log(caller_of(request), pod, request.GET)).tail()
        context = {
            "log": log,
            "lines": lines_html([shorten(line, _TAIL_WIDTH) for line in lines]),
            "url": links.log_url("logs", pod, log.container.name, log.previous),
        }
    except (Refusal, ApiError) as error:
        context = {"problem": error.message}
    return shortcuts.render(request, "objects/answer/log_tail.html", context)


@never_cache
@require_safe
async def download(request: HttpRequest, namespace: str, name: str) -> HttpResponse:
    log = await open_log(caller_of(request), Key(namespace, name), request.GET)
    excerpt = await log.download()
    lines = list(excerpt.lines)
    if excerpt.read >= logs.DOWNLOAD_LINES or excerpt.read > len(lines):
        lines.insert(0, f"[A download is limited. These are the last {len(lines):,} lines.]")
    if not excerpt.reaches_end:
        lines.append("[The log goes on, and is too large to read to its end.]")
    file = f"{name}.{log.container.name}{'.previous' if log.previous else ''}.log"
    headers = {"Content-Disposition": content_disposition_header(True, file) or "attachment"}
    return HttpResponse("".join(f"{line}\n" for line in lines), "text/plain; charset=utf-8", headers=headers)

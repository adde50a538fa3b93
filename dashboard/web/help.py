"""The page of the manual that findings link to. The dashboard may have no way to the internet."""

import functools
from pathlib import Path

from django.http import HttpRequest, HttpResponse
from django.utils.safestring import mark_safe
from django.utils.text import slugify
from django.views.decorators.http import require_safe
from markdown_it import MarkdownIt

from dashboard.web.visit import Visit

_PAGE = "docs/spec-and-status.md"
_PACKAGE = Path(__file__).resolve().parents[1]


@require_safe
async def spec_and_status(request: HttpRequest) -> HttpResponse:
    visit = Visit.of(request)
    return await visit.render("help.html", {"article": _article()})


@functools.cache
def _article() -> str:
    # A wheel carries the page inside the package, a checkout beside it.
    path = _PACKAGE / _PAGE if (_PACKAGE / _PAGE).exists() else _PACKAGE.parent / _PAGE
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = markdown.parse(path.read_text(encoding="utf-8"))
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            token.attrSet("id", slugify(tokens[position + 1].content))
    html: str = markdown.renderer.render(tokens, markdown.options, {})
    return mark_safe(html)

"""The page of the manual that findings link to. The dashboard may have no way to the internet."""

import functools

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.safestring import mark_safe
from django.utils.text import slugify
from django.views.decorators.http import require_safe

from dashboard.web.core.pages import render

_PAGE = "docs/diagnose/spec-and-status.md"


@require_safe
async def spec_and_status(request: HttpRequest) -> HttpResponse:
    return await render(request, "core/help.html", {"article": _article()})


@functools.cache
def _article() -> str:
    from markdown_it import MarkdownIt  # no start pays for it

    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = markdown.parse((settings.ASSETS_DIR / _PAGE).read_text(encoding="utf-8"))
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            token.attrSet("id", slugify(tokens[position + 1].content))
    html: str = markdown.renderer.render(tokens, markdown.options, {})
    return mark_safe(html)

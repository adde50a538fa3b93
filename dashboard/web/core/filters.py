"""Template filters, built in everywhere."""

import json
import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from django import template
from django.conf import settings
from django.utils.html import escape, format_html
from django.utils.safestring import mark_safe

from dashboard.resources.columns import Cell, CountSince
from dashboard.resources.diff import textdiff
from dashboard.resources.diff.fields import FieldDiff
from dashboard.resources.health import State
from dashboard.resources.manifests import dump
from dashboard.resources.objects import format_time, shorten
from dashboard.resources.provenance import Release
from dashboard.services.objectref import ObjectRef
from dashboard.web.core import links, mounts

register = template.Library()

# Values up to this long are compared at a glance.
_SHORT = 80
# Keep in step with `span` in static/core/times.js, which takes over in the browser.
_UNITS = ((365 * 86400, "y"), (86400, "d"), (3600, "h"), (60, "min"))


@register.simple_tag
def is_demo() -> bool:
    return settings.DEMO


def _span(seconds: float) -> str:
    size, unit = next(((size, unit) for size, unit in _UNITS if seconds >= size), (1, "s"))
    return f"{int(seconds // size)} {unit}"


def _time(moment: datetime | None, style: str) -> str:
    if not moment:
        return "unknown"
    seconds = (datetime.now(UTC) - moment).total_seconds()
    words = (
        f"in {_span(-seconds)}"
        if seconds < -5
        else _span(max(seconds, 0)) + (" ago" if style == "ago" else "")
    )
    stamp = format_time(moment)
    return mark_safe(f'<time datetime="{stamp}" title="{stamp}" data-style="{style}">{words}</time>')


@register.filter
def age(moment: datetime | None) -> str:
    return _time(moment, "age")


@register.filter
def ago(moment: datetime | None) -> str:
    return _time(moment, "ago")


@register.filter
def clock(moment: datetime) -> str:
    """The time of day, which the browser turns into local time."""
    stamp = format_time(moment)
    return format_html(
        '<time datetime="{0}" title="{0}" data-style="clock">{1} UTC</time>', stamp, stamp[11:19]
    )


@register.filter
def duration(seconds: float) -> str:
    return (
        f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s" if seconds < 10 else _span(seconds)
    )


@register.filter
def plural(kind: str) -> str:
    return kind.partition(".")[0]


@register.filter
@lru_cache(maxsize=16, typed=True)
def badge(state: State | str | None) -> str:
    """Health is a word and a shape as well as a colour."""
    if state is None:
        return format_html('<span class="health absent" title="{}">–</span>', "Its kind has no health")
    return format_html('<span class="health {}">{}</span>', state.lower(), state)


@register.filter
def failures(count: int) -> str:
    html = '<span class="failures">{}<span class="visually-hidden"> failed</span></span>'
    return format_html(html, number(count)) if count else ""


@register.filter
def cell(value: Cell) -> str:
    if isinstance(value, CountSince):
        return format_html("{} ({})", value.number, ago(value.time))
    if isinstance(value, datetime):
        return age(value)
    return escape(
        shorten(value, 600) if isinstance(value, str) else "" if value is None else json.dumps(value)
    )


@register.filter
def literal(value: Any, limit: int = 600) -> str:
    """A value as JSON, which shows outer spaces and line breaks, and tells "1" from 1."""
    return shorten(json.dumps(value, ensure_ascii=False), limit)


@register.filter
def changed_lines(change: FieldDiff, width: int) -> list[textdiff.DiffLine]:
    """A line diff, where two values side by side would hide what changed. Empty for any other change."""
    sides = change.old, change.new
    if change.added or change.removed:
        return []
    if all(isinstance(side, str) for side in sides):
        texts, multiline = sides, any("\n" in side for side in sides)
    else:
        texts, multiline = (dump(change.old).removesuffix("\n"), dump(change.new).removesuffix("\n")), False
    if not multiline and all(len(literal(side, _SHORT + 1)) <= min(_SHORT, width - 1) for side in sides):
        return []
    return textdiff.line_diff(*texts, max_lines=min(max(4, width // 20), 500), width=width)


@register.filter
def visible(text: str) -> str:
    """Spells out invisible characters, since a change may consist of just a carriage return."""
    return "".join(each if each.isprintable() or each == "\t" else ascii(each)[1:-1] for each in text)


@register.filter
def in_context(command: str) -> str:
    return mounts.kubectl().aim(command)


@register.filter
def whole_words(command: str) -> str:
    """Keeps each word on one line. A break after a hyphen would split `-o` or `team-a` in two."""
    return mark_safe(re.sub(r"\S+", r"<span>\g<0></span>", escape(command)))


@register.filter
def clip(value: str, limit: int) -> str:
    return shorten(value, limit)


@register.filter
def number(value: int) -> str:
    return f"{value:,}"


@register.filter
def url(ref: ObjectRef) -> str:
    return links.detail_url(*ref)


@register.filter
def release_url(release: Release) -> str:
    return links.url("release", release.namespace, release.name)

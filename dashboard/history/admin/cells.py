"""Small pieces of the review pages."""

from datetime import datetime

from django.utils.html import format_html

from dashboard.history.models import Subject
from dashboard.resources.manifests import dump
from dashboard.resources.objects import Json, format_time


def time(moment: datetime) -> str:
    return format_html(
        '<time datetime="{0}" title="{0}">{1}</time>', format_time(moment), f"{moment:%Y-%m-%d %H:%M:%S}"
    )


def health(subject: Subject) -> str:
    if subject.deleted:
        return format_html('<span class="health gone">{}</span>', "Deleted")
    if not (state := subject.health):
        return format_html('<span class="health absent" title="{}">–</span>', "Its kind has no health")
    return format_html('<span class="health {}" title="{}">{}</span>', state.lower(), subject.reason, state)


def inner(fields: Json, name: str) -> object:
    """The value of `name` if that is the only field, and otherwise all fields."""
    return fields[name] if list(fields) == [name] else fields


def yaml(fields: Json, name: str) -> str:
    return dump(inner(fields, name)) if fields else ""

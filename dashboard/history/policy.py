"""What history keeps of a kind."""

import functools
from collections.abc import Collection

from django.conf import settings

from dashboard import config
from dashboard.cluster import kind_patterns
from dashboard.resources.objects import Json, Resource
from dashboard.resources.privacy import sensitive
from dashboard.resources.privacy.redaction import Pattern, has_marks, redact, unredact


@functools.cache
def is_recorded(kind: str) -> bool:
    return not kind_patterns.chooses(config.current().history_off, kind)


def is_judged(kind: str, is_owned: bool) -> bool:
    """Whether history takes its verdicts. An operator's workload has no changes, but others can harm it."""
    return not is_owned or kind in ("deployments.apps", "statefulsets.apps", "daemonsets.apps")


def redacted(kind: str, resource: Resource) -> Resource:
    return Resource(redact(resource.raw, _patterns(kind), _key()))


def redacted_text(kind: str, text: str, known: Collection[str] = ()) -> str:
    """Redacts text about an object, such as an Event's message."""
    return sensitive.conceal(text, known) if sensitive.CREDENTIALS in _patterns(kind) else text


def comparable(kind: str, earlier: Resource, later: Resource) -> Resource:
    """`earlier` may have been stored when less was redacted, which is no change of the object."""
    return redacted(kind, earlier) if has_marks(later.raw) else earlier


def unredacted(earlier: Json, current: Json) -> Json:
    """A stored state with those of its redacted values that the object still has."""
    return unredact(earlier, current, _key())


def _key() -> bytes:
    return f"redaction {settings.SECRET_KEY}".encode()


@functools.cache
def _patterns(kind: str) -> list[Pattern]:
    return [pattern for only, pattern in config.current().history_redact if only in ("", kind)]


def conceals(kind: str, resource: Resource) -> bool:
    """Whether some of an object's content must not be stored."""
    return not is_recorded(kind) or redacted(kind, resource).raw != resource.raw

"""Lines of history as HTML, for a timeline and for the activity page."""

from django.db.models import Q

from dashboard import runtime
from dashboard.history.models import Sighting
from dashboard.history.timeline import Line
from dashboard.resources.aspects import Aspect
from dashboard.web import links
from dashboard.web.live.feed import Rows, render_partial

ASPECT_FILTERS = {aspect.word: Q(aspects__in=aspect.combinations) for aspect in Aspect}

_FIELDS_PER_SECTION = 12
_GAPS: dict[int, str] = {
    Sighting.LATE: "This was delivered after a lost connection, so it happened before this time.",
    Sighting.FOUND: "Nothing was watching, so the time of this, and any steps on the way, are not known.",
    Sighting.OVERFLOW: "Gap: the buffer for the database was full, so steps before this one are lost.",
}


def render_lines(lines: list[Line], name_objects: bool) -> Rows:
    return Rows({line.id: _render(line, name_objects) for line in lines})


def _render(line: Line, name_object: bool) -> str:
    subject, revision = line.subject, line.revision
    url = links.detail_url(subject.kind, subject.key)
    context = {
        "line": line,
        "limit": _FIELDS_PER_SECTION,
        "object_url": name_object and links.with_query(url, uid=subject.deleted and subject.uid),
    }
    if revision is not None:
        context |= {
            "editable": runtime.current().is_editable(subject.kind),
            "gap": _GAPS.get(revision.sighting, ""),
            "step_url": not revision.is_deletion
            and links.with_query(f"{url}revision/", uid=subject.uid, version=revision.version),
        }
    return render_partial("line", context)

"""Lines of history as HTML, for a timeline and for the activity page."""

from collections.abc import Hashable

from dashboard.cluster.kind_patterns import SECRETS
from dashboard.history.models import Sighting
from dashboard.history.timeline import TimelineEntry
from dashboard.services.clusters.served import ServedCluster
from dashboard.web.core import links
from dashboard.web.live.parts import Rows, render_partial

_FIELDS_PER_SECTION = 12
_GAPS: dict[int, str] = {
    Sighting.LATE: "This was delivered after a lost connection, so it happened before this time.",
    Sighting.FOUND: "Nothing was watching, so the time of this, and any steps on the way, are not known.",
    Sighting.OVERFLOW: "Gap: the buffer for the database was full, so steps before this one are lost.",
}


class LineRenderer:
    """Keeps the HTML of the lines that it last rendered, so an update compares only what is new.

    The ages in that HTML go on ticking in the browser.
    """

    def __init__(self, cluster: ServedCluster, name_objects: bool, brief: bool = False) -> None:
        self._template = "objects/timeline/step" if brief else "objects/timeline/line"
        self._cluster = cluster
        self._name_objects = name_objects
        self._known: dict[str, tuple[Hashable, str]] = {}

    def knows(self, line: TimelineEntry) -> bool:
        return line.id in self._known and self._known[line.id][0] == line.fingerprint

    def render(self, lines: list[TimelineEntry]) -> Rows:
        self._known = {
            line.id: self._known[line.id] if self.knows(line) else (line.fingerprint, self._render(line))
            for line in lines
        }
        return Rows({id_: html for id_, (_, html) in self._known.items()})

    def _render(self, line: TimelineEntry) -> str:
        subject, revision = line.subject, line.revision
        kind, key = subject.kind, subject.key
        context = {
            "line": line,
            "limit": _FIELDS_PER_SECTION,
            "object_url": self._name_objects and links.detail_url(kind, key, subject.deleted and subject.uid),
        }
        if revision is not None:
            context |= {
                "editable": self._cluster.is_editable(kind),
                "gap": _GAPS.get(revision.sighting, ""),
                "step_url": not revision.is_deletion
                and kind != SECRETS
                and links.object_url("revision", kind, key, uid=subject.uid, version=revision.version),
            }
        return render_partial(self._template, context)

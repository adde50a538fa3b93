"""The audit log. Each entry is a row and a log line."""

import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass

from django.http import HttpRequest

from dashboard.history.models import AuditEntry, Cluster
from dashboard.history.storage import clean
from dashboard.resources.diff.fields import ABSENT, FieldDiff
from dashboard.resources.diff.textdiff import common_start
from dashboard.resources.objects import Key, shorten

log = logging.getLogger("dashboard.audit")

Result = AuditEntry.Result

METHOD_KEY = "signed_in_by"
"""Where the session says how its person signed in."""

_VALUE_CHARACTERS = 4000
_FIELDS = 200


@dataclass(frozen=True)
class Actor:
    """Who acts, how they signed in, and from where."""

    person: str
    method: str = ""
    address: str = ""
    batch: str | None = None
    """Set while the person makes several writes that are one change."""

    @classmethod
    def of(cls, request: HttpRequest) -> "Actor":
        person = request.user.get_username() or "(nobody)"
        return cls(person, request.session.get(METHOD_KEY, ""), request.META.get("REMOTE_ADDR", ""))


COMMAND_LINE = Actor("(command line)", "command")


def record(
    actor: Actor,
    action: str,
    result: Result = Result.DONE,
    *,
    cluster: str = "",
    kind: str = "",
    key: Key = Key("", ""),  # noqa: B008
    uid: str = "",
    changes: Iterable[FieldDiff] = (),
    detail: str = "",
) -> AuditEntry:
    """Stores an entry, or raises a database error."""
    entry = AuditEntry.objects.create(
        cluster=Cluster.objects.get_or_create(name=cluster)[0] if cluster else None,
        person=clean(actor.person, 512),
        method=actor.method,
        address=clean(actor.address, 64),
        batch=actor.batch,
        action=action,
        kind=kind,
        namespace=clean(key.namespace, 63),
        name=clean(key.name, 1024),
        uid=uid,
        diff=dump(list(changes)),
        result=result,
        detail=clean(detail, _VALUE_CHARACTERS),
    )
    if result is not Result.PENDING:
        write_line(entry)
    return entry


def write_line(entry: AuditEntry) -> None:
    fields = {
        name: getattr(entry, name)
        for name in (
            "id",
            "person",
            "method",
            "address",
            "action",
            "kind",
            "namespace",
            "name",
            "uid",
            "version",
            "result",
            "detail",
        )
    } | {"cluster": entry.cluster.name if entry.cluster else "", "diff": json.loads(entry.diff)}
    log.info("%s", json.dumps(fields), extra={"fields": fields})


def dump(changes: list[FieldDiff]) -> str:
    stored = [{"field": change.field} | _bounded(change) for change in changes[:_FIELDS]]
    if len(changes) > _FIELDS:
        stored.append({"field": "…", "new": f"{len(changes) - _FIELDS} more fields"})
    return json.dumps(stored)


def _bounded(change: FieldDiff) -> dict[str, object]:
    """Shortens two long values to the part where they begin to differ."""
    sides = {side: value for side, value in (("old", change.old), ("new", change.new)) if value is not ABSENT}
    texts = {
        side: value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
        for side, value in sides.items()
    }
    if all(len(text) <= _VALUE_CHARACTERS for text in texts.values()):
        return sides
    start = max(0, common_start(texts.get("old", ""), texts.get("new", "")) - _VALUE_CHARACTERS // 4)
    cut = "…" if start else ""
    return {side: shorten(cut + text[start:], _VALUE_CHARACTERS) for side, text in texts.items()}

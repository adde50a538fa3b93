"""Which changes are asked for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import durationpy
from django.db.models import Exists, OuterRef, Q, QuerySet

from dashboard.history.models import Subject
from dashboard.history.storage import clean
from dashboard.history.timeline.attribution import made_by
from dashboard.judge.model import Verdict
from dashboard.resources.objects import parse_time, shorten
from dashboard.services.errors import Refusal

_AGE = re.compile(r"\d{1,5}[smhd]", re.ASCII)
_CURSOR = re.compile(r"(\d{1,17})-(\d{1,18})", re.ASCII)
_COMMIT = re.compile(r"[0-9a-fA-F]{4,64}")
_REQUEST = re.compile(r"#([0-9]{1,9})")
_ABBREVIATED = 7
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST = datetime(9000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class ChangeQuery:
    namespace: str = ""
    kind: str = ""
    name: str = ""
    verdict: str = ""
    writer: str = ""
    """A person, or a field manager."""
    q: str = ""
    """A release's name, the start of a commit, or words of a note."""
    since: str = ""
    """A time, or an age such as 20m, which moves on with the clock."""
    until: str = ""
    after: str = ""
    """Where the previous page ended."""
    release: tuple[str, str] | None = None

    @classmethod
    def parse(cls, params: Mapping[str, Any]) -> "ChangeQuery":
        names = ("namespace", "kind", "name", "verdict", "writer", "q", "since", "until", "after")
        given: dict[str, Any] = {name: clean(str(params.get(name) or "").strip(), 512) for name in names}
        query = cls(**given)
        if query.verdict and query.verdict not in list(Verdict):
            raise _unusable(f"verdict is one of {', '.join(Verdict)}.")
        if query.after and not _CURSOR.fullmatch(query.after):
            raise _unusable("after must be as a previous page gave it.")
        query.span()
        return query

    def span(self) -> tuple[datetime | None, datetime | None]:
        return _moment("since", self.since), _moment("until", self.until)

    def edits(self) -> Q:
        """The filter on edits. It leaves out the verdict, which belongs to the change as a whole."""
        since, until = self.span()
        wanted = {
            "namespace": self.namespace,
            "kind": self.kind,
            "subject__name": self.name,
            "began__gte": since,
            "began__lt": until,
        }
        found = Q(**{field: value for field, value in wanted.items() if value})
        if self.release:
            namespace, name = self.release
            found &= Q(change__release=name) & (
                Q(change__release_namespace=namespace) | Q(namespace=namespace)
            )
        if self.writer:
            found &= Q(writer__icontains=self.writer) | made_by(self.writer)
        return found

    def sources(self, readable: QuerySet[Subject]) -> Q:
        """The filter for `q`. What an Application or a Flux object claims counts only if that is readable."""
        if not self.q:
            return Q()
        found = Q(change__release__iexact=self.q) | Q(source__note__icontains=self.q)
        if number := _REQUEST.fullmatch(self.q):
            found = Q(source__note__regex=rf"(#|/pulls?/|[_-]?requests?/){number[1]}([^0-9]|$)")
        elif _COMMIT.fullmatch(self.q):
            synced = Exists(readable.filter(pk=OuterRef("change__syncer")))
            found |= _of_commit("source", self.q) | Q(synced, _of_commit("change__source", self.q))
        return found


def names_commit(typed: str) -> bool:
    """Whether it is a commit as git abbreviates it, or a pull request's number such as #812."""
    return bool(_REQUEST.fullmatch(typed) or (_COMMIT.fullmatch(typed) and len(typed) >= _ABBREVIATED))


def _of_commit(field: str, typed: str) -> Q:
    """Either may be the abbreviation of the other."""
    shorter = (Q(**{f"{field}__commit__iexact": typed[:end]}) for end in range(_ABBREVIATED, len(typed))[:6])
    return Q(Q(**{f"{field}__commit__istartswith": typed}), *shorter, _connector=Q.OR)


def cursor(time: datetime, id_: int) -> str:
    return f"{max(0, (time - _EPOCH) // timedelta(microseconds=1))}-{id_}"


def older_than(after: str) -> Q:
    if not (found := _CURSOR.fullmatch(after)):
        return Q()
    time = _EPOCH + timedelta(microseconds=int(found[1]))
    return Q(began__lte=time) & ~Q(began=time, change__gte=int(found[2]))


def _moment(name: str, given: str) -> datetime | None:
    if not given:
        return None
    if _AGE.fullmatch(given):
        return datetime.now(UTC) - durationpy.from_str(given)
    # A plus in a query arrives as a space.
    if (moment := parse_time(given) or parse_time(given.replace(" ", "+"))) is None:
        raise _unusable(f"{name} is {shorten(given, 40)!r}. Write it like 20m or 2030-01-31T14:00Z.")
    return min(max(moment, _EPOCH), _LATEST)


def _unusable(why: str) -> Refusal:
    return Refusal(400, "This filter cannot be used", why)

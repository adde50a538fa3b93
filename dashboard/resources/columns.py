"""kubectl's own columns, from the API server's Table answers."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain, count
from typing import Any, NamedTuple

import durationpy

from dashboard.resources.objects import Json, Resource, parse_time, shared, shorten, text

CELL_LIMIT = 200

_DURATION = r"(?:\d{1,6}[ydhms]){1,2}"
_AGE = re.compile(_DURATION, re.ASCII)
_COUNT_WITH_AGE = re.compile(rf"(\d{{1,9}}) \(({_DURATION}) ago\)", re.ASCII)
_LEADING_NUMBER = re.compile(r"\d{1,15}", re.ASCII)
# Built-in kinds print ages into columns of type string.
_AGE_COLUMNS = ("Last Seen", "First Seen", "Last Schedule")
# How the API server describes a column of the object's own age: a built-in one, and a CRD's.
_OWN_AGE = re.compile(r"^CreationTimestamp is |: \.metadata\.creationTimestamp$")
# How far the server's clock and the age of its answer may be from ours.
_SLACK = timedelta(seconds=30)


class CountSince(NamedTuple):
    """A cell such as a Pod's restarts, "3 (5m ago)"."""

    number: int
    time: datetime


Cell = str | int | float | bool | datetime | CountSince | None


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: str
    description: str = ""
    position: int = -1
    """The place of its cell in a row of the server's Table."""

    @property
    def slug(self) -> str:
        return re.sub(r"\W+", "-", self.name.lower()).strip("-")


def parse_columns(definitions: list[Json]) -> tuple[Column, ...]:
    """What `kubectl get` prints, less the object's own name and age, which every list has anyway."""
    return tuple(
        Column(
            name := text(raw.get("name")),
            "date" if name in _AGE_COLUMNS else text(raw.get("type")),
            text(raw.get("description")),
            position,
        )
        for position, raw in enumerate(definitions)
        if not raw.get("priority") and not _is_own(position, raw)
    )


def _is_own(position: int, definition: Json) -> bool:
    """Whether a column is the object's own name or age. A CRD may give these titles to any field."""
    title = text(definition.get("name")).lower()
    if title == "name":
        return position == 0 or definition.get("format") == "name"
    return title in ("age", "created at") and bool(_OWN_AGE.search(text(definition.get("description"))))


def sort_names(columns: Iterable[Column], reserved: Container[str]) -> list[str]:
    """A name for each column in an address. None is reserved, and no two are alike."""
    names: list[str] = []
    for column in columns:
        stem = f"column-{column.slug}" if column.slug in reserved or not column.slug else column.slug
        candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
        names.append(next(name for name in candidates if name not in names))
    return names


def parse_cell(column: Column, value: Any, resource: Resource, now: datetime) -> Cell:
    """Turns the server's frozen ages, such as "63s", back into times."""
    if not isinstance(value, str):
        return value if isinstance(value, int | float) else None
    if column.type == "date" or (column.name == "Age" and _AGE.fullmatch(value)):
        return (
            _moment(value, resource, now) if _AGE.fullmatch(value) else parse_time(value) or _date_of(value)
        )
    if column.name == "Restarts" and (match := _COUNT_WITH_AGE.fullmatch(value)):
        return CountSince(int(match[1]), _moment(match[2], resource, now))
    return shared(shorten(value, CELL_LIMIT))


def _date_of(value: str) -> Cell:
    # The server prints "<invalid>" for a time in the future, and kubectl shows that as it is.
    return shorten(value, CELL_LIMIT) if value != "<none>" else None


def _moment(age: str, resource: Resource, now: datetime) -> datetime:
    """The object's own timestamp that the age was printed from, or failing that an estimate."""
    latest = now - min(durationpy.from_str(age), timedelta(days=365_000))
    earliest = latest - durationpy.from_str(f"1{age[-1]}")
    fields = [resource.status, resource.spec, resource.metadata.get("creationTimestamp")]
    fitting = [time for time in _times(fields) if earliest - _SLACK <= time <= latest + _SLACK]
    return min(fitting, key=lambda time: abs(time - latest), default=latest.replace(microsecond=0))


def _times(value: Any) -> Iterator[datetime]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _times(item)
    elif isinstance(value, str) and value[10:11] == "T" and (time := parse_time(value)):
        yield time


def sort_key(cell: Cell) -> tuple[int, float, str]:
    """Orders a column whatever it holds: numbers and times, then text, then empty cells."""
    if isinstance(cell, CountSince):
        return 0, cell.number, ""
    if isinstance(cell, datetime):
        return 0, -cell.timestamp(), ""
    if isinstance(cell, str):
        number = _LEADING_NUMBER.match(cell)
        return (0, int(number[0]), cell) if number else (1, 0, cell.casefold())
    return (2, 0, "") if cell is None else (0, cell, "")

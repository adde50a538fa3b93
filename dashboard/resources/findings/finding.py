"""What every finding consists of."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from dashboard.resources.objects import shorten

_NAMED = 5


class Severity(StrEnum):
    WARNING = "warning"
    NOTE = "note"


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    severity: Severity
    title: str
    evidence: str
    cause: str
    next_step: str
    command: str = ""
    time: datetime | None = None
    """When a wait began, or when something last happened."""


def enumeration(names: Iterable[str], limit: int = 160) -> str:
    """A few names in a sentence, however many and long they are."""
    found = list(names)
    words = [shorten(name, limit) for name in found[:_NAMED]]
    if len(found) > _NAMED:
        words.append(f"{len(found) - _NAMED} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))

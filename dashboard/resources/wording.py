"""Numbers and names within a sentence."""

from collections.abc import Iterable

from dashboard.resources.objects import shorten

_NAMED = 5


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def enumeration(names: Iterable[str], limit: int = 160) -> str:
    """A few names in a sentence, however many and long they are."""
    found = list(names)
    words = [shorten(name, limit) for name in found[:_NAMED]]
    if len(found) > _NAMED:
        words.append(f"{len(found) - _NAMED} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))

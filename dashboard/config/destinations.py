"""DASHBOARD_NOTIFY. Its URLs hold secrets, so no error repeats any part of one."""

import re
from dataclasses import dataclass, field

from dashboard.config import parsers
from dashboard.judge.model import Verdict

ALARMS = (Verdict.FAILED, Verdict.HELD)

# Apprise also writes a channel after a #, but never with an equals sign.
_LIMITS = re.compile(r"#(\w+=[^#]*)$")
_MISPLACED = re.compile(r"[?&#](namespace|verdict)s?=|#(namespaces|verdicts)\b", re.IGNORECASE)
_EXAMPLE = "End the URL like #namespaces=shop,pay&verdicts=failed&name=ops."


@dataclass(frozen=True)
class Destination:
    url: str = field(repr=False)
    """The URL for Apprise, without the dashboard's own limits."""
    name: str
    namespaces: tuple[str, ...] = ()
    """The namespaces to report on. Empty means all, and cluster-scoped objects too."""
    verdicts: tuple[Verdict, ...] = ALARMS


def parse(value: str) -> tuple[Destination, ...]:
    found: list[Destination] = []
    for number, word in enumerate(dict.fromkeys(value.split()), 1):
        try:
            found.append(_destination(word, number))
            if found[-1].name in (each.name for each in found[:-1]):
                raise ValueError("has the name of an earlier one. Choose another.")
        except ValueError as error:
            raise ValueError(f"destination {number} {error}") from None
    return tuple(found)


def _destination(word: str, number: int) -> Destination:
    url, *fragment = _LIMITS.split(word)
    if not (scheme := re.match(r"([a-zA-Z][a-zA-Z0-9]{1,31})://.", url)):
        raise ValueError("is not a URL. Write Apprise URLs, such as slack://…, with white space between.")
    pairs = [each.partition("=")[::2] for each in fragment[0].split("&")] if fragment else []
    limits = dict(pairs)
    if _MISPLACED.search(url) or len(limits) < len(pairs):
        raise ValueError(f"has a limit twice, or in the wrong place. {_EXAMPLE}")
    if limits.keys() - {"namespaces", "verdicts", "name"} or not all(
        each.strip(",") for each in limits.values()
    ):
        raise ValueError(f"has a limit that is unknown or empty. {_EXAMPLE}")
    try:
        namespaces = parsers.namespaces(limits.get("namespaces", ""))
    except ValueError:
        raise ValueError(
            "is limited to what is no namespace. Use lower-case letters, digits and dashes."
        ) from None
    verdicts = parsers.items(limits.get("verdicts", "")) or ALARMS
    if set(verdicts) - set(ALARMS):
        raise ValueError("is limited to a verdict that is never sent. Choose from failed and held.")
    name = limits.get("name", f"{scheme[1].lower()}-{number}")
    if not re.fullmatch(r"[\w.-]{1,40}", name):
        raise ValueError("has a bad name. Use up to 40 letters, digits, dots and dashes.")
    return Destination(
        url, name, tuple(sorted(namespaces)), tuple(each for each in ALARMS if each in verdicts)
    )

"""Finds objects of any kind by their words, labels and images."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.kinds import Kind
from dashboard.indexes.lists import Filter
from dashboard.resources import selectors
from dashboard.resources.selectors import Selector
from dashboard.services.caller import Caller

_CANDIDATES = 200
_NAMESPACE = Kind("", "v1", "namespaces", "Namespace", short_names=("ns",))
_SET = re.compile(r"[^\s,]+\s+(?:in|notin)\s*\([^)]*\)?")


@dataclass(frozen=True)
class Search:
    terms: tuple[str, ...] = ()
    """Case-folded."""
    selector: Selector | None = None

    @classmethod
    def parse(cls, typed: str) -> "Search":
        """A word with an equals sign is a label selector, as is `app in (a,b)`. Raises SelectorError."""
        words = [word for each in _SET.sub(" ", typed).split() if (word := each.strip(","))]
        selector = selectors.parse(",".join([*_SET.findall(typed), *(word for word in words if "=" in word)]))
        return cls(tuple(word.casefold() for word in words if "=" not in word), selector or None)

    def __bool__(self) -> bool:
        return bool(self.terms or self.selector)

    def names(self, kind: Kind) -> bool:
        """Whether a word is one that kubectl takes for the kind, alone or as in `svc/web`."""
        return any(term.partition("/")[0] in _spellings(kind) for term in self.terms)

    def about_namespaces(self) -> tuple[str, ...]:
        """The words that do not name that kind, which need not be watched."""
        return self.about(_NAMESPACE) if self.names(_NAMESPACE) else self.terms

    def about(self, kind: Kind) -> tuple[str, ...]:
        """The words that do not name the kind. Beside other words, the start of its name counts."""
        rest, several = [], len(self.terms) > 1 or self.selector
        for term in self.terms:
            head, _, tail = term.partition("/")
            if head in _spellings(kind):
                rest.append(tail)
            elif not (several and kind.name.startswith(term)):
                rest.append(term)
        return tuple(filter(None, rest))


class Match(NamedTuple):
    distance: tuple[int, ...]
    kind: Kind
    entry: Entry
    image: str
    """The image that was found, if the object's other words would not have matched."""


async def find_objects(caller: Caller, search: Search, limit: int) -> list[Match]:
    """The matching objects, the closest match first."""
    found = []
    for watch, scope in await caller.visible() if search else ():
        if not len(watch.store):
            continue
        kind = watch.presumed_kind
        terms, named = search.about(kind), search.names(kind)
        entries = caller.cluster.lists[watch].select(Filter(scope)).entries()
        matches = Filter(None, terms, search.selector, in_images=True).search(entries)
        last = terms[-1] if terms else ""
        # Thousands that match by an image or a namespace must not crowd out the one with that name.
        by_name = islice((each for each in matches if last in each.key.name), _CANDIDATES)
        for entry in {each.uid: each for each in (*by_name, *matches[:limit])}.values():
            name = entry.key.name
            distance = not named, name not in terms, last not in name, bool(entry.owners), len(name)
            found.append(Match(distance, kind, entry, _image(entry, terms)))
    return sorted(found, key=lambda match: match.distance)[:limit]


def _spellings(kind: Kind) -> tuple[str, ...]:
    names = kind.plural, kind.kind.lower(), *kind.short_names
    endings = ("", f".{kind.group}", f".{kind.version}.{kind.group}") if kind.group else ("",)
    return tuple(name + ending for name in names for ending in endings)


def _image(entry: Entry, terms: tuple[str, ...]) -> str:
    wanted = [term for term in terms if term not in entry.words]
    return next((image for term in wanted for image in entry.images.split() if term in image), "")

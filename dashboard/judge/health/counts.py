"""Pairs of a wanted and a ready count, under whatever names."""

import re
from collections.abc import Iterator
from functools import lru_cache

from dashboard.judge.health.signs import Sign
from dashboard.judge.health.words import MAX_LENGTH, split, vocabulary
from dashboard.resources.health import State
from dashboard.resources.objects import Json, integer, text

_REACHED = ("updated", "uptodate", "ready", "available", "healthy", "running", "online")
_WANTED = vocabulary("desired expected wanted target requested")
_FILLERS = vocabulary("number num count of current scheduled")
# Of other things, such as addresses, fewer are available the more are in use.
_MEMBERS = vocabulary("replica node pod instance member machine worker broker server agent shard")
_SIZES = (("", "replica"), ("total", ""), ("", "instance"), ("", "member"), ("", "node"))
_RATIO = re.compile(r"(\d{1,9}) ?/ ?(\d{1,9})")


@lru_cache(maxsize=4096)
def _parse(name: str) -> tuple[str, str]:
    """What is said of the counted things, and their noun: ("ready", "node") for `numberOfReadyNodes`."""
    words = [word for word in split(name) if word not in _FILLERS]
    said = next((word for word in words if word in _REACHED or word in _WANTED or word == "total"), "")
    noun = " ".join(word.removesuffix("s") for word in words if word != said)
    if noun == "size" or (not noun and not said and name == "count"):
        return "total", ""
    return "wanted" if said in _WANTED else said, noun


def _is_steady(said: str, noun: str) -> bool:
    """Whether all of the counted things should be so for good. A bare `running` counts tasks, which end."""
    return noun.rpartition(" ")[2] in _MEMBERS if noun else said != "running"


def _counts(part: Json) -> dict[tuple[str, str], tuple[str, int]]:
    return {
        _parse(name): (name, value)
        for name, value in part.items()
        if type(value) is int and type(name) is str and len(name) <= MAX_LENGTH
    }


def compare_counts(
    wanted: int, present: int, counts: dict[str, int], noun: str = "replicas"
) -> tuple[State, str]:
    for word, count in counts.items():
        if count < wanted:
            return State.PROGRESSING, f"{count} of {wanted} {noun} are {word}."
    if present > wanted:
        return State.PROGRESSING, f"{present} {noun} exist; scaling down to {wanted}."
    return State.READY, f"{wanted} of {wanted} {noun} are ready." if wanted else "Scaled to zero."


def read_counts(part: Json, path: str, spec: Json) -> Iterator[Sign]:
    for name in ("ready", "replicas", "readyReplicas"):
        if name in part and (ratio := _RATIO.fullmatch(text(part[name]))):
            reached, of = map(int, ratio.groups())
            yield Sign(*compare_counts(of, 0, {"ready": reached}), (f"{path}.{name}",))
    if not (counts := _counts(part)):
        return
    nouns = {noun: None for said, noun in counts if said in _REACHED}
    asked = _counts(spec) if nouns else {}
    for noun in nouns:
        reached_ = {
            said: counts[said, noun]
            for said in _REACHED
            if (said, noun) in counts and (said in ("ready", "healthy") or _is_steady(said, noun))
        }
        candidates = [
            ("spec", asked.get(("", noun)) if noun else None),
            (path, counts.get(("wanted", noun))),
            (
                "spec",
                next(filter(None, map(asked.get, _SIZES)), None) if noun in ("", "replica") else None,
            ),
            (path, counts.get(("total", noun)) or (counts.get(("", noun or "replica")))),
        ]
        where, wanted = next(((where, found) for where, found in candidates if found), ("", None))
        if not reached_ or wanted is None:
            continue
        numbers = {said.replace("uptodate", "up to date"): count for said, (_, count) in reached_.items()}
        # Counts of zero are usually left out, so "updated" alone means that none is ready.
        if numbers.keys() == {"updated"} and noun == "replica":
            numbers["ready"] = 0
        present = integer(part.get("replicas")) or 0 if noun == "replica" else 0
        fields = (f"{where}.{wanted[0]}", *(f"{path}.{name}" for name, _ in reached_.values()))
        yield Sign(*compare_counts(wanted[1], present, numbers, f"{noun or 'replica'}s"), fields)

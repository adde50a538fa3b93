"""The lines in which two texts differ, with the changed words marked. Its cost is bounded by its output."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from dashboard.resources.objects import shorten

REMOVED, ADDED, CONTEXT, SKIPPED = "removed", "added", "context", "skipped"

# SequenceMatcher is quadratic at worst, so it gets only this many lines or words at a time.
_WINDOW = 200
_AROUND = 30
_WORD = re.compile(rf"\w{{1,{_AROUND}}}|[ \t]{{1,{_AROUND}}}|.", re.DOTALL)
_WORD_END = re.compile(rf"\w{{0,{_AROUND}}}")


class Part(NamedTuple):
    text: str
    changed: bool = False


class DiffLine(NamedTuple):
    role: str
    parts: list[Part]


def common_start(one: Sequence[object], other: Sequence[object]) -> int:
    """How many items two sequences share at their start. Slices compare far faster than a loop does."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low


def line_diff(old: str, new: str, max_lines: int, width: int) -> list[DiffLine]:
    """At most `max_lines` and a note that there are more. A changed run of words is cut at `width`."""
    context = max_lines >= 10
    lines = list(islice(_lines(old.split("\n"), new.split("\n"), context, max_lines, width), max_lines + 1))
    return (
        lines if len(lines) <= max_lines else [*lines[:max_lines], DiffLine(SKIPPED, [Part("more changes")])]
    )


def _lines(old: list[str], new: list[str], context: bool, max_lines: int, width: int) -> Iterator[DiffLine]:
    numbered, done = len(old) > 1 or len(new) > 1, 0
    for old_start, old_end, new_start, new_end in _blocks(old, new):
        if context and done and done < new_start:
            yield DiffLine(CONTEXT, [Part(shorten(new[done], 3 * _AROUND))])
            done += 1
        first = new_start - 1 if context and new_start > done else new_start
        if numbered and first > done:
            yield DiffLine(SKIPPED, [Part(f"line {first + 1}")])
        if first < new_start:
            yield DiffLine(CONTEXT, [Part(shorten(new[first], 3 * _AROUND))])
        removed, added = old[old_start:old_end], new[new_start:new_end]
        pairs = [_words(*pair, width) for pair in islice(zip(removed, added, strict=False), max_lines)]
        # Pair by pair, so that a cut never leaves only the old side.
        for before, after in pairs:
            yield from (DiffLine(REMOVED, before), DiffLine(ADDED, after))
        for role, rest in ((REMOVED, removed), (ADDED, added)):
            yield from (DiffLine(role, [Part(shorten(line, width))]) for line in rest[len(pairs) :])
        done = new_end
    if context and done < len(new) and new[done]:
        yield DiffLine(CONTEXT, [Part(shorten(new[done], 3 * _AROUND))])


def _blocks(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int, int]]:
    """Each run of old lines with the run of new lines that took its place."""
    at_old = at_new = 0
    while True:
        shared = common_start(old[at_old:], new[at_new:])
        at_old, at_new = at_old + shared, at_new + shared
        if at_old == len(old) and at_new == len(new):
            return
        windows = old[at_old : at_old + _WINDOW], new[at_new : at_new + _WINDOW]
        steps = SequenceMatcher(None, *windows, autojunk=False).get_opcodes()
        # What follows a window's last match may only look different because the window ends there.
        while len(steps) > 1 and steps[-1][0] != "equal":
            steps.pop()
        for tag, old_start, old_end, new_start, new_end in steps:
            if tag != "equal":
                yield at_old + old_start, at_old + old_end, at_new + new_start, at_new + new_end
        at_old, at_new = at_old + steps[-1][2], at_new + steps[-1][4]


def _words(old: str, new: str, width: int) -> tuple[list[Part], list[Part]]:
    start = _whole_words(old, common_start(old, new))
    end = _whole_words(old[start:][::-1], common_start(old[start:][::-1], new[start:][::-1]))
    middles = old[start : len(old) - end], new[start : len(new) - end]
    words = [[match[0] for match in islice(_WORD.finditer(middle), _WINDOW + 1)] for middle in middles]
    runs = [(*middles, True)]
    if max(map(len, words)) <= _WINDOW:
        runs = [
            ("".join(words[0][old_start:old_end]), "".join(words[1][new_start:new_end]), tag != "equal")
            for tag, old_start, old_end, new_start, new_end in SequenceMatcher(
                None, words[0], words[1], autojunk=False
            ).get_opcodes()
        ]
    around = max(_AROUND, width // 4)
    head = old[:start] if start <= around else "…" + old[start - around : start]
    tail = shorten(old[len(old) - end :], around)
    before, after = (
        [
            Part(head),
            *(Part(_fit(text, width if changed else 2 * around), changed) for text, changed in side),
            Part(tail),
        ]
        for side in ([(run[0], run[2]) for run in runs], [(run[1], run[2]) for run in runs])
    )
    return [part for part in before if part.text], [part for part in after if part.text]


def _whole_words(text: str, shared: int) -> int:
    """Shortens the shared part, so that it does not end within a word."""
    word = _WORD_END.match(text[max(0, shared - _AROUND) : shared][::-1])
    return shared - (word.end() if word else 0)


def _fit(text: str, width: int) -> str:
    """Cuts the middle out of a long run, since there is a difference at each end."""
    half = max(width // 2, _AROUND + 1)
    return text if len(text) <= 2 * half else f"{text[:half]}…{text[-half:]}"

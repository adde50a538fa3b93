"""Turns the difference between two renderings into messages that htmx applies."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from dashboard.web.live.parts import Parts, Rows

# Daphne refuses to send more than 1 MiB at once, and a character takes up to four bytes.
MESSAGE_CHARACTERS = 200_000


def messages(old: Parts, new: Parts) -> list[str]:
    """The messages that turn `old` into the new rendering. With an empty `old`, they fit any page."""
    batches = [""]
    for swap in _swaps(old, new):
        if len(batches[-1]) + len(swap) > MESSAGE_CHARACTERS:
            batches.append("")
        batches[-1] += swap
    return [batch for batch in batches if batch]


def _swaps(old: Parts, new: Parts) -> Iterator[str]:
    for target, part in new.items():
        before = old.get(target)
        if part is before:
            continue
        if not isinstance(part, Rows):
            if part != before:
                yield _swap(target, "outerMorph", part)
        elif isinstance(before, Rows):
            yield from _row_swaps(target, before.children, part.children)
        elif sum(map(len, part.children.values())) <= MESSAGE_CHARACTERS:
            yield _swap(target, "innerMorph", str(part))
        else:
            yield _swap(target, "innerMorph", "")
            yield from (_swap(target, "beforeend", html) for html in part.children.values())


def _row_swaps(parent: str, old: dict[str, str], new: dict[str, str]) -> Iterator[str]:
    """htmx finds all targets of a message before it swaps, so rows are placed only by rows that stay."""
    before, after = list(old), list(new)
    stays = set(before)
    if before != after:
        blocks = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
        stays = {row for block in blocks for row in before[block.a : block.a + block.size]}
    yield from (_swap(row, "delete", "") for row in before if row not in stays)
    arriving: list[str] = []
    for row in after:
        if row not in stays:
            arriving.append(new[row])
            continue
        yield from (_swap(row, "beforebegin", html) for html in arriving)
        arriving = []
        if new[row] != old[row]:
            yield _swap(row, "outerMorph", new[row])
    yield from (_swap(parent, "beforeend", html) for html in arriving)


def _swap(target: str, style: str, html: str) -> str:
    return f'<hx-partial hx-target="#{target}" hx-swap="{style}">{html}</hx-partial>'

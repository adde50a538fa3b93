"""What copying from a chat, a web page or an editor does to a manifest, and what to say about it."""

import re

ODD_SPACES = "\u00a0\u2002\u2003\u2007\u2009\u202f\u3000"
ODD_SPACE = "This line has a non-breaking or other special space where a plain one belongs. Replace them all."
JSON_COMMENT = "JSON allows no comments. Remove them, or write YAML, where they start with #."

_ODD_INDENT = re.compile(f" *[{ODD_SPACES}]")
_SLIPS = (
    (
        re.compile(r"(```|~~~)"),
        "This is a Markdown code fence. Remove it, the closing one, and any text outside them.",
    ),
    (re.compile(f'(?:[ -]*|[ -]*+[\\w./"-]+:)[{ODD_SPACES}]'), ODD_SPACE),
    (re.compile(r"(<{7} |={7}$|>{7} )"), "This is a merge conflict's marker. Resolve the conflict first."),
    (re.compile(r"(\$ |PS [^\n>]*> )?kubectl "), "This is a command. Keep only its output."),
    (re.compile(r" *\{\{"), "This is a template. Render it first, with `helm template` for instance."),
    (re.compile("[ {]*[\u201c\u201d]"), 'These are typographic quotes. Replace them with plain ones (").'),
)


def find(content: str, until: int) -> tuple[str, int] | None:
    """The likely cause, and its line, of a syntax error that was noticed on line `until`."""
    lines = content.split("\n", until)[:until]
    # Only the first line and those near the error are checked: others may be a text block's content.
    for number in sorted({1, *range(max(1, len(lines) - 2), len(lines) + 1)}):
        for pattern, message in _SLIPS:
            if pattern.match(lines[number - 1][:200]):
                return message, number
    return None


def oddly_indented(content: str) -> set[int]:
    """The lines on which YAML takes the indentation for the start of a key."""
    if content.isascii():
        return set()
    return {number for number, line in enumerate(content.split("\n"), 1) if _ODD_INDENT.match(line)}

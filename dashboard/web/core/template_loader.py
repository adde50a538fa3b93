"""Loads the project's templates without their indentation, so that formatting them adds no weight to pages.

A list's row, which a socket sends on every change, takes 564 bytes instead of 704. The stylesheets' `:empty`
rules also need elements without stray spaces.

A line break still counts as a space, as in any HTML. It is dropped only where a browser shows none: beside
the tag of a block element, and after a line that renders nothing. A template's last line break is dropped
too, so that an include adds no space. What `<pre>`, `<textarea>` and `<script>` hold stays as it is.
"""

import re

from django.template import Origin
from django.template.loaders import filesystem

_BLOCKS = (
    "article|body|br|dd|details|dialog|div|dl|dt|fieldset|figcaption|figure|form|h[1-6]|head|header|html|"
    "legend|li|link|main|meta|nav|ol|option|p|pre|rect|script|section|summary|table|tbody|td|th|thead|title|"
    "tr|ul"
)
# A template tag among the attributes may hold a ">".
_ATTRIBUTES = r"(?:\{%.*?%\}|[^>])*+"
_BLOCK_TAG = rf"</?(?:{_BLOCKS})(?![\w-]){_ATTRIBUTES}>"
_ARGUMENTS = r"(?:(?!%\}).)*"
_CONTROL = rf"\{{% (?:end)?(?:block|elif|else|empty|for|if|ifchanged|load|spaceless|with) {_ARGUMENTS}%\}}"
_COMMENT = r"\{#(?:(?!#\}).)*#\}"

_BREAK = re.compile(r"[ \t]*\n[ \t\n]*")
_TOKEN = re.compile(
    rf"(?P<break>{_BREAK.pattern})|{_COMMENT}"
    rf"|(?P<tag><(?P<name>pre|script|textarea)\b{_ATTRIBUTES}>)(?P<content>(?s:.*?)</(?P=name)>)"
    rf"|<[a-z]{_ATTRIBUTES}>"
)
_SILENT = re.compile(f"{_CONTROL}|{_COMMENT}")
_OPTIONAL = re.compile(rf"(\{{% if {_ARGUMENTS}%\}}(?:(?!{_CONTROL}).)*)(\{{% endif %\}})")
_STARTS_WITH_BLOCK = re.compile(_BLOCK_TAG)
_ENDS_WITH_BLOCK = re.compile(rf"{_BLOCK_TAG}\Z")


class Loader(filesystem.Loader):
    """Reads only `DIRS`. Other apps' templates may be plain text, or rely on their line breaks."""

    def get_contents(self, origin: Origin) -> str:
        return trim(super().get_contents(origin))


def trim(source: str) -> str:
    lines = _TOKEN.sub(_unindented, source.strip()).split("\0")
    return "".join(map(_with_ending, lines, [*lines[1:], ""]))


def _unindented(token: re.Match[str]) -> str:
    """Puts a tag on one line, and marks each break between lines with a NUL."""
    if token["break"]:
        return "\0"
    return _BREAK.sub(" ", token["tag"] or token[0]) + (token["content"] or "")


def _with_ending(line: str, following: str) -> str:
    """The line, and a space if its line break may separate words."""
    if not following or _STARTS_WITH_BLOCK.match(following) or _SILENT.fullmatch(line):
        return line
    # The space goes inside the condition, so that an element with nothing to show stays `:empty`.
    content, end = optional.groups() if (optional := _OPTIONAL.fullmatch(line)) else (line, "")
    return line if _ENDS_WITH_BLOCK.search(content) else f"{content} {end}"

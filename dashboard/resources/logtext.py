"""Turns whatever a container wrote into lines of bounded length that are safe to show and to print."""

import re

LINE_BYTES = 16 * 1024
CUT = " [line cut]"

# A terminal's control sequences (colours, cursor moves), and its commands (titles, links).
_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\([0-B])")
# Control characters but the tab, and those that break a line or reverse its direction.
_CONTROLS = (*range(9), *range(10, 32), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_SPELT_OUT = {code: ascii(chr(code))[1:-1] for code in _CONTROLS}


def plain(line: bytes) -> str:
    """ANSI sequences are dropped, other control characters spelt out, and invalid UTF-8 replaced."""
    text = line[:LINE_BYTES].removesuffix(b"\r").decode(errors="replace")
    if not text.isprintable():
        text = _ANSI.sub("", text).translate(_SPELT_OUT)
    return text + CUT if len(line) > LINE_BYTES else text


class LineSplitter:
    """Splits bytes into lines. A line that is too long is given at once, as its end may never come."""

    def __init__(self) -> None:
        self._rest = b""
        self._skipping = False

    def feed(self, piece: bytes) -> list[str]:
        if self._skipping:
            _, ended, piece = piece.partition(b"\n")
            self._skipping = not ended
        *lines, self._rest = (self._rest + piece).split(b"\n")
        if len(self._rest) > LINE_BYTES:
            lines.append(self._rest)
            self._rest, self._skipping = b"", True
        return [plain(line) for line in lines]

    def finish(self) -> list[str]:
        """A last line without a line break, as a crash may leave one."""
        return self.feed(b"\n") if self._rest else []


def search_pattern(words: str) -> re.Pattern[str]:
    """A search is for the text as it was typed, in any case. The empty one finds every line."""
    return re.compile(re.escape(words), re.IGNORECASE)

"""What reading a manifest gives: a value that knows its lines, or an error that names one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


class ManifestError(ValueError):
    """Input that cannot be read. `line` counts from 1, and is None if no line is to blame."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(f"Line {line}: {message}" if line else message)
        self.message = message
        self.line = line


@dataclass(slots=True)
class Document:
    """A value, and the lines on which it and its parts were written."""

    value: Any
    line: int
    parts: dict[str | int, "Document"] = field(default_factory=dict, repr=False)

    def line_of(self, path: Sequence[str | int]) -> int:
        """The line of the field at `path`, or of its nearest ancestor that is there."""
        found = self
        for step in path:
            if step not in found.parts:
                break
            found = found.parts[step]
        return found.line

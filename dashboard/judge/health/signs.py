"""One thing that a status says about its object."""

from typing import NamedTuple

from dashboard.resources.health import State


class Sign(NamedTuple):
    state: State
    reason: str
    fields: tuple[str, ...]
    weak: bool = False
    """It counts only if no firm sign says Ready."""


class Context(NamedTuple):
    """What the status as a whole says, which decides how one of its signs is read."""

    vouched: bool = False
    """A condition such as Ready or Available is True."""
    busy: bool = False
    """It says that work is under way."""
    served: bool = False
    """Its phase says that it is in service."""
    resting: bool = False
    """Its phase says that it was stopped."""
    finite: bool = False
    """It runs to completion."""

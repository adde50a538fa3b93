"""The six answers to "how is this object doing?"."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from dashboard.resources.objects import shorten

MAX_REASON = 300


class State(StrEnum):
    READY = "Ready"
    PROGRESSING = "Progressing"
    FAILED = "Failed"
    SUSPENDED = "Suspended"
    TERMINATING = "Terminating"
    UNKNOWN = "Unknown"


@dataclass(frozen=True, slots=True)
class Health:
    state: State
    reason: str


def because(state: State, reason: str) -> Health:
    """A verdict whose reason is one short line, whatever a controller wrote."""
    return Health(state, shorten(" ".join(reason.lstrip()[: 4 * MAX_REASON].split()), MAX_REASON))


# Ready comes last, so an object is Ready only when nothing speaks against it.
_PRECEDENCE = {
    State.TERMINATING: 0,
    State.FAILED: 1,
    State.SUSPENDED: 2,
    State.PROGRESSING: 3,
    State.UNKNOWN: 4,
    State.READY: 5,
}


def worst(signs: Iterable[Health | None]) -> Health | None:
    """The gravest sign; among equals, the first."""
    return min(filter(None, signs), key=lambda sign: _PRECEDENCE[sign.state], default=None)

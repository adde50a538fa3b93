"""The six answers to "how is this object doing?", and what each rests on."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from dashboard.resources.objects import shorten

MAX_REASON = 300
_MAX_PATH = 120


class State(StrEnum):
    READY = "Ready"
    PROGRESSING = "Progressing"
    FAILED = "Failed"
    SUSPENDED = "Suspended"
    TERMINATING = "Terminating"
    UNKNOWN = "Unknown"


class Basis(NamedTuple):
    """Which rule decided, and from which fields of the object itself."""

    rule: str = ""
    """The rule's name, which completes "Decided by …"."""
    fields: tuple[str, ...] = ()
    erred: bool = False
    """The rule could not be applied to this object."""
    held: bool = False
    """The rule says that the object waits for a person."""


@dataclass(frozen=True, slots=True)
class Health:
    state: State
    reason: str
    basis: Basis = field(default=Basis(), compare=False)

    @property
    def shown(self) -> State | None:
        """The state to show. None for a kind that has no health, which pages do not count as Unknown."""
        return None if self is NO_HEALTH else self.state

    def by(self, rule: str) -> "Health":
        """Names the rule that decided, unless one is named already."""
        return self if self.basis.rule else _decided(self.state, self.reason, rule, self.basis.fields)


NO_HEALTH = Health(
    State.UNKNOWN, "Its kind has no status to tell its health by.", Basis("the rule for kinds without health")
)


UNREADABLE = Health(
    State.UNKNOWN,
    "Its status cannot be read. The dashboard's log has the cause.",
    Basis("no rule", erred=True),
)


@lru_cache(maxsize=2048)
def _basis(rule: str, fields: tuple[str, ...]) -> Basis:
    """Interns a Basis, since the objects of a kind share a few."""
    return Basis(rule, tuple(shorten(each, _MAX_PATH) for each in fields))


@lru_cache(maxsize=2048)
def _decided(state: State, reason: str, rule: str, fields: tuple[str, ...]) -> Health:
    return Health(state, reason, _basis(rule, fields))


def because(state: State, reason: str, *fields: str, rule: str = "") -> Health:
    """A health whose reason is one short line, whatever a controller wrote."""
    line = shorten(" ".join(reason.lstrip()[: 4 * MAX_REASON].split()), MAX_REASON)
    return Health(state, line, _basis(rule, fields))


# Ready comes last, so an object is Ready only when nothing speaks against it.
GRAVITY = {
    State.TERMINATING: 0,
    State.FAILED: 1,
    State.SUSPENDED: 2,
    State.PROGRESSING: 3,
    State.UNKNOWN: 4,
    State.READY: 5,
}

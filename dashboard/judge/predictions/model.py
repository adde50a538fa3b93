"""What a prediction starts from, and what it says."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple, Protocol

from dashboard.judge import effects
from dashboard.judge.model import Diagnosis
from dashboard.resources.diff.fields import FieldDiff, diff
from dashboard.resources.editable import editable
from dashboard.resources.objects import Resource
from dashboard.resources.refs import GroupKind, Ref

FORBIDDEN = "forbidden"


class Prediction(StrEnum):
    """What would come of a change. The gravest comes first."""

    FAILS = "fails"
    NEEDS_ACTION = "needs_action"
    NO_OBJECTION = "no_objection"

    @property
    def label(self) -> str:
        return ("Would fail", "Needs action", "No objection")[self.rank]

    @property
    def rank(self) -> int:
        return list(Prediction).index(self)


class Action(StrEnum):
    CREATE = "create"
    EDIT = "edit"
    DELETE = "delete"
    UNCHANGED = "unchanged"
    NONE = "none"
    """The object is not in the input, and is affected by it."""


@dataclass(frozen=True)
class Step:
    """One object of the input: as it is, and as the write would leave it. A Secret is an outline."""

    ref: Ref
    before: Resource | None
    after: Resource | None
    refusal: Diagnosis | None = None
    """What the API server said against the dry run."""
    findings: tuple[Diagnosis, ...] = ()
    unchecked: tuple[str, ...] = ()
    hook: str = ""
    """`pre` or `post` for a hook, which is made anew before or after the rest."""
    made_by: Ref | None = None
    """The object of the input whose controller would make this write."""
    is_doubtful: bool = False
    """The values that are really written may be those that are there."""

    @cached_property
    def changes(self) -> list[FieldDiff]:
        if not self.before or not self.after:
            return []
        return diff(editable(self.before.raw), editable(self.after.raw))

    @cached_property
    def action(self) -> Action:
        if self.after is None:
            return Action.DELETE
        if self.before is None:
            return Action.CREATE
        return Action.EDIT if self.changes else Action.UNCHANGED

    @cached_property
    def is_written(self) -> bool:
        """What the person may not write is still looked at, since someone else may apply it."""
        return self.action is not Action.UNCHANGED and (not self.refusal or self.refusal.code == FORBIDDEN)

    @cached_property
    def effects(self) -> effects.Effects:
        return effects.of(self.before, self.after) if self.is_written else frozenset()


@dataclass
class Forecast:
    """All that is foreseen of one object."""

    ref: Ref
    action: Action
    prediction: Prediction = Prediction.NO_OBJECTION
    cause: Diagnosis | None = None
    findings: list[Diagnosis] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    """Each completes the sentence "Not checked: …"."""
    happens: list[str] = field(default_factory=list)
    """Sentences on what the write does."""
    stale: list[Ref] = field(default_factory=list)
    """The workloads that need a restart afterwards."""

    @property
    def objects(self) -> bool:
        return self.prediction is not Prediction.NO_OBJECTION

    @property
    def is_marked(self) -> bool:
        return self.objects or bool(self.findings)

    @property
    def summary(self) -> str:
        return self.cause.summary if self.cause else " ".join(self.happens)


class Admission(NamedTuple):
    """The answer to the dry run of a Pod: the Pod, or else the refusal."""

    pod: Resource | None
    status: int = 0
    message: str = ""


class Image(NamedTuple):
    """A registry's answer. `exists` is None if it gave none, and `why` then says why not."""

    exists: bool | None
    platforms: frozenset[str] = frozenset()
    """Such as linux/amd64. Empty if the registry does not tell."""
    why: str = ""


class Inquiries(Protocol):
    """What a prediction asks besides the questions of a source. None always means "cannot tell"."""

    def listed(self, kind: GroupKind, namespace: str) -> list[Resource] | None:
        """An empty namespace stands for all. A kind that is not served has no objects."""

    def admitted(self, ref: Ref, pod: Resource) -> Admission | None:
        """The dry run of the Pod that the workload `ref` would make."""

    def image(self, name: str) -> Image | None: ...

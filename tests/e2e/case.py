"""One change, and what is to be said of it at the object that was changed."""

from dataclasses import dataclass, field
from enum import Enum, auto

ALARMS = ("failed", "held")
PREDICTIONS = {"failed": "fails", "held": "needs_action"}
END = "..."


class Needs(Enum):
    SANDBOX = auto()
    """What a kubelet does is beside the point, so it is recorded on the sandbox."""
    NODE = auto()
    """It is recorded on a real kubelet, and the simulated node can play it too."""
    CONTAINERS = auto()
    """Only real containers can play it."""
    REGISTRIES = auto()
    """It also needs the registries that CONTRIBUTING.md describes."""


@dataclass
class Case:
    """It has a namespace to itself. `before` is rolled out first, and `change` is then applied."""

    name: str
    ask: str
    change: list
    """Manifests. A string is a kubectl command."""
    series: str
    """Each verdict in turn, as `verdict` or `verdict:code`. `|` stands where `then` is applied, and `...`
    where the trace ends and the clock runs on."""
    says: tuple = ()
    """Words of the last cause. `wait` ends early, and must give the first. A sound change has none."""
    clue: str = ""
    """What any tool must show to have named the cause. By default the first of `says`."""
    before: list = field(default_factory=list)
    then: list = field(default_factory=list)
    """Applied once `change` has failed."""
    labels: dict = field(default_factory=dict)
    health: str = ""
    needs: Needs = Needs.NODE
    beside: tuple = ()
    """The other parts of the change that `wait` is given."""
    seconds: int = 0
    """How long it is recorded at least, from a container's start or a warning. A `wait` that is to run out
    of time gets as long."""
    subject: str = ""

    @property
    def is_sound(self):
        return not self.says

    @property
    def steps(self):
        return {"change": self.change} | ({"then": self.then} if self.then else {})

    def verdicts(self, step):
        """Those of a step, up to the end of the trace."""
        part = self.series.partition(END)[0].split("|")[list(self.steps).index(step)]
        return [each.partition(":")[0] for each in part.split()]

    def outcome(self, step):
        """The verdict on which `wait` ends. It starts after the last write, when the change is under way."""
        seen = self.verdicts(step)
        if step == "change" and "waiting" in seen:
            seen = seen[seen.index("waiting") :]
        # It holds a pass until the Pods have stayed up.
        return next((each for each in seen if each in ALARMS), seen[-1])

    @property
    def objections(self):
        """What `plan` may say against `change`, as `prediction:code`."""
        entries = (each.partition(":") for each in self.series.partition("|")[0].split())
        return {f"{PREDICTIONS[verdict]}:{code}" for verdict, _, code in entries if verdict in ALARMS}

    @property
    def verdict(self):
        return self.verdicts(list(self.steps)[-1])[-1]

"""A Pod's containers: what its spec asks of each, beside what its status says."""

from datetime import datetime
from typing import NamedTuple

from dashboard.resources.health import State
from dashboard.resources.objects import (
    Json,
    Resource,
    dig,
    integer,
    mapping,
    mappings,
    once,
    parse_time,
    text,
)

DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_STARTING = ("", "ContainerCreating", "PodInitializing")
_GROUPS = (
    ("init", "initContainers", "initContainerStatuses"),
    ("", "containers", "containerStatuses"),
    ("ephemeral", "ephemeralContainers", "ephemeralContainerStatuses"),
)


class ContainerState(NamedTuple):
    phase: str = ""
    """waiting, running or terminated; empty if the kubelet has not said."""
    reason: str = ""
    message: str = ""
    exit_code: int | None = None
    started: datetime | None = None
    finished: datetime | None = None

    @classmethod
    def parse(cls, raw: object) -> "ContainerState":
        for phase in ("running", "terminated", "waiting") if raw else ():
            if phase in mapping(raw):
                fields = mapping(dig(raw, phase))
                words = text(fields.get("reason")), text(fields.get("message"))
                started = parse_time(fields["startedAt"]) if "startedAt" in fields else None
                finished = parse_time(fields["finishedAt"]) if "finishedAt" in fields else None
                return cls(phase, *words, integer(fields.get("exitCode")), started, finished)
        return cls()

    @property
    def since(self) -> datetime | None:
        return self.finished or self.started

    @property
    def ended(self) -> bool:
        return self.phase == "terminated"

    @property
    def obstacle(self) -> str:
        """Why it waits, unless it is merely being started."""
        return self.reason if self.phase == "waiting" and self.reason not in _STARTING else ""

    @property
    def label(self) -> str:
        return self.reason or self.phase.capitalize() or "Not started"


class Container(NamedTuple):
    name: str
    role: str
    """init, sidecar or ephemeral; empty for an ordinary container."""
    spec: Json
    status: Json
    state: ContainerState
    last_state: ContainerState
    alone: bool

    @property
    def image(self) -> str:
        return text(self.spec.get("image"))

    @property
    def limits(self) -> list[tuple[str, str]]:
        return [(name, str(value)) for name, value in mapping(dig(self.spec, "resources", "limits")).items()]

    @property
    def restarts(self) -> int:
        return integer(self.status.get("restartCount")) or 0

    @property
    def ready(self) -> bool:
        return self.status.get("ready") is True

    @property
    def running(self) -> bool:
        return self.state.phase == "running"

    @property
    def started(self) -> datetime | None:
        """When the present run began, if it is running."""
        return self.state.started if self.running else None

    @property
    def has_run(self) -> bool:
        return self.running or self.state.ended or self.last_state.ended

    @property
    def serves(self) -> bool:
        """Whether its readiness counts towards the Pod's."""
        return self.role in ("", "sidecar")

    @property
    def awaited_probe(self) -> str:
        """startup or readiness, if it runs and has yet to pass such a probe."""
        starting = self.status.get("started") is False and "startupProbe" in self.spec
        name = "startup" if starting else "readiness"
        return name if self.running and not self.ready and f"{name}Probe" in self.spec else ""

    @property
    def path(self) -> str:
        """Where its status stands in the Pod."""
        return f"status.{'initContainerStatuses' if self.role else 'containerStatuses'}[name={self.name}]"

    @property
    def where(self) -> str:
        """Names it within a sentence about the Pod. Empty for a Pod's only container."""
        sort = {"sidecar": "sidecar", "init": "init container"}.get(self.role, "container")
        return "" if self.alone else f" in {sort} {self.name}"

    @property
    def health(self) -> State:
        if self.running:
            return State.READY if self.ready or self.role == "ephemeral" else State.PROGRESSING
        if not self.state.ended:
            return State.FAILED if self.state.obstacle else State.PROGRESSING
        if not self.state.exit_code:
            return State.READY
        # A sidecar is killed when its Pod ends, and a debugging shell exits as its user left it.
        return State.UNKNOWN if self.role in ("sidecar", "ephemeral") else State.FAILED


def containers_of(pod: Resource, ephemeral: bool = False) -> list[Container]:
    """In the order in which they start."""
    return _of_groups(pod, _GROUPS) if ephemeral else _declared(pod)


@once
def _declared(pod: Resource) -> list[Container]:
    return _of_groups(pod, _GROUPS[:2])


def _of_groups(pod: Resource, groups: tuple[tuple[str, str, str], ...]) -> list[Container]:
    found = []
    for role, specs, statuses in groups:
        if specs not in pod.spec and statuses not in pod.status:
            continue
        declared = {text(each.get("name")): each for each in mappings(pod.spec.get(specs))}
        reported = {text(each.get("name")): each for each in mappings(pod.status.get(statuses))}
        found += [
            (name, role, declared.get(name, {}), reported.get(name, {})) for name in declared | reported
        ]
    return [
        Container(
            name,
            "sidecar" if role == "init" and spec.get("restartPolicy") == "Always" else role,
            spec,
            status,
            ContainerState.parse(status.get("state")),
            ContainerState.parse(status.get("lastState")),
            alone=len(found) == 1,
        )
        for name, role, spec, status in found
    ]


def default_container(pod: Resource) -> Container | None:
    """The init container that holds the Pod up, or else the one that `kubectl logs` would choose."""
    containers = containers_of(pod, ephemeral=True)
    choices = [
        *(each for each in containers if each.role == "init" and each.has_run and each.health != State.READY),
        *(each for each in containers if each.name == pod.annotations.get(DEFAULT_CONTAINER)),
        *(each for each in containers if not each.role),
    ]
    return next(iter(choices), None)

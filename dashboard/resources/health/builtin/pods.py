"""A Pod."""

from collections.abc import Iterator
from typing import NamedTuple

from dashboard.resources.health.builtin.quantities import exceeds
from dashboard.resources.health.conditions import find, path_of, told_by
from dashboard.resources.health.states import Health, State, because
from dashboard.resources.objects import Json, Resource, dig, integer, mapping, mappings, text

_STARTING = ("", "ContainerCreating", "PodInitializing")
# The kubelet raises less CPU than this to what the kernel accepts.
_LEAST_CPU = "10m"


class _Container(NamedTuple):
    name: str
    spec: Json
    status: Json
    path: str
    init: bool

    @property
    def sidecar(self) -> bool:
        return self.init and self.spec.get("restartPolicy") == "Always"

    def state(self, name: str, of: str = "state") -> Json:
        return mapping(dig(self.status, of, name))


def eviction(resource: Resource) -> str:
    """The kubelet's message, if it ended the Pod. One whose containers then exit with 0 ends as Succeeded."""
    found = find(resource, "DisruptionTarget", "True")
    return (found.message or found.reason) if found and found.reason == "TerminationByKubelet" else ""


def pod(resource: Resource) -> Health:
    status = resource.status
    phase = text(status.get("phase"))
    if phase == "Succeeded" and (message := eviction(resource)):
        return because(State.FAILED, message, "status.conditions[type=DisruptionTarget]")
    if phase == "Succeeded":
        return because(State.READY, "Ran to completion.", "status.phase")
    containers = list(_containers(resource))
    mains = [each for each in containers if not each.init]
    # A sidecar is killed when its Pod ends, so its exit code then means nothing.
    ending = phase == "Failed" or (
        bool(mains)
        and resource.spec.get("restartPolicy") in ("Never", "OnFailure")
        and all(each.state("terminated") for each in mains)
    )
    trouble = next(
        filter(None, (_trouble(each) for each in containers if not (ending and each.sidecar))), None
    )
    if (trouble or phase == "Failed") and (message := text(status.get("message")).strip()):
        return because(State.FAILED, message, "status.phase", "status.message")
    if trouble or phase == "Failed":
        return trouble or because(State.FAILED, "The Pod failed.", "status.phase")
    if phase == "Unknown":
        return because(State.UNKNOWN, "The Pod's node does not report.", "status.phase")
    if ready := find(resource, "Ready", "True"):
        return resize(resource) or because(State.READY, "All containers are ready.", path_of(ready))
    if unplaced := find(resource, "PodScheduled", "False"):
        return told_by(unplaced, State.FAILED if unplaced.reason == "Unschedulable" else State.PROGRESSING)
    if probe := next(filter(None, map(_probe, containers)), None):
        return probe
    if unready := find(resource, "Ready", "False"):
        return told_by(unready, State.PROGRESSING)
    return because(State.PROGRESSING, f"The Pod is {phase or 'new'} and not ready yet.", "status.phase")


def resize(resource: Resource) -> Health | None:
    """Whether its containers run with other resources than the spec asks for."""
    for type_ in ("PodResizePending", "PodResizeInProgress"):
        if condition := find(resource, type_, "True"):
            return _resizing(condition.reason, condition.message, path_of(condition))
    # Before Kubernetes 1.33, a field said so.
    if word := text(resource.status.get("resize")):
        return _resizing(word, "", "status.resize")
    for container in () if resource.generation == 1 else _containers(resource):
        for bound in ("requests", "limits") if "running" in mapping(container.status.get("state")) else ():
            for name in ("cpu", "memory"):
                asked, given = (
                    dig(each, "resources", bound, name) for each in (container.spec, container.status)
                )
                differs = asked != given and (exceeds(asked, given) or exceeds(given, asked))
                if differs and (exceeds(asked, _LEAST_CPU) or exceeds(given, _LEAST_CPU)):
                    reason = (
                        f"Container {container.name} asks for {bound}.{name} {asked} and runs with {given}."
                    )
                    return because(State.PROGRESSING, reason, f"{container.path}.resources")
    return None


def _resizing(word: str, message: str, field: str) -> Health:
    state, said = {
        "Infeasible": (State.FAILED, "The node refuses the resize."),
        "Error": (State.FAILED, "The resize fails."),
        "Deferred": (State.PROGRESSING, "The resize waits for room on the node."),
    }.get(word, (State.PROGRESSING, "The resize is under way."))
    return because(state, f"{said} {message}", field)


def _containers(resource: Resource) -> Iterator[_Container]:
    for declared, reported in (
        ("initContainers", "initContainerStatuses"),
        ("containers", "containerStatuses"),
    ):
        specs = {text(each.get("name")): each for each in mappings(resource.spec.get(declared))}
        for status in mappings(resource.status.get(reported)):
            name = text(status.get("name"))
            path = f"status.{reported}[name={name}]"
            yield _Container(name, specs.get(name, {}), status, path, declared == "initContainers")


def _exit(ended: Json) -> str:
    return f"exited with code {ended.get('exitCode')} ({text(ended.get('reason')) or 'no reason given'})."


def _with_last_run(container: _Container, state: State, said: str, field: str, more: str = "") -> Health:
    fields = [f"{container.path}.{field}"]
    if last := container.state("terminated", "lastState"):
        said += f" Its last run {_exit(last)}"
        fields.append(f"{container.path}.lastState")
    return because(state, f"Container {container.name} {said} {more}", *fields)


def _trouble(container: _Container) -> Health | None:
    waiting, ended = container.state("waiting"), container.state("terminated")
    if (reason := text(waiting.get("reason"))) not in _STARTING:
        return _with_last_run(
            container, State.FAILED, f"is in {reason}.", "state", text(waiting.get("message"))
        )
    if integer(ended.get("exitCode")):
        return because(State.FAILED, f"Container {container.name} {_exit(ended)}", f"{container.path}.state")
    return None


def _probe(container: _Container) -> Health | None:
    if "running" not in mapping(container.status.get("state")) or container.status.get("ready"):
        return None
    starting = container.status.get("started") is False and "startupProbe" in container.spec
    name = "startup" if starting else "readiness"
    if not (probe := mapping(container.spec.get(f"{name}Probe"))):
        return None
    if http := mapping(probe.get("httpGet")):
        check = f"GET {http.get('path', '/')} on port {http.get('port')}"
    else:
        port = dig(probe, "tcpSocket", "port") or dig(probe, "grpc", "port")
        check = f"port {port}" if port else "a command"
    return _with_last_run(container, State.PROGRESSING, f"does not pass its {name} probe ({check}).", "ready")

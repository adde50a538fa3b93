"""How the process in a container would behave: when it ends, and what its probes find."""

import re
from dataclasses import dataclass

from dashboard.sandbox.node import clock
from dashboard.sandbox.node.api import Json
from dashboard.sandbox.node.images import Image

MOMENT = 0.5

_UNITS = {"": 1, "m": 1e-3} | {
    unit: base**power
    for base, units in ((1000, "k M G T P E"), (1024, "Ki Mi Gi Ti Pi Ei"))
    for power, unit in enumerate(units.split(), 1)
}


@dataclass(frozen=True)
class Exit:
    code: int
    after: float = 0
    out_of_memory: bool = False

    @property
    def reason(self) -> str:
        return "OOMKilled" if self.out_of_memory else "Error" if self.code else "Completed"


def limit(container: Json, resource: str) -> str | None:
    found: str | None = container.get("resources", {}).get("limits", {}).get(resource)
    return found


def total_limit(containers: list[Json], resource: str) -> str | None:
    """A sum keeps the sort of unit of its first term, and takes the largest one that leaves no fraction."""
    if not (limits := [found for each in containers if (found := limit(each, resource))]):
        return None
    total = round(sum(map(_bytes, limits)))
    units = "Ei Pi Ti Gi Mi Ki" if limits[0].endswith("i") else "E P T G M k"
    unit = next((each for each in units.split() if total and total % _UNITS[each] == 0), "")
    return f"{total // _UNITS[unit]}{unit}"


def has_no_memory(containers: list[Json]) -> bool:
    """Whether their limits together are less than a page."""
    return all(0 < _bytes(limit(each, "memory") or "0") < 4096 / len(containers) for each in containers)


def _bytes(quantity: str) -> float:
    number, unit = re.findall(r"^(.*[\d.])([a-zA-Z]*)$", quantity)[0]
    return float(number) * float(_UNITS.get(unit, 0))


def _failure_at_start(container: Json) -> Exit | None:
    image = Image.of(container)
    needed, allowed = image.number("needs-Nmi"), limit(container, "memory")
    if needed and allowed and 0 < _bytes(allowed) < needed * 2**20:
        return Exit(137, MOMENT, out_of_memory=True)
    if image.says("crash"):
        code = image.number("crash-N")
        return Exit(1 if code is None else code % 256, MOMENT)
    return None


def own_exit(container: Json, finite: bool) -> Exit | None:
    """How it ends if left alone. `finite` is for a Job's or an init container."""
    image = Image.of(container)
    if failure := _failure_at_start(container):
        return failure
    if (seconds := image.number("dies-after-N")) is not None:
        return Exit(1, seconds)
    if finite and not image.says("evicted"):
        return Exit(0, image.number("runs-N") or MOMENT)
    return None


def start_error(container: Json) -> str | None:
    image = Image.of(container)
    if not image.says("noexec"):
        return None
    command = (container.get("command") or [image.program])[0]
    cause = (
        f"stat {command}: no such file or directory"
        if "/" in command
        else "executable file not found in $PATH"
    )
    return (
        "failed to create containerd task: failed to create shim task: OCI runtime create failed: "
        "runc create failed: unable to start container process: error during container init: "
        f'exec: "{command}": {cause}: unknown'
    )


def probe_failure(container: Json, kind: str, age: float, address: str) -> str | None:
    """The output of a `startup`, `readiness` or `liveness` probe that fails `age` seconds into a run."""
    image, probe = Image.of(container), container[f"{kind}Probe"]
    listening = age >= (image.number("slow-N") or 0) and not _failure_at_start(container)
    word = "unlive" if kind == "liveness" else "unready"
    if listening and not image.says(word):
        return None
    if "exec" in probe:
        return ""
    action = probe.get("httpGet") or probe.get("tcpSocket") or probe["grpc"]
    named = {port.get("name"): port["containerPort"] for port in container.get("ports", [])}
    target = f"{address}:{named.get(action['port'], action['port'])}"
    refused = f"dial tcp {target}: connect: connection refused"
    if "grpc" in probe:
        if listening:
            return 'service unhealthy (responded with "NOT_SERVING")'
        timeout = clock.duration(probe["timeoutSeconds"])
        return f'timeout: failed to connect service "{target}" within {timeout}: context deadline exceeded'
    if "tcpSocket" in probe:
        return refused
    if listening:
        code = image.number(f"{word}-N") or (500 if kind == "liveness" else 503)
        return f"HTTP probe failed with statuscode: {code}"
    return f'Get "{action["scheme"].lower()}://{target}{action.get("path", "/")}": {refused}'

"""A container that runs and does not pass its probes, and how long a Pod has to prove that it stays up."""

import math
import re
from dataclasses import replace
from datetime import datetime

from dashboard.judge.containers import Container, containers_of
from dashboard.judge.context import RuleContext, later
from dashboard.judge.kinds.containers import SETTLE_SECONDS, by_configuration, has_unknown_past, is_probed
from dashboard.judge.model import Diagnosis, Verdict
from dashboard.judge.patience import aged, unless_mending
from dashboard.judge.wording import pod_cause
from dashboard.resources.objects import Json, Resource, dig, integer, mapping

_LEAST_SECONDS, _REFUSED_SECONDS, _UNKNOWN_SECONDS = 60, 120, 300
# A Pod that became ready later than this after its start has more likely been unready in between.
_LONGEST_START = 600
# From the decision to end a container until its status says so.
_KILL_SECONDS = 120
_REFUSED = re.compile(r"statuscode: 40[134]\b")


def failing(context: RuleContext, container: Container) -> Diagnosis | None:
    if (started := container.started) is None or not (name := container.awaited_probe):
        return None
    startup, readiness = (mapping(container.spec.get(f"{each}Probe")) for each in ("startup", "readiness"))
    # Within the time that it declares, a failing probe is a container that starts.
    quiet = _allowance(startup) if name == "startup" else _seconds(readiness, "initialDelaySeconds", 0)
    if not context.has_passed(later(started, quiet)):
        return None
    event = context.newest({"Unhealthy"}, f"{name.capitalize()} probe", container.name)
    probe = startup if name == "startup" else readiness
    if event is None and not context.has_passed(later(started, _allowance(probe))):
        return None
    said = f": {event.message.partition(': ')[2]}" if event else ""
    step = "Check the probe's path and port, and the container's log."
    logs = context.kubectl("logs", context.ref.name, "-c", container.name)
    predicate = f"does not pass the {name} probe{container.where}{said}"
    cause = pod_cause(context, "probe", predicate, "", event, next_step=step, command=logs)
    unready = context.condition("Ready", "False")
    cause = by_configuration(context, aged(context, cause, unready.since if unready else None))
    declared = (_allowance(startup) if startup else 0) + _allowance(readiness)
    if context.has_passed(later(started, max(declared, _LEAST_SECONDS))):
        # Without an Event, a busy node may not have probed it at all.
        before = max((each.facts.startup for each in context.ancestors() if event), default=0)
        unknown = _REFUSED_SECONDS if _REFUSED.search(said) else _UNKNOWN_SECONDS
        if context.has_passed(later(started, 3 * before or unknown)):
            return unless_mending(context, cause)
    return replace(cause, verdict=Verdict.WAITING)


def startup_seconds(found: list[Container], ready: datetime | None) -> int:
    started = max((each.started for each in found if each.started), default=None)
    needed = (ready - started).total_seconds() if ready and started else math.inf
    return 10 * max(1, math.ceil(needed / 10)) if needed <= _LONGEST_START else 0


def probed_ports(found: list[Container]) -> frozenset[int | str]:
    probes = (
        each.spec.get(name) for each in found for name in ("readinessProbe", "livenessProbe", "startupProbe")
    )
    ports = (dig(probe, way, "port") for probe in probes if probe for way in ("httpGet", "tcpSocket", "grpc"))
    return frozenset(port for port in ports if isinstance(port, int | str))


def liveness_decided(pod: Resource) -> datetime | None:
    """When each liveness probe of its running containers has had the turns that it takes to end one."""
    return max(filter(None, map(_decided, containers_of(pod))), default=None)


def _decided(container: Container) -> datetime | None:
    if container.started is None or not (probe := mapping(container.spec.get("livenessProbe"))):
        return None
    return later(container.started, _allowance(probe) + _seconds(probe, "timeoutSeconds", 1) + 1)


def _allowance(probe: Json) -> int:
    period, failures = _seconds(probe, "periodSeconds", 10), _seconds(probe, "failureThreshold", 3)
    return _seconds(probe, "initialDelaySeconds", 0) + period * failures


def _seconds(probe: Json, field: str, default: int) -> int:
    return integer(probe.get(field)) or default


def has_settled(context: RuleContext, found: list[Container]) -> bool:
    """Without a readiness probe, a container that is about to crash is Ready too."""
    if any(_may_be_killed(context, each) or has_unknown_past(context, each) for each in found):
        return False
    if is_probed(context.resource):
        return True
    started = max((each.started for each in found if each.started), default=None)
    # The time is cut to the second.
    return started is None or context.has_passed(later(started, SETTLE_SECONDS + 1))


def _may_be_killed(context: RuleContext, container: Container) -> bool:
    """A new run is ready while its liveness probe fails, until the failures are enough to end it."""
    if (started := container.started) is None or not (probe := mapping(container.spec.get("livenessProbe"))):
        return False
    startup = mapping(container.spec.get("startupProbe"))
    pause = _seconds(probe, "periodSeconds", 10) + _seconds(probe, "timeoutSeconds", 1) + 1
    decided = later(started, (_allowance(startup) if startup else 0) + _allowance(probe) + pause)
    if context.now >= (reported := later(decided, _KILL_SECONDS)):
        return False
    killing = context.newest({"Killing"}, "failed liveness probe", container.name)
    if killing and killing.last_seen and killing.last_seen > started:
        return not context.has_passed(reported)
    if not (event := context.newest({"Unhealthy"}, "Liveness probe", container.name)):
        return False
    # A run that follows a kill has to outlast the probe. A first one only has to pass it once.
    passed = later(event.last_seen or started, pause)
    return not context.has_passed(max(decided, passed) if container.restarts else min(decided, passed))

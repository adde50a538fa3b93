"""A Pod: the first thing on its way up that does not work."""

from dataclasses import replace

from dashboard.resources import links
from dashboard.resources.causes import configuration, scheduling
from dashboard.resources.causes.case import Case, later
from dashboard.resources.causes.containers import (
    SETTLE_SECONDS,
    Container,
    containers,
    ending,
    is_probed,
    trouble,
)
from dashboard.resources.causes.model import Cause, Ruling, Traits, Verdict
from dashboard.resources.causes.wording import pod_cause
from dashboard.resources.findings.finding import enumeration
from dashboard.resources.health import State
from dashboard.resources.health.builtin.pods import eviction, resize
from dashboard.resources.objects import Json, format_time, integer, mapping, mappings, parse_time, text

LINGERS = "stuck-terminating"
_PROBE_SECONDS = 300
_RECENT_SECONDS = 300
_INIT_SECONDS = 120
_LINGER_SECONDS = 30


def pod(case: Case) -> Ruling:
    resource, phase = case.resource, case.resource.status.get("phase")
    labels, found = resource.labels, containers(resource)
    revision = labels.get("pod-template-generation") or labels.get("controller-revision-hash", "")
    traits = Traits(links.controller(resource), revision, active=False)
    if resource.deleting:
        return Ruling(Verdict.WAITING, _lingers(case), traits=traits)
    if phase == "Succeeded" and not eviction(resource):
        return Ruling(Verdict.EFFECTIVE, traits=traits)
    if phase in ("Failed", "Succeeded"):
        ended = max((each.since for each in resource.conditions if each.since), default=resource.created)
        recent = ended is not None and not case.has_passed(later(ended, _RECENT_SECONDS))
        cause = replace(_ended(case, found), verdict=Verdict.FAILED, since=ended)
        return Ruling.of(cause, traits=traits._replace(recent=recent))

    ready = case.condition("Ready", "True") is not None
    trouble_ = _trouble(case, found, ready)
    reads, stale = configuration.read_at_start(case, found)
    traits = traits._replace(
        active=True,
        serving=int(ready and not trouble_),
        ports=_ports(found),
        reads=reads,
        stale=stale,
        unheeded=not trouble_ and scheduling.is_unheeded(resource),
    )
    if trouble_:
        return Ruling.of(trouble_, traits=traits)
    if ready and case.own.state is State.FAILED and (refused := resize(resource)):
        step = "Ask for less, or replace the Pod so that it can move to another node."
        predicate = f"keeps its earlier resources. {refused.reason}"
        cause = pod_cause(case, "resize", predicate, refused.reason, next_step=step)
        return Ruling.of(case.aged(cause), traits=traits)
    is_done = ready and case.own.state is not State.PROGRESSING and _has_settled(case, found)
    verdict = Verdict.EFFECTIVE if is_done else Verdict.WAITING
    notes = () if traits.controller else configuration.notes(case, stale)
    return Ruling(verdict, traits=traits, notes=notes)


def _lingers(case: Case) -> Cause | None:
    """Its deletionTimestamp is the end of its grace period."""
    metadata = case.resource.metadata
    due = parse_time(metadata.get("deletionTimestamp"))
    if due is None or not case.has_passed(later(due, _LINGER_SECONDS)):
        return None
    finalizers = metadata.get("finalizers")
    if isinstance(finalizers, list) and finalizers:
        why = f"the finalizer {enumeration(map(text, finalizers))} remains"
        step = "Check the controller that removes it."
    else:
        why, step = "its node has not confirmed the end", "Check the node, and that its kubelet runs."
    evidence = f"It was to be gone at {format_time(due)}."
    return pod_cause(case, LINGERS, f"is stuck terminating: {why}", evidence, next_step=step, since=due)


def _trouble(case: Case, found: list[Container], ready: bool) -> Cause | None:
    causes = [cause for each in found if (cause := trouble(case, each))]
    if causes or ready:
        return min(causes, key=lambda cause: cause.verdict.rank, default=None)
    if case.condition("PodScheduled", "False"):
        return scheduling.unscheduled(case)
    if not any(each.started or each.state("terminated") for each in found):
        return scheduling.unprepared(case)
    causes = [cause for each in found if (cause := _probe(case, each) or _long_init(case, each))]
    return causes[0] if causes else _held_unready(case, found)


def _long_init(case: Case, container: Container) -> Cause | None:
    """A migration may take any time, so only a workload's deadline makes this a failure."""
    started = container.started if container.init and not container.sidecar else None
    if started is None or not case.has_passed(later(started, _INIT_SECONDS)):
        return None
    return pod_cause(
        case,
        "init-runs",
        f"waits for init container {container.name} to finish",
        f"It has been running since {format_time(started)}.",
        next_step="Read its log to see what it waits for.",
        command=case.kubectl("logs", case.ref.name, "-c", container.name),
    )


def _ended(case: Case, found: list[Container]) -> Cause:
    status = case.resource.status
    reason, message = text(status.get("reason")), text(status.get("message"))
    if not reason and (evicted := eviction(case.resource)):
        reason, message = "Evicted", evicted
    if reason == "Evicted":
        step = "Request what it uses, or raise the limit."
        return pod_cause(case, "evicted", f"was evicted: {message}", message, next_step=step)
    if not reason:
        # A sidecar is killed when its Pod ends, so its exit code means nothing.
        for container in found:
            if not container.sidecar and integer((end := container.state("terminated")).get("exitCode")):
                return ending(case, container, end, again=False)
    return pod_cause(case, "pod-failed", f"failed: {message or reason or 'no reason is given'}", message)


def _probe(case: Case, container: Container) -> Cause | None:
    if (started := container.started) is None or container.status.get("ready"):
        return None
    starting = container.status.get("started") is False and "startupProbe" in container.spec
    name = "startup" if starting else "readiness"
    if (probe := container.spec.get(f"{name}Probe")) is None:
        return None
    startup, readiness = (mapping(container.spec.get(f"{each}Probe")) for each in ("startup", "readiness"))
    # Within the time that it declares, a failing probe is a container that starts.
    if not case.has_passed(
        later(
            started, _allowance(mapping(probe)) if starting else _seconds(readiness, "initialDelaySeconds", 0)
        )
    ):
        return None
    event = case.newest({"Unhealthy"}, f"{name.capitalize()} probe")
    if event is None and not case.has_passed(later(started, _allowance(mapping(probe)))):
        return None
    said = f": {event.message.partition(': ')[2]}" if event else ""
    step = "Check the probe's path and port, and the container's log."
    logs = case.kubectl("logs", case.ref.name, "-c", container.name)
    predicate = f"does not pass the {name} probe{container.where}{said}"
    cause = pod_cause(case, "probe", predicate, "", event, next_step=step, command=logs)
    unready = case.condition("Ready", "False")
    cause = case.aged(cause, unready.since if unready else None)
    declared = (_allowance(startup) if startup else 0) + _allowance(readiness)
    return (
        cause
        if case.has_passed(later(started, max(declared, _PROBE_SECONDS)))
        else replace(cause, verdict=Verdict.WAITING)
    )


def _held_unready(case: Case, found: list[Container]) -> Cause | None:
    """Its containers are ready, and the Pod is not."""
    condition = case.condition("Ready", "False")
    if condition is None or not all(each.status.get("ready") for each in found):
        return None
    if condition.reason == "ReadinessGatesNotReady":
        return pod_cause(case, "readiness-gate", "waits for a readiness gate", condition.message)
    if event := case.newest({"NodeNotReady"}):
        cause = pod_cause(
            case, "node-lost", "runs on a node that is not ready", "", event, next_step="Check the node."
        )
        return case.aged(cause, condition.since)
    return None


def _allowance(probe: Json) -> int:
    period, failures = _seconds(probe, "periodSeconds", 10), _seconds(probe, "failureThreshold", 3)
    return _seconds(probe, "initialDelaySeconds", 0) + period * failures


def _seconds(probe: Json, field: str, default: int) -> int:
    return integer(probe.get(field)) or default


def _has_settled(case: Case, found: list[Container]) -> bool:
    """Without a readiness probe, a container that is about to crash is Ready too."""
    if any(_may_be_killed(case, each) for each in found):
        return False
    if is_probed(case.resource):
        return True
    started = max((each.started for each in found if each.started), default=None)
    # The time is cut to the second.
    return started is None or case.has_passed(later(started, SETTLE_SECONDS + 1))


def _may_be_killed(case: Case, container: Container) -> bool:
    """A new run is ready while its liveness probe fails, until the failures are enough to end it."""
    if (started := container.started) is None or not (probe := mapping(container.spec.get("livenessProbe"))):
        return False
    startup = mapping(container.spec.get("startupProbe"))
    pause = _seconds(probe, "periodSeconds", 10) + _seconds(probe, "timeoutSeconds", 1) + 1
    decided = later(started, (_allowance(startup) if startup else 0) + _allowance(probe) + pause)
    if case.now >= decided or not (event := case.newest({"Unhealthy"}, "Liveness probe")):
        return False
    # A run that follows a kill has to outlast the probe. A first one only has to pass it once.
    until = decided if container.restarts else min(decided, later(event.last_seen or started, pause))
    return not case.has_passed(until)


def _ports(found: list[Container]) -> frozenset[int | str]:
    return frozenset(
        value
        for each in found
        for port in mappings(each.spec.get("ports"))
        for value in (port.get("name"), port.get("containerPort"))
        if isinstance(value, int | str)
    )

"""A container that cannot start, or does not stay up."""

import re
from dataclasses import dataclass, replace
from datetime import datetime

from dashboard.resources.causes.case import Case, later
from dashboard.resources.causes.model import Cause, Run, Verdict
from dashboard.resources.causes.wording import counted, pod_cause
from dashboard.resources.events import Event
from dashboard.resources.links import CONFIG_MAP, template
from dashboard.resources.objects import Json, Resource, dig, integer, mapping, mappings, parse_time, text

SETTLE_SECONDS = 10
# After a run of this length the kubelet forgets earlier crashes.
_LONG_RUN_SECONDS = 600
_PULL_ERRORS = {"ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "SignatureValidationFailed"}
_NOT_CREATED = ("CreateContainerConfigError", "CreateContainerError")
_STARTING = ("", "ContainerCreating", "PodInitializing")
_NOT_FOUND = re.compile(r'(configmap|secret) "([^"]+)" not found')
_NO_KEY = re.compile(r"couldn't find key (\S+) in (ConfigMap|Secret) [^/ ]*/(\S+)")
# The first that matches counts. The message about a platform also ends in "not found".
_PULL_REASONS = [
    (
        re.compile("no match for platform"),
        "it is not built for the node's platform",
        "Build it for that platform.",
    ),
    (
        re.compile("not found|manifest unknown|NotFound"),
        "the registry has no such image",
        "Correct the image's name or tag, or push it.",
    ),
    (
        re.compile("(?i)unauthorized|denied|forbidden|authenticat|authoriz"),
        "the registry refuses access",
        "Check the repository's name, and the imagePullSecrets.",
    ),
    (
        re.compile("(?i)toomanyrequests|too many requests"),
        "the registry limits pulls",
        "Sign in to the registry, or use a mirror.",
    ),
    (
        re.compile("no such host|timeout|refused|x509"),
        "the registry cannot be reached",
        "Check the registry's address from the node.",
    ),
]


@dataclass(frozen=True, slots=True)
class Container:
    spec: Json
    status: Json
    init: bool
    alone: bool

    @property
    def name(self) -> str:
        return text(self.status.get("name") or self.spec.get("name"))

    @property
    def sidecar(self) -> bool:
        return self.init and self.spec.get("restartPolicy") == "Always"

    @property
    def where(self) -> str:
        """Empty for a Pod's only container."""
        sort = "sidecar" if self.sidecar else "init container" if self.init else "container"
        return "" if self.alone else f" in {sort} {self.name}"

    @property
    def started(self) -> datetime | None:
        """When the present run began, if it is running."""
        return parse_time(dig(self.status, "state", "running", "startedAt"))

    @property
    def restarts(self) -> int:
        return integer(self.status.get("restartCount")) or 0

    def state(self, name: str, of: str = "state") -> Json:
        return mapping(dig(self.status, of, name))


def containers(pod: Resource) -> list[Container]:
    """Init containers first."""
    found = []
    for init, specs, statuses in [
        (True, "initContainers", "initContainerStatuses"),
        (False, "containers", "containerStatuses"),
    ]:
        declared = {text(each.get("name")): each for each in mappings(pod.spec.get(specs))}
        reported = {text(each.get("name")): each for each in mappings(pod.status.get(statuses))}
        found += [(declared.get(name, {}), reported.get(name, {}), init) for name in declared | reported]
    return [Container(spec, status, init, len(found) == 1) for spec, status, init in found]


def is_probed(resource: Resource) -> bool:
    """Whether a Pod's or a template's main container has a readiness probe. A proxy's says nothing of it."""
    pod = Resource(template(resource))
    declared = mappings(pod.spec.get("containers"))
    named = pod.annotations.get("kubectl.kubernetes.io/default-container")
    main = [each for each in declared if each.get("name") == named] or declared
    return bool(main) and "readinessProbe" in main[0]


def trouble(case: Case, container: Container) -> Cause | None:
    """For a Pod that has not ended."""
    waiting = container.state("waiting")
    reason, message = text(waiting.get("reason")), text(waiting.get("message"))
    if reason in _PULL_ERRORS:
        cause = _pull(case, container, message)
    elif reason in ("InvalidImageName", "ErrImageNeverPull"):
        why = (
            "that is no valid name"
            if reason == "InvalidImageName"
            else "it is not on the node, and the pull policy is Never"
        )
        predicate = f"cannot use the image {text(container.spec.get('image'))}{container.where}: {why}"
        cause = pod_cause(
            case, "image-pull", predicate, message, next_step="Correct the image or its pull policy."
        )
    elif reason not in _NOT_CREATED and (crash := _crash(case, container)):
        return crash
    elif reason in _STARTING or reason == "CrashLoopBackOff":
        return None
    elif lacking := lacks(case, message):
        cause = lacking
    else:
        predicate = f"cannot start{container.where}: {message or reason}"
        cause = pod_cause(
            case, "cannot-start", predicate, f"{reason}: {message}", next_step="Correct the container's spec."
        )
    initialized = None if container.init else case.condition("Initialized", "True")
    return case.aged(
        cause, (initialized and initialized.since) or parse_time(case.resource.status.get("startTime"))
    )


def lacks(case: Case, message: str) -> Cause | None:
    """A missing ConfigMap, Secret or key, from the kubelet's message. Secrets are never read."""
    if found := _NO_KEY.search(message):
        key, kind, name = found.groups()
        what, step = f"the key {key} in {kind} {name}", "Add the key, or correct the reference."
    elif found := _NOT_FOUND.search(message):
        kind, name = CONFIG_MAP.kind if found[1] == "configmap" else "Secret", found[2]
        what, step = (
            f"the {kind} {name}, which does not exist",
            f"Create the {kind}, or correct the reference.",
        )
    else:
        return None
    command = case.kubectl("get", f"{kind.lower()}s")
    return pod_cause(case, "missing-reference", f"lacks {what}", message, next_step=step, command=command)


def ending(case: Case, container: Container, end: Json, again: bool) -> Cause:
    """How a run ended. `again` is for a container that the kubelet restarts."""
    code, reason, message = integer(end.get("exitCode")), text(end.get("reason")), text(end.get("message"))
    previous = again and not container.state("terminated")
    evidence = (
        f"Container {container.name} ended with exit code {code} ({reason or 'no reason given'}). {message}"
    )
    run = Run(case.ref, container.name, text(end.get("finishedAt")))
    logs = case.kubectl("logs", case.ref.name, "-c", container.name, *(["--previous"] if previous else []))
    restarts = f", after {counted(container.restarts, 'restart')}" if again and container.restarts else ""
    if reason == "OOMKilled":
        limit = dig(container.spec, "resources", "limits", "memory")
        at = f"at the limit of {limit}" if limit else "by the node, with no limit set"
        times = (
            f" {container.restarts + 1 - bool(container.started)} times"
            if again and container.restarts > 1
            else ""
        )
        predicate = f"{'runs' if again else 'ran'} out of memory{container.where}: killed{times} {at}"
        step = (
            "Raise the memory limit, or make it use less." if limit else "Request the memory that it needs."
        )
        return pod_cause(case, "out-of-memory", predicate, evidence, next_step=step, command=logs, run=run)
    if reason in ("StartError", "ContainerCannotRun"):
        said = message.rpartition("container process: ")[2] or reason
        predicate = f"cannot start its command{container.where}: {said}"
        return pod_cause(
            case, "cannot-start", predicate, evidence, next_step="Correct the command or the image."
        )
    if again and code in (0, 1, 2, 137, 143) and (probe := _killing_probe(case, container, end)):
        predicate = f"fails the {probe} probe{container.where} and is killed{restarts}"
        failure = case.newest({"Unhealthy"}, f"{probe.capitalize()} probe") or case.newest({"Killing"})
        step = "Correct the probe, or give the container more time."
        return pod_cause(case, "probe-kills", predicate, "", failure, next_step=step, command=logs, run=run)
    if "postStart" in mapping(container.spec.get("lifecycle")) and (hook := _failed_hook(case, end)):
        predicate = f"fails the postStart hook{container.where} and is killed{restarts}"
        step = "Correct the hook."
        return pod_cause(case, "hook-fails", predicate, "", hook, next_step=step, command=logs, run=run)
    if code == 0:
        predicate = f"exits with code 0{container.where} instead of staying up{restarts}"
        step = "Give it a command that keeps running, or run it as a Job."
        return pod_cause(case, "crash", predicate, evidence, next_step=step, command=logs, run=run)
    predicate = f"{'crashes' if again else 'failed'}{container.where} with exit code {code}{restarts}"
    return pod_cause(
        case, "crash", predicate, evidence, next_step="Read the log of that run.", command=logs, run=run
    )


def _pull(case: Case, container: Container, message: str) -> Cause:
    image, event = text(container.spec.get("image")), None
    said = message.replace(image, "") if image else message
    if not any(pattern.search(said) for pattern, _, _ in _PULL_REASONS):
        # An older kubelet's back-off message leaves out why.
        event = case.newest({"Failed"}, f'Failed to pull image "{image}"')
        said = event.message.replace(image, "") if event else said
    known = ((f": {why}", step) for pattern, why, step in _PULL_REASONS if pattern.search(said))
    why, step = next(known, ("", "Check the image's name, and that the node may pull it."))
    predicate = f"cannot pull the image {image}{container.where}{why}"
    return pod_cause(case, "image-pull", predicate, message, event, next_step=step)


def _crash(case: Case, container: Container) -> Cause | None:
    """One cause through Error, CrashLoopBackOff and the short runs between."""
    end = container.state("terminated") or container.state("terminated", of="lastState")
    policy = case.resource.spec.get("restartPolicy", "Always")
    may_end = not container.sidecar and (container.init or policy != "Always")
    if not end or (may_end and integer(end.get("exitCode")) == 0):
        return None
    if policy == "Never" and not container.sidecar:
        return replace(ending(case, container, end, again=False), verdict=Verdict.FAILED)
    began, ended = parse_time(end.get("startedAt")), parse_time(end.get("finishedAt"))
    lasted = (ended - began).total_seconds() if began and ended and began.year > 1970 else 0
    looping = container.restarts > 1 and lasted < _LONG_RUN_SECONDS
    if (started := container.started) and case.has_passed(
        later(started, SETTLE_SECONDS + 2 * lasted * looping)
    ):
        return None
    # Only the last run is on record. Each one before it was followed by a back-off of ten seconds or more.
    since = later(ended, -10 * (container.restarts - 1)) if ended and looping else ended
    cause = case.aged(ending(case, container, end, again=True), since)
    # A run that began within the grace period and is ready may yet be the one that stays.
    if (
        started
        and container.status.get("ready")
        and cause.since
        and started - cause.since < case.around.grace
    ):
        return replace(cause, verdict=Verdict.WAITING)
    return cause


def _failed_hook(case: Case, end: Json) -> Event | None:
    event = case.newest({"FailedPostStartHook"})
    return event if event and _tells_of(event, end) else None


def _tells_of(event: Event, end: Json) -> bool:
    """Whether it may be about that run. Repeats of an Event are held back for minutes at a time."""
    began = parse_time(end.get("startedAt"))
    return not began or not event.last_seen or event.last_seen >= later(began, -_LONG_RUN_SECONDS)


def _killing_probe(case: Case, container: Container, end: Json) -> str:
    noun = "Init container" if container.init else "Container"
    for probe in ("liveness", "startup"):
        if f"{probe}Probe" in container.spec:
            event = case.newest({"Killing"}, f"{noun} {container.name} failed {probe} probe")
            if event and _tells_of(event, end):
                return probe
    return ""

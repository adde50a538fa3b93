"""A container that cannot start, or does not stay up."""

import re
from dataclasses import replace

from dashboard.judge.containers import DEFAULT_CONTAINER, Container, ContainerState
from dashboard.judge.context import RuleContext, later
from dashboard.judge.model import Diagnosis, Run, Verdict
from dashboard.judge.wording import pod_cause
from dashboard.resources.events import Event
from dashboard.resources.objects import (
    Resource,
    dig,
    format_time,
    mapping,
    mappings,
    parse_time,
)
from dashboard.resources.refs import CONFIG_MAP, template
from dashboard.resources.wording import counted

SETTLE_SECONDS = 10
# After a run of this length the kubelet forgets earlier crashes.
_LONG_RUN_SECONDS = 600
_PULL_ERRORS = {"ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "SignatureValidationFailed"}
_NOT_CREATED = ("CreateContainerConfigError", "CreateContainerError")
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


def is_probed(resource: Resource) -> bool:
    """Whether a Pod's or a template's main container has a readiness probe. A proxy's says nothing of it."""
    pod = Resource(template(resource))
    declared = mappings(pod.spec.get("containers"))
    named = pod.annotations.get(DEFAULT_CONTAINER)
    main = [each for each in declared if each.get("name") == named] or declared
    return bool(main) and "readinessProbe" in main[0]


def trouble(context: RuleContext, container: Container) -> Diagnosis | None:
    """For a Pod that has not ended."""
    reason, message = container.state.obstacle, container.state.message
    if reason in _PULL_ERRORS:
        cause = _pull(context, container, message)
    elif reason in ("InvalidImageName", "ErrImageNeverPull"):
        why = (
            "that is no valid name"
            if reason == "InvalidImageName"
            else "it is not on the node, and the pull policy is Never"
        )
        predicate = f"cannot use the image {container.image}{container.where}: {why}"
        cause = pod_cause(
            context, "image-pull", predicate, message, next_step="Correct the image or its pull policy."
        )
    elif reason not in _NOT_CREATED and (crash := _crash(context, container)):
        return crash
    elif reason in ("", "CrashLoopBackOff"):
        return None
    elif lacking := lacks(context, message):
        cause = lacking
    else:
        predicate = f"cannot start{container.where}: {message or reason}"
        cause = pod_cause(
            context,
            "cannot-start",
            predicate,
            f"{reason}: {message}",
            next_step="Correct the container's spec.",
        )
    initialized = None if container.role else context.condition("Initialized", "True")
    return context.aged(
        cause, (initialized and initialized.since) or parse_time(context.resource.status.get("startTime"))
    )


def lacks(context: RuleContext, message: str) -> Diagnosis | None:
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
    command = context.kubectl("get", f"{kind.lower()}s")
    return pod_cause(context, "missing-reference", f"lacks {what}", message, next_step=step, command=command)


def ending(context: RuleContext, container: Container, end: ContainerState, again: bool) -> Diagnosis:
    """How a run ended. `again` is for a container that the kubelet restarts."""
    code, reason, message = end.exit_code, end.reason, end.message
    previous = again and not container.state.ended
    evidence = (
        f"Container {container.name} ended with exit code {code} ({reason or 'no reason given'}). {message}"
    )
    run = Run(context.ref, container.name, format_time(end.finished) if end.finished else "")
    logs = context.kubectl(
        "logs", context.ref.name, "-c", container.name, *(["--previous"] if previous else [])
    )
    restarts = f", after {counted(container.restarts, 'restart')}" if again and container.restarts else ""
    if reason == "OOMKilled":
        limit = dig(container.spec, "resources", "limits", "memory")
        at = f"at the limit of {limit}" if limit else "by the node, with no limit set"
        times = (
            f" {container.restarts if container.running else container.restarts + 1} times"
            if again and container.restarts > 1
            else ""
        )
        predicate = f"{'runs' if again else 'ran'} out of memory{container.where}: killed{times} {at}"
        step = (
            "Raise the memory limit, or make it use less." if limit else "Request the memory that it needs."
        )
        return pod_cause(context, "out-of-memory", predicate, evidence, next_step=step, command=logs, run=run)
    if reason in ("StartError", "ContainerCannotRun"):
        said = message.rpartition("container process: ")[2] or reason
        predicate = f"cannot start its command{container.where}: {said}"
        return pod_cause(
            context, "cannot-start", predicate, evidence, next_step="Correct the command or the image."
        )
    if again and code in (0, 1, 2, 137, 143) and (probe := _killing_probe(context, container, end)):
        predicate = f"fails the {probe} probe{container.where} and is killed{restarts}"
        failure = context.newest({"Unhealthy"}, f"{probe.capitalize()} probe") or context.newest({"Killing"})
        step = "Correct the probe, or give the container more time."
        return pod_cause(
            context, "probe-kills", predicate, "", failure, next_step=step, command=logs, run=run
        )
    if "postStart" in mapping(container.spec.get("lifecycle")) and (hook := _failed_hook(context, end)):
        predicate = f"fails the postStart hook{container.where} and is killed{restarts}"
        step = "Correct the hook."
        return pod_cause(context, "hook-fails", predicate, "", hook, next_step=step, command=logs, run=run)
    if code == 0:
        predicate = f"exits with code 0{container.where} instead of staying up{restarts}"
        step = "Give it a command that keeps running, or run it as a Job."
        return pod_cause(context, "crash", predicate, evidence, next_step=step, command=logs, run=run)
    predicate = f"{'crashes' if again else 'failed'}{container.where} with exit code {code}{restarts}"
    return pod_cause(
        context, "crash", predicate, evidence, next_step="Read the log of that run.", command=logs, run=run
    )


def _pull(context: RuleContext, container: Container, message: str) -> Diagnosis:
    image, event = container.image, None
    said = message.replace(image, "") if image else message
    if not any(pattern.search(said) for pattern, _, _ in _PULL_REASONS):
        # An older kubelet's back-off message leaves out why.
        event = context.newest({"Failed"}, f'Failed to pull image "{image}"')
        said = event.message.replace(image, "") if event else said
    known = ((f": {why}", step) for pattern, why, step in _PULL_REASONS if pattern.search(said))
    why, step = next(known, ("", "Check the image's name, and that the node may pull it."))
    predicate = f"cannot pull the image {image}{container.where}{why}"
    return pod_cause(context, "image-pull", predicate, message, event, next_step=step)


def _crash(context: RuleContext, container: Container) -> Diagnosis | None:
    """One cause through Error, CrashLoopBackOff and the short runs between."""
    end = container.state if container.state.ended else container.last_state
    policy = context.resource.spec.get("restartPolicy", "Always")
    may_end = container.role == "init" or (not container.role and policy != "Always")
    if not end.ended or (may_end and end.exit_code == 0):
        return None
    if policy == "Never" and container.role != "sidecar":
        return replace(ending(context, container, end, again=False), verdict=Verdict.FAILED)
    began, ended = end.started, end.finished
    lasted = (ended - began).total_seconds() if began and ended and began.year > 1970 else 0
    looping = container.restarts > 1 and lasted < _LONG_RUN_SECONDS
    proof = SETTLE_SECONDS + 2 * lasted if looping else SETTLE_SECONDS
    if (started := container.started) and context.has_passed(later(started, proof)):
        return None
    # Only the last run is on record. Each one before it was followed by a back-off of ten seconds or more.
    since = later(ended, -10 * (container.restarts - 1)) if ended and looping else ended
    cause = context.aged(ending(context, container, end, again=True), since)
    # A run that began within the grace period and is ready may yet be the one that stays.
    if started and container.ready and cause.since and started - cause.since < context.settings.grace:
        return replace(cause, verdict=Verdict.WAITING)
    return cause


def _failed_hook(context: RuleContext, end: ContainerState) -> Event | None:
    event = context.newest({"FailedPostStartHook"})
    return event if event and _tells_of(event, end) else None


def _tells_of(event: Event, end: ContainerState) -> bool:
    """Whether it may be about that run. Repeats of an Event are held back for minutes at a time."""
    began = end.started
    return not began or not event.last_seen or event.last_seen >= later(began, -_LONG_RUN_SECONDS)


def _killing_probe(context: RuleContext, container: Container, end: ContainerState) -> str:
    noun = "Init container" if container.role else "Container"
    for probe in ("liveness", "startup"):
        if f"{probe}Probe" in container.spec:
            event = context.newest({"Killing"}, f"{noun} {container.name} failed {probe} probe")
            if event and _tells_of(event, end):
                return probe
    return ""

"""A container that cannot start, or does not stay up."""

import re
from dataclasses import replace
from datetime import datetime
from typing import Any

from dashboard.judge import effects
from dashboard.judge.containers import DEFAULT_CONTAINER, Container, ContainerState
from dashboard.judge.context import RuleContext, later
from dashboard.judge.model import Blame, Diagnosis, Premise, Run, Verdict, Weight
from dashboard.judge.patience import aged, unless_mending
from dashboard.judge.wording import pod_cause
from dashboard.resources.events import Event
from dashboard.resources.objects import (
    Resource,
    dig,
    format_time,
    integer,
    mapping,
    mappings,
    parse_time,
    text,
)
from dashboard.resources.refs import CONFIG_MAP, SECRET, WITH_KEYS, Ref, template
from dashboard.resources.wording import counted

SETTLE_SECONDS = 10
# After a run of this length the kubelet forgets earlier crashes.
_LONG_RUN_SECONDS = 600
_UNKNOWN_RUN_SECONDS = 40
_PULL_ERRORS = {"ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "SignatureValidationFailed"}
_NOT_CREATED = ("CreateContainerConfigError", "CreateContainerError")
_NOT_FOUND = re.compile(r'(configmap|secret) "([^"]+)" not found')
_NO_KEY = re.compile(r"couldn't find key (\S+) in (ConfigMap|Secret) [^/ ]*/(\S+)")
_NO_COMMAND = re.compile("executable file .*not found|no such file or directory|permission denied")
_BY_IMAGE = (
    Premise(None, effects.IMAGE),
    Premise(None, effects.TEMPLATE, Weight.INDIRECT),
    Premise(None, effects.RESTART, Weight.RESTART),
)
_OUTSIDE = Blame.SURROUNDINGS
# The first that matches counts. Messages about a platform or a limit also speak of "not found" or signing in.
_PULL_REASONS = [
    (
        "no match for platform|no image found in (image index|manifest list)|no matching manifest",
        "it is not built for the node's platform",
        "Build it for that platform.",
        Blame.CHANGE,
    ),
    (
        "toomanyrequests|too many requests|rate limit|pull QPS exceeded",
        "the registry limits pulls",
        "Sign in to the registry, or use a mirror.",
        _OUTSIDE,
    ),
    ("no space left", "the node's disk is full", "Free some space on the node.", _OUTSIDE),
    (
        r"\b5\d\d (internal|bad|service|gateway)|status( code)?:? 5\d\d\b|RegistryUnavailable",
        "the registry has a fault",
        "The node tries again. Check the registry's status.",
        _OUTSIDE,
    ),
    (
        "no such host|x509|HTTP response to HTTPS",
        "the registry cannot be reached",
        "Check the registry's name and certificate.",
        Blame.CHANGE,
    ),
    (
        r"timeout|deadline exceeded|canceled|connection re|unreachable|no route|misbehaving|\bEOF\b",
        "the registry cannot be reached",
        "Check the registry's address from the node.",
        _OUTSIDE,
    ),
    (
        "not found|manifest unknown|NotFound|name unknown",
        "the registry has no such image",
        "Correct the image's name or tag, or push it.",
        Blame.CHANGE,
    ),
    (
        "unauthorized|denied|forbidden|authenticat|authoriz",
        "the registry refuses access",
        "Check the repository's name, and the imagePullSecrets.",
        Blame.CHANGE,
    ),
]


def is_probed(resource: Resource) -> bool:
    """Whether readiness speaks for the app. A proxy may come first, so all containers count."""
    pod = Resource(template(resource))
    declared = mappings(pod.spec.get("containers"))
    main = [
        each for each in declared if each.get("name") == pod.annotations.get(DEFAULT_CONTAINER)
    ] or declared
    return bool(main) and all("readinessProbe" in each for each in main)


def trouble(context: RuleContext, container: Container) -> Diagnosis | None:
    """For a Pod that has not ended."""
    reason, message = container.state.obstacle, container.state.message
    since = _first_refusal(context, container) if reason not in ("", "CrashLoopBackOff") else None
    if reason in _PULL_ERRORS:
        return aged(context, _pull(context, container, message), since)
    if reason in ("InvalidImageName", "ErrImageNeverPull"):
        is_final = reason == "InvalidImageName"
        why = "that is no valid name" if is_final else "it is not on the node, and the pull policy is Never"
        predicate = f"cannot use the image {container.image}{container.where}: {why}"
        step = "Correct the image or its pull policy."
        cause = pod_cause(context, "image-pull", predicate, message, next_step=step, premises=_BY_IMAGE)
    elif reason not in _NOT_CREATED and (crash := _crash(context, container)):
        return crash
    elif reason in ("", "CrashLoopBackOff"):
        return None
    elif lacking := lacks(context, message):
        return (
            None
            if has_come(context, *lacking)
            else unless_mending(context, aged(context, lack(context, *lacking, message), since))
        )
    else:
        is_final = "runAsNonRoot" in message or bool(_NO_COMMAND.search(message))
        predicate = f"cannot start{container.where}: {_in_short(message) or reason}"
        step = "Correct the container's spec."
        cause = pod_cause(context, "cannot-start", predicate, f"{reason}: {message}", next_step=step)
    cause = aged(context, cause, since)
    return replace(cause, verdict=Verdict.FAILED) if is_final else cause


def _first_refusal(context: RuleContext, container: Container) -> datetime | None:
    """A slow node may take a minute over its first try, so the Pod's start is only the last resort."""
    refusals = (each for each in context.events if each.reason == "Failed")
    times = [each.first_seen for each in refusals if each.container in ("", container.name)]
    if any(times) or context.previous:
        return min(filter(None, times), default=None)
    initialized = None if container.role else context.condition("Initialized", "True")
    return (initialized and initialized.since) or parse_time(context.resource.status.get("startTime"))


def lacks(context: RuleContext, message: str) -> tuple[Ref, str | None] | None:
    """The ConfigMap or Secret, and the key, that the kubelet's message misses."""
    if found := _NO_KEY.search(message):
        return Ref("", found[2], context.ref.namespace, found[3]), found[1]
    if found := _NOT_FOUND.search(message):
        return (CONFIG_MAP if found[1] == "configmap" else SECRET).named(
            context.ref.namespace, found[2]
        ), None
    return None


def has_come(context: RuleContext, ref: Ref, key: str | None) -> bool:
    """Whether it is there by now. The kubelet tries again, which can take two minutes."""
    context.asked_others = True
    versions = context.source.versions(ref)
    return versions is not None and bool(versions) and key in (None, *versions[-1].digests)


def lack(context: RuleContext, ref: Ref, key: str | None, message: str, **rest: Any) -> Diagnosis:
    what, step = f"the {ref}, which does not exist", f"Create the {ref.kind}, or correct the reference."
    if key:
        what, step = f"the key {key} in {ref}", "Add the key, or correct the reference."
    rest |= {"command": context.kubectl("get", f"{ref.kind.lower()}s"), "premises": effects.absence(ref, key)}
    return pod_cause(context, "missing-reference", f"lacks {what}", message, next_step=step, **rest)


def by_configuration(context: RuleContext, cause: Diagnosis) -> Diagnosis:
    """Adds that what the Pod reads may have brought its trouble about."""
    created, premises = context.resource.created, []
    for use in context.uses:
        if use.target.type in WITH_KEYS and use.target not in context.implicit:
            effect = effects.written(use.key) if use.key else effects.DATA
            premises.append(Premise(use.target, effect, Weight.INDIRECT, created and later(created, 1)))
            premises.append(Premise(use.target, effect, Weight.LAST_RESORT, cause.since, may_guess=False))
    return replace(cause, premises=(*cause.premises, *premises))


def _in_short(message: str) -> str:
    """The end of a runtime's chain of errors says what is wrong."""
    return re.sub(r" \(pod: .*|: unknown$", "", message.rpartition("container process: ")[2])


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
        said = _in_short(message) or reason
        predicate = f"cannot start its command{container.where}: {said}"
        return pod_cause(
            context, "cannot-start", predicate, evidence, next_step="Correct the command or the image."
        )
    if again and code in (0, 1, 2, 137, 143) and (probe := _killing_probe(context, container, end)):
        predicate = f"fails the {probe} probe{container.where} and is killed{restarts}"
        failure = context.newest(
            {"Unhealthy"}, f"{probe.capitalize()} probe", container.name
        ) or context.newest({"Killing"}, "", container.name)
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
    def reason(words: str) -> tuple[str, str, str, Blame] | None:
        said = re.sub(r'"[^" ]*[/:][^" ]*"', "", words).replace(container.image or "\0", "")
        return next((each for each in _PULL_REASONS if re.search(each[0], said, re.I)), None)

    known, event = reason(f"{message} {container.state.reason}"), None
    # An older kubelet's back-off message leaves out why.
    if known is None and (event := context.newest({"Failed"}, f'Failed to pull image "{container.image}"')):
        known = reason(event.message)
    _, why, step, blame = known or (
        "",
        "",
        "Check the image's name, and that the node may pull it.",
        Blame.CHANGE,
    )
    predicate = f"cannot pull the image {container.image}{container.where}{f': {why}' if why else ''}"
    secrets = (text(each.get("name")) for each in mappings(context.resource.spec.get("imagePullSecrets")))
    named = (SECRET.named(context.ref.namespace, name) for name in secrets)
    premises = (
        *_BY_IMAGE,
        *(Premise(ref, each, Weight.INDIRECT) for ref in named for each in (effects.DELETED, effects.DATA)),
    )
    return pod_cause(
        context, "image-pull", predicate, message, event, next_step=step, blame=blame, premises=premises
    )


def _crash(context: RuleContext, container: Container) -> Diagnosis | None:
    """One cause through Error, CrashLoopBackOff and the short runs between."""
    end = container.state if container.state.ended else container.last_state
    policy = container.spec.get("restartPolicy") or context.resource.spec.get("restartPolicy", "Always")
    may_end = container.role == "init" or policy != "Always"
    if not end.ended:
        before = context.previous.cause if context.previous else None
        is_same = before and before.run and before.run.container == container.name
        return before if is_same and has_unknown_past(context, container) else None
    if may_end and end.exit_code == 0:
        return None
    if policy == "Never" and container.state.ended and not _is_restarted_by_rule(container):
        return by_configuration(
            context, replace(ending(context, container, end, again=False), verdict=Verdict.FAILED)
        )
    began, ended, started = end.started, end.finished, container.started
    if (
        began
        and ended
        and context.changed
        and began < context.changed <= ended
        and _has_new_spec(context, end)
    ):
        return None
    lasted = (ended - began).total_seconds() if began and ended and began.year > 1970 else 0
    looping = container.restarts > 1 and lasted < _LONG_RUN_SECONDS
    # A run has to outlast the one before it clearly, or the loop has only been caught between two crashes.
    proof = SETTLE_SECONDS + 2 * lasted if looping else max(SETTLE_SECONDS, 2 * lasted)
    if started and context.has_passed(
        later(started, proof if lasted < _LONG_RUN_SECONDS else SETTLE_SECONDS)
    ):
        return None
    # Only the last run is on record. Each one before it was followed by a back-off of ten seconds or more.
    since = later(ended, -10 * (container.restarts - 1)) if ended and looping else ended
    cause = aged(context, ending(context, container, end, again=True), since)
    if cause.code == "cannot-start":
        return replace(cause, verdict=Verdict.FAILED) if _NO_COMMAND.search(end.message) else cause
    cause = by_configuration(context, cause)
    # A run that began within the grace period may yet be the one that stays.
    is_early = started and cause.since and started - cause.since < context.settings.grace
    is_untried = container.state.ended and not container.restarts
    if is_untried or (is_early and (container.ready or container.restarts == 1)):
        return replace(cause, verdict=Verdict.WAITING)
    return cause if cause.code == "out-of-memory" else unless_mending(context, cause, began or ended)


def _has_new_spec(context: RuleContext, end: ContainerState) -> bool:
    """The kubelet stops a container whose image is changed in place, within the Pod's grace period."""
    grace = integer(context.resource.spec.get("terminationGracePeriodSeconds")) or 30
    changed, is_killed = context.changed, end.exit_code in (0, 137, 143) and end.reason != "OOMKilled"
    return bool(is_killed and changed and end.finished and end.finished <= later(changed, grace + 5))


def has_unknown_past(context: RuleContext, container: Container) -> bool:
    """Whether it was just restarted, and the kubelet has dropped the record of how its last run ended."""
    if not container.restarts or container.last_state.ended or container.started is None:
        return False
    return not context.has_passed(later(container.started, _UNKNOWN_RUN_SECONDS))


def _is_restarted_by_rule(container: Container) -> bool:
    for rule in mappings(container.spec.get("restartPolicyRules")):
        codes = mapping(rule.get("exitCodes"))
        listed = isinstance(values := codes.get("values"), list) and container.state.exit_code in values
        if listed == (codes.get("operator") == "In"):
            return True
    return False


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

"""A spec that status has not answered."""

from dashboard.judge import generations
from dashboard.judge.context import RuleContext, later
from dashboard.judge.findings.kinds import KindFacts, patch_command
from dashboard.judge.model import Diagnosis, Lag, Severity
from dashboard.resources.health import State
from dashboard.resources.objects import Resource
from dashboard.resources.writers import managers_of


def lag_of(context: RuleContext, state: State, is_following: bool) -> Lag | None:
    """The wait that the object is in, however short. Further edits do not restart it; only an answer does."""
    resting = state in (State.READY, State.SUSPENDED, State.TERMINATING)
    if resting or (lag := _by_itself(context.resource, context.kind)) is None:
        return None
    if (known := context.previous and context.previous.lag) and known.observed == lag.observed:
        return known
    # managedFields does not date the removal of a field, so the time of seeing a wait begin is surer.
    witnessed = is_following and context.source.knows(context.ref.type, context.ref.namespace)
    return Lag(lag.observed, context.now) if witnessed or (lag.since and lag.since > context.now) else lag


def findings(context: RuleContext, lag: Lag | None) -> list[Diagnosis]:
    if lag is None or (
        lag.since and not context.has_passed(later(lag.since, context.settings.lag.total_seconds()))
    ):
        return []
    return [_describe(lag, context.resource, context.kind, context.source.lease(context.resource) or "")]


def _by_itself(resource: Resource, kind: KindFacts) -> Lag | None:
    observed = generations.observed(resource)
    # A schema may default observedGeneration to -1 or 0, which no controller has then written.
    only_default = observed is not None and observed < 1 and not managers_of(resource, "status")
    if only_default or (kind.expects_status and not resource.status):
        # Without a creation time, this is a manifest that no cluster has seen.
        return Lag(None, resource.created) if resource.created else None
    generation = resource.generation
    # Without the subresource, the write that reports a generation makes the next one.
    if observed is None or generation is None or observed + kind.lacks_subresource >= generation:
        return None
    edited = next((manager.time for manager in managers_of(resource, "spec")), None)
    return Lag(observed, edited or (resource.created if resource.managed_fields else None))


def lease_sentence(lease: str, holder: str, error: str) -> str:
    if error:
        return f"Whether a controller holds the Lease {lease} cannot be told: {error.rstrip('.')}."
    if holder:
        return f"A controller is running: {holder} holds the Lease {lease}."
    return f"No controller holds the Lease {lease}."


def _describe(lag: Lag, resource: Resource, kind: KindFacts, lease: str) -> Diagnosis:
    if lag.observed is None:
        code, title = "status-never-written", "Nobody has written status"
        evidence = "This kind has a status, and no controller has filled it in."
    else:
        code, title = "status-lags", "Status lags behind the spec"
        evidence = f"The spec is at generation {resource.generation}, and status describes {lag.observed}."
        if writer := next(iter(managers_of(resource, "status")), None):
            evidence += f" Status was last written by {writer.name}."
    cause = "Usually no controller runs for this object"
    next_step, command = "Check that the controller runs and watches this object, and read its log.", ""
    if kind.lacks_subresource:
        cause += ", or it writes to /status, which this CRD does not serve."
    else:
        cause += ", or it sends status with an ordinary create or update, which the server drops."
        next_step += f" It must write status to {_status_path(resource, kind)}"
        command = _status_command(resource, kind)
        next_step += ", as this dry run does:" if command else "."
    return Diagnosis.finding(
        code, Severity.WARNING, title, f"{evidence} {lease}".strip(), cause, next_step, command, lag.since
    )


def _status_path(resource: Resource, kind: KindFacts) -> str:
    if not kind.name or not resource.name:
        return "the object's /status"
    root = f"/apis/{resource.api_version}" if resource.group else f"/api/{resource.api_version}"
    scope = f"/namespaces/{resource.namespace}" if resource.namespace else ""
    return f"{root}{scope}/{kind.name.partition('.')[0]}/{resource.name}/status"


def _status_command(resource: Resource, kind: KindFacts) -> str:
    dated = resource.observed_generation is not None
    patch = {"status": {"observedGeneration": resource.generation} if dated else {}}
    return patch_command(resource, kind, patch, "--subresource=status", "--type=merge", "--dry-run=server")

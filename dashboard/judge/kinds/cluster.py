"""Namespaces, API extensions, certificates and the like."""

from collections.abc import Callable

from dashboard.judge.health.conditions import find, told_by
from dashboard.resources.health import Health, State, because
from dashboard.resources.objects import Resource


def _first(resource: Resource, *meanings: tuple[str, str, State], otherwise: str) -> Health:
    for type_, status, state in meanings:
        if condition := find(resource, type_, status):
            return told_by(condition, state)
    return because(State.PROGRESSING, otherwise, "status.conditions")


def by_condition(type_: str) -> Callable[[Resource], Health]:
    meanings = (type_, "True", State.READY), (type_, "False", State.FAILED)
    return lambda resource: _first(resource, *meanings, otherwise=f"It has no {type_} condition yet.")


def component_status(resource: Resource) -> Health:
    """Its conditions stand at the top."""
    return by_condition("Healthy")(Resource({"status": resource.raw}))


def namespace(resource: Resource) -> Health:
    if resource.status.get("phase") == "Terminating":
        return because(State.TERMINATING, "Being deleted.", "status.phase")
    return because(State.READY, "It is active.", "status.phase")


def definition(resource: Resource) -> Health:
    refused = find(resource, "NamesAccepted", "False") or find(resource, "Established", "False")
    if refused and refused.reason != "Installing":
        return told_by(refused, State.FAILED)
    return _first(
        resource,
        ("NonStructuralSchema", "True", State.FAILED),
        ("KubernetesAPIApprovalPolicyConformant", "False", State.FAILED),
        ("Terminating", "True", State.TERMINATING),
        ("Established", "True", State.READY),
        otherwise="Its kind is not served yet.",
    )


def signing_request(resource: Resource) -> Health:
    if refused := find(resource, "Denied", "True") or find(resource, "Failed", "True"):
        return told_by(refused, State.FAILED)
    for name in ("certificate", "certificateChain"):
        if resource.status.get(name):
            return because(State.READY, "The certificate is issued.", f"status.{name}")
    needs_approval = resource.kind == "CertificateSigningRequest" and not find(resource, "Approved", "True")
    said = "It waits for approval." if needs_approval else "It waits for its signer."
    return because(State.PROGRESSING, said, "status.conditions")


def storage_version(resource: Resource) -> Health:
    agreed = ("AllEncodingVersionsEqual", "True", State.READY)
    return _first(resource, agreed, otherwise="The API servers do not agree on a version yet.")


def migration(resource: Resource) -> Health:
    ends = ("Failed", "True", State.FAILED), ("Succeeded", "True", State.READY)
    return _first(resource, *ends, otherwise="The migration has not ended yet.")

"""Causes and findings as the JSON that programs are written against."""

from dataclasses import asdict

from dashboard.resources.causes.model import Cause
from dashboard.resources.findings import Finding
from dashboard.resources.links import Ref
from dashboard.resources.objects import Json, format_time
from dashboard.resources.shell import Kubectl
from dashboard.services.explaining import Explanation


def ref_json(ref: Ref) -> Json:
    return {"kind": ref.kind, "namespace": ref.namespace, "name": ref.name}


def cause_json(cause: Cause | None, kubectl: Kubectl) -> Json | None:
    if cause is None:
        return None
    return {
        "summary": cause.summary,
        "object": ref_json(cause.path[-1]),
        "path": list(map(ref_json, cause.path)),
        "evidence": cause.evidence,
        "next_step": cause.next_step,
        "command": kubectl.aim(cause.command),
    }


def finding_json(finding: Finding, kubectl: Kubectl) -> Json:
    time = finding.time and format_time(finding.time)
    return asdict(finding) | {"time": time, "command": kubectl.aim(finding.command)}


def explanation_json(explanation: Explanation, kubectl: Kubectl) -> Json:
    resource = explanation.resource
    return {
        "kind": resource.kind,
        "namespace": resource.namespace,
        "name": resource.name,
        "health": explanation.health.state,
        "reason": explanation.health.reason,
        "verdict": explanation.verdict,
        "cause": cause_json(explanation.cause, kubectl),
        "findings": [finding_json(each, kubectl) for each in explanation.findings],
        "rule": explanation.health.basis.rule,
        "fields": list(explanation.health.basis.fields),
    }

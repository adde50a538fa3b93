"""Real-world objects and CRDs raise no false alarm."""

import json

from dashboard.judge.model import Severity
from dashboard.resources.manifests import read
from dashboard.resources.objects import Resource
from dashboard.standalone.explaining import of_manifests


def crds(corpus):
    files = sorted((corpus / "crds").glob("*.yaml"))
    return [Resource(document.value) for file in files for document in read(file.read_bytes())]


def test_of_the_crds_only_argo_cds_application_gets_a_note(corpus):
    found = [
        (each.ref.name, finding.code, finding.severity)
        for each in of_manifests(crds(corpus))
        for finding in each.findings
    ]
    assert set(found) == {("applications.argoproj.io", "no-status-subresource", Severity.NOTE)}


def test_no_object_labelled_healthy_has_a_warning(corpus):
    cases = [json.loads(line) for line in (corpus / "health.jsonl").read_text().splitlines()]
    healthy = [Resource(case["object"]) for case in cases if case["expected"] == "Healthy"]
    warned = [
        (each.resource.kind, finding.evidence)
        for each in of_manifests([*crds(corpus), *healthy])
        for finding in each.findings
        if finding.severity is Severity.WARNING
    ]
    assert healthy
    assert warned == []

"""Diagnoses that are no cause: why status is not what one expects, and who else writes the object.

The manual's page on spec and status has a section for each, whose anchor is the finding's `code`.
"""

from dashboard.judge.model import Diagnosis, Severity
from dashboard.resources.objects import Resource, shorten
from dashboard.resources.provenance import manager_of

MANAGED_ELSEWHERE = "managed-elsewhere"


def of_manager(resource: Resource) -> list[Diagnosis]:
    if (manager := manager_of(resource)) is None:
        return []
    words = manager.title, shorten(manager.evidence, 500), manager.effect, manager.next_step
    return [Diagnosis.finding(MANAGED_ELSEWHERE, Severity.NOTE, *words)]

"""The part of a purge that takes values out of the audit log and reviews. The entries stay."""

import json

from django.db.models import Q, QuerySet

from dashboard.history.models import AuditEntry, Review

PURGED = "(purged)"


def entries(chosen: Q) -> QuerySet[AuditEntry]:
    """The audit entries about a cluster's objects. They outlive history, so they are found by name."""
    return AuditEntry.objects.filter(chosen).exclude(kind="")


def blank(chosen: Q) -> None:
    """`chosen` has lookups for some of kind, namespace, name, uid and cluster."""
    for pk in list(entries(chosen).exclude(diff="[]").values_list("pk", flat=True)):
        row = AuditEntry.objects.filter(pk=pk)
        for diff in row.values_list("diff", flat=True):
            fields = [dict.fromkeys(each, PURGED) | {"field": each["field"]} for each in json.loads(diff)]
            row.update(diff=json.dumps(fields))
    # The API server's complaint about a write may quote any value.
    failed = entries(chosen).filter(result__in=(AuditEntry.Result.REFUSED, AuditEntry.Result.UNKNOWN))
    failed.exclude(detail="").update(detail=PURGED)
    Review.objects.filter(chosen).update(body=b"")

"""The audit log."""

import json
import re

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from dashboard.history.admin import cells, export
from dashboard.history.admin.base import ReadOnlyAdmin, visibility
from dashboard.history.admin.listing import ByCluster, IndexedFilter, LinkedFilter, among, by
from dashboard.history.models import AuditEntry, Subject
from dashboard.history.storage import clean
from dashboard.resources.objects import Key, shorten

_ADDRESS_OR_UID = re.compile(r"\d\.\d|:|[0-9a-f]{8}-")


class ByObject(LinkedFilter):
    """A write that was refused before its object was read, or created, has a name and no uid."""

    title = parameter_name = "uid"

    def queryset(self, request: HttpRequest, queryset: QuerySet[AuditEntry]) -> QuerySet[AuditEntry]:
        if not (uid := clean(self.value() or "", 128)):
            return queryset
        about = Q(uid=uid)
        for subject in Subject.objects.filter(visibility(request).subjects(), uid=uid).defer("body"):
            place = {"kind": subject.kind, "namespace": subject.namespace, "name": subject.name}
            lifetime = Q(time__gte=subject.created) if subject.created else Q()
            lifetime &= Q(time__lte=subject.changed) if subject.deleted else Q()
            about |= Q(lifetime, uid="", cluster=subject.cluster_id, **place)
        return queryset.filter(about)


class AuditAdmin(ReadOnlyAdmin):
    list_display = ("when", "person", "action", "outcome", "target", "kind", "summary")
    list_filter = (
        by("action", IndexedFilter),
        among("result", "result", {each.value: (each.label, Q(result=each)) for each in AuditEntry.Result}),
        by("kind", IndexedFilter),
        by("namespace", IndexedFilter),
        ByCluster,
        ByObject,
    )
    search_fields = ("person", "name", "address__exact", "uid__exact")
    search_help_text = "Person, name, namespace/name, address or uid"
    date_hierarchy = "time"
    ordering = ("-time",)
    csv_columns = {
        **export.fields("time", "person", "method", "address", "action"),
        "cluster": lambda entry: entry.cluster and entry.cluster.name,
        **export.fields("kind", "namespace", "name", "uid", "result", "detail"),
        "diff": lambda entry: json.loads(entry.diff),
    }

    def get_queryset(self, request: HttpRequest) -> QuerySet[AuditEntry]:
        return AuditEntry.objects.filter(visibility(request).audit()).prefetch_related("cluster")

    def get_search_fields(self, request: HttpRequest) -> tuple[str, ...]:
        """A search reads every row, so it leaves out the columns that cannot match."""
        if _ADDRESS_OR_UID.search(request.GET.get("q", "")):
            return tuple(self.search_fields)
        return "person", "name"

    @admin.display(description="time (UTC)", ordering="time")
    def when(self, entry: AuditEntry) -> str:
        return cells.time(entry.time)

    @admin.display(description="object", ordering="name")
    def target(self, entry: AuditEntry) -> str:
        return str(Key(entry.namespace, entry.name))

    @admin.display(description="result", ordering="result")
    def outcome(self, entry: AuditEntry) -> str:
        tone = " warning" if entry.result in (AuditEntry.Result.REFUSED, AuditEntry.Result.UNKNOWN) else ""
        return format_html('<span class="tag{}">{}</span>', tone, entry.get_result_display())

    def summary(self, entry: AuditEntry) -> str:
        return shorten(entry.detail or ", ".join(change.field for change in entry.changes), 60)

    def detail(self, request: HttpRequest, row: AuditEntry) -> HttpResponse:
        subjects = Subject.objects.filter(visibility(request).subjects(), cluster=row.cluster_id, uid=row.uid)
        subject = subjects.defer("body").first()
        return self.page(
            request, "entry", title=str(row), entry=row, outcome=self.outcome(row), subject=subject
        )

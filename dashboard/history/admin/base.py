"""What all review pages share: open to staff, read-only, narrowed to what the person may see, exportable."""

from collections.abc import Callable
from typing import Any, ClassVar

from asgiref.sync import async_to_sync
from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.text import smart_split
from django.views.decorators.http import require_POST

from dashboard.access.authz.authorizer import authorizer_of
from dashboard.access.authz.rights import Rights
from dashboard.access.models import User
from dashboard.history import audit
from dashboard.history.admin import export
from dashboard.history.admin.listing import ByCluster, Listing
from dashboard.history.models import Cluster
from dashboard.history.storage import clean
from dashboard.history.visibility import Visibility


def visibility(request: HttpRequest) -> Visibility:
    """What the person may see. The cluster is asked once for each request."""
    if "visibility" not in vars(request):
        assert isinstance(request.user, User)
        vars(request)["visibility"] = async_to_sync(Visibility.of)(
            Rights(request.user, authorizer_of(request))
        )
    found: Visibility = vars(request)["visibility"]
    return found


def _spans(request: HttpRequest) -> bool:
    """Whether the lists cover every cluster in the database, served or not, as a superuser's do."""
    if "spans" not in vars(request):
        seen = visibility(request)
        vars(request)["spans"] = seen.superuser and Cluster.objects.exclude(name=seen.cluster).exists()
    return bool(vars(request)["spans"])


def _title(request: HttpRequest, name: str) -> str:
    return next((each.title for each in authorizer_of(request).cluster.peers if each.name == name), name)


class ReadOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """A subclass narrows `get_queryset` by `visibility`. Counts, choices and exports all start there."""

    change_list_template = "admin/review/list.html"
    list_per_page = 50
    empty_value_display = ""
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    actions: tuple[str, ...] = ("export_selected",)
    csv_columns: ClassVar[export.Columns]

    def get_list_display(self, request: HttpRequest) -> Any:
        return (*self.list_display, "in_cluster") if _spans(request) else self.list_display

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        chosen = _title(request, request.GET.get(ByCluster.parameter_name, ""))
        spans = _spans(request)
        return super().changelist_view(
            request, {"cluster_title": spans and chosen, "all_clusters": spans and not chosen}
        )

    @admin.display(description="Cluster")
    def in_cluster(self, row: Any) -> str:
        return row.cluster.name if row.cluster else ""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active and request.user.is_staff

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Allows only the page's filters. A free lookup could probe Events that the person may not read."""
        dates = {f"{self.date_hierarchy}__{part}" for part in ("year", "month", "day")}
        return lookup in dates | {getattr(each, "parameter_name", "") for each in self.list_filter}

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        """Also finds an object by namespace/name, which is how pages write it."""
        for term in smart_split(search_term):
            found, _ = super().get_search_results(request, queryset, term)
            namespace, slash, name = clean(term, 1024).partition("/")
            named = queryset.filter(namespace__iendswith=namespace, name__istartswith=name)
            queryset = found | named if slash else found
        return queryset, False

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[Listing]:
        return Listing

    def get_urls(self) -> list[URLPattern]:
        return [self.route("export", require_POST(self.export_view)), *super().get_urls()]

    def route(self, name: str, view: Callable[..., Any]) -> URLPattern:
        return path(f"{name}/", self.admin_site.admin_view(view), name=self._route_name(name))

    def url(self, name: str, *args: object) -> str:
        return reverse(f"admin:{self._route_name(name)}", args=args)

    def _route_name(self, name: str) -> str:
        return f"{self.opts.app_label}_{self.opts.model_name}_{name}"

    def page(self, request: HttpRequest, template: str, status: int = 200, **context: Any) -> HttpResponse:
        cluster = vars(request).get("cluster_title")
        shared = {
            "opts": self.opts,
            "cluster_title": cluster,
            "all_clusters": not cluster and _spans(request),
        }
        context = self.admin_site.each_context(request) | shared | context
        return TemplateResponse(request, f"admin/review/{template}.html", context, status=status)

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        if request.method not in ("GET", "HEAD"):
            raise PermissionDenied
        if (row := self.get_object(request, object_id)) is None:
            raise Http404
        vars(request)["cluster_title"] = _title(request, self.in_cluster(row))
        return self.detail(request, row)

    def detail(self, request: HttpRequest, row: Any) -> HttpResponse:
        raise NotImplementedError

    def export_columns(self) -> export.Columns:
        return self.csv_columns

    def export_view(self, request: HttpRequest) -> HttpResponseBase:
        """Every row that the list's search and filters match."""
        try:
            rows = self.get_changelist_instance(request).queryset
        except IncorrectLookupParameters:
            return self.back_to_list(request, "Nothing was exported: the filters cannot be read.", query="")
        return self.export_selected(request, rows)

    @admin.action(description="Export as CSV")
    def export_selected(self, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponseBase:
        query, what = request.GET.urlencode(), str(self.opts.verbose_name_plural)
        count = rows.count()
        detail = f"{what}: {count} row(s)" + (f", filtered by {query}" if query else "")
        if count > export.MAX_ROWS:
            audit.record(audit.Actor.of(request), "export", audit.Result.REFUSED, detail=detail)
            problem = f"An export holds at most {export.MAX_ROWS:,} rows. Choose a date or a filter first."
            return self.back_to_list(request, problem, query)
        audit.record(audit.Actor.of(request), "export", detail=detail)
        return export.download(what, self.export_columns(), rows)

    def back_to_list(self, request: HttpRequest, problem: str, query: str) -> HttpResponse:
        messages.error(request, problem)
        return HttpResponseRedirect(f"{self.url('changelist')}?{query}")

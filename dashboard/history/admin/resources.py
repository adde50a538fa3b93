"""Recorded objects, present and deleted: the list, the page of one, and marking them as reviewed."""

from collections.abc import Callable
from datetime import timedelta
from operator import attrgetter
from typing import Any, ClassVar

from django.conf import settings
from django.contrib import admin, messages
from django.core import signing
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.loader import render_to_string
from django.urls import URLPattern, reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from dashboard.access.authz.authorizer import authorizer_of
from dashboard.access.models import User
from dashboard.history import timeline
from dashboard.history.admin import cells, export, review_status
from dashboard.history.admin.base import ReadOnlyAdmin, visibility
from dashboard.history.admin.listing import ByCluster, among, by
from dashboard.history.admin.review_status import ReviewedState
from dashboard.history.models import Review, Subject
from dashboard.history.storage import clean, unpack
from dashboard.resources.diff.aspects import Aspect, part
from dashboard.resources.editable import desired_state
from dashboard.resources.health import State
from dashboard.resources.objects import Resource
from dashboard.runtime.contexts import address_in

NOTE_CHARACTERS = 4000
MARKED_AT_ONCE = 50
_PAGE = 20
_REPEAT = timedelta(minutes=1)


class ResourceAdmin(ReadOnlyAdmin):
    """For one kind, register a subclass that sets `only_kind` with a proxy of Subject."""

    only_kind = ""
    own_columns: ClassVar[dict[str, Callable[[Resource], str]]] = {}
    """Text from the object, which is searched and exported."""

    list_display = ("title", "namespace", "plural", "state", "generation", "last_change", "review")
    list_filter: ClassVar[tuple[Any, ...]] = (
        among(
            "review",
            "review",
            {key: (label, Q(review_status=key)) for key, label in review_status.LABELS.items()},
        ),
        among(
            "state",
            "state",
            {"present": ("Present", Q(deleted=False)), "deleted": ("Deleted", Q(deleted=True))},
        ),
        among(
            "health",
            "health",
            {state.value: (state.value, Q(health=state, deleted=False)) for state in State},
        ),
        by("namespace"),
        ByCluster,
    )
    search_fields = ("name", "namespace", "uid__exact")
    search_help_text = "Name, namespace or uid"
    date_hierarchy = "changed"
    ordering = ("-changed",)
    actions = ("review_selected", "export_selected")
    csv_columns = {
        "cluster": attrgetter("cluster.name"),
        **export.fields("kind", "namespace", "name", "uid", "created", "changed", "deleted"),
        **export.fields("generation", "health", "reason"),
        "review": lambda subject: review_status.LABELS[subject.review_status],
        **export.fields("reviewed_person", "reviewed_generation"),
        "spec": lambda subject: cells.inner(desired_state(subject.resource.raw), "spec"),
        "status": attrgetter("resource.status"),
    }

    def get_queryset(self, request: HttpRequest) -> QuerySet[Subject]:
        subjects = self.model.objects.filter(visibility(request).subjects()).prefetch_related("cluster")
        return review_status.with_review_status(
            subjects.filter(kind=self.only_kind) if self.only_kind else subjects
        )

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Subject], search_term: str
    ) -> tuple[QuerySet[Subject], bool]:
        found, _ = super().get_search_results(request, queryset, search_term)
        if not (self.own_columns and (wanted := search_term.strip().casefold())):
            return found, False
        # Bodies are stored compressed, so the database cannot look inside them.
        matches = [
            pk
            for pk, body in queryset.order_by().values_list("pk", "body").iterator(200)
            if any(wanted in read(unpack(body)).casefold() for read in self.own_columns.values())
        ]
        return queryset.filter(pk__in={*matches, *found.values_list("pk", flat=True)}), False

    def export_columns(self) -> export.Columns:
        def of_subject(read: Callable[[Resource], str]) -> Callable[[Subject], str]:
            return lambda subject: read(subject.resource)

        return {**self.csv_columns, **{name: of_subject(read) for name, read in self.own_columns.items()}}

    def get_urls(self) -> list[URLPattern]:
        return [self.route("mark", require_POST(self.mark_view)), *super().get_urls()]

    @admin.display(description="name", ordering="name")
    def title(self, subject: Subject) -> str:
        return subject.name

    @admin.display(description="kind", ordering="kind")
    def plural(self, subject: Subject) -> str:
        return subject.kind.partition(".")[0]

    @admin.display(description="health", ordering="health")
    def state(self, subject: Subject) -> str:
        return cells.health(subject)

    @admin.display(description="changed (UTC)", ordering="changed")
    def last_change(self, subject: Subject) -> str:
        return cells.time(subject.changed)

    def review(self, subject: Any) -> str:
        changes = review_status.changes_since(subject.reviewed_body, subject)
        context = {"subject": subject, "changes": changes, "limit": "3", "width": 60}
        return render_to_string("admin/review/review_status.html", context)

    def detail(self, request: HttpRequest, row: Any) -> HttpResponse:
        revisions = timeline.with_predecessors(row.revisions.order_by("-version"))
        steps = Paginator(revisions, _PAGE).get_page(request.GET.get("revisions"))
        events = row.events.filter(visibility(request).events()).order_by("-time", "-pk")
        notes = Paginator(events, _PAGE).get_page(request.GET.get("events"))
        reviews = Review.objects.filter(cluster=row.cluster_id, uid=row.uid).order_by(
            *review_status.LATEST_FIRST
        )
        return self.page(
            request,
            "resource",
            title=row.name,
            **_looked_at(row),
            status_text=cells.yaml(part(row.resource, Aspect.STATUS), "status"),
            metadata=cells.yaml(part(row.resource, Aspect.METADATA), "metadata"),
            health=cells.health(row),
            dashboard_url=_dashboard_url(request, row),
            steps=steps,
            lines=timeline.describe(list(steps), {row.pk: row}),
            events=notes,
            notes=timeline.merge([], notes, {row.pk: row}),
            reviews=list(reviews.defer("body")[:5]),
            note_limit=NOTE_CHARACTERS,
        )

    @admin.action(description="Review…")
    def review_selected(self, request: HttpRequest, subjects: QuerySet[Subject]) -> HttpResponse:
        """Shows the specs before the review is stored, because the list does not show them."""
        chosen = list(subjects[: MARKED_AT_ONCE + 1])
        if not 0 < len(chosen) <= MARKED_AT_ONCE:
            problem = f"Select between 1 and {MARKED_AT_ONCE} objects to review."
            return self.back_to_list(request, problem, request.GET.urlencode())
        return self._form(request, chosen)

    def mark_view(self, request: HttpRequest) -> HttpResponse:
        note = request.POST.get("note", "").replace("\r\n", "\n").strip()
        try:
            states = [ReviewedState.read(token) for token in request.POST.getlist("seen")[:MARKED_AT_ONCE]]
        except signing.BadSignature:
            states = []
        rows = self.get_queryset(request).filter(uid__in=[state.uid for state in states])
        subjects = {(subject.cluster_id, subject.uid): subject for subject in rows}
        if not states or any((state.cluster, state.uid) not in subjects for state in states):
            problem = "The form is out of date, or an object is no longer there for you. Open it again."
            return self._form(request, list(subjects.values()), note, problem)
        if len(note) > NOTE_CHARACTERS:
            problem = f"The note has {len(note):,} characters. Shorten it to {NOTE_CHARACTERS:,}."
            return self._form(request, list(subjects.values()), note, problem)
        person, note = request.user.get_username(), clean(note, NOTE_CHARACTERS)
        _store_once(
            person, [state.review(subjects[state.cluster, state.uid], person, note) for state in states]
        )
        messages.success(request, "Marked as reviewed.")
        if behind := rows.filter(Q(review_status=review_status.CHANGED)).count():
            what = "The object" if len(states) == 1 else f"{behind} of the objects"
            messages.warning(
                request, f"{what} changed while you were looking. Your review is of what you saw."
            )
        if len(subjects) == 1:
            return HttpResponseRedirect(self.url("change", next(iter(subjects.values())).pk))
        return HttpResponseRedirect(f"{self.url('changelist')}?{request.GET.urlencode()}")

    def _form(
        self, request: HttpRequest, subjects: list[Subject], note: str = "", problem: str = ""
    ) -> HttpResponse:
        return self.page(
            request,
            "mark",
            status=400 if problem else 200,
            title="Review",
            items=[_looked_at(subject) for subject in subjects],
            note=note,
            note_limit=NOTE_CHARACTERS,
            problem=problem,
        )


class AllResourcesAdmin(ResourceAdmin):
    list_filter = (*ResourceAdmin.list_filter, by("kind"))

    def get_urls(self) -> list[URLPattern]:
        return [self.route("find", self.find_view), *super().get_urls()]

    def find_view(self, request: HttpRequest) -> HttpResponse:
        """Leads to the object with a `uid`, or to the latest with a `kind`, `namespace` and `name`."""
        fields = ("uid",) if "uid" in request.GET else ("kind", "namespace", "name")
        wanted = {field: clean(request.GET.get(field, ""), 1024) for field in fields}
        seen = visibility(request)
        found = Subject.objects.filter(seen.subjects(), cluster__name=seen.cluster, **wanted)
        if (subject := found.defer("body").order_by("-created", "-version").first()) is None:
            problem = "That object has no history that you may review. A new one is recorded within seconds."
            return self.back_to_list(request, problem, query="")
        site = self.admin_site
        admins = [
            site.get_model_admin(proxy) for proxy in Subject.__subclasses__() if site.is_registered(proxy)
        ]
        own = (each for each in admins if isinstance(each, ResourceAdmin) and each.only_kind == subject.kind)
        return HttpResponseRedirect(next(own, self).url("change", subject.pk))


@transaction.atomic
def _store_once(person: str, reviews: list[Review]) -> None:
    """Stores a review once, even if a double click reaches two replicas, by locking the account."""
    list(User.objects.select_for_update().filter(username=person))
    same = ("cluster_id", "uid", "version", "note")
    recent = set(Review.objects.filter(person=person, time__gte=timezone.now() - _REPEAT).values_list(*same))
    Review.objects.bulk_create(each for each in reviews if attrgetter(*same)(each) not in recent)


def _looked_at(subject: Any) -> dict[str, Any]:
    return {
        "subject": subject,
        "spec": cells.yaml(desired_state(subject.resource.raw), "spec"),
        "changes": review_status.changes_since(subject.reviewed_body, subject),
        "token": ReviewedState.of(subject).token,
    }


def _dashboard_url(request: HttpRequest, subject: Subject) -> str:
    peers = authorizer_of(request).cluster.peers
    cluster = next((each for each in peers if each.name == subject.cluster.name), None)
    if cluster is None or not cluster.shows(subject.kind):
        return ""
    query = {"uid": subject.uid} if subject.deleted else None
    args = [subject.kind, subject.namespace or "-", subject.name]
    path = reverse("detail", settings.ROOT_URLCONF, args, query=query)
    return path if cluster.is_first else address_in(cluster.slug, path)

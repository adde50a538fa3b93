"""A list's filters and its drill-down by date. Their choices come from the rows that the person may see."""

from datetime import UTC, datetime, timedelta
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ChangeList
from django.db import connection
from django.db.models import Exists, Q, QuerySet
from django.http import HttpRequest

from dashboard.access.authz.authorizer import authorizer_of
from dashboard.history.models import Cluster
from dashboard.history.storage import clean
from dashboard.resources.objects import integer

_PARTS = ("year", "month", "day")
_LABELS = ("%Y", "%B %Y", "%b %d")
_CHOICES = 300


class FixedFilter(admin.SimpleListFilter):
    """Fixed choices, each a label and a condition."""

    options: dict[str, tuple[str, Q]]

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(value, label) for value, (label, _) in self.options.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if not (value := self.value()):
            return queryset
        return queryset.filter(self.options[value][1]) if value in self.options else queryset.none()


class ColumnFilter(admin.SimpleListFilter):
    """The values that a column has."""

    parameter_name: str

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        rows = model_admin.get_queryset(request).order_by(self.parameter_name)
        values = rows.values_list(self.parameter_name, flat=True).distinct()[:_CHOICES]
        return [(value, value) for value in values if value]

    def has_output(self) -> bool:
        # Django ignores a filter without output, even one that is set.
        return bool(self.lookup_choices or self.value())

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        value = self.value()
        return queryset.filter(**{self.parameter_name: clean(value, 1024)}) if value else queryset


class IndexedFilter(ColumnFilter):
    """For a column that leads an index. Over a whole table, this hops from each value to the next."""

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        if model_admin.get_queryset(request).query.where:
            return super().lookups(request, model_admin)
        table, column = map(connection.ops.quote_name, (model_admin.opts.db_table, self.parameter_name))
        with connection.cursor() as cursor:
            cursor.execute(
                f"""WITH RECURSIVE hop(found) AS (
                    SELECT CAST('' AS text) UNION ALL
                    SELECT (SELECT min({column}) FROM {table} WHERE {column} > found)
                    FROM hop WHERE found IS NOT NULL
                ) SELECT found, found FROM hop WHERE found > '' LIMIT {_CHOICES}"""
            )
            return list(cursor.fetchall())


class LinkedFilter(ColumnFilter):
    """Offers no choices, and shows only once a link has set it."""

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(value, value)] if (value := self.value()) else []


class ByCluster(ColumnFilter):
    title, parameter_name = "cluster", "cluster__name"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        """Only superusers see other clusters."""
        spans = request.user.is_superuser and not authorizer_of(request).own
        clusters = list(Cluster.objects.order_by("name")) if spans else []
        return [(cluster.name, cluster.name) for cluster in clusters] if len(clusters) > 1 else []


def among(name: str, title: str, options: dict[str, tuple[str, Q]]) -> type[FixedFilter]:
    return type("Filter", (FixedFilter,), {"title": title, "parameter_name": name, "options": options})


def by(column: str, base: type[ColumnFilter] = ColumnFilter) -> type[ColumnFilter]:
    return type("Filter", (base,), {"title": column, "parameter_name": column})


class Listing(ChangeList):
    def get_filters(self, request: HttpRequest) -> Any:
        try:
            return super().get_filters(request)
        except (OverflowError, ValueError) as error:  # a date at the end of the calendar
            raise IncorrectLookupParameters(error) from error

    def page_numbers(self) -> list[int | str]:
        return list(self.paginator.get_elided_page_range(self.page_num)) if self.multi_page else []

    def dates(self) -> dict[str, Any]:
        """The context of Django's date_hierarchy.html.

        Django's own drill-down truncates the date of every row. This asks the index whether each period
        has one.
        """
        field = str(self.date_hierarchy)
        depth = next((at for at, part in enumerate(_PARTS) if not self._part(part)), len(_PARTS))
        times = self.queryset.values_list(field, flat=True)
        first = times.order_by(field).first()
        last = first and times.order_by(f"-{field}").first()
        back = None
        if depth:
            above = [self._part(part) for part in _PARTS[: depth - 1]]
            back = {"link": self._link(above), "title": ("All dates", "Whole year", "Whole month")[depth - 1]}
        if last is None or first is None:
            return {"show": bool(back), "back": back}
        if depth == len(_PARTS):
            return {"show": True, "back": back, "choices": [{"title": f"{first:%B %d, %Y}"}]}
        while depth < 2 and first.timetuple()[: depth + 1] == last.timetuple()[: depth + 1]:
            depth += 1
        periods = _periods(first, last, depth)
        rows = self.queryset.order_by()
        probes = [
            Exists(rows.filter(**{f"{field}__gte": start, f"{field}__lt": end})) for start, end in periods
        ]
        filled = self.model._default_manager.values_list(*probes).first() or [False] * len(periods)
        choices = [
            {"link": self._link(start.timetuple()[: depth + 1]), "title": start.strftime(_LABELS[depth])}
            for (start, _), has_rows in zip(periods, filled, strict=True)
            if has_rows
        ]
        return {"show": True, "back": back, "choices": choices}

    def _part(self, part: str) -> int | None:
        return integer(self.params.get(f"{self.date_hierarchy}__{part}"))

    def _link(self, parts: Any) -> str:
        prefix = f"{self.date_hierarchy}__"
        chosen = {prefix + name: value for name, value in zip(_PARTS, parts, strict=False)}
        return self.get_query_string(chosen, [prefix])


def _periods(first: datetime, last: datetime, depth: int) -> list[tuple[datetime, datetime]]:
    """The years, months or days (depth 0, 1 or 2) that cover a span."""

    def floor(time: datetime) -> datetime:
        return datetime(time.year, time.month if depth else 1, time.day if depth == 2 else 1, tzinfo=UTC)

    periods, start = [], floor(first)
    while start <= last:
        periods.append((start, floor(start + timedelta(days=(366, 31, 1)[depth]))))
        start = periods[-1][1]
    return periods

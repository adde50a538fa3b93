"""The list page: one window of a filtered, sorted kind."""

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cache, lru_cache, partial
from typing import Any

from django.http import QueryDict

from dashboard.cluster.kind_patterns import SECRETS
from dashboard.indexes.ordering import ORDERS, STATES
from dashboard.judge.model import Diagnosis
from dashboard.resources.columns import Column, sort_names
from dashboard.resources.health import State
from dashboard.services.caller import Caller
from dashboard.services.objects.lists import ListQuery, ListReader, Row, open_list
from dashboard.web.core import links
from dashboard.web.core.pages import live_page
from dashboard.web.live.parts import LivePart, Page, Parts, Rows, render_partial

_TEXT_WIDTHS = {"message": "long", "status": "long", "description": "long", "reason": "reason"}


@live_page
async def list_page(caller: Caller, params: QueryDict, kind: str) -> Page:
    reader = await open_list(caller, kind, ListQuery.parse(params))
    described, namespace = reader.watch.presumed_kind, reader.query.namespace

    async def complete(page: Page) -> None:
        shown = frozenset([namespace]) if namespace else reader.scope
        page.context = {
            "kind": described,
            "query": reader.query,
            "list_url": links.list_url(kind),
            "import_url": links.url("import", namespace=namespace),
            "can_delete": await caller.may_somewhere(("delete",), described, shown),
            "can_import": await caller.may_somewhere(("create", "patch"), described, shown),
            "obstacle": "" if reader.can_create else await caller.obstacle("create", described, namespace),
        }

    return Page("objects/list.html", [ListPart(reader)], complete=complete)


@lru_cache(maxsize=256)
def _render_summaries(summaries: tuple[Diagnosis, ...]) -> str:
    """Renders the findings' tag once: when a controller is away, every row has the same."""
    return render_partial("objects/list/finding_tag", {"summaries": summaries})


def _age_column(columns: tuple[Column, ...]) -> int | None:
    """A CRD's own Age takes the place of the object's, as in kubectl."""
    return next((index for index, column in enumerate(columns) if column.slug == "age"), None)


def _has_trouble(row: Row) -> bool:
    """Whether the row's reason gets a line. A row that just passes through Progressing keeps its height."""
    health = row.entry.health
    has_cause = health.shown not in (State.READY, None) and row.has_cause
    return row.held or health.shown is State.FAILED or has_cause


class ListPart(LivePart):
    def __init__(self, reader: ListReader) -> None:
        self.key = self._reader = reader
        self._watch, self._query = reader.watch, reader.query
        # Every rendering asks for the same dozen addresses.
        self._url = cache(partial(links.query_url, reader.watch.name, reader.query))
        self._rows: dict[str, tuple[Row, str]] = {}
        self._columns = reader.watch.columns

    def subjects(self) -> Iterable[Hashable]:
        return self._reader.cluster, self._watch

    async def render(self) -> Parts:
        window = self._window = self._reader.read()
        end = window.start + len(window.rows)
        return {
            "create": self.partial(
                "objects/list/create", url=self._create_url(), kind=self._watch.presumed_kind.kind
            ),
            "findings": self.partial("objects/answer/findings", of_kind=window.about_kind),
            "namespaces": self.partial(
                "objects/list/namespaces", namespaces=window.namespaces, chosen=self._query.namespace
            ),
            "counts": self.partial("core/parts/counts", counts=self._counts(window.counts)),
            "head": self.partial("core/parts/head", headings=self._headings()),
            "rows": self._render_rows(window.rows),
            "notice": self.partial("core/parts/notice", notice=window.notice),
            "pager": self.partial(
                "objects/list/pager",
                first=window.start + 1,
                last=end,
                total=window.total,
                previous=self._url(page=window.page - 1) if window.page > 1 else "",
                next=self._url(page=window.page + 1) if end < window.total else "",
            ),
        }

    def _headings(self) -> list[dict[str, Any]]:
        watch, current = self._watch, self._query.sort or "name"
        columns = [("Health", "health", ""), ("Name", "name", "")]
        if watch.presumed_kind.namespaced:
            columns.append(("Namespace", "namespace", ""))
        age, place = ("Age", "age", "age"), _age_column(watch.columns)
        for index, (column, sort) in enumerate(
            zip(watch.columns, sort_names(watch.columns, ORDERS), strict=True)
        ):
            width = "short" if column.type != "string" else _TEXT_WIDTHS.get(column.slug, "extra")
            if index == place:
                age = column.name, sort, "age"
            else:
                columns.append((column.name, sort, width))
        return [
            {
                "title": title,
                "class": group or sort,
                "order": "ascending" if current == sort else "descending" if current == f"-{sort}" else "",
                "url": self._url(sort=f"-{sort}" if current == sort else sort),
            }
            for title, sort, group in (*columns, age)
        ]

    def _counts(self, counts: Counter[State | None]) -> list[dict[str, Any]]:
        states = () if 0 < counts[None] == counts.total() else STATES
        chips = [("", counts.total()), *((state, counts[state]) for state in states)]
        return [
            {
                "state": state,
                "count": count,
                "current": state == self._query.health,
                "url": self._url(health=state),
            }
            for state, count in chips
        ]

    def _render_rows(self, rows: list[Row]) -> Rows:
        if self._columns != self._watch.columns:
            self._columns, self._rows = self._watch.columns, {}
        rendered = {}
        for row in rows:
            known = self._rows.get(row.entry.uid)
            rendered[row.entry.uid] = known if known and known[0] == row else (row, self._render_row(row))
        self._rows = rendered
        return Rows({f"row-{uid}": html for uid, (_, html) in rendered.items()})

    def _render_row(self, row: Row) -> str:
        entry, padding = row.entry, (None,) * len(self._columns)
        cells, place = list(entry.cells + padding)[: len(padding)], _age_column(self._columns)
        age = entry.created if place is None else cells.pop(place)
        return render_partial(
            "objects/list/row",
            {
                "entry": entry,
                "selectable": self._watch.name != SECRETS,
                "cells": cells,
                "age": age,
                "finding_tag": _render_summaries(row.findings) if row.findings else "",
                "url": links.detail_url(self._watch.name, entry.key),
                "reason": row.reason,
                "held": row.held,
                "explained": _has_trouble(row),
            },
        )

    def _create_url(self) -> str:
        if not self._reader.can_create or self._watch.kind is None:
            return ""
        return links.url("create", self._watch.name, namespace=self._query.namespace)

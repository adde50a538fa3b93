"""The overview page."""

import asyncio
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

from django.http import QueryDict

from dashboard.indexes.ordering import STATES
from dashboard.judge.model import Severity
from dashboard.resources.health import State
from dashboard.services.caller import Caller
from dashboard.services.changes.feed import open_changes
from dashboard.services.changes.merged import open_all_changes
from dashboard.services.changes.query import ChangeQuery
from dashboard.services.clusters.fanout import Reply, ask_each
from dashboard.services.objects.attention import Attention
from dashboard.services.objects.overview import (
    KindCounts,
    NamespaceCounts,
    Overview,
    OverviewReader,
    WithFindings,
    open_overview,
)
from dashboard.web.changes.feed import RecentChangesPart
from dashboard.web.core import links, mounts
from dashboard.web.core.pages import live_page
from dashboard.web.live.parts import LivePart, Page, Parts
from dashboard.web.objects.down import DownPart

NAMESPACE_ROWS = 30


@live_page
async def overview_page(caller: Caller, params: QueryDict) -> Page:
    if links.spans(params) and len(caller.clusters) > 1:
        replies, changes = await asyncio.gather(
            ask_each(caller, open_overview), open_all_changes(caller, ChangeQuery())
        )
        down = DownPart([each.value for each in changes.replies if each.value], spans=True)
        return Page(
            "clusters/overview_all.html", [AllClustersPart(replies), down, RecentChangesPart(changes)]
        )
    reader = await open_changes(caller, ChangeQuery())
    live_parts = [OverviewPart(await open_overview(caller)), DownPart([reader]), RecentChangesPart(reader)]
    return Page("objects/overview.html", live_parts)


class OverviewPart(LivePart):
    def __init__(self, reader: OverviewReader) -> None:
        self.key = self._reader = reader

    def subjects(self) -> Iterable[Hashable]:
        return self._reader.cluster, *(watch for watch, _ in self._reader.visible)

    async def render(self) -> Parts:
        overview, namespace = self._reader.read(), self._reader.namespace
        only = overview.kinds[0].kind.name if len(overview.kinds) == 1 else ""
        parts: Parts = {
            "totals": self.partial("objects/overview/totals", cells=_cells(overview.totals, only, namespace)),
            "problems": self.partial(
                "objects/overview/problems",
                notices=overview.notices,
                nothing_visible=not overview.kinds and not namespace,
                personal=self._reader.cluster.config.personal,
            ),
            "findings": self.partial(
                "objects/overview/overview_findings",
                rows=list(map(_findings_row, overview.findings)),
                more=overview.more_findings,
            ),
            "attention": self.partial(
                "objects/overview/attention",
                rows=list(map(_attention_row, overview.attention)),
                more=overview.more_attention,
                down=overview.is_down,
                empty=not overview.totals.total(),
                warnings=overview.has_warnings,
                complete=bool(overview.kinds) and not overview.notices,
            ),
        }
        if namespace:
            return parts
        return parts | {
            "no-workloads": self.partial(
                "objects/overview/no_workloads", kinds=self._reader.only_own_kinds()
            ),
            "by-kind": self.partial(
                "objects/overview/by_kind", rows=list(map(_kind_row, overview.kinds)), states=STATES
            ),
            "by-namespace": self.partial(
                "objects/overview/by_namespace",
                rows=list(map(_namespace_row, overview.namespaces[:NAMESPACE_ROWS])),
                more=len(overview.namespaces) - NAMESPACE_ROWS,
                states=STATES,
            ),
        }


class AllClustersPart(LivePart):
    def __init__(self, replies: list[Reply[OverviewReader]]) -> None:
        self.key = self._replies = tuple(replies)

    def subjects(self) -> Iterable[Hashable]:
        for reply in self._replies:
            yield reply.cluster
            yield from (watch for watch, _ in (reply.value.visible if reply.value else ()))

    async def render(self) -> Parts:
        overviews: list[Overview] = []
        clusters, attention, findings = (list[dict[str, Any]]() for _ in range(3))
        for reply in (each.now() for each in self._replies):
            title, overview = reply.cluster.title, reply.value.read() if reply.value else None
            with mounts.within(reply.cluster):
                clusters.append(
                    {"title": title, "url": links.url("overview")} | _cluster_row(reply, overview)
                )
                if overview:
                    overviews.append(overview)
                    attention += [_attention_row(row) | {"cluster": title} for row in overview.attention]
                    findings += [_findings_row(row) | {"cluster": title} for row in overview.findings]
        attention.sort(key=_gravity)
        findings.sort(key=lambda row: row["summaries"][0].severity is not Severity.WARNING)
        totals = sum((each.totals for each in overviews), Counter[State | None]())
        cells = [cell | {"url": cell["url"] and "#by-cluster"} for cell in _cells(totals, "")]
        return {
            "totals": self.partial("objects/overview/totals", cells=cells),
            "by-cluster": self.partial("clusters/parts/by_cluster", rows=clusters, states=STATES),
            "attention": self.partial(
                "objects/overview/attention",
                rows=attention,
                more=sum(each.more_attention for each in overviews),
                down=any(each.is_down for each in overviews),
                empty=not totals.total(),
                warnings=any(each.has_warnings for each in overviews),
                complete=not any(row["note"] for row in clusters),
            ),
            "findings": self.partial(
                "objects/overview/overview_findings",
                rows=findings,
                more=sum(each.more_findings for each in overviews),
            ),
        }


def _cluster_row(reply: Reply[OverviewReader], overview: Overview | None) -> dict[str, Any]:
    if overview is None:
        return {"note": reply.problem}
    if not overview.kinds:
        return {"note": "You may not list anything there."}
    only = overview.kinds[0].kind.name if len(overview.kinds) == 1 else ""
    return {
        "cells": _cells(overview.totals, only),
        "note": "; ".join(each.title for each in overview.notices),
    }


def _gravity(row: dict[str, Any]) -> tuple[bool, bool]:
    return row["entry"].health.state is not State.FAILED, not row["held"]


def _findings_row(row: WithFindings) -> dict[str, Any]:
    kind, key, findings = row
    if key is None:
        return {
            "name": kind.title,
            "kind": kind.name,
            "url": links.list_url(kind.name),
            "summaries": findings,
        }
    return {"name": key, "kind": kind.kind, "url": links.detail_url(kind.name, key), "summaries": findings}


def _attention_row(row: Attention) -> dict[str, Any]:
    return row._asdict() | {"kind": row.kind.kind, "url": links.detail_url(row.kind.name, row.entry.key)}


def _kind_row(row: KindCounts) -> dict[str, Any]:
    kind, counts, findings = row
    url = links.list_url(kind.name)
    row_ = {"title": kind.title, "url": url, "summaries": findings, "cells": _cells(counts, kind.name)}
    return row_ | {"without_health": counts[None] if counts[None] == counts.total() else 0}


def _namespace_row(row: NamespaceCounts) -> dict[str, Any]:
    namespace, counts, kinds = row
    only = kinds[0] if len(kinds) == 1 else ""
    url = links.url("namespace", namespace)
    return {"title": namespace, "url": url, "cells": _cells(counts, only, namespace)}


def _cells(counts: Counter[State | None], kind: str, namespace: str = "") -> list[dict[str, Any]]:
    """Each count leads to its objects: the list of `kind`, or without one those of all kinds."""
    route = ("list", kind) if kind else ("resources",)
    return [
        {
            "state": state,
            "count": counts[state],
            "url": links.url(*route, namespace=namespace, health=state) if counts[state] else "",
        }
        for state in STATES
    ]

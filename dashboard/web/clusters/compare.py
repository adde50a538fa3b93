"""The page that puts two clusters or namespaces side by side."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

from django.http import QueryDict

from dashboard.cluster.cache.entry import Entry
from dashboard.resources.diff.comparing import UNCOMPARED_KINDS
from dashboard.resources.diff.fields import FieldDiff
from dashboard.services.caller import Caller
from dashboard.services.clusters import comparisons
from dashboard.services.clusters.comparisons import (
    ComparisonQuery,
    ComparisonReader,
    Digests,
    Match,
    Pair,
    Side,
)
from dashboard.web.core import links, mounts
from dashboard.web.core.pages import live_page
from dashboard.web.editing.transfer.copying import copy_token
from dashboard.web.live.parts import LivePart, Page, Parts

FIELDS = 20


@live_page
async def compare_page(caller: Caller, params: QueryDict) -> Page:
    query = ComparisonQuery.parse(params)
    reader = await comparisons.open_comparison(caller, query)
    left, right = comparisons.sides_of(caller, query)

    async def complete(page: Page) -> None:
        page.context = {
            "query": replace(query, left=left.slug, right=right.slug),
            "choices": caller.clusters,
            "namespaces": await caller.namespaces(),
            "kinds": [
                watch.presumed_kind
                for watch, _ in await caller.visible()
                if watch.name not in UNCOMPARED_KINDS
            ],
            "copies": [
                ("left", links.url_in(left, "import"), query.right_namespace and query.namespace),
                ("right", links.url_in(right, "import"), query.right_namespace),
            ],
        }

    return Page("clusters/compare.html", [ComparisonPart(reader)] if reader else [], complete=complete)


class ComparisonPart(LivePart):
    merge_seconds = 1.0

    def __init__(self, reader: ComparisonReader) -> None:
        self.key = self._reader = reader
        self._digests: Digests = {}

    def subjects(self) -> Iterable[Hashable]:
        for reply in (self._reader.left, self._reader.right):
            yield reply.cluster
            yield from (watch for watch, _ in (reply.value.scopes if reply.value else ()))

    async def render(self) -> Parts:
        reader, query = self._reader, self._reader.query
        comparison = await reader.read(self._digests)
        left, right = reader.left.value, reader.right.value
        if left is None or right is None or (comparison.gaps and not comparison.counts):
            return {"comparison": self.partial("clusters/parts/comparison", gaps=comparison.gaps)}
        names = _name(left, right), _name(right, left)
        labels = dict(zip(Match, ("Differs", *(f"Only in {name}" for name in names), "Same"), strict=True))
        counts = comparison.counts
        choices = {"": ("Not the same", counts.total() - counts[Match.SAME])}
        choices |= {match: (label, counts[match]) for match, label in labels.items()}
        rows = [_row(pair, changes, left, right) for pair, changes in comparison.rows]
        return {
            "comparison": self.partial(
                "clusters/parts/comparison",
                gaps=comparison.gaps,
                names=names,
                chips=[
                    (label, count, links.url("compare", **vars(query) | {"show": show}), show == query.show)
                    for show, (label, count) in choices.items()
                ],
                rows=rows,
                more=comparison.more,
                total=counts.total(),
                show=query.show,
                promotable=[token for row in rows if (token := row["cells"][0].get("copy"))],
            )
        }


def _name(side: Side, other: Side) -> str:
    """A side's name: only what tells it from the other side."""
    if side.cluster is other.cluster:
        return side.namespace
    return side.cluster.title + (f" / {side.namespace}" if side.namespace != other.namespace else "")


def _row(pair: Pair, changes: list[FieldDiff], left: Side, right: Side) -> dict[str, Any]:
    entry = pair.left or pair.right
    assert entry is not None
    return {
        "id": f"{entry.uid}-{pair.match}",
        "match": pair.match,
        "kind": pair.kind.kind,
        "name": entry.key.name if left.namespace else str(entry.key),
        "cells": [
            _cell(pair, pair.left, left, right) | {"to": "right"},
            _cell(pair, pair.right, right, left) | {"to": "left"},
        ],
        "changes": changes[:FIELDS],
        "more": len(changes[FIELDS:]),
    }


def _cell(pair: Pair, entry: Entry | None, side: Side, other: Side) -> dict[str, Any]:
    if entry is None:
        return {"side": _name(side, other)}
    with mounts.within(side.cluster):
        url = links.detail_url(pair.kind.name, entry.key)
    return {
        "side": _name(side, other),
        "other": _name(other, side),
        "url": url,
        "state": entry.health.shown,
        "reason": side.live_scope.reason(entry),
        "copy": pair.may_copy(entry, side, other) and copy_token(side.cluster, pair.kind.name, entry.key),
    }

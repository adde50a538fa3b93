"""An exit cannot be taken back, so a pass is held until the change's Pods have shown that they stay up."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from dashboard.judge.context import later
from dashboard.judge.kinds.probes import liveness_decided
from dashboard.resources import refs
from dashboard.resources.refs import Ref
from dashboard.standalone.reads import ApiSource


def until(source: ApiSource, changed: Collection[Ref], settle: timedelta) -> datetime | None:
    """When the newest Pod has been ready for `settle`, and each liveness probe has had its turn."""
    return max(filter(None, _ends(source, changed, settle.total_seconds())), default=None) if settle else None


def _ends(source: ApiSource, changed: Collection[Ref], seconds: float) -> Iterator[datetime | None]:
    graph = source.engine.graph
    for ref, node in graph.nodes.items():
        judgement, resource = node.judgement, source.resources[ref]
        if (
            ref in changed
            and ref.type in refs.LONG_RUNNING
            and refs.POD in judgement.unseen
            and judgement.settled
        ):
            yield later(judgement.settled, seconds)
        if (
            ref.type != refs.POD
            or not judgement.facts.serving
            or resource.spec.get("restartPolicy", "Always") != "Always"
        ):
            continue
        if any(
            each in changed
            for each in (ref, *judgement.facts.reads, *(owner.ref for owner in graph.ancestors(ref)))
        ):
            ready = next((each.since for each in resource.conditions if each.type == "Ready"), None)
            yield from (ready and later(ready, seconds), liveness_decided(resource))

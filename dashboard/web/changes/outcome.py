"""The page of one change, and the fragments that other pages load of it."""

from collections.abc import Hashable, Iterable

from django.contrib import messages
from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.views.decorators.http import require_GET

from dashboard.config.threads import in_thread
from dashboard.history.storage import clean
from dashboard.judge.model import Verdict
from dashboard.resources.objects import Key, integer
from dashboard.services.caller import Caller
from dashboard.services.changes import change
from dashboard.services.changes.feed import ChangeReader, open_changes
from dashboard.services.changes.query import ChangeQuery
from dashboard.services.errors import Refusal
from dashboard.web.core import links
from dashboard.web.core.errors import is_htmx
from dashboard.web.core.pages import caller_of, live_page
from dashboard.web.live.parts import CHANGES, HISTORY, LivePart, Page, Parts, render_partial
from dashboard.web.objects.lines import LineRenderer

# An import's result asks this often for a change that has not been recorded, and then gives up.
_TRIES = 10


@live_page
async def change_page(caller: Caller, params: QueryDict, id: int) -> Page:
    reader = await open_changes(caller, ChangeQuery())
    await in_thread(change.require, reader, id)
    return Page("changes/change.html", [ChangePart(reader, id)], {"id": id})


@require_GET
async def steps(request: HttpRequest, id: int) -> HttpResponse:
    """The steps that a row of the feed shows when it is unfolded."""
    reader = await open_changes(caller_of(request), ChangeQuery())

    def read() -> str:
        change.require(reader, id)
        lines, more = change.steps(reader, id)
        rows = LineRenderer(reader.live_scope.cluster, name_objects=True, brief=True).render(lines)
        return render_partial("changes/parts/change_steps", {"rows": rows, "count": len(lines), "more": more})

    return HttpResponse(await in_thread(read))


@require_GET
async def of_batch(request: HttpRequest, batch: str) -> HttpResponse:
    """The change that an import made. As a fragment it asks for itself again until the verdict is in."""
    reader = await open_changes(caller_of(request), ChangeQuery())
    found = await in_thread(reader.of_batch, batch)
    if not is_htmx(request):
        if found is None:
            raise Refusal(
                404, "No such change", "Nothing of it is recorded yet, or it changed only metadata."
            )
        return redirect(links.url("change", str(found.id)))
    tries = (integer(request.GET.get("tries")) or 0) + 1
    # Its objects are recorded one by one, so an early verdict may be that of only some.
    waiting = tries < 3 or (found.verdict is Verdict.WAITING if found else tries < _TRIES)
    again = waiting and links.url("change-of-batch", batch, tries=tries)
    return HttpResponse(render_partial("changes/parts/change_of_batch", {"change": found, "again": again}))


@require_GET
async def of_object(request: HttpRequest, kind: str, namespace: str, name: str) -> HttpResponse:
    """Leads to the changes of an object or of its owners. If there are none, the object's page says so."""
    caller, key = caller_of(request), links.key_of(namespace, name)
    reader, watch = await open_changes(caller, ChangeQuery()), caller.cluster.shown_watch(kind)
    ref, graph = watch.presumed_kind.type.named(*key), caller.cluster.judgements.graph
    owners = [each.ref for each in graph.ancestors(ref)] if reader.live_scope.sees(ref) else []
    for link in filter(None, map(reader.live_scope.link, [ref, *owners])):
        query = ChangeQuery(
            kind=link.kind, namespace=clean(link.key.namespace, 63), name=clean(link.key.name, 512)
        )
        if await in_thread(reader.visible_edits().filter(query.edits()).exists):
            return redirect(links.url("changes", **vars(query)))
    messages.info(request, "History has no change to this object. The verdict is on its present state.")
    return redirect(links.detail_url(kind, key))


class ChangePart(LivePart):
    merge_seconds = 1.0

    def __init__(self, reader: ChangeReader, id_: int) -> None:
        self.key = reader, id_
        self._reader = reader
        self._id = id_
        self._diffs = LineRenderer(reader.live_scope.cluster, name_objects=True)
        self._steps = LineRenderer(reader.live_scope.cluster, name_objects=True, brief=True)
        self._namespaces: set[str] | None = None
        self._parts: Parts = {}

    def subjects(self) -> Iterable[Hashable]:
        return (CHANGES, self._reader.live_scope.cluster), (HISTORY, self._reader.live_scope.cluster)

    def shows_history_of(self, kind: str, key: Key) -> bool:
        return self._namespaces is None or key.namespace in self._namespaces

    async def render(self) -> Parts:
        self.refresh_in = None
        try:
            self._parts = await in_thread(self._read)
        except DatabaseError:
            self.refresh_in = 2
        except Refusal:
            pass  # it has been pruned, which the socket's next check finds too
        return self._parts

    def _read(self) -> Parts:
        summary, diffs, moves = change.detail(self._reader, self._id, self._diffs.knows)
        lines, more = change.steps(self._reader, self._id, self._steps.knows)
        self._namespaces = {each.ref.key.namespace for each in summary.objects}
        if summary.awaits_person:
            self.refresh_in = 0.3
        return {
            "change-head": self.partial("changes/parts/change_head", change=summary),
            "broken": self.partial("changes/parts/change_broken", broken=summary.broken),
            "change-objects": self.partial("changes/parts/change_objects", change=summary, moves=moves),
            "diffs": self._diffs.render(diffs),
            "steps": self._steps.render(lines),
            "steps-end": self.partial("changes/parts/change_steps_end", count=len(lines), more=more),
        }

"""Deletes the selected rows, after a confirmation that holds for exactly those objects."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_http_methods

from dashboard.services.editing import deletions
from dashboard.services.objects import lists
from dashboard.web.core.pages import caller_of, render
from dashboard.web.editing.transfer import selection


@require_http_methods(["GET", "HEAD", "POST"])
async def delete_selected(request: HttpRequest, kind: str) -> HttpResponse:
    caller, confirmed = caller_of(request), request.method == "POST"
    watch, form = caller.cluster.served_watch(kind), request.POST if confirmed else request.GET
    described = watch.presumed_kind
    entries, gone = await lists.selected(caller, watch, form.getlist("uid"))
    if not entries:
        return selection.back(request, kind, form, selection.nothing(gone))
    rows = await deletions.delete_all(caller, described, entries, dry_run=not confirmed)
    allowed = [resource for resource, why in rows if not why]
    what = f"{len(allowed)} {described.kind if len(allowed) == 1 else described.title}"
    if confirmed and len(allowed) == len(rows):
        message = f"Deleted {what}." + (f" {gone} more had gone already." if gone else "")
        if any(resource.finalizers for resource in allowed):
            message += " What has finalizers stays as Terminating until they are done."
        return selection.back(request, kind, form, message)
    context = {
        "kind": described,
        "rows": [(resource, why, deletions.loss(described, resource)) for resource, why in rows],
        "allowed": allowed,
        "predicted": None if confirmed else await deletions.predicted(caller, allowed),
        "what": what,
        "gone": gone,
        "confirmed": confirmed,
        "list_query": form.get("list", ""),
        "list_url": selection.list_url(kind, form),
    }
    return await render(request, "editing/transfer/delete.html", context, status=200 if allowed else 403)

"""Delete, after a confirmation that holds for one object only."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from dashboard.services.editing import deletions, writes
from dashboard.services.objects import reading
from dashboard.web.core import links
from dashboard.web.core.pages import caller_of, render


@require_http_methods(["GET", "HEAD", "POST"])
async def delete(request: HttpRequest, kind: str, namespace: str, name: str) -> HttpResponse:
    caller, key = caller_of(request), links.key_of(namespace, name)
    described = caller.cluster.served_watch(kind).presumed_kind
    await writes.admit(caller, described, "delete", key, audited=request.method == "POST")
    current = await reading.fetch(caller, described, key, gone="It may have been deleted already.")
    list_url, detail_url = links.list_url(kind), links.detail_url(kind, key)
    if request.method == "POST" and request.POST.get("uid") == current.uid:
        await writes.delete(caller, described, current)
        if current.deleting:
            messages.info(request, f"{described.kind} {key} was being deleted already.")
            return redirect(detail_url)
        if current.finalizers:
            messages.success(request, f"Deleting {described.kind} {key}: it waits for its finalizers.")
            return redirect(detail_url)
        messages.success(request, f"Deleted {described.kind} {key}.")
        return redirect(list_url)

    replaced = request.method == "POST"
    context = {
        "kind": described,
        "resource": current,
        "controller": next((owner for owner in current.owners if owner.get("controller")), None),
        "loss": deletions.loss(described, current),
        "predicted": await deletions.predicted(caller, [current]),
        "export_url": links.object_url("export", kind, key),
        "replaced": replaced,
        "list_url": list_url,
        "detail_url": detail_url,
    }
    return await render(request, "editing/editor/delete.html", context, status=409 if replaced else 200)

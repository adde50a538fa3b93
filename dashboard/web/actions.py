"""An installed app's buttons on the detail page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from dashboard import extensions
from dashboard.cluster.errors import ApiError
from dashboard.web import links, writes
from dashboard.web.errors import Refusal, is_htmx
from dashboard.web.visit import Visit

_ATTEMPTS = 5


@require_POST
async def act(request: HttpRequest, kind: str, namespace: str, name: str) -> HttpResponse:
    visit, key = Visit.of(request), links.key_of(namespace, name)
    watch, extension = visit.watch(kind), extensions.of_kind(kind)
    await writes.admit(visit, watch.presumed_kind, "patch", key)
    chosen, _, uid = request.POST.get("action", "").partition(" ")
    for attempts_left in reversed(range(_ATTEMPTS)):
        resource = await visit.read(watch.presumed_kind, key)
        if resource is None or uid not in ("", resource.uid):
            raise Refusal(409, "Nothing was written", f"{key} was deleted or replaced meanwhile.")
        offered = extension.actions(resource, watch.assess(resource)) if extension else []
        action = next((action for action in offered if action.name == chosen), None)
        if action is None:
            raise Refusal(409, "Nothing was written", f"That no longer applies to {key}.")
        try:
            await writes.patch(
                visit, watch.presumed_kind, resource, {"metadata": {"annotations": action.annotations}}
            )
            break
        except ApiError as error:
            if error.status != 409 or not attempts_left:
                raise
    if is_htmx(request):
        return HttpResponse(status=204)
    return redirect(links.detail_url(kind, key))

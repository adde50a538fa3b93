"""An installed app's buttons on the detail page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from dashboard.services.editing import actions
from dashboard.web.core import links
from dashboard.web.core.errors import is_htmx
from dashboard.web.core.pages import caller_of


@require_POST
async def act(request: HttpRequest, kind: str, namespace: str, name: str) -> HttpResponse:
    key = links.key_of(namespace, name)
    chosen, _, uid = request.POST.get("action", "").partition(" ")
    await actions.act(caller_of(request), kind, key, chosen, uid)
    if is_htmx(request):
        return HttpResponse(status=204)
    return redirect(links.detail_url(kind, key))

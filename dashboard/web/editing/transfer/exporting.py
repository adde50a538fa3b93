"""Downloads of YAML."""

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_GET

from dashboard import extensions
from dashboard.services.editing import exports
from dashboard.services.errors import Refusal
from dashboard.services.objects.lists import ListQuery
from dashboard.web.core import links
from dashboard.web.core.pages import caller_of
from dashboard.web.editing.transfer import selection

_YAML = "application/yaml; charset=utf-8"


@require_GET
async def export_object(request: HttpRequest, kind: str, namespace: str, name: str) -> HttpResponse:
    content = await exports.of_object(caller_of(request), kind, links.key_of(namespace, name))
    return HttpResponse(content, _YAML, headers=_attachment(name))


@require_GET
async def export_list(request: HttpRequest, kind: str) -> HttpResponseBase:
    caller, form = caller_of(request), request.GET
    watch = caller.cluster.served_watch(kind)
    if "list" in form or "uid" in form:
        export = await exports.of_selection(caller, watch, form.getlist("uid"))
        nothing = selection.nothing(len(form.getlist("uid")))
    else:
        query = ListQuery.parse(form)
        export = await exports.of_query(caller, watch, query, links.query_url(kind, query, sort=""))
        nothing = f"Nothing was exported: no {watch.presumed_kind.title} match."
    if export is None:
        return selection.back(request, kind, form, nothing)
    return StreamingHttpResponse(export.text, _YAML, headers=_attachment(export.name))


@require_GET
async def export_crd(request: HttpRequest, kind: str) -> HttpResponse:
    extension = extensions.of_kind(kind)
    if extension is None:
        raise Refusal(404, "No such file", f"The CRD of {kind} does not come with this dashboard.")
    return HttpResponse(extension.crd.read_bytes(), _YAML, headers=_attachment("crd"))


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": content_disposition_header(True, f"{name}.yaml") or "attachment"}

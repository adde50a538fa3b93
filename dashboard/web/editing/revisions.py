"""An earlier state of an object: compare it with today's, restore it, or create the object again."""

from django.http import HttpRequest, HttpResponse, QueryDict
from django.views.decorators.http import require_GET

from dashboard.resources.manifests import dump
from dashboard.resources.objects import integer
from dashboard.services.objects import timelines
from dashboard.web.core import links
from dashboard.web.core.pages import caller_of, render
from dashboard.web.editing.editor import panel, views
from dashboard.web.objects import detail


@require_GET
async def revision(request: HttpRequest, kind: str, namespace: str, name: str) -> HttpResponse:
    key = links.key_of(namespace, name)
    state = await timelines.earlier_state(caller_of(request), kind, key, *_named(request.GET))
    subject, stored = state.line.subject, state.line.revision
    context = vars(state) | {
        "key": key,
        "spec": dump(state.spec),
        "list_url": links.list_url(kind),
        "detail_url": links.detail_url(kind, key, subject.deleted and subject.uid),
        "restore_url": links.object_url(
            "restore", kind, key, uid=subject.uid, version=stored and stored.version
        ),
    }
    return await render(request, "editing/revision.html", context)


@require_GET
async def restore(request: HttpRequest, kind: str, namespace: str, name: str) -> HttpResponse:
    """Loads an earlier spec into the editor or, if the name is free, into the page that creates."""
    caller, key = caller_of(request), links.key_of(namespace, name)
    watch = caller.cluster.served_watch(kind)
    earlier, current = await timelines.to_restore(caller, watch, key, *_named(request.GET))
    if current is None:
        return await views.start(request, watch.presumed_kind, earlier)
    editor = await panel.context(caller, watch.presumed_kind, current, panel.chosen_view(request), earlier)
    return await detail.respond_with_editor(request, kind, key, editor)


def _named(params: QueryDict) -> tuple[str, int | None]:
    return params.get("uid", ""), integer(params["version"]) or 0 if "version" in params else None

"""Create and edit. Every button posts the whole draft, and the answer is the editor again."""

import asyncio
from dataclasses import replace
from urllib.parse import urlsplit

from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.kinds import Kind
from dashboard.resources.manifests import assigned
from dashboard.resources.objects import Json, Key, Resource
from dashboard.resources.paths import same
from dashboard.services.caller import Caller
from dashboard.services.clusters import permissions
from dashboard.services.editing import saving, writes
from dashboard.services.editing.drafts import FORM, YAML, Draft
from dashboard.services.editing.saving import SaveResult
from dashboard.services.errors import Refusal
from dashboard.services.objects import reading
from dashboard.web.core import links
from dashboard.web.core.errors import is_htmx
from dashboard.web.core.pages import caller_of, render
from dashboard.web.editing.editor import panel, posted
from dashboard.web.objects import detail

_WRITES = ("save", "preview", "recreate", "adopt")


@require_http_methods(["GET", "HEAD", "POST"])
async def create(request: HttpRequest, kind: str) -> HttpResponse:
    caller = caller_of(request)
    if request.method != "POST":
        return await start(request, caller.cluster.served_watch(kind).presumed_kind)
    watch = caller.cluster.shown_watch(kind)
    described = watch.presumed_kind
    draft, action = await _receive(request, described, None)
    outcome = _obstacle(caller, watch, draft, action) or SaveResult()
    if outcome.status == 200 and action in ("save", "preview"):
        outcome = await saving.create(
            caller, described, draft, action == "preview", request.POST.get("overruled", "")
        )
    if outcome.saved:
        return _leave(request, described, outcome.saved, outcome.notice, draft)
    return await _show(request, described, None, draft, outcome)


async def start(request: HttpRequest, kind: Kind, earlier: Json | None = None) -> HttpResponse:
    """The page for a new object: blank, or with an earlier object as its draft."""
    wanted = Resource(earlier).namespace if earlier else request.GET.get("namespace", "")
    namespace = await permissions.namespace_to_create_in(caller_of(request), kind, wanted)
    blank: Json = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": ""}}
    if namespace:
        blank["metadata"]["namespace"] = namespace
    if "spec" in kind.root_schema.properties:
        blank["spec"] = {}
    copy, left_out = assigned.portable(earlier) if earlier else ({}, [])
    draft = Draft(blank, blank | copy | {"apiVersion": kind.api_version}, focus=saving.NAME)
    draft.view = panel.chosen_view(request)
    draft.left_out = [change.place for change in left_out]
    return await _show(request, kind, None, draft, SaveResult(left_out=left_out))


@require_http_methods(["GET", "HEAD", "POST"])
async def edit(request: HttpRequest, kind: str, namespace: str, name: str) -> HttpResponse:
    caller, key = caller_of(request), links.key_of(namespace, name)
    # A draft is answered in its editor even when its kind has gone.
    watch = (
        caller.cluster.shown_watch(kind) if request.method == "POST" else caller.cluster.served_watch(kind)
    )
    described = watch.presumed_kind
    if request.POST.get("do") == "save":
        await writes.admit(caller, described, "patch", key)
    if request.method != "POST":
        resource = await reading.fetch(caller, described, key)
        draft = Draft.of(resource, panel.chosen_view(request))
        return await _show(request, described, key, draft, SaveResult())

    await caller.require("get", described, *key)
    draft, action = await _receive(request, described, key)
    overruled = request.POST.get("overruled", "")
    if obstacle := _obstacle(caller, watch, draft, action):
        outcome = obstacle
    elif action == "recreate":
        outcome = await saving.create(caller, described, draft, False, overruled)
    elif action == "adopt":
        outcome = await saving.adopt(caller, described, key, draft)
    elif action in ("save", "preview"):
        choices = posted.chosen(_fields(request), "choice")
        outcome = await saving.update(caller, described, key, draft, choices, action == "preview", overruled)
    else:
        outcome = SaveResult()
    sent = None
    if outcome.saved:
        if action == "recreate" or not (is_htmx(request) or outcome.stale):
            return _leave(request, described, outcome.saved, outcome.notice, draft)
        sent, draft = replace(draft, base=draft.value), draft.after(outcome.saved)
    response = await _show(request, described, key, draft, outcome, sent)
    current_path = urlsplit(request.headers.get("HX-Current-URL", "")).path
    if outcome.saved and current_path == links.object_url("restore", kind, key):
        # A reload of that address would load the earlier spec as a draft again.
        response["HX-Replace-Url"] = links.detail_url(kind, key)
    return response


async def _receive(request: HttpRequest, kind: Kind, key: Key | None) -> tuple[Draft, str]:
    try:
        draft = Draft.unseal(request.POST.get("state", ""), panel.address(kind, key))
    except signing.BadSignature:
        advice = "Nothing was written. Copy what you typed, reload the page and enter it again."
        raise Refusal(400, "This form is not valid any more", advice) from None
    # Megabytes of YAML take seconds to read, and the event loop serves everyone else.
    action = await asyncio.to_thread(posted.absorb, draft, _fields(request), kind.root_schema)
    if action in _WRITES and not draft.problems:
        posted.settle(draft)
    return draft, action


def _fields(request: HttpRequest) -> dict[str, str]:
    return {name: str(text) for name, text in request.POST.items()}


def _obstacle(caller: Caller, watch: KindCache, draft: Draft, action: str) -> SaveResult | None:
    """Why a draft is not even tried."""
    if draft.problems:
        return saving.invalid()
    if action not in _WRITES:
        return None
    if watch.kind is None:
        if caller.cluster.kube.error:
            raise Refusal(503, "The cluster cannot be reached", caller.cluster.kube.error)
        return saving.unserved(watch.presumed_kind)
    return saving.incomplete() if any(gap.id not in draft.left for gap in draft.gaps) else None


async def _show(
    request: HttpRequest,
    kind: Kind,
    key: Key | None,
    draft: Draft,
    outcome: SaveResult,
    sent: Draft | None = None,
) -> HttpResponse:
    """`sent` is the draft that was just saved, on which whatever has been typed since then builds."""
    context = await panel.describe(caller_of(request), kind, key, draft, outcome)
    if sent and not same(sent.value, draft.value):
        context["editor"]["sent_state"] = sent.seal(panel.address(kind, key))
    if is_htmx(request):
        response = await render(request, "editing/editor/panel.html", context, status=outcome.status)
    elif key is not None:
        response = await detail.respond_with_editor(request, kind.name, key, context, outcome.status)
    else:
        context |= {"kind": kind, "list_url": links.list_url(kind.name)}
        response = await render(request, "editing/editor/create.html", context, status=outcome.status)
    if request.POST.get("do") in (FORM, YAML):
        panel.remember_view(response, draft.view)
    return response


def _leave(request: HttpRequest, kind: Kind, saved: Resource, notice: str, draft: Draft) -> HttpResponse:
    messages.success(request, f"{notice} {panel.STATUS_NOT_SENT}" if draft.had_status else notice)
    url = links.detail_url(kind.name, saved.key)
    return HttpResponse(headers={"HX-Redirect": url}) if is_htmx(request) else redirect(url)

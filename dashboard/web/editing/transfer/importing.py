"""The import page. Text and plan live in the form, so any replica can apply what another planned."""

import asyncio
from collections import Counter
from typing import Any

from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_http_methods

from dashboard.resources.manifests import MAX_BYTES, ManifestError
from dashboard.services.editing import imports
from dashboard.services.editing.imports import Effect, PlanItem
from dashboard.web.core import links
from dashboard.web.core.pages import caller_of, render
from dashboard.web.editing.transfer.copying import manifests_of
from dashboard.web.editing.transfer.source import MAX_OBJECTS, ImportText, fingerprint

_FIELDS_SHOWN = 3000
_OUTDATED = "Nothing was written: the manifests are not those that were planned. This is their plan."


@require_http_methods(["GET", "HEAD", "POST"])
async def import_page(request: HttpRequest) -> HttpResponse:
    caller = caller_of(request)
    form = request.POST if request.method == "POST" else request.GET
    source = ImportText(request.POST.get("text", ""), request.POST.get("uploaded", ""))
    namespace, move = form.get("namespace", "").strip(), "move" in form
    context: dict[str, Any] = {
        "source": source,
        "namespace": namespace,
        "move": move,
        "kinds": [
            w.kind.title for w in caller.cluster.shown() if w.kind and caller.cluster.is_editable(w.name)
        ],
        "max_objects": MAX_OBJECTS,
        "max_mib": MAX_BYTES >> 20,
    }
    status = 200
    if request.method == "POST":
        try:
            if move and not namespace:
                raise ManifestError("Enter the namespace that every object is to go into.")
            if "copy" in form:
                source.text, context["copied"] = await manifests_of(caller, form.get("copy", "")), True
            context |= await _run(request, source, namespace or "default", move)
        except ManifestError as error:
            lines = source.text.split("\n", error.line) if error.line else []
            excerpt = lines[error.line - 1] if error.line and error.line <= len(lines) else ""
            context, status = context | {"error": str(error), "excerpt": excerpt}, 422
    return await render(request, "editing/transfer/import.html", context, status)


async def _run(request: HttpRequest, source: ImportText, namespace: str, move: bool) -> dict[str, Any]:
    caller = caller_of(request)
    # Megabytes of YAML take seconds to read, and the event loop serves everyone else.
    await asyncio.to_thread(source.add, request.FILES.getlist("files"))
    documents = await asyncio.to_thread(source.read)
    items = imports.items_of(caller, documents, namespace, move)
    # The signature fits only these objects, this person and this cluster.
    manifests = await asyncio.to_thread(fingerprint, [item.body for item in items])
    salt = f"import:{manifests}:{request.user.pk}:{caller.cluster.name}"
    applying = request.POST.get("do") == "apply"
    if applying and _recall(items, request.POST.get("plan", ""), salt):
        batch = caller.begin_batch()
        await imports.apply(caller, items)
        wrote = any(item.effect in (Effect.CREATED, Effect.CHANGED) for item in items)
        return _describe(items) | {"applied": True, "again": wrote and links.url("change-of-batch", batch)}
    predicted = await imports.plan(caller, items)
    effects = [(item.effect, item.seen, item.effect is Effect.REFUSED and item.reasons) for item in items]
    return _describe(items) | {
        "plan": signing.dumps(effects, salt=salt, compress=True),
        "predicted": predicted,
        "writes": sum(item.effect in (Effect.CREATE, Effect.CHANGE) for item in items),
        "error": _OUTDATED if applying else "",
    }


def _recall(items: list[PlanItem], sealed: str, salt: str) -> bool:
    try:
        effects = signing.loads(sealed, salt=salt)
    except signing.BadSignature:
        return False
    for item, (effect, seen, reasons) in zip(items, effects, strict=True):
        item.seen = seen
        if item.effect is None:
            item.effect, item.reasons = Effect(effect), reasons or []
    return True


def _describe(items: list[PlanItem]) -> dict[str, Any]:
    counts = Counter(item.effect for item in items)
    written = [item for item in items if item.effect not in (Effect.SKIPPED, Effect.REFUSED, Effect.UNKNOWN)]
    return {
        # What needs a look comes first, and otherwise the order is the file's.
        "items": sorted(items, key=lambda item: item.effect not in (Effect.REFUSED, Effect.UNKNOWN)),
        "counts": [(effect, counts[effect]) for effect in Effect if counts[effect]],
        "status_note": any(item.had_status or item.origin for item in written),
        "fields_shown": max(10, _FIELDS_SHOWN // len(items)),
    }

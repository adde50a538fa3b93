"""What the YAML editor completes and explains: one field of a kind's schema."""

import json

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_GET

from dashboard.resources.manifests import scalars
from dashboard.resources.objects import Json
from dashboard.resources.schema import Schema
from dashboard.services.errors import Refusal
from dashboard.web.core.pages import caller_of
from dashboard.web.editing.editor import widgets

MAX_STEPS = 100
_STRINGS = {"type": "object", "additionalProperties": {"type": "string"}}
_METADATA = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "namespace": {"type": "string"},
        "labels": _STRINGS,
        "annotations": _STRINGS,
        "finalizers": {"type": "array", "items": {"type": "string"}},
    },
}
"""A CRD leaves the fields of its metadata out."""


@require_GET
async def field(request: HttpRequest, kind: str) -> HttpResponse:
    """Kubernetes, too, shows its schemas to whoever is signed in."""
    caller = caller_of(request)
    caller.require_known()
    root = caller.cluster.served_watch(kind).presumed_kind.root_schema
    path = _path(request.GET.get("path", "[]"))
    if path[:1] == ["metadata"] and not root.child("metadata").properties:
        root, path = Schema(_METADATA), path[1:]
    schema = root.at(path)
    names = [name for name in schema.properties if path or name != "status"]
    return JsonResponse(
        _describe(schema)
        | {
            "fields": [
                {"name": name, "required": name in schema.required} | _describe(schema.child(name))
                for name in names
            ],
            "values": [scalars.spell(each) for each in widgets.options(schema)],
        }
    )


def _describe(schema: Schema) -> Json:
    return {"type": schema.type, "description": schema.description}


def _path(typed: str) -> list[str | int]:
    try:
        path = json.loads(typed)
    except (ValueError, RecursionError):
        path = None
    if not isinstance(path, list) or len(path) > MAX_STEPS or not all(isinstance(s, str | int) for s in path):
        raise Refusal(400, "This is no path", f"Give a JSON list of at most {MAX_STEPS} keys and indexes.")
    return path

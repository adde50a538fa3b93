"""Version 1's operations and its OpenAPI document. The gate has authenticated whoever gets here."""

from typing import Annotated, Any, NoReturn

import orjson
from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import URLPattern, reverse
from ninja import NinjaAPI, Path, Query, Schema, Status
from ninja.errors import ValidationError
from ninja.renderers import BaseRenderer

from dashboard import config
from dashboard.api import changes, resources, schemas
from dashboard.api.addresses import CLUSTER_SCOPE
from dashboard.resources.objects import Key, shorten
from dashboard.services.caller import Caller
from dashboard.services.errors import Refusal

_ERRORS = dict.fromkeys((400, 401, 403, 404, 429, 503), schemas.Error)


class _Renderer(BaseRenderer):
    media_type = "application/json"

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        return orjson.dumps(data)


api = NinjaAPI(
    title="Greetings Dashboard",
    version="1",
    description="Did my change take effect, and if not, why? Read-only, with your rights in Kubernetes.",
    renderer=_Renderer(),
    openapi_url=None,
    docs_url=None,
)

Kind = Annotated[str, Path(description="A plural.group.", examples=["deployments.apps"])]
Namespace = Annotated[str, Path(description=f"{CLUSTER_SCOPE} for a cluster-scoped object.")]


@api.get(
    "/resources/{kind}/",
    response={200: schemas.ResourceList, **_ERRORS},
    operation_id="list_resources",
    url_name="api-list",
)
async def list_resources(request: HttpRequest, kind: Kind, query: Query[schemas.ListParameters]) -> Any:
    """The objects of a kind, each with its health, verdict and cause."""
    return Status(200, await resources.listed(request, _caller(request, query), kind, query))


@api.get(
    "/resources/{kind}/{namespace}/{name}/",
    response={200: schemas.ResourceDetail, **_ERRORS},
    operation_id="get_resource",
    url_name="api-object",
)
async def get_resource(request: HttpRequest, kind: Kind, namespace: Namespace, name: str) -> Any:
    """One object, with its judgement and findings."""
    key = Key("" if namespace == CLUSTER_SCOPE else namespace, name)
    return Status(200, await resources.one(request, _caller(request), kind, key))


@api.get(
    "/changes/",
    response={200: schemas.ChangeList, **_ERRORS},
    operation_id="list_changes",
    url_name="api-changes",
)
async def list_changes(request: HttpRequest, query: Query[schemas.ChangeParameters]) -> Any:
    """Changes, newest first, each with its verdict and cause."""
    return Status(200, await changes.listed(request, _caller(request, query), query))


@api.get(
    "/changes/{int:id}/",
    response={200: schemas.ChangeDetail, **_ERRORS},
    operation_id="get_change",
    url_name="api-change",
)
async def get_change(request: HttpRequest, id: Annotated[int, Path(ge=1)]) -> Any:
    """One change, and how its verdict moved."""
    return Status(200, await changes.one(request, _caller(request), id))


async def openapi(request: HttpRequest) -> HttpResponse:
    """Its paths lead into the cluster that it was fetched from."""
    document = api.get_openapi_schema(path_prefix=reverse("api-openapi").removesuffix("openapi.json"))
    schemes = {"session": {"type": "apiKey", "in": "cookie", "name": settings.SESSION_COOKIE_NAME}}
    if config.current().token_signin:
        schemes = {
            "token": {"type": "http", "scheme": "bearer", "description": "A Kubernetes token."}
        } | schemes
    document["components"]["securitySchemes"] = schemes
    document["security"] = [{name: []} for name in schemes]
    return JsonResponse(document)


def _caller(request: HttpRequest, query: Schema | None = None) -> Caller:
    """Refuses a parameter that would be ignored, since the answer would then be to another question."""
    known = list(type(query).model_fields) if query else []
    for name, values in request.GET.lists():
        if name not in known:
            why = f"There is no parameter “{shorten(name, 70)}”. This takes {', '.join(known) or 'none'}."
            raise Refusal(400, "This request cannot be used", why)
        if len(values) > 1:
            raise Refusal(400, "This request cannot be used", f"{name} takes one value. Ask once for each.")
    caller: Caller = vars(request)["caller"]
    if not caller.cluster.kube.discovered:  # until then, no kind would seem to exist
        raise Refusal(503, "Waiting for the cluster", caller.cluster.kube.error or "Try again shortly.")
    return caller


def _leave_to_gate(request: HttpRequest, error: Any) -> NoReturn:
    if isinstance(error, ValidationError):
        problems = (f"{each['loc'][-1]}: {each['msg']}." for each in error.errors)
        raise Refusal(400, "This request cannot be used", " ".join(problems))
    raise error


api.add_exception_handler(ValidationError, _leave_to_gate)
api.add_exception_handler(Exception, _leave_to_gate)

VIEWS = {"api-openapi": openapi} | {
    each.name: each.callback for each in api.urls[0] if isinstance(each, URLPattern)
}

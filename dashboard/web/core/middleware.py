"""The gate before every view: only signed-in people pass, and refusals become pages."""

from collections.abc import Awaitable, Callable
from typing import Any

from asgiref.sync import markcoroutinefunction, sync_to_async
from django.contrib.auth.models import AnonymousUser
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse

from dashboard.access.authn import authproxy, sessions
from dashboard.cluster.errors import ApiError, Unreachable
from dashboard.config import diskspace
from dashboard.history.audit import Actor
from dashboard.services.caller import Caller
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.errors import Refusal
from dashboard.web.core import links
from dashboard.web.core.errors import error_page, sign_in_first, try_again

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


class GateMiddleware:
    async_capable, sync_capable = True, False

    def __init__(self, get_response: Callable[[HttpRequest], Awaitable[HttpResponse]]) -> None:
        self._get_response = get_response
        markcoroutinefunction(self)

    async def __call__(self, request: HttpRequest) -> HttpResponse:
        vars(request)["authorizer"] = _cluster(request).authorizer
        vars(request)["urlconf"] = vars(request)["scope"]["urlconf"]
        response = await self._get_response(request)
        response.headers.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        response.headers.setdefault("Cache-Control", "private, no-cache")
        return response

    async def process_view(
        self, request: HttpRequest, view: Any, _: Any, route: dict[str, Any]
    ) -> HttpResponse | None:
        if getattr(view, "authenticates", False):  # the API, whose refusals are JSON
            return None
        try:
            claim = authproxy.claim_of(vars(request)["scope"])
            account = await sync_to_async(sessions.load)(request.session, claim)
            user = await sessions.verify(*account, _cluster(request).tokens_for(account[0]))
        except OperationalError as error:
            return self.process_exception(request, error)
        except sessions.Unconfirmed as error:
            # Signing out, or in by another way, needs nobody's confirmation.
            request.user = AnonymousUser()
            return try_again(request, str(error)) if getattr(view, "login_required", True) else None
        request.user = user or AnonymousUser()
        if user is None:
            return sign_in_first(request) if getattr(view, "login_required", True) else None
        caller = vars(request)["caller"] = Caller(user, _cluster(request), Actor.of(request))
        try:
            if getattr(view, "login_required", True):
                caller.require_known()
        except Refusal as refusal:
            home = links.url_in(caller.clusters[0], "overview")
            return error_page(request, 403, refusal.title, refusal.message, True, True, home)
        # The admin would send someone who is signed in to the sign-in page, round and round.
        if request.resolver_match and request.resolver_match.app_name == "admin" and not user.is_staff:
            return error_page(
                request, 403, "Not allowed", "The review pages need staff status.", signed_in=True
            )
        if kind := route.get("kind") or request.GET.get("kind"):
            await caller.cluster.policy.need(kind)
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Refusal):
            return error_page(request, error.status, error.title, error.message, signed_in=True)
        if isinstance(error, OperationalError):
            message = (
                "Nothing was written. Reconciling goes on, and history waits in memory. Try again shortly."
            )
            title = "The database's disk is full" if diskspace.is_full(error) else "The database is away"
            return error_page(request, 503, title, message)
        if isinstance(error, Unreachable):
            return error_page(request, 503, "The cluster cannot be reached", error.message, signed_in=True)
        if isinstance(error, ApiError):
            status = error.status if error.status in (403, 404, 409, 422, 424, 429) else 502
            return error_page(
                request,
                status,
                "Nothing was written" if request.method == "POST" else "The cluster refused",
                error.message,
                signed_in=True,
            )
        return None


def _cluster(request: HttpRequest) -> ServedCluster:
    cluster: ServedCluster = vars(request)["scope"]["cluster"]
    return cluster

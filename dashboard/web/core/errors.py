"""Error pages. Each says what happened and what to do next."""

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse

from dashboard import config
from dashboard.access.authz.authorizer import authorizer_of

# The editor's and the import's forms are known by these fields.
_DRAFT_FORMS = ("state", "uploaded")
_NOT_TYPED = (*_DRAFT_FORMS, "csrfmiddlewaretoken", "do", "plan")
# What people type in the admin, passwords aside.
_TYPED_IN_ADMIN = ("note", "name", "username", "first_name", "last_name", "email")


def is_htmx(request: HttpRequest) -> bool:
    return request.headers.get("HX-Request") == "true"


def error_page(
    request: HttpRequest,
    status: int,
    title: str,
    message: str,
    signed_in: bool = False,
    offer_sign_in: bool = False,
    home: str = "",
) -> HttpResponse:
    """Renders an error without session or database, since either may be what failed.

    For htmx nothing is swapped, so a draft stays where it is, and the page shows the text as a toast.
    Without JavaScript the page is gone, so the error page hands back what was typed.
    """
    if is_htmx(request):
        headers = {"HX-Reswap": "none"} | ({"X-Offer-Sign-In": "true"} if offer_sign_in else {})
        return HttpResponse(f"{title}. {message}", "text/plain; charset=utf-8", status, headers=headers)
    context = {
        "title": title,
        "message": message,
        "status": status,
        "home": home,
        "again": status >= 500 and request.method == "GET",
    }
    if offer_sign_in:
        context["sign_in"] = reverse("login", query={"next": _page_behind(request)})
    if status != 400:  # which may come from a host name that is not the dashboard's
        context["cluster"] = _cluster(request, signed_in)
    if status not in (400, 500):
        context["typed"] = _typed(request)
    return HttpResponse(
        render_to_string("core/error.html", context, request if signed_in else None), status=status
    )


def _cluster(request: HttpRequest, signed_in: bool) -> str:
    """A cluster without a name goes by its address, which is nothing to show before a sign-in."""
    if signed_in and request.user.is_authenticated:
        return authorizer_of(request).cluster.title
    cluster = vars(request).get("scope", {}).get("cluster")
    return str(cluster.config.cluster if cluster else config.current().cluster)


def _typed(request: HttpRequest) -> str:
    """What was typed: only the fields that hold drafts, and only from the dashboard's own forms."""
    if (
        request.method != "POST"
        or request.headers.get("Origin") != f"{request.scheme}://{request.get_host()}"
    ):
        return ""
    if _in_admin(request):
        names = [name for name in request.POST if name in _TYPED_IN_ADMIN]
    elif any(name in request.POST for name in _DRAFT_FORMS):
        names = [name for name in request.POST if name not in _NOT_TYPED]
    else:
        return ""
    return "\n\n".join(str(request.POST[name]) for name in names if request.POST[name])


def _in_admin(request: HttpRequest) -> bool:
    return request.resolver_match is not None and request.resolver_match.app_name == "admin"


def _page_behind(request: HttpRequest) -> str:
    """Where a sign-in leads back to. A form's own address may take nothing but POST."""
    if request.method in ("GET", "HEAD"):
        return request.get_full_path()
    origin = f"{request.scheme}://{request.get_host()}"
    referer = request.headers.get("Referer", "")
    page = referer.removeprefix(origin) if referer.startswith(f"{origin}/") else ""
    if _in_admin(request) and page.partition("?")[0] in ("", request.path):
        return reverse("admin:index")
    return page or reverse("overview")


def sign_in_first(request: HttpRequest) -> HttpResponse:
    """Asks for a sign-in. Only a plain page view is redirected, as that would silently drop a form."""
    if request.method in ("GET", "HEAD") and not is_htmx(request):
        return redirect_to_login(request.get_full_path())
    kept = is_htmx(request) or _typed(request)
    message = (
        "Nothing was written, and what you typed is kept."
        if kept
        else "Nothing was written. Sign in, and do it again."
    )
    return error_page(request, 401, "Your sign-in has ended", message, offer_sign_in=True)


def try_again(request: HttpRequest, why: str) -> HttpResponse:
    written = "" if request.method in ("GET", "HEAD") else " Nothing was written."
    message = f"{why}{written} You stay signed in: try again shortly."
    return error_page(
        request, 503, "Your sign-in cannot be checked", message, offer_sign_in=not is_htmx(request)
    )


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Django logs the reason, which may quote the request's headers."""
    message = "Nothing was written. Open the form afresh, sign in again if needed, and send it once more."
    return error_page(request, 403, "The form could not be verified", message, offer_sign_in=True)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if type(exception).__name__ == "DisallowedHost":
        return error_page(
            request, 400, "Unknown address", "To serve pages under this host name, set DASHBOARD_URL."
        )
    return error_page(request, 400, "The request cannot be read", "It is malformed, or larger than 16 MB.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, 403, "Not allowed", "Your account may not open this page.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, 404, "No such page", "Check the address, or start from the overview.")


def server_error(request: HttpRequest) -> HttpResponse:
    return error_page(request, 500, "Something went wrong here", "The server's log has the cause. Try again.")

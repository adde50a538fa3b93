"""Error pages. Each says what happened and what to do next."""

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from dashboard import config, runtime

# The editor's and the import's forms are known by these fields.
_DRAFT_FORMS = ("state", "uploaded")
_NOT_TYPED = (*_DRAFT_FORMS, "csrfmiddlewaretoken", "do", "plan")


class Refusal(Exception):
    """Raised anywhere below a view to answer with an error page."""

    def __init__(self, status: int, title: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.title = title
        self.message = message


def is_htmx(request: HttpRequest) -> bool:
    return request.headers.get("HX-Request") == "true"


def error_page(
    request: HttpRequest, status: int, title: str, message: str, signed_in: bool = False
) -> HttpResponse:
    """Touches neither session nor database, since either may be what failed.

    For htmx nothing is swapped, so a draft stays where it is, and the page shows the text as a toast.
    Without JavaScript the page is gone, so the error page hands back what was typed.
    """
    if is_htmx(request):
        return HttpResponse(
            f"{title}. {message}", "text/plain; charset=utf-8", status, headers={"HX-Reswap": "none"}
        )
    context = {
        "title": title,
        "message": message,
        "status": status,
        "again": status >= 500 and request.method == "GET",
    }
    if status != 400:  # which may come from a host name that is not the dashboard's
        context["cluster"] = _cluster(request, signed_in)
    if status not in (400, 500):
        context["typed"] = _typed(request)
    return HttpResponse(
        render_to_string("error.html", context, request if signed_in else None), status=status
    )


def _cluster(request: HttpRequest, signed_in: bool) -> str:
    """A cluster without a name goes by its address, which is nothing to show before a sign-in."""
    if signed_in and request.user.is_authenticated:
        return runtime.current().cluster.name
    return config.current().cluster


def _typed(request: HttpRequest) -> str:
    """Only the fields that hold drafts, and only from the dashboard's own forms."""
    if request.method != "POST" or not any(name in request.POST for name in _DRAFT_FORMS):
        return ""
    if request.headers.get("Origin") != f"{request.scheme}://{request.get_host()}":
        return ""
    return "\n\n".join(str(value) for name, value in request.POST.items() if value and name not in _NOT_TYPED)


def sign_in_first(request: HttpRequest) -> HttpResponse:
    if is_htmx(request) or _typed(request):
        return error_page(
            request, 401, "Your sign-in has ended", "Nothing was written, and what you typed is kept."
        )
    return redirect_to_login(request.get_full_path())


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = f"Nothing was written. Go back, sign in again if needed, and send it once more. ({reason})"
    return error_page(request, 403, "The form could not be verified", message)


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

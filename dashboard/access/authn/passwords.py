"""Changing one's own password, with or without staff status."""

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from dashboard.access.authn import throttle
from dashboard.access.authz.authorizer import authorizer_of
from dashboard.access.models import User


@never_cache
@sensitive_post_parameters()
def change(request: HttpRequest) -> HttpResponse:
    user = request.user
    assert isinstance(user, User), "the gate lets nobody else through"
    if user.source != User.Source.LOCAL or not user.has_usable_password():
        return _page(request, None)
    if request.method != "POST":
        return _page(request, PasswordChangeForm(user))
    try:
        # Someone at an unlocked screen gets no more guesses here than on the sign-in page.
        attempt = throttle.begin(user.username, request)
    except throttle.Throttled as error:
        return _page(request, PasswordChangeForm(user), str(error), status=429)
    form = PasswordChangeForm(user, request.POST)
    if not form.has_error("old_password"):
        throttle.succeeded(attempt)
    if not form.is_valid():
        return _page(request, form)
    form.save()
    update_session_auth_hash(request, user)
    messages.success(request, "Your password is changed, and other browsers are signed out.")
    return redirect("my-access")


def _page(
    request: HttpRequest, form: PasswordChangeForm | None, problem: str = "", status: int = 200
) -> HttpResponse:
    context = {"form": form, "problem": problem, "cluster": authorizer_of(request).cluster.title}
    return render(request, "access/password.html", context, status=status)

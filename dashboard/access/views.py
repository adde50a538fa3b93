"""Signing in and out."""

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.signals import user_login_failed
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_GET

from dashboard.access import links


@login_not_required
@require_GET
def signin_link(request: HttpRequest, token: str) -> HttpResponse:
    request.signin_method = "link"  # type: ignore[attr-defined]
    if user := links.redeem(token):
        login(request, user)
    elif not request.user.is_authenticated:
        user_login_failed.send(
            __name__, credentials={}, request=request, reason="The link was used or expired."
        )
        messages.error(
            request, "That link has been used or has expired. The command signinlink prints a new one."
        )
        return redirect("login")
    return redirect("overview")

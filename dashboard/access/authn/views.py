"""Signing in: by password, by link, by Kubernetes token, through OpenID Connect and behind a proxy."""

from typing import Any

from asgiref.sync import async_to_sync
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.signals import user_login_failed
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables
from django.views.decorators.http import require_GET, require_POST

from dashboard import config
from dashboard.access.authn import authproxy, oidc, signinlinks, throttle, tokens
from dashboard.access.authn.sealing import seal
from dashboard.access.authn.sessions import subject_of
from dashboard.access.authz.authorizer import authorizer_of
from dashboard.access.authz.cache import NoAnswer
from dashboard.access.models import User
from dashboard.runtime import contexts

_DEACTIVATED = "That account is deactivated here. Ask a superuser."


@login_not_required
@never_cache
@sensitive_post_parameters()
def password(request: HttpRequest) -> HttpResponse:
    if authorizer_of(request).own:
        return _page(request)
    if request.method != "POST":
        # Without `next`, the person has just signed out, or has come for another way in.
        if request.method == "GET" and "next" in request.GET and not request.user.is_authenticated:
            return _by_proxy(request)
        return _page(request)
    try:
        attempt = throttle.begin(request.POST.get("username", ""), request)
    except throttle.Throttled as error:
        return _page(request, str(error), status=429)
    form = AuthenticationForm(request, request.POST)
    if not form.is_valid():
        return _page(request, "That username and password do not match an active account.")
    throttle.succeeded(attempt)
    response = _enter(request, form.get_user(), "password", _destination(request))
    throttle.remember_browser(response, form.get_user().get_username())
    return response


@login_not_required
@require_GET
def link(request: HttpRequest, token: str) -> HttpResponse:
    if user := signinlinks.redeem(token):
        return _enter(request, user, "link", reverse("overview"))
    if not request.user.is_authenticated:
        why = "That link has been used or has expired."
        why += "" if authorizer_of(request).own else " The command signinlink prints a new one."
        _failed(request, "link", why)
        messages.error(request, why)
        return redirect("login")
    return redirect("overview")


@login_not_required
@require_POST
@sensitive_post_parameters()
@sensitive_variables()
def token(request: HttpRequest) -> HttpResponse:
    authorizer = authorizer_of(request)
    if not config.current().token_signin:
        raise Http404
    secret = request.POST.get("token", "").strip().removeprefix("Bearer ")
    try:
        attempt = throttle.begin("", request)
        identity = async_to_sync(authorizer.tokens.identify)(secret, fresh=True)
    except throttle.Throttled as error:
        return _page(request, str(error), status=429)
    except NoAnswer:
        throttle.unanswered(attempt)
        # The cause names the cluster's address, accounts and files, so it is only in the log.
        return _page(request, "The cluster cannot check the token just now. Try again shortly.", status=503)
    if identity is None:
        return _refuse(request, "token", "The cluster does not accept that token. It may have expired.")
    user = User.external(User.Source.TOKEN, identity.cluster, subject_of(identity), identity.user)
    if not user.is_active:
        return _refuse(request, "token", _DEACTIVATED, user.username)
    throttle.succeeded(attempt)
    response = _enter(request, user, "token", _destination(request), {tokens.SESSION_KEY: seal(secret)})
    throttle.remember_browser(response, "")
    return response


@login_not_required
@require_GET
def oidc_start(request: HttpRequest) -> HttpResponse:
    url = config.current().url
    if config.current().oidc is None:
        raise Http404
    # All clusters share the one callback address that the provider knows.
    path = reverse("oidc-callback", settings.ROOT_URLCONF)
    callback = url.origin + path if url else request.build_absolute_uri(path)
    request.session["next"] = _destination(request)
    try:
        return oidc.begin(request, callback)
    except (oidc.Declined, oidc.ProviderAway) as error:
        return _page(request, str(error), status=503)


@login_not_required
@require_GET
@sensitive_variables()
def oidc_callback(request: HttpRequest) -> HttpResponse:
    provider = config.current().oidc
    if provider is None:
        raise Http404
    try:
        grant = oidc.finish(request)
        oidc.identity_of(grant)
    except oidc.ProviderAway as error:
        return _page(request, str(error), status=503)
    except oidc.Declined as error:
        return _refuse(request, "oidc", str(error))
    user = User.external(User.Source.OIDC, provider.issuer, str(grant["original"]["sub"]), grant["user"])
    if not user.is_active:
        return _refuse(request, "oidc", _DEACTIVATED, user.username)
    if grant["groups_omitted"]:
        messages.warning(request, oidc.GROUPS_OMITTED)
    destination = request.session.pop("next", reverse("overview"))
    return _enter(request, user, "oidc", destination, {oidc.SESSION_KEY: grant})


def _by_proxy(request: HttpRequest) -> HttpResponse:
    claim = _claim(request)
    if claim.identity is None:
        return _page(request, claim.problem)
    user = User.external(User.Source.PROXY, "", claim.name, claim.name)
    if user.is_active:
        return _enter(request, user, "proxy", _destination(request), {authproxy.SESSION_KEY: claim.digest})
    return _refuse(request, "proxy", _DEACTIVATED, user.username)


def _claim(request: HttpRequest) -> authproxy.Claim:
    return authproxy.claim_of(getattr(request, "scope", {}))


def _enter(
    request: HttpRequest, user: User, method: str, destination: str, kept: dict[str, Any] | None = None
) -> HttpResponse:
    request.signin_method = method  # type: ignore[attr-defined]
    login(request, user)
    request.session.update(kept or {})
    return redirect(destination)


def _failed(request: HttpRequest, method: str, why: str, username: str = "") -> None:
    """For a link or a provider, the throttle only bounds the audit entries. A token is counted already."""
    try:
        if method != "token":
            throttle.begin(username, request)
    except throttle.Throttled:
        return
    request.signin_method = method  # type: ignore[attr-defined]
    user_login_failed.send(__name__, credentials={"username": username}, request=request, reason=why)


def _refuse(request: HttpRequest, method: str, why: str, username: str = "") -> HttpResponse:
    _failed(request, method, why, username)
    return _page(request, why)


def _destination(request: HttpRequest) -> str:
    wanted = request.POST.get("next") or request.GET.get("next", "")
    return (
        wanted
        if wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
        else reverse("overview")
    )


def _page(request: HttpRequest, problem: str = "", status: int = 200) -> HttpResponse:
    cluster = authorizer_of(request).cluster
    if cluster.config.personal:
        return render(request, "access/reopen.html", {"problem": problem}, status=status)
    context = {
        "problem": problem,
        "username": request.POST.get("username", ""),
        "next": _destination(request),
        "oidc": config.current().oidc is not None,
        "proxy": _claim(request).identity,
        "tokens": config.current().token_signin,
        "token_tried": "token" in request.POST,
        "clusters": [
            (each.title, contexts.address_in(each.slug, reverse("login", settings.ROOT_URLCONF)))
            for each in cluster.peers
            if each is not cluster
        ],
        # The API server's address is nothing to show before a sign-in.
        "cluster": cluster.title if len(cluster.peers) > 1 else cluster.config.cluster,
    }
    return render(request, "access/login.html", context, status=status)

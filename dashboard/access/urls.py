from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import path

from dashboard.access.authn import passwords, views

urlpatterns = [
    path("login/", views.password, name="login"),
    path("logout/", login_not_required(LogoutView.as_view()), name="logout"),
    path("password/", passwords.change, name="password"),
    path("link/<token>/", views.link, name="signin-link"),
    path("token/", views.token, name="signin-token"),
    path("oidc/", views.oidc_start, name="oidc"),
    path("oidc/callback/", views.oidc_callback, name="oidc-callback"),
]

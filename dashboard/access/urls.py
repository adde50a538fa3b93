from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from dashboard.access import views

urlpatterns = [
    path("login/", LoginView.as_view(template_name="access/login.html"), name="login"),
    path("logout/", login_not_required(LogoutView.as_view()), name="logout"),
    path("link/<token>/", views.signin_link, name="signin-link"),
]

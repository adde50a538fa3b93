from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView

from dashboard import config
from dashboard.api.errors import json_below_api
from dashboard.web.core import errors

# `web/core/mounts.py` serves them again under /clusters/<slug>/.
routes: list[URLPattern | URLResolver] = [
    path("accounts/", include("dashboard.access.urls")),
    path("admin/login/", login_not_required(RedirectView.as_view(pattern_name="login", query_string=True))),
    path("admin/", admin.site.urls),
    path("api/", include("dashboard.api.urls")),
    path("", include("dashboard.web.urls")),
]

# With the prefix in the routes themselves, `reverse` is right in sockets, threads and commands too.
urlpatterns = [path(f"{config.current().prefix}/".lstrip("/"), include(routes))]

handler400 = json_below_api(400, errors.bad_request)
handler403 = errors.forbidden
handler404 = json_below_api(404, errors.not_found)
handler500 = json_below_api(500, errors.server_error)

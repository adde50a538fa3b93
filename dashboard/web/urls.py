from django.urls import include, path

from dashboard.web import actions, detail, listing, overview, system

urlpatterns = [
    path("", overview.overview_page, name="overview"),
    path("frame/", overview.frame_page, name="frame"),
    path("system/", system.system_page, name="system"),
    path("resources/<kind>/", listing.list_page, name="list"),
    path("resources/<kind>/crd.yaml", actions.crd, name="crd"),
    path("", include("dashboard.web.editor.urls")),
    path("resources/<kind>/<namespace>/<name>/", detail.detail_page, name="detail"),
    path("resources/<kind>/<namespace>/<name>/act/", actions.act, name="act"),
]

"""Repeats the routes of `v1.py`, whose import, with pydantic, would add 0.2 s and 13 MB to a start."""

from django.urls import path, re_path

from dashboard.api.gate import serve

urlpatterns = [
    path("v1/openapi.json", serve, name="api-openapi"),
    path("v1/resources/<kind>/", serve, name="api-list"),
    path("v1/resources/<kind>/<namespace>/<name>/", serve, name="api-object"),
    path("v1/changes/", serve, name="api-changes"),
    path("v1/changes/<int:id>/", serve, name="api-change"),
    re_path("", serve, name="api-unknown"),
]

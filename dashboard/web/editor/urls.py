from django.urls import path

from dashboard.web.editor import deleting, views

urlpatterns = [
    path("resources/<kind>/new/", views.create, name="create"),
    path("resources/<kind>/<namespace>/<name>/edit/", views.edit, name="edit"),
    path("resources/<kind>/<namespace>/<name>/delete/", deleting.delete, name="delete"),
]

from django.urls import path

from dashboard.web.editing.editor.deleting import delete
from dashboard.web.editing.editor.schema import field
from dashboard.web.editing.editor.views import create, edit

urlpatterns = [
    path("resources/<kind>/new/", create, name="create"),
    path("resources/<kind>/schema/", field, name="schema"),
    path("resources/<kind>/<namespace>/<name>/edit/", edit, name="edit"),
    path("resources/<kind>/<namespace>/<name>/delete/", delete, name="delete"),
]

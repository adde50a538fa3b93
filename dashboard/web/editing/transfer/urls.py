from django.urls import path

from dashboard.web.editing.transfer.deleting import delete_selected
from dashboard.web.editing.transfer.exporting import export_crd, export_list, export_object
from dashboard.web.editing.transfer.importing import import_page

urlpatterns = [
    path("import/", import_page, name="import"),
    path("resources/<kind>/crd.yaml", export_crd, name="crd"),
    path("resources/<kind>/export/", export_list, name="export-list"),
    path("resources/<kind>/delete/", delete_selected, name="delete-selected"),
    path("resources/<kind>/<namespace>/<name>/export/", export_object, name="export"),
]

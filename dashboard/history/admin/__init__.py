"""The review pages. They show recorded history, and write nothing but reviews and audit entries."""

from django.contrib import admin
from django.utils.functional import lazy

from dashboard import runtime
from dashboard.history.admin.audit_log import AuditAdmin
from dashboard.history.admin.resources import AllResourcesAdmin
from dashboard.history.admin.reviews import ReviewAdmin
from dashboard.history.models import AuditEntry, Review, Subject

admin.site.register(Subject, AllResourcesAdmin)
admin.site.register(Review, ReviewAdmin)
admin.site.register(AuditEntry, AuditAdmin)

# Django hands this to every admin template, and the frame shows it as the cluster's name.
admin.site.site_header = lazy(lambda: runtime.current().cluster.name, str)()
admin.site.index_title = "Admin"

from django.urls import include, path

from dashboard.web.changes import feed, outcome, releases
from dashboard.web.clusters import compare, system
from dashboard.web.core import help, jump, myaccess, pages
from dashboard.web.editing import actions, revisions, rollouts
from dashboard.web.objects import activity, contents, detail, listing, logs, overview

urlpatterns = [
    path("", overview.overview_page, name="overview"),
    path("frame/", pages.frame_page, name="frame"),
    path("frame/<kind>/", pages.frame_page, name="frame"),
    path("activity/", activity.activity_page, name="activity"),
    path("changes/", feed.changes_page, name="changes"),
    path("changes/<int:id>/", outcome.change_page, name="change"),
    path("changes/<int:id>/steps/", outcome.steps, name="change-steps"),
    path("changes/of/<slug:batch>/", outcome.of_batch, name="change-of-batch"),
    path("releases/<namespace>/<name>/", releases.release_page, name="release"),
    path("compare/", compare.compare_page, name="compare"),
    path("access/", myaccess.my_access, name="my-access"),
    path("jump/", jump.jump, name="jump"),
    path("system/", system.system_page, name="system"),
    path("help/spec-and-status/", help.spec_and_status, name="help"),
    path("namespaces/<namespace>/", contents.namespace_page, name="namespace"),
    path("resources/", contents.resources_page, name="resources"),
    path("resources/<kind>/", listing.list_page, name="list"),
    path("", include("dashboard.web.editing.editor.urls")),
    path("", include("dashboard.web.editing.transfer.urls")),
    path("resources/<kind>/<namespace>/<name>/", detail.detail_page, name="detail"),
    path("resources/<kind>/<namespace>/<name>/changes/", outcome.of_object, name="changes-of-object"),
    path("resources/<kind>/<namespace>/<name>/act/", actions.act, name="act"),
    path("resources/<kind>/<namespace>/<name>/revision/", revisions.revision, name="revision"),
    path("resources/<kind>/<namespace>/<name>/restore/", revisions.restore, name="restore"),
    path("resources/<kind>/<namespace>/<name>/restart/", rollouts.restart, name="restart"),
    path("resources/<kind>/<namespace>/<name>/scale/", rollouts.scale, name="scale"),
    path("resources/<kind>/<namespace>/<name>/undo/", rollouts.undo, name="undo"),
    path("resources/pods/<namespace>/<name>/logs/", logs.log_page, {"kind": "pods"}, name="logs"),
    path("resources/pods/<namespace>/<name>/logs/tail/", logs.tail, name="log-tail"),
    path("resources/pods/<namespace>/<name>/logs/download/", logs.download, name="log-download"),
]

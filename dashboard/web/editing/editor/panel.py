"""What templates/editing/editor/panel.html shows."""

from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from dashboard.cluster.kinds import Kind
from dashboard.resources.diff.fields import ABSENT, FieldDiff, diff
from dashboard.resources.diff.merge import MINE, THEIRS, Conflict
from dashboard.resources.editable import HEADER, desired_state
from dashboard.resources.manifests import assigned, dump
from dashboard.resources.manifests.field_errors import FieldError
from dashboard.resources.objects import Json, Key, Resource, shorten
from dashboard.services.caller import Caller
from dashboard.services.editing.drafts import FORM, YAML, Draft
from dashboard.services.editing.saving import SaveResult
from dashboard.web.core import links
from dashboard.web.editing.editor import tree

VIEW_COOKIE = "editor_view"
STATUS_NOT_SENT = (
    "The status that you typed is never sent: people write spec, and the controller writes status "
    "to report what it found."
)


@dataclass(frozen=True, slots=True)
class UnplacedError:
    """A problem that is shown above the draft, with the line of YAML that it is about."""

    message: str
    field: str
    line: int | None = None
    source: str = ""


async def context(
    caller: Caller, kind: Kind, resource: Resource, view: str, restore: Json | None = None
) -> dict[str, Any]:
    """The editor of an object. With `restore`, the draft has that earlier object's spec."""
    draft, outcome = Draft.of(resource, view), SaveResult()
    if restore is not None:
        earlier = desired_state(assigned.portable(restore)[0])
        header = {key: draft.base[key] for key in HEADER if key in draft.base}
        draft.value = header | assigned.with_assigned(resource, earlier, kind.root_schema)
        outcome.left_out = [
            change for change in diff(desired_state(restore), desired_state(draft.value)) if not change.added
        ]
        outcome.notice = "This draft holds an earlier spec. Nothing is written until you save it."
    return await describe(caller, kind, resource.key, draft, outcome)


def chosen_view(request: HttpRequest) -> str:
    """The one in the address, or else the one that this browser chose last."""
    return YAML if request.GET.get("view", request.COOKIES.get(VIEW_COOKIE)) == YAML else FORM


def remember_view(response: HttpResponse, view: str) -> None:
    response.set_cookie(
        VIEW_COOKIE,
        view,
        max_age=365 * 24 * 3600,
        path=settings.SESSION_COOKIE_PATH,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def address(kind: Kind, key: Key | None) -> str:
    """Where the editor posts to. Without a key it creates."""
    return links.object_url("edit", kind.name, key) if key else links.url("create", kind.name)


async def describe(
    caller: Caller, kind: Kind, key: Key | None, draft: Draft, outcome: SaveResult
) -> dict[str, Any]:
    form = tree.build(kind.root_schema, draft, kind.namespaced) if draft.view == FORM else None
    action = address(kind, key)
    editor = {
        "action": action,
        "schema_url": links.url("schema", kind.name),
        "terse": bool(form and form.terse),
        "creating": key is None,
        "draft": draft,
        "state": draft.seal(action),
        "obstacle": await caller.obstacle("patch", kind, key.namespace, key.name) if key else "",
        "nodes": form.nodes if form else [],
        "remarks": [_remark(draft, problem) for problem in (form.unplaced if form else draft.problems)],
        "outcome": outcome,
        "conflicts": [
            (each, _sides(each), FieldDiff(each.path, each.theirs, each.mine)) for each in outcome.conflicts
        ],
        "gaps": [(gap, gap.id in draft.left) for gap in draft.gaps],
        "status_note": STATUS_NOT_SENT if draft.had_status else "",
    }
    return {"editor": editor}


def _remark(draft: Draft, problem: FieldError) -> UnplacedError:
    line = problem.line
    if line is None and problem.path and draft.document:
        line = draft.document.line_of(problem.path)
    source = "".join(draft.yaml.split("\n")[line - 1 : line]) if line else ""
    return UnplacedError(problem.message, problem.field, line, shorten(source.strip(), 120))


def _sides(conflict: Conflict) -> list[tuple[str, str, str | None]]:
    return [
        (choice, label, None if value is ABSENT else dump(value).removesuffix("\n"))
        for choice, label, value in [
            (MINE, "Keep mine", conflict.mine),
            (THEIRS, "Take theirs", conflict.theirs),
        ]
    ]

"""Restart, Scale and Undo. A GET shows the preview, and a POST confirms it."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from dashboard.resources import rollouts
from dashboard.resources.objects import Resource, integer
from dashboard.resources.rollouts import MAX_REPLICAS, Operation, Restart, Scale, Undo
from dashboard.services.editing.rollouts import Outcome, Workload, open_workload
from dashboard.services.errors import Refusal
from dashboard.web.core import links
from dashboard.web.core.pages import caller_of, render

_DESCRIPTIONS = {
    Restart.name: "Replace its Pods, after a preview",
    Scale.name: "Change the number of its Pods, after a preview",
    Undo.name: "Go back to an earlier Pod template, after a preview",
}

_form_view = require_http_methods(["GET", "HEAD", "POST"])


def buttons(kind: str, workload: Resource) -> list[tuple[str, str, str]]:
    """The label, description and address of each."""
    return [
        (name.capitalize(), _DESCRIPTIONS[name], links.object_url(name, kind, workload.key))
        for name in rollouts.offered(kind, workload)
    ]


@_form_view
async def restart(request: HttpRequest, kind: str, namespace: str, name: str) -> HttpResponse:
    workload = await _open(request, kind, namespace, name, Restart)
    last = rollouts.last_restart(workload.resource)
    operation = Restart(timezone.now(), request.POST.get("last_restart", last))
    return await _answer(request, workload, operation, "restarted", {"last_restart": last})


@_form_view
async def scale(request: HttpRequest, kind: str, namespace: str, name: str) -> HttpResponse:
    workload = await _open(request, kind, namespace, name, Scale)
    current = rollouts.replicas_of(workload.resource)
    typed = (request.POST or request.GET).get("replicas", str(current)).strip()
    context = {"current": current, "typed": typed, "most": MAX_REPLICAS}
    if (replicas := integer(typed)) is None or replicas > MAX_REPLICAS:
        problem = Refusal(
            422, "That is no number of replicas", f"Give a whole number from 0 to {MAX_REPLICAS:,}."
        )
        return await _page(request, workload, Scale.name, context | {"problem": problem}, problem.status)
    return await _answer(request, workload, Scale(replicas), f"scaled to {replicas}", context)


@_form_view
async def undo(request: HttpRequest, kind: str, namespace: str, name: str) -> HttpResponse:
    workload = await _open(request, kind, namespace, name, Undo)
    wanted = (request.POST or request.GET).get("revision", "")
    revisions = await workload.revisions(wanted, writing=request.method == "POST")
    chosen, problem = revisions.chosen, revisions.problem
    context = {"revisions": revisions.readable, "chosen": chosen, "problem": problem}
    if chosen is None:
        return await _page(request, workload, Undo.name, context, problem.status if problem else 200)
    return await _answer(request, workload, Undo(chosen), f"rolled back to revision {chosen.number}", context)


async def _open(
    request: HttpRequest, kind: str, namespace: str, name: str, operation: type[Operation]
) -> Workload:
    key = links.key_of(namespace, name)
    return await open_workload(caller_of(request), kind, key, operation, writing=request.method == "POST")


async def _answer(
    request: HttpRequest, workload: Workload, operation: Operation, done: str, context: dict[str, Any]
) -> HttpResponse:
    kind, key, posted = workload.kind, workload.resource.key, request.method == "POST"
    if posted:
        outcome = await workload.confirm(
            operation, request.POST.get("uid", ""), request.POST.get("basis", "")
        )
        if outcome is Outcome.WRITTEN:
            messages.success(request, f"{kind.kind} {key} was {done}.")
        elif outcome is Outcome.DONE_ALREADY:
            # A revision that is back has a new number, which the person has never seen.
            done = "rolled back" if isinstance(operation, Undo) else done
            messages.info(request, f"{kind.kind} {key} was {done} already, so nothing more was written.")
        if outcome is not Outcome.OVERTAKEN:
            return redirect(links.detail_url(kind.name, key))
    context |= {"preview": await workload.preview(operation), "operation": operation, "overtaken": posted}
    return await _page(request, workload, operation.name, context, 409 if posted else 200)


async def _page(
    request: HttpRequest, workload: Workload, name: str, context: dict[str, Any], status: int
) -> HttpResponse:
    kind, resource = workload.kind, workload.resource
    context |= {
        "action": name.capitalize(),
        "kind": kind,
        "resource": resource,
        "list_url": links.list_url(kind.name),
        "detail_url": links.detail_url(kind.name, resource.key),
    }
    return await render(request, f"editing/rollouts/{name}.html", context, status)

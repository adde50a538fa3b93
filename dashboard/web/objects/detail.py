"""The detail page: the spec editor beside what the controller says."""

import zlib
from collections.abc import Hashable, Iterable
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict

from dashboard.cluster.kind_patterns import SECRETS
from dashboard.cluster.kinds import Kind
from dashboard.judge.kinds import CAUSES
from dashboard.judge.model import Run
from dashboard.resources import summaries
from dashboard.resources.editable import edit_digest
from dashboard.resources.health import Health
from dashboard.resources.manifests import dump
from dashboard.resources.objects import Key, Resource, shorten
from dashboard.resources.writers import managers_of
from dashboard.services.caller import Caller
from dashboard.services.changes.feed import open_changes
from dashboard.services.changes.query import ChangeQuery
from dashboard.services.objects import logs
from dashboard.services.objects.reading import ObjectReader, open_object
from dashboard.services.objects.related import open_related
from dashboard.services.objects.relations import RelationsReader
from dashboard.services.objects.timelines import TimelineQuery
from dashboard.web.core import links
from dashboard.web.core.pages import caller_of, live_page, respond
from dashboard.web.editing import rollouts
from dashboard.web.editing.editor import panel
from dashboard.web.live.parts import OBJECT_MERGE_SECONDS, LivePart, Page, Parts
from dashboard.web.objects import commands, containers
from dashboard.web.objects.answer import LastChangePart, TiesPart
from dashboard.web.objects.related import RelatedPart
from dashboard.web.objects.timeline import TimelinePart

CONDITION_ROWS = 30
SMALL_SPEC = 12
"""A kind with more schema fields than this, or with rules for causes, shows the answer before the spec.
With more values than this as well, the spec is summarised."""
LARGE_SPEC_VALUES = 40
"""An object with more spec values than this also shows the answer first."""
STATUS_CHARACTERS = 20_000


async def _open(
    caller: Caller, kind: str, key: Key, query: TimelineQuery, editor: dict[str, Any] | None = None
) -> Page:
    reader = await open_object(caller, kind, key)
    described, present = reader.watch.presumed_kind, reader.watch.store.get(key)
    timeline = TimelinePart(reader.timeline(query), reader.may_create)
    context = {
        "kind": described,
        "key": key,
        "list_url": links.list_url(kind),
        "namespace_url": links.list_url(kind, namespace=key.namespace),
    }
    if query.uid and (present is None or present.uid != query.uid):
        context["uid"] = query.uid
        return Page(
            "objects/earlier.html",
            [timeline],
            context,
            complete=lambda _: reader.require_history_of(query.uid),
        )

    # A small spec keeps its editor in the first row.
    large = present is not None and summaries.exceeds(present.load(), LARGE_SPEC_VALUES)
    context["answer_first"] = answer_first = large or described.type in CAUSES or _has_large_schema(described)

    async def complete(page: Page) -> None:
        entry, form = await reader.catch_up(), editor
        summarised = kind == SECRETS or (
            entry and answer_first and summaries.exceeds(entry.load(), SMALL_SPEC)
        )
        if entry and not form and not summarised:
            assert page.request
            form = await panel.context(caller, described, entry.load(), panel.chosen_view(page.request))
        page.context |= (form or {}) | {
            "has_editor": bool(form or entry),
            "edit_url": panel.address(described, key),
            "may_edit": reader.may_patch,
            "commands": commands.for_object(described, key),
            "act_url": links.object_url("act", kind, key),
            "no_delete": caller.cluster.is_editable(kind) and reader.no_delete,
        }
        if not (form or entry) and not await reader.has_history():
            page.status = 404

    reads_logs = "pods" in caller.cluster.kube.watches and not await logs.obstacle(caller, key)
    live_parts = [
        timeline,
        DetailPart(reader, reads_logs),
        RelatedPart(await open_related(caller, reader.watch, key)),
    ]
    live_parts += await containers.live_parts(caller, reader.watch, key)
    live_parts += (
        TiesPart(RelationsReader(reader.live_scope, reader.watch, key)),
        LastChangePart(
            reader.timeline(TimelineQuery()), await open_changes(caller, ChangeQuery()), answer_first
        ),
    )
    return Page("objects/detail.html", live_parts, context, complete=complete)


def _has_large_schema(kind: Kind) -> bool:
    return len(kind.root_schema.child("spec").properties) > SMALL_SPEC


@live_page
async def detail_page(caller: Caller, params: QueryDict, kind: str, namespace: str, name: str) -> Page:
    return await _open(caller, kind, links.key_of(namespace, name), TimelineQuery.parse(params))


async def respond_with_editor(
    request: HttpRequest, kind: str, key: Key, editor: dict[str, Any], status: int = 200
) -> HttpResponse:
    """The whole page around an editor that holds a draft, for browsers without JavaScript."""
    page = await _open(caller_of(request), kind, key, TimelineQuery(), editor)
    page.context["live_url"] = links.socket_url(links.detail_url(kind, key))
    page.status = status
    return await respond(request, page)


class DetailPart(LivePart):
    """The live parts of an object's page. The editor is not among them, so no update touches a draft."""

    merge_seconds = OBJECT_MERGE_SECONDS

    def __init__(self, reader: ObjectReader, reads_logs: bool) -> None:
        self.key = self._reader, self._reads_logs = reader, reads_logs
        self._existed = self._summarised = False
        self._is_secret = reader.watch.name == SECRETS

    def subjects(self) -> Iterable[Hashable]:
        return self._reader.cluster, (self._reader.watch, self._reader.key)

    async def render(self) -> Parts:
        reader = self._reader
        state = reader.read()
        self._existed = self._existed or state is not None or await reader.has_history()
        resource, cause = (state.resource, state.cause) if state else (Resource({}), None)
        name = reader.watch.name, reader.key
        self._summarised = self._summarised or summaries.exceeds(resource, SMALL_SPEC)
        lines, more = summaries.summarise(resource) if self._summarised else ([], 0)
        if self._is_secret:
            lines, more = list(resource.raw.get("data", {}).items()), 0
        return {
            "images": self.partial("objects/list/images", images=", ".join(summaries.images(resource))),
            "spec": self.partial(
                "objects/detail/spec",
                lines=lines,
                more=more,
                keyless=self._is_secret
                and not lines
                and ("None" if "data" in resource.raw else "Unknown, as it has no managedFields"),
            ),
            "object-state": self.partial(
                "objects/detail/object_state",
                uid=resource.uid,
                generation=resource.generation,
                created=resource.created,
                health=state and state.entry.health,
                reason=state and state.reason,
                digest=edit_digest(resource.raw) if state else "",
                existed=self._existed,
            ),
            "actions": self.partial(
                "objects/detail/actions",
                uid=resource.uid,
                actions=[(each.name, each.label, each.description) for each in state.actions]
                if state
                else [],
                rollouts=rollouts.buttons(reader.watch.name, resource) if state and reader.may_patch else [],
                export_url=state and not self._is_secret and links.object_url("export", *name),
                delete_url=state and not reader.no_delete and links.object_url("delete", *name),
            ),
            "verdict": self.partial(
                "objects/answer/verdict",
                verdict=state and state.verdict,
                url=links.object_url("changes-of-object", *name),
            ),
            "cause": self.partial(
                "objects/answer/cause",
                cause=cause,
                where=[
                    (ref, link)
                    for ref in (cause.path[1:] if cause else ())
                    if (link := reader.live_scope.link(ref))
                ],
                unwatched=state and state.unwatched,
                personal=reader.cluster.config.personal,
            ),
            "cause-log": self._log(cause.run if cause else None),
            "notice": self.partial(
                "core/parts/notice", notice=None if state else reader.absence(self._existed)
            ),
            "findings": self.partial(
                "objects/answer/findings",
                findings=state and state.findings,
                of_kind=state and state.about_kind,
            ),
            "managed": self.partial("objects/detail/managed", finding=state and state.manager),
            "status": self._status(resource, state.entry.health if state else None),
            "events": self.partial(
                "objects/detail/events",
                exists=bool(state),
                events=state.events if state else [],
                more=state.more_events if state else 0,
                problem=reader.events_problem(),
            ),
        }

    def _log(self, run: Run | None) -> str:
        """The log card. The page fetches its lines separately, since a log needs a right of its own."""
        if run is None:
            return self.partial("objects/answer/cause_log")
        url = links.log_url("log-tail", run.pod.key, run.container, previous=True)
        return self.partial(
            "objects/answer/cause_log", url=url, run=zlib.crc32(repr((run, self._reads_logs)).encode())
        )

    def _status(self, resource: Resource, health: Health | None) -> str:
        conditions = resource.conditions[:CONDITION_ROWS]
        fields = {
            name: value for name, value in resource.status.items() if name != "conditions" or not conditions
        }
        simple = {name: value for name, value in fields.items() if not isinstance(value, dict | list)}
        nested = {name: value for name, value in fields.items() if name not in simple}
        return self.partial(
            "objects/detail/status",
            basis=health.basis if health and health.shown else None,
            exists=bool(resource.uid),
            has_status=self._reader.watch.presumed_kind.has_status,
            manager=next(iter(managers_of(resource, "status")), None),
            fields=list(simple.items())[:CONDITION_ROWS],
            nested=shorten(dump(nested), STATUS_CHARACTERS) if nested else "",
            conditions=conditions,
            generation=resource.generation,
        )

"""One object: its state, its judgement and its Events."""

import contextlib
from dataclasses import dataclass

from django.db import Error as DatabaseError

from dashboard import extensions
from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.cache.reflector import Phase
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import EVENTS, Kind
from dashboard.config.threads import in_thread
from dashboard.extensions import Action
from dashboard.judge.findings import MANAGED_ELSEWHERE
from dashboard.judge.model import Diagnosis, Judgement, Verdict
from dashboard.resources.events import Event
from dashboard.resources.objects import Key, Resource, text
from dashboard.resources.refs import EVENT
from dashboard.services.caller import Caller, missing_verb
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.errors import Refusal
from dashboard.services.livescope import LiveScope, live_scope_of
from dashboard.services.objects import notices
from dashboard.services.objects.notices import Notice
from dashboard.services.objects.timelines import NameHistory, TimelineQuery, TimelineReader

EVENT_ROWS = 20


@dataclass(frozen=True)
class ObjectState:
    entry: Entry
    resource: Resource
    verdict: Verdict | None
    reason: str
    cause: Diagnosis | None
    """The cause, if the person may read it and it says more than `reason`."""
    unwatched: list[str]
    """The unwatched kinds that could explain more."""
    findings: list[Diagnosis]
    about_kind: list[Diagnosis]
    manager: Diagnosis | None
    actions: list[Action]
    events: list[Event]
    more_events: int


@dataclass(frozen=True)
class ObjectReader:
    """Reads whichever object has a name."""

    cluster: ServedCluster
    watch: KindCache
    name_history: NameHistory
    live_scope: LiveScope
    may_see_events: bool
    may_patch: bool
    may_create: bool
    no_delete: str
    """Why the person may not delete it."""

    @property
    def key(self) -> Key:
        return self.name_history.key

    def read(self) -> ObjectState | None:
        if (entry := self.watch.store.get(self.key)) is None:
            return None
        resource, extension = entry.load(), extensions.of_kind(self.watch.name)
        uid = entry.uid if self.may_see_events else ""
        judgement = self.cluster.judgements.explain(resource)
        cause, findings = self.live_scope.cause(judgement), self.live_scope.findings(judgement)
        return ObjectState(
            entry,
            resource,
            judgement.verdict,
            self.live_scope.reason(entry),
            None if cause is None or cause.is_own else cause,
            self._unwatched(judgement),
            [each for each in findings if each.code != MANAGED_ELSEWHERE],
            self.cluster.judgements.about_kind(self.watch),
            next((each for each in findings if each.code == MANAGED_ELSEWHERE), None),
            extension.actions(resource, entry.health) if extension and self.may_patch else [],
            self.watch.events_of(uid, EVENT_ROWS),
            self.watch.count_events(uid) - EVENT_ROWS,
        )

    def _unwatched(self, judgement: Judgement) -> list[str]:
        if judgement.verdict is Verdict.EFFECTIVE:
            return []
        kinds = (kind for kind in self.cluster.kube.served.values() if kind.type in judgement.unseen)
        return sorted(
            kind.name for kind in kinds if kind.type != EVENT and self.cluster.policy.lacks(kind.name)
        )

    def timeline(self, query: TimelineQuery) -> TimelineReader:
        return TimelineReader(self.cluster, self.watch, self.name_history, query, self.may_see_events)

    def events_problem(self) -> str:
        """Why no Events can be shown, or they may be out of date."""
        namespace = self.key.namespace or "default"
        if not self.may_see_events:
            return missing_verb("list", EVENTS, namespace)
        reflector = self.watch.events.reflector_for(namespace)
        if reflector is not None and reflector.state.phase in (Phase.FORBIDDEN, Phase.STALE):
            return f"Events are not being followed: {reflector.state.error}"
        return ""

    def absence(self, existed: bool) -> Notice:
        kind = self.watch.presumed_kind.kind
        if problem := notices.unavailable(self.cluster.kube, self.watch, frozenset([self.key.namespace])):
            return problem
        title = f"This {kind} was deleted" if existed else f"There is no {kind} {self.key}"
        return Notice(title, "If one of this name is created, it appears here.")

    async def has_history(self) -> bool:
        with contextlib.suppress(DatabaseError):
            return await in_thread(self.name_history.subjects().exists)
        return False

    async def require_history_of(self, uid: str) -> None:
        if not await in_thread(self.name_history.find, uid):
            what = f"{self.watch.presumed_kind.kind} {self.key}"
            raise Refusal(404, "No such object", f"History holds no {what} with that uid.")

    async def catch_up(self) -> Entry | None:
        """An object that another replica has just created may still be on its way to this store."""
        watch = self.watch
        if watch.store.get(self.key) is None and watch.kind is not None and not self.cluster.kube.error:
            with contextlib.suppress(ApiError):
                if await self.cluster.read(watch.kind, self.key):
                    await watch.catch_up(self.key, lambda entry: entry is not None)
        return watch.store.get(self.key)


async def open_object(caller: Caller, kind: str, key: Key) -> ObjectReader:
    watch = caller.cluster.shown_watch(kind)
    described = watch.presumed_kind
    await caller.require("get", described, *key)
    await _need_owners(caller.cluster, watch.store.get(key))
    return ObjectReader(
        caller.cluster,
        watch,
        await NameHistory.of(caller, watch, key),
        await live_scope_of(caller),
        may_see_events=await caller.rights.allows("list", EVENTS, key.namespace or "default"),
        may_patch=not await caller.obstacle("patch", described, *key),
        may_create=not await caller.obstacle("create", described, key.namespace),
        no_delete=await caller.obstacle("delete", described, *key),
    )


async def _need_owners(cluster: ServedCluster, entry: Entry | None) -> None:
    """An object's page shows its owners, so their kinds are needed too."""
    if entry and entry.owners and (unopened := cluster.policy.unopened()):
        owners = entry.load().owners
        types = {(text(each.get("apiVersion")).rpartition("/")[0], text(each.get("kind"))) for each in owners}
        for kind in unopened:
            if (kind.group, kind.kind) in types:
                await cluster.policy.need(kind.name)


async def fetch(caller: Caller, kind: Kind, key: Key, gone: str = "It may have been deleted.") -> Resource:
    """The object as the API server has it now."""
    await caller.require("get", kind, *key)
    if (resource := await caller.cluster.read(kind, key)) is None:
        raise Refusal(404, f"There is no {kind.kind} {key}", gone)
    return resource

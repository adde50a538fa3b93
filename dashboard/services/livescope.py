"""What a person may be told of judgements, which quote other objects and Events."""

from dataclasses import dataclass
from functools import cached_property

from dashboard.access.authz.rights import Scope
from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.kinds import EVENTS
from dashboard.history.changes import causes
from dashboard.judge.model import Diagnosis, Judgement
from dashboard.resources.objects import Json
from dashboard.resources.refs import EVENT, Ref
from dashboard.services.caller import Caller, Visible
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.objectref import ObjectRef

HIDDEN = "The cause lies in objects that you may not read."


@dataclass(frozen=True)
class LiveScope:
    """What one person may see of judgements. Ask it only about objects that the person may read."""

    cluster: ServedCluster
    visible: Visible
    event_scope: Scope

    def sees(self, ref: Ref) -> bool:
        """A kind that is not watched can only have been named by another object."""
        watch = self.cluster.judgements.source.caches.get(ref.type)
        if ref.type != EVENT and (watch is None or watch.is_withheld):
            return True
        scope = (
            self.event_scope if watch is None or ref.type == EVENT else self._scopes.get(watch, frozenset())
        )
        return scope is None or ref.namespace in scope

    def within(self, namespace: str) -> Visible:
        """What is visible, narrowed to a namespace if one is named."""
        if not namespace:
            return self.visible
        return tuple(
            (watch, frozenset([namespace]))
            for watch, scope in self.visible
            if watch.presumed_kind.namespaced and (scope is None or namespace in scope)
        )

    def link(self, ref: Ref) -> ObjectRef | None:
        watch = self.cluster.judgements.source.caches.get(ref.type)
        return ObjectRef(watch.name, ref.key) if watch and self.sees(ref) else None

    def cause(self, judgement: Judgement | None) -> Diagnosis | None:
        cause = judgement.cause if judgement else None
        return cause if cause and all(map(self.sees, cause.sources)) else None

    def stored_cause(self, stored: Json | None) -> Diagnosis | None:
        """A stored cause, if the person may read it. Nobody may for a kind that is no longer watched."""
        cause, watched = causes.load(stored), self.cluster.judgements.source.caches
        if cause and all(
            (ref.type == EVENT or ref.type in watched) and self.sees(ref) for ref in cause.quotes
        ):
            return cause
        return None

    def findings(self, judgement: Judgement) -> list[Diagnosis]:
        return [finding for finding in judgement.findings if all(map(self.sees, finding.sources))]

    def reason(self, entry: Entry) -> str:
        """The cause's summary or, if there is none to show, the object's own reason."""
        judgement, own = self.cluster.judgements.of(entry), entry.reason(self.event_scope)
        if judgement is None or judgement.cause is None or judgement.cause.is_own:
            return own
        return cause.summary if (cause := self.cause(judgement)) else f"{own} {HIDDEN}"

    def has_cause(self, entry: Entry) -> bool:
        """Whether `reason` tells of a cause or a warning, and not just of the object's own health."""
        judgement = self.cluster.judgements.of(entry)
        cause = judgement.cause if judgement else None
        return bool(cause and not cause.is_own) or entry.shows_warning(self.event_scope)

    @cached_property
    def _scopes(self) -> dict[KindCache, Scope]:
        return dict(self.visible)


async def live_scope_of(caller: Caller) -> LiveScope:
    return LiveScope(caller.cluster, await caller.visible(), await caller.rights.scope(EVENTS))

"""What a signed-in person may see and do. Kubernetes decides; no answer means no."""

import asyncio
from datetime import UTC, datetime

from dashboard.access.authz.authorizer import Authorizer
from dashboard.access.authz.cache import NoAnswer
from dashboard.access.authz.reviews import Question
from dashboard.access.models import User
from dashboard.cluster.kinds import Kind
from dashboard.resources.objects import DNS_LABEL

Scope = frozenset[str] | None
"""Some namespaces, or None for all."""

_READS = ("get", "list")
# With more namespaces than this, a read-only kind is asked about only where it has objects.
_FEW_NAMESPACES = 50


class Rights:
    """For one request, or one check of a socket. A superuser may do whatever the dashboard itself may do."""

    def __init__(self, user: User, authorizer: Authorizer) -> None:
        self.user = user
        self.unanswered = ""
        """Why a review failed, if one was counted as a denial for lack of an answer."""
        self.granted: dict[Question, None] = {}
        """The reads that were allowed so far, in order, and without the identity."""
        self._created: dict[str, datetime | None] = {}
        self.cluster = authorizer.cluster
        self.own = authorizer.own if user.is_superuser else None
        """Under `open`, the dashboard's rights are the person's own."""
        self.unlimited = user.is_superuser and self.own is None
        self._reviews = authorizer.reviews
        self._namespaces = authorizer.namespaces

    async def allows(
        self,
        verb: str,
        kind: Kind,
        namespace: str = "",
        name: str = "",
        fresh: bool = False,
        subresource: str = "",
    ) -> bool:
        allowed = await self._allows(verb, kind, namespace, name, fresh, subresource)
        if allowed:
            self._note(verb, kind, namespace, name, subresource)
        return allowed

    def _note(self, verb: str, kind: Kind, namespace: str, name: str = "", subresource: str = "") -> None:
        if verb in _READS:
            self.granted[Question(None, verb, kind.group, kind.plural, namespace, name, subresource)] = None

    async def _allows(
        self, verb: str, kind: Kind, namespace: str, name: str, fresh: bool, subresource: str
    ) -> bool:
        if self.own and verb in _READS and not subresource:
            if (scopes := self.own.scopes.get(kind.name)) is not None:
                return "" in scopes or namespace in scopes
            if not self.cluster.kube.discovered:
                return True  # there is nothing to see yet, and the page says what it waits for
        # The stores hold only what the dashboard may read, and the API server itself checks its writes.
        if (self.unlimited and verb in _READS) or (self.user.is_superuser and fresh):
            return True
        if not self.user.is_superuser and self.user.identity.cluster not in ("", self.cluster.name):
            return False
        watched = self.cluster.kube.namespaces
        if (namespace and not DNS_LABEL.fullmatch(namespace)) or (
            watched and kind.namespaced and namespace not in watched
        ):
            return False
        question = self._question(verb, kind, namespace, name)._replace(subresource=subresource)
        try:
            return await self._reviews.allows(question, fresh)
        except NoAnswer as error:
            self.unanswered = str(error)
            return self.user.is_superuser

    async def scope(self, kind: Kind, verb: str = "list") -> Scope:
        """Where the person may use `verb` on every object of a kind. Costs a review for each namespace."""
        if await self.allows(verb, kind):
            return None
        candidates = self._candidates(kind) if kind.namespaced else set()
        known = {
            name: self._reviews.answers.fresh(self._question(verb, kind, name, "")) for name in candidates
        }
        unknown = [name for name, answer in known.items() if answer is None]
        answers = await asyncio.gather(*(self.allows(verb, kind, name) for name in unknown))
        allowed = [name for name, answer in known.items() if answer and answer[0]]
        for name in allowed:
            self._note(verb, kind, name)
        return frozenset(allowed + [name for name, answer in zip(unknown, answers, strict=True) if answer])

    async def namespace_created(self, namespace: str) -> datetime | None:
        if self.own:
            return datetime.fromtimestamp(0, UTC)  # their history holds only what they read themselves
        if namespace not in self._created:
            self._created[namespace] = await self._namespaces.created(namespace)
        return self._created[namespace]

    def _question(self, verb: str, kind: Kind, namespace: str, name: str) -> Question:
        identity = None if self.user.is_superuser else self.user.identity
        return Question(identity, verb, kind.group, kind.plural, namespace if kind.namespaced else "", name)

    def _candidates(self, kind: Kind) -> set[str]:
        if self.own:
            return set(self.own.scopes.get(kind.name, ())) - {""} or set(self.own.namespaces)
        names, watch = self._namespaces.names(), self.cluster.kube.watches.get(kind.name)
        if watch is None:
            return names.union(*(each.store.namespaces() for each in self.cluster.shown())) - {""}
        everywhere = len(names) <= _FEW_NAMESPACES or self.cluster.is_editable(kind.name)
        return set(watch.store.namespaces()) | (names if everywhere else set())

"""A person in one cluster, and what they may see and do there."""

import asyncio
import secrets
from dataclasses import replace

from dashboard.access.authz.rights import Rights, Scope
from dashboard.access.models import User
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.kinds import Kind
from dashboard.history.audit import Actor
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.errors import Refusal

Visible = tuple[tuple[KindCache, Scope], ...]


class Caller:
    """For one request, or one check of a socket. `actor` is how the audit log names the person."""

    def __init__(self, user: User, cluster: ServedCluster, actor: Actor | None = None) -> None:
        self.user = user
        self.cluster = cluster
        self.rights = Rights(user, cluster.authorizer)
        self.actor = actor or Actor(user.get_username())

    @property
    def clusters(self) -> list[ServedCluster]:
        """The clusters in which the person's name is valid. A token's is valid only where it signed in."""
        peers = self.cluster.peers
        if self.user.source == User.Source.TOKEN:
            return [each for each in peers if each.name == self.user.issuer]
        return peers

    def at(self, cluster: ServedCluster) -> "Caller":
        """The same person in another cluster, which is asked for their rights there."""
        return Caller(self.user, cluster, self.actor)

    def named(self, slug: str) -> ServedCluster:
        for cluster in self.clusters:
            if cluster.slug == slug:
                return cluster
        known = ", ".join(each.slug for each in self.clusters)
        raise Refusal(404, "No such cluster", f"“{slug[:100]}” is not among your clusters: {known}.")

    def require_known(self) -> None:
        if self.cluster not in self.clusters:
            raise Refusal(
                403,
                "Your token is for another cluster",
                f"You signed in to {self.clusters[0].title}, and its names mean nothing in "
                f"{self.cluster.title}. Sign in to this cluster to see it.",
            )

    def begin_batch(self) -> str:
        """The writes from now on are one change. Returns the name by which that can be found."""
        self.actor = replace(self.actor, batch=(batch := secrets.token_hex(16)))
        return batch

    async def visible(self) -> Visible:
        """The kinds that the person may list, and where."""
        watches = [
            watch for watch in self.cluster.shown() if watch.kind or self.cluster.policy.expects(watch.name)
        ]
        scopes = [(watch, await self.rights.scope(watch.presumed_kind)) for watch in watches]
        return tuple((watch, scope) for watch, scope in scopes if scope is None or scope)

    async def namespaces(self) -> list[str]:
        """The namespaces in which the person sees any object."""
        lists = self.cluster.lists
        return sorted(
            {name for watch, scope in await self.visible() for name in lists[watch].namespaces(scope)}
        )

    async def require(self, verb: str, kind: Kind, namespace: str = "", name: str = "") -> None:
        if not await self.rights.allows(verb, kind, namespace, name):
            raise self.refusal(verb, kind, namespace)

    async def list_scope(self, kind: Kind, namespace: str) -> Scope:
        """Where the person may list a kind. Refuses if that is nowhere, or not in the `namespace` named."""
        scope = await self.rights.scope(kind)
        if scope is not None and (namespace or not scope) and namespace not in scope:
            await self.require("list", kind, namespace)
            return scope | {namespace}  # the person may list there, but it has no objects yet
        return scope

    def refusal(self, verb: str, kind: Kind, namespace: str) -> Refusal:
        if self.rights.unanswered:
            return self._unanswered()
        own = self.rights.own
        if own and namespace and namespace not in own.namespaces and verb in ("get", "list"):
            return Refusal(403, "Not open", f"To look into {namespace}, start open with -n {namespace}.")
        return Refusal(403, "Not allowed", missing_verb(verb, kind, namespace))

    def require_answers(self) -> None:
        """Refuses if the person may be shown less than is theirs, because a review went unanswered."""
        if self.rights.unanswered and not self.user.is_superuser:
            raise self._unanswered()

    def _unanswered(self) -> Refusal:
        message = f"No answer counts as a no. {self.rights.unanswered}"
        return Refusal(503, "The cluster cannot be asked what you may do", message)

    async def obstacle(
        self, verb: str, kind: Kind, namespace: str = "", name: str = "", fresh: bool = False
    ) -> str:
        """Why the person may not make this write; empty if they may."""
        if not self.cluster.is_editable(kind.name):
            return self.cluster.policy.why_read_only(kind)
        if not await self.rights.allows(verb, kind, namespace, name, fresh):
            refusal = self.refusal(verb, kind, namespace)
            return refusal.message if refusal.status == 403 else f"{refusal.title}. {refusal.message}"
        return ""

    async def may_somewhere(self, verbs: tuple[str, ...], kind: Kind, within: Scope) -> bool:
        """Whether a link to a write is worth showing to someone who sees these namespaces."""
        if not self.cluster.is_editable(kind.name):
            return False
        for verb in verbs:
            if within is None:
                if self.rights.unlimited or await self.rights.scope(kind, verb) != frozenset():
                    return True
            elif any(await asyncio.gather(*(self.rights.allows(verb, kind, name) for name in within))):
                return True
        return False

    async def may_import(self) -> bool:
        for watch, scope in await self.visible():
            if await self.may_somewhere(("create", "patch"), watch.presumed_kind, scope):
                return True
        return False


def missing_verb(verb: str, kind: Kind, namespace: str) -> str:
    where = f" in the namespace {namespace}" if namespace else ""
    return f"You lack the verb “{verb}” on {kind.name}{where}. A RoleBinding can grant it."


def unwatched(namespace: str) -> str:
    return f"This dashboard does not watch the namespace {namespace}."

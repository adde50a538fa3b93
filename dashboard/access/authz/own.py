"""What the kubeconfig's own user may read, found by asking about itself. Any user may ask that."""

import asyncio
import logging
from collections.abc import Iterable

from dashboard.cluster.cache.informer import Scopes
from dashboard.cluster.cluster import Cluster
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import NAMESPACES, Kind
from dashboard.resources.objects import Json, Resource, dig, mappings, text

log = logging.getLogger(__name__)

# Each costs a review for every kind that cannot be read in all of them.
MAX_NAMESPACES = 100
_PARALLEL = 32
_AUTHORIZATION = "/apis/authorization.k8s.io/v1"
# No namespace can have this name, so its rules are those that hold in the whole cluster.
_NO_NAMESPACE = "no.namespace"


class OwnAccess:
    """The user's rights. Raises ApiError. The cluster's `namespaces` are those that the person named."""

    def __init__(self, cluster: Cluster) -> None:
        self.user = ""
        self.namespaces: tuple[str, ...] = ()
        """Where to ask about a kind that may not be read everywhere."""
        self.scopes: dict[str, Scopes] = {}
        """Where each kind may be read, once it has been reviewed."""
        self._cluster = cluster
        self._named = cluster.namespaces
        self._rules: dict[str, list[Json] | None] = {}
        """The user's rules by namespace; None where the cluster cannot list them all."""
        self._slots = asyncio.Semaphore(_PARALLEL)

    async def identify(self) -> None:
        try:
            review = await self._ask("/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            review = {}
        self.user = text(dig(review, "status", "userInfo", "username")) or self._cluster.target.context

    async def find_namespaces(self) -> None:
        known = (self._cluster.target.namespace, *self._named)
        if await self._allows("list", NAMESPACES, ""):
            known = self._named or await self._listed_namespaces() or known
        self.namespaces = tuple(sorted(set(known)))
        if self._named:
            self._cluster.namespaces = self.namespaces

    async def review(self, kinds: Iterable[Kind]) -> dict[str, Scopes]:
        names = {kind.name: kind for kind in kinds}
        return dict(zip(names, await asyncio.gather(*map(self._scopes_of, names.values())), strict=True))

    async def read_rules(self) -> None:
        """One request for each namespace hints at all kinds, however many there are."""
        readable = {namespace for scopes in self.scopes.values() for namespace in scopes}
        places = [_NO_NAMESPACE, *(readable | {self._cluster.target.namespace, *self._named}) - {""}]
        self._rules = dict(zip(places, await asyncio.gather(*map(self._rules_in, places)), strict=True))

    def may_list_somewhere(self, kind: Kind) -> bool:
        """Whether the kind may be listed in any namespace. Before its review, the rules give an estimate."""
        if kind.name in self.scopes:
            return bool(self.scopes[kind.name])
        return any(
            rules is None or any(_grants_list(rule, kind) for rule in rules)
            for namespace, rules in self._rules.items()
            if kind.namespaced or namespace == _NO_NAMESPACE
        )

    async def _listed_namespaces(self) -> tuple[str, ...]:
        """The cluster's namespaces, or none if they are too many to review."""
        page = await self._cluster.client.get(NAMESPACES.path(), {"limit": str(MAX_NAMESPACES)})
        if dig(page, "metadata", "continue"):
            return ()
        return tuple(Resource(item).name for item in mappings(page.get("items")))

    async def _scopes_of(self, kind: Kind) -> Scopes:
        if not (kind.namespaced and self._named) and (everywhere := await self._scope(kind, "")):
            return everywhere
        found = await asyncio.gather(
            *(self._scope(kind, each) for each in self.namespaces if kind.namespaced)
        )
        return {namespace: watch for scope in found for namespace, watch in scope.items()}

    async def _scope(self, kind: Kind, namespace: str) -> Scopes:
        if not await self._allows("list", kind, namespace):
            return {}
        return {namespace: await self._allows("watch", kind, namespace)}

    async def _allows(self, verb: str, kind: Kind, namespace: str) -> bool:
        attributes = {"verb": verb, "group": kind.group, "resource": kind.plural, "namespace": namespace}
        body = {"spec": {"resourceAttributes": attributes}}
        review = await self._ask(f"{_AUTHORIZATION}/selfsubjectaccessreviews", body)
        return dig(review, "status", "allowed") is True

    async def _rules_in(self, namespace: str) -> list[Json] | None:
        try:
            body = {"spec": {"namespace": namespace}}
            review = await self._ask(f"{_AUTHORIZATION}/selfsubjectrulesreviews", body)
        except ApiError as error:
            log.debug("No rules for %s: %s", namespace, error.message)
            return None
        return (
            None if dig(review, "status", "incomplete") else mappings(dig(review, "status", "resourceRules"))
        )

    async def _ask(self, path: str, body: Json) -> Json:
        async with self._slots:
            return await self._cluster.client.create(path, body)


def _grants_list(rule: Json, kind: Kind) -> bool:
    wanted = {"verbs": "list", "apiGroups": kind.group, "resources": kind.plural}
    return not rule.get("resourceNames") and all(
        {value, "*"}.intersection(rule.get(field) or ()) for field, value in wanted.items()
    )

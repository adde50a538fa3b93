"""The policy of `open`: show whatever one person's kubeconfig may read, and watch a kind once it is needed.

Invariant: nothing is watched or recorded before the cluster has said who the person is, and no kind before
it has said where they may read it.
"""

import asyncio
import contextlib
import hashlib
import time
from collections.abc import Awaitable, Callable, Collection

from dashboard import extensions
from dashboard.access.authz.authorizer import Authorizer
from dashboard.access.authz.own import OwnAccess
from dashboard.cluster import kind_patterns
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.discovery import Discovery
from dashboard.cluster.kinds import EVENTS, Kind
from dashboard.runtime.cluster import RunningCluster
from dashboard.runtime.policy import KindPolicy
from dashboard.services.errors import Refusal

REVIEW_SECONDS = 60.0
_NAMESPACES_PER_REVIEW = 10
"""With more namespaces than this, reviews become rarer in proportion."""
_NEED_SECONDS = 3.0
_LOAD_SECONDS = 10.0
_NEVER_SHOWN = (EVENTS.name, "events.events.k8s.io")


class PersonalPolicy(KindPolicy):
    """`start_indexes` is called once the person is known, with what the recorder must wait for."""

    def __init__(
        self,
        cluster: RunningCluster,
        authorizer: Authorizer,
        start_indexes: Callable[[Callable[[], Awaitable[None]]], None],
    ) -> None:
        super().__init__(cluster.kube, cluster.config, has_pages=True)
        self._running = cluster
        self.own = authorizer.own = OwnAccess(cluster.kube)
        self._kinds = (
            *(each.kind for each in extensions.installed()),
            *kind_patterns.WORKLOADS,
            *kind_patterns.POLICIES,
            *self._secrets,
        )
        self._start_indexes = start_indexes
        self._identified = False
        self._review_at = 0.0

    def wants(self, kind: Kind) -> bool:
        return False

    def history_uid(self) -> str:
        """Each user has a history of their own, since rights differ."""
        return f"{self._cluster.identity.uid} {hashlib.sha256(repr(self.own.user).encode()).hexdigest()[:12]}"

    def shows(self, kind: str) -> bool:
        return kind in self._secrets if kind == kind_patterns.SECRETS else kind not in _NEVER_SHOWN

    def expects(self, kind: str) -> bool:
        """Workloads are presumed until the cluster has answered."""
        return not self._cluster.discovered and kind in kind_patterns.WORKLOADS

    def is_editable(self, kind: str) -> bool:
        return self._config.edit and self.shows(kind) and kind_patterns.can_be_editable(kind)

    def why_read_only(self, kind: Kind) -> str:
        if self.shows(kind.name) and kind_patterns.can_be_editable(kind.name):
            return f"{kind.title} are read-only here. To change them, start open with --edit."
        return f"{kind.title} are never changed from here. Use kubectl."

    def _has_page(self, watch: KindCache) -> bool:
        return bool(watch.kind) or self.expects(watch.name)

    def lacks(self, kind: str) -> bool:
        return self.own.scopes.get(kind) == {}

    def unopened(self) -> list[Kind]:
        watched = {watch.name for watch in self.shown()}
        return [
            kind
            for name, kind in sorted(self._cluster.served.items())
            if name not in watched and self.shows(name) and self.own.may_list_somewhere(kind)
        ]

    def start(self) -> None:
        for name in self._kinds:
            self._cluster.watch(name)

    async def need(self, kind: str) -> None:
        # What is open in one cluster is open in all, so that they can be compared.
        for cluster in self._running.peers:
            if kind in cluster.kube.served and cluster.shows(kind):
                cluster.kube.watch(kind)
        if (
            kind in self._cluster.served
            and (watch := self._cluster.watches.get(kind))
            and not self._cluster.error
        ):
            await self._until(lambda: bool(watch.kind) or self.lacks(kind), _NEED_SECONDS)

    def open(self, kind: str) -> None:
        if not self.shows(kind) and kind != kind_patterns.SECRETS:
            raise Refusal(404, "No such kind", "Events are shown with their objects, and under Activity.")
        if self.shows(kind) and kind not in self._cluster.watches:
            if not self._cluster.served:
                raise Refusal(
                    503, "Waiting for the cluster", self._cluster.error or "It has not answered yet."
                )
            if kind not in self._cluster.served:
                meant = kind_patterns.suggestion(kind[:320], self._cluster.served.values())
                advice = f"Did you mean {meant}?" if meant else "`kubectl api-resources` lists its kinds."
                raise Refusal(404, "No such kind", f"The cluster offers no watch of {kind[:320]}. {advice}")
            self._cluster.watch(kind)

    async def to_follow(self, watches: list[KindCache]) -> list[KindCache]:
        if not self._identified:
            await self.identify()
            # Storing the first lists would slow their loading, which a person waits for.
            self._start_indexes(lambda: self._until(self._cluster.has_loaded, _LOAD_SECONDS))
        own, due = self.own, time.monotonic() >= self._review_at
        kinds = [
            EVENTS,
            *(self._cluster.served[watch.name] for watch in watches if watch.name in self._cluster.served),
        ]
        if due:
            await own.find_namespaces()
        reviewed = await own.review(kind for kind in kinds if due or kind.name not in own.scopes)
        moved = {name for name, scopes in reviewed.items() if scopes != own.scopes.get(name)}
        own.scopes |= reviewed
        for watch in watches:
            if moved & {watch.name, EVENTS.name}:
                await self._cluster.tasks.stop(f"watch {watch.name}")
                watch.objects.scopes, watch.objects.reads_ahead = own.scopes.get(watch.name), True
                watch.set_kind(None)
        self._cluster.event_watch.scopes = own.scopes[EVENTS.name]
        if due:
            await own.read_rules()
            rarer = max(1, len(own.namespaces) / _NAMESPACES_PER_REVIEW)
            self._review_at = time.monotonic() + REVIEW_SECONDS * rarer
            self._cluster.changed.send()
        return [watch for watch in watches if own.scopes.get(watch.name)]

    async def review_once(self, names: Collection[str], namespace: str) -> None:
        """Finds out where these kinds may be read, for a cluster that is never started."""
        cluster, own = self._cluster, self.own
        cluster.served, cluster.discovered = await Discovery(cluster.client).kinds(), True
        kinds = [kind for name, kind in cluster.served.items() if name in names and self.shows(name)]
        await own.find_namespaces()
        own.namespaces = tuple({*own.namespaces, namespace} - {""})
        own.scopes = await own.review([EVENTS, *kinds])
        for kind in kinds:
            cluster.watch(kind.name).set_kind(kind)

    async def identify(self) -> None:
        """Tunnels and local clusters reuse an address, so the name in history includes the cluster's CA."""
        await self.own.identify()
        authority = (await self._cluster.target.load(anonymous=True)).route.tls.authority
        user, server = self.own.user, self._cluster.target.server
        digest = hashlib.sha256(repr((user, server, authority)).encode()).hexdigest()[:12]
        self._running.name = f"{user[:200]} at {server[:200]} ({digest})"
        self._identified = True

    async def _until(self, condition: Callable[[], bool], at_most: float) -> None:
        changed = asyncio.Event()
        self._cluster.changed.connect(changed.set)
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(at_most):
                    while not condition():
                        await changed.wait()
                        changed.clear()
        finally:
            self._cluster.changed.disconnect(changed.set)

"""A cluster with all that serving people needs."""

from collections.abc import Awaitable, Callable

from dashboard.access.authn.tokens import Tokens
from dashboard.access.authz.authorizer import Authorizer
from dashboard.access.models import User
from dashboard.cluster import kind_patterns
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.credentials import Target
from dashboard.cluster.kinds import Kind
from dashboard.config import Config
from dashboard.history.record.recorder import Recorder
from dashboard.indexes.judgements import JudgementIndex
from dashboard.indexes.lists import ListIndexes
from dashboard.indexes.verdicts import VerdictFollower
from dashboard.resources.objects import Key, Resource
from dashboard.runtime.cluster import Role, RunningCluster
from dashboard.services.clusters.personal import PersonalPolicy
from dashboard.services.errors import Refusal


class ServedCluster(RunningCluster):
    """Whatever belongs to one cluster is reached from here. Nothing in it checks a person's rights."""

    def __init__(self, target: Target, config: Config, role: Role) -> None:
        super().__init__(target, config, role)
        self.authorizer = Authorizer(self)
        self.recorder = Recorder(self)
        self.lists = ListIndexes(self.kube)
        self.judgements = JudgementIndex(self)
        self._verdicts = VerdictFollower(self.kube, self.judgements, self.recorder)
        if config.personal:
            self.policy = PersonalPolicy(self, self.authorizer, self._start_indexes)

    def start(self) -> None:
        if not self.config.personal:  # its policy starts the indexes, once it knows the person
            self.authorizer.namespaces.start()
            self._start_indexes()
        super().start()

    def _start_indexes(self, before_recording: Callable[[], Awaitable[None]] | None = None) -> None:
        async def record() -> None:
            if before_recording:
                await before_recording()
            await self.recorder.run()

        self.kube.tasks.start("history", record)
        self.kube.tasks.start("sorting", self.lists.run)
        self.judgements.start()
        self.kube.tasks.start("verdicts", self._verdicts.run)

    def tokens_for(self, user: User | None) -> Tokens | None:
        """The token reviewer of the cluster that the person signed in to. No other may get their token."""
        return next(
            (each.authorizer.tokens for each in self.peers if user and each.name == user.issuer), None
        )

    def shown_watch(self, kind: str) -> KindCache:
        """The watch behind a kind's pages, whether or not the cluster serves the kind."""
        self.policy.open(kind)
        if self.shows(kind) and kind in self.kube.watches:
            return self.kube.watches[kind]
        if kind == kind_patterns.SECRETS:
            raise Refusal(404, "No such kind", "Secrets are not watched: DASHBOARD_SECRETS is off.")
        meant = kind_patterns.suggestion(kind[:320], (watch.presumed_kind for watch in self.shown()))
        advice = f"Did you mean {meant}?" if meant else "DASHBOARD_KINDS chooses the kinds."
        raise Refusal(404, "No such kind", f"This dashboard does not watch {kind[:320]}. {advice}")

    def served_watch(self, kind: str) -> KindCache:
        """Like `shown_watch`, for a kind that must be there."""
        if self.config.personal and self.policy.lacks(kind):
            raise Refusal(403, "Not allowed", f"You lack the verb “list” on {kind}.")
        watch = self.shown_watch(kind)
        if watch.kind is None and self.kube.error:
            raise Refusal(503, "The cluster cannot be reached", self.kube.error)
        if watch.kind is None:
            raise Refusal(
                404, "The CRD is not installed", f"The cluster does not serve {kind}. Install its CRD."
            )
        return watch

    async def read(self, kind: Kind, key: Key) -> Resource | None:
        """The object as the API server has it now."""
        if kind.namespaced != bool(key.namespace) or not self.covers(key.namespace):
            return None
        found = await self.kube.client.find(kind.path(*key))
        return Resource(found) if found else None

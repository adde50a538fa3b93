"""The stores of a serving process, as a source for the judge."""

from dashboard import extensions
from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.cache.reflector import Phase, Reflector
from dashboard.indexes.configmaps import ConfigMapVersions
from dashboard.judge.configdata import DataVersion, has_keys
from dashboard.judge.findings.kinds import KindFacts
from dashboard.judge.findings.lag import lease_sentence
from dashboard.judge.source import Question, Source
from dashboard.resources.events import Event
from dashboard.resources.objects import Resource
from dashboard.resources.refs import SECRET, GroupKind, Ref
from dashboard.runtime.cluster import RunningCluster

_EVENTS_JUDGED = 30


class StoreSource(Source):
    def __init__(self, cluster: RunningCluster) -> None:
        self.caches: dict[GroupKind, KindCache] = {}
        self.facts: dict[KindCache, KindFacts] = {}
        self.config_maps = ConfigMapVersions(self.read)
        self._cluster = cluster

    def take_kind(self, cache: KindCache) -> None:
        """Follows a kind that discovery has found, changed or lost."""
        self.caches = {kind: each for kind, each in self.caches.items() if each is not cache}
        self.facts[cache] = extensions.facts_of(cache.kind) if cache.kind else KindFacts()
        if cache.kind:
            self.caches[cache.kind.type] = cache

    def entry(self, ref: Ref) -> Entry | None:
        return cache.store.get(ref.key) if (cache := self.caches.get(ref.type)) else None

    def knows(self, kind: GroupKind, namespace: str) -> bool:
        reflector = self._reflector(kind, namespace)
        return (
            reflector is not None and reflector.state.listed and reflector.state.phase is not Phase.FORBIDDEN
        )

    def read(self, ref: Ref) -> Resource | None:
        return entry.load() if (entry := self.entry(ref)) else None

    def events(self, resource: Resource) -> list[Event] | None:
        cache = self._cache_of(resource)
        listed = cache.events.has_listed(resource.namespace or "default")
        return cache.events_of(resource.uid, _EVENTS_JUDGED) or ([] if listed else None)

    def versions(self, ref: Ref) -> list[DataVersion] | None:
        if not self.knows(ref.type, ref.namespace):
            return None
        if not self.entry(ref):
            return []
        is_blind = ref.type == SECRET and not has_keys(self.read(ref) or Resource({}))
        return None if is_blind else self.config_maps.of(ref)

    def describe(self, resource: Resource) -> KindFacts | None:
        return self.facts[self._cache_of(resource)]

    def lease(self, resource: Resource) -> str | None:
        extension = extensions.of_kind(self._cache_of(resource).name)
        election = self._cluster.kube.elections.get(extension.controller.name) if extension else None
        if election is None or not (election.known or election.error):
            return None
        return lease_sentence(f"{election.namespace}/{election.name}", election.holder, election.error)

    def is_current(self, ref: Ref) -> bool:
        reflector = self._reflector(ref.type, ref.namespace)
        is_cut_off = reflector is not None and reflector.state.phase in (Phase.STALE, Phase.FORBIDDEN)
        return not is_cut_off and self._cluster.kube.is_current()

    def look_for(self, question: Question) -> None:
        """Does nothing, because the stores already hold all that is watched."""

    def _cache_of(self, resource: Resource) -> KindCache:
        return self.caches[GroupKind(resource.group, resource.kind)]

    def _reflector(self, kind: GroupKind, namespace: str) -> Reflector | None:
        return cache.objects.reflector_for(namespace) if (cache := self.caches.get(kind)) else None

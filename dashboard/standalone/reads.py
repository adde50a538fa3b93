"""The API server as a source, which reads what a judgement asks for and no more.

Objects are judged, their open questions are fetched, and so on until none is left.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Mapping
from datetime import timedelta
from functools import partial

from dashboard.cluster import batches, kind_patterns
from dashboard.cluster.discovery import Discovery
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.cluster.reading import Query, Reader
from dashboard.judge import effects, references
from dashboard.judge.configdata import MAX_VERSIONS, DataVersion
from dashboard.judge.effects import Effects
from dashboard.judge.engine import Engine
from dashboard.judge.findings.kinds import KindFacts
from dashboard.judge.memory import MemorySource
from dashboard.judge.source import Link, Question, Source
from dashboard.resources import refs, selectors
from dashboard.resources.events import Event
from dashboard.resources.objects import Resource, mapping
from dashboard.resources.refs import EVENT, POD, GroupKind, Ref
from dashboard.standalone import recalling
from dashboard.standalone.changes import Replaced, written
from dashboard.standalone.setup import Setup

_WORKLOADS = (
    refs.DEPLOYMENT,
    refs.STATEFUL_SET,
    refs.DAEMON_SET,
    refs.REPLICATION_CONTROLLER,
    refs.CRON_JOB,
)
_OWNS = {
    refs.DEPLOYMENT: refs.REPLICA_SET,
    refs.CRON_JOB: refs.JOB,
    **dict.fromkeys(
        (refs.REPLICA_SET, refs.REPLICATION_CONTROLLER, refs.STATEFUL_SET, refs.DAEMON_SET, refs.JOB),
        POD,
    ),
}
_OWNABLE = (*refs.TEMPLATES, refs.SERVICE, refs.INGRESS, refs.CLAIM, refs.CONFIG_MAP)
# With more custom kinds than this, a custom resource's children are looked for only among its project's.
_FEW_KINDS = 60
# For more objects than this, the Events of their kind are listed at once.
_FEW_OBJECTS = 5
_ALL = Query()
_USED_BY = {
    **dict.fromkeys(
        (refs.CONFIG_MAP, refs.SECRET, refs.SERVICE_ACCOUNT, refs.CLAIM),
        (POD, refs.CRON_JOB, *_WORKLOADS[:3]),
    ),
    **dict.fromkeys(refs.LONG_RUNNING, (refs.AUTOSCALER,)),
    refs.SERVICE: (refs.INGRESS, *refs.GATEWAY_ROUTES, refs.OPENSHIFT_ROUTE),
}
_OWNER_DEPTH = 4
_LATELY = timedelta(minutes=20)


class ApiSource(Source):
    """It holds one moment of the cluster, and the engine that judges it."""

    def __init__(self, reader: Reader, discovery: Discovery, served: Iterable[Kind], setup: Setup) -> None:
        self.served = {
            kind.type: kind for kind in served if setup.secrets or kind.name != kind_patterns.SECRETS
        }
        self.kinds: dict[tuple[str, str], KindFacts] = {}
        self.refused: dict[tuple[GroupKind, str], ApiError] = {}
        """What could not be read, by kind and namespace."""
        self.unlisted: dict[tuple[GroupKind, str], ApiError] = {}
        """What `listed` could not get."""
        self.lease_sentence: str | None = None
        self.engine = Engine(self, reader.client.connection.now, setup.judging)
        self.pasts: Mapping[Ref, recalling.Past] = {}
        self.replaced: Replaced = {}
        self._held = MemorySource(whole=True, kinds={})
        self.resources = self._held.resources
        self._reader = reader
        self._discovery = discovery
        self._setup = setup
        self._open: dict[Hashable, Callable[[], Awaitable[None]]] = {}
        self._answered: set[Hashable] = set()
        self._lists: dict[Hashable, asyncio.Task[list[Resource]]] = {}
        self._whole: dict[tuple[GroupKind, str], list[Resource]] = {}
        self._asking_events: Counter[tuple[str, str]] = Counter()

    async def gather(
        self, resources: Iterable[Resource], changed: Mapping[Ref, Effects] | None = None
    ) -> None:
        """Judges them with all that their judgements depend on, and whatever the changes may have broken."""
        await self._admit(list(resources))
        await batches.each(lambda each: self._exposed(*each), (changed or {}).items())
        self.engine.settle(afresh=True)
        while await self.answer():
            self.engine.settle(afresh=True)

    async def answer(self) -> bool:
        """Fetches the answers to the open questions. False if there were none."""
        questions, self._open = self._open, {}
        self._answered |= questions.keys()
        await batches.each(lambda fetch: fetch(), questions.values())
        return bool(questions)

    def listed(self, kind: GroupKind, namespace: str) -> list[Resource] | None:
        """All objects of a kind there. None until that question has its answer, or if it was refused."""
        self.ask((kind, namespace), self._hold, kind, namespace)
        return self._whole.get((kind, namespace))

    async def _hold(self, kind: GroupKind, namespace: str) -> None:
        try:
            found = await self._reader.list(self.served[kind], namespace, _ALL) if kind in self.served else []
        except ApiError as error:
            # Single objects may still be read.
            self.unlisted[kind, namespace] = error
        else:
            self._whole[kind, namespace] = found
            for each in found:
                self._held.put(each)

    def knows(self, kind: GroupKind, namespace: str) -> bool:
        # Until every question has its answer, nothing must pass for absent.
        return not self._open and kind in self.served and (kind, namespace) not in self.refused

    def read(self, ref: Ref) -> Resource | None:
        if ref not in self.resources and (ref.type, ref.namespace) not in self._whole:
            self.ask(ref, self._get, ref)
        return self.resources.get(ref)

    def events(self, resource: Resource) -> list[Event] | None:
        namespace = resource.namespace or "default"
        if self.ask((EVENT, resource.uid), self._events_of, resource):
            self._asking_events[resource.kind, namespace] += 1
        return self._held.events(resource) or (None if (EVENT, namespace) in self.refused else [])

    def versions(self, ref: Ref) -> list[DataVersion] | None:
        found = self._held.versions(ref) if self.read(ref) or self.knows(ref.type, ref.namespace) else None
        if not found:
            return found
        states, now = self._states(ref), self.engine.clock()
        recalled = recalling.versions(states, self._pods(), now)
        return past.over(states, recalled, now) if (past := self.pasts.get(ref)) else recalled

    def _states(self, ref: Ref) -> list[Resource]:
        """Oldest first, as far back as the API server still tells."""
        states, now = [self.resources[ref]], self.engine.clock()
        while len(states) < MAX_VERSIONS:
            step = states[0].uid, states[0].version
            # A state without a recent time may be a removal that the next one has put back.
            if step not in self.replaced and any(
                (written(each) or now) > now - _LATELY for each in states[:2]
            ):
                self.ask(step, self._recall, states[0])
            if (earlier := self.replaced.get(step)) is None:
                break
            states.insert(0, earlier)
        return states

    async def _recall(self, state: Resource) -> None:
        found = await recalling.state_before(
            self._reader, self.served[Ref.of(state).type], state, self._pods()
        )
        self.replaced[state.uid, state.version] = found

    def _pods(self) -> Iterator[Resource]:
        return (each for each in self.resources.values() if each.kind == POD.kind)

    async def events_by_name(self, ref: Ref) -> list[Event]:
        query = Query(fields=(("involvedObject.kind", ref.kind), ("involvedObject.name", ref.name)))
        return list(map(Event.parse, await self._list(EVENT, ref.namespace, query)))

    def describe(self, resource: Resource) -> KindFacts | None:
        return self.kinds.get((resource.api_version, resource.kind))

    def lease(self, resource: Resource) -> str | None:
        return self.lease_sentence

    def is_current(self, ref: Ref) -> bool:
        return True

    def look_for(self, question: Question) -> None:
        fetch = {
            Link.ITSELF: self._take,
            Link.OWNED: self._owned,
            Link.SELECTED: self._selected,
            Link.DEPENDENTS: self._dependents,
            Link.NEIGHBOURS: self._neighbours,
            Link.SIBLINGS: self._siblings,
            Link.LABELLED: self._labelled,
        }[question.link]
        if question.link is not Link.ITSELF or question.ref not in self.engine.graph.nodes:
            self.ask(question, fetch, question.ref)

    def ask(self, question: Hashable, fetch: Callable[..., Awaitable[None]], *args: object) -> bool:
        """Opens a question, unless it has been asked before."""
        if is_new := question not in self._answered and question not in self._open:
            self._open[question] = partial(fetch, *args)
        return is_new

    async def _get(self, ref: Ref) -> None:
        if ref in self.resources or (kind := self.served.get(ref.type)) is None:
            return
        try:
            if found := await self._reader.find(kind, ref.key):
                self._held.put(found)
        except ApiError as error:
            self.refused[ref.type, ref.namespace] = error

    async def _take(self, ref: Ref) -> None:
        await self._get(ref)
        await self._admit([self.resources[ref]] if ref in self.resources else [])

    async def _admit(self, resources: list[Resource]) -> None:
        for api_version, name in {(each.api_version, each.kind) for each in resources} - self.kinds.keys():
            kind = self.served[GroupKind(api_version.rpartition("/")[0], name)]
            # Built-in kinds have rules of their own, and schemas of megabytes.
            built_in = kind_patterns.is_built_in(kind.group)
            facts = (
                KindFacts(kind.name)
                if built_in
                else self._setup.facts_of((await self._discovery.with_schemas([kind]))[0])
            )
            self.kinds[api_version, name] = facts
        for each in resources:
            if Ref.of(each) not in self.engine.graph.nodes:
                self._held.put(each)
                self.engine.put(each)

    async def _owned(self, ref: Ref) -> None:
        owner = self.resources[ref]

        def own(resources: list[Resource]) -> list[Resource]:
            return [each for each in resources if any(link.get("uid") == owner.uid for link in each.owners)]

        if kind := _OWNS.get(ref.type):
            given = mapping(owner.spec.get("selector"))
            fields = {"matchLabels": given} if ref.type == refs.REPLICATION_CONTROLLER else given
            await self._admit(
                own(await self._list(kind, ref.namespace, Query(selectors.from_fields(fields))))
            )
        elif not kind_patterns.is_built_in(ref.group):
            lists = await batches.each(
                lambda kind: self._list(kind, ref.namespace, Query(metadata_only=True)), self._ownable(ref)
            )
            await batches.each(self._take, [Ref.of(each) for found in lists for each in own(found)])

    def _ownable(self, owner: Ref) -> list[GroupKind]:
        if bundled := self._setup.bundled.get(self.served[owner.type].name):
            owns = [kind for kind, described in self.served.items() if described.name in bundled.owns]
            if owns:
                return owns
        custom = [
            kind
            for kind, each in self.served.items()
            if not kind_patterns.is_built_in(kind.group) and (each.namespaced or not owner.namespace)
        ]
        project = owner.group.split(".")[-2:]
        return [
            *_OWNABLE,
            *(kind for kind in custom if len(custom) <= _FEW_KINDS or kind.group.split(".")[-2:] == project),
        ]

    async def _selected(self, service: Ref) -> None:
        if (selector := references.selector(self.resources[service])) is None:
            return
        found = await self._list(POD, service.namespace, Query(selector))
        if all(each.deleting or each.status.get("phase") in ("Failed", "Succeeded") for each in found):
            found = found + [
                each
                for each in await self._workloads(service.namespace)
                if selector.matches(refs.pod_labels(each))
            ]
        await self._admit(found)

    async def _dependents(self, ref: Ref) -> None:
        pods = await self._list(POD, ref.namespace)
        await self._admit([pod for pod in pods if any(use.target == ref for use in references.uses(pod))])

    async def _exposed(self, ref: Ref, done: Effects) -> None:
        """What refers to a changed object, if the change took anything away or may have."""
        took_away = any(each.startswith("-") for each in done)
        if ref.type in refs.TEMPLATES and took_away:
            await self._admit(await self._list(refs.SERVICE, ref.namespace))
        if not took_away and not (
            effects.DATA in done or (effects.UNKNOWN in done and ref.type == refs.SERVICE)
        ):
            return
        for kind in _USED_BY.get(ref.type, ()):
            found = await self._list(kind, ref.namespace)
            users = [each for each in found if any(use.target == ref for use in references.uses(each))]
            await self._admit(users)
            await self.take_owners(users)

    async def take_owners(self, resources: list[Resource]) -> None:
        for _ in range(_OWNER_DEPTH):
            owners = set(filter(None, map(refs.controller, resources)))
            await batches.each(self._take, owners)
            resources = [self.resources[each] for each in owners if each in self.resources]

    async def _neighbours(self, ref: Ref) -> None:
        lately = self.engine.clock() - _LATELY
        found = [*await self._workloads(ref.namespace), *await self._list(refs.JOB, ref.namespace)]
        await self._admit([each for each in found if not each.owners and (written(each) or lately) > lately])

    async def _siblings(self, ref: Ref) -> None:
        if any(each.status for each in await self._list(ref.type, ref.namespace)):
            self.engine.graph.reporting.add(ref.type)

    async def _labelled(self, ref: Ref) -> None:
        found = await self._workloads(ref.namespace) + await self._list(POD, ref.namespace)
        self.engine.graph.unjudged[ref.namespace] = {Ref.of(each): refs.pod_labels(each) for each in found}

    async def _workloads(self, namespace: str) -> list[Resource]:
        return [
            each
            for found in await batches.each(lambda kind: self._list(kind, namespace), _WORKLOADS)
            for each in found
        ]

    async def _events_of(self, resource: Resource) -> None:
        namespace, fields = resource.namespace or "default", [("involvedObject.kind", resource.kind)]
        if self._asking_events[resource.kind, namespace] <= _FEW_OBJECTS:
            # By name, because the kubelet puts a Node's name where its uid belongs.
            fields.append(("involvedObject.name", resource.name))
        query = Query(fields=tuple(fields))
        is_new = (EVENT, namespace, query) not in self._lists
        events = await self._list(EVENT, namespace, query)
        for event in events if is_new else ():
            self._held.put(event)

    async def _list(self, kind: GroupKind, namespace: str, query: Query = _ALL) -> list[Resource]:
        if (key := (kind, namespace, query)) not in self._lists:
            self._lists[key] = asyncio.create_task(self._fetch(*key))
        return await self._lists[key]

    async def _fetch(self, kind: GroupKind, namespace: str, query: Query) -> list[Resource]:
        try:
            return await self._reader.list(self.served[kind], namespace, query) if kind in self.served else []
        except ApiError as error:
            self.refused[kind, namespace] = error
            return []

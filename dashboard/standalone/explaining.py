"""The judgement of objects in a file or a cluster, without a serving process."""

import asyncio
import difflib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from dashboard.cluster import kind_patterns
from dashboard.cluster.client import Client
from dashboard.cluster.connection import Connection
from dashboard.cluster.credentials import Target
from dashboard.cluster.discovery import Discovery
from dashboard.cluster.election import Election
from dashboard.cluster.kinds import Kind
from dashboard.cluster.reading import Reader
from dashboard.judge.engine import Engine
from dashboard.judge.findings.kinds import of_kind
from dashboard.judge.findings.lag import lease_sentence
from dashboard.judge.memory import MemorySource
from dashboard.judge.model import Diagnosis, Judgement, Severity
from dashboard.resources import manifests
from dashboard.resources.health import Health
from dashboard.resources.objects import Resource
from dashboard.resources.privacy import sensitive
from dashboard.resources.privacy.secrets import outline
from dashboard.resources.refs import EVENT, SECRET, GroupKind, Ref
from dashboard.resources.wording import enumeration
from dashboard.standalone.reads import ApiSource
from dashboard.standalone.setup import Setup, kinds_of_crd

NOT_READ = "not-read"


class NotFound(Exception):
    """The cluster has no such kind or object."""


def concealed(held: Mapping[Ref, Resource], found: Judgement) -> Judgement:
    """For printing, where a message from a container or a controller must not repeat a credential."""
    quoted = filter(None, map(held.get, (found.ref, *(found.cause.path if found.cause else ()))))
    conceal = sensitive.concealer(each.raw for each in quoted)
    health = conceal(Health(found.health.state, found.reason, found.health.basis))
    findings = tuple(map(conceal, found.findings))
    return replace(found, health=health, warning="", cause=conceal(found.cause), findings=findings)


def of_manifests(resources: list[Resource], setup: Setup = Setup()) -> list[Judgement]:  # noqa: B008
    """They are judged together. A CRD describes its kind, and is where its kind's findings are told."""
    bundled = (
        Resource(each.value)
        for kind in setup.bundled.values()
        for each in manifests.read(kind.crd.read_bytes())
    )
    kinds = (kind for each in (*bundled, *resources) for kind in kinds_of_crd(each))
    source = MemorySource(False, {(kind.api_version, kind.kind): setup.facts_of(kind) for kind in kinds})
    engine = Engine(source, partial(datetime.now, UTC), setup.judging)
    resources = [Resource(outline(each.raw)) if Ref.of(each).type == SECRET else each for each in resources]
    for each in filter(lambda each: each.name, resources):
        source.put(each)
        if Ref.of(each).type != EVENT:
            engine.put(each)
    engine.settle(afresh=True)

    def about_kind(crd: Resource) -> Iterable[Diagnosis]:
        return dict.fromkeys(each for kind in kinds_of_crd(crd) for each in of_kind(setup.facts_of(kind)))

    return [concealed(source.resources, engine.explain(each, about_kind(each))) for each in resources]


async def of_cluster(target: Target, kind_name: str, name: str, namespace: str, setup: Setup) -> Judgement:
    """Raises NotFound or ApiError."""
    client = Client(Connection(target))
    try:
        discovery = Discovery(client)
        served = await discovery.kinds()
        (kind,) = await discovery.with_schemas([resolve_kind(kind_name, served)])
        if kind.name == kind_patterns.SECRETS and not setup.secrets:
            raise NotFound("Secrets are not read while DASHBOARD_SECRETS is off.")
        namespace = (namespace or target.namespace) if kind.namespaced else ""
        if (found := await client.find(kind.path(namespace, name))) is None:
            where = f" in the namespace {namespace}. Choose another with -n" if namespace else ""
            raise NotFound(f"There is no {kind.kind} {name}{where}.")
        resource, source = Resource(found), ApiSource(Reader(client), discovery, served.values(), setup)
        facts = source.kinds[kind.api_version, kind.kind] = setup.facts_of(kind)
        source.lease_sentence = await lease(client, kind, setup)
        await source.gather([resource])
        return concealed(
            source.resources, source.engine.explain(resource, [*not_read(source), *of_kind(facts)])
        )
    finally:
        await client.connection.close()


def not_read(source: ApiSource, unseen: Collection[GroupKind] = ()) -> list[Diagnosis]:
    """`unseen` tells one object's share of what was refused for several."""
    its = {place: error for place, error in source.refused.items() if place[0] in unseen}
    if not (refused := its or source.refused):
        return []
    kinds = enumeration(sorted({source.served[kind].name for kind, _ in refused}))
    why = next(iter(refused.values())).message
    step = "If the answer above does not explain it, ask for the right to get and list them."
    return [
        Diagnosis.finding(
            NOT_READ,
            Severity.NOTE,
            "Some objects could not be read",
            f"A cause may lie in {kinds}.",
            why,
            step,
        )
    ]


def resolve_kind(wanted: str, served: dict[str, Kind]) -> Kind:
    """Takes the names that kubectl takes. As there, the first group in discovery wins."""
    names: dict[str, Kind] = {}
    for kind in served.values():
        for word in (kind.plural, kind.kind.lower(), *kind.short_names):
            for name in (word, f"{word}.{kind.group}", f"{word}.{kind.version}.{kind.group}"):
                names.setdefault(name.rstrip("."), kind)
    if (found := names.get(wanted.lower())) is None:
        close = difflib.get_close_matches(wanted.lower(), names, n=1, cutoff=0.7)
        hint = f"Did you mean {names[close[0]].name}?" if close else "kubectl api-resources lists the kinds."
        raise NotFound(f"The cluster serves no kind {wanted}. {hint}")
    return found


async def lease(client: Client, kind: Kind, setup: Setup) -> str | None:
    if (bundled := setup.bundled.get(kind.name)) is None:
        return None
    namespace = setup.lease_namespace or client.connection.target.namespace
    election = Election(client, namespace, bundled.lease)
    looking = asyncio.create_task(election.observe())
    election.changed.connect(looking.cancel)
    await asyncio.wait([looking])
    return lease_sentence(f"{namespace}/{election.name}", election.holder, election.error)

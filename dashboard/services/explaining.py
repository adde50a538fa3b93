"""The judgement of objects in a file or a cluster, without a serving process."""

import asyncio
import difflib
from collections.abc import Collection
from dataclasses import dataclass

from dashboard import config, extensions
from dashboard.cluster import kind_patterns
from dashboard.cluster.client import Client
from dashboard.cluster.connection import Connection
from dashboard.cluster.credentials import Target
from dashboard.cluster.discovery import Discovery
from dashboard.cluster.election import Election
from dashboard.cluster.kinds import Kind
from dashboard.cluster.reading import Reader
from dashboard.resources import findings, sensitive
from dashboard.resources.causes.model import Cause, Verdict
from dashboard.resources.findings import Finding, Severity
from dashboard.resources.findings.finding import enumeration
from dashboard.resources.health import Health
from dashboard.resources.judging import (
    judge,
    own_findings,
    warnings_first,
)
from dashboard.resources.links import GroupKind
from dashboard.resources.objects import Resource
from dashboard.services.documents import Documents, bundled_kinds, facts_of, kinds_of_crd
from dashboard.services.gathering import Gatherer


class NotFound(Exception):
    """The cluster has no such kind or object."""


@dataclass(frozen=True)
class Explanation:
    resource: Resource
    health: Health
    verdict: Verdict
    cause: Cause | None
    findings: list[Finding]

    @classmethod
    def of(cls, resource: Resource, around: Documents, more: list[Finding]) -> "Explanation":
        judgement = judge(resource, around)
        summary = judgement.summary
        found = own_findings(resource, summary.health.state, around) + [
            note.finding for note in summary.notes
        ]
        found += filter(None, [findings.managed_elsewhere(resource), *more])
        health = Health(summary.health.state, judgement.reason, summary.health.basis)
        # Commands print this, and a message from a container or a controller may repeat a credential.
        quoted = [
            resource,
            *filter(None, map(around.resources.get, summary.cause.path if summary.cause else ())),
        ]
        conceal = sensitive.concealer(each.raw for each in quoted)
        found = list(map(conceal, warnings_first(found)))
        return cls(resource, conceal(health), summary.verdict, conceal(summary.cause), found)


def of_manifests(resources: list[Resource]) -> list[Explanation]:
    """They are each other's surroundings. A CRD describes its kind, and is where its findings are told."""
    documents = Documents()
    given = {
        (kind.api_version, kind.kind): facts_of(kind) for each in resources for kind in kinds_of_crd(each)
    }
    documents.kinds = bundled_kinds() | given
    documents.add(each for each in resources if each.name)
    documents.settle()
    explanations = []
    for resource in resources:
        about_kind = [each for kind in kinds_of_crd(resource) for each in findings.of_kind(facts_of(kind))]
        explanations.append(Explanation.of(resource, documents, list(dict.fromkeys(about_kind))))
    return explanations


async def of_cluster(target: Target, kind_name: str, name: str, namespace: str) -> Explanation:
    """Raises NotFound or ApiError."""
    client = Client(Connection(target))
    try:
        discovery = Discovery(client)
        served = await discovery.kinds()
        (kind,) = await discovery.with_schemas([resolve_kind(kind_name, served)])
        namespace = (namespace or target.namespace) if kind.namespaced else ""
        if (found := await client.find(kind.path(namespace, name))) is None:
            where = f" in the namespace {namespace}. Choose another with -n" if namespace else ""
            raise NotFound(f"There is no {kind.kind} {name}{where}.")
        resource, facts, gatherer = (
            Resource(found),
            facts_of(kind),
            Gatherer(Reader(client), discovery, served.values()),
        )
        gatherer.kinds[kind.api_version, kind.kind] = facts
        gatherer.lease_sentence = await lease(
            client, kind, config.current().lease_namespace or target.namespace
        )
        gatherer.add([resource])
        await gatherer.gather()
        return Explanation.of(resource, gatherer, [*not_read(gatherer), *findings.of_kind(facts)])
    finally:
        await client.connection.close()


def not_read(gatherer: Gatherer, unseen: Collection[GroupKind] = ()) -> list[Finding]:
    """`unseen` tells one object's share of what was refused for several."""
    its = {place: error for place, error in gatherer.refused.items() if place[0] in unseen}
    if not (refused := its or gatherer.refused):
        return []
    kinds = enumeration(sorted({gatherer.served[kind].name for kind, _ in refused}))
    why = next(iter(refused.values())).message
    step = "If the answer above does not explain it, ask for the right to get and list them."
    return [
        Finding(
            "not-read",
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
    if found.name == kind_patterns.SECRETS:
        raise NotFound("Secrets are never read. They have no status to explain.")
    return found


async def lease(client: Client, kind: Kind, namespace: str) -> str:
    if (extension := extensions.of_kind(kind.name)) is None:
        return ""
    election = Election(client, namespace, extension.controller.name)
    looking = asyncio.create_task(election.observe())
    election.changed.connect(looking.cancel)
    await asyncio.wait([looking])
    return findings.lease_sentence(f"{namespace}/{election.name}", election.holder, election.error)

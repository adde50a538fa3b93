"""Which kinds the API server serves. Discovery and /openapi/v3 need no right to read CRDs."""

import dataclasses
import logging
from collections.abc import Iterator

from dashboard.cluster.client import Client
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.resources.objects import Json, dig, mapping, mappings, text

log = logging.getLogger(__name__)

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"


class Discovery:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._documents: dict[str, tuple[str, Json]] = {}

    async def kinds(self) -> dict[str, Kind]:
        """Every kind that can be watched, in its preferred version and without its schema."""
        found: dict[str, Kind] = {}
        for root in ("/api", "/apis"):
            document = await self._client.get(root, accept=_AGGREGATED)
            if document.get("kind") != "APIGroupDiscoveryList":
                raise ApiError(
                    406, "TooOld", "This cluster has no aggregated discovery: it needs Kubernetes 1.30."
                )
            for kind in _parse(document):
                found.setdefault(kind.name, kind)
        return found

    async def with_schemas(self, kinds: list[Kind]) -> list[Kind]:
        """Adds each kind's schema. One that cannot be had stays empty and harms no other."""
        index = mapping((await self._optional("/openapi/v3")).get("paths"))
        for root in {kind.root for kind in kinds}:
            # The address holds a hash of the document, so an unchanged one is not fetched again.
            address = text(dig(index, root[1:], "serverRelativeURL"))
            if address.startswith("/openapi/") and address != self._documents.get(root, ("", {}))[0]:
                definitions = mapping(dig(await self._optional(address), "components", "schemas"))
                if definitions:
                    self._documents[root] = address, definitions
        return [self._with_schema(kind) for kind in kinds]

    def _with_schema(self, kind: Kind) -> Kind:
        _, definitions = self._documents.get(kind.root, ("", {}))
        identity = {"group": kind.group, "version": kind.version, "kind": kind.kind}
        for schema in map(mapping, definitions.values()):
            if identity in mappings(schema.get("x-kubernetes-group-version-kind")):
                return dataclasses.replace(kind, schema=schema, definitions=definitions)
        return kind

    async def _optional(self, path: str) -> Json:
        try:
            return await self._client.get(path)
        except ApiError as error:
            log.debug("No schema at %s: %s", path, error)
            return {}


def _parse(document: Json) -> Iterator[Kind]:
    for group in mappings(document.get("items")):
        for version in mappings(group.get("versions")):
            for resource in mappings(version.get("resources")):
                if {"list", "watch"} <= set(resource.get("verbs") or ()):
                    yield Kind(
                        group=text(dig(group, "metadata", "name")),
                        version=text(version.get("version")),
                        plural=text(resource.get("resource")),
                        kind=text(dig(resource, "responseKind", "kind")),
                        namespaced=resource.get("scope") == "Namespaced",
                        has_status_subresource=any(
                            sub.get("subresource") == "status"
                            for sub in mappings(resource.get("subresources"))
                        ),
                        short_names=tuple(resource.get("shortNames") or ()),
                    )

"""Which kinds the API server serves. Discovery and /openapi/v3 need no right to read CRDs."""

import asyncio
import dataclasses
import logging
from collections.abc import Iterator

from dashboard.cluster.client import Client
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.resources.objects import Json, dig, mapping, mappings, text

log = logging.getLogger(__name__)

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"
# The index of schemas has no ETag. It is fetched in each round after a sign of change, since it lags behind
# discovery, and otherwise only in some.
_EAGER_ROUNDS = 3
_INDEX_EVERY = 6
_PARALLEL = 3


class Discovery:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._documents: dict[str, tuple[str, Json]] = {}
        self._etags: dict[str, str] = {}
        self._kinds: dict[str, list[tuple[Kind, bool]]] = {}
        self._index: Json = {}
        self._rounds = 0
        """The rounds of discovery since the last sign of change."""
        self.unwatchable: set[str] = set()
        """The kinds that are served without `list` or `watch`, as are those of metrics-server."""

    async def kinds(self) -> dict[str, Kind]:
        """Every kind that can be watched, in its preferred version and without its schema."""
        for root in ("/api", "/apis"):
            document, etag = await self._client.get_if_changed(root, self._etags.get(root, ""), _AGGREGATED)
            if document is None:
                continue
            if document.get("kind") != "APIGroupDiscoveryList":
                raise ApiError(
                    406, "TooOld", "This cluster has no aggregated discovery: it needs Kubernetes 1.30."
                )
            self._etags[root], self._kinds[root] = etag, list(_parse(document))
            self.expect_change()
        found: dict[str, Kind] = {}
        served = [each for kinds in self._kinds.values() for each in kinds]
        for kind, watchable in served:
            if watchable:
                found.setdefault(kind.name, kind)
        self.unwatchable = {kind.name for kind, watchable in served if not watchable} - found.keys()
        return found

    def expect_change(self) -> None:
        self._rounds = 0

    async def with_schemas(self, kinds: list[Kind]) -> list[Kind]:
        """Adds each kind's schema. One that cannot be had stays empty and harms no other."""
        self._rounds += 1
        if self._rounds <= _EAGER_ROUNDS or self._rounds % _INDEX_EVERY == 0 or not self._index:
            self._index = mapping((await self._optional("/openapi/v3")).get("paths")) or self._index
        roots = iter({kind.root for kind in kinds})
        await asyncio.gather(*(self._fetch_documents(roots) for _ in range(_PARALLEL)))
        return [self._with_schema(kind) for kind in kinds]

    async def _fetch_documents(self, roots: Iterator[str]) -> None:
        for root in roots:
            # The address holds a hash of the document, so an unchanged one is not fetched again.
            address = text(dig(self._index, root[1:], "serverRelativeURL"))
            if address.startswith("/openapi/") and address != self._documents.get(root, ("", {}))[0]:
                definitions = mapping(dig(await self._optional(address), "components", "schemas"))
                if definitions:
                    self._documents[root] = address, definitions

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


def _parse(document: Json) -> Iterator[tuple[Kind, bool]]:
    """Each kind, and whether it can be watched."""
    for group in mappings(document.get("items")):
        for version in mappings(group.get("versions")):
            for resource in mappings(version.get("resources")):
                kind = Kind(
                    group=text(dig(group, "metadata", "name")),
                    version=text(version.get("version")),
                    plural=text(resource.get("resource")),
                    kind=text(dig(resource, "responseKind", "kind")),
                    namespaced=resource.get("scope") == "Namespaced",
                    has_status_subresource=any(
                        sub.get("subresource") == "status" for sub in mappings(resource.get("subresources"))
                    ),
                    short_names=tuple(resource.get("shortNames") or ()),
                )
                yield kind, {"list", "watch"} <= set(resource.get("verbs") or ())

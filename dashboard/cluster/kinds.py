"""A kind of object, as discovery and its OpenAPI schema describe it."""

from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import quote

from dashboard.resources.objects import Json, dig, mapping
from dashboard.resources.refs import GroupKind
from dashboard.resources.schema import Schema


@dataclass(frozen=True)
class Kind:
    group: str
    version: str
    plural: str
    kind: str
    namespaced: bool = True
    has_status_subresource: bool = False
    short_names: tuple[str, ...] = ()
    schema: Json = field(default_factory=dict, hash=False, repr=False)
    definitions: Json = field(default_factory=dict, compare=False, repr=False)

    @property
    def name(self) -> str:
        """`plural.group`, as in settings and routes."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def type(self) -> GroupKind:
        return GroupKind(self.group, self.kind)

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @cached_property
    def title(self) -> str:
        """The plural in the kind's own spelling, such as HTTPRoutes."""
        shared = 0
        for ours, theirs in zip(self.kind.lower(), self.plural, strict=False):
            if ours != theirs:
                break
            shared += 1
        return self.kind[:shared] + self.plural[shared:]

    @property
    def root(self) -> str:
        return f"/apis/{self.api_version}" if self.group else f"/api/{self.version}"

    def path(self, namespace: str = "", name: str = "") -> str:
        scope = f"/namespaces/{_segment(namespace)}" if namespace and self.namespaced else ""
        return f"{self.root}{scope}/{self.plural}" + (f"/{_segment(name)}" if name else "")

    @property
    def has_status(self) -> bool:
        return "status" in mapping(self.schema.get("properties")) or self.has_status_subresource

    @property
    def never_reports(self) -> bool:
        """Whether the kind's schema is known and has no status."""
        return bool(self.schema) and not self.has_status

    @property
    def root_schema(self) -> Schema:
        return Schema(self.schema, self.definitions)

    @cached_property
    def status_schema(self) -> Json:
        return Schema(dig(self.schema, "properties", "status"), self.definitions).raw

    def keeps_status_field(self, name: str) -> bool:
        """Whether the server stores this field of status. It prunes what the schema does not name."""
        status = self.status_schema
        if not self.schema or (status or self.schema).get("x-kubernetes-preserve-unknown-fields"):
            return True
        return name in mapping(status.get("properties"))


def _segment(value: str) -> str:
    # A dot segment would name another resource, so it is sent as a name that cannot exist.
    return "%25" if value in (".", "..") else quote(value.replace("/", "%2F"), safe="")


CONFIG_MAPS = Kind("", "v1", "configmaps", "ConfigMap")
EVENTS = Kind("", "v1", "events", "Event")
NAMESPACES = Kind("", "v1", "namespaces", "Namespace", namespaced=False)
LEASES = Kind("coordination.k8s.io", "v1", "leases", "Lease")

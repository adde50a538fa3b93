"""A typed view of a Kubernetes object.

Objects come from other people's controllers and from files, so every accessor tolerates any shape
and answers with an empty value instead of raising.
"""

import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache, wraps
from sys import intern
from typing import Any, NamedTuple, TypeVar, cast

Json = dict[str, Any]
T = TypeVar("T")
H = TypeVar("H", bound=Hashable)

DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
"""The form of a namespace's name, and of a version's."""


class Key(NamedTuple):
    """Where an object lives. The namespace is empty for a cluster-scoped one."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def integer(value: object) -> int | None:
    """An integer, also when a controller wrote it as a string of digits."""
    if type(value) is int:
        return value
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 20:
        return int(value)
    return None


def dig(value: object, *path: str) -> Any:
    for step in path:
        if not isinstance(value, dict):
            return None
        value = value.get(step)
    return value


def parse_time(value: object) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text(value))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def format_time(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")


def shorten(value: str, limit: int) -> str:
    return value if len(value) <= limit else value[: limit - 1] + "…"


def shared(value: H) -> H:
    """Interns a value: returns an equal one that was seen lately, to save memory."""
    return cast(H, _same(value))


@lru_cache(maxsize=4096)
def _same(value: Hashable) -> Hashable:
    return value


def shared_labels(labels: Mapping[str, str]) -> Mapping[str, str]:
    """Interns labels, since the objects of one application mostly have the same."""
    return _shared(tuple(labels.items()))


@lru_cache(maxsize=1024)
def _shared(labels: tuple[tuple[str, str], ...]) -> Mapping[str, str]:
    return {intern(key): intern(value) for key, value in labels}


@dataclass(frozen=True, slots=True)
class Condition:
    type: str
    status: str
    reason: str
    message: str
    since: datetime | None
    observed_generation: int | None
    severity: str = ""

    @classmethod
    def parse(cls, raw: Json) -> "Condition":
        status = raw.get("status")
        return cls(
            text(raw.get("type")),
            str(status) if isinstance(status, bool) else text(status).capitalize(),
            text(raw.get("reason")),
            text(raw.get("message")),
            parse_time(raw["lastTransitionTime"]) if "lastTransitionTime" in raw else None,
            integer(raw.get("observedGeneration")),
            text(raw.get("severity")),
        )


def once(derive: Callable[["Resource"], T]) -> Callable[["Resource"], T]:
    """Keeps a function's answer with the object, since many rules ask the same. Callers share it."""

    @wraps(derive)
    def kept(resource: "Resource") -> T:
        if (answer := resource.derived.get(derive, kept)) is kept:
            answer = resource.derived[derive] = derive(resource)
        return cast("T", answer)

    return kept


class Resource:
    """One object as the API server sent it. `raw` is shared, so nobody changes it."""

    __slots__ = ("api_version", "derived", "group", "kind", "metadata", "raw", "spec", "status")

    def __init__(self, raw: Json) -> None:
        self.raw = raw
        self.derived: dict[object, object] = {}
        self.api_version = text(raw.get("apiVersion"))
        self.group = self.api_version.rpartition("/")[0]
        self.kind = text(raw.get("kind"))
        self.metadata = mapping(raw.get("metadata"))
        self.spec = mapping(raw.get("spec"))
        self.status = mapping(raw.get("status"))

    @property
    def name(self) -> str:
        return text(self.metadata.get("name"))

    @property
    def namespace(self) -> str:
        return text(self.metadata.get("namespace"))

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)

    @property
    def uid(self) -> str:
        return text(self.metadata.get("uid"))

    @property
    def version(self) -> int:
        """The resourceVersion, which orders the states of one object."""
        return integer(self.metadata.get("resourceVersion")) or 0

    @property
    def generation(self) -> int | None:
        return integer(self.metadata.get("generation"))

    @property
    def created(self) -> datetime | None:
        return parse_time(self.metadata.get("creationTimestamp"))

    @property
    def deleting(self) -> bool:
        return bool(self.metadata.get("deletionTimestamp"))

    @property
    def finalizers(self) -> list[str]:
        found = self.metadata.get("finalizers")
        return [item for item in found if isinstance(item, str)] if isinstance(found, list) else []

    @property
    def labels(self) -> dict[str, str]:
        return {key: text(value) for key, value in mapping(self.metadata.get("labels")).items()}

    @property
    def annotations(self) -> dict[str, str]:
        return {key: text(value) for key, value in mapping(self.metadata.get("annotations")).items()}

    @property
    @once
    def owners(self) -> list[Json]:
        return mappings(self.metadata.get("ownerReferences"))

    @property
    def managed_fields(self) -> list[Json]:
        return mappings(self.metadata.get("managedFields"))

    @property
    def observed_generation(self) -> int | None:
        return integer(self.status.get("observedGeneration"))

    @property
    @once
    def conditions(self) -> list[Condition]:
        return [Condition.parse(raw) for raw in mappings(self.status.get("conditions"))]

"""A view of an OpenAPI v3 schema. References are followed one step at a time, so they may be recursive."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from dashboard.resources.diff.fields import ABSENT
from dashboard.resources.objects import Json, integer, mapping, mappings, text


class Schema:
    def __init__(self, raw: object = None, definitions: Json | None = None) -> None:
        self.definitions = definitions or {}
        self.raw = self._flatten(mapping(raw), seen=frozenset())

    def _flatten(self, raw: Json, seen: frozenset[str]) -> Json:
        name = text(raw.get("$ref")).rpartition("/")[2]
        found: Json = {}
        if name and name not in seen:
            found = self._flatten(mapping(self.definitions.get(name)), seen | {name})
        # In a CRD, the parts of allOf only validate. A built-in kind wraps each reference in one.
        for part in mappings(raw.get("allOf")):
            if "$ref" in part:
                found |= self._flatten(part, seen)
        return found | raw

    @property
    def type(self) -> str:
        """A JSON type, "int-or-string", or "" if the schema allows anything."""
        choices = {
            text(part.get("type")) for key in ("oneOf", "anyOf") for part in mappings(self.raw.get(key))
        }
        if (
            self.raw.get("x-kubernetes-int-or-string")
            or self.raw.get("format") == "int-or-string"
            or choices in ({"integer", "string"}, {"number", "string"})
        ):
            return "int-or-string"
        return text(self.raw.get("type")) or ("object" if self.properties else "")

    @property
    def description(self) -> str:
        return text(self.raw.get("description")).strip()

    @property
    def default(self) -> Any:
        return self.raw.get("default", ABSENT)

    @property
    def enum(self) -> list[Any]:
        return self._list("enum")

    @property
    def required(self) -> list[Any]:
        return self._list("required")

    @property
    def properties(self) -> Json:
        return mapping(self.raw.get("properties"))

    @property
    def is_map(self) -> bool:
        """Whether people choose the keys, and the values have one schema."""
        return not self.properties and isinstance(self.raw.get("additionalProperties"), dict)

    @property
    def is_one_line(self) -> bool:
        """Whether a string is a name, a date or the like rather than free text."""
        limit = integer(self.raw.get("maxLength"))
        return "pattern" in self.raw or "format" in self.raw or (limit is not None and limit <= 253)

    @property
    def item_keys(self) -> list[str]:
        """The fields that tell the items of a list apart, if it declares any."""
        keys = self._list("x-kubernetes-list-map-keys") or [self.raw.get("x-kubernetes-patch-merge-key")]
        return [key for key in keys if isinstance(key, str)]

    def is_free(self, key: str) -> bool:
        """Whether the server stores anything under this key, unchecked."""
        unknown = key not in self.properties and not self.is_map
        return unknown and bool(self.raw.get("x-kubernetes-preserve-unknown-fields"))

    def at(self, path: Iterable[str | int]) -> "Schema":
        return reduce(Schema.child, path, self)

    def child(self, step: str | int) -> "Schema":
        if isinstance(step, int):
            return Schema(self.raw.get("items"), self.definitions)
        return Schema(self.properties.get(step, self.raw.get("additionalProperties")), self.definitions)

    def _list(self, key: str) -> list[Any]:
        found = self.raw.get(key)
        return found if isinstance(found, list) else []

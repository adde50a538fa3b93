"""A rule for one kind, in CEL, with the meaning and order of Flux's `healthCheckExprs`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from dashboard.judge import generations
from dashboard.judge.health.cel import CelError, Expression
from dashboard.judge.health.conditions import conditions_of, describe
from dashboard.resources.health import Health, State, because
from dashboard.resources.objects import Json, Resource, text

EXPRESSIONS = ("when", "held", "suspended", "inProgress", "failed", "current", "message")
_ORDER = (("inProgress", State.PROGRESSING), ("failed", State.FAILED), ("current", State.READY))
_MAX_FIELDS = 6


class Evaluable(Protocol):
    @property
    def paths(self) -> tuple[str, ...]: ...
    def evaluate(self, raw: Json, drop_nulls: bool = False) -> Any: ...


@dataclass(frozen=True, eq=False)
class KindRule:
    name: str
    sources: Mapping[str, str | Evaluable]
    """CEL, or what DASHBOARD_HEALTH was read into: a `state` and a `message`."""
    forgiving: bool = False
    """An absent spec or status is empty, a null is absent, and the conventions on generations apply."""
    _compiled: dict[str, Evaluable] = field(default_factory=dict, repr=False)

    def expression(self, key: str) -> Evaluable:
        """Raises CelError."""
        if key not in self._compiled:
            source, gives = self.sources[key], str if key == "message" else bool
            self._compiled[key] = Expression(source, gives) if isinstance(source, str) else source
        return self._compiled[key]

    def applies(self, resource: Resource) -> bool:
        try:
            return "when" not in self.sources or bool(self._evaluate("when", resource))
        except CelError:
            return True  # so that `rest` tells of the error

    def rest(self, resource: Resource, by_convention: Callable[[Resource], Health | None]) -> Health | None:
        """Whether it is suspended. A rule that does not say leaves that to the convention."""
        key = "when"
        try:
            self._evaluate(key, resource)
            if self._evaluate(key := "held", resource) and not generations.lag(resource, []):
                health = self._decide(key, State.SUSPENDED, resource)
                return replace(health, basis=health.basis._replace(held=True))
            if self._evaluate(key := "suspended", resource):
                return self._decide(key, State.SUSPENDED, resource)
        except CelError as error:
            return self._erred(key, error)
        return None if "suspended" in self.sources else by_convention(resource)

    def lag(self, resource: Resource) -> Health | None:
        """For Flux, any other generation than the object's means that it is in progress."""
        found = generations.lag(resource, []) or generations.from_elsewhere(resource, [])
        return replace(found, state=State.PROGRESSING) if found else None

    def read(self, resource: Resource) -> Health:
        if state := self._evaluate("state", resource):
            return because(state, self._message(resource, state), *self._fields("state")).by(self.name)
        for key, state in _ORDER:
            try:
                if self._evaluate(key, resource):
                    return self._decide(key, state, resource)
            except CelError as error:
                return self._erred(key, error)
        reason = self._message(resource, State.PROGRESSING) or "None of its rule's expressions is true yet."
        return because(State.PROGRESSING, reason, *self._fields("current")).by(f"{self.name}: none is true")

    def _evaluate(self, key: str, resource: Resource) -> Any:
        if key not in self.sources:
            return None
        raw = resource.raw
        if self.forgiving:
            raw = raw | {"metadata": resource.metadata, "spec": resource.spec, "status": resource.status}
        return self.expression(key).evaluate(raw, drop_nulls=self.forgiving)

    def _fields(self, key: str) -> tuple[str, ...]:
        return self.expression(key).paths[:_MAX_FIELDS] if key in self._compiled else ()

    def _decide(self, key: str, state: State, resource: Resource) -> Health:
        reason = self._message(resource, state) or f"Its rule's expression “{key}” is true."
        return because(state, reason, *self._fields(key)).by(f"{self.name}: “{key}” is true")

    def _message(self, resource: Resource, state: State) -> str:
        """A message that fails must not hide the state, which is known."""
        if "message" not in self.sources:
            ready = (each for each in conditions_of(resource.status) if each.type == "Ready")
            agrees = (each for each in ready if (each.status == "True") == (state is State.READY))
            return next(map(describe, agrees), "") or text(resource.status.get("message")).strip()
        try:
            return text(self._evaluate("message", resource)).strip()
        except CelError as error:
            return f"Its rule's expression “message” fails: {error}"

    def _erred(self, key: str, error: CelError) -> Health:
        reason = f"Its rule's expression “{key}” fails: {error}"
        health = because(State.UNKNOWN, reason, *self._fields(key)).by(self.name)
        return replace(health, basis=health.basis._replace(erred=True))

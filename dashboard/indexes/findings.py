"""The objects of one kind that have findings, so that counting and listing them costs no pass over all."""

from collections.abc import Iterator
from itertools import islice

from dashboard.access.authz.rights import Scope
from dashboard.judge.model import Diagnosis, Severity
from dashboard.resources.objects import Key

_ByName = dict[str, tuple[Diagnosis, ...]]


class FindingIndex:
    def __init__(self) -> None:
        self._by_severity: dict[Severity, dict[str, _ByName]] = {each: {} for each in Severity}
        """The objects by their gravest severity, then by namespace."""

    def of(self, key: Key) -> tuple[Diagnosis, ...]:
        for namespaces in self._by_severity.values():
            if found := namespaces.get(key.namespace, {}).get(key.name):
                return found
        return ()

    def set(self, key: Key, findings: tuple[Diagnosis, ...]) -> None:
        if before := self.of(key):
            namespaces = self._by_severity[before[0].severity]
            del namespaces[key.namespace][key.name]
            if not namespaces[key.namespace]:
                del namespaces[key.namespace]
        if findings:
            self._by_severity[findings[0].severity].setdefault(key.namespace, {})[key.name] = findings

    def count(self, scope: Scope) -> int:
        return sum(len(names) for severity in Severity for _, names in self._within(severity, scope))

    def with_findings(self, severity: Severity, scope: Scope, limit: int) -> list[Key]:
        """Some of the objects whose gravest finding has this severity."""
        keys = (Key(namespace, name) for namespace, names in self._within(severity, scope) for name in names)
        return sorted(islice(keys, limit))

    def _within(self, severity: Severity, scope: Scope) -> Iterator[tuple[str, _ByName]]:
        return (item for item in self._by_severity[severity].items() if scope is None or item[0] in scope)

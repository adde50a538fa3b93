"""What the ConfigMaps and Secrets that running containers have read held, and since when."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import islice

from django.db import DatabaseError

from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.store import Update
from dashboard.config.threads import in_thread
from dashboard.history import policy, queries
from dashboard.judge.configdata import MAX_VERSIONS, DataHistory, DataVersion
from dashboard.resources.objects import Resource
from dashboard.resources.refs import SECRET, Ref

log = logging.getLogger(__name__)

_RECALLED = 2000


class ConfigMapVersions:
    """A ConfigMap is followed from when it is first asked about. Values are compared as history has them."""

    def __init__(self, load: Callable[[Ref], Resource | None]) -> None:
        self._load = load
        self._history = DataHistory()

    def of(self, ref: Ref) -> list[DataVersion]:
        if ref not in self._history:
            self._history.add(ref, None, _comparable(ref, self._load(ref) or Resource({})), None)
        return self._history[ref]

    def update(self, ref: Ref, update: Update[Entry], in_use: bool) -> None:
        if not in_use:
            self._history.pop(ref, None)
        elif update.new is None:
            self._history.end(ref, datetime.now(UTC))
        elif ref in self._history:
            old, new = update.old.load() if update.old else None, _comparable(ref, update.new.load())
            self._history.add(ref, old, new, datetime.now(UTC))

    async def recall(self, cluster: str) -> list[Ref]:
        """Prepends the versions that history has. Returns the ConfigMaps that gained some."""
        uids = {ref: each.uid for ref in islice(self._history, _RECALLED) if (each := self._load(ref))}
        try:
            recalled = await in_thread(_stored, cluster, uids) if uids else DataHistory()
        except DatabaseError as error:
            log.warning("What ConfigMaps held before the start is not known, as history is away: %s", error)
            return []
        found = [ref for ref in recalled if ref in self._history]
        for ref in found:
            first, *later = self._history[ref]
            # History may end before the state that this process found.
            since = max((write.time for write in first.writes), default=datetime.now(UTC))
            known = [each.digests for each in recalled[ref][-len(later) - 1 :]]
            for version in later if first.digests in known else [first._replace(since=since), *later]:
                if version.since and version.since >= (recalled[ref][-1].since or version.since):
                    recalled.append(ref, version)
            self._history[ref] = recalled[ref]
        return found


def _comparable(ref: Ref, resource: Resource) -> Resource:
    return policy.redacted("secrets" if ref.type == SECRET else "configmaps", resource)


def _stored(cluster: str, uids: dict[Ref, str]) -> DataHistory:
    history = DataHistory()
    for ref, uid in uids.items():
        old = None
        for seen, state in queries.last_states(cluster, uid, MAX_VERSIONS):
            history.add(ref, old, _comparable(ref, state), seen)
            old = state
    return history

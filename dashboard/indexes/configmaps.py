"""What the ConfigMaps that running containers have read held, and since when."""

import logging
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from itertools import islice

from django.db import DatabaseError

from dashboard.cluster.entry import Entry
from dashboard.cluster.store import Update
from dashboard.config.threads import in_thread
from dashboard.history import policy, queries
from dashboard.resources.configdata import DataVersion, written_at
from dashboard.resources.links import Ref
from dashboard.resources.objects import Resource

log = logging.getLogger(__name__)

_KIND = "configmaps"
_VERSIONS = 20
_RECALLED = 2000


class ConfigMapVersions:
    """A ConfigMap is followed from when it is first asked about. Values are compared as history has them."""

    def __init__(self, load: Callable[[Ref], Resource | None]) -> None:
        self._load = load
        self._versions: dict[Ref, list[DataVersion]] = {}

    def of(self, ref: Ref) -> list[DataVersion]:
        if ref not in self._versions:
            self._versions[ref] = [DataVersion.of(policy.redacted(_KIND, self._load(ref) or Resource({})))]
        return self._versions[ref]

    def update(self, ref: Ref, update: Update[Entry], in_use: bool) -> None:
        if not in_use:
            self._versions.pop(ref, None)
        elif ref in self._versions and update.new is not None:
            old, new = update.old.load() if update.old else Resource({}), update.new.load()
            _add(
                self._versions[ref],
                DataVersion.of(policy.redacted(_KIND, new), written_at(old, new, datetime.now(UTC))),
            )

    async def recall(self, cluster: str) -> list[Ref]:
        """Puts what history has in front. Returns the ConfigMaps of which more is known now."""
        uids = {ref: each.uid for ref in islice(self._versions, _RECALLED) if (each := self._load(ref))}
        try:
            recalled = (
                await in_thread(
                    lambda: {
                        ref: _from_states(queries.last_states(cluster, uid, _VERSIONS))
                        for ref, uid in uids.items()
                    }
                )
                if uids
                else {}
            )
        except DatabaseError as error:
            log.warning("What ConfigMaps held before the start is not known, as history is away: %s", error)
            return []
        found = [ref for ref, versions in recalled.items() if versions and ref in self._versions]
        for ref in found:
            first, *later = self._versions[ref]
            # History may end before the state that this process found.
            since = max((write.time for write in first.writes), default=datetime.now(UTC))
            known = [each.digests for each in recalled[ref][-len(later) - 1 :]]
            for version in [*([] if first.digests in known else [first._replace(since=since)]), *later]:
                if version.since and version.since >= (recalled[ref][-1].since or version.since):
                    _add(recalled[ref], version)
            self._versions[ref] = recalled[ref]
        return found


def _from_states(states: Iterable[tuple[datetime, Resource]]) -> list[DataVersion]:
    versions: list[DataVersion] = []
    old = None
    for seen, state in states:
        _add(
            versions,
            DataVersion.of(
                policy.redacted(_KIND, state), None if old is None else written_at(old, state, seen)
            ),
        )
        old = state
    return versions


def _add(versions: list[DataVersion], version: DataVersion) -> None:
    if not versions or version.digests != versions[-1].digests:
        versions.append(version)
        if len(versions) > _VERSIONS:
            del versions[1]  # the oldest is what the oldest containers read

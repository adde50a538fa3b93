"""What a ConfigMap or a Secret has held, by the API server's earlier states and by Helm's records."""

import contextlib
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.cluster.reading import Reader
from dashboard.judge.configdata import DataHistory, DataVersion, DataWrite, keys_of, renewed
from dashboard.judge.containers import containers_of
from dashboard.judge.lifecycle import ANSWERABLE
from dashboard.resources.objects import Resource, parse_time
from dashboard.resources.refs import SECRET, Ref
from dashboard.standalone import helm
from dashboard.standalone.changes import Compared, Recorded, written

# A deletion's version is not known, so a predecessor of the same name is looked for this far back.
_STEPS_BACK = [2**power for power in range(13)]
# In place of digests: the value of the latest revision, and any other.
_LATEST, _OTHER = -1, -2


class Past(NamedTuple):
    """What the change that is waited for tells of one of them."""

    written: datetime | None
    """None if it left it untouched."""
    keys: set[str]
    recorded: list[Recorded]
    compared: Compared | None = None

    def over(self, states: list[Resource], recalled: list[DataVersion], now: datetime) -> list[DataVersion]:
        """`recalled` are the versions of those states, which are oldest first."""
        if self.compared:
            recalled = _as_compared(recalled, self.compared)
        if self.written and self.keys and len(recalled) > 1:
            recalled = [*recalled[:-1], recalled[-1]._replace(since=self.written)]
        if self.recorded and states[0].kind == SECRET.kind:
            recalled = self._with_values(states, now)
        oldest, *later = recalled
        # The states also show what was written past Helm, and its records reach further back.
        since = max((each.time for each in oldest.writes), default=written(states[0]) or now)
        if earlier := self._before(since, states[0], recalled[-1]):
            return [*earlier, oldest._replace(since=since), *later]
        # To what it left untouched, only a recent write may have been a first try of this change.
        writes = [each for each in oldest.writes if self.written or now - each.time < ANSWERABLE]
        return [oldest._replace(writes=tuple(writes)), *later]

    def _before(self, end: datetime, oldest: Resource, latest: DataVersion) -> list[DataVersion]:
        """The versions by Helm's records until `end`, when the oldest of the states began."""
        by_helm = keys_of(oldest, helm.MANAGER)
        others = [each for each in DataVersion.of(oldest).writes if each.keys.isdisjoint(by_helm)]
        found = []
        for time in sorted({each.since for each in self.recorded} | {each.time for each in others}):
            if time < end and (revision := self._revision_at(time)):
                other = revision.other.union(*(each.keys for each in others if each.time > time))
                digests = latest.digests | dict.fromkeys(other, _OTHER)
                kept = {key: digests[key] for key in digests.keys() - revision.lacking}
                # Helm may have removed the records of what came before.
                found.append(DataVersion(time, kept, (DataWrite(time, frozenset(kept), certain=False),)))
        return found

    def _with_values(self, states: list[Resource], now: datetime) -> list[DataVersion]:
        """A Secret's keys that Helm has written are known by its record, and the others by their times."""
        history, ref, was_known = DataHistory(), Ref.of(states[0]), set[str]()
        for old, new, following in zip([None, *states], states, [*states[1:], None], strict=False):
            version = DataVersion.of(new, (written(new) or now) if old else None)
            revision = self._revision_of(new, written(following) if following else None)
            known = keys_of(new, helm.MANAGER) if revision else set()
            values = {key: _OTHER if revision and key in revision.other else _LATEST for key in known}
            doubtful = renewed(old or new, new) - (known & was_known if old else known)
            history.append(
                ref,
                DataVersion(
                    version.since, version.digests | values, version.writes, version.dated - known, doubtful
                ),
            )
            was_known = known
        return history[ref]

    def _revision_at(self, time: datetime | None) -> Recorded | None:
        return next((each for each in reversed(self.recorded) if time and each.since <= time), None)

    def _revision_of(self, state: Resource, ended: datetime | None) -> Recorded | None:
        """The one whose values Helm's keys have in that state. None if its record is gone."""
        entries = (each for each in state.managed_fields if each.get("manager") == helm.MANAGER)
        time = max(filter(None, (parse_time(each.get("time")) for each in entries)), default=None)
        # A revision that came and went without a write had the same values.
        has_outlasted = ended is None or any(each.since <= ended for each in self.recorded[1:])
        return self._revision_at(time) or (self.recorded[0] if has_outlasted else None)


def _as_compared(recalled: list[DataVersion], compared: Compared) -> list[DataVersion]:
    """A key that kept its value keeps its digest, and the new time of one that changed is beyond doubt.

    An earlier write to several keys may have left the kept ones alone too, so it proves nothing of them.
    """
    old, new = (DataVersion.of(each).digests for each in (compared.before, compared.after))
    history, ref, kept = DataHistory(), Ref.of(compared.after), compared.kept
    for earlier, each in zip([recalled[0], *recalled], recalled, strict=False):
        ours = {key for key in new if each.digests.get(key) == new[key] != old.get(key)}
        is_shared = len(each.digests.items() - earlier.digests.items()) > 1
        writes = (
            one._replace(certain=False) if len(one.keys) > 1 and one.keys & kept else one
            for one in each.writes
        )
        version = each._replace(
            digests=each.digests | {key: old[key] for key in ours & kept},
            writes=tuple(writes),
            dated=each.dated - (ours & compared.changed),
            renewed=each.renewed.union(kept if is_shared else ()) - (ours & compared.changed),
        )
        history.append(ref, version)
    return history[ref]


async def state_before(
    reader: Reader, kind: Kind, state: Resource, pods: Iterable[Resource]
) -> Resource | None:
    """None if there was none, or if it is compacted or may not be listed."""
    # A Secret's predecessor would not tell whether the values are the same.
    is_younger = kind.type != SECRET and any(
        each.created and state.created and each.created < state.created for each in pods
    )
    with contextlib.suppress(ApiError):
        for back in _STEPS_BACK if is_younger else _STEPS_BACK[:1]:
            found = await reader.find_as_of(kind, state.key, max(1, state.version - back))
            if found and found.version < state.version:
                return found
    return None


def is_undated(old: Resource, new: Resource) -> bool:
    """Whoever only removes a key may leave no time in managedFields."""
    before, after = (DataVersion.of(each).digests.items() for each in (old, new))
    return after < before and written(new) in (*_times(old), old.created)


def _times(state: Resource) -> list[datetime | None]:
    return [parse_time(each.get("time")) for each in state.managed_fields]


def versions(states: list[Resource], pods: Iterable[Resource], now: datetime) -> list[DataVersion]:
    """`states` are oldest first."""
    history, ref = DataHistory(), Ref.of(states[0])
    for old, new, following in zip([None, *states], states, [*states[1:], None], strict=False):
        time = written(new) or now
        if old and is_undated(old, new):
            time = (following and written(following)) or max([time, *_times_after_starts(new, pods)])
            history.append(ref, DataVersion.of(new, time))
        else:
            history.add(ref, old, new, time)
    return history[ref]


def _times_after_starts(state: Resource, pods: Iterable[Resource]) -> list[datetime]:
    """Versions count through all kinds, so a Pod with a lower one had started before that write."""
    containers = (each for pod in pods if pod.version < state.version for each in containers_of(pod))
    return [each.state.started + timedelta(seconds=1) for each in containers if each.state.started]

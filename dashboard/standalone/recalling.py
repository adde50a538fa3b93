"""What a ConfigMap or a Secret has held, by the API server's earlier states and by Helm's records."""

import contextlib
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.cluster.reading import Reader
from dashboard.judge.configdata import DataHistory, DataVersion
from dashboard.judge.containers import containers_of
from dashboard.judge.lifecycle import ANSWERABLE
from dashboard.resources.objects import Resource, parse_time
from dashboard.resources.refs import SECRET, Ref
from dashboard.standalone.changes import Recorded, written

# A deletion's version is not known, so a predecessor of the same name is looked for this far back.
_STEPS_BACK = [2**power for power in range(13)]
_UNKNOWN = -1


class Past(NamedTuple):
    """What the change that is waited for tells of one of them."""

    written: datetime | None
    """None if it left it untouched."""
    keys: set[str]
    recorded: list[Recorded]

    def over(self, ref: Ref, recalled: list[DataVersion], now: datetime) -> list[DataVersion]:
        """`recalled` are its versions by the API server alone."""
        oldest, latest = recalled[0], recalled[-1]
        if self.written and self.keys and len(recalled) > 1:
            recalled = [*recalled[:-1], latest._replace(since=self.written)]
        if not self.recorded:
            # To what it left untouched, only a recent write may have been a first try of this change.
            writes = [each for each in oldest.writes if self.written or now - each.time < ANSWERABLE]
            return [oldest._replace(writes=tuple(writes)), *recalled[1:]]
        by_helm = [self._version(each, latest) for each in self.recorded[:-1]]
        if ref.type == SECRET or len(recalled) == 1:
            since = self.written or self.recorded[-1].since
            return [*by_helm, DataVersion(since, latest.digests, ())]
        # The states also show what was written past Helm, and the records reach further back.
        since = max((each.time for each in oldest.writes), default=recalled[1].since or now)
        before = [each for each in by_helm if each.since and each.since < since]
        return [*before, oldest._replace(since=since, writes=()), *recalled[1:]]

    def _version(self, revision: Recorded, latest: DataVersion) -> DataVersion:
        # What the change overwrote was seen, and may not be what the revision before it says.
        is_overruled = revision is self.recorded[-2] or not revision.is_applied
        other = revision.other | (self.keys if is_overruled else set())
        digests = latest.digests | dict.fromkeys(other, _UNKNOWN)
        return DataVersion(
            revision.since, {k: v for k, v in digests.items() if k not in revision.lacking}, ()
        )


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

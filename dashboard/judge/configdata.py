"""When the data of a ConfigMap or a Secret changed, and how surely that is known."""

import re
import zlib
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from dashboard.judge.lifecycle import ANSWERABLE
from dashboard.judge.model import Stale
from dashboard.resources.objects import Json, Resource, dig, mapping, parse_time, text
from dashboard.resources.origins.helm import is_hook
from dashboard.resources.refs import CONFIG_MAP, SECRET, Ref

MAX_VERSIONS = 20
_REPLACING = timedelta(seconds=5)
_CLIENT_SIDE = "kubectl-client-side-apply"
_FIELDS = ("data", "binaryData")
# Labels and annotations with such names change from release to release. Others hardly ever do.
_MOVING = re.compile(
    r"version|chart|revision|commit|sha\b|hash|checksum|build|date|time|deployed|release-id", re.I
)


class DataWrite(NamedTuple):
    """An entry of managedFields. Its time dates the data if it owns nothing else that tends to change."""

    time: datetime
    keys: frozenset[str]
    certain: bool


class DataVersion(NamedTuple):
    """Holds no values."""

    since: datetime | None
    """When the data came to be this. None for the oldest version that is known."""
    digests: dict[str, int]
    writes: tuple[DataWrite, ...]
    dated: frozenset[str] = frozenset()
    """The keys whose digest is only that of the time of a write, as a Secret's are."""
    renewed: frozenset[str] = frozenset()
    """Of those, the keys whose new time a write to something else explains."""
    ended: datetime | None = None
    """When the object was seen to be deleted."""

    @classmethod
    def of(cls, config_map: Resource, since: datetime | None = None) -> "DataVersion":
        digests = {
            key: zlib.crc32(text(value).encode(errors="replace"))
            for field in _FIELDS
            for key, value in mapping(config_map.raw.get(field)).items()
        }
        writes = []
        for entry in config_map.managed_fields:
            if (keys := _owned_keys(entry)) and (time := parse_time(entry.get("time"))):
                # Made anew, it may well hold what its predecessor held.
                certain = time != config_map.created and not _owns_more(mapping(entry.get("fieldsV1")))
                writes.append(DataWrite(time, frozenset(keys), certain))
        return cls(
            since, digests, tuple(writes), frozenset(digests if config_map.kind == SECRET.kind else ())
        )

    def in_keys(self, keys: Collection[str], latest: dict[str, int]) -> "DataVersion":
        """As if no other key had ever differed from `latest`."""
        others = {key: digest for key, digest in latest.items() if key not in keys}
        own = {key: digest for key, digest in self.digests.items() if key in keys}
        return self._replace(
            digests=others | own, writes=tuple(each for each in self.writes if each.keys & set(keys))
        )


class DataHistory(dict[Ref, list[DataVersion]]):
    """What each ConfigMap's data has been, oldest first. That outlasts a deletion, as its readers do."""

    def add(self, ref: Ref, old: Resource | None, new: Resource, seen: datetime | None) -> None:
        since = written_at(old or Resource({}), new, seen) if seen and ref in self else None
        version = DataVersion.of(new, since)
        gone = self[ref][-1].ended if since and old is None else None
        # One that is made again at once is rotated. One that was missed has been put back.
        is_put_back = gone and seen and seen - gone > _REPLACING
        self.append(ref, version._replace(renewed=version.dated if is_put_back else renewed(old or new, new)))

    def end(self, ref: Ref, seen: datetime | None) -> None:
        if versions := self.get(ref):
            versions[-1] = versions[-1]._replace(ended=seen)

    def append(self, ref: Ref, version: DataVersion) -> None:
        versions = self.setdefault(ref, [])
        if version.since is None:
            versions.clear()
        if not versions or version.digests != versions[-1].digests:
            versions.append(version)
        if len(versions) > MAX_VERSIONS:
            del versions[1]  # the oldest is what the oldest containers read


def renewed(old: Resource, new: Resource) -> frozenset[str]:
    """A Secret's key has the time of its manager's last write, be that to a label or to a new key.

    `old` is `new` if nothing is known to have had its name just before.
    """
    before, after = (mapping(each.raw.get("data")).keys() for each in (old, new))
    if new.kind != SECRET.kind:
        return frozenset()
    if old.uid != new.uid or old is new:
        # Helm and Argo CD make a hook anew for every release, whatever it holds.
        return frozenset(after if is_hook(new) else ())
    was, now = _owners(old), _owners(new)
    # kubectl's first apply on the server's side takes the place of the manager of its client's side.
    is_migrated = _CLIENT_SIDE not in {each.get("manager") for each in new.managed_fields}
    if is_migrated and (taken := frozenset(key for manager, key in was if manager == _CLIENT_SIDE)):
        return taken
    # Whoever changes another manager's value takes the key over.
    return frozenset(() if old.labels == new.labels and before == after else (key for _, key in was & now))


def difference(
    ref: Ref,
    versions: list[DataVersion],
    keys: Collection[str] | None,
    read: datetime,
    needed: Collection[str] = (),
) -> Stale | None:
    """How the data differs from what was read at that time.

    `keys` is None for a reader of all of them. Without those that are `needed`, it could not have started.
    """
    place = max(at for at, each in enumerate(versions) if at == 0 or (each.since and each.since <= read))
    then, latest = versions[place], versions[-1]
    wanted = then.digests.keys() | latest.digests.keys() if keys is None else set(keys)
    unseen = [each for each in then.writes if each.time > read and each.keys & wanted] if place == 0 else []
    if differing := sorted(key for key in wanted if then.digests.get(key) != latest.digests.get(key)):
        each_key = [_of_key(ref, key, versions[place:], unseen, key in needed) for key in differing]
        found = joined(each_key)
        return found._replace(
            is_likely=not found.is_new and _was_written_with_others(versions, found, wanted)
        )
    if not unseen:
        return None
    if ref.type == CONFIG_MAP:  # the write may have been to a key that is not read
        unseen = [each._replace(certain=each.certain and each.keys <= wanted) for each in unseen]
    write = max(unseen, key=lambda each: (each.certain, each.time))
    keys = tuple(sorted(write.keys & wanted))
    return Stale(ref, keys, write.time, write.certain, is_likely=bool(write.keys & then.dated - wanted))


def _was_written_with_others(versions: list[DataVersion], found: Stale, wanted: set[str]) -> bool:
    """Whether the last write to those keys is known only by a time that it also gave to an unread key."""
    return any(
        old.digests.get(key) != new.digests[key]
        for old, new in pairwise(versions)
        if new.since == found.changed
        for key in new.dated - wanted
    )


def _of_key(
    ref: Ref, key: str, versions: list[DataVersion], unseen: list[DataWrite], is_needed: bool
) -> Stale:
    """`versions` begin with the one that was read, unless one of the `unseen` writes has made that."""
    moves = [
        (key not in new.renewed, new.since)
        for old, new in pairwise(versions)
        if new.since and old.digests.get(key) != new.digests.get(key)
    ]
    certain, changed = max(moves)
    was, *between, now = (key in each.digests for each in versions)
    found = Stale(ref, (key,), changed, certain, is_new=not was and not is_needed)
    before = [each for each in unseen if key in each.keys]
    is_dated = key in versions[0].dated | versions[-1].dated
    if (is_needed and not was) or (is_dated and was and now and not all(between)):
        return found._replace(certain=False)  # it has been put back, with whatever value
    if ref.type == CONFIG_MAP and any(each.certain for each in before):
        return found._replace(certain=False)  # the reader may have what nothing remembers, and is back now
    # A rollback comes soon after what it takes back.
    times = [each.time for each in before if each.certain or changed - each.time < ANSWERABLE]
    if is_dated:
        times += [time for is_sure, time in moves if is_sure and time < changed]
    return found._replace(behind_since=min(times)) if certain and was and now and times else found


def joined(found: Iterable[Stale]) -> Stale:
    """Of one target, those that are the gravest and the surest, as one."""
    first, *others = sorted(found, key=lambda each: each.standing, reverse=True)
    alike = [first, *(each for each in others if each.standing == first.standing)]
    return first._replace(
        keys=tuple(sorted({key for each in alike for key in each.keys})),
        changed=max(each.changed for each in alike),
        is_new=all(each.is_new for each in alike),
        is_likely=any(each.is_likely for each in alike),
        behind_since=max(filter(None, (each.behind_since for each in alike)), default=None),
    )


def written_at(old: Resource, new: Resource, seen: datetime) -> datetime:
    """When a change was made, by the API server's clock and cut to the second like a container's start."""
    before, after = ({parse_time(entry.get("time")) for entry in each.managed_fields} for each in (old, new))
    recent = {time for time in after if time and abs((seen - time).total_seconds()) < 2}
    # Whoever only removes a key leaves no entry.
    return max(filter(None, after - before or recent), default=seen.replace(microsecond=0))


def _owned_keys(entry: Json) -> set[str]:
    owned = (key for field in _FIELDS for key in mapping(dig(entry, "fieldsV1", f"f:{field}")))
    return {key[2:] for key in owned if key != "."}


def keys_of(resource: Resource, manager: str) -> set[str]:
    return {key for owner, key in _owners(resource) if owner == manager}


def _owners(resource: Resource) -> set[tuple[str, str]]:
    return {(text(each.get("manager")), key) for each in resource.managed_fields for key in _owned_keys(each)}


def _owns_more(owned: Json) -> bool:
    names = (
        name for part in ("f:labels", "f:annotations") for name in mapping(dig(owned, "f:metadata", part))
    )
    return any(map(_MOVING.search, names))


def has_keys(resource: Resource) -> bool:
    """False for a Secret whose managedFields do not tell its keys."""
    return resource.kind != "Secret" or "data" in resource.raw

"""What `wait` knows of the change that it judges: exactly, from two states, or by inference from one."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from dashboard.judge import effects
from dashboard.judge.effects import Effects
from dashboard.judge.lifecycle import ANSWERABLE
from dashboard.judge.model import Judgement
from dashboard.resources import objectchanges
from dashboard.resources.diff.fields import diff
from dashboard.resources.editable import desired_state
from dashboard.resources.objects import Resource, mapping, parse_time
from dashboard.resources.refs import Ref

SAME_VALUES = "written, with the same values"
_BURST = timedelta(seconds=10)

Replaced = dict[tuple[str, int], Resource | None]
"""By the uid and version of a ConfigMap or a Secret, the state before. None if that cannot be had."""


class Recorded(NamedTuple):
    """How a ConfigMap or a Secret in one revision of a release differs from the latest."""

    since: datetime
    other: set[str]
    """The keys that had another value."""
    lacking: set[str]


class Compared(NamedTuple):
    """What dry runs before and after a command tell of a Secret's keys. Any other is known by its time."""

    before: Resource
    after: Resource
    kept: set[str]
    changed: set[str]

    def refine(self, part: "Part") -> "Part":
        old, new = (mapping(each.raw.get("data")) for each in (self.before, self.after))
        done = part.effects - {effects.DATA, *map(effects.written, self.kept)}
        done |= set(map(effects.written, self.changed))
        sorts = {
            "removed": old.keys() - new.keys(),
            "added": new.keys() - old.keys(),
            "changed": self.changed & old.keys() & new.keys(),
            "perhaps written": (effects.written_keys(done) - self.changed) & old.keys() & new.keys(),
        }
        told = [f"{objectchanges.named_keys(sorted(keys))} {verb}" for verb, keys in sorts.items() if keys]
        return part._replace(
            effects=done | {effects.DATA} if effects.written_keys(done) else done,
            what=", ".join(told) or SAME_VALUES,
        )


class Part(NamedTuple):
    """One object's part in the change."""

    time: datetime
    effects: Effects
    what: str
    after: Resource | None
    """None for a deletion."""

    @classmethod
    def between(cls, before: Resource | None, after: Resource | None, time: datetime) -> "Part | None":
        """None if nothing changed, or only a controller took a step."""
        if before is None and after is None:
            return None
        if before and after and before.uid != after.uid:
            is_made = objectchanges.describe(None, after, time) is not None
            return cls(time, effects.of(before, after), "replaced", after) if is_made else None
        if (described := objectchanges.describe(before, after, time)) is None:
            return None
        what = described.what
        # Of a Secret that is known by its managedFields, a difference says only that a key was written.
        if before and after and not (after.kind == "Secret" and after.managed_fields):
            fields = diff(desired_state(before.raw), desired_state(after.raw))
            what = (
                objectchanges.in_short(list(map(objectchanges.for_public, fields))) or "labels or annotations"
            )
        return cls(time, effects.of(before, after), what, after)

    @classmethod
    def inferred(cls, resource: Resource, now: datetime) -> "Part":
        time = written(resource) or now
        if resource.generation == 1 or (resource.generation is None and time == resource.created):
            return cls(time, effects.of(None, resource), "created", resource)
        return cls(time, frozenset([effects.UNKNOWN]), "changed", resource)


@dataclass
class Known:
    """A change whose objects are known exactly. Any other target is untouched."""

    parts: dict[Ref, Part] = field(default_factory=dict)
    release: Judgement | None = None
    """Helm's own word that the release has failed, or is not finished."""
    awaited: set[Ref] = field(default_factory=set)
    """Targets that are neither there nor were before."""
    earlier: dict[str, Judgement] = field(default_factory=dict)
    """By uid, the judgements of workloads before the change."""
    recorded: dict[Ref, list[Recorded]] = field(default_factory=dict)
    """From Helm's records, oldest first. A rollback brings back values that the oldest Pods still have."""
    replaced: Replaced = field(default_factory=dict)
    compared: dict[Ref, Compared] = field(default_factory=dict)


def written(resource: Resource) -> datetime | None:
    """When a person or a pipeline last wrote to it, as far as it tells."""
    entries = (each for each in resource.managed_fields if not each.get("subresource"))
    times = (
        parse_time(each.get("time")) for each in entries if each.get("manager") != "kube-controller-manager"
    )
    return max(filter(None, times), default=resource.created)


def came_together(one: Part, other: Part) -> bool:
    return abs(one.time - other.time) <= _BURST


def latest_burst(resources: Iterable[Resource], now: datetime) -> datetime | None:
    """When the latest run of writes among them began. None if none is recent."""
    began = None
    for time in sorted(filter(None, map(written, resources)), reverse=True):
        if time < (began - _BURST if began else now - ANSWERABLE):
            break
        began = time
    return began

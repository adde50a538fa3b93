"""What should happen to a Greeting's ConfigMap. Pure: it reads two objects and does nothing.

Status offers no command: it cannot know by which context its reader reaches this cluster.
"""

from dataclasses import dataclass

from dashboard.resources.objects import Json, Resource, dig, integer, shorten, text
from greetings import api

CONFIG_MAP_BYTES = 1_048_576


@dataclass(frozen=True, slots=True)
class Outcome:
    """What status says of a generation."""

    ready: bool
    reason: str
    message: str
    stalled: bool = False
    """A person must act."""

    @property
    def failed(self) -> bool:
        return not self.ready and self.reason != "Paused"


@dataclass(frozen=True, slots=True)
class Plan:
    outcome: Outcome
    """The result, once `write` has been made."""
    write: Json | None = None
    """The ConfigMap to create or, if there is one, to replace it with."""
    damage: str = ""
    """What happened to a ConfigMap that had been published. Empty for a new message."""
    doubtful: bool = False
    """A Greeting that is out of date would lead to this plan too, so read it afresh before writing."""
    adopts: bool = False
    """`write` takes the ConfigMap over from an earlier Greeting of this name."""
    retry: bool = False
    """No watch reports the end of this obstacle."""


def plan(greeting: Resource, config_map: Resource | None, may_adopt: bool = True) -> Plan:
    """Without `may_adopt`, a ConfigMap that an earlier Greeting left behind keeps its owner references."""
    name, message = api.config_map_name(greeting.name), api.message(greeting)
    owner = _owner(config_map, greeting) if config_map else None
    published = bool(config_map and owner and dig(config_map.raw, "data", "message") == message)

    if api.is_paused(greeting):
        return Plan(Outcome(published, "Paused", _paused(greeting, config_map, published)))
    if config_map and not owner:
        why = (
            f"ConfigMap {name} exists and does not belong to this Greeting. "
            "Create the Greeting under another name or, if nothing needs that ConfigMap, delete it."
        )
        return Plan(Outcome(False, "ConfigMapNotOwned", why, stalled=True), retry=True)
    if (size := len(message.encode())) > CONFIG_MAP_BYTES:
        why = (
            f"The message is too big: {size:,} bytes, and a ConfigMap holds {CONFIG_MAP_BYTES:,}. "
            "Shorten spec.message."
        )
        return Plan(Outcome(False, "MessageTooLarge", why, stalled=True))

    done = Outcome(True, "Published", f"Generation {greeting.generation} is published in ConfigMap {name}.")
    wanted = _config_map(greeting, config_map, may_adopt)
    if config_map is None:
        was_there = greeting.status.get("ready") is True
        same = was_there and greeting.observed_generation in (None, greeting.generation)
        # The garbage collector's delete may be seen before the Greeting's own.
        return Plan(done, wanted, "deleted" if same else "", doubtful=bool(greeting.status))
    left_behind = owner is not None and owner.get("uid") != greeting.uid
    if left_behind and may_adopt:
        return Plan(done, wanted, doubtful=True, adopts=True)
    if _content(Resource(wanted)) == _content(config_map):
        return Plan(done)
    if left_behind:
        return Plan(done, wanted, doubtful=True)
    holds = integer(config_map.annotations.get(api.GENERATION))
    if holds is not None and holds < (greeting.generation or 0):
        return Plan(done, wanted)
    unlabelled = published and config_map.labels.get(api.MANAGED_BY) != api.CONTROLLER
    return Plan(done, wanted, "unlabelled" if unlabelled else "edited", doubtful=True)


def makes(greeting: Resource) -> list[Json]:
    wanted = plan(greeting, None).write
    return [{"apiVersion": "v1", "kind": "ConfigMap"} | wanted] if wanted else []


def refused(greeting: Resource, status: int, cause: str) -> Plan:
    """What is left to do after the API server turned a ConfigMap write down."""
    message = f"Cannot write ConfigMap {api.config_map_name(greeting.name)}: {shorten(cause, 600)}"
    if status == 403 and "exceeded quota" in cause:
        reason = "QuotaExceeded"
        message += (
            f". Raise that ResourceQuota in {greeting.namespace}, or delete ConfigMaps that nothing needs."
        )
    else:
        reason = "ConfigMapRefused" if status in (400, 403, 413, 422) else "PublishFailed"
    return Plan(Outcome(False, reason, message, stalled=reason != "PublishFailed"), retry=True)


def _paused(greeting: Resource, config_map: Resource | None, published: bool) -> str:
    name = api.config_map_name(greeting.name)
    if published:
        return f"Paused: ConfigMap {name} holds this message and is left alone."
    holds = integer(config_map.annotations.get(api.GENERATION)) if config_map else None
    if holds is not None and holds < (greeting.generation or 0):
        return f"An edit is waiting for Resume: ConfigMap {name} does not hold this message."
    return f"Paused: ConfigMap {name} does not hold this message and is left alone."


def _owner(config_map: Resource, greeting: Resource) -> Json | None:
    """The reference to a Greeting of this name, whether this one or an earlier one."""
    for owner in config_map.owners:
        group = text(owner.get("apiVersion")).partition("/")[0]
        if (group, owner.get("kind"), owner.get("name")) == (api.GROUP, api.KIND, greeting.name):
            return owner
    return None


def _config_map(greeting: Resource, current: Resource | None, may_adopt: bool) -> Json:
    """Labels, annotations and owners that others added are kept. The data is the controller's alone."""
    current = current or Resource({})
    previous = _owner(current, greeting)
    reference = {
        "apiVersion": greeting.api_version,
        "kind": api.KIND,
        "name": greeting.name,
        "uid": greeting.uid,
        "controller": True,
    }
    owners = current.owners
    # OpenShift takes any change of this list, even of its order, for one that needs the right to delete.
    if previous is None or (may_adopt and previous.get("uid") != greeting.uid):
        owners = [reference, *(owner for owner in owners if owner is not previous)]
    metadata = {key: value for key, value in current.metadata.items() if key != "managedFields"} | {
        "namespace": greeting.namespace,
        "name": api.config_map_name(greeting.name),
        "labels": current.labels | {api.MANAGED_BY: api.CONTROLLER},
        "annotations": current.annotations | {api.GENERATION: str(greeting.generation)},
        "ownerReferences": owners,
    }
    immutable = {"immutable": True} if current.raw.get("immutable") else {}
    return {"metadata": metadata, "data": {"message": api.message(greeting)}, **immutable}


def _content(config_map: Resource) -> tuple[object, ...]:
    return (
        config_map.raw.get("data"),
        config_map.raw.get("binaryData"),
        config_map.labels,
        config_map.annotations,
    )

"""What a change does to its object, as words that the premises of a cause are matched against.

They name fields, keys, labels and ports, and never a value of a ConfigMap, a Secret or a container.
"""

from collections.abc import Iterator

from dashboard.judge import references
from dashboard.judge.configdata import renewed
from dashboard.judge.model import Premise
from dashboard.resources import refs
from dashboard.resources.diff.fields import ABSENT, FieldDiff, diff
from dashboard.resources.editable import desired_state
from dashboard.resources.objects import Json, Resource, mapping, text
from dashboard.resources.refs import Ref

Effects = frozenset[str]

UNKNOWN = "*"
"""The earlier state is not known, so the change may have done anything to its object."""
CREATED, DELETED = "+exists", "-exists"
SPEC = "spec"
TEMPLATE = "template"
"""What it makes is different: its Pods, or whatever a custom resource owns."""
RESTART = "restart"
"""Its Pods are replaced by equal ones, which read their configuration afresh."""
IMAGE, REPLICAS, SELECTOR, DATA = "image", "replicas", "selector", "~data"
STARTS_PODS = frozenset([TEMPLATE, RESTART, UNKNOWN])

_PAUSES = ("paused", "pause", "suspend", "suspended")
_LIMIT = 500


def written(key: str) -> str:
    return f"~key:{key}"


def written_keys(done: Effects) -> set[str]:
    return {each.removeprefix(written("")) for each in done if each.startswith(written(""))}


def lost(sort: str, name: object) -> str:
    """`sort` is key, port, label or target."""
    return f"-{sort}:{name}"


def had_label(key: str, value: str) -> str:
    return f"had:{key}={value}"


def starts_using(target: Ref, part: object = None) -> str:
    """`part` is a key or a port."""
    return f"+use:{target.kind}/{target.name}" + ("" if part is None else f"#{part}")


def of(before: Resource | None, after: Resource | None) -> Effects:
    old, new = (set(_features(each)) if each else set() for each in (before, after))
    found = {f"+{each}" for each in new - old if each.startswith("use:")}
    found |= {f"-{each}" for each in old - new if not each.startswith("use:")}
    if before and any(each.startswith(("-label:", "-port:")) for each in found):
        found |= {had_label(*label) for label in refs.pod_labels(before).items()}
    if after is None:
        found.add(DELETED)
    elif before is None:
        found |= {CREATED, SPEC, *((TEMPLATE, IMAGE) if _makes_things(after) else ())}
    else:
        found |= set(_edited(before, after))
    return frozenset(sorted(found, key=len)[:_LIMIT])


def closes(earlier: Effects, later: Effects) -> bool:
    """Whether a later change ends an earlier one. Scaling or restarting does not end a rollout."""
    return not earlier & STARTS_PODS or not later <= {SPEC, REPLICAS, RESTART}


def undoes(earlier: Effects, later: Effects) -> bool:
    """Whether a later change overwrites what an earlier one wrote."""
    if DELETED in later or (UNKNOWN in earlier and later & {TEMPLATE, DATA}):
        return True
    return any(each == TEMPLATE or each.startswith("~key:") for each in earlier & later)


def _features(resource: Resource) -> Iterator[str]:
    for use in references.uses(resource):
        if not use.optional:
            yield starts_using(use.target)[1:]
            yield starts_using(use.target, use.port if use.key is None else use.key)[1:]
    for claim in (
        *refs.at(resource.spec, "volumeClaimTemplates.*.spec"),
        *refs.at(refs.template(resource), "spec.volumes.*.ephemeral.volumeClaimTemplate.spec"),
    ):
        if name := text(claim.get("storageClassName")):
            yield starts_using(refs.STORAGE_CLASS.named("", name))[1:]
    yield from (f"key:{key}" for key in _data(resource))
    yield from (f"label:{key}={value}" for key, value in refs.pod_labels(resource).items())
    for port in refs.at(refs.template(resource), "spec.containers.*.ports.*"):
        yield f"port:{port.get('name')}"
    for port in refs.at(resource.spec, "ports.*") if Ref.of(resource).type == refs.SERVICE else ():
        yield from (f"port:{port.get('port')}", f"port:{port.get('name')}")
        yield f"target:{port.get('targetPort') or port.get('port')}"


def _edited(before: Resource, after: Resource) -> Iterator[str]:
    old, new = _data(before), _data(after)
    doubtful = renewed(before, after)
    keys = [key for key in old | new if old.get(key) != new.get(key) and key not in doubtful]
    yield from (DATA, *map(written, keys)) if keys else ()
    yield SPEC
    path = refs.TEMPLATES.get(Ref.of(after).type)
    for each in diff(desired_state(before.raw), desired_state(after.raw)):
        if each.path in (("spec", "replicas"), ("spec", "parallelism")):
            yield REPLICAS
        elif each.path[:2] == ("spec", "selector"):
            yield SELECTOR
        elif _only_restarts(each):
            yield RESTART
        elif each.path[-1] in _PAUSES:
            yield "pause"
        elif _makes_things(after) and (path is None or each.path[: len(path)] == path):
            yield from (TEMPLATE, IMAGE) if each.path[-1] in ("image", "imagePullPolicy") else (TEMPLATE,)
        else:
            yield "field"
    if before.uid and after.uid and before.uid != after.uid and _makes_things(after):
        yield TEMPLATE


def _only_restarts(change: FieldDiff) -> bool:
    """kubectl and charts restart Pods with an annotation, and Reloader with a variable of its own."""
    by_reloader = any(text(getattr(step, "value", "")).startswith("STAKATER_") for step in change.path)
    return by_reloader or (
        change.path[:4] == ("spec", "template", "metadata", "annotations") and change.new is not ABSENT
    )


def _makes_things(resource: Resource) -> bool:
    is_custom = "." in resource.group and not resource.group.endswith(
        ("authorization.k8s.io", "networking.k8s.io")
    )
    return is_custom or Ref.of(resource).type in refs.TEMPLATES


def _data(resource: Resource) -> Json:
    has_keys = Ref.of(resource).type in refs.WITH_KEYS
    return mapping(resource.raw.get("data")) | mapping(resource.raw.get("binaryData")) if has_keys else {}


def absence(target: Ref, part: object = None) -> tuple[Premise, ...]:
    """What it rests on that an object lacks `target`, or that key or port of it."""
    if part is None:
        return Premise(target, DELETED), Premise(None, starts_using(target))
    sort = "port" if target.type == refs.SERVICE else "key"
    gone = Premise(target, lost(sort, part))
    return gone, Premise(target, CREATED), Premise(None, starts_using(target, part))

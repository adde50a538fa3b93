"""How much CPU, memory and other resources a Pod takes."""

from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal

from dashboard.judge.predictions.rollout import containers
from dashboard.resources import refs
from dashboard.resources.objects import Json, Resource, dig, mapping, mappings
from dashboard.resources.quantities import quantity

Amounts = dict[str, Decimal]

_BINARY = ("Ti", "Gi", "Mi", "Ki")


def amounts(given: object) -> Amounts:
    return {name: amount for name, value in mapping(given).items() if (amount := quantity(value)) is not None}


def added(parts: Iterable[tuple[Mapping[str, Decimal], int]]) -> Amounts:
    """The sum of each part times its number."""
    total: Amounts = {}
    for part, times in parts:
        for name, amount in part.items():
            total[name] = total.get(name, Decimal()) + amount * times
    return total


def of_containers(pod: Resource, bound: str, ranges: Iterable[Resource] = ()) -> Iterator[Amounts]:
    """Each container's `requests` or `limits`, with what the API server and limit ranges fill in."""
    limits = (each for found in ranges for each in refs.at(found.spec, "limits.*"))
    defaults: Json = {}
    for each in (each for each in limits if each.get("type") == "Container"):
        fields = ("max", "default", "defaultRequest") if bound == "requests" else ("max", "default")
        defaults |= {name: value for field in fields for name, value in mapping(each.get(field)).items()}
    for each in containers(pod):
        given = mapping(dig(each, "resources", "limits")) | mapping(dig(each, "resources", bound))
        yield amounts(defaults | given)


def of_pod(pod: Resource, bound: str, ranges: Iterable[Resource] = ()) -> Amounts:
    """An init container runs alone, but for the sidecars before it."""
    found, lasting, peaks = of_containers(pod, bound, ranges), Amounts(), []
    for each in mappings(pod.spec.get("initContainers")):
        peaks.append(added([(lasting, 1), (next(found), 1)]))
        lasting = peaks[-1] if each.get("restartPolicy") == "Always" else lasting
    peaks.append(added([(lasting, 1), *((each, 1) for each in found)]))
    most = {name: max(each.get(name, Decimal()) for each in peaks) for peak in peaks for name in peak}
    most |= amounts(dig(pod.spec, "resources", bound))
    return added([(most, 1), (amounts(pod.spec.get("overhead")), 1)])


def spelt(name: str, amount: Decimal) -> str:
    if any(word in name for word in ("memory", "storage", "hugepages")):
        for power, unit in zip((40, 30, 20, 10), _BINARY, strict=True):
            if amount >= 2**power and (amount % 2**power == 0 or amount >= 10 * 2**power or unit == "Ki"):
                return f"{amount / 2**power:.0f}{unit}"
    return f"{amount:.0f}" if amount == int(amount) else f"{amount * 1000:.0f}m"

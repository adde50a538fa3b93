"""Kubernetes' quantities, such as 500m and 20Gi. The client's parser would import the whole client."""

import re
from decimal import Decimal

_QUANTITY = re.compile(
    r"([+-]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][+-]?\d{1,2})?)([KMGTPE]i|[numkMGTPE])?"
)
_UNITS = {
    **{unit: Decimal(1000) ** power for power, unit in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", 1)},
}


def quantity(value: object) -> Decimal | None:
    found = _QUANTITY.fullmatch(str(value)) if isinstance(value, str | int | float) else None
    return Decimal(found[1]) * _UNITS[found[2] or ""] if found else None


def exceeds(value: object, limit: object) -> bool:
    """False if either is no quantity."""
    ours, theirs = quantity(value), quantity(limit)
    return ours is not None and theirs is not None and ours > theirs

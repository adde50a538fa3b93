"""Kubernetes' quantities, such as 500m and 20Gi."""

import re
import runpy
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import cast

# The client's parser also takes what the API server refuses, such as 1K, 1_000 and NaN.
_QUANTITY = re.compile(r"[+-]?([0-9]{1,99}(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,9})?")


@cache
def _parser() -> Callable[[str], Decimal]:
    """Loads the client's one module. Importing it with its package takes 0.2 s and 17 MB."""
    package = find_spec("kubernetes")
    assert package and package.origin
    module = runpy.run_path(str(Path(package.origin).parent / "utils" / "quantity.py"))
    return cast(Callable[[str], Decimal], module["parse_quantity"])


def quantity(value: object) -> Decimal | None:
    written = str(value).strip()
    return _parser()(written) if _QUANTITY.fullmatch(written) else None


def exceeds(value: object, limit: object) -> bool:
    """False if either is no quantity."""
    ours, theirs = quantity(value), quantity(limit)
    return ours is not None and theirs is not None and ours > theirs

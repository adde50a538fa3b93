"""Real parts for tests. The fixtures that start them are in tests/conftest.py."""

from pathlib import Path

from tests.support.logs import assert_no_traceback
from tests.support.waiting import stays, wait_for

ROOT = Path(__file__).parents[2]
CRD = ROOT / "greetings" / "crd.yaml"

__all__ = ["CRD", "ROOT", "assert_no_traceback", "stays", "wait_for"]

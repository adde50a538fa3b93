"""Real parts for tests. The fixtures that start them are in tests/conftest.py."""

from pathlib import Path

from tests.support.waiting import stays, wait_for

ROOT = Path(__file__).parents[2]
CRD = ROOT / "greetings" / "crd.yaml"

__all__ = ["CRD", "ROOT", "stays", "wait_for"]

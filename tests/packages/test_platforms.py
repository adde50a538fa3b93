"""Where the dashboard does not run, it says so."""

import subprocess
import sys
import tomllib

import pytest
from packaging.specifiers import SpecifierSet

from dashboard.platforms import refusal
from tests.support import ROOT


@pytest.mark.parametrize("minor", range(9, 17))
def test_the_package_declares_the_versions_that_start(minor):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
    said = refusal((3, minor), "linux", musl=False)
    assert (f"3.{minor}" in SpecifierSet(declared)) == (11 <= minor <= 14) == (not said)
    assert not said or f"3.11 to 3.14, and this is 3.{minor}" in said


def test_alpine_is_told_what_to_use():
    assert "Debian-based" in refusal((3, 12), "linux", musl=True)


def test_windows_is_refused_before_anything_that_it_lacks_is_imported():
    script = "import sys; from dashboard.cli import main; sys.platform = 'win32'; main()"
    result = subprocess.run([sys.executable, "-c", script, "open"], cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, result.stderr.strip()[-20:]) == (1, "On Windows, use WSL.")

"""Checks on public data that is not part of the project. DASHBOARD_CORPUS names its folder."""

import os
from pathlib import Path

import pytest

CORPUS = os.environ.get("DASHBOARD_CORPUS", "")

collect_ignore_glob = [] if CORPUS else ["test_*.py"]


@pytest.fixture(scope="session")
def corpus():
    folder = Path(CORPUS)
    if not CORPUS or not folder.is_dir():
        pytest.fail(f"DASHBOARD_CORPUS is {CORPUS!r}; set it to the folder that holds the corpus.")
    return folder

"""The generated secret key is made once, on any file system."""

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dashboard.config import datadir


@pytest.mark.parametrize("left_empty", [False, True])
def test_starts_agree_on_one_key_without_hard_links(tmp_path, monkeypatch, left_empty):
    def unsupported(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", unsupported)
    if left_empty:
        (tmp_path / "secret-key").touch()
    together = threading.Barrier(8)

    def start(_):
        together.wait()
        return datadir.secret_key(tmp_path)

    with ThreadPoolExecutor(8) as pool:
        (key,) = set(pool.map(start, range(8)))
    assert key and key == datadir.secret_key(tmp_path) == (tmp_path / "secret-key").read_text()
    assert (tmp_path / "secret-key").stat().st_mode & 0o777 == 0o600

"""File locks, which the kernel releases however their holders die."""

import sys
import time
from pathlib import Path
from typing import BinaryIO

from dashboard.sandbox.errors import SandboxError


def acquire(path: Path, timeout: float) -> BinaryIO | None:
    """The locked file, or None if it stayed taken. It is held until every inheritor has closed it."""
    if sys.platform == "win32":
        raise SandboxError("The local control plane needs Linux or macOS; on Windows, run it inside WSL.")
    import fcntl

    file = path.open("ab")
    deadline = time.monotonic() + timeout
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                file.close()
                return None
            time.sleep(0.05)
        else:
            return file

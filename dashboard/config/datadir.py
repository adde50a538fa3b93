"""The folder for the SQLite file and the generated secret key."""

import os
import secrets
import tempfile
from pathlib import Path


def secret_key(folder: Path) -> str:
    """The key in the folder, made on first use.

    Where nothing can be stored the key lasts for this process only. That suits the commands and the
    role that need none; serving pages from such a folder is refused.
    """
    key = secrets.token_urlsafe(48)
    try:
        return keep_key(folder, key)
    except OSError:
        return key


def keep_key(folder: Path, key: str) -> str:
    """Stores `key` unless the folder has one, and returns the folder's. Raises OSError."""
    path = folder / "secret-key"
    if stored := _read(path):
        return stored
    from filelock import FileLock  # only a first start pays for it

    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Processes that start together take turns, and the file gets its name only when it is complete.
    with FileLock(folder / "secret-key.lock"):
        if stored := _read(path):
            return stored
        draft = folder / "secret-key.new"
        with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(key)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    return key


def check_writable(folder: Path) -> None:
    """Raises OSError."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except FileNotFoundError:
        return ""

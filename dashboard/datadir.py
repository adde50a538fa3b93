"""The folder for the SQLite file and the generated secret key."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path


def secret_key(folder: Path) -> str:
    """The key in the folder, made on first use.

    Where nothing can be stored the key lasts for this process only. That suits the commands and the
    role that need none; serving pages from such a folder is refused.
    """
    path, key = folder / "secret-key", secrets.token_urlsafe(48)
    try:
        if not path.exists():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Linking a finished file keeps processes that start together on one and the same key.
            with tempfile.NamedTemporaryFile("w", dir=folder) as draft, contextlib.suppress(FileExistsError):
                draft.write(key)
                draft.flush()
                os.fsync(draft.fileno())
                path.hardlink_to(draft.name)
        return path.read_text().strip()
    except OSError:
        return key


def is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True

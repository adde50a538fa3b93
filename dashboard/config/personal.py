"""The settings of `open`, which serves one person on their own kubeconfig."""

import contextlib
import hashlib
import itertools
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from filelock import FileLock, Timeout

# These say how objects are judged and kept. Any other setting is meant for a `serve` in the same shell.
_HEEDED = tuple(
    f"DASHBOARD_{name}"
    for name in (
        *("HEALTH", "HISTORY_", "GRACE_", "LAG_", "AUDIT_"),
        *("APPS", "LOG_FORMAT", "SECRETS", "SERVICE_ACCOUNT_"),
    )
)


def confine_environment(data_dir: Path) -> None:
    """Removes the settings that lead to `serve`'s database, or to any sign-in but the link."""
    for name in list(os.environ):
        if name == "DATABASE_URL" or (name.startswith("DASHBOARD_") and not name.startswith(_HEEDED)):
            del os.environ[name]
    os.environ.update(DASHBOARD_DATA_DIR=str(data_dir / "open"), DASHBOARD_TOKEN_SIGNIN="0")


@contextlib.contextmanager
def own_sessions(folder: Path) -> Iterator[None]:
    """Links and sessions are good for this process alone.

    A browser sends a host's cookies to all its ports, so each process that runs has its own names for them.
    Names are used again, or cookies would pile up with every start.
    """
    for number in itertools.count():
        lock = FileLock(folder / f"cookies-{number}.lock")
        with contextlib.suppress(Timeout):
            lock.acquire(blocking=False)
            break
    suffix = hashlib.sha256(os.fsencode(lock.lock_file)).hexdigest()[:8]
    settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME = f"sessionid-{suffix}", f"csrftoken-{suffix}"
    settings.SESSION_ENGINE = "django.contrib.sessions.backends.cache"
    settings.SIGNIN_LINK_SALT = secrets.token_hex()
    try:
        yield
    finally:
        lock.release()

"""Recognises a full disk behind a database error."""

import errno
import os
import sqlite3

from django.db import connection

from dashboard import config
from dashboard.config.invocation import invocation

# SQLite's write-ahead log grows to about this size before it is used again.
_WORKING_ROOM = 4 * 1024 * 1024
_POSTGRESQL_DISK_FULL = "53100"


def is_tight() -> bool:
    """Whether SQLite's volume lacks the room for its write-ahead log."""
    try:
        volume = os.statvfs(config.current().data_dir)
    except OSError:
        return False
    no_inodes = volume.f_files > 0 and volume.f_favail < 2
    return connection.vendor == "sqlite" and (volume.f_bavail * volume.f_frsize < _WORKING_ROOM or no_inodes)


def is_full(error: BaseException) -> bool:
    cause = error.__cause__ or error
    if isinstance(cause, OSError):
        return cause.errno in (errno.ENOSPC, errno.EDQUOT)
    code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
    # Where it cannot make its shared-memory file or its log, SQLite gives no reason.
    vague = code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
    return (
        code == sqlite3.SQLITE_FULL
        or (vague and is_tight())
        or getattr(cause, "sqlstate", "") == _POSTGRESQL_DISK_FULL
        or os.strerror(errno.ENOSPC) in str(cause)  # a refused connection has no SQLSTATE
    )


def describe(error: BaseException) -> str:
    """A database error on one line or, for a full disk, what to do about it."""
    if not is_full(error):
        return " ".join(str(error).split())
    if connection.vendor == "sqlite":
        return (
            f"The volume of {config.current().data_dir} is full. Enlarge it, or remove other files from it."
        )
    return (
        f"PostgreSQL's disk is full. Enlarge it, or remove history with `{invocation()} purgehistory KIND "
        "--yes`. DASHBOARD_HISTORY_MB keeps history from filling it."
    )

"""Lets several processes start on one database: one migrates at a time, and all hold the same key."""

import contextlib
from collections.abc import Iterator

from django.core.management import CommandError
from django.db import connection
from django.utils.crypto import salted_hmac
from filelock import FileLock

from dashboard import config

_ADVISORY_LOCK = int.from_bytes(b"migrate")
_APPLICATION = "greetings-dashboard key "
# Replicas of different releases compare the names that this gives, so it never changes.
_SALT = "dashboard.migrating"


def alone() -> contextlib.AbstractContextManager[object]:
    """Holds the migration lock. On either database, the lock is released if its holder dies."""
    if connection.vendor == "postgresql":
        return _advisory_lock()
    return FileLock(config.current().data_dir / "migrate.lock")


def join_replicas() -> None:
    """Refuses a generated secret key that differs from the key of a server that is running.

    A server's connections are named after its key, so call this before the first query. A key that an
    operator set may differ: that is how a rolling update replaces it.
    """
    if connection.vendor != "postgresql":
        return
    name = _APPLICATION + salted_hmac(_SALT, "", algorithm="sha256").hexdigest()[:12]
    connection.settings_dict["OPTIONS"].setdefault("application_name", name)
    if config.current().secret_key:
        return
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"
            " AND starts_with(application_name, %s) AND application_name <> %s",
            [_APPLICATION, name],
        )
        if cursor.fetchone():
            raise CommandError(
                "DASHBOARD_SECRET_KEY: another replica uses this database with a different key, so each "
                "would reject the other's sessions. Give them all the same one, from `openssl rand -hex 32`."
            )


@contextlib.contextmanager
def _advisory_lock() -> Iterator[None]:
    # A transaction's lock, on a connection outside the pool, also holds behind PgBouncer.
    with (
        connection.wrap_database_errors,
        connection.Database.connect(**connection.get_connection_params()) as holder,  # type: ignore[attr-defined]
    ):
        for limit in ("statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout"):
            holder.execute(f"SET LOCAL {limit} = 0")
        holder.execute(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
        yield

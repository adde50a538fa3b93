"""Every history test runs on SQLite and on PostgreSQL."""

import contextlib
import sqlite3

import psycopg
import pytest

from tests.support import wait_for


class Database:
    """A dashboard's database, from the outside."""

    def __init__(self, folder, postgres=None):
        self.postgres = postgres
        self.url = postgres and postgres.create_database()
        self.file = folder / "db.sqlite3"
        self.env = {"DASHBOARD_DATA_DIR": folder, "DATABASE_URL": self.url, "DASHBOARD_CLUSTER": "test"}

    def run(self, sql, *values):
        if self.url:
            with psycopg.connect(self.url) as connection:
                cursor = connection.execute(sql.replace("?", "%s"), values)
                return cursor.fetchall() if cursor.description else []
        with contextlib.closing(sqlite3.connect(self.file, timeout=30)) as connection, connection:
            return connection.execute(sql, values).fetchall()

    def revisions(self, uid, columns="r.version"):
        """Oldest first."""
        join = "history_revision r JOIN history_subject s ON s.id = r.subject_id"
        return self.run(f"SELECT {columns} FROM {join} WHERE s.uid = ? ORDER BY r.version", uid)

    def wait_recorded(self, greeting):
        metadata = greeting["metadata"]
        wait_for(lambda: (int(metadata["resourceVersion"]),) in self.revisions(metadata["uid"]), 60)
        return metadata["uid"]

    @contextlib.contextmanager
    def away(self):
        """PostgreSQL is stopped. SQLite is locked by another program, as by a stuck backup tool."""
        if self.postgres:
            self.postgres.stop()
            try:
                yield
            finally:
                self.postgres.start()
        else:
            with contextlib.closing(sqlite3.connect(self.file, timeout=30)) as connection:
                connection.execute("BEGIN EXCLUSIVE")
                yield


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def database(request, tmp_path_factory):
    postgres = request.getfixturevalue("postgres") if request.param == "postgresql" else None
    return Database(tmp_path_factory.mktemp("data"), postgres)

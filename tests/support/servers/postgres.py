"""A real PostgreSQL server on loopback."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from dashboard.sandbox import fetch
from dashboard.sandbox.processes import Port, ProcessGroup
from tests.support import wait_for

_NOBODY = 65534


def _programs():
    if os.geteuid() != 0:
        return fetch("postgresql"), {}
    # PostgreSQL refuses root, and another user cannot enter root's cache.
    shared = Path(tempfile.gettempdir(), "greetings-dashboard-programs")
    shared.mkdir(exist_ok=True)
    assert shared.stat().st_uid == 0, f"{shared} belongs to another user: remove it"
    return fetch("postgresql", into=shared), {"user": _NOBODY, "group": _NOBODY, "cwd": "/"}


class Postgres:
    def __init__(self):
        self.bin, self._as = _programs()
        self._folder = Path(tempfile.mkdtemp(prefix="dashboard-postgres-"))
        self._port, self._group = Port(), ProcessGroup()
        self.port, self.password = self._port.number, secrets.token_hex(12)
        (self._folder / "password").write_text(self.password)
        if self._as:
            os.chown(self._folder, _NOBODY, _NOBODY)
        options = [
            "--no-sync",
            "--encoding=UTF8",
            "--locale=C",
            "--username=dashboard",
            "--auth=scram-sha-256",
        ]
        command = [
            self.bin / "initdb",
            self._folder / "data",
            *options,
            f"--pwfile={self._folder / 'password'}",
        ]
        subprocess.run(command, check=True, capture_output=True, **self._as)
        self.start()

    def url(self, name="postgres"):
        return f"postgres://dashboard:{self.password}@127.0.0.1:{self.port}/{name}"

    def start(self):
        settings = [
            f"port={self.port}",
            "listen_addresses=127.0.0.1",
            "unix_socket_directories=",
            "fsync=off",
        ]
        command = [self.bin / "postgres", "-D", self._folder / "data", *(f"--{each}" for each in settings)]
        self._process = self._group.spawn(command, self._folder / "log", **self._as)

        def answers():
            try:
                psycopg.connect(self.url()).close()
            except psycopg.OperationalError:
                return False
            return True

        wait_for(answers)

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait(30)

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def close(self):
        self.stop()
        self._group.close()
        self._port.close()
        shutil.rmtree(self._folder)

"""History does not fill a small volume. Where other files do, the controller runs and nothing breaks."""

import contextlib
import errno
import os
import secrets
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest

from dashboard.history.retention.sizelimit import share_of_volume
from dashboard.sandbox.processes import Port, ProcessGroup, terminate
from tests.support import ROOT, assert_no_traceback, wait_for
from tests.support.dashboard import MANAGE, Session, environment
from tests.support.kube import greeting_path


class Volume:
    """A small tmpfs. It is in a user namespace, where an ordinary user may mount one."""

    def __init__(self, group, folder, log):
        folder.mkdir()
        script = 'mount -t tmpfs -o size=24m volume "$0" && echo mounted && exec sleep infinity'
        holder = group.spawn(["unshare", "-Urm", "sh", "-c", script, folder], log)
        assert wait_for(log.read_text) == "mounted\n"
        self.from_outside = Path(f"/proc/{holder.pid}/root{folder}")
        self.enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]

    def fill(self):
        with pytest.raises(OSError) as full, (self.from_outside / "filler").open("ab", buffering=0) as file:
            while True:
                file.write(os.urandom(4096))
        assert full.value.errno == errno.ENOSPC


def test_serve_starts_on_a_full_volume_and_history_then_keeps_within_it(
    kube, namespace, tmp_path, start_dashboard
):
    earlier = start_dashboard(role="web", env={"DASHBOARD_NAMESPACES": namespace})
    kube.create_greeting(namespace, "a")
    kube.create_greeting(namespace, "b")
    for message in [*(secrets.token_hex(200_000) for _ in range(10)), "latest"]:
        version = kube.set_message(namespace, "a", message)["metadata"]["resourceVersion"]
    wait_for(lambda: earlier.sql("SELECT 1 FROM history_revision WHERE version = ?", int(version)))
    link = earlier._quick_link("admin")
    earlier.kill()  # so the latest rows are still in SQLite's log

    with contextlib.closing(ProcessGroup()) as group, contextlib.closing(Port()) as port:
        volume = Volume(group, tmp_path / "data", tmp_path / "mount.log")
        for name in ("db.sqlite3", "db.sqlite3-wal", "secret-key"):
            shutil.copy(earlier.data_dir / name, volume.from_outside)
        volume.fill()
        env = environment(**earlier.env | {"DASHBOARD_DATA_DIR": tmp_path / "data"})

        def manage(*args):
            return subprocess.run([*volume.enter, *MANAGE, *args], env=env, capture_output=True, text=True)

        log, bind = tmp_path / "serve.log", f"127.0.0.1:{port.number}"
        server = group.spawn([*volume.enter, *MANAGE, "serve", "--bind", bind], log, env=env, cwd=ROOT)
        refusal = manage("signinlink", "admin").stderr
        assert (
            "is full" in refusal and "remove other files" in refusal and "DASHBOARD_DATA_DIR" not in refusal
        )
        kube.wait_ready(namespace, "a", timeout=90)
        assert f"The volume of {tmp_path / 'data'} is full" in log.read_text()

        assert "is full" in manage("purgehistory", "-n", namespace, "--yes").stderr
        (volume.from_outside / "filler").unlink()
        wait_for(lambda: "has room again" in log.read_text() and "being written again" in log.read_text())
        recovered = len(log.read_text())

        for note in [*(secrets.token_urlsafe(190_000) for _ in range(150)), "the end"]:  # 28 MB, packed
            kube.patch(greeting_path(namespace, "b"), {"metadata": {"annotations": {"note": note}}})
        with Session(f"http://{bind}") as session:
            session.get(link)
            wait_for(lambda: "the end" in session.get(f"/activity/?namespace={namespace}").text, timeout=60)
        assert shutil.disk_usage(volume.from_outside).free > 2**20
        assert terminate(server, patience=30) == 0
        assert "is full" not in log.read_text()[recovered:]
        assert_no_traceback(log.read_text())
        with contextlib.closing(
            sqlite3.connect(shutil.copy(volume.from_outside / "db.sqlite3", tmp_path))
        ) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert db.execute("SELECT 1 FROM history_revision WHERE version = ?", [int(version)]).fetchall()


@pytest.mark.parametrize(
    ("file", "free", "share"),
    [(10, 90, 80), (10, 30, 24), (100, 100_000, 99_076), (100, 0, 90), (10, 0, 9)],
)
def test_history_leaves_room_on_the_volume_and_does_not_vanish_for_other_files(file, free, share):
    assert share_of_volume(file * 2**20, free * 2**20) == share * 2**20

"""A backup of a running SQLite database restores whole."""

import shutil

from tests.support import wait_for
from tests.support.pages import detail, words


def test_a_backup_taken_while_running_restores(kube, namespace, start_dashboard, tmp_path):
    def timeline(dashboard):
        return words(dashboard.session().get(detail(namespace, "saved")).text)

    first = start_dashboard(role="web")
    kube.create_greeting(namespace, "saved", "before the backup")
    kube.set_message(namespace, "saved", "at the backup")
    wait_for(lambda: '"before the backup" "at the backup"' in timeline(first))
    backup = tmp_path / "backup.sqlite3"
    first.manage("backup", backup)
    assert backup.stat().st_mode & 0o777 == 0o600
    assert "exists already" in first.manage("backup", backup, check=False).stderr
    first.stop()
    shutil.rmtree(first.data_dir)

    assert '"before the backup" "at the backup"' in timeline(start_dashboard(role="web", database=backup))

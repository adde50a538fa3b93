"""Several processes on one database."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.dashboard import environment, manage


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_processes_that_start_together_migrate_one_at_a_time(engine, postgres, tmp_path):
    url = postgres.create_database() if engine == "postgresql" else None
    env = environment(DASHBOARD_DATA_DIR=tmp_path, DATABASE_URL=url)
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda user: manage("signinlink", user, "--superuser", env=env), ["ana", "ben"])
    assert ["/accounts/link/" in result.stdout for result in results] == [True, True]


def test_a_replica_that_would_make_a_key_of_its_own_is_refused(postgres, start_dashboard):
    env = {"DATABASE_URL": postgres.create_database()}
    first = start_dashboard(role="web", env=env)
    second = start_dashboard(role="web", env=env, wait=None)
    assert second.process.wait(90) == 1
    assert "DASHBOARD_SECRET_KEY: another replica uses this database with a different key" in second.log
    assert first.probe("/accounts/login/") == 200

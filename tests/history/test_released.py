"""A database of each release opens whole. The dumps in released/ are never edited; a release adds its own."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from tests.history.conftest import Database
from tests.support import wait_for
from tests.support.dashboard import environment, manage
from tests.support.pages import detail, words

DUMPS = sorted(Path(__file__).with_name("released").glob("*.sql"))
TABLES = ["access_user", "access_user_groups", "auth_group"] + [
    f"history_{name}" for name in ("subject", "revision", "eventrecord", "auditentry", "review")
]
TABLES_SINCE_0_2 = [f"history_{name}" for name in ("change", "edit", "transition")]
OUTBOX = [f"notify_{name}" for name in ("receiver", "incident", "delivery")]


@pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.stem)
def test_it_opens_whole(dump, request, tmp_path, start_dashboard):
    database = Database(tmp_path, request.getfixturevalue("postgres") if "postgresql" in dump.name else None)
    with closing(
        psycopg.connect(database.url, autocommit=True) if database.url else sqlite3.connect(database.file)
    ) as connection:
        (connection.execute if database.url else connection.executescript)(dump.read_text())

    def rows(tables):
        found = {(table, *row) for table in tables for row in database.run(f"SELECT id FROM {table}")}
        assert {table for table, _ in found} == set(tables)
        return found

    has_verdicts = not dump.name.startswith("0.1.")
    tables = TABLES + TABLES_SINCE_0_2 if has_verdicts else TABLES
    before = rows(tables)
    if has_verdicts:  # before a server runs, which gives up old news
        outbox = rows(OUTBOX)
        manage("migrate", env=environment(**database.env))
        assert rows(OUTBOX) == outbox
        assert database.run("SELECT told FROM notify_incident ORDER BY told") == [(False,), (True,)]
    ((namespace,),) = database.run("SELECT DISTINCT namespace FROM history_subject")
    # Age is retention's business, not a migration's.
    settings = {"DASHBOARD_HISTORY_DAYS": 30000, "DASHBOARD_AUDIT_DAYS": 30000}
    kinds = {"DASHBOARD_KINDS": "greetings.k8s.test.io,@workloads"} if has_verdicts else {}
    dashboard = start_dashboard(role="web", env=database.env | settings | kinds)
    session = dashboard.session()

    kept = words(session.get(detail(namespace, "kept")).text)
    for told in (
        '"first words" "欢迎 \\u0000 edited"',
        "Spec changed by admin",
        "after the review",
        "Ready in",
        "Published",
    ):
        assert told in kept
    assert "Deleted by admin" in words(session.get(detail(namespace, "gone")).text)
    assert "looks right" in session.get("/admin/history/review/").text
    assert "reviewer" in session.get("/admin/history/auditentry/").text
    feed = wait_for(
        lambda: "message changed" in (page := session.get(f"/changes/?namespace={namespace}").text) and page
    )
    if has_verdicts:
        assert re.search("Took effect Greeting .*?message .*? admin", words(feed))
        assert "Failed Deployment" in words(feed) and "before verdicts were kept" not in feed
        changes = session.get(f"/api/v1/changes/?namespace={namespace}").json()["items"]
        assert {each["source"] for each in changes} == {None}
        failed = words(session.get("/changes/7/").text)
        assert "shop/web:1.3" in failed and "cannot pull the image shop/web:missing" in failed
    else:
        verdicts = set(re.findall(r'data-verdict="(\w*)"', feed))
        assert verdicts <= {"", "effective"}, "only the deletions found just now have one"
        assert re.search("Not known Greeting .*?message .*? admin .*? before verdicts were kept", words(feed))
    assert before <= rows(tables)


def test_the_models_and_their_migrations_agree(tmp_path):
    assert (
        "No changes"
        in manage(
            "makemigrations", "--check", "--dry-run", env=environment(DASHBOARD_DATA_DIR=tmp_path)
        ).stdout
    )

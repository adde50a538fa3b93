"""What was written against a release keeps working. Its files here are never edited."""

import json
from contextlib import closing
from operator import attrgetter
from pathlib import Path

import psycopg
import pytest

from dashboard.access.authn.sealing import unseal
from dashboard.history import audit
from dashboard.sandbox.processes import Port
from tests.released import names
from tests.server.scraping import Scraper
from tests.support import wait_for
from tests.support.kube import core_path

HERE = Path(__file__).parent
RELEASED = {line for path in HERE.glob("*.txt") for line in path.read_text().splitlines()}
SIGNED_IN = json.loads((HERE / "0.1.session.json").read_text())


def missing(sort, today):
    released = {line for line in RELEASED if line.startswith(f"{sort} ")}
    assert released
    return sorted(released - set(today))


@pytest.mark.parametrize(
    ("sort", "today"),
    [
        ("command", names.commands),
        ("route", names.routes),
        ("setting", names.settings),
        ("value", names.chart_values),
    ],
)
def test_released_names_are_still_there(sort, today):
    assert missing(sort, today()) == []


def test_what_the_manual_on_controllers_shows_is_still_there():
    from dashboard.cluster.cluster import Cluster
    from dashboard.cluster.controller import Controller, Retry
    from dashboard.cluster.credentials import Target
    from dashboard.cluster.errors import ApiError
    from dashboard.cluster.kinds import Kind
    from dashboard.extensions import Extension

    class Example(Controller):
        watches, name = "passwords.example.com", "password-controller"

        async def reconcile(self, key):
            raise Retry

    example = Example(Cluster(Target("https://127.0.0.1:1", "", "default")))
    members = "workers own get write_owned write_status events.normal events.warning client.find start_over"
    assert all(map(callable, attrgetter(*members.split()[1:])(example))) and example.workers == 16
    assert {"has_status_subresource", "keeps_status_field"} <= set(dir(Kind)) and hasattr(Controller, "kind")
    assert Extension(controller=Example, crd=HERE, samples=HERE, workloads=()).kind == Example.watches
    assert ApiError(404, "NotFound", "It is gone.").status == 404


def test_the_entry_points_and_the_audit_logger_keep_their_names():
    from dashboard import settings

    assert (settings.ASGI_APPLICATION, settings.ROOT_URLCONF) == (
        "dashboard.asgi.application",
        "dashboard.urls",
    )
    assert audit.log.name == "dashboard.audit"


def test_a_token_that_a_release_sealed_can_be_read(settings):
    settings.SECRET_KEY = SIGNED_IN["secret_key"]
    assert unseal(SIGNED_IN["sealed_token"]) == "a-token"


def test_metrics_keep_their_names_and_a_browser_stays_signed_in(kube, namespace, start_dashboard, postgres):
    url = postgres.create_database()
    with closing(Port()) as port:
        scraper = Scraper(port)
        env = scraper.env | {"DASHBOARD_SECRET_KEY": SIGNED_IN["secret_key"], "DATABASE_URL": url}
        dashboard = start_dashboard(env=env)
        kube.create(core_path(namespace, "configmaps"), {"metadata": {"name": "greeting-blocked"}})
        kube.create_greeting(namespace, "blocked")
        wait_for(lambda: scraper("greetings_dashboard_failed_objects"))
        assert missing("metric", names.metrics(scraper.families())) == []

    with psycopg.connect(url) as database:
        database.execute(
            "INSERT INTO access_user (id, username, password, subject, date_joined, source, issuer, "
            "is_superuser, is_staff, is_active, first_name, last_name, email) "
            "VALUES (%s, %s, %s, 'kim', now(), 'local', '', true, true, true, '', '', '')",
            SIGNED_IN["user"],
        )
        database.execute("INSERT INTO django_session VALUES (%s, %s, now() + '1 day')", SIGNED_IN["session"])
        connected = {name for (name,) in database.execute("SELECT application_name FROM pg_stat_activity")}
    assert SIGNED_IN["replica_name"] in connected, "replicas of two releases must recognise each other's key"
    browser = dashboard.session(None)
    page = browser.get("/access/", cookies={"sessionid": SIGNED_IN["session"][0]}, allow_redirects=False)
    assert (page.status_code, "kim" in page.text) == (200, True)

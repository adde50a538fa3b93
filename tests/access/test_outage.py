"""While the API server is unreachable, only reads that were allowed stay so, for 15 minutes."""

import asyncio

import pytest

from dashboard.access.authz.cache import NoAnswer, ReviewCache
from dashboard.cluster.client import Client
from dashboard.cluster.connection import Connection
from dashboard.cluster.credentials import Target
from tests.access.sockets import refusal
from tests.support import stays, wait_for
from tests.support.pages import LIST, detail, listed
from tests.support.people import EDIT, accounts, grant, rule
from tests.support.timers import timers


def test_the_stale_page_remains(kube, proxy, namespace, start_dashboard):
    dashboard = start_dashboard(
        proxy, role="web", env={"DASHBOARD_NAMESPACES": namespace} | timers(FRESH_SECONDS=2)
    )
    known, new = accounts(dashboard, "known", "new", group="team")
    grant(kube, "dashboard:team", namespace, rule(EDIT), kind="Group")
    kube.create_greeting(namespace, "a")
    wait_for(lambda: ">Save<" in known.get(detail(namespace, "a")).text and listed(known.get(LIST).text))

    proxy.refuse()
    wait_for(lambda: "No news from the cluster" in known.get(LIST).text)
    # Write rights are not kept, so the buttons go exactly when the fresh answers run out.
    wait_for(lambda: ">Save<" not in known.get(detail(namespace, "a")).text)
    stays(lambda: listed(known.get(LIST).text) == ["a"] and known.get(detail(namespace, "a")).ok, 2)
    assert new.get(LIST).status_code == 503
    # The review refuses it. A write that was tried and found the cluster away would fail as well.
    answer = known.post(f"{detail(namespace, 'a')}act/", {"action": "pause"})
    assert answer.status_code == 403 and "No answer counts as a no" in answer.text
    patches = dashboard.sql("SELECT person, result FROM history_auditentry WHERE action = 'patch'")
    assert patches == [("known", "refused")]
    assert "annotations" not in kube.greeting(namespace, "a")["metadata"]


def test_a_token_session_outlives_a_cluster_that_throttles_or_is_away(
    kube, proxy, namespace, start_dashboard
):
    dashboard = start_dashboard(proxy, role="web")
    session = dashboard.session(None)
    session.post("/accounts/token/", {"token": kube.service_account(namespace, "robot")})
    dashboard.restart()  # which forgets the answer about the token

    for status in (429, 502):
        with proxy.answer(status, headers={"Retry-After": "30"}, times=None, path="tokenreviews"):
            answer = session.get("/access/")
            assert answer.status_code == 503 and "try again" in answer.text and proxy.url not in answer.text
            assert refusal(dashboard, "/", session) is None
            assert session.post("/accounts/token/", {"token": "any"}).status_code == 503
    assert dashboard.sql("SELECT * FROM access_signinattempt") == []
    wait_for(lambda: f"{namespace}:robot" in session.get("/access/").text)


def test_a_process_that_is_starting_refuses_no_page_for_good(proxy, start_dashboard):
    with proxy.hold(method="GET"):
        dashboard = start_dashboard(proxy, role="web", wait="/healthz", env={"DASHBOARD_KINDS": "*"})
        assert refusal(dashboard, LIST, dashboard.session()) is None
    wait_for(lambda: refusal(dashboard, "/resources/nothing.example.com/", dashboard.session()) == 4403)


def test_an_old_answer_stands_in_for_fifteen_minutes(proxy):
    async def scenario():
        now, connection = 0.0, Connection(Target.from_kubeconfig(str(proxy.kubeconfig)))
        answers = ReviewCache(clock=lambda: now)

        def get(grace=True):
            return answers.get("version", lambda: Client(connection).get("/version"), grace)

        answer = await get()
        now = 24
        assert await get() is answer
        now = 30
        assert (answer := await get()) and len(proxy.seen(path="/version")) == 2
        proxy.refuse()
        now = 30 + 14 * 60
        assert await get() is answer
        with pytest.raises(NoAnswer):
            await get(grace=False)
        now = 30 + 15 * 60
        with pytest.raises(NoAnswer):
            await get()

        # Once the server is back, a failure long ago lets no old answer stand in.
        proxy.recover()
        now += 60
        answer = await get()
        proxy.refuse()
        now += 60
        assert await get() is answer
        proxy.recover()
        now += 60
        assert await get() is not answer
        await connection.close()

    asyncio.run(scenario())

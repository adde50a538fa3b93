"""While the API server is unreachable, only reads that were allowed stay so, for 15 minutes."""

import asyncio

import pytest

from dashboard.access.answers import Answers, NoAnswer
from dashboard.cluster.client import Client
from dashboard.cluster.connection import Connection
from dashboard.cluster.credentials import Target
from tests.support import stays, wait_for
from tests.support.pages import LIST, detail, listed
from tests.support.people import EDIT, accounts, grant, rule


def test_the_stale_page_remains(kube, proxy, namespace, start_dashboard):
    dashboard = start_dashboard(proxy, role="web", env={"DASHBOARD_NAMESPACES": namespace})
    known, new = accounts(dashboard, "known", "new", group="team")
    grant(kube, "dashboard:team", namespace, rule(EDIT), kind="Group")
    kube.create_greeting(namespace, "a")
    wait_for(lambda: known.get(detail(namespace, "a")).ok and listed(known.get(LIST).text))

    proxy.refuse()
    wait_for(lambda: "No news from the cluster" in known.get(LIST).text)
    # Write rights are not kept, so the buttons go exactly when the fresh answers run out.
    wait_for(lambda: ">Save<" not in known.get(detail(namespace, "a")).text, 40)
    stays(lambda: listed(known.get(LIST).text) == ["a"] and known.get(detail(namespace, "a")).ok, 2)
    assert new.get(LIST).status_code == 503
    assert not known.post(f"{detail(namespace, 'a')}act/", {"action": "pause"}).ok


def test_an_old_answer_stands_in_for_fifteen_minutes(proxy):
    async def scenario():
        now, connection = 0.0, Connection(Target.from_kubeconfig(str(proxy.kubeconfig)))
        answers = Answers(clock=lambda: now)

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

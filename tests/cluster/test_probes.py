"""/healthz fails only for what a new process would mend, and /readyz only until the first list."""

import asyncio
import contextlib
from types import SimpleNamespace

import pytest

from dashboard.cluster.tasks import Supervisor
from dashboard.runtime.cluster import Role
from dashboard.runtime.process import Process
from dashboard.server.probes import with_probes
from tests.support import assert_no_traceback, stays, wait_for
from tests.support.following import Follower
from tests.support.pages import LIST, words


def test_an_outage_fails_no_probe_in_any_role_once_the_first_list_has_loaded(proxy, start_dashboard):
    def probes():
        return {(dashboard.probe("/healthz"), dashboard.probe("/readyz")) for dashboard in dashboards}

    proxy.refuse()
    dashboards = [start_dashboard(proxy, role=role.value, wait=None) for role in Role]
    wait_for(lambda: probes() == {(200, 503)}, timeout=90)

    with contextlib.closing(dashboards[0].session()) as session:
        assert "Waiting for the cluster Cannot connect to" in words(session.get(LIST).text)
        proxy.recover()
        wait_for(lambda: probes() == {(200, 200)})
        proxy.refuse()
        wait_for(lambda: "No news from the cluster" in session.get(LIST).text)
    # Long enough for a task that dies of the outage to be given up on.
    stays(lambda: probes() == {(200, 200)}, 5)

    assert [dashboard.stop() for dashboard in dashboards] == [0, 0, 0]
    assert_no_traceback(*(dashboard.log for dashboard in dashboards))


def test_a_task_that_keeps_dying_fails_healthz_until_it_runs_steadily(kube, namespace, monkeypatch):
    async def healthz():
        sent = asyncio.Queue()
        await with_probes(process)({"type": "http", "path": "/healthz"}, sent.get, sent.put)
        return sent.get_nowait()["status"], sent.get_nowait()["body"].decode().strip()

    async def work():
        assert mended
        await asyncio.Event().wait()

    mended = False
    process = Process(Role.CONTROLLER)
    with contextlib.closing(Follower(kube.kubeconfig, namespace)) as follower:
        process.clusters.append(SimpleNamespace(kube=follower.cluster))
        assert follower.call(healthz) == (200, "ok")
        follower.call(follower.cluster.tasks.start, "doomed", work)
        wait_for(lambda: follower.call(healthz) == (503, "keeps dying: doomed"))
        mended = True
        monkeypatch.setattr("dashboard.cluster.tasks._STEADY_SECONDS", 0.5)
        wait_for(lambda: follower.call(healthz) == (200, "ok"))


@pytest.mark.parametrize("death", [RuntimeError, asyncio.CancelledError, None])
def test_a_task_that_dies_once_is_started_again(death):
    async def scenario():
        tasks, deaths, revived = Supervisor(), [death], asyncio.Event()

        async def work():
            if not deaths:
                revived.set()
                await asyncio.Event().wait()
            if error := deaths.pop():
                raise error

        tasks.start("work", work)
        await asyncio.wait_for(revived.wait(), 30)
        assert tasks.failing() == []
        await tasks.stop_all()

    asyncio.run(scenario())

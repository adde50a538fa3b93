"""The Lease's corner cases, between candidates in one process."""

import asyncio
import contextlib
from functools import partial

import pytest

from tests.support import stays, wait_for
from tests.support.following import Follower


@pytest.fixture
def lease(namespace):
    return f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/contest"


@pytest.fixture
def stand(kube, namespace, proxy):
    with contextlib.closing(Follower(kube.kubeconfig_for(None, proxy.url, namespace), namespace)) as process:

        def stand(lead=lambda: asyncio.Event().wait()):
            process.cluster.elections.clear()
            election = process.cluster.election("contest")
            process.call(process.cluster.tasks.start, election.identity, partial(election.run, lead))
            return election

        stand.down = lambda election: process.call(process.cluster.tasks.stop, election.identity)
        yield stand


def test_of_candidates_that_find_no_lease_one_wins(proxy, stand):
    with proxy.hold(method="POST", path="leases") as creates:
        candidates = [stand() for _ in range(3)]
        wait_for(lambda: creates.hits == 3)
    wait_for(lambda: all(candidate.holder for candidate in candidates))
    assert sum(candidate.leading for candidate in candidates) == 1


def test_a_deleted_lease_makes_no_second_leader(kube, lease, stand):
    leader = stand()
    wait_for(lambda: leader.leading)
    standby = stand()
    wait_for(lambda: standby.holder)
    kube.delete(lease)
    assert wait_for(lambda: kube.get(lease))["spec"]["holderIdentity"] == leader.identity
    stays(lambda: leader.leading and not standby.leading)


def test_a_leader_steps_down_when_the_lease_names_another(kube, lease, stand):
    leader = stand()
    wait_for(lambda: leader.leading)
    kube.patch(lease, {"spec": {"holderIdentity": "another"}})
    wait_for(lambda: not leader.leading and leader.holder == "another")
    stand.down(leader)
    assert kube.get(lease)["spec"]["holderIdentity"] == "another"


def test_a_claim_whose_answer_never_came_is_released_too(kube, lease, proxy, stand):
    proxy.delay_response(30, times=1, method="POST")
    candidate = stand()
    wait_for(lambda: kube.get(lease))
    stand.down(candidate)
    assert kube.get(lease)["spec"]["holderIdentity"] == ""


def test_work_that_ends_is_started_again(stand):
    terms = []

    async def lead():
        terms.append("began")

    stand(lead)
    wait_for(lambda: len(terms) >= 2)

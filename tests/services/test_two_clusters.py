"""One process serves two clusters through the services, and keeps their objects, rights and history apart."""

import asyncio
from dataclasses import replace

import pytest

from dashboard import config
from dashboard.access.identity import Identity
from dashboard.access.models import User
from dashboard.cluster.credentials import Target
from dashboard.config.threads import in_thread
from dashboard.history.models import AuditEntry
from dashboard.resources.objects import Key
from dashboard.resources.paths import put
from dashboard.runtime.cluster import Role
from dashboard.runtime.process import Process
from dashboard.services.caller import Caller
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.editing import writes
from dashboard.services.errors import Refusal
from dashboard.services.objects.activity import ActivityQuery, open_activity
from dashboard.services.objects.lists import ListQuery, open_list
from dashboard.services.objects.reading import open_object
from tests.support import CRD
from tests.support.following import GREETINGS
from tests.support.people import EDIT, grant, rule


async def until(condition):
    async with asyncio.timeout(30):
        while not (found := await condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return found


@pytest.mark.django_db(transaction=True)
def test_each_cluster_has_its_own_objects_rights_and_history(kube, namespace, own_kube):
    own_kube.apply(CRD)
    own_kube.create_namespace(namespace)
    planes, key = {"staging": kube, "production": own_kube}, Key(namespace, "welcome")
    for name, plane in planes.items():
        plane.create_greeting(*key, f"Hello from {name}")
    grant(kube, "dashboard:kim", namespace, rule(EDIT))
    grant(own_kube, "robot", namespace, rule(EDIT))
    admin, kim, robot = (
        User(username="admin", is_superuser=True),
        User(username="kim"),
        User(username="robot"),
    )
    kim.act_as(Identity.of("dashboard:kim", []))
    robot.act_as(Identity("robot", (), cluster="staging"))

    async def messages(user, cluster):
        reader = await open_list(Caller(user, cluster), GREETINGS, ListQuery(namespace))
        return [row.entry.load().spec["message"] for row in reader.read().rows]

    async def steps(cluster):
        reader = await open_activity(Caller(admin, cluster), ActivityQuery.parse({"namespace": namespace}))
        return [line.revision.resource.spec["message"] for line in (await in_thread(reader.read)).lines]

    async def scenario(staging, production):
        assert await until(lambda: messages(admin, staging)) == ["Hello from staging"]
        assert await until(lambda: messages(admin, production)) == ["Hello from production"]
        assert await messages(kim, staging) == ["Hello from staging"]
        for stranger in (kim, robot):
            with pytest.raises(Refusal, match="You lack the verb"):
                await messages(stranger, production)

        judged = []
        for cluster in (staging, production):
            cluster.judgements.changed.connect(
                lambda _, key, cluster=cluster: judged.append((cluster.name, key))
            )
        kind = staging.served_watch(GREETINGS).kind
        await writes.update(
            Caller(kim, staging), kind, key, lambda now: put(now.raw, ("spec", "message"), "Hi")
        )
        await until(lambda: asyncio.sleep(0, ("staging", key) in judged))
        judged.clear()
        await asyncio.to_thread(own_kube.patch_status, *key, {"ready": True, "observedGeneration": 1})

        async def is_ready():
            reader = await open_object(Caller(admin, production), GREETINGS, key)
            return reader.read().entry.health.state == "Ready"

        async def is_recorded():
            return await steps(staging) == ["Hi", "Hello from staging"] and len(await steps(production)) == 2

        await until(is_ready)
        await until(lambda: asyncio.sleep(0, ("production", key) in judged))
        assert ("staging", key) not in judged, "the object of that name in the other cluster is as it was"
        await until(is_recorded)
        assert set(await steps(production)) == {"Hello from production"}

    async def serve():
        process = Process(Role.WEB)
        for name, plane in planes.items():
            settings = replace(config.current(), cluster=name)
            process.add(ServedCluster(Target.from_kubeconfig(str(plane.kubeconfig)), settings, Role.WEB))
        try:
            await until(
                lambda: asyncio.sleep(0, all(cluster.kube.has_loaded() for cluster in process.clusters))
            )
            await scenario(*process.clusters)
        finally:
            await process.stop()

    asyncio.run(serve())
    assert list(AuditEntry.objects.values_list("cluster__name", "person", "result")) == [
        ("staging", "kim", "done")
    ]

"""Applications that a suite writes itself. No controller or node runs, so nothing else changes."""

import asyncio

from benchmarks import pods
from benchmarks.rig import Rig
from dashboard.cluster.kinds import CONFIG_MAPS, EVENTS, Kind
from dashboard.resources.objects import Json, Resource

PODS, _SERVICES = Kind("", "v1", "pods", "Pod"), Kind("", "v1", "services", "Service")
DEPLOYMENTS = Kind("apps", "v1", "deployments", "Deployment")
REPLICA_SETS = Kind("apps", "v1", "replicasets", "ReplicaSet")
NAMESPACE = "shop"
REVISION = "deployment.kubernetes.io/revision"


async def create(
    rig: Rig,
    kind: Kind,
    app: str,
    name: str,
    owner: Resource | None = None,
    revision: str = "1",
    **fields: Json,
) -> Resource:
    metadata: Json = {"name": name, "labels": {"app": app}, "annotations": {REVISION: revision}}
    if owner:
        named = {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid}
        metadata["ownerReferences"] = [named | {"controller": True}]
    return Resource(await rig.client.create(kind.path(NAMESPACE), {"metadata": metadata, **fields}))


async def create_app(rig: Rig, app: str, replicas: int, full: bool = False) -> None:
    """A Deployment with its ReplicaSet, Pods, Service and the ConfigMap that they read.

    A `full` Pod is of about 10 kB, and has an Event.
    """
    labels, pod = {"app": app}, pods.spec(app, full)
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    counts = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), replicas)

    await create(rig, CONFIG_MAPS, app, app, data={"mode": "a"})
    await create(rig, _SERVICES, app, app, spec={"selector": labels, "ports": [{"port": 80}]})
    owner = None
    for kind, more in [(DEPLOYMENTS, {"updatedReplicas": replicas}), (REPLICA_SETS, {})]:
        owner = await create(rig, kind, app, app, owner, spec=spec)
        status = counts | more | {"observedGeneration": owner.generation}
        await rig.client.patch(f"{kind.path(NAMESPACE, app)}/status", {"status": status})
    left = iter(range(replicas))

    async def create_pods() -> None:
        for number in left:
            made = await create(rig, PODS, app, f"{app}-{number}", owner, spec=pod)
            await report_pod(rig, made.name, None, full)
            if full:
                await tell_started(rig, made)

    await asyncio.gather(*(create_pods() for _ in range(10)))


async def tell_started(rig: Rig, pod: Resource) -> None:
    about = {"kind": "Pod", "namespace": NAMESPACE, "name": pod.name, "uid": pod.uid}
    said = {"type": "Normal", "reason": "Started", "message": "Started container app"}
    event = {"metadata": {"name": pod.name}, "involvedObject": about}
    await rig.client.create(EVENTS.path(NAMESPACE), {**event, **said})


async def report_pod(rig: Rig, pod: str, state: Json | None, full: bool = False) -> None:
    await rig.client.patch(f"{PODS.path(NAMESPACE, pod)}/status", {"status": pods.status(pod, state, full)})

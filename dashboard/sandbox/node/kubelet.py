"""Registers the Node, serves logs and metrics, and gives each Pod that is bound to it a simulation."""

import asyncio
import ssl
from functools import partial
from pathlib import Path

import aiohttp
from aiohttp import web

from dashboard.sandbox.credentials import CONTROLLER_MANAGER, Credentials
from dashboard.sandbox.node import ADDRESS, LABEL, NAME, REGISTERED, clock, logs, metrics
from dashboard.sandbox.node.api import Api, Json
from dashboard.sandbox.node.host import Host
from dashboard.sandbox.node.pod import Pod

CAPACITY = {"cpu": "32", "memory": "128Gi", "ephemeral-storage": "100Gi", "pods": "6000"}
CONDITIONS = (
    ("MemoryPressure", "False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
    ("DiskPressure", "False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
    ("PIDPressure", "False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
    ("Ready", "True", "KubeletReady", "this node is simulated, and runs no container"),
)
EVENT_WRITERS = 2

Pods = dict[tuple[str, str], Pod]


async def run(folder: Path, url: str, backoff: float) -> None:
    keys = Credentials(folder)
    async with (
        aiohttp.ClientSession(
            url,
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=keys.ca)),
            # The part before the slash becomes the field manager.
            headers={
                "Authorization": f"Bearer {keys.token(CONTROLLER_MANAGER)}",
                "User-Agent": "kubelet/simulated",
            },
            timeout=aiohttp.ClientTimeout(),
        ) as session,
        asyncio.TaskGroup() as group,
    ):
        api = Api(session)
        host = Host(api, folder / "node", backoff)
        pods: Pods = {}
        for kind in ("configMap", "secret"):
            put, remove = partial(host.references.put, kind), partial(host.references.remove, kind)
            group.create_task(api.follow(f"{kind.lower()}s", put, remove))
        for _ in range(EVENT_WRITERS):
            group.create_task(host.events.run())
        changed, deleted = partial(_changed, host, pods), partial(_deleted, pods)
        group.create_task(api.follow("pods", changed, deleted, fields=f"spec.nodeName={NAME}"))
        port = await _serve(keys, pods)
        await metrics.register(api, port)
        await _register(api, port)
        (folder / REGISTERED).touch()


def _changed(host: Host, pods: Pods, item: Json) -> None:
    key = item["metadata"]["namespace"], item["metadata"]["name"]
    if key in pods:
        pods[key].update(item)
    else:
        pods[key] = Pod(host, item)


def _deleted(pods: Pods, item: Json) -> None:
    if pod := pods.pop((item["metadata"]["namespace"], item["metadata"]["name"]), None):
        pod.forget()


async def _serve(keys: Credentials, pods: Pods) -> int:
    """Logs hold values from ConfigMaps, so only the API server's certificate is let in."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=keys.kubelet_client)
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(keys.certificate, keys.key)
    application = logs.application(pods)
    application.add_routes(metrics.routes(pods))
    runner = web.AppRunner(application, access_log=None, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, ADDRESS, 0, ssl_context=context).start()
    return int(runner.addresses[0][1])


async def _register(api: Api, port: int) -> None:
    path = f"/api/v1/nodes/{NAME}"
    labels = {LABEL: "true", "kubernetes.io/hostname": NAME, "kubernetes.io/os": "linux"}
    await api.request("POST", "/api/v1/nodes", {"metadata": {"name": NAME, "labels": labels}})
    version = await api.request("GET", "/version") or {}
    times = {"lastHeartbeatTime": clock.stamp(), "lastTransitionTime": clock.stamp()}
    status = {
        "capacity": CAPACITY,
        "allocatable": CAPACITY,
        "addresses": [{"type": "InternalIP", "address": ADDRESS}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        "conditions": [
            dict(zip(("type", "status", "reason", "message"), each, strict=True)) | times
            for each in CONDITIONS
        ],
        "nodeInfo": {
            "kubeletVersion": version.get("gitVersion", ""),
            "containerRuntimeVersion": "simulated://0",
            "operatingSystem": "linux",
            "architecture": "amd64",
        },
    }
    node = await api.request("PATCH", f"{path}/status", {"status": status})
    if node is None:
        raise SystemExit(f"The API server refused the Node {NAME}.")
    # Admission taints a new Node, and the node lifecycle controller, which would undo that, does not run.
    taints = [
        each for each in node["spec"].get("taints", []) if each["key"] != "node.kubernetes.io/not-ready"
    ]
    await api.request("PATCH", path, {"spec": {"taints": taints}})

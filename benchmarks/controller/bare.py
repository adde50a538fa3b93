"""What the floor and kopf share: a session and the bodies of the writes. It imports nothing of ours."""

import base64
import os
import ssl
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import aiohttp
import orjson
import yaml

# Our controller has as many writes in flight: 16 workers, and 8 for Events.
IN_FLIGHT = 24

Object = Mapping[str, Any]


class Api:
    def __init__(self, connections: int) -> None:
        config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        trust = ssl.create_default_context(
            cadata=base64.b64decode(cluster["certificate-authority-data"]).decode()
        )
        self.server: str = cluster["server"]
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trust, limit=connections),
            headers={"Authorization": f"Bearer {user['token']}", "User-Agent": "rival-controller"},
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def write(self, method: str, path: str, body: Object) -> None:
        headers = {
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"
        }
        async with self.session.request(
            method, self.server + path, data=orjson.dumps(body), headers=headers, raise_for_status=True
        ) as response:
            await response.read()

    async def publish(self, greeting: Object) -> None:
        metadata = greeting["metadata"]
        name, path = f"greeting-{metadata['name']}", f"/api/v1/namespaces/{metadata['namespace']}/configmaps"
        body = {
            "metadata": {
                "name": name,
                "labels": {"app.kubernetes.io/managed-by": "greetings-controller"},
                "annotations": {"k8s.test.io/generation": str(metadata["generation"])},
                "ownerReferences": [reference(greeting) | {"controller": True}],
            },
            "data": {"message": greeting["spec"]["message"]},
        }
        if greeting.get("status"):
            await self.write("PUT", f"{path}/{name}", body)
        else:
            await self.write("POST", path, body)


def is_answered(greeting: Object) -> bool:
    return bool(greeting.get("status", {}).get("observedGeneration") == greeting["metadata"]["generation"])


def reference(greeting: Object) -> dict[str, Any]:
    identity = {"apiVersion": greeting["apiVersion"], "kind": greeting["kind"]}
    return identity | {key: greeting["metadata"][key] for key in ("name", "uid")}


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def message(greeting: Object) -> str:
    metadata = greeting["metadata"]
    return f"Generation {metadata['generation']} is published in ConfigMap greeting-{metadata['name']}."


def status(greeting: Object) -> dict[str, Any]:
    observed = {"observedGeneration": greeting["metadata"]["generation"]}
    ready = {"type": "Ready", "status": "True", "reason": "Published", "message": message(greeting)}
    return observed | {
        "ready": True,
        "configMap": f"greeting-{greeting['metadata']['name']}",
        "conditions": [ready | observed | {"lastTransitionTime": now()}],
    }

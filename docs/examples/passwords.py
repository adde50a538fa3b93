"""A whole controller: each Password gets a Secret with a random value of the wanted length."""

import asyncio
import base64
import logging
import secrets
import signal

from dashboard.cluster.cluster import Cluster
from dashboard.cluster.controller import Controller
from dashboard.cluster.credentials import Target
from dashboard.cluster.kinds import Kind
from dashboard.resources.objects import Json, Key, Resource, dig, text

SECRETS = Kind("", "v1", "secrets", "Secret")
MANAGED_BY = "app.kubernetes.io/managed-by"


class PasswordController(Controller):
    watches = "passwords.example.com"
    name = "password-controller"

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.secrets = self.own(SECRETS, f"{MANAGED_BY}={self.name}")

    async def reconcile(self, key: Key) -> None:
        password = self.get(key)
        if password is None or password.deleting:
            return  # garbage collection removes the Secret
        secret = self.get(key, self.secrets)
        if secret is None or not fits(secret, password):
            await self.write_owned(SECRETS, new_secret(password, secret))
            self.events.normal(password, "Generated", f"Wrote a new value to Secret {key.name}.")
        status = {"ready": True, "observedGeneration": password.generation}
        if password.status != status:
            await self.write_status(password, status)


def fits(secret: Resource, password: Resource) -> bool:
    value = base64.b64decode(text(dig(secret.raw, "data", "password")))
    owned = any(owner.get("uid") == password.uid for owner in secret.owners)
    return owned and len(value) == password.spec["length"]


def new_secret(password: Resource, current: Resource | None) -> Json:
    length = password.spec["length"]
    owner = {"apiVersion": password.api_version, "kind": "Password", "name": password.name}
    metadata = {
        "namespace": password.namespace,
        "name": password.name,
        "resourceVersion": str(current.version) if current else "",
        "labels": {MANAGED_BY: PasswordController.name},
        "ownerReferences": [owner | {"uid": password.uid, "controller": True}],
    }
    return {"metadata": metadata, "stringData": {"password": secrets.token_urlsafe(length)[:length]}}


async def main() -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    cluster = Cluster(Target.find())
    PasswordController(cluster).start()
    cluster.start()
    await stopping.wait()
    await cluster.stop()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    asyncio.run(main())

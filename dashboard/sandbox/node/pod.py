"""The life of one Pod: volumes, init containers, containers, and its end."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from typing import Any

from dashboard.sandbox.node import behaviour, clock, status
from dashboard.sandbox.node.api import Json
from dashboard.sandbox.node.container import Container
from dashboard.sandbox.node.events import Recorder
from dashboard.sandbox.node.host import Host

STORAGE = "ephemeral-storage"

log = logging.getLogger(__name__)


class Pod:
    """Begins from the status that the Pod has, so a restarted node restarts nothing."""

    def __init__(self, host: Host, item: Json) -> None:
        self.host, self.item = host, item
        self.namespace, self.name, self.uid = (item["metadata"][key] for key in ("namespace", "name", "uid"))
        self.title = f"{self.name}_{self.namespace}({self.uid})"
        self.events = Recorder(host.events, item, refill=host.longest_backoff)
        self.first_reason = "PodInitializing" if self.spec.get("initContainers") else "ContainerCreating"
        self._written: Json = item["status"]
        self.address: str = self._written.get("podIP", "")
        host.addresses.add(self.address)
        self.start_time: str = self._written.get("startTime") or clock.stamp()
        self.outcome: Json = {}
        """The phase, reason and message of a Pod that has ended."""
        if self._written["phase"] in ("Succeeded", "Failed"):
            self.outcome = {key: self._written.get(key) for key in ("phase", "reason", "message")}
        known = [*self._written.get("initContainerStatuses", []), *self._written.get("containerStatuses", [])]
        statuses = {each["name"]: each for each in known}
        self.containers = [
            Container(self, spec, statuses.get(spec["name"]), init=field == "initContainers")
            for field in ("initContainers", "containers")
            for spec in self.spec.get(field, [])
        ]
        self._environments = host.environments(self.uid) if known else {}
        self._path = f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"
        self._tasks: set[asyncio.Task[None]] = set()
        self._writer: asyncio.Task[None] | None = None
        self._dirty = self._released = False
        if not self.outcome:
            self._begin()
        self.update(item)

    @property
    def spec(self) -> Json:
        spec: Json = self.item["spec"]
        return spec

    @property
    def incomplete(self) -> list[str]:
        """The init containers that the others still wait for."""
        if any(each.begun for each in self.containers if not each.init):
            return []
        return [
            each.name
            for each in self.containers
            if each.init and not (each.status.get("started") if each.sidecar else each.succeeded)
        ]

    def update(self, item: Json) -> None:
        before, self.item = self.item, item
        if "deletionTimestamp" in item["metadata"]:
            self._end()
            if not self._released:
                self.publish()
        elif not self.outcome and before["spec"] != self.spec:
            self._cancel()
            specs = [*self.spec.get("initContainers", []), *self.spec["containers"]]
            for container, spec in zip(self.containers, specs, strict=True):
                container.replace(spec)
            self._begin()
        elif self.spec.get("readinessGates"):
            self.publish()

    def forget(self) -> None:
        self._end()
        if self._writer:
            self._writer.cancel()
        self.host.release(self.uid, self.address)

    def environment(self, container_id: str) -> dict[str, str]:
        return self._environments.get(container_id, {})

    def keep_environment(self, container_id: str, values: dict[str, str]) -> None:
        if values:
            previous = {container.last_run.get("containerID") for container in self.containers}
            current = {container.status.get("containerID") for container in self.containers}
            kept = {id: each for id, each in self._environments.items() if id in previous | current}
            self._environments = kept | {container_id: values}
            self.host.keep_environments(self.uid, self._environments)

    def check_pull_secrets(self) -> None:
        names = [each.get("name", "") for each in self.spec.get("imagePullSecrets", [])]
        if absent := [name for name in names if not self.host.references.has_secret(self.namespace, name)]:
            self.events.warning(
                "FailedToRetrieveImagePullSecret",
                f"Unable to retrieve some image pull secrets ({', '.join(absent)}); "
                "attempting to pull the image may not succeed.",
            )

    def evict_soon(self, container: Container) -> None:
        lasting = [each.spec for each in self.containers if each.sidecar or not each.init]
        annotations = {}
        if limit := behaviour.total_limit(
            lasting if container.spec in lasting else [container.spec], STORAGE
        ):
            message = f"Pod ephemeral local storage usage exceeds the total limit of containers {limit}. "
        else:
            used = "94371844Ki"
            request = container.spec.get("resources", {}).get("requests", {}).get(STORAGE, "0")
            message = (
                f"{status.NODE_PRESSURE}: {STORAGE}. Threshold quantity: 10Gi, available: 9736412Ki. "
                f"Container {container.name} was using {used}, request is {request}, "
                f"has larger consumption of {STORAGE}. "
            )
            annotations = {
                "offending_containers": container.name,
                "offending_containers_usage": used,
                "starved_resource": STORAGE,
            }
        self._spawn(self._evict(message, annotations))

    def publish(self) -> None:
        """Changes made before the next write begins go out together."""
        self._dirty = True
        if not self._writer or self._writer.done():
            self._writer = asyncio.create_task(self._write())
            self._writer.add_done_callback(self._report)

    async def _write(self) -> None:
        await asyncio.sleep(0.01)
        while self._dirty:
            self._dirty = False
            current = status.of(self, self._written)
            if current != self._written:
                self._written = current
                patch = {"metadata": {"uid": self.uid}, "status": current}
                await self.host.api.request("PATCH", f"{self._path}/status", patch)
            if not self._dirty and not self._released and "deletionTimestamp" in self.item["metadata"]:
                self._released = True
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self.uid}}
                await self.host.api.request("DELETE", self._path, options)

    def _begin(self) -> None:
        self._spawn(self._live())
        if seconds := self.spec.get("activeDeadlineSeconds"):
            self._spawn(self._expire(clock.parse(self.start_time) + seconds))
        for container in self.containers:
            if container.running and container.image.says("evicted"):
                self.evict_soon(container)
        self.publish()

    async def _live(self) -> None:
        if not self.address:
            await self._mount()
            await self._find_runtime()
            self.address = self.host.new_address()
            self.publish()
        sidecars = {}
        for container in self.containers:
            if container.sidecar:
                sidecars[container] = self._spawn(container.run())
                await container.started.wait()
            elif container.init:
                await container.run()
                if not container.succeeded:
                    return self._end()
        await asyncio.gather(*(container.run() for container in self.containers if not container.init))
        # A kubelet reports the containers' ends, then the sidecars', and only then the Pod's phase.
        pause = self.host.first_backoff / 5
        for container, task in reversed(sidecars.items()):
            await asyncio.sleep(pause)
            task.cancel()
            container.stop()
        await asyncio.sleep(pause)
        return self._end()

    async def _find_runtime(self) -> None:
        if not (name := self.spec.get("runtimeClassName")):
            return
        found = await self.host.api.request("GET", f"/apis/node.k8s.io/v1/runtimeclasses/{name}")
        while found and found["handler"] != "runc":
            self.events.warning(
                "FailedCreatePodSandBox",
                "Failed to create pod sandbox: rpc error: code = Unknown desc = failed to get sandbox "
                f'runtime: no runtime for "{found["handler"]}" is configured',
            )
            await asyncio.sleep(self.host.first_backoff)

    async def _mount(self) -> None:
        references, failures = self.host.references, 0
        # The first miss may only mean that the watch of ConfigMaps is behind that of Pods.
        report_at = time.time() + 2 * behaviour.MOMENT
        while errors := [*references.mount_errors(self.namespace, self.spec), *self._full_volumes()]:
            if time.time() >= report_at:
                for error in errors:
                    self.events.warning("FailedMount", error)
                failures += 1
                report_at = time.time() + self.host.backoff(failures) / 2
            await references.changed(self.namespace, report_at - time.time())

    def _full_volumes(self) -> list[str]:
        """A projected volume is kept in memory, so a limit such as 200m leaves no room for a file."""
        if not behaviour.has_no_memory(self.spec["containers"]):
            return []
        return [
            f'MountVolume.SetUp failed for volume "{each["name"]}" : write /var/lib/kubelet/pods/{self.uid}'
            f"/volumes/kubernetes.io~projected/{each['name']}/token: no space left on device"
            for each in self.spec.get("volumes", [])
            if "projected" in each
        ]

    async def _evict(self, message: str, annotations: dict[str, str]) -> None:
        await asyncio.sleep(max(2, self.host.first_backoff))
        self.events.warning("Evicted", message, annotations=annotations)
        self._end("Evicted", message)

    async def _expire(self, moment: float) -> None:
        await clock.sleep_until(moment)
        message = "Pod was active on the node longer than the specified deadline"
        self.events.normal("DeadlineExceeded", message)
        self._end("DeadlineExceeded", message)

    def _end(self, reason: str | None = None, message: str | None = None) -> None:
        if self.outcome:
            return
        self._cancel()
        initialized = not self.incomplete
        for container in reversed(self.containers):
            if container.running and reason == "Evicted":
                container.evict()
            # One whose turn has not come is left waiting.
            elif initialized or container.begun or container is self.containers[0]:
                container.stop()
        succeeded = not reason and all(each.succeeded for each in self.containers if not each.init)
        self.outcome = {"phase": "Succeeded" if succeeded else "Failed", "reason": reason, "message": message}
        self.publish()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._report)
        return task

    def _cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _report(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("Simulating %s failed", self.title, exc_info=error)

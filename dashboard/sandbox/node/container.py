"""The life of one container. All its state is its ContainerStatus, so `run` can take over at any point."""

import asyncio
import itertools
import secrets
import time
from typing import TYPE_CHECKING

from dashboard.sandbox.node import behaviour, clock, output
from dashboard.sandbox.node.api import Json
from dashboard.sandbox.node.behaviour import MOMENT, Exit
from dashboard.sandbox.node.images import Image
from dashboard.sandbox.node.references import Unresolved

if TYPE_CHECKING:
    from dashboard.sandbox.node.pod import Pod

NOT_LOCATED = {
    "exitCode": 137,
    "reason": "ContainerStatusUnknown",
    "message": "The container could not be located when the pod was terminated",
}
REMOVED = NOT_LOCATED | {
    "message": "The container could not be located when the pod was deleted.  "
    "The container used to be Running"
}


def _mount_status(mount: Json) -> Json:
    status = {"name": mount["name"], "mountPath": mount["mountPath"]}
    if mount.get("readOnly"):
        recursive = mount.get("recursiveReadOnly", "Disabled") != "Disabled"
        status |= {"readOnly": True, "recursiveReadOnly": "Enabled" if recursive else "Disabled"}
    return status


class Container:
    def __init__(self, pod: "Pod", spec: Json, status: Json | None, init: bool) -> None:
        self.pod, self.spec, self.name = pod, spec, spec["name"]
        self.init = init
        self.sidecar = init and spec.get("restartPolicy") == "Always"
        self.status: Json = status or self._uncreated()
        self.started = asyncio.Event()
        self._host = pod.host
        self._path = f"spec.{'initContainers' if init else 'containers'}{{{self.name}}}"
        self._policy = "Always" if self.sidecar else pod.spec["restartPolicy"]
        if init and not self.sidecar and self._policy == "Always":
            self._policy = "OnFailure"
        self._pulled = ""
        self._failures: int = self.status["restartCount"]
        self._since = clock.parse(self.running["startedAt"]) if self.running else 0.0
        if self.status.get("started"):
            self.started.set()

    def _uncreated(self) -> Json:
        return {
            "name": self.name,
            "image": self.spec["image"],
            "imageID": "",
            "ready": False,
            "started": False,
            "restartCount": 0,
            "state": {"waiting": {"reason": self.pod.first_reason}},
            "lastState": {},
            "volumeMounts": [_mount_status(each) for each in self.spec.get("volumeMounts", [])],
        }

    @property
    def image(self) -> Image:
        return Image.of(self.spec)

    @property
    def running(self) -> Json:
        return dict(self.status["state"].get("running", {}))

    @property
    def terminated(self) -> Json:
        return dict(self.status["state"].get("terminated", {}))

    @property
    def last_run(self) -> Json:
        return dict(self.status["lastState"].get("terminated", {}))

    @property
    def begun(self) -> bool:
        return bool(self.running or self.terminated or self.last_run)

    @property
    def succeeded(self) -> bool:
        return self.terminated.get("exitCode") == 0

    @property
    def finite(self) -> bool:
        return self._policy != "Always"

    async def run(self) -> None:
        """Returns when the container has ended and will not be restarted."""
        while True:
            if self.running:
                self._end(await self._supervise())
            if self.terminated:
                if self._policy == "Never" or (self._policy == "OnFailure" and self.succeeded):
                    return
                await self._back_off()
            elif self.status["state"]["waiting"]["reason"] == "CrashLoopBackOff":
                await clock.sleep_until(self._restart_time(self.last_run))
            await self._pull()
            self._start(await self._configure())

    def stop(self, message: str = "") -> None:
        """Ends it for good, while `run` is not running. Only a server shuts down cleanly."""
        if self.running:
            self._normal("Killing", message or f"Stopping container {self.name}")
            self._end(Exit(143 if self.finite or self.sidecar else 0))
        elif self.last_run and not self.terminated:
            self._set(state={"terminated": self.last_run}, lastState={})
        elif not self.terminated:
            self._set(state={"terminated": NOT_LOCATED})

    def evict(self) -> None:
        """The kubelet removes an evicted container before it has read its end, and counts a restart."""
        restarts, last_run = self.status["restartCount"], self.last_run
        self.stop()
        self.status = self._uncreated()
        self._set(
            state={"terminated": NOT_LOCATED},
            lastState={"terminated": last_run or REMOVED},
            restartCount=restarts + (not last_run),
        )

    def replace(self, spec: Json) -> None:
        """Takes a new image or new resources, while `run` is not running."""
        if spec["image"] != self.spec["image"]:
            if self.running:
                self.stop(self._restart_message("definition changed"))
                self._wait(self.pod.first_reason)
            elif not self.terminated:
                self._wait(self.pod.first_reason)
            self._failures = 0
        self.spec = spec
        if "containerID" in self.status:
            self._report_resources()

    def _restart_message(self, why: str) -> str:
        if self.init:
            return f"Init container {self.name} {why}"
        return f"Container {self.name} {why}, will be restarted"

    def _report_resources(self) -> None:
        resources = self.spec.get("resources", {})
        self._set(resources=resources, allocatedResources=resources.get("requests", {}))

    async def _pull(self) -> None:
        image, policy = self.image, self.spec["imagePullPolicy"]
        self.pod.check_pull_secrets()
        if error := image.name_error:
            await self._refuse("InvalidImageName", "InspectFailed", error)
        if policy == "Never":
            error = f'Container image "{image.name}" is not present with pull policy of Never'
            await self._refuse("ErrImageNeverPull", "ErrImageNeverPull", error)
        seconds = image.number("slowpull-N")
        own = image.id in (self.status["imageID"], self._pulled)
        present = own or (image.name in self._host.images and not seconds)
        if present and policy != "Always":
            self._normal("Pulled", f'Container image "{image.name}" already present on machine')
            return
        for failures in itertools.count(1):
            self._normal("Pulling", f'Pulling image "{image.name}"')
            if seconds and not present:
                await asyncio.sleep(seconds)
            if not (error := image.pull_error):
                break
            self._warning("Failed", f'Failed to pull image "{image.name}": {error}')
            self._warning("Failed", "Error: ErrImagePull")
            self._wait("ErrImagePull", error)
            await asyncio.sleep(self._host.first_backoff / 2)
            self._normal("BackOff", f'Back-off pulling image "{image.name}"')
            self._warning("Failed", "Error: ImagePullBackOff")
            self._wait("ImagePullBackOff", f'Back-off pulling image "{image.name}": ErrImagePull: {error}')
            await asyncio.sleep(self._host.backoff(failures))
            self.pod.check_pull_secrets()
        self._host.images.add(image.name)
        self._pulled = image.id
        took = clock.duration(seconds if seconds and not present else 0.001)
        self._normal(
            "Pulled",
            f'Successfully pulled image "{image.name}" in {took} ({took} including waiting). '
            "Image size: 0 bytes.",
        )

    async def _refuse(self, reason: str, event: str, message: str) -> None:
        """Only another image mends this, and that cancels `run`."""
        self._wait(reason, message)
        while True:
            self._warning(event, message)
            self._warning("Failed", f"Error: {reason}")
            await asyncio.sleep(self._host.first_backoff)

    async def _configure(self) -> dict[str, str]:
        references, namespace = self._host.references, self.pod.namespace
        # The first miss may only mean that the watch of ConfigMaps is behind that of Pods.
        patient_until = time.time() + MOMENT
        while True:
            try:
                environment = references.environment(namespace, self.spec)
                self._check_user()
                return environment
            except Unresolved as error:
                if (patience := patient_until - time.time()) <= 0:
                    self._warning("Failed", f"Error: {error}")
                    self._wait("CreateContainerConfigError", str(error))
            await references.changed(namespace, patience if patience > 0 else self._host.first_backoff)
            if patience <= 0:  # each of the kubelet's attempts begins with the image
                await self._pull()

    def _check_user(self) -> None:
        context = self.pod.spec.get("securityContext", {}) | self.spec.get("securityContext", {})
        if not context.get("runAsNonRoot"):
            return
        where = f'(pod: "{self.pod.title}", container: {self.name})'
        if context.get("runAsUser") == 0:
            raise Unresolved(f"container's runAsUser breaks non-root policy {where}")
        if "runAsUser" not in context and self.image.says("root"):
            raise Unresolved(f"container has runAsNonRoot and image will run as root {where}")

    def _start(self, environment: dict[str, str]) -> None:
        id = f"simulated://{secrets.token_hex(32)}"
        self._since = time.time()
        self._retire()
        self._set(
            containerID=id,
            image=self.image.reference,
            imageID=self.image.id,
            restartCount=self.status["restartCount"] + bool(self.last_run),
        )
        self._report_resources()
        self._normal("Created", f"Created container: {self.name}")
        if error := behaviour.start_error(self.spec):
            self._warning("Failed", f"Error: {error}")
            times = {"startedAt": clock.stamp(0), "finishedAt": clock.stamp()}
            ended = {"exitCode": 128, "reason": "StartError", "message": error, "containerID": id, **times}
            self._set(state={"terminated": ended})
            return
        self._normal("Started", f"Started container {self.name}")
        self._set(state={"running": {"startedAt": clock.stamp(self._since)}})
        self.pod.keep_environment(id, environment)
        if self.image.says("evicted"):
            self.pod.evict_soon(self)

    async def _supervise(self) -> Exit:
        own = behaviour.own_exit(self.spec, self.finite)
        try:
            async with asyncio.timeout(self._since + own.after - time.time() if own else None):
                failed = await self._probe()
        except TimeoutError:
            assert own
            return own
        self._normal("Killing", self._restart_message(f"failed {failed} probe"))
        return Exit(137)

    async def _probe(self) -> str:
        """Returns the kind of probe that has the container killed, if one ever does."""
        if not self.status.get("started") and not await self._passes("startup"):
            return "startup"
        self._set(started=True)
        self.started.set()
        async with asyncio.TaskGroup() as group:
            readiness = group.create_task(self._become_ready())
            if await self._passes("liveness"):
                await clock.forever()
            readiness.cancel()
        return "liveness"

    async def _become_ready(self) -> None:
        if (self.sidecar or not self.init) and not self.status["ready"]:
            self._set(ready=await self._passes("readiness"))

    async def _passes(self, kind: str) -> bool:
        """A probe that has passed goes on passing, so it is not run again and a sound Pod costs nothing."""
        if not (probe := self.spec.get(f"{kind}Probe")):
            return True
        await clock.sleep_until(self._since + probe.get("initialDelaySeconds", 0))
        failures = successes = 0
        while True:
            failure = behaviour.probe_failure(self.spec, kind, time.time() - self._since, self.pod.address)
            if failure is None:
                successes += 1
                if successes >= probe["successThreshold"]:
                    return True
            else:
                self._warning("Unhealthy", f"{kind.title()} probe failed: {failure}")
                failures += 1
                if failures >= probe["failureThreshold"] and kind != "readiness":
                    return False
            await asyncio.sleep(probe["periodSeconds"])

    def _end(self, exit: Exit) -> None:
        ended: Json = self.running | {
            "exitCode": exit.code,
            "reason": exit.reason,
            "finishedAt": clock.stamp(),
            "containerID": self.status["containerID"],
        }
        if exit.code and self.spec.get("terminationMessagePolicy") == "FallbackToLogsOnError":
            lines = output.lines(self.spec, ended, self.pod.environment(ended["containerID"]), self.finite)
            ended["message"] = "".join(f"{text}\n" for _, text in lines[-80:])[-2048:]
        if time.time() - self._since > 2 * self._host.longest_backoff:
            self._failures = 0
        done = self.init and not self.sidecar and exit.code == 0
        self._set(state={"terminated": ended}, started=False, ready=done)

    async def _back_off(self) -> None:
        """The first restart comes at once, and each later one after twice the wait."""
        ended = self.terminated
        restart_time = self._restart_time(ended)
        if ended["reason"] == "StartError":
            self._wait("RunContainerError", ended["message"])
        await asyncio.sleep(min(1, self._host.first_backoff / 3))
        if self._failures:
            delay = clock.duration(self._host.backoff(self._failures))
            pod = self.pod.title
            self._wait(
                "CrashLoopBackOff", f"back-off {delay} restarting failed container={self.name} pod={pod}"
            )
            self._warning("BackOff", f"Back-off restarting failed container {self.name} in pod {pod}")
            await clock.sleep_until(restart_time)
        self._failures += 1

    def _restart_time(self, ended: Json) -> float:
        # `finishedAt` is rounded down.
        finished = min(time.time(), clock.parse(ended["finishedAt"]) + 1)
        return finished + self._host.backoff(max(1, self._failures))

    def _wait(self, reason: str, message: str | None = None) -> None:
        self._retire()
        self._set(state={"waiting": {"reason": reason, "message": message}})

    def _retire(self) -> None:
        if self.terminated:
            self._set(lastState=self.status["state"])

    def _set(self, **fields: object) -> None:
        self.status = self.status | fields
        self.pod.publish()

    def _normal(self, reason: str, message: str) -> None:
        self.pod.events.normal(reason, message, self._path)

    def _warning(self, reason: str, message: str) -> None:
        self.pod.events.warning(reason, message, self._path)

"""Does a kubelet's work with processes: each gets its container's command, environment and volumes.

Only places change. Addresses become loopback ports, volumes become folders, and every other path
becomes one that cannot be written, as on a read-only root file system.
"""

import base64
import contextlib
import secrets
import shutil
import subprocess
from urllib.parse import urlsplit

import requests

from dashboard.sandbox.processes import Port, terminate
from tests.support import forking, wait_for
from tests.support.dashboard import MANAGE, Session
from tests.support.kube import core_path

PROGRAMS = {"greetings-dashboard": MANAGE}
POD_ADDRESS = "10.244.0.7"
# Traefik takes endpoints with one address for one backend, whatever their ports.
ADDRESSES = {"127.0.0.1", "127.0.0.2"}


class Pod:
    def __init__(self, release, role, volumes, address):
        self.address = address
        self.role, self.name = role, f"{role}-{secrets.token_hex(3)}"
        self.template = release.deployment(role)["spec"]["template"]
        (self.container,) = self.template["spec"]["containers"]
        self._release, self._folder = release, volumes / self.name
        self._folder.mkdir()
        self._admit()
        self._ports = {port["containerPort"]: Port() for port in self.container["ports"]}
        self.ports = {p["name"]: self._ports[p["containerPort"]].number for p in self.container["ports"]}
        self.url = f"http://{address}:{self.ports['http']}"
        self._mounts = self._mount(volumes)
        self.env = self._environment()
        command = self._command(self.container["command"] + self.container["args"])
        self.process = forking.spawn(command[1:], self._folder / "log", env=self.env, cwd="/")

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def get(self, path, port="http", **headers):
        with Session(f"http://{self.address}:{self.ports[port]}") as session:
            return session.get(path, headers=headers, allow_redirects=False)

    def passes(self, probe):
        request = self.container[probe]["httpGet"]
        with contextlib.suppress(requests.ConnectionError):
            return self.get(request["path"], request["port"], Host=f"{POD_ADDRESS}:8000").status_code == 200

    def wait_ready(self):
        wait_for(lambda: self.process.poll() is not None or self.passes("readinessProbe"), timeout=120)
        assert self.process.poll() is None, self.log

    def exec(self, *command):
        result = subprocess.run(
            self._command(command), env=self.env, cwd="/", capture_output=True, text=True, timeout=120
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    def stop(self):
        return terminate(self.process, self.template["spec"]["terminationGracePeriodSeconds"])

    def close(self):
        self.process.close()
        for port in self._ports.values():
            port.close()

    def _admit(self):
        pod = {"metadata": self.template["metadata"] | {"name": self.name}, "spec": self.template["spec"]}
        self._release.kube.create(core_path(self._release.namespace, "pods"), pod, dryRun="All")

    def _mount(self, claims):
        folders = {}
        for volume in self.template["spec"]["volumes"]:
            if claim := volume.get("persistentVolumeClaim"):
                found = self._find("persistentvolumeclaims", claim["claimName"])
                folders[volume["name"]] = claims / found["metadata"]["uid"]
            else:
                assert "emptyDir" in volume or "secret" in volume, volume
                folders[volume["name"]] = self._folder / volume["name"]
            folders[volume["name"]].mkdir(exist_ok=True)
            if secret := volume.get("secret"):
                for name, content in self._find("secrets", secret["secretName"])["data"].items():
                    (folders[volume["name"]] / name).write_bytes(base64.b64decode(content))
        return {mount["mountPath"]: folders[mount["name"]] for mount in self.container["volumeMounts"]}

    def _environment(self):
        kube, account = self._release.kube, self._folder / "serviceaccount"
        account.mkdir()
        (account / "token").write_text(self._release.token(self.role))
        (account / "namespace").write_text(self._release.namespace)
        shutil.copy(kube.plane.credentials.ca, account / "ca.crt")
        return {
            "HOME": self._here("/tmp"),
            "TMPDIR": self._here("/tmp"),
            "KUBERNETES_SERVICE_HOST": urlsplit(kube.url).hostname,
            "KUBERNETES_SERVICE_PORT": str(urlsplit(kube.url).port),
            "DASHBOARD_SERVICE_ACCOUNT_DIR": str(account),
        } | {variable["name"]: self._value(variable) for variable in self.container["env"]}

    def _value(self, variable):
        if "valueFrom" not in variable:
            return self._here(variable.get("value", ""))
        source = variable["valueFrom"]["secretKeyRef"]
        return base64.b64decode(self._find("secrets", source["name"])["data"][source["key"]]).decode()

    def _find(self, resource, name):
        found = self._release.kube.get(core_path(self._release.namespace, resource, name))
        assert found, f"The pod needs {resource}/{name}, which is missing"
        return found

    def _command(self, words):
        return [*PROGRAMS[words[0]], *map(self._here, words[1:])]

    def _here(self, value):
        if value.startswith("0.0.0.0:"):
            return f"{self.address}:{self._ports[int(value.partition(':')[2])].number}"
        if value.startswith("/"):
            return str(self._mounts.get(value, f"/dev/null{value}"))
        return value


class Node:
    def __init__(self, release, folder):
        self.release, self._folder = release, folder
        self._pods = []

    def running(self, role):
        pods = [pod for pod in self._pods if pod.role == role and pod.process.poll() is None]
        return sorted(pods, key=lambda pod: pod.address)

    def sync(self):
        """Stops pods of an earlier template, starts the missing ones together, and waits for them."""
        started = []
        for role in ("web", "controller"):
            spec = self.release.deployment(role)["spec"]
            for pod in self.running(role):
                if pod.template != spec["template"]:
                    pod.stop()
            for _ in range(spec["replicas"] - len(self.running(role))):
                address = min(ADDRESSES - {pod.address for pod in self.running(role)})
                started.append(Pod(self.release, role, self._folder, address))
                self._pods.append(started[-1])
        for pod in started:
            pod.wait_ready()

    def publish(self, service, pods):
        """Makes these pods the Service's endpoints. Only the type FQDN may hold a loopback address."""
        kube, namespace = self.release.kube, self.release.namespace
        spec = kube.get(core_path(namespace, "services", service))["spec"]
        path = f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices"
        present = {found["metadata"]["name"] for found in kube.get(path)["items"]}
        for pod in pods:
            assert spec["selector"].items() <= pod.template["metadata"]["labels"].items()
            body = {
                "metadata": {"name": pod.name, "labels": {"kubernetes.io/service-name": service}},
                "addressType": "FQDN",
                "endpoints": [{"addresses": [pod.address], "conditions": {"ready": True, "serving": True}}],
                "ports": [{"name": p["name"], "port": pod.ports[p["targetPort"]]} for p in spec["ports"]],
            }
            if pod.name not in present:
                kube.create(path, body)
        for name in present - {pod.name for pod in pods}:
            kube.delete(f"{path}/{name}")

    def logs(self):
        return "\n".join(f"--- {pod.name}\n{pod.log}" for pod in self._pods)

    def close(self):
        for pod in self._pods:
            pod.close()

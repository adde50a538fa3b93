"""One release of the chart on a cluster with real nodes, and the way to its pages from this machine."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
import threading

from dashboard.sandbox import fetch
from dashboard.sandbox.processes import Port
from tests.e2e.manifests import IMAGE
from tests.support import ROOT, wait_for

HOST = "greetings.localhost"  # Chromium takes it for loopback without asking DNS
CRD = "customresourcedefinition/greetings.k8s.test.io"
PATIENCE = 1200
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


class Cluster:
    def __init__(self, kubectl, kubeconfig):
        self.kubeconfig = f"--kubeconfig={kubeconfig}"
        self.command = [kubectl, self.kubeconfig]

    def kubectl(self, *arguments, input=""):
        done = subprocess.run([*self.command, *arguments], input=input, capture_output=True, text=True)
        assert done.returncode == 0, f"kubectl {' '.join(arguments)}: {done.stderr.strip()}"
        return done.stdout

    def items(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "-o", "json"))["items"]

    def has(self, *arguments):
        return bool(self.kubectl("get", *arguments, "--ignore-not-found", "-o", "name"))

    def create(self, manifest, *arguments):
        self.kubectl("create", *arguments, "-f-", input=json.dumps(manifest))

    def ingress_controller(self):
        """Its class, and its Service with port 443. The charts of controllers give both the same labels."""
        for each in self.items("ingressclasses"):
            labels = each["metadata"].get("labels", {})
            names = [
                name for name in ("app.kubernetes.io/name", "app.kubernetes.io/instance") if name in labels
            ]
            selector = ",".join(f"{name}={labels[name]}" for name in names)
            for service in self.items("services", "-A", "-l", selector) if selector else ():
                if {80, 443} <= {port["port"] for port in service["spec"]["ports"]}:
                    return each["metadata"]["name"], service["metadata"]
        return None, None


class Forward:
    """A port-forward on loopback, which follows its Service to the next Pod."""

    def __init__(self, cluster, namespace, service, remote):
        self._port, self._closing, self._lock = Port(), threading.Event(), threading.Lock()
        self.port, self._process = self._port.number, None
        target = "-n", namespace, f"service/{service}", f"{self.port}:{remote}"
        self._command = [*cluster.command, "port-forward", "--address=127.0.0.1", *target]
        self._thread = threading.Thread(target=self._keep)
        self._thread.start()

    def _keep(self):
        while not self._closing.wait(2):
            with self._lock:
                if self._process is None or self._process.poll() is not None:
                    quiet = subprocess.DEVNULL
                    self._process = subprocess.Popen(self._command, stdout=quiet, stderr=quiet)

    def renew(self):
        """kubectl itself notices that its Pod is gone only when a connection fails."""
        with self._lock:
            self._end()
        wait_for(self._listens, PATIENCE)

    def _listens(self):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 5):
            return True

    def _end(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def close(self):
        self._closing.set()
        self._thread.join()
        self._end()
        self._port.close()


class Installation:
    """All that it makes is undone by `stack`. Its namespace enforces the restricted Pod Security level."""

    def __init__(self, cluster, stack, forward_webhook):
        self.cluster, self._stack = cluster, stack
        self.namespace = self.release = f"e2e-{secrets.token_hex(3)}"
        self.name = f"{self.release}-dashboard"
        self.webhook = f"validatingwebhookconfiguration/{self.name}-writers.{self.namespace}"
        self._forward_webhook, self._forwards = forward_webhook, {}
        assert not cluster.has(CRD), "The cluster has the Greeting CRD already. Use one that has none."
        stack.callback(self._remove)
        cluster.kubectl("create", "namespace", self.namespace)
        self._values = {"persistence": {"size": "1Gi"} | self._provide_volume()}
        self.kubectl("label", "namespace", self.namespace, "pod-security.kubernetes.io/enforce=restricted")
        self.ingress_class, service = cluster.ingress_controller()
        if service:
            way = self._forward(service["namespace"], service["name"], 443)
            way.renew()
            self.url = f"https://{HOST}:{way.port}"
            self._values["ingress"] = {"enabled": True, "className": self.ingress_class, "host": HOST}
        else:
            self._forwards["web"] = self._forward(self.namespace, f"{self.name}-web", 80)
            self.url = f"http://localhost:{self._forwards['web'].port}"

    def kubectl(self, *arguments):
        return self.cluster.kubectl("-n", self.namespace, *arguments)

    def helm(self, *arguments):
        """The command."""
        return [fetch("kubernetes-helm") / "helm", self.cluster.kubeconfig, "-n", self.namespace, *arguments]

    def deploy(self, chart, image, **values):
        """Installs or upgrades, and has `wait` judge that. Returns its entries."""
        repository, _, tag = image.rpartition(":")
        values = self._values | {"url": self.url, "image": {"repository": repository, "tag": tag}} | values
        flags = (f"--set-json={name}={json.dumps(value)}" for name, value in values.items())
        entries = self.wait("--", *self.helm("upgrade", "--install", self.release, chart, *flags))
        if self._forward_webhook and "writers" in values:
            self._lead_webhook_to_loopback()
        self.follow_pods()
        return entries

    def wait(self, *arguments):
        options = self.cluster.kubeconfig, "-n", self.namespace, f"--timeout={PATIENCE}s", "--json"
        env = {name: value for name, value in os.environ.items() if not name.startswith("DASHBOARD_")}
        command = [sys.executable, ROOT / "manage.py", "wait", *options, *arguments]
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        assert done.returncode == 0, f"wait exits with {done.returncode}."
        return json.loads(done.stdout)

    def follow_pods(self):
        for each in self._forwards.values():
            each.renew()

    def uninstall(self):
        subprocess.run(
            self.helm("uninstall", self.release, "--ignore-not-found"), capture_output=True, check=True
        )

    def logs(self):
        """Of every container, with its state."""
        pods = self.kubectl("get", "pods", "-o", "name").split()
        logs = (
            subprocess.run(
                [*self.cluster.command, "-n", self.namespace, "logs", pod], capture_output=True, text=True
            )
            for pod in pods
        )
        return "\n".join([self.kubectl("get", "pods"), *(each.stdout for each in logs)])

    def _forward(self, namespace, service, port):
        return self._stack.enter_context(contextlib.closing(Forward(self.cluster, namespace, service, port)))

    def _lead_webhook_to_loopback(self):
        """The API server still checks the Service's name in the certificate."""
        service = f"{self.name}-writers"
        way = self._forwards["writers"] = self._forward(self.namespace, service, 443)
        spec = {"type": "ExternalName", "externalName": "localhost"}
        self.kubectl("patch", "service", service, "--type=merge", "-p", json.dumps({"spec": spec}))
        port = {"op": "add", "path": "/webhooks/0/clientConfig/service/port", "value": way.port}
        self.kubectl("patch", self.webhook, "--type=json", "-p", json.dumps([port]))

    def _provide_volume(self):
        """Without a default StorageClass, makes a volume of a folder on a node. Returns its values."""
        classes = self.cluster.items("storageclasses")
        if any(each["metadata"].get("annotations", {}).get(DEFAULT_CLASS) == "true" for each in classes):
            return {}
        folder = f"/tmp/greetings-e2e/{self.namespace}"
        container = {"name": "a", "image": IMAGE, "command": ["true"]}
        pod = {
            "restartPolicy": "Never",
            "containers": [container | {"volumeMounts": [{"name": "a", "mountPath": "/a"}]}],
            "volumes": [{"name": "a", "hostPath": {"path": folder, "type": "DirectoryOrCreate"}}],
        }
        wait_for(lambda: self.cluster.has("-n", self.namespace, "serviceaccount/default"))
        manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "folder"}, "spec": pod}
        self.cluster.create(manifest, "-n", self.namespace)
        self.kubectl(
            "wait", "pod/folder", "--for=jsonpath={.status.phase}=Succeeded", f"--timeout={PATIENCE}s"
        )
        node = self.kubectl("get", "pod/folder", "-o", "jsonpath={.spec.nodeName}")
        self.kubectl("delete", "pod/folder")
        term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
        # Unlike a hostPath, a local volume is handed to the Pod's fsGroup.
        volume = {
            "local": {"path": folder},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": self.namespace,
        }
        metadata = {"name": self.namespace}
        self.cluster.create(
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": volume}
        )
        return {"storageClass": self.namespace}

    def _remove(self):
        self.uninstall()
        for each in (CRD, f"namespace/{self.namespace}", f"persistentvolume/{self.namespace}"):
            self.cluster.kubectl("delete", each, "--ignore-not-found", f"--timeout={PATIENCE}s")

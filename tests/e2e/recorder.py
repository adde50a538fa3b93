"""Watches a cluster. A recording gets what happens in its namespace and to cluster-wide objects."""

import json
import threading
from datetime import UTC, datetime

import requests
from kubernetes import client, config

RESOURCES = {
    "api/v1": "pods events services configmaps secrets serviceaccounts persistentvolumeclaims resourcequotas "
    "nodes",
    "apis/apps/v1": "deployments replicasets statefulsets daemonsets controllerrevisions",
    "apis/batch/v1": "jobs cronjobs",
    "apis/autoscaling/v2": "horizontalpodautoscalers",
    "apis/discovery.k8s.io/v1": "endpointslices",
    "apis/networking.k8s.io/v1": "ingresses",
    "apis/node.k8s.io/v1": "runtimeclasses",
    "apis/storage.k8s.io/v1": "storageclasses",
    "apis/k8s.test.io/v1alpha1": "greetings",
}
METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"


class Recorder:
    def __init__(self, kubeconfig):
        self._settings = client.Configuration()
        config.load_kube_config(str(kubeconfig), client_configuration=self._settings, persist_config=False)
        self._lock = threading.Lock()
        self._recordings = {}
        self._cluster_wide = {}
        self.errors = []
        """A watch that broke leaves a gap in every trace."""
        for root, names in RESOURCES.items():
            for name in names.split():
                self._list_and_watch(f"{root}/{name}")

    def start(self, namespace):
        """The list that the namespace's lines are added to."""
        with self._lock:
            lines = [_line("ADDED", object=each) for each in self._cluster_wide.values()]
            self._recordings[namespace] = lines
        return lines

    def mark(self, namespace, type, **fields):
        with self._lock:
            self._recordings[namespace].append(_line(type, **fields))

    def stop(self, namespace):
        with self._lock:
            return self._recordings.pop(namespace)

    def _get(self, path, **query):
        settings, is_watch = self._settings, "watch" in query
        headers = {each["key"]: each["value"] for each in settings.auth_settings().values()}
        if path.endswith("/secrets"):
            headers["Accept"] = METADATA.format("" if is_watch else "List")
        session = requests.Session()
        session.trust_env = False
        return session.get(
            f"{settings.host}/{path}",
            params=query,
            headers=headers,
            cert=settings.cert_file and (settings.cert_file, settings.key_file),
            verify=settings.verify_ssl and (settings.ssl_ca_cert or True),
            stream=is_watch,
            timeout=(30, None),
        )

    def _list_and_watch(self, path):
        if (answer := self._get(path)).status_code == 404:
            return
        answer.raise_for_status()
        listing = answer.json()
        kind = "Secret" if path.endswith("/secrets") else listing["kind"].removesuffix("List")
        named = {"kind": kind, "apiVersion": "/".join(path.split("/")[1:-1])}
        for item in listing["items"] or ():
            self._take("ADDED", item | named)
        arguments = path, named, listing["metadata"]["resourceVersion"]
        threading.Thread(target=self._watch, args=arguments, daemon=True).start()

    def _watch(self, path, named, version):
        try:
            while True:
                answer = self._get(path, watch="true", resourceVersion=version, allowWatchBookmarks="true")
                answer.raise_for_status()
                for event in map(json.loads, answer.iter_lines(chunk_size=None)):
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        self._take(event["type"], event["object"] | named)
        except (OSError, KeyError, ValueError) as error:
            self.errors.append(f"The watch of {path} broke: {error!r}")

    def _take(self, type, item):
        namespace = _scrubbed(item)["metadata"].get("namespace")
        with self._lock:
            if not namespace:
                self._cluster_wide[item["metadata"]["uid"]] = item
                if type == "DELETED":
                    del self._cluster_wide[item["metadata"]["uid"]]
            for name, lines in self._recordings.items():
                if namespace in (name, None):
                    lines.append(_line(type, object=item))


def _line(type, **fields):
    return {"at": datetime.now(UTC).isoformat(), "type": type, **fields}


def _scrubbed(item):
    """Without what names a machine or may hold a Secret's value."""
    if item["kind"] == "Secret":
        item["metadata"].pop("annotations", None)
    elif item["kind"] == "Node":
        item["status"].pop("images", None)
        for name in ("machineID", "systemUUID", "bootID"):
            item["status"].get("nodeInfo", {}).pop(name, None)
    elif item["kind"] == "ConfigMap" and item["metadata"]["name"] == "kube-root-ca.crt":
        item["data"] = {"ca.crt": ""}
    return item

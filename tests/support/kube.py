"""An administrator's view of a real control plane."""

import json
import secrets
from pathlib import Path

import requests
import yaml

from dashboard.sandbox.credentials import CONTROLLER_MANAGER, write_private
from tests.support.waiting import wait_for

USER_AGENT = "tests"
API_VERSION = "k8s.test.io/v1alpha1"


def greeting_path(namespace, name=""):
    return f"/apis/{API_VERSION}/namespaces/{namespace}/greetings/{name}".rstrip("/")


def core_path(namespace, resource, name=""):
    return f"/api/v1/namespaces/{namespace}/{resource}/{name}".rstrip("/")


class Refused(AssertionError):
    def __init__(self, response):
        self.status = response.status_code
        super().__init__(f"{response.request.method} {response.url}: {self.status} {response.text[:2000]}")


class Kube:
    def __init__(self, plane):
        self.plane = plane
        self.url = plane.url
        self.kubeconfig = plane.kubeconfig
        self.token = plane.credentials.token()
        self.http = requests.Session()
        self.http.trust_env = False
        self.http.verify = str(plane.credentials.ca)
        self.http.headers.update({"Authorization": f"Bearer {self.token}", "User-Agent": USER_AGENT})

    # Any object. Keyword arguments go into the query; a refusal raises Refused, which has `.status`.

    def request(self, method, path, body=None, *, token=None, content_type="application/json", **query):
        """The raw response, whatever its status; with `token`, as somebody else."""
        headers = {"Content-Type": content_type} | ({"Authorization": f"Bearer {token}"} if token else {})
        return self.http.request(
            method, self.url + path, json=body, params=query, headers=headers, timeout=60
        )

    def get(self, path, **query):
        """The object or list, or None if there is none."""
        response = self.request("GET", path, **query)
        return None if response.status_code == 404 else _checked(response)

    def create(self, path, body, **query):
        return _checked(self.request("POST", path, body, **query))

    def replace(self, path, body, **query):
        return _checked(self.request("PUT", path, body, **query))

    def patch(self, path, body, **query):
        """A merge patch, or a JSON patch if the body is a list."""
        kind = "json" if isinstance(body, list) else "merge"
        return _checked(
            self.request("PATCH", path, body, content_type=f"application/{kind}-patch+json", **query)
        )

    def delete(self, path, body=None, **query):
        return _checked(self.request("DELETE", path, body, **query))

    def kubectl(self, *args, input=None):
        """kubectl's output. `plane.run_kubectl` is for commands that are meant to fail."""
        return self.plane.kubectl(*map(str, args), input=input)

    def apply(self, manifest):
        """Applies an object, a list of objects, YAML text or a Path, and waits for CRDs to be usable."""
        if isinstance(manifest, Path):
            manifest = manifest.read_text()
        elif not isinstance(manifest, str):
            items = manifest if isinstance(manifest, list) else [manifest]
            manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        # Client-side apply keeps a copy in an annotation, which large CRDs do not fit into.
        mode = ["--server-side", "--force-conflicts"] if len(manifest) > 200_000 else []
        output = self.kubectl("apply", *mode, "--validate=false", "-o", "json", "-f", "-", input=manifest)
        applied = json.loads(output)
        for item in applied.get("items", [applied]):
            if item["kind"] == "CustomResourceDefinition":
                self.wait_served(item)
        return applied

    def wait_served(self, crd):
        """Waits until a CRD (an object or a Path) can be listed and is in discovery and OpenAPI."""
        spec = (yaml.safe_load(crd.read_text()) if isinstance(crd, Path) else crd)["spec"]
        plural = spec["names"]["plural"]

        def served(base):
            resources = (self.get(base) or {}).get("resources", [])
            return (
                any(resource["name"] == plural for resource in resources)
                and self.get(f"{base}/{plural}", limit=1)
                and base[1:] in self.get("/openapi/v3")["paths"]
                and f"{base}/{plural}" in (self.get(f"/openapi/v3{base}") or {}).get("paths", {})
            )

        for version in spec["versions"]:
            if version["served"]:
                wait_for(lambda version=version: served(f"/apis/{spec['group']}/{version['name']}"))

    def create_namespace(self, name=None):
        name = name or f"test-{secrets.token_hex(4)}"
        self.create("/api/v1/namespaces", {"metadata": {"name": name}})
        return name

    # Greetings

    def greeting(self, namespace, name):
        return self.get(greeting_path(namespace, name))

    def create_greeting(self, namespace, name, message="Hello", manager=USER_AGENT, **metadata):
        body = {
            "apiVersion": API_VERSION,
            "kind": "Greeting",
            "metadata": {"name": name, **metadata},
            "spec": {"message": message},
        }
        return self.create(greeting_path(namespace), body, fieldManager=manager)

    def set_message(self, namespace, name, message, manager=USER_AGENT):
        return self.patch(
            greeting_path(namespace, name), {"spec": {"message": message}}, fieldManager=manager
        )

    def patch_status(self, namespace, name, status, manager=USER_AGENT):
        return self.patch(
            f"{greeting_path(namespace, name)}/status", {"status": status}, fieldManager=manager
        )

    def delete_greeting(self, namespace, name):
        return self.delete(greeting_path(namespace, name))

    def wait_ready(self, namespace, name, timeout=30):
        """The Greeting, once it is ready at its generation (on the minimal CRD: once it is ready)."""

        def ready():
            greeting = self.greeting(namespace, name)
            assert greeting, f"there is no Greeting {namespace}/{name}"
            status, generation = greeting.get("status", {}), greeting["metadata"]["generation"]
            assert status.get("ready") and status.get("observedGeneration", generation) == generation, status
            return greeting

        return wait_for(ready, timeout)

    def config_map(self, namespace, name):
        """The ConfigMap of the Greeting `name`, that is `greeting-<name>`, or None."""
        return self.get(core_path(namespace, "configmaps", f"greeting-{name}"))

    def events(self, namespace, name):
        """Core v1 Events about objects of this name, least recently written first."""
        found = self.get(core_path(namespace, "events"), fieldSelector=f"involvedObject.name={name}")
        return sorted(found["items"], key=lambda event: int(event["metadata"]["resourceVersion"]))

    # Other identities

    def service_account(self, namespace, name, seconds=3600):
        """A fresh token of this ServiceAccount, which is created if needed."""
        path = core_path(namespace, "serviceaccounts", name)
        if not self.get(path):
            self.create(core_path(namespace, "serviceaccounts"), {"metadata": {"name": name}})
        return self.create(f"{path}/token", {"spec": {"expirationSeconds": seconds}})["status"]["token"]

    def kubeconfig_for(self, token=None, server=None, namespace="default"):
        path = self.plane.folder / f"{secrets.token_hex(4)}.kubeconfig"
        credentials = self.plane.credentials
        write_private(
            path, credentials.kubeconfig(self.plane.name, server or self.url, token or self.token, namespace)
        )
        return path

    # The audit log

    def mark(self):
        """The present moment, for `writes(since=...)`. Every write answered so far lies before it."""
        audit_id = self.request("DELETE", core_path("default", "configmaps", "mark")).headers["Audit-Id"]

        def position():
            with self.plane.audit_log.open("rb") as log:
                start = log.seek(max(0, self.plane.audit_log.stat().st_size - 500_000))
                tail = log.read()
            found = tail.find(audit_id.encode())
            return found >= 0 and start + tail.index(b"\n", found) + 1

        return wait_for(position)

    def writes(self, since=0, **wanted):
        """Attempted writes, oldest first, as dicts whose keys are also the filters:

        verb, resource, subresource ("" for the object itself), namespace, name, code, uri, time, user
        and user_agent (matched by prefix). Unless a user or user agent is asked for, the writes of this
        helper, of kubectl and of kube-controller-manager are left out.
        """
        end = self.mark()
        with self.plane.audit_log.open("rb") as log:
            log.seek(since)
            writes = [_write(json.loads(line)) for line in log.read(end - since).splitlines()]
        writes = [write for write in writes if write["uri"] != core_path("default", "configmaps", "mark")]
        if not wanted.keys() & {"user", "user_agent"}:
            writes = [
                write
                for write in writes
                if write["user"] != CONTROLLER_MANAGER
                and not write["user_agent"].startswith((USER_AGENT, "kubectl"))
            ]
        agent = wanted.pop("user_agent", "")
        return [
            write
            for write in writes
            if write["user_agent"].startswith(agent) and all(write[key] == wanted[key] for key in wanted)
        ]


def _checked(response):
    if not response.ok:
        raise Refused(response)
    return response.json()


def _write(entry):
    target = entry.get("objectRef", {})
    return {
        "verb": entry["verb"],
        **{key: target.get(key, "") for key in ("resource", "subresource", "namespace", "name")},
        "code": entry.get("responseStatus", {}).get("code"),
        "uri": entry["requestURI"],
        "time": entry["requestReceivedTimestamp"],
        "user": entry["user"].get("username", ""),
        "user_agent": entry.get("userAgent", ""),
    }

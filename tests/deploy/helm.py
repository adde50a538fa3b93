"""The real Helm, with folders of its own, and no cluster but the one that it is given."""

import json
import os
import subprocess
import tempfile

import yaml

from dashboard.sandbox import fetch
from tests.support import ROOT

CHART = ROOT / "deploy" / "chart"
NAME = "greetings-dashboard"
IMAGE = {"repository": "registry.example/greetings-dashboard"}


class HelmFailed(AssertionError):
    pass


def helm(*args, values=None, kubeconfig=os.devnull):
    with tempfile.TemporaryDirectory() as home:
        result = subprocess.run(
            [fetch("kubernetes-helm") / "helm", *args, *([] if values is None else ["--values=-"])],
            input=json.dumps({"image": IMAGE} | (values or {})),
            env={"HOME": home, "KUBECONFIG": str(kubeconfig)},
            capture_output=True,
            text=True,
            timeout=120,
        )
    if result.returncode:
        raise HelmFailed(result.stderr + result.stdout)
    return result.stdout


def render(**values):
    """What `helm template` makes, by kind and by what follows the release's name."""
    documents = yaml.safe_load_all(helm("template", "greetings", CHART, values=values))
    return {(d["kind"], d["metadata"]["name"].removeprefix(f"{NAME}-")): d for d in documents if d}


class Release:
    """In a new namespace that enforces the restricted Pod Security level."""

    def __init__(self, kube):
        self.kube = kube
        self.namespace = kube.create_namespace()
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        kube.patch(f"/api/v1/namespaces/{self.namespace}", {"metadata": {"labels": labels}})

    def helm(self, *args, values=None):
        return helm(*args, "--namespace", self.namespace, values=values, kubeconfig=self.kube.kubeconfig)

    def install(self, *flags, chart=CHART, **values):
        """Installs or upgrades, and returns the notes."""
        return self.helm("upgrade", "--install", "greetings", chart, *flags, values=values).split("NOTES:")[1]

    def uninstall(self):
        self.helm("uninstall", "greetings")

    def deployment(self, role):
        return self.kube.get(f"/apis/apps/v1/namespaces/{self.namespace}/deployments/{NAME}-{role}")

    def token(self, role):
        account = self.deployment(role)["spec"]["template"]["spec"]["serviceAccountName"]
        path = f"/api/v1/namespaces/{self.namespace}/serviceaccounts/{account}/token"
        return self.kube.create(path, {"spec": {}})["status"]["token"]

    def create_secret(self, name, data, type="Opaque"):
        body = {"metadata": {"name": name}, "type": type, "stringData": data}
        self.kube.create(f"/api/v1/namespaces/{self.namespace}/secrets", body)

"""Has a control plane report who writes, to a dashboard on loopback."""

import base64
import json
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from dashboard.sandbox.controlplane import ControlPlane
from dashboard.sandbox.credentials import write_private

WEBHOOK = Path(__file__).with_suffix(".yaml")
NAME = "greetings-dashboard-writers"

# Here the dashboard's controllers write as the administrator does, so only their objects tell them apart.
_OWN_CONTROLLERS = {
    "name": "not-the-dashboards-controllers",
    "expression": "object == null || request.kind.kind == 'Pod' || !has(object.metadata.ownerReferences)",
}


def rules(kinds: Sequence[str]) -> list[dict[str, Any]]:
    """`kinds` are as in DASHBOARD_KINDS, with `@workloads` spelt out."""
    return [
        {
            "apiGroups": ["*" if kind == "*" else kind.partition(".")[2]],
            "apiVersions": ["*"],
            "resources": [plural := kind.partition(".")[0], f"{plural}/scale"],
            "operations": ["CREATE", "UPDATE", "DELETE"],
        }
        for kind in kinds
    ]


def register(plane: ControlPlane, kinds: Sequence[str], port: int) -> dict[str, str]:
    """Returns the settings of the dashboard that is to hear the reports."""
    folder, keys, token = plane.folder / "writers", plane.credentials, secrets.token_hex(32)
    folder.mkdir(exist_ok=True)
    files = {"token": token, "tls.crt": keys.certificate.read_text(), "tls.key": keys.key.read_text()}
    for name, content in files.items():
        write_private(folder / name, content)
    webhook = yaml.safe_load(WEBHOOK.read_text())
    webhook["matchConditions"].append(_OWN_CONTROLLERS)
    authority = base64.b64encode(keys.ca.read_bytes()).decode()
    address = {"url": f"https://127.0.0.1:{port}/{token}", "caBundle": authority}
    configuration = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": NAME},
        "webhooks": [webhook | {"clientConfig": address, "rules": rules(kinds)}],
    }
    plane.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", input=json.dumps(configuration))
    return {"DASHBOARD_WRITERS_BIND": f"127.0.0.1:{port}", "DASHBOARD_WRITERS_DIR": str(folder)}

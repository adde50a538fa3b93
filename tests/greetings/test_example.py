"""The controller in docs/extend/controllers.md works as that page says."""

import base64
import contextlib
import sys

from dashboard.sandbox.processes import ProcessGroup, terminate
from tests.greetings.helpers import Writes, wait_event
from tests.support import ROOT, assert_no_traceback, wait_for
from tests.support.dashboard import environment
from tests.support.kube import core_path


def test_the_example_generates_follows_repairs_rests_and_hands_over(kube, namespace, tmp_path):
    kube.apply(ROOT / "docs/examples/passwords.yaml")
    passwords = f"/apis/example.com/v1/namespaces/{namespace}/passwords"
    secret = core_path(namespace, "secrets", "db")

    def length():
        found = kube.get(secret)
        return found and len(base64.b64decode(found["data"]["password"]))

    with contextlib.closing(ProcessGroup()) as group:
        env = environment(KUBECONFIG=kube.kubeconfig_for(namespace=namespace))
        command = [sys.executable, "-m", "docs.examples.passwords"]
        process = group.spawn(command, tmp_path / "log", env=env, cwd=ROOT)
        kube.create(
            passwords, {"apiVersion": "example.com/v1", "kind": "Password", "metadata": {"name": "db"}}
        )
        wait_for(lambda: length() == 24)

        kube.patch(f"{passwords}/db", {"spec": {"length": 40}})
        wait_for(
            lambda: kube.get(f"{passwords}/db").get("status") == {"ready": True, "observedGeneration": 2}
        )
        assert length() == 40
        kube.delete(secret)
        wait_for(lambda: length() == 40)
        wait_event(kube, namespace, "db", "Generated", count=3)

        Writes(kube, namespace, "password-controller").are([], quiet=0.5)
        assert terminate(process) == 0

    lease = kube.get(f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/password-controller")
    assert not lease["spec"].get("holderIdentity")
    assert_no_traceback((tmp_path / "log").read_text())

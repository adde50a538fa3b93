"""A command that is offered acts on the cluster that was asked, whichever is current where it is pasted."""

import json
import shlex

import pytest

from dashboard.resources.shell import Kubectl
from tests.support import wait_for
from tests.support.clusters import merged_kubeconfig
from tests.support.dashboard import environment, manage
from tests.support.pages import words
from tests.support.workloads import create, deployment, path

RESUME = "rollout resume deployment/web"


@pytest.fixture
def paused(kube, namespace):
    create(kube, namespace, deployment("web", spec={"paused": True}))
    kube.patch(path(namespace, "deployments", "web") + "/status", {"status": {"observedGeneration": 1}})
    yield
    kube.delete(path(namespace, "deployments", "web"))


def test_any_name_of_a_context_stays_one_word():
    aimed = Kubectl("a b;$(c)", "/x y").aim("kubectl get pods")
    assert shlex.split(aimed) == ["kubectl", "--context=a b;$(c)", "--kubeconfig=/x y", "get", "pods"]
    assert Kubectl().aim("kubectl get pods") == "kubectl get pods" and Kubectl("a").aim("") == ""


@pytest.mark.parametrize("command", ["explain", "wait"])
def test_in_a_terminal(kube, namespace, paused, tmp_path, command):
    file = merged_kubeconfig(tmp_path / "config", production=kube, staging=kube)
    arguments = [command, "deploy/web", "-n", namespace, "--context", "staging"]
    text, data = (
        manage(*arguments, *more, env=environment(KUBECONFIG=file), check=False).stdout
        for more in ([], ["--json"])
    )
    offered = f"kubectl --context=staging --kubeconfig={file} {RESUME} -n {namespace}"
    assert offered in text and json.loads(data)[0]["cause"]["command"] == offered


def test_on_pages_and_in_the_api_of_a_single_cluster(kube, namespace, start_dashboard, tmp_path, request):
    file = merged_kubeconfig(tmp_path / "config", staging=kube)
    dashboard = start_dashboard(kubeconfig=file, role="web", env={"DASHBOARD_KINDS": "deployments.apps"})
    session, offered = dashboard.session(), f"kubectl --context=staging {RESUME}"
    request.getfixturevalue("paused")
    web = f"/resources/deployments.apps/{namespace}/web/"
    for address in (web, f"/api/v1{web}", f"/api/v1/changes/?namespace={namespace}"):
        text = wait_for(lambda at=address: offered in (found := words(session.get(at).text)) and found)
        assert "kubectl rollout" not in text and "kubectl edit" not in text

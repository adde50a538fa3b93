"""A kubeconfig means what it means to kubectl, and its errors quote nothing."""

import asyncio
import base64
import json
import logging
import os
import subprocess
import traceback

import pytest
import yaml

from dashboard.cluster.client import Client
from dashboard.cluster.connection import Connection
from dashboard.cluster.credentials import Target
from dashboard.cluster.errors import NoCredentials, Unreachable
from tests.support import wait_for
from tests.support.clusters import merged_kubeconfig

SECRET = "hunter2"
RESTRICTED = {
    "as": "jürgen",
    "as-uid": "42",
    "as-groups": ["one", "two"],
    "as-user-extra": {"example.com/scopes": ["a", "b"]},
}


def kubeconfig(kube, user):
    path = kube.kubeconfig_for()
    config = yaml.safe_load(path.read_text())
    config["users"][0]["user"] = user
    path.write_text(yaml.safe_dump(config))
    return path


def whoami(paths, bearer=""):
    async def ask():
        connection = Connection(Target.from_kubeconfig(str(paths)), bearer)
        try:
            return await Client(connection).create("/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
        finally:
            await connection.close()

    return asyncio.run(ask())["status"]["userInfo"]


def kubectl_whoami(kube, paths):
    """None if kubectl refuses the files."""
    command = [kube.plane.programs["kubectl"], "auth", "whoami", "-o", "json"]
    result = subprocess.run(
        command, env={"KUBECONFIG": str(paths), "HOME": str(kube.plane.folder)}, capture_output=True
    )
    return None if result.returncode else json.loads(result.stdout)["status"]["userInfo"]


def test_a_context_impersonates_as_in_kubectl_but_never_with_a_persons_token(kube, namespace):
    path = kubeconfig(kube, {"token": kube.token} | RESTRICTED)
    assert whoami(path) == kubectl_whoami(kube, path)
    assert whoami(path)["username"] == "jürgen"
    token = kube.service_account(namespace, "person")
    assert whoami(path, bearer=token)["username"] == f"system:serviceaccount:{namespace}:person"


@pytest.mark.parametrize("user", [{"as-groups": ["one"]}, {"as": "kim", "as-groups": "one"}, {"as": ["kim"]}])
def test_impersonation_that_kubectl_refuses_sends_nothing(kube, user):
    path = kubeconfig(kube, {"token": kube.token} | user)
    assert kubectl_whoami(kube, path) is None
    with pytest.raises(Unreachable, match="Cannot read the credentials"):
        whoami(path)


def test_files_are_merged_as_in_kubectl_and_empty_ones_add_nothing(kube, tmp_path):
    whole = kube.kubeconfig_for()
    name = yaml.safe_load(whole.read_text())["users"][0]["name"]
    files = {
        "empty": "",
        "comment": "# nothing yet\n",
        "nulls": "clusters: null\nusers: null\ncurrent-context: ''\n",
        "user": yaml.safe_dump({"users": [{"name": name, "user": {"tokenFile": "token", "as": "first"}}]}),
    }
    for file, content in (files | {"token": kube.token}).items():
        (tmp_path / file).write_text(content)
    paths = os.pathsep.join(
        map(str, [os.devnull, "", tmp_path / "none", *(tmp_path / f for f in files), whole])
    )
    assert whoami(paths) == kubectl_whoami(kube, paths)
    assert whoami(paths)["username"] == "first"
    with pytest.raises(NoCredentials, match="no current context"):
        whoami(tmp_path / "empty")


OIDC = {"auth-provider": {"name": "oidc", "config": {"refresh-token": SECRET}}}
CLIENT = {"client-id": "kubectl", "idp-issuer-url": "https://127.0.0.1"}
PLUGIN = {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh"}
NOT_PEM = base64.b64encode(SECRET.encode()).decode()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (f"users:\n- user:\n    token: {SECRET}: x\n", "not valid YAML at line 3"),
        (f"users:\n- user:\n    token: *{SECRET}\n", "not valid YAML at line 3"),
        (SECRET, "something other than clusters"),
        (OIDC, "lacks the field client-id"),
        ({"tokenFile": SECRET}, "tokenFile of .* names no file"),
        (
            {"auth-provider": {"name": "oidc", "config": {"id-token": SECRET} | CLIENT}},
            "no refresh-token. Sign in",
        ),
        ({"auth-provider": {"name": "gcp"}}, "exec plugin"),
        ({"token": f"{SECRET}\nx"}, "line break"),
        ({"client-certificate-data": SECRET}, "is not base64"),
        ({"exec": PLUGIN | {"args": ["-c", f"echo {SECRET}"]}}, "must print an ExecCredential"),
        (
            {"exec": PLUGIN | {"command": f"./{SECRET}", "installHint": "Get it."}},
            r"not installed.*\(Get it\)",
        ),
        ({"exec": PLUGIN | {"args": ["-c", f"echo {SECRET} >&2; exit 1"]}}, "gave no credentials"),
        ({"client-certificate-data": NOT_PEM, "client-key-data": NOT_PEM}, "not valid PEM"),
    ],
)
def test_an_error_says_where_to_look_and_quotes_nothing(kube, tmp_path, caplog, content, said):
    caplog.set_level(logging.DEBUG)
    if isinstance(content, str):
        (path := tmp_path / "config").write_text(content)
    else:
        path = kubeconfig(kube, content)
    with pytest.raises((NoCredentials, Unreachable), match=said) as failure:
        whoami(path)
    assert SECRET not in "".join(traceback.format_exception(failure.value)) + caplog.text


def test_a_password_in_the_servers_address_is_not_part_of_its_name(kube):
    path = kube.kubeconfig_for(server=kube.url.replace("://", f"://me:{SECRET}@"))
    assert Target.from_kubeconfig(str(path)).server == kube.url
    assert whoami(path)


def test_the_sign_in_page_tells_nothing_of_a_broken_kubeconfig(kube, start_dashboard):
    dashboard = start_dashboard(path := kubeconfig(kube, OIDC), role="web", wait="/healthz")
    answer = dashboard.session(None).post("/accounts/token/", {"token": "any"})
    assert answer.status_code == 503 and "Try again" in answer.text
    assert not any(word in answer.text for word in (SECRET, path.name, "client-id", kube.url))
    wait_for(lambda: "lacks the field client-id" in dashboard.log)
    assert SECRET not in dashboard.log + dashboard.session().get("/system/").text


def test_in_a_pod_a_kubeconfig_that_chooses_a_cluster_comes_first(kube, tmp_path, monkeypatch):
    for name in ("token", "ca.crt", "namespace"):
        (tmp_path / name).write_text("text")
    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", kube.url.rpartition(":")[2])
    assert Target.find(tmp_path).context == "in-cluster"
    (file := tmp_path / ".kube" / "config").parent.mkdir()
    file.write_text("apiVersion: v1\nkind: Config\n")
    assert Target.find(tmp_path).context == "in-cluster"
    file.write_text("current-context: gone\n")
    with pytest.raises(NoCredentials, match="no context gone"):
        Target.find(tmp_path)
    merged_kubeconfig(file, staging=kube)
    assert Target.find(tmp_path).kubectl == ("staging", "")

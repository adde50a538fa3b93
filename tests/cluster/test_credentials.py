"""Credentials are renewed while the process runs, and Roles are enough for chosen namespaces."""

import asyncio
import contextlib
import json
import secrets
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from dashboard.cluster import connection
from dashboard.cluster.credentials import Target
from tests.support import wait_for
from tests.support.following import Follower, OpenList, churn
from tests.support.kube import core_path
from tests.support.pages import LIST, listed

RBAC = "/apis/rbac.authorization.k8s.io/v1/namespaces"
READ = ["get", "list", "watch"]
RULES = [
    ("k8s.test.io", "greetings", READ),
    ("k8s.test.io", "greetings/status", ["patch"]),
    ("", "configmaps", [*READ, "create", "update"]),
    ("", "events", [*READ, "create", "patch"]),
    ("coordination.k8s.io", "leases", ["get", "create", "update"]),
]


def account(kube, *namespaces):
    """The name and token of a new ServiceAccount of the first namespace, with a Role in each."""
    name = f"account-{secrets.token_hex(3)}"
    rules = [{"apiGroups": [group], "resources": [what], "verbs": verbs} for group, what, verbs in RULES]
    subject = {"kind": "ServiceAccount", "name": name, "namespace": namespaces[0]}
    for namespace in namespaces:
        kube.create(f"{RBAC}/{namespace}/roles", {"metadata": {"name": name}, "rules": rules})
        binding = {"roleRef": {"kind": "Role", "name": name}, "subjects": [subject]}
        kube.create(f"{RBAC}/{namespace}/rolebindings", {"metadata": {"name": name}} | binding)
    return name, kube.service_account(namespaces[0], name)


def kubeconfig(kube, user, **options):
    path = kube.kubeconfig_for(**options)
    config = yaml.safe_load(path.read_text())
    config["users"][0]["user"] = user
    path.write_text(yaml.safe_dump(config))
    return path


class Plugin:
    """A credential plugin that prints a file."""

    API = "client.authentication.k8s.io/v1"

    def __init__(self, folder):
        self.file = folder / "credential.json"
        self.user = {"exec": {"apiVersion": self.API, "command": "cat", "args": [str(self.file)]}}

    def give(self, token, seconds=3600):
        expiry = (datetime.now(UTC) + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")
        status = {"token": token, "expirationTimestamp": expiry}
        draft = self.file.with_suffix(".new")
        draft.write_text(json.dumps({"apiVersion": self.API, "kind": "ExecCredential", "status": status}))
        draft.replace(self.file)


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path)


def test_a_revoked_token_is_replaced_from_its_file_its_pod_or_its_plugin(
    kube, namespace, proxy, plugin, tmp_path, monkeypatch
):
    name, token = account(kube, namespace)
    (tmp_path / "token").write_text(token)
    (tmp_path / "namespace").write_text(namespace)
    shutil.copy(kube.plane.credentials.ca, tmp_path / "ca.crt")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", proxy.url.rpartition(":")[2])
    plugin.give(token)
    targets = [
        kubeconfig(kube, {"tokenFile": str(tmp_path / "token")}, server=proxy.url),
        Target.in_cluster(tmp_path),
        kubeconfig(kube, plugin.user, server=proxy.url),
    ]
    with contextlib.ExitStack() as cleanup:
        followers = [cleanup.enter_context(contextlib.closing(Follower(t, namespace))) for t in targets]
        churn(kube, namespace)
        for follower in followers:
            follower.wait_equal(kube, namespace)

        kube.delete(core_path(namespace, "serviceaccounts", name))
        wait_for(lambda: kube.request("GET", "/api", token=token).status_code == 401)
        proxy.cut()
        wait_for(lambda: all("does not accept the credentials" in each.state.error for each in followers))
        for follower, advice in zip(followers, ("tokenFile", "ServiceAccount", "Sign in again"), strict=True):
            assert advice in follower.state.error
        churn(kube, namespace)

        fresh = kube.service_account(namespace, name)
        (tmp_path / "token").write_text(f"{fresh}\n")
        plugin.give(fresh)
        for follower in followers:
            follower.wait_equal(kube, namespace)


def test_a_rotated_token_is_read_at_once_where_the_clients_refresh_keeps_the_old_one(tmp_path, monkeypatch):
    from kubernetes.aio import client, config

    for name in ("token", "ca.crt", "namespace"):
        (tmp_path / name).write_text("old")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    target, theirs = Target.in_cluster(tmp_path), client.Configuration()
    loader = config.incluster_config.InClusterConfigLoader(tmp_path / "token", tmp_path / "ca.crt")
    loader.load_and_set(theirs)
    (tmp_path / "token").write_text("new\n")
    theirs.refresh_api_key_hook(theirs)
    assert theirs.api_key["BearerToken"] == "bearer old"
    with ThreadPoolExecutor() as thread:
        assert thread.submit(asyncio.run, target.load()).result().headers == [("Authorization", "Bearer new")]


def test_a_plugin_is_run_again_when_its_token_expires(kube, namespace, proxy, plugin):
    plugin.give(kube.token, seconds=2)
    with contextlib.closing(Follower(kubeconfig(kube, plugin.user, server=proxy.url), namespace)) as follower:
        follower.wait_equal(kube, namespace)
        _, fresh = account(kube, namespace)
        plugin.give(fresh)
        wait_for(lambda: proxy.requests[-1].headers["Authorization"] == f"Bearer {fresh}")
        assert not follower.state.error


def test_a_failing_plugin_is_named_and_nothing_is_sent_anonymously(kube, namespace, proxy, plugin, caplog):
    with contextlib.closing(Follower(kubeconfig(kube, plugin.user, server=proxy.url), namespace)) as follower:
        wait_for(lambda: "credential plugin of context sandbox gave no credentials" in follower.cluster.error)
        assert proxy.requests == []
        plugin.give(kube.token, seconds=2)
        follower.wait_equal(kube, namespace)

        plugin.file.unlink()
        wait_for(lambda: "Keeping the previous credentials" in caplog.text)
        proxy.cut()
        churn(kube, namespace)
        follower.wait_equal(kube, namespace)


def test_a_slow_plugin_is_waited_for_and_runs_only_once(kube, namespace, plugin, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "_WAIT_SECONDS", 0.1)
    script = 'echo run >> "$1"; until [ -e "$0" ]; do sleep 0.1; done; cat "$0"'
    plugin.user["exec"] |= {"command": "sh", "args": ["-c", script, str(plugin.file), str(tmp_path / "runs")]}
    with contextlib.closing(Follower(kubeconfig(kube, plugin.user), namespace)) as follower:
        try:
            wait_for(lambda: "Still waiting for the credentials" in follower.cluster.error)
        finally:
            plugin.give(kube.token)
        follower.wait_equal(kube, namespace)
    assert (tmp_path / "runs").read_text() == "run\n"


def test_chosen_namespaces_need_only_roles(kube, namespace, proxy, plugin, start_dashboard):
    second, unwatched = kube.create_namespace(), kube.create_namespace()
    plugin.give(account(kube, namespace, second)[1])
    dashboard = start_dashboard(
        kubeconfig(kube, plugin.user, server=proxy.url, namespace=second),
        env={"DASHBOARD_NAMESPACES": f"{namespace},{second}", "DASHBOARD_LEASE_NAMESPACE": None},
    )
    kube.create_greeting(unwatched, "unseen")
    with contextlib.closing(OpenList(dashboard, namespace)) as page:
        for each in (namespace, second):
            kube.create_greeting(each, "seen")
            kube.wait_ready(each, "seen")
            wait_for(lambda each=each: kube.events(each, "seen"))
        page.wait_equal(kube)

        # The list of one namespace says nothing of the other's objects.
        proxy.expire_watches(path=f"/{second}/greetings$")
        wait_for(lambda: len(proxy.seen(path=f"/{second}/greetings$", watch=True)) > 1)
        page.wait_equal(kube)
    assert listed(dashboard.session().get(LIST).text) == ["seen", "seen"]
    assert kube.config_map(unwatched, "unseen") is None
    assert kube.get(f"/apis/coordination.k8s.io/v1/namespaces/{second}/leases/greetings-controller")
    assert [request for request in proxy.requests if request.status == 403] == []
    kube.delete_greeting(second, "seen")
    kube.delete_greeting(unwatched, "unseen")

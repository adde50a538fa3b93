"""Which Secrets the command after `wait --` is taken to apply."""

import io
import sys

import pytest
import yaml

from dashboard.cluster.credentials import Target
from dashboard.management import applied

SECRET = b"{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: new}}"


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    ports = {"here": 1, "there": 2}
    kubeconfig = {
        "current-context": "here",
        "clusters": [{"name": k, "cluster": {"server": f"https://127.0.0.1:{v}"}} for k, v in ports.items()],
        "users": [{"name": "me", "user": {"token": "x"}}],
        "contexts": [
            {"name": k, "context": {"cluster": k, "user": "me", "namespace": "home"}} for k in ports
        ],
    }
    (tmp_path / "config").write_text(yaml.safe_dump(kubeconfig))
    (tmp_path / "app" / "deep" / "deeper").mkdir(parents=True)
    (tmp_path / "app" / "deep" / "deeper" / "db.yaml").write_bytes(SECRET)
    (tmp_path / "db.yaml").write_bytes(SECRET)
    (tmp_path / "broken.yaml").write_text("{")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SECRET)))
    monkeypatch.chdir(tmp_path)
    return Target.find()


@pytest.mark.parametrize(
    ("command", "namespace"),
    [
        ("kubectl apply -f db.yaml", "home"),
        ("/opt/oc -nshop replace --force --filename=db.yaml", "shop"),
        ("kubectl apply --context here -f broken.yaml,absent.yaml -f db.yaml --namespace=shop", "shop"),
        ("kubectl apply -R -f app", "home"),
        ("kubectl apply -f app", None),
        ("kubectl delete -f db.yaml", None),
        ("kubectl apply -f", None),
        ("helm upgrade apply -f db.yaml", None),
    ],
)
def test_the_files_are_those_that_kubectl_reads(cluster, command, namespace):
    found = applied.by(command.split(), cluster)
    assert [(each.namespace, each.name) for each in found.secrets] == (
        [(namespace, "db")] if namespace else []
    )
    assert found.piped is None


@pytest.mark.parametrize(
    "option",
    ["--context=there", "--context=none", "--cluster=there", "-s https://127.0.0.1:2", "--kubeconfig=absent"],
)
def test_values_for_another_cluster_are_left_alone(cluster, option):
    assert applied.by(f"kubectl apply -f db.yaml -f - {option}".split(), cluster) == ({}, None)
    assert sys.stdin.buffer.read() == SECRET


@pytest.mark.parametrize(
    ("source", "count"), [(SECRET, 1), (b"{", 0), (b"", 0), (b"\xff\x00", 0), (b"kind: [1]", 0)]
)
def test_standard_input_is_passed_on_whole_whatever_it_holds(cluster, monkeypatch, source, count):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(source)))
    found = applied.by(["kubectl", "apply", "-f", "-"], cluster)
    assert (len(found.secrets), found.piped) == (count, source)

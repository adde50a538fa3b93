"""Which writes are changes, and how they are put in a few words."""

from datetime import UTC, datetime

import pytest

from dashboard.resources import objectchanges
from dashboard.resources.diff.fields import diff
from dashboard.resources.objects import Resource
from dashboard.resources.provenance import release_of

NOW = datetime.now(UTC)


def deployment(manager, replicas=1, **metadata):
    entry = {"manager": manager, "fieldsV1": {"f:spec": {"f:replicas": {}}}}
    metadata = {"name": "web", "namespace": "shop", "managedFields": [entry]} | metadata
    return Resource(
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"replicas": replicas}}
    )


def test_a_persons_scaling_is_a_change_and_an_autoscalers_or_an_owners_is_a_step():
    before = deployment("helm")
    assert objectchanges.describe(before, deployment("kubectl", 3), NOW) == (
        "edit",
        "kubectl",
        "replicas 1 → 3",
    )
    for manager in ("kube-controller-manager", "keda"):
        assert objectchanges.describe(before, deployment(manager, 3), NOW) is None
    owned = deployment("operator", 3, ownerReferences=[{"kind": "Shop", "controller": True}])
    assert [
        objectchanges.describe(*pair, NOW) for pair in [(None, owned), (before, owned), (owned, None)]
    ] == [None] * 3


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        (
            {"args": ["a"], "image": "shop:1.3"},
            {"args": ["b"], "image": "shop:1.4"},
            "image shop:1.3 → shop:1.4, args a → b",
        ),
        ({"limits": {"memory": "1Gi"}}, {"limits": {"memory": "64Mi"}}, "limits.memory 1Gi → 64Mi"),
        (
            {"env": [{"name": "KEY", "value": "[redacted 1]"}]},
            {"env": [{"name": "KEY", "value": "[redacted 2]"}]},
            "env KEY changed",
        ),
        (
            {"ports": [{"name": "http", "containerPort": 80, "protocol": "TCP"}]},
            {
                "ports": [{"name": "web", "containerPort": 80}],
                "env": [{"name": "KEY", "value": "[redacted 1]"}],
            },
            "ports http removed, ports web added, env KEY added",
        ),
        ({}, {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}, "restarted"),
        ({"a": 1, "b": "x\ny"}, {"b": "x\nz", "c": True, "d": 1}, "a removed, b changed, c true and 1 more"),
    ],
)
def test_a_change_in_short(old, new, told):
    assert objectchanges.in_short(diff({"spec": old}, {"spec": new})) == told


@pytest.mark.parametrize(
    ("marks", "release"),
    [
        ({"annotations": {"meta.helm.sh/release-name": "a"}}, ("Helm", "shop", "a")),
        (
            {"annotations": {"argocd.argoproj.io/tracking-id": "team_a:apps/Deployment:shop/web"}},
            ("Argo CD", "team", "a"),
        ),
        ({"annotations": {"argocd.argoproj.io/tracking-id": "a:apps/Deployment:shop/other"}}, None),
        (
            {
                "labels": {
                    "kustomize.toolkit.fluxcd.io/name": "a",
                    "kustomize.toolkit.fluxcd.io/namespace": "flux",
                }
            },
            ("Flux", "flux", "a"),
        ),
    ],
)
def test_marks_name_a_release(marks, release):
    assert release_of(deployment("x", **marks)) == release

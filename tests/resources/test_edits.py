"""Which writes are changes, and how they are put in a few words."""

from datetime import UTC, datetime
from itertools import pairwise

import pytest

from dashboard.resources import objectchanges
from dashboard.resources.diff.fields import diff
from dashboard.resources.objects import Resource
from dashboard.resources.privacy.secrets import outline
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
        ({"nodeSelector": {"disk": "a"}}, {"nodeSelector": {"disk": "b"}}, "nodeSelector disk a → b"),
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


REGISTRY, HASHES = "europe-west1-docker.pkg.dev/acme-production-4711/" + "shop/" * 20, ("1a" * 32, "2b" * 32)


@pytest.mark.parametrize(
    ("field", "old", "new", "told"),
    [
        ("image", f"{REGISTRY}checkout:2.3", f"{REGISTRY}checkout:2.4", "checkout 2.3 → 2.4"),
        ("image", "localhost:5000/cart", "localhost:5000/cart:2", "cart latest → 2"),
        ("image", "a.test/cart:1", "b.test/cart:1", "cart 1 from another repository"),
        ("image", "redis:7", "valkey/valkey:8", "redis 7 → valkey 8"),
        ("image", *(f"cart@sha256:{each}" for each in HASHES), "cart → 2b2b2b2"),
        ("image", *(f"cart:2@sha256:{each}" for each in HASHES), "cart 2 with another digest"),
        ("image", "cart:main-4f2a9c1", "cart:main-77b01de", "cart → main-77b01de"),
        ("checksum/config", *HASHES, "checksum/config changed"),
        ("model", f"{REGISTRY}small", f"{REGISTRY}large", "model …/small → …/large"),
    ],
)
def test_a_row_shows_only_what_differs(field, old, new, told):
    assert objectchanges.in_short(diff({"spec": {field: old}}, {"spec": {field: new}}), is_brief=True) == told


def test_the_schedulers_binding_is_no_change():
    pod = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": []}}
    bound = pod | {"spec": {"containers": [], "nodeName": "one"}}
    assert objectchanges.describe(Resource(pod), Resource(bound), NOW) is None


def test_argo_cd_2_tracks_by_a_common_label_that_counts_only_beside_its_manager():
    labels = {"app.kubernetes.io/instance": "shop"}
    assert release_of(deployment("argocd-controller", labels=labels)) == ("Argo CD", "argocd", "shop")
    assert release_of(deployment("kubectl", labels=labels)) is None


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


def marked(kind, field, manager, values, **metadata):
    """An object whose labels or annotations `manager` owns."""
    entry = {
        "manager": manager,
        "fieldsV1": {"f:metadata": {f"f:{field}": {f"f:{key}": {} for key in values}}},
    }
    version = {"Ingress": "networking.k8s.io/v1", "Deployment": "apps/v1"}.get(kind, "v1")
    metadata |= {"name": "web", "managedFields": [entry]} | ({field: values} if values else {})
    return Resource({"apiVersion": version, "kind": kind, "metadata": metadata})


@pytest.mark.parametrize(
    ("kind", "field", "manager", "key", "is_change"),
    [
        ("Ingress", "annotations", "helm", "nginx.ingress.kubernetes.io/rewrite-target", True),
        ("Ingress", "annotations", "argocd-controller", "a", True),
        ("Ingress", "annotations", "glbc", "a", False),
        ("Service", "annotations", "some-pipeline", "a", True),
        ("Service", "annotations", "cloud-controller-manager", "a", False),
        ("Service", "labels", "helm", "helm.sh/chart", False),
        ("Namespace", "labels", "kubectl-label", "pod-security.kubernetes.io/enforce", True),
        ("Pod", "labels", "helm", "app.kubernetes.io/version", True),
        ("Pod", "annotations", "kubectl-annotate", "a", False),
        ("Deployment", "labels", "kubectl-label", "a", False),
    ],
)
def test_metadata_that_people_edit_is_a_change_where_something_acts_on_it(
    kind, field, manager, key, is_change
):
    states = [marked(kind, field, manager, values) for values in ({}, {key: "x"}, {key: "y"}, {})]
    found = [objectchanges.describe(*pair, NOW) for pair in pairwise(states)]
    name = f"{field[:-1]} {key}"
    told = [
        ("edit", manager, f"{name} x"),
        ("edit", manager, f"{name} x → y"),
        ("edit", "", f"{name} removed"),
    ]
    assert found == (told if is_change else [None] * 3)


def test_the_labels_of_an_owned_pod_are_a_change_only_by_hand():
    def pod(manager, **labels):
        return marked("Pod", "labels", manager, labels, ownerReferences=[{"controller": True}])

    before = pod("kube-controller-manager", app="web")
    assert objectchanges.describe(before, pod("kubectl-label", app="x"), NOW).what == "label app web → x"
    assert objectchanges.describe(before, pod("kube-controller-manager"), NOW).what == "label app removed"
    assert objectchanges.describe(before, pod("Patroni", app="x"), NOW) is None


@pytest.mark.parametrize(
    ("old", "keys", "labels", "told"),
    [
        ("a", "a", {}, "key a written"),
        ("ab", "ab", {}, "one or more of the keys a and b written"),
        ("a", "a", {"x": "y"}, "key a perhaps written"),
        ("ab", "ac", {}, "key b removed, key c added, key a perhaps written"),
        ("a", "", {}, "key a removed"),
        ("", "a", {}, "key a added"),
    ],
)
def test_a_secrets_change_claims_no_more_than_its_metadata_proves(old, keys, labels, told):
    def secret(time, keys, labels):
        entry = {"manager": "helm", "time": time, "fieldsV1": {"f:data": {f"f:{key}": {} for key in keys}}}
        return Resource(outline({"metadata": {"managedFields": [entry], "labels": labels}}))

    states = secret("2026-01-01T00:00:00Z", old, {}), secret("2026-01-02T00:00:00Z", keys, labels)
    assert objectchanges.describe(*states, NOW).what == told


@pytest.mark.parametrize(
    ("kind", "body", "told"),
    [
        ("NetworkPolicy", {"spec": {"podSelector": {}}}, "selects all Pods"),
        ("NetworkPolicy", {"spec": {"podSelector": {"matchLabels": {"a": "b"}}}}, "selects Pods with a=b"),
        (
            "Role",
            {"rules": [{"resources": ["pods", "jobs"]}, {"resources": ["pods"]}]},
            "covers pods and jobs",
        ),
        ("RoleBinding", {"roleRef": {"kind": "Role", "name": "a"}}, "grants Role a to nobody"),
        ("ResourceQuota", {"spec": {"hard": {"pods": "1"}}}, "limits pods"),
        ("LimitRange", {"spec": {"limits": [{"type": "Container"}]}}, "limits Containers"),
    ],
)
def test_a_policys_change_says_what_it_selects(kind, body, told):
    group = {"N": "networking.k8s.io/"}.get(kind[0], "rbac.authorization.k8s.io/" if "Role" in kind else "")
    policy = Resource({"apiVersion": f"{group}v1", "kind": kind} | body)
    assert objectchanges.describe(None, policy, NOW).what == f"created ({told})"

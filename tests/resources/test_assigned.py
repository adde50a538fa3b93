"""What a cluster assigns is left out of copies, stays in an import, and is named either way."""

import re

import pytest
import yaml

from tests.support import ROOT, wait_for
from tests.support.kube import core_path
from tests.support.pages import words
from tests.web.editing.forms import Import
from tests.web.editing.pages import post

KINDS = "services,persistentvolumeclaims,pods,jobs.batch,deployments.apps,gadgets.editor.test"
POD = {"containers": [{"name": "main", "image": "shop:1", "env": [{"name": "A", "value": v} for v in "ab"]}]}
SPECS = {
    ("v1", "Service"): {"type": "NodePort", "ports": [{"name": "a", "port": 80}, {"name": "b", "port": 81}]},
    ("v1", "PersistentVolumeClaim"): {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    },
    ("v1", "Pod"): POD,
    ("batch/v1", "Job"): {
        "template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "task:1"}]}}
    },
    ("apps/v1", "Deployment"): {
        "selector": {"matchLabels": {"app": "a"}},
        "template": {"metadata": {"labels": {"app": "a"}}, "spec": POD},
    },
}


@pytest.fixture(scope="module")
def admin(kube, start_module_dashboard):
    kube.apply(ROOT / "tests/web/editing/gadgets.yaml")
    default = {"name": "assigned", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    classes = "/apis/storage.k8s.io/v1/storageclasses"
    kube.create(classes, {"metadata": default, "provisioner": "test.io/disk", "allowVolumeExpansion": True})
    env = {"DASHBOARD_KINDS": KINDS, "DASHBOARD_EDITABLE_KINDS": KINDS}
    yield start_module_dashboard(kube, role="web", env=env).session()
    kube.delete(f"{classes}/assigned")


def manifest(kind, **changes):
    ((api_version, spec),) = [(version, spec) for (version, each), spec in SPECS.items() if each == kind]
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": kind.lower()},
        "spec": spec | changes,
    }


@pytest.mark.parametrize("made_by", ["import", "create", "apply --server-side"])
def test_importing_the_same_again_changes_nothing(kube, namespace, admin, made_by):
    limits = {"type": "Container", "default": {"memory": "64Mi"}}
    kube.create(
        core_path(namespace, "limitranges"), {"metadata": {"name": "a"}, "spec": {"limits": [limits]}}
    )
    # Server-side apply refuses a variable that is given twice.
    text = yaml.safe_dump_all(manifest(kind) for _, kind in SPECS)
    text = text if made_by == "import" else re.sub(r"name: A(\s+value: b)", r"name: B\1", text)
    if made_by == "import":
        assert set(Import(admin, text, namespace=namespace).apply().verdicts.values()) == {"created"}
    else:
        kube.kubectl(*made_by.split(), "-n", namespace, "-f", "-", input=text)

    form = Import(admin, text, namespace=namespace)
    assert form.verdicts == {kind.lower(): "unchanged" for _, kind in SPECS}, form.outcome
    assert re.search('Stays.* spec.storageClassName "assigned"', form.said["persistentvolumeclaim"])
    assert re.search("Stays.* spec.selector", form.said["job"])
    assert re.search(r"Stays.* spec.ports\[1\].nodePort", form.said["service"])
    assert "spec.revisionHistoryLimit 10" in form.said["deployment"]

    # A default of the old type does not stand in the way of a new one.
    retyped = [manifest("Service", type="ClusterIP"), manifest("Deployment", strategy={"type": "Recreate"})]
    form = Import(admin, retyped, namespace=namespace)
    assert form.verdicts == {"service": "change", "deployment": "change"}, form.outcome


def test_an_import_removes_absent_keys_but_not_replicas_or_a_restart(kube, namespace, admin):
    path = f"/apis/apps/v1/namespaces/{namespace}/deployments/deployment"
    Import(admin, [manifest("Deployment", minReadySeconds=5)], namespace=namespace).apply()
    kube.kubectl("scale", "-n", namespace, "deployment/deployment", "--replicas=3")
    kube.kubectl("rollout", "restart", "-n", namespace, "deployment/deployment")

    form = Import(admin, [manifest("Deployment")], namespace=namespace)
    assert re.search("minReadySeconds 5 Stays.* spec.replicas 3 .*restartedAt", form.said["deployment"])
    kube.kubectl("scale", "-n", namespace, "deployment/deployment", "--replicas=4")
    assert form.apply().verdicts == {"deployment": "changed"}
    spec = kube.get(path)["spec"]
    assert (spec["replicas"], spec.get("minReadySeconds")) == (4, None)
    assert "kubectl.kubernetes.io/restartedAt" in spec["template"]["metadata"]["annotations"]

    Import(admin, [manifest("Deployment", replicas=2)], namespace=namespace).apply()
    assert kube.get(path)["spec"]["replicas"] == 2


def test_a_claim_can_be_asked_to_grow(kube, namespace, admin):
    path = core_path(namespace, "persistentvolumeclaims", "persistentvolumeclaim")
    Import(admin, [manifest("PersistentVolumeClaim")], namespace=namespace).apply()
    kube.patch(path, {"spec": {"volumeName": "disk"}}, fieldManager="kube-controller-manager")
    kube.patch(f"{path}/status", {"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}})
    larger = manifest("PersistentVolumeClaim", resources={"requests": {"storage": "2Gi"}})
    assert Import(admin, [larger], namespace=namespace).apply().verdicts == {
        "persistentvolumeclaim": "changed"
    }
    assert kube.get(path)["spec"]["resources"]["requests"] == {"storage": "2Gi"}


@pytest.mark.parametrize(
    ("kind", "plural", "changes", "named"),
    [
        ("Service", "services", {}, "spec.ports[1].nodePort"),
        ("Job", "jobs.batch", {}, "spec.selector"),
        ("PersistentVolumeClaim", "persistentvolumeclaims", {"volumeName": "by-hand"}, "by-hand"),
    ],
)
def test_a_copy_and_create_again_work_and_name_what_they_leave_out(
    kube, namespace, admin, kind, plural, changes, named
):
    original, name = manifest(kind, **changes), kind.lower()
    original["metadata"]["finalizers"] = ["test.io/hold"]
    Import(admin, [original], namespace=namespace).apply()
    page = f"/resources/{plural}/{namespace}/{name}/"

    exported = admin.get(f"{page}export/").text
    comments = "".join(re.findall("^# Left out.*", exported, re.M))
    assert named in comments and "test.io/hold" in comments
    renamed = exported.replace(f"  name: {name}\n", "  name: copy\n", 1)
    assert Import(admin, renamed).apply().verdicts == {"copy": "created"}

    printed = kube.kubectl("get", "-n", namespace, plural, name, "-o", "yaml")
    assert "Left out" not in Import(admin, printed).outcome
    form = Import(admin, printed, namespace=kube.create_namespace(), move="on")
    assert named in form.said[name] and "test.io/hold" in form.said[name]
    assert form.apply().verdicts == {name: "created"} and named in form.said[name]

    wait_for(lambda: admin.get(f"{page}revision/").ok)
    kube.kubectl("delete", "-n", namespace, plural, name, "--wait=false")
    kube.kubectl(
        "patch", "-n", namespace, plural, name, "--type=merge", "-p", '{"metadata":{"finalizers":null}}'
    )
    draft = admin.get(f"{page}restore/")
    assert named in words(draft.text.partition('id="editor-left-out"')[2])
    created = post(admin, f"/resources/{plural}/new/", draft)
    assert created.url.endswith(page) and "earlier one: metadata.finalizers" in created.text


def test_a_null_is_stored_where_the_schema_can_hold_it_and_removes_elsewhere(kube, namespace, admin):
    def imported(spec, **metadata):
        header = {
            "apiVersion": "editor.test/v1",
            "kind": "Gadget",
            "metadata": {"name": namespace, **metadata},
        }
        verdict = Import(admin, [header | {"spec": {"size": 1, "mode": "Safe"} | spec}]).apply().verdicts
        return verdict[namespace], kube.get(f"/apis/editor.test/v1/gadgets/{namespace}")

    imported({"note": "a", "extra": {"cpu": None}}, labels={"a": "1"})
    verdict, gadget = imported({"note": "a", "extra": {"cpu": None, "probe": None}})
    assert (verdict, gadget["spec"]["extra"]) == ("changed", {"cpu": None, "probe": None})
    verdict, gadget = imported({"note": None}, labels={"a": None})
    assert (gadget["spec"], gadget["metadata"].get("labels")) == ({"size": 1, "mode": "Safe"}, None)


def test_a_mark_from_history_and_a_generated_name_are_refused_with_advice(namespace, admin):
    marked = yaml.safe_dump(manifest("Pod")).replace("value: a", 'value: "[redacted 0123abcd]"')
    assert (
        "History did not store spec.containers[main].env[A].value"
        in Import(admin, marked, namespace=namespace).outcome
    )
    generated = manifest("Pod") | {"metadata": {"generateName": "a-"}}
    assert "With generateName" in Import(admin, [generated], namespace=namespace).outcome


def test_delete_names_the_values_that_cannot_come_back(kube, namespace, admin):
    Import(admin, [manifest("Deployment"), manifest("Job")], namespace=namespace).apply()
    for plural, name, warns in (("deployments.apps", "deployment", True), ("jobs.batch", "job", False)):
        uid = kube.kubectl("get", "-n", namespace, plural, name, "-o", "jsonpath={.metadata.uid}")
        for address in (f"{namespace}/{name}/delete/", f"delete/?uid={uid}"):
            url = f"/resources/{plural}/{address}"
            page = wait_for(
                lambda url=url: 'class="primary">Delete' in (text := admin.get(url).text) and text
            )
            assert ("History does not hold spec.template.spec.containers[main].env[A]" in page) == warns
            assert ("Export it first" in page) == warns

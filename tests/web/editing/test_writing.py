"""Writes that meet races, refusals and outages, as plain form posts through the fault proxy."""

import html
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import wait_for
from tests.support.kube import greeting_path
from tests.support.pages import detail, words
from tests.web.editing.forms import audited
from tests.web.editing.pages import GADGETS, create_gadget, gadget_page, post

NEW = "/resources/greetings.k8s.test.io/new/"
MESSAGE = 'text:["spec","message"]'
NAME = 'line:["metadata","name"]'
NAMESPACE = 'line:["metadata","namespace"]'


@pytest.fixture(scope="module")
def dashboard(kube, module_proxy, start_module_dashboard):
    kube.apply(Path(__file__).with_name("gadgets.yaml"))
    kinds = "greetings.k8s.test.io,gadgets.editor.test,deployments.apps,configmaps"
    env = {"DASHBOARD_KINDS": kinds, "DASHBOARD_EDITABLE_KINDS": kinds}
    return start_module_dashboard(module_proxy, role="web", env=env)


@pytest.fixture(scope="module")
def session(dashboard):
    return dashboard.session()


@pytest.fixture
def save(kube, namespace, session):
    """Opens a Greeting now, and saves it later."""
    kube.create_greeting(namespace, "a", "first")
    url = f"{detail(namespace, 'a')}edit/"
    pages = {view: session.get(url, params={"view": view}) for view in ("form", "yaml")}
    return lambda data: post(session, url, pages["yaml" if "yaml" in data else "form"], **data)


def test_a_write_between_reading_and_patching_is_merged_or_asked_about(kube, namespace, module_proxy, save):
    def save_during(interference, text):
        with ThreadPoolExecutor() as pool, module_proxy.hold(times=1, method="PATCH", path=namespace) as held:
            saving = pool.submit(save, {MESSAGE: text})
            wait_for(lambda: held.hits)
            interference()
        return saving.result()

    answer = save_during(lambda: kube.set_message(namespace, "a", "theirs"), "mine")
    assert (answer.status_code, kube.greeting(namespace, "a")["spec"]["message"]) == (409, "theirs")

    kube.set_message(namespace, "a", "first")
    answer = save_during(lambda: kube.patch_status(namespace, "a", {"ready": True}), "mine")
    saved = kube.greeting(namespace, "a")
    assert (answer.status_code, saved["spec"]["message"], saved["status"]["ready"]) == (200, "mine", True)

    kube.set_message(namespace, "a", "first")
    answer = save_during(lambda: kube.delete_greeting(namespace, "a"), "my draft")
    assert "was deleted. Nothing was written" in answer.text
    assert "my draft</textarea>" in answer.text


def test_status_never_conflicts_and_one_save_is_one_audit_entry(
    kube, namespace, module_proxy, dashboard, save
):
    def save_during(interference, data):
        seen = len(module_proxy.seen(method="PATCH", path=namespace))
        with ThreadPoolExecutor() as pool, module_proxy.hold(times=1, method="PATCH", path=namespace) as held:
            saving = pool.submit(save, data)
            wait_for(lambda: held.hits)
            interference()
        return saving.result().status_code, len(module_proxy.seen(method="PATCH", path=namespace)) - seen

    assert save_during(lambda: kube.patch_status(namespace, "a", {"ready": True}), {MESSAGE: "mine"}) == (
        200,
        1,
    )
    assert audited(dashboard, namespace) == [("admin", "patch", "a", "done")]

    # Both add the first label, so the write is tried again with the two merged.
    theirs, mine = ({"metadata": {"labels": {name: "1"}}} for name in ("theirs", "mine"))
    typed = {"yaml": json.dumps(mine | {"spec": {"message": "first"}})}
    assert save_during(lambda: kube.patch(greeting_path(namespace, "a"), theirs), typed) == (200, 2)
    assert kube.greeting(namespace, "a")["metadata"]["labels"] == {"theirs": "1", "mine": "1"}
    assert audited(dashboard, namespace) == [("admin", "patch", "a", "done")] * 2

    def replace():
        kube.delete_greeting(namespace, "a")
        kube.create_greeting(namespace, "a", "first")

    kube.set_message(namespace, "a", "first")
    assert save_during(replace, {MESSAGE: "for the old one"}) == (409, 1)
    assert kube.greeting(namespace, "a")["spec"]["message"] == "first"
    assert [result for *_, result in audited(dashboard, namespace)] == ["done", "done", "refused"]


def test_any_stored_value_can_be_changed_at_the_first_try(kube, namespace, module_proxy, session):
    stored = [
        "<a href='?b&c'> \u2028\u2029 \b\f\0\x1f\x7f\x85 \\u003c é😀",
        [0.5, 1e-5, 1e-7, 1.5e20, 1e21, -2.5e300, 2**63 - 1],
        {"a/b~c": {"null": None}, "": [{"x": None}]},
        [None, [None]],
        "x" * 600_000,
    ]
    for number, value in enumerate(stored):
        name = f"{namespace}-{number}"
        create_gadget(kube, name, {"size": 1, "extra": {"a/~": value}})
        url = f"{gadget_page(name)}edit/"
        typed = json.dumps({"spec": {"size": 1, "extra": {"a/~": "new", "added": None}}})
        assert post(session, url, session.get(url, params={"view": "yaml"}), yaml=typed).status_code == 200
        assert kube.get(f"{GADGETS}/{name}")["spec"]["extra"] == {"a/~": "new", "added": None}
        assert len(module_proxy.seen(method="PATCH", path=name)) == 1
        kube.delete(f"{GADGETS}/{name}")


DEPLOYMENT = """metadata:
  name: web
  namespace: default
  labels:
    fine: a
    team: b
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels:
        app: web
        tier: c
    spec:
      containers:
      - {name: first, image: a, env: [{name: A, value: "1"}]}
      - name: second
        image: b
        env:
        - name: B
          value: "2"
        resources:
          limits:
            memory: 1Gi
            cpu: 500m
"""


@pytest.mark.parametrize(
    ("kind", "right", "wrong", "complaint"),
    [
        ("deployments.apps", "team: b", "team: not good", "metadata.labels.team Invalid value"),
        ("deployments.apps", "team: b", "not good: b", "metadata.labels.not good Invalid value"),
        ("deployments.apps", "tier: c", "tier: not good", "metadata.labels.tier Invalid value"),
        (
            "deployments.apps",
            "tier: c",
            "tier: 3",
            "labels.tier Must be text, not a number. Put it in quotes",
        ),
        ("deployments.apps", 'value: "2"', "value: 2", "containers[1].env[0].value Must be text"),
        (
            "deployments.apps",
            "- name: B\n          value",
            "- B\n        - name",
            "containers[1].env[0] Must be a map, not text",
        ),
        (
            "deployments.apps",
            "env:\n        - name",
            "env:\n          name",
            "containers[1].env Must be a list, not a map",
        ),
        ("deployments.apps", "image: b", "args: go", "containers[1].args Must be a list, not text"),
        ("deployments.apps", "image: b", "args: [a, 1]", "containers[1].args[1] Must be text, not a number"),
        ("deployments.apps", "image: b", "args: [{a: b}]", "containers[1].args[0] Must be text, not a map"),
        (
            "deployments.apps",
            "image: b",
            "ports: [{containerPort: 1}, 2]",
            "ports[1] Must be a map, not a number",
        ),
        (
            "deployments.apps",
            "image: b",
            "ports: [{containerPort: 1.5}]",
            "containerPort Must be a whole number.",
        ),
        (
            "deployments.apps",
            "image: b",
            "ports: [{containerPort: 9999999999}]",
            "containerPort This number is out of range",
        ),
        ("deployments.apps", "cpu: 500m", "cpu: [1]", "limits.cpu Must be a quantity"),
        (
            "greetings.k8s.test.io",
            "namespace: default",
            "finalizers: a\n  namespace: default",
            "metadata.finalizers Must be a list, not text",
        ),
        ("deployments.apps", "cpu: 500m", "cpu: lots", "limits.cpu Must be a quantity, such as 500m"),
        ("deployments.apps", "memory: 1Gi", "memory: 1Gb", "limits.memory Must be a quantity"),
        ("deployments.apps", "name: web", "name: 123", "metadata.name Must be text"),
        ("deployments.apps", "name: web", "generateName: Web-", "metadata.generateName Invalid value"),
        ("greetings.k8s.test.io", "name: web", "name: 123", "metadata.name Must be text"),
        ("greetings.k8s.test.io", "name: web", "generateName: Web-", "metadata.generateName Invalid value"),
        ("greetings.k8s.test.io", "team: b", "team: not good", "metadata.labels.team Invalid value"),
    ],
)
def test_a_complaint_points_at_the_value_that_it_is_about(namespace, session, kind, right, wrong, complaint):
    typed = (DEPLOYMENT if kind == "deployments.apps" else DEPLOYMENT.partition("spec:")[0]).replace(
        right, wrong
    )
    line = typed.count("\n", 0, typed.index(wrong)) + 1
    url = f"/resources/{kind}/new/"
    form = post(session, url, session.get(url, params={"namespace": namespace}), do="yaml")
    remarks = (
        post(session, url, form, yaml=typed).text.partition('id="editor-remarks">')[2].partition("</ul>")[0]
    )
    assert remarks.count("<li>") == 1, words(remarks)
    assert words(remarks).startswith(f"Line {line} :") and complaint in words(remarks), words(remarks)


def test_a_complaint_keeps_its_line_when_someone_else_has_shifted_the_list(kube, namespace, session):
    manifest = DEPLOYMENT.replace("default", namespace)
    kube.apply(f"apiVersion: apps/v1\nkind: Deployment\n{manifest}")
    url = f"/resources/deployments.apps/{namespace}/web/edit/"
    page = session.get(url, params={"view": "yaml"})
    typed = html.unescape(re.search(r'(?s)name="yaml".*?>\n(.*?)</textarea>', page.text)[1]).replace(
        "image: b", 'image: ""'
    )
    shift = [{"op": "add", "path": "/spec/template/spec/containers/0", "value": {"name": "z", "image": "z"}}]
    kube.kubectl("patch", "deployment/web", "-n", namespace, "--type=json", "-p", json.dumps(shift))
    line = typed.count("\n", 0, typed.index('image: ""')) + 1
    assert f">Line {line}<" in post(session, url, page, yaml=typed).text


def test_a_value_that_the_server_stores_differently_is_shown(kube, namespace, session):
    manifest = DEPLOYMENT.replace("default", namespace)
    kube.apply(f"apiVersion: apps/v1\nkind: Deployment\n{manifest}")
    url = f"/resources/deployments.apps/{namespace}/web/edit/"
    typed = manifest.replace("cpu: 500m", 'cpu: "0.25"')
    answer = post(session, url, session.get(url, params={"view": "yaml"}), yaml=typed, do="save", htmx=True)
    altered = words(answer.text.partition('id="editor-altered">')[2].partition("</dl>")[0])
    assert altered.endswith(
        'was sent spec.template.spec.containers[second].resources.limits.cpu "0.25" "250m"'
    )


def test_an_outage_or_an_oversized_object_keeps_the_draft(namespace, module_proxy, save):
    module_proxy.answer(502, method="PATCH", path=namespace)
    answer = save({MESSAGE: "my draft"})
    assert "may not have arrived" in answer.text
    assert "my draft</textarea>" in answer.text

    answer = save({MESSAGE: "x" * 1_700_000})
    assert "too large" in answer.text
    assert "x" * 1_700_000 in answer.text


def test_an_admission_policy_complains_at_the_field_that_it_names(kube, namespace, save):
    base = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic"
    rule = {"apiGroups": ["k8s.test.io"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["*"]}
    here = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    policy = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [{"expression": "false", "message": "spec.message must be polite"}],
    }
    binding = {"policyName": namespace, "validationActions": ["Deny"]}
    kube.create(f"{base}ies", {"metadata": {"name": namespace}, "spec": policy})
    kube.create(f"{base}ybindings", {"metadata": {"name": namespace}, "spec": binding})
    wait_for(lambda: save({MESSAGE: "rude", "do": "preview"}).status_code == 422)
    at_the_field = save({MESSAGE: "rude"}).text.partition('data-field="spec.message"')[2]
    assert "must be polite" in at_the_field.partition("data-field=")[0]
    kube.delete(f"{base}ybindings/{namespace}")
    kube.delete(f"{base}ies/{namespace}")


@pytest.mark.parametrize(
    ("typed", "line", "complaint"),
    [
        ("spec: {}\nmetadata:\n  labels:\n    a: b\n    c: no\n", 5, "Put it in quotes"),
        ("spec: {}\nmetadata:\n  lables: {a: b}\n", 3, "Unknown field"),
        ("spec: {}\nsepc: {a: b}\n", 2, "Unknown field"),
        ("spec:\n  message: 0123\n", 2, "Must be text, not a number"),
        ("spec:\n  message: a\nspec: {}\n", 3, "is on line 1 already"),
        ("spec: {}\n---\nspec: {}\n", 3, "holds one object"),
        ("spec: {}\nkind: Secret\n", 2, "Must stay Greeting"),
    ],
)
def test_a_mistake_in_yaml_is_refused_with_its_line(kube, namespace, save, typed, line, complaint):
    before = kube.greeting(namespace, "a")
    answer = save({"yaml": typed})
    assert (answer.status_code, kube.greeting(namespace, "a")) == (422, before)
    assert f">Line {line}<" in answer.text
    assert complaint in answer.text


def test_creating_explains_a_bad_name_and_gives_defaults(kube, namespace, session):
    kube.create_greeting(namespace, "taken")
    page = session.get(NEW, params={"namespace": namespace, "view": "form"})
    for typed, complaint in [
        ({}, "Enter a name."),
        ({NAME: "taken"}, "exists already"),
        ({NAME: "No Good"}, "RFC 1123"),
        ({NAME: "a", NAMESPACE: "nowhere"}, "There is no namespace nowhere"),
        ({NAME: "a", NAMESPACE: ""}, "Enter a namespace"),
    ]:
        answer = post(session, NEW, page, **typed | {MESSAGE: "my draft"})
        assert (answer.status_code, complaint in answer.text, "my draft<" in answer.text) == (422, True, True)
    assert post(session, NEW, page, **{NAME: "new", MESSAGE: ""}).url.endswith(f"/{namespace}/new/")
    assert kube.greeting(namespace, "new")["spec"] == {"message": "Hello World!"}


def test_a_draft_fits_only_the_object_that_it_was_opened_for(kube, namespace, session, save):
    kube.create_greeting(namespace, "b", "other")
    page = session.get(f"{detail(namespace, 'a')}edit/")
    assert post(session, f"{detail(namespace, 'b')}edit/", page, **{MESSAGE: "x"}).status_code == 400
    assert kube.greeting(namespace, "b")["spec"]["message"] == "other"


def test_a_confirmation_deletes_only_the_object_that_it_was_about(kube, namespace, dashboard, session):
    url = f"{detail(namespace, 'a')}delete/"
    old = kube.create_greeting(namespace, "a")["metadata"]["uid"]
    kube.delete_greeting(namespace, "a")
    new = kube.create_greeting(namespace, "a", finalizers=["editor.test/hold"])["metadata"]["uid"]
    answer = session.post(url, {"uid": old})
    assert (answer.status_code, "editor.test/hold" in answer.text) == (409, True)
    assert "deletionTimestamp" not in kube.greeting(namespace, "a")["metadata"]

    assert "waits for its finalizers" in session.post(url, {"uid": new}).text
    assert "was being deleted already" in session.post(url, {"uid": new}).text
    assert [result for *_, result in audited(dashboard, namespace)] == ["done", "unchanged"]
    kube.patch(greeting_path(namespace, "a"), {"metadata": {"finalizers": None}})
    assert session.post(url, {"uid": new}).status_code == 404

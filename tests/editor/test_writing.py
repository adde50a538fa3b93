"""Writes that meet races, refusals and outages, as plain form posts through the fault proxy."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.editor.pages import post
from tests.support import wait_for
from tests.support.kube import greeting_path
from tests.support.pages import detail

NEW = "/resources/greetings.k8s.test.io/new/"
MESSAGE = 'text:["spec","message"]'
NAME = 'line:["metadata","name"]'
NAMESPACE = 'line:["metadata","namespace"]'


@pytest.fixture(scope="module")
def session(module_proxy, start_module_dashboard):
    return start_module_dashboard(module_proxy, role="web").session()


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
        ("spec:\n  message: 0123\n", 2, "must be of type string"),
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
    page = session.get(NEW, params={"namespace": namespace})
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


def test_a_confirmation_deletes_only_the_object_that_it_was_about(kube, namespace, session):
    url = f"{detail(namespace, 'a')}delete/"
    old = kube.create_greeting(namespace, "a")["metadata"]["uid"]
    kube.delete_greeting(namespace, "a")
    new = kube.create_greeting(namespace, "a", finalizers=["editor.test/hold"])["metadata"]["uid"]
    answer = session.post(url, {"uid": old})
    assert (answer.status_code, "editor.test/hold" in answer.text) == (409, True)
    assert "deletionTimestamp" not in kube.greeting(namespace, "a")["metadata"]

    assert "waits for its finalizers" in session.post(url, {"uid": new}).text
    kube.patch(greeting_path(namespace, "a"), {"metadata": {"finalizers": None}})
    assert session.post(url, {"uid": new}).status_code == 404

"""Import, export and selected rows, on a real API server. No controller runs, so every write is a page's."""

import json
import re

import pytest
import yaml
from playwright.sync_api import expect

from dashboard.resources.manifests.copies import COPIED_FROM
from tests.support import CRD, wait_for
from tests.support.kube import core_path, greeting_path
from tests.support.pages import LIST, detail, go_back, go_live, listed, names, row, words
from tests.support.people import EDIT, VIEW, accounts, grant, rule
from tests.web.editing.forms import Import, audited, greeting
from tests.web.editing.pages import post

EDITABLE = "greetings.k8s.test.io,services,configmaps,namespaces"
AWKWARD = ["no", "0123", " spaced ", "a\r\nb", "two\nlines\n", "---", "🎉 </textarea>", ""]


@pytest.fixture(scope="module")
def dashboard(kube, start_module_dashboard):
    env = {"DASHBOARD_KINDS": f"{EDITABLE},limitranges", "DASHBOARD_EDITABLE_KINDS": EDITABLE}
    return start_module_dashboard(kube, role="web", env=env)


@pytest.fixture(scope="module")
def admin(dashboard):
    return dashboard.session()


@pytest.fixture(scope="module")
def ann(dashboard):
    return accounts(dashboard, "ann")[0]


def until_listed(session, namespace, count, path=LIST):
    wait_for(lambda: len(listed(session.get(path, params={"namespace": namespace}).text)) == count)


def test_a_plan_says_what_happens_to_each_object_and_apply_does_that(kube, namespace, dashboard, admin):
    kube.create_greeting(namespace, "same")
    kube.create_greeting(namespace, "old", labels={"theirs": "1"}, annotations={"note": "kept"})
    misspelt = greeting("misspelt") | {"spec": {"mesage": "x"}}
    manifests = [
        greeting("new") | {"status": {"ready": True}},
        greeting("same"),
        greeting("old", "Changed", labels={"mine": "2"}),
        misspelt,
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "secret"}, "stringData": {"a": "hush"}},
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "read-only"}},
        greeting("unknown") | {"kind": "Greting"},
        greeting("version") | {"apiVersion": "k8s.test.io/v9"},
        greeting("homeless", namespace="no-such-namespace"),
        greeting("labels", labels=["a"]),
        {"metadata": 5},
    ]
    form = Import(admin, manifests, namespace=namespace)
    causes = {
        "misspelt": "spec.mesage: Unknown field",
        "secret": "Secrets are never imported",
        "read-only": "not in DASHBOARD_EDITABLE_KINDS",
        "unknown": "knows no Greting",
        "version": "in version v9",
        "homeless": "There is no namespace no-such-namespace",
        "labels": "metadata.labels",
        "(no name)": "needs apiVersion and kind",
    }
    refused = dict.fromkeys(causes, "refused")
    assert form.verdicts == refused | {"new": "create", "same": "unchanged", "old": "change"}
    for name, cause in causes.items():
        assert cause in form.said[name]
    assert f"Line {form.text.splitlines().index('  mesage: x') + 1}," in form.said["misspelt"]
    assert '"Hello" "Changed"' in form.said["old"] and "controller writes it afresh" in form.outcome
    assert kube.greeting(namespace, "new") is None and audited(dashboard, namespace) == []

    assert form.apply().verdicts == refused | {"new": "created", "same": "unchanged", "old": "changed"}
    old = kube.greeting(namespace, "old")
    assert old["spec"] == {"message": "Changed"} and "status" not in kube.greeting(namespace, "new")
    assert old["metadata"]["labels"] == {"theirs": "1", "mine": "2"}
    assert old["metadata"]["annotations"] == {"note": "kept"}
    results = {name: result for _, _, name, result in audited(dashboard, namespace)}
    assert results == {"new": "done", "old": "done", "": "refused"} | dict.fromkeys(
        causes.keys() - {"homeless", "(no name)"}, "refused"
    )
    assert "hush" not in dashboard.log


def test_what_changed_since_the_plan_is_reported_and_not_overwritten(kube, namespace, dashboard, admin):
    existing = ["edited", "replaced", "deleted", "reconciled"]
    for name in existing:
        kube.create_greeting(namespace, name)
    form = Import(admin, [greeting(name, "Mine") for name in [*existing, "taken"]], namespace=namespace)
    kube.set_message(namespace, "edited", "Theirs")
    kube.delete_greeting(namespace, "replaced")
    kube.delete_greeting(namespace, "deleted")
    kube.create_greeting(namespace, "replaced")
    kube.create_greeting(namespace, "taken")
    kube.patch_status(namespace, "reconciled", {"ready": True})
    mark = kube.mark()

    stale = ["deleted", "edited", "replaced", "taken"]
    assert form.apply().verdicts == dict.fromkeys(stale, "refused") | {"reconciled": "changed"}
    assert all("after the plan was made" in form.said[name] for name in stale)
    assert [write["name"] for write in kube.writes(mark, namespace=namespace)] == ["reconciled"]
    assert sorted(name for *_, name, result in audited(dashboard, namespace) if result == "refused") == stale


def test_text_that_was_edited_after_the_plan_gets_a_new_plan(kube, namespace, admin):
    form = Import(admin, [greeting("a", "Planned")], namespace=namespace)
    form.apply(form.text.replace("Planned", "Edited"))
    assert "Nothing was written" in form.outcome and kube.greeting(namespace, "a") is None
    assert form.apply().verdicts == {"a": "created"}
    assert kube.greeting(namespace, "a")["spec"]["message"] == "Edited"


def test_a_namespace_is_created_first_and_a_dropped_key_is_removed(kube, namespace, admin):
    place = f"{namespace}-new"
    spec = {"ports": [{"port": 80}], "selector": {"a": "1", "b": "2"}}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec}
    home = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": place}}
    form = Import(admin, [service, home], namespace=place)
    assert form.verdicts == {"web": "create", place: "create"}
    assert form.apply().verdicts == {"web": "created", place: "created"}
    assert Import(admin, [service], namespace=place).verdicts == {"web": "unchanged"}
    assert "The same object is on line 1" in Import(admin, [service, service], namespace=place).outcome

    del spec["selector"]["b"]
    assert Import(admin, [service], namespace=place).apply().verdicts == {"web": "changed"}
    assert kube.get(core_path(place, "services", "web"))["spec"]["selector"] == {"a": "1"}
    exported = admin.get("/resources/services/export/", params={"namespace": place}).text
    assert "clusterIP" not in yaml.safe_load(exported)["spec"]
    assert Import(admin, exported).verdicts == {"web": "unchanged"}
    assert Import(admin, exported, namespace=namespace, move="on").apply().verdicts == {"web": "created"}


def test_rights_count_in_each_objects_own_namespace(kube, namespace, dashboard, admin, ann):
    seen, hidden = kube.create_namespace(), kube.create_namespace()
    uids = [kube.create_greeting(each, "a", "Private")["metadata"]["uid"] for each in (seen, hidden)]
    grant(kube, "dashboard:ann", namespace, rule(EDIT))
    grant(kube, "dashboard:ann", seen, rule(VIEW))
    until_listed(admin, hidden, 1)
    manifests = [greeting("mine"), greeting("b", namespace=seen), greeting("a", namespace=hidden)]
    form = Import(ann, manifests, namespace=namespace)
    assert form.verdicts == {"mine": "create", "b": "refused", "a": "refused"}
    assert f"“create” on greetings.k8s.test.io in the namespace {seen}" in form.said["b"]
    assert "Private" not in form.response.text
    assert form.apply().verdicts["mine"] == "created"

    exported = yaml.safe_load_all(ann.get(f"{LIST}export/").text)
    assert {each["metadata"]["namespace"] for each in exported} == {namespace, seen}
    assert ann.get(f"{LIST}export/?namespace={hidden}").status_code == 403
    assert ann.get(f"{detail(hidden, 'a')}export/").status_code == 403
    assert hidden not in ann.get(f"{LIST}export/", params={"uid": uids}).text
    assert ann.post(f"{LIST}delete/", {"uid": uids}).status_code == 403
    assert kube.greeting(seen, "a") and kube.greeting(hidden, "a")
    assert [entry[1:] for entry in audited(dashboard, hidden)] == [
        ("create", "a", "refused"),
        ("export", "", "refused"),
        ("export", "a", "refused"),
    ]
    assert ("ann", "delete", "a", "refused") in audited(dashboard, seen)
    assert "Delete selected" in ann.get(f"{LIST}?namespace={namespace}").text
    assert "Delete selected" not in ann.get(f"{LIST}?namespace={seen}").text
    for each in (seen, hidden):
        kube.delete_greeting(each, "a")


def test_an_export_covers_the_whole_filter_and_applies_to_another_cluster(
    kube, own_kube, namespace, dashboard, admin
):
    messages = {f"g{number:02}": AWKWARD[number % len(AWKWARD)] for number in range(52)}
    for name, message in messages.items():
        kube.create_greeting(namespace, name, message, labels={"go": "yes"})
    kube.patch_status(namespace, "g00", {"ready": True})
    kube.create_greeting(namespace, "stays")
    wait_for(lambda: listed(admin.get(f"{LIST}?namespace={namespace}&q=stays").text))
    export = admin.get(f"{LIST}export/", params={"namespace": namespace, "selector": "go=yes", "page": 2})
    assert f"greetings-{namespace}.yaml" in export.headers["Content-Disposition"]
    assert audited(dashboard, namespace) == [("admin", "export", "", "done")]
    for each in yaml.safe_load_all(export.text):
        assert list(each) == ["apiVersion", "kind", "metadata", "spec"]
        assert list(each["metadata"]) == ["name", "namespace", "labels", "annotations"]

    mark = kube.mark()
    form = Import(admin, files=[("export.yaml", export.content)])
    assert form.verdicts == form.apply().verdicts == dict.fromkeys(messages, "unchanged")
    assert kube.writes(mark, namespace=namespace) == []

    own_kube.apply(CRD)
    own_kube.create_namespace(namespace)
    own_kube.kubectl("apply", "-f", "-", input=export.text)
    copies = own_kube.get(greeting_path(namespace))["items"]
    assert {each["metadata"]["name"]: each["spec"]["message"] for each in copies} == messages
    origin = json.loads(copies[0]["metadata"]["annotations"][COPIED_FROM])
    assert origin["uid"] == kube.greeting(namespace, "g00")["metadata"]["uid"] and origin["cluster"]


@pytest.mark.parametrize("output", ["yaml", "json"])
def test_kubectls_output_becomes_a_copy_that_names_its_original(kube, namespace, admin, output):
    kube.create_greeting(namespace, "a", "Grüße", finalizers=["test.io/hold"])
    kube.patch_status(namespace, "a", {"ready": True})
    printed, target = kube.kubectl("get", "grt", "-n", namespace, "-o", output), kube.create_namespace()
    files = [("out", printed.replace("\n", "\r\n").encode("utf-16"))]
    assert Import(admin, files=files).verdicts == {"a": "unchanged"}
    form = Import(admin, files=files, namespace=target, move="on")
    assert re.search(r"Left out.* metadata.finalizers .*test.io/hold", form.said["a"])
    assert form.apply().verdicts == {"a": "created"} and "test.io/hold" in form.said["a"]
    copy = kube.greeting(target, "a")
    assert copy["spec"] == {"message": "Grüße"} and "status" not in copy
    assert f"Copied from {namespace}/a, at its generation 1" in words(admin.get(detail(target, "a")).text)
    assert Import(admin, admin.get(f"{detail(target, 'a')}export/").text).verdicts == {"a": "unchanged"}
    kube.delete_greeting(target, "a")
    kube.patch(greeting_path(namespace, "a"), {"metadata": {"finalizers": None}})


def owned_config_map(kube, namespace):
    uid = kube.create_greeting(namespace, "a")["metadata"]["uid"]
    owner = {"apiVersion": "k8s.test.io/v1alpha1", "kind": "Greeting", "name": "a", "uid": uid}
    metadata = {"name": "made", "ownerReferences": [owner | {"controller": True}]}
    return kube.create(core_path(namespace, "configmaps"), {"metadata": metadata, "data": {"a": "1"}})


def test_what_an_owner_makes_is_left_to_that_owner(kube, namespace, admin):
    owned_config_map(kube, namespace)
    printed = kube.kubectl("get", "grt,cm", "-n", namespace, "-o", "yaml")
    exported = admin.get(f"/resources/configmaps/{namespace}/made/export/").text
    for text in (printed, exported, exported + admin.get(f"{detail(namespace, 'a')}export/").text):
        target = kube.create_namespace()
        form = Import(admin, text, namespace=target, move="on")
        assert form.verdicts["made"] == form.apply().verdicts["made"] == "skipped"
        assert "Its owner, Greeting a, makes it" in form.said["made"]
        assert kube.get(core_path(target, "configmaps"))["items"] == []
        assert bool(kube.greeting(target, "a")) == (text != exported)
    assert Import(admin, exported).verdicts == {"made": "unchanged"}
    alone = re.sub(f".*{COPIED_FROM}.*\n", "", exported)
    assert Import(admin, alone, namespace=target, move="on").apply().verdicts == {"made": "created"}


def test_pasted_owners_never_get_an_object_collected(kube, namespace, admin):
    made, target = owned_config_map(kube, namespace), kube.create_namespace()
    new, owners = "/resources/configmaps/new/", made["metadata"]["ownerReferences"]
    for name, metadata in (("printed", made["metadata"]), ("typed", {"ownerReferences": owners})):
        text = yaml.safe_dump(made | {"metadata": metadata | {"name": name, "namespace": target}})
        preview = post(admin, new, admin.get(f"{new}?view=yaml"), yaml=text, do="preview")
        assert "metadata.ownerReferences" in words(preview.text.partition('id="editor-left-out"')[2])
        assert "earlier one: metadata.ownerReferences" in post(admin, new, preview, yaml=text).text
        assert "ownerReferences" not in kube.get(core_path(target, "configmaps", name))["metadata"]
    edit = f"/resources/configmaps/{target}/typed/edit/"
    refused = post(admin, edit, admin.get(f"{edit}?view=yaml"), yaml=text)
    assert refused.status_code == 422 and "is deleted at once" in refused.text


def test_onto_an_existing_object_nothing_is_ignored_and_nothing_unlisted_is_written(kube, namespace, admin):
    kube.create_greeting(namespace, "a")
    for name, value, said in (
        ("lables", {"a": "1"}, "Line 4, metadata.lables: Unknown"),
        ("finalizers", "a", "a list"),
    ):
        form = Import(admin, [greeting("a", **{name: value})], namespace=namespace)
        assert form.verdicts == {"a": "refused"} and said in form.said["a"]
    kube.create_greeting(other := kube.create_namespace(), "a", "Theirs")
    form = Import(
        admin, kube.kubectl("get", "grt", "-n", other, "-o", "yaml"), namespace=namespace, move="on"
    )
    assert COPIED_FROM in form.said["a"] and form.apply().verdicts == {"a": "changed"}
    assert list(kube.greeting(namespace, "a")["metadata"]["annotations"]) == [COPIED_FROM]


@pytest.mark.parametrize(
    ("text", "files", "cause"),
    [
        ("\n\na: [</textarea>", [], "Line 3: This is not valid YAML"),
        ("# nothing\n---\n", [], "no object"),
        ("a: 1\n---\n" * 1001, [], "the limit is 1,000"),
        ("a: 1", [("big.yaml", b"#" * (8 * 2**20 + 1))], "larger than 8 MiB"),
        ("a: 1", [("photo.png", b"\x89PNG\xff")], "photo.png: Line 1: This is not UTF-8"),
    ],
    ids=["syntax", "empty", "many", "large", "binary"],
)
def test_unreadable_input_names_the_cause_and_keeps_the_text(admin, text, files, cause):
    form = Import(admin, text, files)
    assert (form.response.status_code, form.text) == (422, text) and cause in form.outcome


def test_files_join_pasted_text_and_replace_earlier_files(namespace, admin):
    one, two = ([("file.json", json.dumps(greeting(name, "🎉")))] for name in ("one", "two"))
    assert list(Import(admin, [greeting("typed")], one + two).verdicts) == ["typed", "one", "two"]
    form = Import(admin, files=one)
    assert list(form.send("plan", form.text, two).verdicts) == ["two"]


def test_ticks_follow_their_rows_and_deleting_spares_a_replacement(kube, namespace, dashboard, open_page):
    for name in "abcd":
        kube.create_greeting(namespace, name, name)
    (page,) = go_live(open_page(dashboard, f"{LIST}?namespace={namespace}&sort=message"))
    expect(names(page)).to_have_text(list("abcd"))
    page.get_by_label("Select all on this page").check()
    row(page, "d").get_by_role("checkbox").uncheck()
    kube.set_message(namespace, "b", "b changed")
    kube.set_message(namespace, "a", "z moved")
    expect(names(page)).to_have_text(list("bcda"))
    expect(page.locator("#selected")).to_have_text("3 selected")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export selected").click()
    assert [
        each["metadata"]["name"] for each in yaml.safe_load_all(download.value.path().read_text())
    ] == list("abc")

    page.get_by_role("button", name="Delete selected").click()
    expect(page.get_by_role("heading", name="Delete 3 Greetings?")).to_be_visible()
    kube.delete_greeting(namespace, "c")
    kube.create_greeting(namespace, "c", "c again")
    page.get_by_role("button", name="Delete 3 Greetings").click()
    expect(page.get_by_text("Deleted 2 Greetings")).to_be_visible()
    assert [each["metadata"]["name"] for each in kube.get(greeting_path(namespace))["items"]] == ["c", "d"]

    go_back(page)
    go_back(page)
    expect(names(page)).to_have_text(list("cd"))
    expect(page.locator("#rows input:checked")).to_have_count(0)


@pytest.mark.parametrize("javascript", [True, False])
def test_a_browser_imports_and_selects(kube, namespace, dashboard, open_page, javascript):
    page = open_page(dashboard, f"{LIST}?namespace={namespace}", javascript=javascript)
    page.locator("main").get_by_role("link", name="Import").click()
    page.get_by_label("Manifests").fill(yaml.safe_dump(greeting("typed")))
    file = {"name": "a.yaml", "mimeType": "text/yaml", "buffer": yaml.safe_dump(greeting("sent")).encode()}
    page.get_by_label("Files").set_input_files(file)
    page.get_by_role("button", name="Show the plan").click()
    warns = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert not javascript or page.evaluate(warns)
    page.get_by_role("button", name="Apply to 2 objects").click()
    expect(page.locator("#import-counts")).to_have_text("2 created")
    assert not javascript or not page.evaluate(warns)

    page.goto(f"{LIST}?namespace={namespace}")
    row(page, "typed").get_by_role("checkbox").check()
    page.get_by_role("button", name="Delete selected").click()
    page.get_by_role("button", name="Delete 1 Greeting").click()
    expect(names(page)).to_have_text(["sent"])

"""The editor in Chromium. One module, so that its promises share a server and a browser."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import stays, wait_for
from tests.support.kube import core_path
from tests.support.pages import detail, go_live, next_document
from tests.web.editing.pages import GADGETS, REFUSALS, control, create_gadget, field, gadget_page, press, says

pytestmark = pytest.mark.slow

KINDS = "greetings.k8s.test.io,gadgets.editor.test,configmaps,deployments.apps"


@pytest.fixture(scope="module")
def editor(kube, start_module_dashboard):
    """Pages without a controller, for Greetings, built-in kinds and a kind with every sort of field."""
    kube.apply(Path(__file__).with_name("gadgets.yaml"))
    env = {"DASHBOARD_KINDS": f"{KINDS},services", "DASHBOARD_EDITABLE_KINDS": KINDS}
    return start_module_dashboard(kube, role="web", env=env)


@pytest.fixture
def open_object(editor, open_page):
    def open_object(path, **options):
        session = editor.session()
        wait_for(lambda: session.get(path).ok)
        return open_page(editor, path, **{"expected_errors": REFUSALS} | options)

    return open_object


def message(kube, namespace):
    return kube.greeting(namespace, "a")["spec"]["message"]


def test_an_untouched_save_writes_nothing_in_either_view_and_an_edit_alters_nothing_else(
    kube, namespace, open_object
):
    texts = [" a ", "a\r\nb", "\nfirst", "a\r\nb\nc\r", "no", "0123", "😀", "\0\x85", "</textarea>&amp;", ""]
    spec = {
        "size": 2**63 - 1,
        "ratio": 1.2345678901234567e19,
        "surge": "80",
        "enabled": False,
        "texts": texts,
        "settings": {text: text for text in texts if text.isprintable()},
        "extra": {"n": None, "on": [2**53 + 1, 1e-7, {}], **{text: text for text in texts}},
    }
    before = create_gadget(kube, namespace, spec, annotations={"a.b/c": "\n x\r\n"})
    page = open_object(gadget_page(namespace))
    mark = kube.mark()
    for view in ("YAML", "Form"):
        press(page, "Save")
        says(page, "No changes.")
        press(page, view)
    assert kube.writes(since=mark, resource="gadgets") == []

    control(page, "spec.size").fill("9007199254740993")
    press(page, "YAML")
    press(page, "Save")
    after = kube.get(f"{GADGETS}/{namespace}")
    assert after["spec"] == before["spec"] | {"size": 9007199254740993}
    assert after["metadata"]["annotations"] == before["metadata"]["annotations"]


@pytest.mark.parametrize("javascript", [True, False])
def test_an_object_is_created_edited_and_deleted_with_the_generated_form(
    kube, namespace, open_object, javascript
):
    path = f"{GADGETS}/{namespace}"
    page = open_object("/resources/gadgets.editor.test/new/", javascript=javascript)

    def click(name, path=None):
        if javascript:
            press(page, name, path)
            return
        with next_document(page):
            (field(page, path) if path else page).get_by_role("button", name=name).first.click()

    page.get_by_label("Name", exact=True).fill(namespace)
    expect(field(page, "spec.size")).to_contain_text(re.compile("required.*How big it is", re.S))
    expect(field(page, "spec.note")).to_have_count(0)
    click("optional fields")
    page.get_by_label("Enabled").select_option(label="false")
    page.get_by_label("Surge").fill("25%")
    page.get_by_label("Extra").fill("a: [n, 0o17]")
    click("Set empty", "spec.note")
    click("Add", "spec.ports")
    control(page, "spec.ports[0].port").fill("70000")
    click("Add", "metadata.labels")
    expect(page.get_by_label("Key", exact=True)).to_be_focused()
    page.keyboard.type("team")
    page.keyboard.press("Tab")
    page.keyboard.type("a")
    click("Create")
    expect(field(page, "spec.size")).to_contain_text("Required value")
    expect(field(page, "spec.ports[0].port")).to_contain_text("less than or equal to 65535")

    page.get_by_label("Size").fill("3")
    control(page, "spec.ports[0].port").fill("80")
    click("Preview changes")
    expect(page.locator("#editor-diff")).to_contain_text("Safe")
    assert kube.get(path) is None
    page.get_by_role("button", name="Create").click()
    page.wait_for_url(f"**{gadget_page(namespace)}")
    spec = {
        "size": 3,
        "note": "",
        "enabled": False,
        "mode": "Safe",
        "surge": "25%",
        "extra": {"a": [False, 15]},
    }
    assert kube.get(path)["spec"] == spec | {"ports": [{"port": 80}]}
    assert kube.get(path)["metadata"]["labels"] == {"team": "a"}

    click("Remove", "spec.ports[0]")
    click("Remove", "metadata.labels.team")
    click("Unset", "spec.enabled")
    page.get_by_label("Note").fill("forbidden")
    click("Save")
    expect(field(page, "spec.note")).to_contain_text("That note is not allowed")
    page.get_by_label("Note").fill(" two\nlines ")
    click("Save")
    del spec["enabled"]
    assert kube.get(path)["spec"] == spec | {"ports": [], "note": " two\nlines "}
    assert "labels" not in kube.get(path)["metadata"]

    page.get_by_role("link", name="Delete").click()
    expect(page.get_by_role("heading", name=f"Delete Gadget {namespace}?")).to_be_visible()
    assert kube.get(path)
    page.get_by_role("button", name="Delete").click()
    page.wait_for_url("**/resources/gadgets.editor.test/")
    assert kube.get(path) is None


def test_complaints_about_yaml_name_their_line_and_a_typed_status_is_not_sent(kube, namespace, open_object):
    create_gadget(kube, namespace, {"size": 1})
    page = open_object(gadget_page(namespace))
    press(page, "YAML")
    box = page.locator("#editor-code").get_by_role("textbox", name="YAML")
    for typed, complaint in [
        ("# mine\nspec:\n  size: 1\n  a: b: c\n", "Line 4: This is not valid YAML"),
        ("# mine\nmetadata:\n  name: other\n", f"Line 3: metadata.name Must stay {namespace}"),
        ("\nspec:\n  size: 0\n", "Line 3: spec.size Invalid value: 0: should be greater than or equal to 1"),
        (
            "spec:\n  size: 1\n  ports:\n  - port: 1\n    hots: a\n",
            "Line 5: spec.ports[0].hots Unknown field",
        ),
    ]:
        box.fill(typed)
        press(page, "Save")
        says(page, complaint)
        expect(page.locator("#editor-yaml")).to_have_value(typed)
        expect(page.locator(".cm-lintRange-error")).to_have_count(1)
    page.set_viewport_size({"width": 1280, "height": 480})
    page.locator("#editor-outcome").evaluate("outcome => outcome.scrollIntoView({block: 'center'})")
    page.get_by_role("link", name="Line 5").click()
    bar = page.locator(".verdict").bounding_box()
    assert box.bounding_box()["y"] >= bar["y"] + bar["height"]
    assert box.evaluate("box => box.getRootNode().getSelection().toString()") == "    hots: a"
    press(page, "Form")
    press(page, "Preview changes")
    expect(field(page, "spec.ports[0].hots")).to_contain_text("Unknown field")

    # Unfolding keeps the page's place, and Tab never leaves a control behind the bar with Save.
    page.get_by_role("button", name="optional fields").first.evaluate(
        "button => button.scrollIntoView({block: 'center'})"
    )
    place = page.evaluate("scrollY")
    press(page, "optional fields")
    wait_for(lambda: page.evaluate("scrollY") <= place)
    page.get_by_label("Size").focus()
    for _ in range(8):
        page.keyboard.press("Tab")
        assert (
            page.locator(":focus").bounding_box()["y"] < page.locator(".editor-actions").bounding_box()["y"]
        )

    press(page, "YAML")
    box.fill("spec: {size: 2}\nstatus: {ready: true}\n")
    press(page, "Save")
    says(page, "The status that you typed is never sent")
    saved = kube.get(f"{GADGETS}/{namespace}")
    assert (saved["spec"]["size"], saved.get("status")) == (2, None)


def test_a_live_update_refreshes_an_untouched_editor_and_never_touches_a_draft(kube, namespace, open_object):
    kube.create_greeting(namespace, "a", "first")
    page = open_object(detail(namespace, "a"))
    box = page.get_by_label("Message")
    kube.set_message(namespace, "a", "second")
    expect(box).to_have_value("second")

    box.fill("mine")
    box.press("ArrowLeft")
    kube.patch_status(namespace, "a", {"configMap": "seen-live"})
    expect(page.get_by_text("seen-live").first).to_be_visible()
    expect(page.locator("#editor-meanwhile")).to_be_hidden()
    kube.kubectl("label", "-n", namespace, "greeting/a", "theirs=1")
    says(page, "changed meanwhile")
    page.keyboard.type("!")
    expect(box).to_have_value("min!e")

    with page.expect_event("dialog") as warning:
        page.evaluate("setTimeout(() => location.reload())")
    assert warning.value.type == "beforeunload"
    warning.value.dismiss()

    page.keyboard.press("Control+s")
    says(page, "Saved.")
    expect(box).to_be_focused()
    expect(page.locator("#editor-meanwhile")).to_be_hidden()
    assert message(kube, namespace) == "min!e"
    assert kube.greeting(namespace, "a")["metadata"]["labels"] == {"theirs": "1"}


def test_a_change_to_the_same_field_is_never_overwritten_unseen(kube, namespace, open_object):
    kube.create_greeting(namespace, "a", "first")
    page = open_object(detail(namespace, "a"))
    page.get_by_label("Message").fill("my text")
    for theirs in ("their text", "their next text"):
        kube.set_message(namespace, "a", theirs)
        press(page, "Save")
        expect(page.get_by_role("group", name="spec.message")).to_contain_text(
            re.compile(f"my text.*{theirs}", re.S)
        )
        assert message(kube, namespace) == theirs
        page.get_by_label("Keep mine").check()
    press(page, "Save")
    assert message(kube, namespace) == "my text"

    page.get_by_label("Message").fill("given up")
    kube.set_message(namespace, "a", "accepted")
    press(page, "Save")
    page.get_by_label("Take theirs").check()
    press(page, "Save")
    expect(page.get_by_label("Message")).to_have_value("accepted")
    expect(page.get_by_label("Keep mine")).to_have_count(0)

    page.get_by_label("Message").fill("left")
    kube.set_message(namespace, "a", "right")
    press(page, "Save")
    page.get_by_label("Take theirs").check()
    page.get_by_label("Message").fill("left and right")
    press(page, "Save")
    expect(page.get_by_role("group", name="spec.message")).to_contain_text("left and right")
    page.get_by_label("Keep mine").check()
    press(page, "Save")
    assert message(kube, namespace) == "left and right"


def test_a_save_during_another_request_follows_it(kube, namespace, open_object):
    kube.create_greeting(namespace, "a", "first")
    page = open_object(detail(namespace, "a"))
    box = page.get_by_label("Message")
    for first in ("Preview changes", "Save"):
        held = []
        page.route("**/edit/", lambda route, _, held=held: held.append(route), times=1)
        box.fill(first)
        page.get_by_role("button", name=first).click()
        box.fill(f"{first} and more")
        box.press("Control+s")
        wait_for(lambda held=held: page.title() and held)[0].continue_()
        wait_for(lambda first=first: page.title() and message(kube, namespace) == f"{first} and more")
        says(page, "Saved.")


def test_a_double_click_is_one_press_and_the_focus_stays_in_the_editor(kube, namespace, open_object):
    def double_click(button, answered):
        """With the answer in between, so that the second click meets another button."""
        button.hover()
        for count in (1, 2):
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            answered()

    kube.create_greeting(namespace, "a", labels={"a": "1", "b": "2"})
    (page,) = go_live(open_object(detail(namespace, "a")))
    requests = []
    page.on("request", lambda request: request.method == "POST" and requests.append(request.url))
    resume = page.get_by_role("button", name="Resume")
    double_click(page.get_by_role("button", name="Pause"), lambda: expect(resume).to_be_visible())
    expect(field(page, "metadata.annotations.k8s.test.io/paused")).to_be_visible()
    entry = field(page, "metadata.labels.a")
    double_click(entry.get_by_role("button", name="Remove"), lambda: expect(entry).to_have_count(0))
    press(page, "Remove", "metadata.labels.b")
    expect(field(page, "metadata.labels").get_by_role("button", name="Add")).to_be_focused()
    page.get_by_role("link", name="Discard draft").press("Enter")
    expect(entry).to_be_visible()
    expect(page.get_by_role("button", name="Save")).to_be_focused()
    assert [url.split("/")[-2] for url in requests] == ["act", "edit", "edit"]


def test_the_yaml_view_follows_finalizers_and_a_draft_outlives_its_crd(kube, namespace, editor, open_object):
    create_gadget(kube, namespace, {"size": 1}, finalizers=["editor.test/hold"])
    page = open_object(gadget_page(namespace), expected_errors=["409"])
    press(page, "YAML")
    box = page.get_by_role("textbox", name="YAML")
    expect(box).to_contain_text("editor.test/hold")
    kube.patch(f"{GADGETS}/{namespace}", {"metadata": {"finalizers": None}})
    expect(box).not_to_contain_text("editor.test/hold")

    box.fill("spec: {size: 42}")
    kube.kubectl("delete", "crd", "gadgets.editor.test")
    try:
        expect(page.locator("#notice")).to_contain_text("CRD is not installed")
        press(page, "Save")
        says(page, "no longer serves gadgets.editor.test. Nothing was written")
        expect(box).to_have_text("spec: {size: 42}")
    finally:
        kube.apply(Path(__file__).with_name("gadgets.yaml"))


def test_a_value_that_history_lacks_is_typed_or_knowingly_left(kube, namespace, editor, open_object):
    def stored():
        container = kube.get(path)["spec"]["template"]["spec"]["containers"][0]
        return {each["name"]: each.get("value") for each in container["env"]}

    path, url = (
        f"/apis/apps/v1/namespaces/{namespace}/deployments/a",
        f"/resources/deployments.apps/{namespace}/a/",
    )
    kube.kubectl("create", "deployment", "a", "-n", namespace, "--image=old")
    kube.kubectl("set", "env", "deployment/a", "-n", namespace, "SAME=s", "MODE=one", "KEY=k1")
    earlier = kube.get(path)["metadata"]
    kube.kubectl("set", "env", "deployment/a", "-n", namespace, "MODE=two", "KEY=k2")
    page = open_object(f"{url}revision/?uid={earlier['uid']}&version={earlier['resourceVersion']}")
    expect(page.locator("#comparison")).to_contain_text(re.compile(r"does not hold.*MODE.*KEY"))
    page.get_by_role("link", name="Load into the editor").click()
    expect(page.locator("#editor-gaps label")).to_have_text(
        [re.compile(f"Keep today.*{n}") for n in ("MODE", "KEY")]
    )
    control(page, "spec.template.spec.containers[0].env[1].value").fill("one")
    press(page, "Save")
    says(page, "Nothing was written. Type each value")
    assert stored() == {"SAME": "s", "MODE": "two", "KEY": "k2"}
    page.get_by_label("Keep today").check()
    press(page, "Save")
    assert stored() == {"SAME": "s", "MODE": "one", "KEY": "k2"}

    kube.delete(path)
    page.get_by_role("link", name="Create again").click()
    press(page, "Create")
    assert kube.get(path) is None
    for index, value in enumerate(["s", "three"]):
        control(page, f"spec.template.spec.containers[0].env[{index}].value").fill(value)
    page.get_by_label(re.compile("Leave out.*KEY")).check()
    page.get_by_role("button", name="Create", exact=True).click()
    page.wait_for_url(f"**{url}")
    assert stored() == {"SAME": "s", "MODE": "three"}


def test_a_draft_outlives_its_object(kube, namespace, open_object):
    kube.create_greeting(namespace, "a", "first")
    page = open_object(detail(namespace, "a"))
    page.get_by_label("Message").fill("mine")
    kube.delete_greeting(namespace, "a")
    says(page, "deleted meanwhile")
    press(page, "Save")
    says(page, "was deleted. Nothing was written")
    assert kube.greeting(namespace, "a") is None
    with next_document(page):
        page.get_by_role("button", name="Create it again").click()
    assert message(kube, namespace) == "mine"

    page.get_by_label("Message").fill("mine again")
    kube.delete_greeting(namespace, "a")
    kube.create_greeting(namespace, "a", "mine")
    press(page, "Save")
    says(page, "replaced by a new one")
    press(page, "Try my changes")
    assert message(kube, namespace) == "mine"
    press(page, "Save")
    assert message(kube, namespace) == "mine again"


def test_a_draft_outlives_the_sign_in_a_lost_connection_and_a_slow_answer(
    kube, namespace, editor, open_object
):
    kube.create_greeting(namespace, "a", "first")
    page = open_object(
        detail(namespace, "a"), expected_errors=["40[13]", "502", "ERR_FAILED", "Failed to fetch"]
    )
    box, save = page.get_by_label("Message"), page.get_by_role("button", name="Save")
    box.fill("mine")
    page.context.clear_cookies(name=re.compile("session"))
    with page.expect_response("**/edit/") as refusal:
        save.click()
    assert refusal.value.status == 401
    expect(page.get_by_role("link", name="Sign in")).to_be_visible()
    page.context.new_page().goto(editor.signin_link())

    page.route("**/edit/", lambda route: route.abort(), times=1)
    save.click()
    expect(page.locator("#toast")).to_contain_text("cannot be reached")
    page.route("**/edit/", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"), times=1)
    save.click()
    expect(page.locator("#toast")).to_contain_text("502")
    assert message(kube, namespace) == "first"

    held, old = [], page.locator("#editor").element_handle()
    page.route("**/edit/", lambda route: held.append(route), times=1)
    box.press("Control+s")
    page.keyboard.press("End")
    page.keyboard.type(" and more")
    wait_for(lambda: page.title() and held)[0].continue_()
    old.wait_for_element_state("hidden")
    expect(box).to_have_value("mine and more")
    assert message(kube, namespace) == "mine"


def test_built_in_kinds_are_edited_from_their_schemas_and_others_are_read_only(kube, namespace, open_object):
    kube.kubectl("create", "configmap", "a", "-n", namespace, "--from-literal=a.conf=1", "--from-literal=b=2")
    page = open_object(f"/resources/configmaps/{namespace}/a/")
    control(page, "data.a.conf").fill("no")
    press(page, "Remove", "data.b")
    press(page, "Save")
    assert kube.get(core_path(namespace, "configmaps", "a"))["data"] == {"a.conf": "no"}

    kube.kubectl("create", "deployment", "a", "-n", namespace, "--image=old")
    page = open_object(f"/resources/deployments.apps/{namespace}/a/")
    expect(page.locator("#spec")).to_contain_text(re.compile(r"Container old\s*old\s*replicas\s*1"))
    assert page.locator("#editor-form").count() == 0
    page.keyboard.press("e")
    container = field(page, "spec.template.spec.containers[0]")
    expect(container.locator(".editor-label")).to_contain_text(["old", "Name", "Image"])
    expect(page.locator("#spec")).to_be_hidden()
    about = container.locator('[data-field$=".image"] .editor-about')
    expect(about.get_by_text("Container image name")).to_be_hidden()
    about.locator("summary").click()
    expect(about.get_by_text("Container image name")).to_be_visible()
    control(page, "spec.template.spec.containers[0].image").fill("new")
    kube.kubectl("set", "env", "deployment/a", "-n", namespace, "THEIRS=1")
    page.get_by_label("Replicas").fill("-1")
    press(page, "Save")
    expect(field(page, "spec.replicas")).to_contain_text("greater than or equal to 0")
    page.get_by_label("Replicas").fill("0")
    press(page, "Save")
    saved = kube.get(f"/apis/apps/v1/namespaces/{namespace}/deployments/a")["spec"]["template"]["spec"]
    assert (saved["containers"][0]["image"], saved["containers"][0]["env"][0]["name"]) == ("new", "THEIRS")

    page = open_object("/resources/services/default/kubernetes/edit/")
    expect(control(page, "spec.ports[0].port")).not_to_be_editable()
    expect(page.get_by_role("button", name=re.compile("Save|Add|Remove|Unset"))).to_have_count(0)
    press(page, "YAML")
    expect(page.locator("#editor-code").get_by_role("textbox", name="YAML")).not_to_be_editable()


def test_the_yaml_editor_knows_the_schema_and_keeps_what_is_typed(kube, namespace, editor, open_object):
    def scripts():
        return page.evaluate("performance.getEntriesByType('resource').map(each => each.name).join()")

    kube.kubectl("create", "deployment", "a", "-n", namespace, "--image=old")
    url = f"/resources/deployments.apps/{namespace}/a/"
    page = open_object(url)
    page.get_by_role("link", name="Edit").dblclick()
    page.get_by_label("Replicas").wait_for()
    assert "codemirror" not in scripts()
    press(page, "YAML")
    page.locator(".cm-lineNumbers").wait_for()

    page.reload()
    page.keyboard.press("e")
    code, text = page.locator("#editor-code").get_by_role("textbox"), page.locator("#editor-yaml")
    expect(code).to_be_focused()
    assert code.bounding_box()["width"] > 0.8 * page.locator("#main").bounding_box()["width"]
    page.keyboard.press("Control+f")
    page.keyboard.type("image: old")
    for key in ("Enter", "Escape", "End"):
        page.keyboard.press(key)
    expect(page.locator("#editor-field")).to_contain_text("image string. Container image name")
    page.keyboard.press("Enter")
    page.keyboard.type("workingD")
    page.get_by_role("option", name="workingDir").click()
    page.keyboard.type("/e?")

    held, old = [], page.locator("#editor").element_handle()
    page.route("**/edit/", lambda route: held.append(route), times=1)
    page.keyboard.press("Control+s")
    page.keyboard.type(" late")
    wait_for(lambda: page.title() and held)[0].continue_()
    old.wait_for_element_state("hidden")
    expect(code).to_be_focused()
    page.keyboard.type("r")
    expect(text).to_have_value(re.compile(r"image: old\n +workingDir: /e\? later\n"))
    saved = kube.get(f"/apis/apps/v1/namespaces/{namespace}/deployments/a")["spec"]["template"]["spec"]
    assert saved["containers"][0]["workingDir"] == "/e?"

    page.keyboard.press("Control+Home")
    page.get_by_title("Fold line").locator("visible=true").first.click()
    expect(code).not_to_contain_text(f"namespace: {namespace}")
    expect(text).to_have_value(re.compile(f"namespace: {namespace}"))

    def schema(path):
        return editor.session().get("/resources/deployments.apps/schema/", params={"path": path})

    assert schema('["spec", "strategy", "type"]').json()["values"] == ["Recreate", "RollingUpdate"]
    assert {schema(path).status_code for path in ("x", "{}", "[[]]", "[" * 3000)} == {400}


def open_deployment(kube, namespace, open_object):
    kube.kubectl("create", "deployment", "a", "-n", namespace, "--image=old")
    kube.kubectl("set", "env", "deployment/a", "-n", namespace, "A=1")
    return open_object(f"/resources/deployments.apps/{namespace}/a/")


def save_and_type_on(page, text):
    """Types before the answer to Save arrives."""
    held, old = [], page.locator("#editor").element_handle()
    page.route("**/edit/", lambda route: held.append(route), times=1)
    page.keyboard.press("Control+s")
    page.keyboard.type(text)
    wait_for(lambda: page.title() and held)[0].continue_()
    old.wait_for_element_state("hidden")


def test_a_key_is_offered_once_and_a_repeated_one_is_marked_and_refused(kube, namespace, open_object):
    page = open_deployment(kube, namespace, open_object)
    page.get_by_role("link", name="Edit").click()
    press(page, "YAML")
    code, text = page.locator("#editor-code").get_by_role("textbox"), page.locator("#editor-yaml")
    start = "spec:\n  template:\n    spec:\n      containers:\n"
    other = "      - name: b\n        envFrom: []\n"
    env = "        env:\n        # mine\n\n        - name: envFrom\n"
    for above, below in [("", env), (env, "")]:
        code.fill(f"{start}{other}      - name: a\n{above}        \n{below}{other}")
        page.keyboard.press("Control+Home")
        for key in ["ArrowDown"] * (7 + above.count("\n")) + ["End"]:
            page.keyboard.press(key)
        page.keyboard.type("env")
        expect(page.locator(".cm-completionLabel")).to_have_text(["envFrom"])
    page.get_by_role("option", name="envFrom").click()
    page.keyboard.press("Enter")
    page.keyboard.type("- prefix: X")
    expect(text).to_have_value(re.compile("\n        envFrom:\n          - prefix: X\n"))

    code.fill(
        f"{start}      - name: a\n        args:\n        - |\n          a: 1\n          a: 1\n{env}{env}"
    )
    expect(page.locator(".cm-lintRange-error")).to_have_text(["env"])
    mark = kube.mark()
    press(page, "Save")
    says(page, "Line 14: “env” is on line 10 already")
    assert kube.writes(since=mark, resource="deployments") == []


@pytest.mark.parametrize("width", [1280, 390])
def test_the_editor_stays_in_sight_when_its_view_changes(kube, namespace, open_object, width):
    page = open_deployment(kube, namespace, open_object)
    page.set_viewport_size({"width": width, "height": 720})
    page.get_by_role("link", name="Edit").click()
    for view, content in [("YAML", ".cm-line"), ("Form", ".editor-node"), ("YAML", ".cm-line")]:
        press(page, view)
        expect(page.locator(content).first).to_be_in_viewport()
        stays(lambda: 0 < page.locator("#editor").bounding_box()["y"] < 360, 0.3)


@pytest.mark.parametrize("view", ["Form", "YAML"])
def test_what_is_typed_during_a_save_overwrites_nothing_unasked(kube, namespace, open_object, view):
    kube.create_greeting(namespace, "a", "first")
    page = open_object(detail(namespace, "a"))
    press(page, view)
    box = page.get_by_role("textbox", name="Message" if view == "Form" else "YAML")

    def type_at_the_end(text):
        box.focus()
        page.keyboard.press("Control+End")
        if view == "YAML":
            page.keyboard.press("ArrowLeft")
        page.keyboard.type(text)

    type_at_the_end(" mine")
    kube.kubectl("label", "-n", namespace, "greeting/a", "theirs=1")
    save_and_type_on(page, " too")
    page.keyboard.type("!")
    press(page, "Save")
    assert message(kube, namespace) == "first mine too!"
    assert kube.greeting(namespace, "a")["metadata"]["labels"] == {"theirs": "1"}

    type_at_the_end(" rejected")
    kube.set_message(namespace, "a", "theirs")
    press(page, "Save")
    page.get_by_label("Take theirs").check()
    type_at_the_end("")
    save_and_type_on(page, " late")
    press(page, "Save")
    expect(page.get_by_role("group", name="spec.message")).to_contain_text("rejected late")
    assert message(kube, namespace) == "theirs"

    page.get_by_label("Take theirs").check()
    kube.set_message(namespace, "a", "first mine too! rejected")  # What the draft now builds on.
    press(page, "Save")
    assert message(kube, namespace) == "first mine too! rejected"


def test_undo_leaves_a_text_that_was_taken_from_the_cluster_whole(kube, namespace, open_object):
    kube.create_greeting(namespace, "a", "one two three")
    page = open_object(detail(namespace, "a"))
    press(page, "YAML")
    code, text = page.locator("#editor-code").get_by_role("textbox"), page.locator("#editor-yaml")
    code.focus()
    for key in ["Control+End", "ArrowLeft"] + ["Backspace"] * 5:
        page.keyboard.press(key)
    page.keyboard.type("mine")
    kube.set_message(namespace, "a", "one two theirs")
    press(page, "Save")
    page.get_by_label("Take theirs").check()
    press(page, "Save")
    taken = text.input_value()
    code.focus()
    page.keyboard.type("x")
    for _ in range(3):
        page.keyboard.press("Control+z")
        expect(text).to_have_value(taken)


def test_a_file_gets_the_width_of_the_form_and_its_conflict_marks_the_difference(
    kube, namespace, open_object
):
    content = "".join(
        f"location /{number} {{ proxy_pass http://backend-{number}; }}\n" for number in range(60)
    )
    path = core_path(namespace, "configmaps", "a")
    kube.create(core_path(namespace, "configmaps"), {"metadata": {"name": "a"}, "data": {"a.conf": content}})
    page = open_object(f"/resources/configmaps/{namespace}/a/")
    box = control(page, "data.a.conf")
    box.fill(content.replace("backend-40", "mine-40"))
    kube.patch(path, {"data": {"a.conf": content.replace("backend-40", "theirs-40")}})
    press(page, "Save")
    assert box.bounding_box()["width"] > 0.85 * page.locator("#editor").bounding_box()["width"]
    expect(page.locator(".editor-conflict mark")).to_have_text(["theirs", "mine"])
    page.get_by_label("Keep mine").check()
    press(page, "Save")
    assert "mine-40" in kube.get(path)["data"]["a.conf"]

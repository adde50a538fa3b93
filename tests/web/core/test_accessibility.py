"""axe-core finds nothing on any page, in either theme, and no page is wider than a phone."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support import wait_for
from tests.support.kube import core_path, greeting_path
from tests.support.pages import LIST, detail, go_live
from tests.web.editing.pages import REFUSALS, press

pytestmark = pytest.mark.slow

# To preload imported style sheets, axe would add inline styles, which the pages' policy reports.
OPTIONS = {"resultTypes": ["violations"], "preload": False}


def with_axe(page):
    """axe goes to the browser once, and not again for each page."""
    script = f"void (window.loadAxe = () => {{ {Axe().axe_script}\n }})"
    page.add_init_script(script)
    page.evaluate(script)


def faults(page, where):
    run = "async options => { if (!window.axe) loadAxe(); return (await axe.run(options)).violations }"
    found = [
        f"{where}: {violation['id']} at {node['html'][:140]}"
        for violation in page.evaluate(run, OPTIONS)
        for node in violation["nodes"][:2]
    ]
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        found.append(f"{where}: wider than the window")
    return found


@pytest.fixture(scope="module")
def paths(kube, dashboard):
    # Only an account with a password gets the form that changes it.
    script = "User.objects.create_superuser('owner', password='a long pass phrase')"
    dashboard.manage("shell", "-c", script)
    namespace, session = kube.create_namespace(), dashboard.session("owner")
    assert 'name="old_password"' in session.get("/accounts/password/").text
    kube.create(core_path(namespace, "configmaps"), {"metadata": {"name": "greeting-failing"}})
    marks = {"labels": {"app": "shop"}, "annotations": {"meta.helm.sh/release-name": "shop"}}
    uids = {
        name: kube.create_greeting(namespace, name, **marks)["metadata"]["uid"]
        for name in ("fine", "failing", "gone")
    }
    fine = detail(namespace, "fine")
    kube.wait_ready(namespace, "fine")
    kube.patch_status(namespace, "fine", {"ready": False}, manager="meddler")
    session.post(f"{detail(namespace, 'gone')}delete/", {"uid": uids["gone"]})
    wait_for(
        lambda: (
            "Create again" in session.get(detail(namespace, "gone")).text
            and "StatusCorrected" in session.get(fine).text
        )
    )

    def first_row(changelist):
        return re.search(rf'href="({changelist}\d+/change/)', session.get(changelist).text)[1]

    release = f"/releases/{namespace}/shop/"
    change = wait_for(lambda: re.search(r'href="(/changes/\d+/)"', session.get(release).text))[1]
    admin = ["/admin/history/subject/", "/admin/history/auditentry/", "/admin/access/user/"]
    yield [
        *("/", LIST, f"{LIST}?q=nothing", f"{LIST}new/", "/activity/", "/system/", "/access/", "/jump/?q=fi"),
        *(fine, f"{fine}revision/", f"{fine}delete/", f"{fine}edit/?view=yaml", detail(namespace, "failing")),
        *(detail(namespace, "gone"), f"{detail(namespace, 'gone')}?uid={uids['gone']}"),
        *(f"/namespaces/{namespace}/", "/resources/?health=Failed", "/changes/", change, release),
        *("/import/", "/help/spec-and-status/", "/accounts/login/", "/accounts/password/", "/nowhere/"),
        *("/admin/", "/admin/access/user/add/", *admin, *map(first_row, admin)),
    ]
    kube.kubectl("delete", "grt", "--all", "-n", namespace, "--wait=false")


@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 390)])
def test_no_violation_and_an_empty_console(dashboard, paths, open_page, theme, width):
    page = open_page(
        dashboard, user="owner", color_scheme=theme, viewport=(width, 800), expected_errors=["404.*nowhere"]
    )
    with_axe(page)
    found = []
    page.on("console", lambda line: line.type == "error" or found.append(f"{page.url}: {line.text}"))
    for path in paths:
        page.goto(path)
        found += faults(page, path)
    assert not found, "\n".join(found)


def test_no_violation_in_dialogs_the_editors_answers_or_a_plan(kube, dashboard, namespace, open_page):
    kube.create_greeting(namespace, "a", "first")
    (page,) = go_live(open_page(dashboard, detail(namespace, "a"), expected_errors=REFUSALS))
    with_axe(page)
    found = []

    def check(state, shown):
        expect(page.locator(shown).first).to_be_visible()
        for theme, width in [("dark", 390), ("light", 1280)]:
            page.emulate_media(color_scheme=theme)
            page.set_viewport_size({"width": width, "height": 800})
            found.extend(faults(page, f"{state}, {theme}"))

    for keys, shown in [("Control+k", "#jump a"), ("?", "#keys")]:
        page.keyboard.press(keys)
        check(keys, shown)
        page.keyboard.press("Escape")

    page.set_viewport_size({"width": 390, "height": 800})
    page.get_by_role("button", name="Menu").click()
    check("menu", "#menu")
    page.keyboard.press("Escape")

    page.get_by_label("Message").fill("mine " * 400)
    press(page, "Preview changes")
    kube.patch(greeting_path(namespace, "a"), {"metadata": {"labels": {"app": "shop"}}})
    check("preview of an object that changed", "#editor:has(#editor-diff) #editor-meanwhile")
    kube.set_message(namespace, "a", "theirs " * 400)
    press(page, "Save")
    check("conflict", ".editor-conflict")
    press(page, "YAML")
    page.locator("#editor-code").get_by_role("textbox", name="YAML").fill("spec: [")
    press(page, "Save")
    check("error in YAML", "#editor-remarks")

    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{LIST}new/?view=form")
    press(page, "Create")
    check("error in a field", ".editor-problem")

    page.goto(f"/import/?namespace={namespace}")
    manifest = "apiVersion: k8s.test.io/v1alpha1\nkind: Greeting\nmetadata: {name: %s}\nspec: {message: hi}\n"
    page.get_by_label("Manifests").fill("---\n".join(manifest % name for name in ("a", "new", "Not_A_Name")))
    page.get_by_role("button", name="Show the plan").click()
    check("plan", "#import-counts")
    assert not found, "\n".join(found)

"""axe-core finds nothing on any page, in either theme, and no page is wider than a phone."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.support import wait_for
from tests.support.kube import core_path
from tests.support.pages import LIST, detail

# To preload imported style sheets, axe would add inline styles, which the pages' policy reports.
OPTIONS = {"resultTypes": ["violations"], "preload": False}


@pytest.fixture(scope="module")
def paths(kube, dashboard):
    namespace, session = kube.create_namespace(), dashboard.session()
    kube.create(core_path(namespace, "configmaps"), {"metadata": {"name": "greeting-failing"}})
    uids = {
        name: kube.create_greeting(namespace, name, labels={"app": "shop"})["metadata"]["uid"]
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

    admin = ["/admin/history/subject/", "/admin/history/auditentry/", "/admin/access/user/"]
    yield [
        *("/", LIST, f"{LIST}?q=nothing", f"{LIST}new/", "/activity/", "/system/", "/access/", "/jump/?q=fi"),
        *(fine, f"{fine}revision/", f"{fine}delete/", f"{fine}edit/?view=yaml", detail(namespace, "failing")),
        *(detail(namespace, "gone"), f"{detail(namespace, 'gone')}?uid={uids['gone']}"),
        *("/import/", "/help/spec-and-status/", "/accounts/login/", "/nowhere/"),
        *("/admin/", *admin, *map(first_row, admin)),
    ]
    kube.kubectl("delete", "grt", "--all", "-n", namespace, "--wait=false")


@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 390)])
def test_no_violation_and_an_empty_console(dashboard, paths, open_page, theme, width):
    page = open_page(dashboard, color_scheme=theme, viewport=(width, 800), expected_errors=["404.*nowhere"])
    axe, found = Axe(), []
    for path in paths:
        page.goto(path)
        for violation in axe.run(page, options=OPTIONS).response["violations"]:
            found += [f"{path}: {violation['id']} at {node['html'][:140]}" for node in violation["nodes"][:2]]
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            found.append(f"{path}: wider than the window")
    assert not found, "\n".join(found)

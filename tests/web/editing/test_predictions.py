"""Pages say what would come of a write, from what the person may read, and never stand in its way."""

from contextlib import closing

import pytest
import yaml
from playwright.sync_api import expect

from tests.e2e.manifests import env, ingress, settings, web
from tests.support import workloads as make
from tests.support.pages import words
from tests.support.people import EDIT, accounts, grant, rule
from tests.support.proxy import FaultProxy
from tests.support.timers import timers
from tests.web.editing.forms import Import
from tests.web.editing.pages import REFUSALS, control, post, press, says

pytestmark = pytest.mark.slow

KINDS = "greetings.k8s.test.io,deployments.apps,configmaps,services"


@pytest.fixture(scope="module")
def proxy(workloads):
    with closing(FaultProxy(workloads)) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def dashboard(workloads, proxy, start_module_dashboard):
    chosen = {"DASHBOARD_KINDS": "greetings.k8s.test.io,@workloads", "DASHBOARD_EDITABLE_KINDS": KINDS}
    return start_module_dashboard(proxy, env=chosen | timers(PREDICTION_SECONDS=6))


@pytest.fixture(scope="module")
def shop(workloads, dashboard):
    namespace = workloads.create_namespace()
    workloads.create_greeting(namespace, "welcome", "Hi")
    workloads.wait_ready(namespace, "welcome")
    storefront = make.deployment("storefront", replicas=2, env=env("greeting-welcome", "message"))
    make.create(workloads, namespace, storefront, settings(), web(env=env()), make.service("web"), ingress())
    for name in ("storefront", "web"):
        make.wait_rolled_out(workloads, namespace, name)
    return namespace


def predicted(response):
    return words(response.text.partition('id="prediction"')[2].partition("</section>")[0])


def test_a_save_with_an_objection_asks_once_and_then_offers_the_restart(
    workloads, dashboard, shop, open_page
):
    page = open_page(dashboard, f"/resources/greetings.k8s.test.io/{shop}/welcome/", expected_errors=REFUSALS)
    control(page, "spec.message").fill("Hello")
    for button in ("Preview changes", "Save"):
        press(page, button)
        says(page, "2 Pods of storefront will keep the old message until they restart")
    assert workloads.greeting(shop, "welcome")["spec"]["message"] == "Hi"
    press(page, "Save anyway")
    says(page, "Saved.")
    assert workloads.greeting(shop, "welcome")["spec"]["message"] == "Hello"
    page.get_by_role("link", name="Restart storefront").click()
    expect(page.locator("#prediction")).to_contain_text("Replaces 2 Pods, one at a time.")


def test_delete_import_scale_and_undo_show_what_would_come(workloads, dashboard, shop):
    session, broken = dashboard.session(), "It leads to Service web, which you remove."
    assert broken in predicted(session.get(f"/resources/services/{shop}/web/delete/"))
    uid = workloads.get(make.path(shop, "services", "web"))["metadata"]["uid"]
    assert broken in predicted(session.get(f"/resources/services/delete/?uid={uid}"))
    plan = Import(session, [web(env=env("later"))], namespace=shop)
    assert "Would fail Deployment web Its Pods need ConfigMap later" in predicted(plan.response)
    both = Import(session, [web(env=env("later")), make.config_map("later", mode="a")], namespace=shop)
    assert "Would fail" not in predicted(both.response) and "Replaces 1 Pod" in predicted(both.response)
    assert "No Pod will serve" in predicted(
        session.get(f"/resources/deployments.apps/{shop}/web/scale/?replicas=0")
    )

    other = workloads.create_namespace()
    make.create(workloads, other, settings(), web(env=env()))
    make.wait_rolled_out(workloads, other, "web")
    workloads.patch(make.path(other, "deployments", "web"), {"spec": web()["spec"]})
    make.wait_rolled_out(workloads, other, "web")
    workloads.delete(make.path(other, "configmaps", "settings"))
    undo = session.get(f"/resources/deployments.apps/{other}/web/undo/?revision=1")
    assert "Its Pods need ConfigMap settings, which does not exist." in predicted(undo)


def test_it_quotes_nothing_that_the_person_may_not_read(workloads, dashboard, shop):
    grant(workloads, "dashboard:kim", shop, rule(EDIT, "configmaps", ""), rule(EDIT, "services", ""))
    (kim,) = accounts(dashboard, "kim")
    said = predicted(kim.get(f"/resources/configmaps/{shop}/settings/delete/"))
    assert "No objection" in said and "Not checked: which Pods use what you remove" in said
    assert "web" not in said
    assert "Ingress shop" not in predicted(kim.get(f"/resources/services/{shop}/web/delete/"))


@pytest.mark.parametrize("fault", ["hangs", "fails"])
def test_a_prediction_that_is_slow_or_fails_blocks_no_save(workloads, dashboard, shop, proxy, fault):
    session, url = dashboard.session(), f"/resources/configmaps/{shop}/settings/edit/"
    page, pods = session.get(f"{url}?view=yaml"), {"path": f"/namespaces/{shop}/pods", "watch": False}
    text = yaml.safe_dump(
        make.config_map("settings", mode=fault) | {"metadata": {"name": "settings", "namespace": shop}}
    )
    assert post(session, url, page, htmx=True, do="save", yaml=text).status_code == 409
    with proxy.hold(**pods) if fault == "hangs" else proxy.answer(503, times=None, **pods):
        assert "Saved." in post(session, url, page, htmx=True, do="save", yaml=text).text
    assert workloads.get(make.path(shop, "configmaps", "settings"))["data"] == {"mode": fault}

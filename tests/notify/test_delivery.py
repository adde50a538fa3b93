"""Real failures reach a webhook once: from two replicas, past a receiver that is down, across a restart."""

import contextlib
import re

import pytest

from dashboard.sandbox.processes import Port
from tests.history.conftest import Database
from tests.notify.receivers import Webhook
from tests.server.scraping import Scraper
from tests.support import stays, wait_for
from tests.support.clusters import merged_kubeconfig
from tests.support.logs import assert_no_traceback
from tests.support.pages import words
from tests.support.people import accounts
from tests.support.timers import timers
from tests.support.workloads import create, deployment, path, probe, set_image, wait_rolled_out

pytestmark = pytest.mark.slow

QUICK = timers(QUIET_SECONDS=0.3) | {"DASHBOARD_KINDS": "@workloads", "DASHBOARD_GRACE_SECONDS": 1}


@pytest.fixture
def hook():
    with Webhook() as server:
        yield server


@pytest.fixture
def namespace(workloads):
    name = workloads.create_namespace()
    wait_for(lambda: workloads.get(path(name, "serviceaccounts", "default")))
    yield name
    workloads.request("DELETE", path(name, "deployments"))


def test_a_bad_image_and_its_rollback_are_told_once(
    workloads, namespace, postgres, start_dashboard, hook, tmp_path
):
    create(
        workloads,
        namespace,
        deployment("old", "shop/old:missing"),
        deployment("web", "shop/web:1.3", readinessProbe=probe()),
    )
    wait_rolled_out(workloads, namespace, "web")
    database, hook.statuses["/hunter2"] = Database(tmp_path, postgres), 503
    limits = {
        "ops": f"namespaces={namespace}&name=ops",
        "hunter2": f"namespaces={namespace}&name=down",
        "other": "namespaces=other",
    }
    urls = " ".join(f"json://{hook.address}/{where}#{limit}" for where, limit in limits.items())
    env = database.env | QUICK | {"DASHBOARD_NOTIFY": urls}
    first, second = (start_dashboard(workloads, role="web", env=env) for _ in range(2))
    wait_for(lambda: len(database.run("SELECT 1 FROM notify_receiver")) == 3)

    set_image(workloads, namespace, "shop/web:missing")
    (failed,) = wait_for(lambda: hook.at("/ops"), 60)
    assert (failed["type"], failed["title"]) == ("failure", f"[test] Failed: Deployment {namespace}/web")
    change, cause, *_, link = failed["message"].splitlines()
    assert change == f"ci changed Deployment {namespace}/web: image shop/web:1.3 → shop/web:missing."
    assert cause.startswith("The new Pod cannot pull the image shop/web:missing")
    session = first.session()
    assert (
        "shop/web:missing" in session.get(re.fullmatch(r"http://127.0.0.1:\d+(/changes/\d+/)", link)[1]).text
    )
    wait_for(
        lambda: re.search(
            "down Failing 1 .* status 503.* ops Failed change", words(session.get("/system/").text)
        )
    )
    assert "hunter2" not in session.get("/system/").text
    assert "Notifications" not in accounts(first, "kim")[0].get("/system/").text

    assert first.stop() == second.stop() == 0
    set_image(workloads, namespace, "shop/web:1.3")
    hook.statuses.clear()
    first.start()
    wait_for(lambda: len(hook.taken) >= 4, 90)
    stays(lambda: len(hook.taken) == 4)
    for where in ("/ops", "/hunter2"):
        assert [each["type"] for each in hook.at(where)] == ["failure", "success"]
        assert "Ended by a later change. ci changed" in hook.at(where)[1]["message"]
    log = first.log + second.log
    assert "Cannot notify down" in log and "hunter2" not in log
    assert_no_traceback(log)


def test_a_message_names_its_cluster_and_links_into_it(
    kube, workloads, namespace, start_dashboard, hook, tmp_path
):
    merged_kubeconfig(tmp_path / "kubeconfig", staging=kube, prod=workloads)
    with contextlib.closing(Port()) as port:
        scrape = Scraper(port)
        env = {
            "DASHBOARD_CONTEXTS": "prod",
            "DASHBOARD_URL": "http://localhost:8000/ops",
            "DASHBOARD_NOTIFY": f"json://{hook.address}/all#namespaces={namespace}",
        }
        dashboard = start_dashboard(
            kubeconfig=tmp_path / "kubeconfig", role="web", env=QUICK | env | scrape.env
        )
        wait_for(lambda: len(dashboard.sql("SELECT 1 FROM notify_receiver")) == 2)
        create(workloads, namespace, deployment("web", "shop/web:missing"))
        wait_for(lambda: scrape("greetings_dashboard_notifications_total", cluster="prod", result="sent"), 60)
    (failed,) = hook.at("/all")
    assert failed["title"] == f"[prod] Failed: Deployment {namespace}/web"
    assert re.search(r"\nhttp://localhost:8000/ops/clusters/prod/changes/\d+/$", failed["message"])

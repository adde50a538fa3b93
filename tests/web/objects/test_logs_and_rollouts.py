"""Logs, Restart, Scale and Undo, on one dashboard whose account has the rights that the chart gives."""

import asyncio
import html
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from websocket import WebSocketBadStatusException

from dashboard.cluster import logs
from dashboard.cluster.client import Client
from dashboard.cluster.connection import Connection
from dashboard.cluster.credentials import Target
from tests.deploy.helm import render
from tests.support import wait_for
from tests.support import workloads as make
from tests.support.dashboard import Socket
from tests.support.people import accounts, grant, rule
from tests.support.timers import timers

pytestmark = pytest.mark.slow

EDITABLE = ["deployments.apps", "statefulsets.apps", "daemonsets.apps", "replicasets.apps"]
ACCOUNT = "system:serviceaccount:default:logs-and-rollouts"
LOGS = rule(["get"], "pods/log", "")
MARKUP = '<img src=x onerror="alert(1)">'
TALK = "\n".join([*(f"line {n}" for n in range(1500)), f"\x1b[31mconfidential\x1b[0m\x07 {MARKUP}"])


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


@pytest.fixture(scope="module")
def shop(workloads, start_module_dashboard):
    """The dashboard may read logs in `namespace`, not in `other`. Ana may read Pods and patch workloads."""
    kube, namespace, other = workloads, workloads.create_namespace(), workloads.create_namespace()
    chart = render(kinds=["pods", *EDITABLE], editableKinds=EDITABLE, namespaces=[namespace])
    for each in (namespace, other):
        grant(kube, ACCOUNT, each, *chart["Role", "web"]["rules"])
        wait_for(lambda each=each: kube.get(make.path(each, "serviceaccounts", "default")))
    grant(kube, ACCOUNT, namespace, LOGS)
    grant(kube, ACCOUNT, other, *chart["Role", "web-lease"]["rules"])
    patch = [rule(["get", "patch"], kind, "apps") for kind in ("deployments", "statefulsets")]
    grant(kube, "dashboard:ana", namespace, rule(["get"], "pods", ""), *patch)
    grant(kube, "dashboard:bo", namespace, rule(["get"], "pods", ""), rule(["get"], "deployments", "apps"))
    helpers = [
        {"name": "migrate", "image": "shop/migrate:1"},
        {"name": "proxy", "image": "shop/proxy:1", "restartPolicy": "Always"},
    ]
    make.create(
        kube,
        namespace,
        # The simulated node prints what a container reads from a ConfigMap.
        make.config_map("talk", TALK=TALK),
        make.config_map("flood", FLOOD=("'" * 1000 + "\n") * 990),
        make.bare_pod(
            "talker", envFrom=[{"configMapRef": {"name": "talk"}}], pod={"initContainers": helpers}
        ),
        make.bare_pod("flood", envFrom=[{"configMapRef": {"name": "flood"}}]),
        make.bare_pod("crasher", "shop/crash:1", resources={"limits": {"memory": "64Mi"}}),
        make.bare_pod("unborn", "shop/missing:1"),
    )
    make.create(kube, other, make.bare_pod("closed"))
    dashboard = start_module_dashboard(
        kube,
        kubeconfig=kube.kubeconfig_for(kube.service_account("default", "logs-and-rollouts")),
        role="web",
        lease_namespace=other,
        env={
            "DASHBOARD_KINDS": ",".join(["pods", *EDITABLE]),
            "DASHBOARD_EDITABLE_KINDS": ",".join(EDITABLE),
            "DASHBOARD_NAMESPACES": f"{namespace},{other}",
        },
    )
    for name in ("talker", "flood"):
        wait_for(lambda n=name: kube.get(make.path(namespace, "pods", n))["status"]["phase"] == "Running")
    ana, bo = accounts(dashboard, "ana", "bo")
    yield SimpleNamespace(
        kube=kube,
        namespace=namespace,
        other=other,
        dashboard=dashboard,
        admin=dashboard.session(),
        ana=ana,
        bo=bo,
        url=lambda kind, name: f"/resources/{kind}/{namespace}/{name}/",
    )
    for each in (namespace, other):
        kube.delete(f"/api/v1/namespaces/{each}")


# Logs


def lines_of(text):
    return [html.unescape(re.sub("</?mark>", "", line)) for line in re.findall("<div>(.*?)</div>", text)]


def follow(shop, pod, session=None, **options):
    cookies = "; ".join(f"{each.name}={each.value}" for each in (session or shop.admin).cookies)
    url = f"ws://127.0.0.1:{shop.dashboard.port}/follow{shop.url('pods', pod)}logs/"
    return Socket(url, **{"cookie": cookies, "origin": shop.dashboard.url} | options)


def test_a_log_is_bounded_text_that_can_be_searched_and_downloaded_and_is_never_stored(shop):
    url = shop.url("pods", "talker") + "logs/"
    page, found, file, tail = (shop.admin.get(url + rest) for rest in ("", "?q=LINE+7", "download/", "tail/"))
    assert all("no-store" in each.headers["Cache-Control"] for each in (page, found, file, tail))
    shown = lines_of(page.text)
    assert len(shown) == 1000 and rf"confidential\x07 {MARKUP}" in shown and MARKUP not in page.text
    assert "line 7" not in shown and lines_of(found.text)[0] == "line 7"
    assert "Found in 111 of the last" in found.text and "<mark>line 7</mark>0" in found.text
    assert file.headers["Content-Disposition"] == 'attachment; filename="talker.app.log"'
    assert "\nline 7\n" in file.text and "\x1b" not in file.text
    assert len(lines_of(tail.text)) == 10 and "Log of app" in tail.text
    assert 400 < len(lines_of(shop.admin.get(shop.url("pods", "flood") + "logs/").text)) < 600

    assert "starting migrate" in shop.admin.get(url + "?container=migrate").text
    assert "There is no log of this run" in shop.admin.get(url + "?previous=1").text
    assert "is waiting to start" in shop.admin.get(shop.url("pods", "unborn") + "logs/").text
    wrong = shop.admin.get(url + "?container=nope")
    assert wrong.status_code == 404 and "It has migrate, proxy, app." in wrong.text

    stored = b"".join(each.read_bytes() for each in shop.dashboard.data_dir.glob("db.*"))
    assert "confidential" not in stored.decode(errors="replace") + shop.dashboard.log


def test_a_command_reads_the_same_text_without_django(shop):
    async def tails():
        client = Client(Connection(Target.from_kubeconfig(str(shop.kube.kubeconfig))))
        try:
            return [
                await logs.tail(client, shop.namespace, "talker", "app", run, 900) for run in (False, True)
            ]
        finally:
            await client.connection.close()

    with ThreadPoolExecutor() as thread:
        latest, previous = thread.submit(asyncio.run, tails()).result()
    assert len(latest) == 900 and rf"confidential\x07 {MARKUP}" in latest and previous == []


def test_the_card_shows_the_run_that_failed_or_one_sentence(shop):
    def card(pod, session=shop.admin, namespace=shop.namespace):
        answer = session.get(f"/resources/pods/{namespace}/{pod}/logs/tail/?container=app&previous=1")
        assert answer.status_code == 200
        return answer.text

    failed = wait_for(lambda: "FATAL giving up" in (text := card("crasher")) and text)
    assert "Log of the last run of app" in failed and "crasher/logs/?container=app" in failed
    with follow(shop, "crasher") as stream:
        stream.wait_for_text("The log has ended")
        assert "starting crash" in "".join(stream.messages)
    assert "Log of app" in card("talker"), "it has no previous run"
    assert "has left no log" in card("unborn")
    assert "deleted with it" in card("gone")
    assert "You lack the verb “get” on pods/log" in card("crasher", shop.ana)
    assert "own account lacks" in card("closed", namespace=shop.other)


def test_logs_need_the_persons_own_right_for_as_long_as_they_are_followed(shop):
    url = shop.url("pods", "talker")
    assert [shop.ana.get(url + rest).status_code for rest in ("logs/", "logs/download/")] == [403, 403]
    page = shop.ana.get(url).text
    assert "shop/proxy:1" in page and "talker/logs/" not in page
    with follow(shop, "talker", shop.ana) as refused:
        assert "pods/log" in json.loads(refused.receive())["end"]
    for stranger in ({"cookie": ""}, {"origin": "http://127.0.0.1:1"}):
        with pytest.raises(WebSocketBadStatusException):
            follow(shop, "talker", **stranger)
    closed = shop.admin.get(f"/resources/pods/{shop.other}/closed/logs/")
    assert closed.status_code == 403 and "logs.enabled=true" in closed.text

    binding = grant(shop.kube, "dashboard:bo", shop.namespace, LOGS | {"resourceNames": ["talker"]})
    leaving = shop.dashboard.session(fresh=True)
    with ExitStack() as stack:
        signed_out = stack.enter_context(follow(shop, "talker", leaving))
        streams = [stack.enter_context(follow(shop, "talker", shop.bo)) for _ in range(4)]
        for stream in streams:
            stream.wait_for_text("confidential")
        stack.enter_context(follow(shop, "talker", shop.bo)).wait_for_text("You follow 4 logs already")
        assert shop.bo.get(shop.url("pods", "crasher") + "logs/").status_code == 403
        signed_out.wait_for_text("confidential")
        leaving.post("/accounts/logout/")
        shop.kube.delete(binding)
        signed_out.wait_for_text("Your sign-in has ended", '"revoked": true')
        for stream in streams:
            stream.wait_for_text("pods/log", '"revoked": true')
            assert stream.receive() == ""
    assert shop.bo.get(url + "logs/").status_code == 403


def test_the_crash_log_stays_when_the_socket_speaks_after_it_has_arrived(shop, open_page):
    # A new socket starts with a snapshot, which takes the title away. Another run gets a card of its own.
    after_a_snapshot = """() => new Promise((done) => {
        const part = document.getElementById("cause-log"), run = part.firstElementChild;
        if (!run?.textContent.trim()) return done(null);
        part.title = "old";
        const observer = new MutationObserver(() => done(run.isConnected && [run.textContent]));
        observer.observe(part, {attributes: true});
        document.dispatchEvent(new Event("live:reconnect"));
    })"""
    page = open_page(shop.dashboard, shop.url("pods", "crasher"))
    expect(page.locator("#cause-log")).to_contain_text("FATAL giving up")
    expect(page.locator("#online")).to_be_visible()
    [text] = wait_for(lambda: page.evaluate(after_a_snapshot))
    assert "Full log" in text


def test_a_pods_page_follows_its_containers_and_leads_to_a_log_that_follows(shop, open_page):
    page = open_page(shop.dashboard, shop.url("pods", "crasher"))
    expect(page.locator("#container-app")).to_contain_text(re.compile(r"exit code 1.*memory 64Mi", re.S))
    page.get_by_role("link", name="Previous run").click()
    expect(page.locator("#log")).to_contain_text("FATAL giving up")

    page.goto(shop.url("pods", "talker"))
    expect(page.locator("#containers .tag")).to_have_text(["init", "sidecar"])
    expect(page.locator("#online")).to_be_visible()
    image = [{"op": "replace", "path": "/spec/initContainers/0/image", "value": "shop/migrate:2"}]
    shop.kube.patch(make.path(shop.namespace, "pods", "talker"), image)
    expect(page.locator("#container-migrate")).to_contain_text("shop/migrate:2")
    page.get_by_role("link", name="Log of proxy").click()
    page.get_by_label("Container").select_option("app")
    expect(page.get_by_role("heading", name="Log of app")).to_be_visible()
    lines = page.locator("#log > div")
    page.get_by_role("button", name="Follow").click()
    for _ in range(2):  # the stream's start, and a line that comes later
        expect(lines.first).not_to_have_text(lines.first.inner_text())
    expect(lines).to_have_count(1000)
    expect(lines.last).to_be_in_viewport()
    expect(page.locator("#log")).to_contain_text(MARKUP)
    page.get_by_role("button", name="Follow").click()
    expect(page.locator("#log-status")).to_have_text("No longer following.")


# Restart, Scale and Undo


def form_of(preview):
    assert "Dry run" in preview.text, preview.text
    return dict(re.findall(r'type="hidden" name="(?!csrf)(\w+)" value="([^"]*)"', preview.text))


def audited(shop, name):
    return shop.dashboard.sql("SELECT person, action, result FROM history_auditentry WHERE name = ?", name)


def test_a_restart_is_made_once_however_often_it_is_sent(shop):
    manifest = make.deployment("web", replicas=0, spec={"paused": True})
    manifest["metadata"]["annotations"] = {"meta.helm.sh/release-name": "shop"}
    make.create(shop.kube, shop.namespace, manifest)
    url, path = shop.url("deployments.apps", "web"), make.path(shop.namespace, "deployments", "web")
    assert "web/restart/" in shop.ana.get(url).text and "web/restart/" not in shop.bo.get(url).text
    preview = shop.ana.get(url + "restart/")
    assert re.findall(r'data-caveat="(.*?)"', preview.text) == ["paused", "managed-elsewhere"]
    form = form_of(preview)
    assert shop.bo.post(url + "restart/", form).status_code == 403
    assert shop.ana.post(url + "restart/", form | {"uid": "another"}).status_code == 409
    assert shop.kube.get(path)["metadata"]["generation"] == 1

    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: shop.ana.post(url + "restart/", form), range(2)))
    answers.append(shop.ana.post(url + "restart/", form))
    assert all(answer.url.endswith(url) for answer in answers) and "restarted already" in answers[2].text
    restarted = shop.kube.get(path)
    assert restarted["metadata"]["generation"] == 2
    assert "kubectl.kubernetes.io/restartedAt" in restarted["spec"]["template"]["metadata"]["annotations"]
    entries = audited(shop, "web")
    assert entries[0] == ("bo", "restart", "refused") and entries.count(("ana", "restart", "done")) == 1
    assert shop.admin.get(shop.url("pods", "talker") + "restart/").status_code == 404


def test_scaling_names_an_autoscaler_to_those_who_may_see_it_and_holds_for_the_number_shown(shop, open_page):
    make.create(shop.kube, shop.namespace, make.deployment("cart"))
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "cart"}
    shop.kube.create(
        f"/apis/autoscaling/v2/namespaces/{shop.namespace}/horizontalpodautoscalers",
        {"metadata": {"name": "rush-hour"}, "spec": {"scaleTargetRef": target, "maxReplicas": 5}},
    )
    url, path = shop.url("deployments.apps", "cart"), make.path(shop.namespace, "deployments", "cart")
    preview = shop.ana.get(url + "scale/?replicas=0")
    assert "rush-hour" not in preview.text and "is not known" in preview.text
    for bad in ("-1", "1.5", "", "2147483648"):
        assert shop.ana.post(url + "scale/", form_of(preview) | {"replicas": bad}).status_code == 422
    shop.kube.patch(path, {"spec": {"replicas": 2}})
    assert shop.ana.post(url + "scale/", form_of(preview)).status_code == 409

    page = open_page(shop.dashboard, url + "scale/", expected_errors=["422"])
    confirm = page.get_by_role("button", name="Scale to")
    for bad in ("-1", "1.5", "e", ""):
        expect(page.get_by_label("Replicas")).to_be_focused()
        page.keyboard.type("4")
        expect(confirm).to_have_text("Scale to 4")
        page.get_by_label("Replicas").clear()
        page.keyboard.type(bad)
        expect(page.get_by_role("alert")).to_contain_text("no number of replicas")
        expect(confirm).to_have_count(0)
        page.keyboard.press("Control+a")
    page.keyboard.type("3")
    expect(page.get_by_text("HorizontalPodAutoscaler rush-hour will undo this")).to_be_visible()
    page.get_by_role("button", name="Scale to 3").click()
    expect(page.get_by_text("was scaled to 3")).to_be_visible()
    assert shop.kube.get(path)["spec"]["replicas"] == 3
    assert audited(shop, "cart") == [("admin", "scale", "done")]

    owner = wait_for(lambda: make.pods(shop.kube, shop.namespace, "cart"))[0]["metadata"]["ownerReferences"]
    owned = shop.admin.get(shop.url("replicasets.apps", owner[0]["name"]) + "scale/?replicas=0")
    assert "Deployment cart manages this object" in owned.text


def change(shop, resource, name, number):
    """Makes revision `number`, with a field that the one before lacks."""
    path = make.path(shop.namespace, resource, name)
    container = {"name": "app", "image": f"shop/app:{number}", "env": env(KEY=f"hidden-{number}")}
    template = {"metadata": {"annotations": {f"v{number}": "<&>"}}, "spec": {"containers": [container]}}
    cause = {"annotations": {"kubernetes.io/change-cause": f"release {number}"}}
    shop.kube.patch(path, {"metadata": cause, "spec": {"template": template}})
    return observed(shop, path)


def observed(shop, path):
    def current():
        found = shop.kube.get(path)
        return found["status"].get("observedGeneration") == found["metadata"]["generation"] and found

    return wait_for(current)


@pytest.mark.parametrize("build", [make.deployment, make.stateful_set, make.daemon_set])
def test_undo_gives_what_kubectl_gives_and_a_second_click_does_not_undo_the_undo(shop, build):
    manifest = build(name := build.__name__.replace("_", "-"), env=env(KEY="hidden-1"))
    resource = manifest["kind"].lower() + "s"
    url, path = shop.url(f"{resource}.apps", name) + "undo/", make.path(shop.namespace, resource, name)
    make.create(shop.kube, shop.namespace, manifest)
    first = observed(shop, path)
    assert "There is nothing to undo" in shop.admin.get(url).text
    second, _ = (change(shop, resource, name, number) for number in (2, 3))
    assert shop.admin.get(url + "?revision=9").status_code == 404

    def outcome(found):
        annotations = found["metadata"]["annotations"]
        return found["spec"], {key: annotations[key] for key in annotations if key.startswith("kubernetes")}

    for wanted, revision in ((second, 0), (first, 1)):
        command = [
            "rollout",
            "undo",
            f"{resource}/{name}",
            "-n",
            shop.namespace,
            "--to-revision",
            revision,
        ]
        before = shop.kube.get(path)
        shop.kube.kubectl(*command)
        by_kubectl = observed(shop, path)
        shop.kube.kubectl(*command[:-1], 0)
        assert outcome(observed(shop, path)) == outcome(before)

        # kubectl has taken it there and back, which has given it a new number.
        form = form_of(shop.admin.get(url, params={"revision": 7 if revision else 4}))
        assert "rolled back to revision" in shop.admin.post(url, form).text
        undone = observed(shop, path)
        assert outcome(undone) == outcome(by_kubectl) and undone["spec"] == wanted["spec"]
        assert "rolled back already" in shop.admin.post(url, form).text
        assert shop.kube.get(path)["spec"] == wanted["spec"]
    assert audited(shop, name) == [("admin", "undo", "done")] * 2
    assert "hidden-" not in str(shop.dashboard.sql("SELECT diff, detail FROM history_auditentry"))


@pytest.mark.parametrize("build", [make.deployment, make.daemon_set])
def test_undo_chooses_what_serves_and_never_what_failed(shop, build):
    manifest = build(name := "mended-" + build.__name__.replace("_", "-"), env=env(KEY="hidden"))
    resource = manifest["kind"].lower() + "s"
    url, path = shop.url(f"{resource}.apps", name) + "undo/", make.path(shop.namespace, resource, name)
    if build is make.daemon_set:
        manifest["spec"]["updateStrategy"] = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    make.create(shop.kube, shop.namespace, manifest)
    make.wait_rolled_out(shop.kube, shop.namespace, name, resource)

    def offered():
        """The tags of each revision, newest first, and the number of the chosen one."""
        rows = re.findall(r'(?s)<a href="\?revision=(\d+)"(.*?)</a>', shop.admin.get(url).text)
        tags = [" ".join(re.findall(r'class="tag[^>]*>(\w+)', row)) for _, row in rows]
        return tags, next((int(number) for number, row in rows if "aria-current" in row), None)

    def release(image, *expected):
        shop.kube.kubectl("set", "image", f"{resource}/{name}", "-n", shop.namespace, f"*={image}")
        observed(shop, path)
        caused = "SELECT 1 FROM history_edit WHERE kind = ? AND what LIKE ? AND cause IS NOT NULL"
        shown = "%" + image.removeprefix("shop/").replace(":", " ")
        wait_for(lambda: image == make.IMAGE or shop.dashboard.sql(caused, f"{resource}.apps", shown))

        def holds():
            assert offered() == expected
            return True

        wait_for(holds)

    release("shop/missing:2", ["current", "serves"], 1)
    release(make.IMAGE, ["current serves", "unfinished"], None)
    release("shop/missing:4", ["current", "serves", "unfinished"], 3)
    if build is make.deployment:  # A DaemonSet would stop the Pod that serves.
        release("shop/Invalid:5", ["current failed", "unfinished", "serves", "unfinished"], 3)
        release("shop/missing:6", ["current", "failed", "unfinished", "serves", "unfinished"], 3)


def test_undo_needs_the_right_to_read_the_revision(shop):
    make.create(shop.kube, shop.namespace, make.deployment("vault", replicas=0, env=env(KEY="hidden-1")))
    observed(shop, make.path(shop.namespace, "deployments", "vault"))
    change(shop, "deployments", "vault", 2)
    url = shop.url("deployments.apps", "vault") + "undo/"
    form = form_of(shop.admin.get(url))
    for answer in (shop.ana.get(url), shop.ana.post(url, form)):
        assert answer.status_code == 403 and "“get” on replicasets.apps" in answer.text
        assert "hidden-1" not in answer.text and form["revision"] not in answer.text
    only_that = rule(["get"], "replicasets", "apps", resourceNames=[form["revision"]])
    grant(shop.kube, "dashboard:ana", shop.namespace, only_that)
    assert "rolled back to revision 1" in shop.ana.post(url, form).text
    assert audited(shop, "vault") == [("ana", "undo", "refused"), ("ana", "undo", "done")]


def test_a_log_and_undo_are_cleared_when_only_their_own_right_goes(shop, start_dashboard, open_page):
    kube, namespace = shop.kube, shop.namespace
    make.create(kube, namespace, make.deployment("safe", replicas=0))
    observed(shop, make.path(namespace, "deployments", "safe"))
    change(shop, "deployments", "safe", 2)
    kinds = {"DASHBOARD_KINDS": "pods,deployments.apps", "DASHBOARD_EDITABLE_KINDS": "deployments.apps"}
    site = start_dashboard(
        kube, role="web", env=kinds | timers(RECHECK_SECONDS=(0.2, 0.3), FRESH_SECONDS=0.5)
    )
    (session,) = accounts(site, "cy")
    grant(
        kube,
        "dashboard:cy",
        namespace,
        rule(["get"], "pods", ""),
        rule(["get", "patch"], "deployments", "apps"),
    )
    binding = grant(kube, "dashboard:cy", namespace, LOGS, rule(["get"], "replicasets", "apps"))
    shown = {
        shop.url("pods", "talker") + "logs/": "confidential",
        shop.url("pods", "crasher"): "FATAL giving up",
        shop.url("deployments.apps", "safe") + "undo/": make.IMAGE,
    }
    pages = {}
    for path, secret in shown.items():
        wait_for(lambda path=path: session.get(path).ok)
        page = pages[secret] = open_page(site, path, session=session)
        expect(page.locator("main")).to_contain_text(secret)
        expect(page.locator("#online")).to_be_visible()
    kube.request("DELETE", binding)
    for secret, page in pages.items():
        expect(page.locator("main")).not_to_contain_text(secret)
    expect(pages["FATAL giving up"].locator("#cause-log")).to_contain_text("No log is shown")


def test_a_follower_that_stops_reading_does_not_hold_up_a_stop(shop):
    """It stops the module's dashboard, so it comes last."""
    small_buffer = [(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)]
    with follow(shop, "flood", sockopt=small_buffer) as stalled, follow(shop, "flood") as reading:
        assert "lines" in stalled.receive()
        reading.wait_for_text("GET /")
        assert shop.dashboard.stop() == 0
    assert not re.search("have not finished|Traceback|never retrieved", shop.dashboard.log)

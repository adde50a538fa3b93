"""The chart's pods as processes: two web replicas on PostgreSQL and two controllers, behind Traefik."""

import contextlib
import http.client
import secrets

import psycopg
import pytest
import yaml
from playwright.sync_api import expect

from tests.deploy.helm import NAME, Release
from tests.deploy.node import POD_ADDRESS, Node
from tests.support import CRD, assert_no_traceback, wait_for
from tests.support.dashboard import Session
from tests.support.kube import core_path, greeting_path
from tests.support.pages import detail, go_live, health
from tests.support.servers.traefik import INGRESS_CLASS, Traefik, certificate
from tests.support.timers import timers
from tests.web.editing.pages import control, press

pytestmark = pytest.mark.slow

HOST = "greetings.localhost"  # Chromium takes it for loopback without asking DNS
PREFIX = "/ops/greetings"
IDLE_SECONDS = 8
HEARTBEATS = [{"name": name, "value": value} for name, value in timers(RECHECK_SECONDS=(2, 3)).items()]
CLIENT = "203.0.113.9"
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


class Site:
    def __init__(self, release, node, traefik, database):
        self.release, self.node, self.traefik, self.database = release, node, traefik, database
        self.kube, self.prefix = release.kube, None
        self.host = f"{HOST}:{traefik.port}"
        self.webhook = f"{WEBHOOKS}/{NAME}-writers.{release.namespace}"
        self.tls = certificate(HOST)
        release.create_secret("tls", self.tls, "kubernetes.io/tls")
        release.create_secret("settings", {"url": database, "secret-key": secrets.token_hex(32)})

    def deploy(self, prefix):
        """At the root, loopback is a trusted proxy. Under the prefix it is not."""
        if prefix != self.prefix:
            self.prefix, self.url = prefix, f"https://{self.host}{prefix}"
            self.release.install(
                url=self.url,
                ingress={
                    "enabled": True,
                    "className": INGRESS_CLASS,
                    "host": HOST,
                    "path": prefix or "/",
                    "tls": {"secretName": "tls"},
                },
                trustedProxies=["10.244.0.0/16" if prefix else "127.0.0.1"],
                database={"existingSecret": "settings"},
                secretKey={"existingSecret": "settings"},
                web={"replicas": 2, "extraEnv": HEARTBEATS},
                controller={"replicas": 2},
                networkPolicy={"enabled": True},
                writers={"enabled": True},
            )
            # Before any Greeting is written, so that the API server calls no address but loopback.
            self.kube.patch(
                core_path(self.release.namespace, "services", f"{NAME}-writers"),
                {"spec": {"type": "ExternalName", "externalName": "localhost"}},
            )
            self.kube.wait_served(CRD)
        self.node.sync()
        self.route_to(*self.node.running("web"))
        port = self.node.running("web")[0].ports["writers"]
        self.kube.patch(
            self.webhook, [{"op": "add", "path": "/webhooks/0/clientConfig/service/port", "value": port}]
        )

    def route_to(self, *pods):
        self.node.publish(f"{NAME}-web", pods)
        self.traefik.wait_for_backends([pod.url for pod in pods])

    def get(self, path):
        """Through Traefik. Returns the status and the connection, which stays open."""
        connection = http.client.HTTPConnection(self.host)
        connection.sock = self.traefik.connect(HOST, self.tls["tls.crt"])
        connection.request("GET", path)
        response = connection.getresponse()
        response.read()
        return response.status, connection

    def status(self, path):
        status, connection = self.get(path)
        connection.close()
        return status

    def editor(self):
        """A namespace with the Greeting "a", and the token of someone with the chart's editor role there."""
        namespace = self.kube.create_namespace()
        self.kube.create_greeting(namespace, "a")
        binding = [f"--clusterrole={NAME}-editor", f"--serviceaccount={namespace}:ana"]
        self.kube.kubectl("-n", namespace, "create", "rolebinding", "ana", *binding)
        return namespace, self.kube.service_account(namespace, "ana")


@pytest.fixture(scope="module")
def installed(module_kube, postgres, tmp_path_factory):
    release, folder = Release(module_kube), tmp_path_factory.mktemp("node")
    with (
        contextlib.closing(Node(release, folder)) as node,
        contextlib.closing(Traefik(module_kube, release.namespace, folder, IDLE_SECONDS)) as traefik,
    ):
        yield Site(release, node, traefik, postgres.create_database())


@pytest.fixture
def site(installed, request):
    installed.deploy(getattr(request, "param", ""))
    yield installed
    print(installed.node.logs())


@pytest.fixture
def page(browser):
    # Site.get checks the certificate, which Chromium has no way to be told of.
    with browser.new_context(ignore_https_errors=True) as context:
        yield context.new_page()


def sign_in(page, url, token):
    page.goto(url)
    page.get_by_text("Use a Kubernetes token").click()
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Continue").click()
    page.wait_for_url(url)
    go_live(page)


def save_and_see_ready(site, page, namespace, message):
    press(page, "Save")
    generation = site.kube.wait_ready(namespace, "a", timeout=60)["metadata"]["generation"]
    assert site.kube.config_map(namespace, "a")["data"] == {"message": message}
    expect(page.get_by_text(f"Generation {generation} is published").first).to_be_visible()
    expect(health(page)).to_have_text("Ready")
    assert page.evaluate("window.neverReloaded")


def edit_and_lose_a_replica(site, page):
    namespace, token = site.editor()
    failed = []
    page.on("response", lambda response: response.status >= 400 and failed.append(response.url))
    sign_in(page, site.url + detail(namespace, "a"), token)
    (cookie,) = (cookie for cookie in page.context.cookies() if cookie["name"] == "sessionid")
    assert (cookie["secure"], cookie["path"]) == (True, site.prefix or "/")

    holder, other = site.node.running("web")
    site.route_to(holder)
    page.reload()
    go_live(page)
    site.route_to(holder, other)
    control(page, "spec.message").fill("Through the ingress")
    save_and_see_ready(site, page, namespace, "Through the ingress")
    assert failed == []

    control(page, "spec.message").fill("A draft")
    site.route_to(other)
    with page.expect_websocket(timeout=60_000):
        assert holder.stop() == 0
    expect(page.locator("#online")).to_be_visible()
    expect(control(page, "spec.message")).to_have_value("A draft")
    save_and_see_ready(site, page, namespace, "A draft")


def forwarded_failure(site):
    """Fails to sign in with forwarded headers, past Traefik. Returns the address that it is counted for."""
    headers = {"Host": site.host, "X-Forwarded-For": f"198.51.100.1, {CLIENT}", "X-Forwarded-Proto": "https"}
    csrf = "a" * 32
    with Session(site.node.running("web")[0].url) as session:
        session.post(
            f"{site.prefix}/accounts/login/",
            {"username": "nobody", "password": "wrong", "csrfmiddlewaretoken": csrf},
            csrf=False,
            headers=headers | {"Origin": f"https://{site.host}", "Cookie": f"csrftoken={csrf}"},
        )
    with psycopg.connect(site.database) as database:
        return database.execute("DELETE FROM access_signinattempt RETURNING address").fetchall()


def forwarded_as_plain_http(site):
    headers = {"Host": site.host, "X-Forwarded-Proto": "http"}
    return site.node.running("web")[0].get(f"{site.prefix}/accounts/login/", **headers)


def test_probes_pass_with_a_pod_address_as_host_while_other_paths_refuse_it(site):
    for role, refusal in (("web", 400), ("controller", 404)):
        assert len(site.node.running(role)) == 2
        for pod in site.node.running(role):
            assert "Using context in-cluster" in pod.log
            assert all(pod.passes(f"{probe}Probe") for probe in ("startup", "liveness", "readiness"))
            for path in ("/", "/accounts/login/", "/static/core/app.css"):
                assert pod.get(path, Host=f"{POD_ADDRESS}:8000").status_code == refusal
    assert "set DASHBOARD_URL" in site.node.running("web")[0].log


def test_metrics_are_on_a_port_that_the_ingress_does_not_reach(site):
    for pod in site.node.running("web") + site.node.running("controller"):
        assert "# TYPE" in pod.get("/metrics", "metrics").text
    assert site.status("/accounts/login/") == 200
    assert site.status("/metrics") == 404


def test_forwarded_headers_count_from_a_configured_proxy(site):
    assert forwarded_failure(site) == [(CLIENT,)]
    assert forwarded_as_plain_http(site).headers["Location"] == f"{site.url}/accounts/login/"


def test_a_socket_outlives_the_idle_timeout(site, page):
    namespace, token = site.editor()
    site.kube.wait_ready(namespace, "a")
    sockets, heard = [], []
    page.on("websocket", lambda socket: sockets.append(socket))
    sign_in(page, site.url + detail(namespace, "a"), token)
    sockets[0].on("framereceived", lambda frame: heard.append(frame))

    with contextlib.closing(site.get("/accounts/login/")[1]) as idle:
        assert idle.sock.recv(1) == b"", "Traefik closes a younger connection that is silent"

    site.kube.set_message(namespace, "a", "Still here")
    expect(page.get_by_text("Generation 2 is published").first).to_be_visible()
    assert [socket.is_closed() for socket in sockets] == [False]
    assert any("heartbeat" in frame for frame in heard)


def test_a_report_to_one_replica_names_the_writer_on_the_other(site, page):
    namespace, token = site.editor()
    site.route_to(site.node.running("web")[1])
    sign_in(page, f"{site.url}/changes/?namespace={namespace}", token)
    path, merge = greeting_path(namespace, "a"), "application/merge-patch+json"
    assert site.kube.request("PATCH", path, {"spec": {"message": "Hi"}}, token=token, content_type=merge).ok
    expect(page.locator(".person", has_text=f"system:serviceaccount:{namespace}:ana").first).to_be_visible()
    assert page.evaluate("window.neverReloaded")


def test_a_person_signs_in_edits_and_keeps_a_draft_when_the_replica_stops(site, page):
    edit_and_lose_a_replica(site, page)


@pytest.mark.parametrize("site", [PREFIX], indirect=True)
class TestUnderAPathPrefix:
    def test_forwarded_headers_from_anyone_else_are_ignored(self, site):
        assert forwarded_failure(site) == [("127.0.0.1",)]
        assert forwarded_as_plain_http(site).status_code == 200

    def test_the_upgrade_kept_the_webhooks_certificate_and_token(self, site):
        first, second = (
            yaml.safe_load_all(site.release.helm("get", "manifest", "greetings", f"--revision={number}"))
            for number in (1, site.release.helm("history", "greetings").count("\n") - 1)
        )
        (before,), (after,) = ([d for d in each if d and d["kind"] == "Secret"] for each in (first, second))
        assert before == after

    def test_a_port_forward_works_beside_the_ingress(self, site, page):
        namespace, token = site.editor()
        forwarded = f"http://localhost:{site.node.running('web')[0].ports['http']}"
        sign_in(page, forwarded + PREFIX + detail(namespace, "a"), token)
        page.goto(forwarded)
        go_live(page)
        page.goto(forwarded + PREFIX + detail(namespace, "a"))
        go_live(page)
        control(page, "spec.message").fill("Forwarded")
        save_and_see_ready(site, page, namespace, "Forwarded")

    def test_a_person_signs_in_edits_and_keeps_a_draft_when_the_replica_stops(self, site, page):
        wait_for(lambda: site.status(f"{PREFIX}/accounts/login/") == 200)
        assert site.status("/accounts/login/") == 404
        edit_and_lose_a_replica(site, page)

        accounts = f"system:serviceaccount:{site.release.namespace}:{NAME}"
        for role, written in (("web", {("greetings", "")}), ("controller", {("greetings", "status")})):
            writes = site.kube.writes(user=f"{accounts}-{role}")
            assert [write for write in writes if write["code"] in (403, 422)] == []
            assert {
                (w["resource"], w["subresource"]) for w in writes if w["resource"] == "greetings"
            } == written
        assert_no_traceback(site.node.logs())

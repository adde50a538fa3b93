"""The API server tells the webhook who writes, and a step names that user once the watch shows it."""

import contextlib
import json
import random
import re
import signal
import ssl
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import HTTPSHandler, ProxyHandler, build_opener

import pytest
from django.core.exceptions import ImproperlyConfigured

from dashboard import config
from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.store import Source, Update
from dashboard.history.record import reports
from dashboard.history.record.reports import Report, Reports
from dashboard.resources.objects import Resource
from dashboard.sandbox import writers
from dashboard.sandbox.processes import Port
from dashboard.server.writers import Webhook
from tests.support import assert_no_traceback, wait_for
from tests.support.kube import Kube, Refused, core_path, greeting_path
from tests.support.pages import detail, words
from tests.support.timers import timers
from tests.support.workloads import deployment, service

WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
KINDS = (
    *("greetings.k8s.test.io", "deployments.apps", "services", "configmaps", "pods", "namespaces"),
    *("horizontalpodautoscalers.autoscaling", "roles.rbac.authorization.k8s.io"),
)
ACCOUNT = "system:serviceaccount:ci:deployer"


class Site:
    def __init__(self, kube, dashboard):
        self.kube, self.dashboard = kube, dashboard
        self.folder = Path(dashboard.env["DASHBOARD_WRITERS_DIR"])

    def user(self, name):
        other = Kube(self.kube.plane)
        other.http.headers.update({"Impersonate-User": name, "Impersonate-Group": "system:masters"})
        return other

    def calls(self):
        """How often the API server has called the webhook, by its own count."""
        pattern = r'^apiserver_admission_webhook_request_total{.*name="writers\..*} (\d+)'
        return sum(map(int, re.findall(pattern, self.kube.request("GET", "/metrics").text, re.M)))

    def names(self, raw):
        """Who wrote each stored step of an object, oldest first. A deleter has a minus."""
        rows = self.dashboard.sql(
            "SELECT coalesce('-' || r.deleter, r.writer) FROM history_revision r "
            "JOIN history_subject s ON s.id = r.subject_id WHERE s.uid = ? ORDER BY r.version",
            raw["metadata"]["uid"],
        )
        return [name for (name,) in rows]

    def expect(self, raw, *names):
        def agree():
            assert self.names(raw) == list(names)
            return True

        wait_for(agree, 15)

    def post(self, path, body):
        context = ssl.create_default_context(cafile=self.kube.plane.credentials.ca)
        opener = build_opener(ProxyHandler({}), HTTPSHandler(context=context))
        try:
            with opener.open(
                f"https://{self.dashboard.env['DASHBOARD_WRITERS_BIND']}/{path}", body, 30
            ) as answer:
                return answer.status, json.load(answer)
        except HTTPError as error:
            with error:
                return error.code, None


@pytest.fixture(scope="module")
def site(kube, start_module_dashboard):
    with contextlib.closing(Port()) as port:
        # With every kind there is, only the conditions keep Secrets away.
        env = writers.register(kube.plane, ["*"], port.number)
        try:
            env |= {"DASHBOARD_KINDS": ",".join(KINDS)} | timers(RELOAD_SECONDS=0.2)
            site = Site(kube, start_module_dashboard(role="web", env=env))
            wait_for(lambda: kube.create_namespace() and "reports who writes" in site.dashboard.log)
            yield site
        finally:
            kube.delete(f"{WEBHOOKS}/{writers.NAME}")


def config_map(user, namespace, name="a", **metadata):
    body = {"metadata": {"name": name, **metadata}, "data": {"a": "1", "b": "2"}}
    return user.create(core_path(namespace, "configmaps"), body), core_path(namespace, "configmaps", name)


def review(user, old, new, operation="UPDATE"):
    return {
        "uid": "1",
        "userInfo": {"username": user},
        "operation": operation,
        "oldObject": old,
        "object": new,
    }


def test_each_kind_of_write_names_its_user(site, namespace):
    kim, lee, account = map(site.user, ("kim", "lee", ACCOUNT))
    apps, scalers = (f"/apis/{group}/v1/namespaces/{namespace}" for group in ("apps", "autoscaling"))
    roles = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/roles"
    named, template = {"metadata": {"name": "web"}}, deployment("web", "shop/web:1")
    target = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 3,
    }
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
    greeting = {"apiVersion": "k8s.test.io/v1alpha1", "kind": "Greeting", "spec": {"message": "Hi"}}
    cases = {
        f"{apps}/deployments": (template, {"spec": {"template": {"spec": {"volumes": [{"name": "v"}]}}}}),
        core_path(namespace, "services"): (service("web"), {"spec": {"type": "NodePort"}}),
        core_path(namespace, "configmaps"): (named | {"data": {"a": "1"}}, {"data": None}),
        core_path(namespace, "pods"): (
            named | {"spec": template["spec"]["template"]["spec"]},
            {"metadata": {"labels": {"a": "b"}}},
        ),
        greeting_path(namespace): (named | greeting, {"spec": {"message": "欢迎 \x00"}}),
        roles: (named | {"rules": [rule]}, {"rules": []}),
        # The watch reads version 2.
        f"{scalers}/horizontalpodautoscalers": (named | {"spec": target}, {"spec": {"maxReplicas": 4}}),
    }
    made = {}
    for path, (body, patch) in cases.items():
        made[path] = kim.create(path, body)
        account.patch(f"{path}/web", patch)
        lee.delete(f"{path}/web")
    for path, raw in made.items():
        # A Pod is marked first, and then removed.
        site.expect(raw, "kim", ACCOUNT, "-lee", *[None] * path.endswith("pods"))

    def people(query):
        found = site.dashboard.session().get(f"/api/v1/changes/?namespace={namespace}&{query}").json()
        return {person for change in found["items"] for person in change["people"]}

    assert people("") == {"admin", "kim", "lee", ACCOUNT}, "the first made the namespace"
    assert all(name in people(f"writer={name}") for name in ("kim", "lee", ACCOUNT))
    assert people("writer=nobody") == set()
    assert "Deleted by lee" in words(site.dashboard.session().get(detail(namespace, "web")).text)


def test_scaling_and_a_deletion_of_many_are_named(site, namespace):
    path = f"/apis/apps/v1/namespaces/{namespace}/deployments"
    raw = site.user("kim").create(path, deployment("web", "shop/web:1"))
    for name, replicas in (("lee", 5), ("max", 5), ("ana", 0)):
        site.user(name).patch(f"{path}/web/scale", {"spec": {"replicas": replicas}})
    site.user("kim").delete(path)
    site.expect(raw, "kim", "lee", "ana", "-kim")


def test_a_deletion_belongs_to_whoever_began_it_also_while_it_waits(site, namespace):
    raw, path = config_map(site.user("kim"), namespace, finalizers=["a.test/x"])
    site.user("lee").delete(path)
    site.user("max").delete(path)

    def deleters():
        found = site.dashboard.session().get(f"/api/v1/changes/?namespace={namespace}&writer=lee").json()
        return [change["people"] for change in found["items"]]

    wait_for(lambda: deleters() == [["lee"]])
    site.user("ana").patch(path, {"metadata": {"finalizers": None}})
    site.expect(raw, "kim", "-lee", None)
    assert deleters() == [["lee"]]


def test_the_person_of_a_write_through_the_dashboard_comes_before_its_account(site, namespace):
    site.user("kim").create_greeting(namespace, "a")
    edited = site.kube.set_message(namespace, "a", "Hi")
    site.expect(edited, "kim", "admin")
    site.dashboard.sql(
        "INSERT INTO history_auditentry (time, person, method, address, action, kind, namespace, name, uid, "
        "version, diff, result, detail) "
        "VALUES (datetime(), 'ana', '', '', 'patch', '', '', '', ?, ?, '[]', 'done', '')",
        *(edited["metadata"][field] for field in ("uid", "resourceVersion")),
    )
    session = site.dashboard.session()
    assert "Spec changed by ana" in words(session.get(detail(namespace, "a")).text)
    assert session.get(f"/api/v1/changes/?namespace={namespace}&writer=admin").json()["items"] == []


def test_secrets_dry_runs_and_controllers_steps_are_never_sent(site, namespace):
    kim, account = site.user("kim"), site.user(ACCOUNT)
    raw, path = config_map(kim, namespace)
    greeting = kim.create_greeting(namespace, "a")
    owner = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "name": "a",
        "uid": raw["metadata"]["uid"],
        "controller": True,
    }
    before = site.calls()

    kim.create(core_path(namespace, "secrets"), {"metadata": {"name": "a"}, "stringData": {"a": "b"}})
    kim.patch(core_path(namespace, "secrets", "a"), {"stringData": {"a": "c"}})
    kim.delete(core_path(namespace, "secrets", "a"))
    kim.create("/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": "a"}})
    kim.patch(path, {"data": {"a": "dry"}}, dryRun="All")
    kim.delete(path, dryRun="All")
    kim.patch_status(namespace, "a", {"ready": True})
    for name in ("node:a", "kube-controller-manager", "serviceaccount:kube-system:generic-garbage-collector"):
        site.user(f"system:{name}").patch(path, {"data": {"a": name}})
    account.patch(path, {"metadata": {"finalizers": ["a.test/x"]}})
    account.patch(path, {"metadata": {"finalizers": None}})
    account.delete(config_map(account, namespace, "owned", ownerReferences=[owner])[1])
    assert site.calls() == before

    site.user("system:serviceaccount:kube-system:flux").patch(path, {"data": {"a": "2"}})
    account.patch(path, {"metadata": {"labels": {"a": "b"}}})
    assert site.calls() == before + 2
    site.expect(raw, "kim", *[None] * 5, "system:serviceaccount:kube-system:flux", ACCOUNT)
    site.expect(greeting, "kim", None)


def test_a_write_that_another_webhook_refuses_names_nobody(site, namespace):
    refused, unheard = site.user("max"), site.user("system:kube-controller-manager")
    raw, path = config_map(site.user("kim"), namespace)
    with contextlib.closing(Port()) as closed:
        webhook = {
            "name": "refuses.example.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{closed.number}/"},
            "rules": writers.rules(["configmaps"]),
            "matchConditions": [{"name": "max", "expression": "request.userInfo.username == 'max'"}],
        }
        site.kube.create(WEBHOOKS, {"metadata": {"name": namespace}, "webhooks": [webhook]})
        try:
            wait_for(lambda: not refused.request("DELETE", path, dryRun="All").ok)
            for other, value in ((unheard, "2"), (site.user("lee"), "3")):
                with pytest.raises(Refused):
                    refused.patch(path, {"data": {"a": "refused"}})
                with pytest.raises(Refused):
                    refused.delete(path)
                other.patch(path, {"data": {"a": value}})
            with pytest.raises(Refused):
                refused.delete(path)
            site.user("lee").delete(path)
        finally:
            site.kube.delete(f"{WEBHOOKS}/{namespace}")
    site.expect(raw, "kim", None, "lee", "-")


def test_a_report_needs_the_token_and_a_new_token_is_taken_up(site, namespace):
    raw, path = config_map(site.user("kim"), namespace)
    token, body = (
        (site.folder / "token").read_text(),
        json.dumps({"request": review("max", raw, None, "DELETE")}),
    )
    for wrong in ("", "a" * 64, token[:-1], f"{token}/a", "%ff"):
        assert site.post(wrong, body.encode())[0] == 404
    for bad in (b"", b"[]", b'{"request": 1}', b"[" * 100_000):
        assert site.post(token, bad)[0] == 400
    assert site.post(token, b" " * 9_000_000)[0] == 413
    site.user("system:kube-controller-manager").delete(path)
    site.expect(raw, "kim", None)

    try:
        (site.folder / "token").write_text("b" * 32 + "\n")
        wait_for(lambda: site.post(token, body.encode())[0] == 404)
        assert site.post("b" * 32, body.encode())[1]["response"] == {"uid": "1", "allowed": True}
    finally:
        (site.folder / "token").write_text(token)
        wait_for(lambda: site.post(token, body.encode())[0] == 200)
    assert token not in site.dashboard.log
    assert_no_traceback(site.dashboard.log)


def test_writes_go_on_while_the_dashboard_hangs_or_is_down(site, namespace):
    (webhook,) = site.kube.get(f"{WEBHOOKS}/{writers.NAME}")["webhooks"]
    assert webhook["timeoutSeconds"] == 1
    site.dashboard.process.send_signal(signal.SIGSTOP)
    try:
        _, path = config_map(site.user("kim"), namespace)
    finally:
        site.dashboard.process.send_signal(signal.SIGCONT)
    assert site.dashboard.stop() == 0
    assert site.user("kim").patch(path, {"data": {"a": "2"}})["data"]["a"] == "2"


def state(version, value):
    return {
        "apiVersion": "v1",
        "metadata": {"uid": "u", "resourceVersion": str(version)},
        "data": {"a": value},
    }


def step(old, new, source=Source.WATCH):
    old, new = (each and Entry.of(Resource(each)) for each in (old, new))
    return Update(old, new, source, new or old)


@pytest.mark.parametrize("seed", range(8))
def test_of_many_reports_only_those_of_the_write_count(seed):
    chance, waiting = random.Random(seed), Reports()
    tries = [(f"user-{n}", chance.choice([1, 2]), chance.choice(["old", "x", "y", None])) for n in range(8)]
    for user, base, value in tries:
        asked = review(
            user, state(base, "old"), value and state(base, value), "UPDATE" if value else "DELETE"
        )
        if report := Report.parse(asked):
            waiting.add(report)
    for value in ("old", "x", None):
        old, new = state(2, "old"), value and state(3, value)
        right = {user for user, *write in tries if write == [2, value] and value != "old"}
        assert {each.user for each in waiting.confirmed_by("things", step(old, new))} == right
        assert waiting.confirmed_by("things", step(old, new, Source.LIST)) == []


@pytest.mark.parametrize(("limit", "value"), [("WAIT_SECONDS", 0), ("MAX_WAITING", 0)])
def test_a_report_does_not_wait_for_ever(monkeypatch, limit, value):
    monkeypatch.setattr(reports, limit, value)
    waiting = Reports()
    waiting.add(Report.parse(review("kim", state(1, "a"), None, "DELETE")))
    assert waiting.confirmed_by("things", step(state(1, "a"), None)) == []


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({}, "cannot read .*token"),
        ({"token": "short", "tls.crt": "", "tls.key": ""}, "openssl rand"),
        ({"token": "a" * 32, "tls.crt": "x", "tls.key": "y"}, "must be a PEM certificate"),
    ],
)
def test_files_that_cannot_work_stop_the_start(tmp_path, files, advice):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    with pytest.raises(ImproperlyConfigured, match=f"DASHBOARD_WRITERS_DIR: .*{advice}"):
        Webhook("127.0.0.1", 0, tmp_path)


def test_it_is_off_by_default():
    assert config.load({}).writers_bind is None

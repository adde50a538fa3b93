"""Secrets have pages and changes, and none of their values leaves the API server. Policies are optional."""

import base64
import json
from datetime import UTC, datetime

from dashboard.cluster.kind_patterns import WORKLOADS
from dashboard.history.storage import unpack
from dashboard.resources.editable import LAST_APPLIED
from dashboard.resources.objects import format_time
from tests.support import wait_for
from tests.support.kube import core_path
from tests.support.pages import words
from tests.support.people import VIEW, accounts, grant, rule

VALUES = ("correct-horse-battery", "staple-of-the-month")
FORMS = [*VALUES, *(base64.b64encode(each.encode()).decode() for each in VALUES)]


def feed(session, namespace):
    return words(session.get(f"/changes/?namespace={namespace}").text)


def without_last_applied(value):
    return {key: item for key, item in value.items() if key != LAST_APPLIED}


def test_a_secret_is_shown_and_followed_without_its_values(kube, namespace, proxy, start_dashboard):
    def apply(**data):
        """managedFields tell writes apart by the second."""
        now = format_time(datetime.now(UTC))
        wait_for(lambda: format_time(datetime.now(UTC)) > now)
        encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": encoded}
        kube.kubectl("apply", "-n", namespace, "-f", "-", input=json.dumps(secret))

    apply(password=VALUES[0])
    env = {"DASHBOARD_SECRETS": "metadata", "DASHBOARD_NAMESPACES": namespace}
    served = start_dashboard(proxy, role="web", env=env)
    session, page = served.session(), f"/resources/secrets/{namespace}/db/"
    record = {"metadata": {"name": "sh.helm.release.v1.shop.v1"}, "type": "helm.sh/release.v1"}
    kube.create(core_path(namespace, "secrets"), record)
    kube.service_account(namespace, "robot")
    token = {"name": "robot", "annotations": {"kubernetes.io/service-account.name": "robot"}}
    kube.create(
        core_path(namespace, "secrets"), {"metadata": token, "type": "kubernetes.io/service-account-token"}
    )
    apply(password=VALUES[1])
    wait_for(lambda: "key password written" in feed(session, namespace))
    apply(user=VALUES[0])
    wait_for(lambda: "key password removed, key user added" in feed(session, namespace))

    listed = f"/resources/secrets/?namespace={namespace}"
    api = f"/api/v1/resources/secrets/{namespace}/db/"
    shown = [session.get(each) for each in (page, listed, api, "/activity/", "/changes/", "/api/v1/changes/")]
    assert [each.status_code for each in shown] == [200] * 6
    assert "user written 2" in words(shown[0].text)
    assert not [word for each in shown[:2] for word in ("Export", "[redacted") if word in each.text]
    assert not [each.url for each in shown[3:] if "sh.helm" in each.text]

    assert served.sql("SELECT name FROM history_subject WHERE kind = 'secrets'") == [("db",)]

    uid = kube.get(core_path(namespace, "secrets", "db"))["metadata"]["uid"]
    refused = [session.get(f"{page}{each}/?uid={uid}") for each in ("export", "revision", "restore")]
    refused += session.get("/resources/secrets/export/"), session.post(f"{page}delete/", {"uid": uid})
    refused += [session.get(f"/compare/?kind=secrets&namespace={namespace}&right_namespace={namespace}")]
    assert [each.status_code for each in refused] == [403] * 5 + [400]

    grant(kube, "dashboard:reader", namespace, rule(VIEW, "secrets", ""))
    reader, stranger = accounts(served, "reader", "stranger")
    assert (reader.get(page).status_code, stranger.get(page).status_code) == (200, 403)
    assert "password" in feed(reader, namespace)
    assert "password" not in feed(stranger, namespace)

    answers = [answer for request in proxy.seen(path="secrets") for answer in request.answers]
    assert any(FORMS[3].encode() in answer for answer in answers)  # in the annotation
    bodies = served.sql("SELECT body FROM history_revision WHERE body IS NOT NULL")
    texts = [
        *(json.dumps(json.loads(answer, object_hook=without_last_applied)) for answer in answers),
        *(each.text for each in shown + refused + [session.get(f"{page}edit/")]),
        *(json.dumps(unpack(body).raw) for (body,) in bodies),
        *(file.read_bytes().decode("latin-1") for file in served.data_dir.glob("db.sqlite3*")),
        served.log,
    ]
    assert not [form for form in FORMS for text in texts if form in text]


def test_policies_are_in_the_feed_where_the_account_may_list_them(kube, namespace, proxy, start_dashboard):
    token, account = kube.service_account(namespace, "web"), f"system:serviceaccount:{namespace}:web"
    names = (*WORKLOADS, "events", "networkpolicies.networking.k8s.io")
    grant(kube, account, None, *(rule(VIEW, *name.partition(".")[::2]) for name in names))
    kubeconfig = kube.kubeconfig_for(token, proxy.url, namespace)
    env = {"DASHBOARD_KINDS": "@workloads", "DASHBOARD_NAMESPACES": namespace, "KUBECONFIG": kubeconfig}
    served = start_dashboard(proxy, role="web", env=env)
    session = served.session()
    policy = {"metadata": {"name": "deny"}, "spec": {"podSelector": {"matchLabels": {"app": "web"}}}}
    kube.create(
        f"/apis/networking.k8s.io/v1/namespaces/{namespace}/networkpolicies", policy, fieldManager="kim"
    )
    service = {"metadata": {"name": "web"}, "spec": {"type": "ExternalName", "externalName": "example.com"}}
    kube.create(core_path(namespace, "services"), service)
    kube.kubectl("annotate", "-n", namespace, "service/web", "mode=internal")
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    ingresses = f"/apis/networking.k8s.io/v1/namespaces/{namespace}/ingresses"
    kube.create(ingresses, {"metadata": {"name": "door"}, "spec": {"defaultBackend": backend}})
    kube.kubectl("annotate", "-n", namespace, "ingress/door", "limit=8m", "--field-manager=lee")
    wait_for(lambda: "annotation limit 8m" in feed(session, namespace))
    assert "annotation mode internal" in feed(session, namespace)
    assert "created (selects Pods with app=web)" in feed(session, namespace)
    wait_for(lambda: 'data-verdict="waiting"' not in session.get(f"/changes/?namespace={namespace}").text)

    assert "may not list" not in session.get("/").text
    assert "may not list Roles" in session.get("/resources/roles.rbac.authorization.k8s.io/").text
    assert not [line for line in served.log.splitlines() if "WARNING" in line and "roles" in line]
    assert not proxy.seen(path="secrets")

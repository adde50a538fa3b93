"""What `helm template` makes of values, without a cluster, as Argo CD runs it."""

import re
from ipaddress import ip_network

import pytest
import yaml

from dashboard import __version__, config
from dashboard.cluster.kind_patterns import POLICIES, WORKLOADS
from dashboard.sandbox import writers
from tests.deploy.helm import CHART, IMAGE, NAME, HelmFailed, Release, helm, render
from tests.support import CRD, ROOT
from tests.support.kube import core_path

SECRET = {"existingSecret": "settings"}
PEERS = [{"ipBlock": {"cidr": "192.0.2.0/24"}}]
DIGEST = "sha256:" + "0" * 64
SCHEDULING = {
    "nodeSelector": {"pool": "tools"},
    "tolerations": [{"key": "tools", "operator": "Exists"}],
    "affinity": {"podAntiAffinity": {}},
    "topologySpreadConstraints": [
        {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    ],
    "priorityClassName": "system-cluster-critical",
}
EVERYTHING = {
    "image": IMAGE | {"digest": DIGEST, "pullSecrets": ["pull"]},
    "cluster": "prod: eu",
    "clusters": {"existingSecret": "others", "contexts": ["staging", "arn:aws:eks:eu/dev"]},
    "kinds": ["pods", "*.example.com"],
    "editableKinds": ["widgets.example.com"],
    "health": {"widgets.example.com": {"path": "status.phase", "Ready": ["Up"]}},
    "healthRules": [{"apiVersion": "example.com/v1", "kind": "Gadget", "current": "status.up == 'a: b'"}],
    "history": {"days": 7, "revisions": 9, "auditDays": 11, "skipKinds": ["pods"], "redact": []},
    "trustedProxies": ["10.244.0.0/16", "fd00::/8"],
    "ingress": {"enabled": True, "host": "ops.example.com", "path": "/greetings/"},
    "signin": {
        "tokens": False,
        "staffGroups": ["oidc:auditors"],
        "proxy": {"addresses": ["10.244.1.0/28"], "userHeader": "X-Forwarded-Email", "groupsHeader": "-"},
        "oidc": {
            "issuer": "https://id.example.com",
            "clientId": "12",
            "authParams": {"access_type": "offline", "prompt": "consent"},
            "clientSecret": SECRET,
        },
    },
    "privateCA": {"configMap": "trust", "key": "bundle.pem", "database": True},
    "database": SECRET,
    "secretKey": SECRET,
    "notifications": SECRET,
    "writers": {"enabled": True},
    "web": SCHEDULING | {"replicas": 3, "extraEnv": [{"name": "DASHBOARD_LAG_SECONDS", "value": "5"}]},
    "extraEnv": [{"name": "DASHBOARD_LOG_FORMAT", "value": "json"}],
    "networkPolicy": {"enabled": True, "ingress": {"from": PEERS}, "database": {"to": PEERS}},
}


@pytest.fixture(scope="module")
def everything():
    monitoring = {"enabled": True, "labels": {"release": "prometheus"}}
    return render(**EVERYTHING, metrics={"serviceMonitor": monitoring, "prometheusRule": monitoring})


def pod(objects, role="web"):
    return objects["Deployment", role]["spec"]["template"]["spec"]


def environment(objects, role="web"):
    variables = pod(objects, role)["containers"][0]["env"]
    assert len({variable["name"] for variable in variables}) == len(variables)
    return {variable["name"]: variable.get("value", variable.get("valueFrom")) for variable in variables}


def test_the_chart_lints_and_carries_this_version_and_this_crd():
    helm("lint", "--strict", CHART, values={})
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == __version__
    assert (CHART / "files" / "crd.yaml").read_text() == CRD.read_text(), "copy greetings/crd.yaml there"


def test_history_is_limited_by_the_volume_where_its_size_is_known():
    for values, megabytes in (
        ({}, "4096"),
        ({"persistence": {"size": "1.5G"}}, "1144"),
        ({"persistence": {"size": "100Mi"}}, "68"),
        ({"persistence": {"size": "2Ti"}}, "1677721"),
        ({"persistence": {"existingClaim": "mine"}}, None),
        ({"database": SECRET, "secretKey": SECRET}, None),
        ({"database": SECRET, "secretKey": SECRET, "history": {"maxMB": 2_000_000}}, "2000000"),
        ({"history": {"maxMB": 0}}, None),
    ):
        assert environment(render(**values)).get("DASHBOARD_HISTORY_MB") == megabytes, values


def test_every_rendering_is_the_same_and_holds_no_secret():
    first = render()
    assert first == render()
    assert not {"Secret", "ValidatingWebhookConfiguration"} & {kind for kind, _ in first}
    assert "DASHBOARD_SECRET_KEY" not in environment(first)
    assert {"name": "data", "persistentVolumeClaim": {"claimName": f"{NAME}-data"}} in pod(first)["volumes"]


def test_ingress_nginx_takes_bodies_as_large_as_the_dashboard_does(everything, settings):
    def annotations(objects):
        return next(each for (kind, _), each in objects.items() if kind == "Ingress")["metadata"][
            "annotations"
        ]

    limit = "nginx.ingress.kubernetes.io/proxy-body-size"
    assert annotations(everything) == {limit: f"{settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 2**20}m"}
    own = {limit: "2m", "other": "kept"}
    assert annotations(render(ingress=EVERYTHING["ingress"] | {"annotations": own})) == own


def test_a_proxys_groups_count_only_if_their_header_is_named():
    for named, header in (({}, ""), ({"groupsHeader": "X-Groups"}, "x-groups")):
        env = environment(render(signin={"proxy": {"addresses": ["10.244.1.0/28"], **named}}))
        settings = config.load({name: value for name, value in env.items() if "AUTH_PROX" in name})
        assert settings.auth_proxy.groups_header == header


def test_values_become_settings_that_the_dashboard_accepts(everything, tmp_path):
    env = environment(everything)
    mounted = env["DASHBOARD_OIDC_CA_FILE"]
    plain = {name: value for name, value in env.items() if isinstance(value, str)}
    (volume,) = (each for each in pod(everything)["volumes"] if "downwardAPI" in each)
    (item,) = volume["downwardAPI"]["items"]
    mounts = {each["name"]: each["mountPath"] for each in pod(everything)["containers"][0]["volumeMounts"]}
    assert env["DASHBOARD_HEALTH_RULES"] == f"{mounts[volume['name']]}/{item['path']}"
    annotations = everything["Deployment", "web"]["spec"]["template"]["metadata"]["annotations"]
    (rules := tmp_path / "rules").write_text(annotations[item["fieldRef"]["fieldPath"].split("'")[1]])
    settings = config.load(plain | {"DASHBOARD_OIDC_CA_FILE": __file__, "DASHBOARD_HEALTH_RULES": str(rules)})
    assert list(settings.judging.rules) == [("example.com", "widgets"), ("example.com", "Gadget")]
    assert (settings.url.origin, settings.prefix) == ("https://ops.example.com", "/greetings")
    assert (settings.cluster, settings.judging.lag.seconds) == ("prod: eu", 5)
    assert (settings.kinds, settings.editable_kinds) == (("pods", "*.example.com"), ("widgets.example.com",))
    assert settings.judging.rules.find("example.com", "Widget")
    assert (settings.history_days, settings.history_revisions, settings.audit_days) == (7, 9, 11)
    assert (settings.history_off, settings.history_redact) == (("pods",), ())
    assert list(map(str, settings.trusted_proxies)) == EVERYTHING["trustedProxies"]
    assert (settings.token_signin, settings.staff_groups) == (False, ("oidc:auditors",))
    assert settings.auth_proxy == config.AuthProxy(
        (ip_network("10.244.1.0/28"),), "x-forwarded-email", "", "proxy:"
    )
    assert (settings.oidc.client_id, settings.oidc.prefix) == ("12", "oidc:")
    assert dict(settings.oidc.auth_params) == {"access_type": "offline", "prompt": "consent"}
    assert {name: value["secretKeyRef"]["key"] for name, value in env.items() if name not in plain} == {
        "DATABASE_URL": "url",
        "DASHBOARD_NOTIFY": "urls",
        "DASHBOARD_SECRET_KEY": "secret-key",
        "DASHBOARD_OIDC_CLIENT_SECRET": "client-secret",
    }
    assert env["PGSSLROOTCERT"] == mounted == "/etc/private-ca/ca.crt"
    assert pod(everything)["volumes"][-1]["configMap"]["items"] == [{"key": "bundle.pem", "path": "ca.crt"}]

    assert settings.contexts == ("staging", "arn:aws:eks:eu/dev") and "KUBECONFIG" not in env
    home = re.search(r"HOME=(\S+)", (ROOT / "Dockerfile").read_text())[1]
    mount = {"name": "kubeconfig", "mountPath": f"{home}/.kube", "readOnly": True}
    assert mount in pod(everything)["containers"][0]["volumeMounts"]
    assert {"name": "kubeconfig", "secret": {"secretName": "others"}} in pod(everything)["volumes"]
    assert "kubeconfig" not in str(pod(everything, "controller"))

    controller = environment(everything, "controller")
    assert controller["DASHBOARD_LOG_FORMAT"] == "json"
    assert all(isinstance(value, str) for value in controller.values()), "it gets no Secret"


def test_the_webhook_is_the_demos_and_hears_only_the_kinds_and_namespaces_that_are_watched(everything):
    name = "ValidatingWebhookConfiguration", "writers.default"
    (webhook,) = everything[name]["webhooks"]
    assert (CHART / "files" / "writers.yaml").read_text() == writers.WEBHOOK.read_text()
    assert yaml.safe_load(writers.WEBHOOK.read_text()).items() <= webhook.items()
    assert webhook["rules"] == writers.rules(EVERYTHING["kinds"])
    assert "writers" not in str(pod(everything, "controller"))

    (confined,) = render(writers={"enabled": True}, namespaces=["team-a"])[name]["webhooks"]
    assert confined["namespaceSelector"]["matchExpressions"][0]["values"] == ["team-a"]
    assert {rule["scope"] for rule in confined["rules"]} == {"Namespaced"}
    assert confined["clientConfig"]["service"]["path"] != webhook["clientConfig"]["service"]["path"]


def test_no_editable_kinds_means_no_writes_in_settings_or_in_rbac():
    objects = render(editableKinds=[])
    assert config.load(environment(objects)).editable_kinds == ()
    rules = objects["ClusterRole", "web"]["rules"]
    written = [rule["resources"] for rule in rules if set(rule["verbs"]) - {"get", "list", "watch"}]
    assert written == [["subjectaccessreviews"], ["tokenreviews"]]


def readable(role, verb="get"):
    rules = [rule for rule in role["rules"] if verb in rule["verbs"]]
    return {f"{rule['resources'][0]}.{rule['apiGroups'][0]}".rstrip(".") for rule in rules}


def test_workloads_are_the_dashboards_own_list_less_what_a_role_cannot_grant():
    values = {"kinds": ["@workloads", "pods"], "editableKinds": ["deployments.apps"]}
    objects = render(**values)
    assert config.load(environment(objects)).kinds == WORKLOADS + POLICIES
    assert readable(objects["ClusterRole", "web"], "watch") == {*WORKLOADS, *POLICIES, "events"}
    without_rbac = {name for name in POLICIES if "rbac" not in name}
    assert readable(objects["ClusterRole", "viewer"]) == {*WORKLOADS, *without_rbac, "events"}

    objects = render(**values, namespaces=["shop"])
    namespaced = {
        name for name in WORKLOADS + POLICIES if not name.startswith(("storage", "cluster", "namespaces"))
    }
    assert set(config.load(environment(objects)).kinds) == namespaced
    assert readable(objects["Role", "web"], "watch") == {*namespaced, "events"}


@pytest.mark.parametrize("value", ["metadata", "off", False])
def test_only_web_may_read_secrets_and_only_when_asked_for(value):
    objects = render(secrets=value)
    assert config.load(environment(objects)).secrets == (value or "off")
    roles = ("web", "controller", "viewer", "editor")
    readers = [name for name in roles if "secrets" in readable(objects["ClusterRole", name])]
    assert readers == (["web"] if value == "metadata" else [])


def test_logs_are_granted_when_asked_for_and_revisions_with_their_editable_kinds(everything):
    kinds = ["deployments.apps", "daemonsets.apps"]
    objects = render(kinds=["pods", *kinds], editableKinds=kinds, logs={"enabled": True})
    rollouts = {"replicasets.apps", "controllerrevisions.apps", "horizontalpodautoscalers.autoscaling"}
    more = {"pods/log", *rollouts}
    for role, granted in {"web": more, "editor": more, "viewer": {"pods/log"}, "controller": set()}.items():
        assert readable(objects["ClusterRole", role]) & more == granted
        assert not readable(everything["ClusterRole", role]) & more


def test_pods_share_an_image_have_a_read_only_root_and_never_block_a_drain(everything):
    assert SCHEDULING.items() <= pod(everything).items()
    for role in ("web", "controller"):
        (container,) = pod(everything, role)["containers"]
        assert container["image"] == f"{IMAGE['repository']}@{DIGEST}"
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert pod(everything, role)["imagePullSecrets"] == [{"name": "pull"}]
        budget = everything["PodDisruptionBudget", role]["spec"]
        assert (budget["maxUnavailable"], budget["unhealthyPodEvictionPolicy"]) == (1, "AlwaysAllow")


def test_the_api_server_accepts_every_option_at_the_restricted_level(kube):
    release = Release(kube)
    objects = render(**EVERYTHING, crd={"install": False})
    kube.kubectl("apply", "--dry-run=server", "-f", "-", input=yaml.safe_dump_all(objects.values()))
    for role in ("web", "controller"):
        body = {"metadata": {"name": role}, "spec": pod(objects, role)}
        kube.create(core_path(release.namespace, "pods"), body, dryRun="All")
    body["spec"]["securityContext"] = {}
    refusal = kube.request("POST", core_path(release.namespace, "pods"), body, dryRun="All")
    assert "violates PodSecurity" in refusal.text


def test_network_policies_open_only_what_each_role_uses(everything):
    def opened(role, direction):
        rules = everything["NetworkPolicy", role]["spec"][direction]
        return [
            ({port["port"] for port in rule["ports"]}, rule.get("from", rule.get("to"))) for rule in rules
        ]

    cluster = [({53}, None), ({443, 6443}, None)]
    assert opened("web", "ingress") == [({"http"}, PEERS), ({"metrics"}, None), ({"writers"}, None)]
    services = [({5432}, PEERS), ({443, 6443}, None), ({443}, None), ({443, 465, 587}, None)]
    assert opened("web", "egress") == [*cluster, *services]
    assert opened("controller", "ingress") == [({"metrics"}, None)]
    assert opened("controller", "egress") == cluster


def test_prometheus_finds_both_roles_and_gets_the_alerts(everything):
    monitor, service = everything["ServiceMonitor", "metrics"], everything["Service", "metrics"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    for role in ("web", "controller"):
        labels = everything["Deployment", role]["spec"]["template"]["metadata"]["labels"]
        assert service["spec"]["selector"].items() <= labels.items()
    alerts = yaml.safe_load((CHART / "files" / "alerts.yaml").read_text())
    assert everything["PrometheusRule", "alerts"]["spec"] == alerts


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({"image": {}}, "image.repository is required"),
        ({"web": {"replicas": 2}}, "several replicas need PostgreSQL"),
        ({"web": {"replicas": 2}, "database": SECRET}, "secretKey.existingSecret is required"),
        ({"kinds": ["*"]}, "List the API groups"),
        ({"kinds": ["secrets"], "editableKinds": []}, "no kind to choose"),
        ({"kinds": ["*."]}, "kinds"),
        ({"kinds": ["pods/exec"]}, "kinds"),
        ({"kinds": ["pods"]}, "is not among kinds"),
        ({"editableKinds": ["*.k8s.test.io"]}, "editableKinds"),
        ({"editableKinds": ["roles.rbac.authorization.k8s.io"]}, "never editable"),
        ({"editableKinds": ["mutatingwebhookconfigurations.admissionregistration.k8s.io"]}, "never editable"),
        ({"editableKinds": ["customresourcedefinitions.apiextensions.k8s.io"]}, "never editable"),
        ({"ingress": {"enabled": True}}, "ingress.host is required"),
        ({"signin": {"oidc": {"issuer": "https://id.example.com"}}}, "both issuer and clientId"),
        ({"metrics": {"enabled": False, "serviceMonitor": {"enabled": True}}}, "would find nothing"),
        ({"logs": {"enabled": True}}, "Add pods or @workloads"),
        ({"replicaCount": 2}, "replicaCount"),
    ],
)
def test_values_that_cannot_work_are_refused_with_advice(values, advice):
    with pytest.raises(HelmFailed, match=advice):
        render(**values)


def test_the_examples_in_the_manual_render():
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/operate/deployment.md").read_text(), re.S)
    assert examples
    for example in examples:
        assert ("Deployment", "web") in render(**yaml.safe_load(example))

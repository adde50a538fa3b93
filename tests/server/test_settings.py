"""A bad setting stops the start with its name and the fix, and the manual lists every setting."""

import re

import pytest
from django.core.exceptions import ImproperlyConfigured

from dashboard import config, extensions
from dashboard.cluster.credentials import Target
from dashboard.runtime.cluster import Role, RunningCluster
from docs.examples.passwords import PasswordController
from tests.support import ROOT
from tests.support.dashboard import environment, manage

SETTINGS = set(
    re.findall(r'"(DASHBOARD_[A-Z_]+|DATABASE_URL)"', (ROOT / "dashboard/config/environment.py").read_text())
)
ANY_TEXT_WILL_DO = {
    "DASHBOARD_CLUSTER",
    "DASHBOARD_CORPUS",
    "DASHBOARD_OIDC_CLIENT_SECRET",
    "DASHBOARD_OIDC_GROUPS_CLAIM",
    "DASHBOARD_OIDC_SCOPES",
    "DASHBOARD_OIDC_USERNAME_CLAIM",
    "DASHBOARD_SERVICE_ACCOUNT_DIR",
    "DASHBOARD_STAFF_GROUPS",
    "DASHBOARD_WRITERS_DIR",
}
CHECKED_ELSEWHERE = {"DASHBOARD_CONTEXTS", "DASHBOARD_KUBERNETES_VERSION", "DASHBOARD_OIDC_CLIENT_ID"}
MISTAKES = [
    ("DASHBOARD_WRITERS_BIND", "10250", "127.0.0.1:9090"),
    ("DASHBOARD_GRACE_SECONDS", "soon", "number"),
    ("DASHBOARD_APPS", "my shop", "is not a Python module's name"),
    ("DASHBOARD_AUDIT_DAYS", "0", "from 1 to 30000"),
    ("DASHBOARD_AUTH_PROXIES", "0.0.0.0/0", "Name only"),
    ("DASHBOARD_AUTH_PROXY_GROUPS_HEADER", "HTTP_X_GROUPS", "Write it like"),
    ("DASHBOARD_AUTH_PROXY_PREFIX", "dashboard:", "Choose another"),
    ("DASHBOARD_AUTH_PROXY_USER_HEADER", "-", "Write it like"),
    ("DASHBOARD_DATA_DIR", "~no-such-user/data", "Write the whole path"),
    ("DASHBOARD_DEBUG", "maybe", "true nor false"),
    ("DASHBOARD_EDITABLE_KINDS", "*", "Name each kind"),
    ("DASHBOARD_EDITABLE_KINDS", "roles.rbac.authorization.k8s.io", "Take it out"),
    ("DASHBOARD_HEALTH", "{", "Write it like"),
    ("DASHBOARD_HEALTH_RULES", "/no/such.yaml", "Name a YAML file"),
    ("DASHBOARD_HISTORY_BUFFER_MB", "64Mi", "whole number"),
    ("DASHBOARD_HISTORY_DAYS", "-1", "whole number"),
    ("DASHBOARD_HISTORY_MB", "4Gi", "whole number"),
    ("DASHBOARD_HISTORY_OFF", "apps/v1", "plural.group"),
    ("DASHBOARD_HISTORY_REDACT", "spec.users[0]", "spec.users.*.password"),
    ("DASHBOARD_HISTORY_REVISIONS", "1e3", "whole number"),
    ("DASHBOARD_KINDS", "pods services", "plural.group"),
    ("DASHBOARD_SECRETS", "values", "Write metadata or off"),
    ("DASHBOARD_KINDS", "secrets", "Take them out"),
    ("DASHBOARD_LAG_SECONDS", "30s", "whole number"),
    ("DASHBOARD_LEASE_NAMESPACE", "a.b", "lower-case letters"),
    ("DASHBOARD_LOG_FORMAT", "yaml", "text or json"),
    *(
        ("DASHBOARD_METRICS_BIND", value, "127.0.0.1:9090")
        for value in ("9090", ":9090", "localhost:0", "localhost:65536", "http://localhost:9090", "::1:9090")
    ),
    ("DASHBOARD_NAMESPACES", "fine,Not Fine", "lower-case letters"),
    *(
        ("DASHBOARD_NOTIFY", f"json://127.0.0.1/fine {value}", f"destination 2 {fix}")
        for value, fix in [
            ("hunter2", "is not a URL"),
            ("json://127.0.0.1/hunter2#namespace=shop", "has a limit that is unknown"),
            ("json://127.0.0.1/hunter2#namespaces=,", "has a limit that is unknown or empty"),
            ("json://127.0.0.1/hunter2?namespaces=shop", "has a limit twice, or in the wrong place"),
            ("json://127.0.0.1/#namespaces=a#verdicts=held", "has a limit twice, or in the wrong place"),
            ("json://127.0.0.1/#namespaces=hunter2@x", "is limited to what is no namespace"),
            ("json://127.0.0.1/#verdicts=hunter2", "is limited to a verdict that is never sent"),
            ("json://127.0.0.1/#name=json-1", "has the name of an earlier one"),
        ]
    ),
    ("DASHBOARD_OIDC_AUTH_PARAMS", "access_type=offline&prompt=consent", "NAME=VALUE"),
    ("DASHBOARD_OIDC_AUTH_PARAMS", "state=fixed", "Take it out"),
    ("DASHBOARD_OIDC_CA_FILE", "/no/such/file", "Name a file"),
    ("DASHBOARD_OIDC_ISSUER", "id.example.com", "Write the issuer"),
    ("DASHBOARD_OIDC_PREFIX", "system:", "Choose another"),
    ("DASHBOARD_SECRET_KEY", "hunter2", "openssl rand"),
    ("DASHBOARD_SOCKETS_PER_USER", "many", "whole number"),
    ("DASHBOARD_TOKEN_SIGNIN", "2", "true nor false"),
    ("DASHBOARD_TRUSTED_PROXIES", "ingress", "10.244.0.0/16"),
    ("DASHBOARD_URL", "ops.example.com", "https://ops.example.com"),
    ("DASHBOARD_URL", "https://me:hunter2@ops.example.com", "https://ops.example.com"),
    ("DATABASE_URL", "mysql://me:hunter2@db/name", "postgres://"),
    ("DATABASE_URL", "postgres://me:hunter2@db:port/name", "postgres://"),
]


@pytest.mark.parametrize(("name", "value", "fix"), MISTAKES)
def test_a_bad_value_is_refused_with_its_name_and_the_fix_but_no_password(name, value, fix):
    with pytest.raises(ImproperlyConfigured) as refusal:
        config.load({name: value})
    message = str(refusal.value)
    assert message.startswith(name) and message.count(name) == 1
    assert fix in message and "\n" not in message and "hunter2" not in message


def test_half_of_openid_connect_names_the_other_half():
    with pytest.raises(ImproperlyConfigured, match=r"^DASHBOARD_OIDC_CLIENT_ID: "):
        config.load({"DASHBOARD_OIDC_ISSUER": "https://id.example.com"})
    with pytest.raises(ImproperlyConfigured, match=r"^DASHBOARD_OIDC_ISSUER: "):
        config.load({"DASHBOARD_OIDC_CLIENT_ID": "dashboard"})


def test_an_installed_extension_is_shown_but_not_editable_until_it_is_named(monkeypatch):
    installed = (*extensions.installed(), extensions.Extension(PasswordController, ROOT, ROOT))
    monkeypatch.setattr(extensions, "installed", lambda: installed)

    def editable(**settings):
        monkeypatch.setattr(config, "current", lambda: config.load(settings))
        cluster = RunningCluster(
            Target("https://127.0.0.1:1", "never-started", "default"), config.current(), Role.WEB
        )
        assert all(cluster.shows(each.kind) for each in installed)
        return [each.kind for each in installed if cluster.is_editable(each.kind)]

    assert editable() == ["greetings.k8s.test.io"]
    assert editable(DASHBOARD_EDITABLE_KINDS="passwords.example.com") == ["passwords.example.com"]
    assert editable(DASHBOARD_EDITABLE_KINDS="") == []


def test_no_setting_goes_unchecked():
    assert {name for name, _, _ in MISTAKES} | ANY_TEXT_WILL_DO | CHECKED_ELSEWHERE == SETTINGS


def test_the_manual_lists_exactly_the_settings():
    listed = re.findall(r"^\| `(DA[A-Z_]+)`", (ROOT / "docs/operate/settings.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(SETTINGS)


def test_a_bad_setting_is_all_that_a_start_prints(tmp_path):
    env = environment(DASHBOARD_DATA_DIR=tmp_path, DASHBOARD_LOG_FORMAT="yaml")
    result = manage("serve", env=env, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == "DASHBOARD_LOG_FORMAT: 'yaml' is not a log format. Write text or json.\n"


@pytest.mark.parametrize(
    ("value", "address"), [("0.0.0.0:9090", ("0.0.0.0", 9090)), (" [::]:1\n", ("::", 1)), ("", None)]
)
def test_the_metrics_address_takes_both_families(value, address):
    assert config.load({"DASHBOARD_METRICS_BIND": value}).metrics_bind == address


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("DASHBOARD_NAMESPACE", "Did you mean DASHBOARD_NAMESPACES?"),
        ("DASHBOARD_DATADIR", "Did you mean DASHBOARD_DATA_DIR?"),
        ("DASHBOARD_DATABASE_URL", "Did you mean DATABASE_URL?"),
        ("DASHBOARD_METRICS_PORT", "Did you mean DASHBOARD_METRICS_BIND?"),
        ("DASHBOARD_THEME", "docs/operate/settings.md lists them."),
    ],
)
def test_an_unknown_variable_gets_a_suggestion(name, advice):
    assert config.load({name: "9090"}).warnings == (f"{name} is not a setting, and is ignored. {advice}",)


def test_settings_and_what_kubernetes_injects_get_no_warning():
    injected = {
        "DASHBOARD_SERVICE_HOST": "10.96.0.7",
        "DASHBOARD_SERVICE_PORT": "80",
        "DASHBOARD_WEB_SERVICE_PORT_HTTP": "80",
        "DASHBOARD_METRICS_PORT": "tcp://10.96.0.7:9090",
        "DASHBOARD_PORT": "tcp://10.96.0.7:80",
        "DASHBOARD_PORT_80_TCP_ADDR": "10.96.0.7",
    }
    assert config.load(dict.fromkeys(SETTINGS, "") | injected).warnings == ()


def test_an_app_is_added_by_a_setting(tmp_path):
    (tmp_path / "shop/management/commands").mkdir(parents=True)
    (tmp_path / "shop/__init__.py").touch()
    (tmp_path / "shop/management/commands/sell.py").write_text(
        "from django.core.management import BaseCommand\n"
        "class Command(BaseCommand):\n    def handle(self, **_): return 'sold'\n"
    )
    env = environment(DASHBOARD_DATA_DIR=tmp_path, PYTHONPATH=tmp_path, DASHBOARD_APPS="shop, greetings")
    assert manage("sell", env=env, cold=True).stdout == "sold\n"
    with pytest.raises(ImproperlyConfigured, match=r"^DASHBOARD_APPS: Python cannot find shoop\."):
        config.load({"DASHBOARD_APPS": "shoop"})

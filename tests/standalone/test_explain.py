"""`explain` tells in a terminal what the pages tell."""

import json

import pytest
import yaml
from django.core.management import CommandError, call_command

from tests.support import CRD, wait_for
from tests.support.dashboard import environment, manage
from tests.support.kube import API_VERSION, core_path


def greeting(name, generation=1, **metadata):
    return {
        "apiVersion": API_VERSION,
        "kind": "Greeting",
        "metadata": {"name": name, "namespace": "team-a", "generation": generation, **metadata},
        "status": {"ready": True, "observedGeneration": 1},
    }


@pytest.fixture
def explain(tmp_path):
    """With no kubeconfig, and a home below a file, where nobody can write."""
    (tmp_path / "file").touch()
    home = tmp_path / "file" / "home"
    bare = {"HOME": home, "XDG_DATA_HOME": None, "DASHBOARD_DATA_DIR": None, "KUBECONFIG": home / "config"}

    def run(*args, input=None, cold=False, **env):
        return manage("explain", *args, env=environment(**bare | env), check=False, input=input, cold=cold)

    return run


def summary(result):
    return [
        (each["name"], each["health"], [finding["code"] for finding in each["findings"]])
        for each in json.loads(result.stdout)
    ]


def test_json_has_an_entry_per_object_in_order_with_the_findings_that_a_file_allows(explain, tmp_path):
    long_ago = "2020-01-01T00:00:00Z"
    flat = yaml.safe_load(CRD.read_text())
    flat["spec"]["group"] = flat["metadata"]["name"] = "flat.example.com"
    del flat["spec"]["versions"][0]["subresources"]
    items = [
        greeting("late", 2),
        greeting("held", deletionTimestamp=long_ago, finalizers=["example.com/backup"]),
        greeting("ignored", creationTimestamp=long_ago) | {"status": None},
        greeting("unsent") | {"status": None},
    ]
    documents = [
        greeting("fine", annotations={"meta.helm.sh/release-name": "shop"}),
        None,
        {"kind": "List", "items": items},
        {"apiVersion": "example.com/v1", "kind": "Policy", "status": {"light": "green"}},
        flat,
    ]
    file = tmp_path / "saved by PowerShell.yaml"
    file.write_text(yaml.safe_dump_all(documents), encoding="utf-16", newline="\r\n")
    override = {"policies.example.com": {"path": "status.light", "Ready": ["green"]}}

    result = explain("-f", file, "--json", DASHBOARD_HEALTH=json.dumps(override))
    assert (result.returncode, result.stderr) == (1, "")
    assert list(json.loads(result.stdout)[0]) == [
        "kind",
        "namespace",
        "name",
        "health",
        "reason",
        "verdict",
        "cause",
        "findings",
        "rule",
        "fields",
    ]
    assert summary(result) == [
        ("fine", "Ready", ["managed-elsewhere"]),
        ("late", "Progressing", ["status-lags"]),
        ("held", "Terminating", ["waiting-on-finalizers"]),
        ("ignored", "Unknown", ["status-never-written"]),
        ("unsent", "Unknown", []),
        ("", "Ready", []),
        ("flat.example.com", "Unknown", ["no-status-subresource"]),
    ]


def test_ready_objects_exit_with_0_and_their_text_cannot_steer_the_terminal(explain):
    manifest = json.dumps(greeting("caf\u00e9\x1b[2J"))
    result = explain("-f", "-", input=manifest, cold=True, PYTHONIOENCODING="ascii")
    assert result.returncode == 0
    assert result.stdout.startswith("Greeting team-a/caf\\xe9\\x1b[2J: Ready\n  status.ready is true")
    assert "Decided by: the general rules, from status.ready, status.observedGeneration" in result.stdout


def test_a_rule_for_a_kind_decides_and_is_named(explain, tmp_path):
    rules = tmp_path / "rules.yaml"
    rules.write_text(f"- {{apiVersion: {API_VERSION}, kind: Greeting, current: '!status.ready'}}")
    result = explain("-f", "-", "--json", input=json.dumps(greeting("a")), DASHBOARD_HEALTH_RULES=rules)
    (entry,) = json.loads(result.stdout)
    assert (result.returncode, entry["health"], entry["fields"]) == (1, "Progressing", ["status.ready"])
    assert "DASHBOARD_HEALTH_RULES" in entry["rule"]


def test_unreadable_input_exits_with_2_and_names_the_line(explain):
    result = explain("-f", "-", "--json", input="kind: A\n---\nkind: [\n")
    assert (result.returncode, result.stdout) == (2, "")
    assert "Standard input: Line 3" in result.stderr


def refusal(*args):
    with pytest.raises(CommandError) as raised:
        call_command("explain", *args)
    assert raised.value.returncode == 2
    return str(raised.value)


def test_a_mistake_names_its_cause_and_the_fix(kube, tmp_path, monkeypatch):
    (tmp_path / "blank.yaml").write_text("# nothing\n")
    assert "blank.yaml is empty" in refusal("-f", tmp_path / "blank.yaml")
    assert "missing.yaml cannot be read" in refusal("-f", tmp_path / "missing.yaml")
    assert "Give either KIND/NAME" in refusal()
    assert "give a file with -f" in refusal("saved.yaml")

    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    assert "There is no kubeconfig" in refusal("greeting/welcome")
    monkeypatch.setenv("KUBECONFIG", str(kube.kubeconfig))
    assert "There is no Greeting absent in the namespace default" in refusal("greetings/absent")
    assert "Did you mean greetings.k8s.test.io?" in refusal("greting/welcome")
    assert "DASHBOARD_SECRETS is off" in refusal("secret/token")


def test_an_object_is_fetched_by_the_names_that_kubectl_takes(explain, kube, namespace):
    def run(target, *args):
        return explain(target, "-n", namespace, *args, KUBECONFIG=kube.kubeconfig, DASHBOARD_LAG_SECONDS=1)

    kube.create_greeting(namespace, "welcome")
    result = wait_for(lambda: "Warning" in (result := run("grt/welcome")).stdout and result)
    assert result.returncode == 1
    assert "Warning: Nobody has written status" in result.stdout
    assert "No controller holds the Lease default/greetings-controller" in " ".join(result.stdout.split())

    kube.patch_status(namespace, "welcome", {"ready": True, "observedGeneration": 1})
    result = run("Greeting.k8s.test.io/welcome", "--json")
    assert (result.returncode, summary(result)) == (0, [("welcome", "Ready", [])])

    kube.create(core_path(namespace, "configmaps"), {"metadata": {"name": "plain"}})
    assert "Its kind has no status" in run("configmap/plain").stdout

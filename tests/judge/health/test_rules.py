"""DASHBOARD_HEALTH_RULES."""

import json
import subprocess
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

from dashboard import config
from dashboard.judge.health.rulefiles import parse_rules
from dashboard.resources.objects import Resource
from tests.support import wait_for
from tests.support.judging import judge

HEAD = "- apiVersion: argoproj.io/v1\n  kind: Workflow\n"


def judged(status, kind="argoproj.io/v1alpha1 Workflow", raw=None, **expressions):
    version, kind = kind.split()
    rules = parse_rules(json.dumps([{"apiVersion": version, "kind": kind, **expressions}]))

    whole = {"apiVersion": version, "kind": kind, "metadata": {"generation": 2}, **(raw or {})}
    return judge(Resource(whole | ({"status": status} if status else {})), rules=rules)


@pytest.mark.parametrize(
    ("true", "state"),
    [
        ("suspended inProgress failed current", "Suspended"),
        ("inProgress failed current", "Progressing"),
        ("failed current", "Failed"),
        ("current", "Ready"),
        ("", "Progressing"),
    ],
)
def test_the_first_true_expression_decides_in_the_order_of_flux_and_over_a_shipped_rule(true, state):
    keys = ("suspended", "inProgress", "failed", "current")
    status = {"phase": "Failed", "true": true.split()}
    assert judged(status, **{key: f"'{key}' in status['true']" for key in keys}).health.state == state


@pytest.mark.parametrize("observed", [1, 3])
def test_another_generation_is_in_progress(observed):
    assert judged({"observedGeneration": observed}, current="true").health.state == "Progressing"


@pytest.mark.parametrize(
    "current",
    [
        "status.?conditions.orValue([]).filter(e, e.type == 'Ready').all(e, e.status == 'True')",
        "sets.contains(status.zones, ['a']) && !sets.intersects(status.zones, ['c'])",
        "data.mode.upperAscii() == 'ON' && base64.encode(b'a') == 'YQ=='",
        "size(status) == 2 && status\n  .count > 0.5",
        "kind == 'Workflow' ?status.count == 1 : false",
    ],
)
def test_what_flux_users_write_works(current):
    found = judged({"zones": ["a", "b"], "count": 1}, raw={"data": {"mode": "on"}}, current=current)
    assert found.health.state == "Ready", found.health.reason


def test_a_rule_gives_its_message_and_names_the_fields_that_it_read():
    health = judged({"a": {"b": 1}}, current="status.?a.b.orValue(0) == 1", message="'Up. ' + kind").health
    assert (health.reason, health.basis.fields) == ("Up. Workflow", ("status.a.b",))
    assert health.basis.rule == "the rule for Workflow in DASHBOARD_HEALTH_RULES: “current” is true"
    assert judged({"a": 1}, current="true", message="status.b").health.state == "Ready"


def test_a_rule_wins_over_a_built_in_one_except_where_it_does_not_apply():
    lost, kind = {"phase": "Lost"}, "v1 PersistentVolumeClaim"
    assert judged(lost, kind, current="true").health.state == "Ready"
    assert judged(lost, kind, current="true", when="status.phase != 'Lost'").health.state == "Failed"
    assert judged(None, "v1 ConfigMap", {"data": {}}, current="has(data.key)").verdict == "waiting"


@pytest.mark.parametrize(
    ("status", "words"),
    [
        ({"other": 1}, 'no such key: "up"'),
        (None, 'the object has no "status"'),
        ({"up": "yes"}, "it gives string"),
        ({"up": 2**70}, "out of range"),
        ({"up": "\ud800"}, "fails"),
    ],
)
def test_an_expression_that_fails_on_an_object_is_unknown_and_waiting(status, words):
    found = judged(status, current="status.up")
    assert (found.health.state, found.verdict) == ("Unknown", "waiting")
    assert "“current” fails" in found.health.reason and words in found.health.reason


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEAD + "  current: 'true'\n  failed: status.(", r"Line 4: “failed” for Workflow: Syntax.*1:8"),
        (HEAD + "  current: stauts.up", "Line 3.*Did you mean status"),
        (HEAD + "  current: status.list.exits(e, e.up)", "Line 3.*exits"),
        (HEAD + "  current: 1 + 1", "Line 3.*must give true or false"),
        (HEAD + "  current: {a: b}", "Line 3.*in quotes"),
        (HEAD + "  inprogress: 'true'", "Line 3.*Did you mean inProgress"),
        (HEAD + "  failed: 'true'", "Line 1.*needs “current”"),
        (HEAD + "  current: 'true'\n" + HEAD + "  current: 'false'", "Line 4.*another rule"),
        ("- {apiVersion: a.io, kind: A, current: 'true'}", "a.io/v1"),
        ("kind: A", "Expected a list"),
        ("- [", "Line"),
        (None, "cannot be read"),
    ],
)
def test_a_mistake_is_refused_at_the_start_with_its_place(tmp_path, text, words):
    file = tmp_path / "rules.yaml"
    if text:
        file.write_text(text)
    with pytest.raises(ImproperlyConfigured, match=f"DASHBOARD_HEALTH_RULES: .*rules.yaml.*{words}"):
        config.load({"DASHBOARD_HEALTH_RULES": str(file)})


def test_a_whole_kustomization_can_be_pasted():
    pasted = (
        "kind: Kustomization\nspec:\n  healthCheckExprs:\n  - {apiVersion: a.io/v1, kind: A, current: 'true'}"
    )
    assert list(parse_rules(f"{pasted}\n---\n{pasted}")) == [("a.io", "A")]


def test_pages_judge_by_the_rule_and_say_so(kube, namespace, start_dashboard, tmp_path):
    rules = tmp_path / "rules.yaml"
    rules.write_text("- {apiVersion: v1, kind: ConfigMap, failed: data.mode == 'off', current: 'true'}")
    kube.apply(
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "a", "namespace": namespace},
            "data": {"mode": "off"},
        }
    )
    env = {
        "DASHBOARD_KINDS": "configmaps",
        "DASHBOARD_NAMESPACES": namespace,
        "DASHBOARD_HEALTH_RULES": str(rules),
    }
    session = start_dashboard(role="web", env=env).session()
    path = f"/resources/configmaps/{namespace}/a/"
    page = wait_for(lambda: 'data-health="Failed"' in (text := session.get(path).text) and text)
    assert "the rule for ConfigMap in DASHBOARD_HEALTH_RULES" in page and "<code>data.mode</code>" in page


def test_the_library_is_imported_only_when_a_rule_needs_it():
    script = """
import sys
from dashboard.judge.rules import assess
from dashboard.resources.objects import Resource
for kind in ("Other", "Workflow"):
    assess(Resource({"apiVersion": "argoproj.io/v1", "kind": kind, "status": {"phase": "Running"}}))
    print("cel_expr_python" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "True"]


MANY = {"list": [f"item-{n}" for n in range(30_000)], "text": "a" * 500_000}


@pytest.mark.parametrize(
    "current",
    [
        "sets.contains(status.list, status.list)",
        "status.text.replace('a', status.text) != ''",
        f"status.text.replace('a', '{'b' * 2000}') != ''",
        "status.list.join(status.text) != ''",
        "status.list.map(e, status.text + e).size() > 0",
        "status.list.all(e, e in status.list)",
        "status.text.indexOf(status.text.substring(9) + 'b') < 0",
        "status.text.split('').map(e, status.text + e).size() > 0",
    ],
    ids=lambda current: current[:40],
)
def test_an_expression_that_multiplies_large_fields_is_unknown_and_works_on_small_ones(current):
    found = judged(MANY, current=current).health
    assert (found.state, "would take too long" in found.reason) == ("Unknown", True)
    assert judged({"list": ["a", "b"], "text": "a" * 20}, current=current).health.state == "Ready"


def test_a_single_pass_over_large_fields_is_no_problem():
    status = {"list": [{"note": "x" * 200, "up": True}] * 5000, "text": MANY["text"]}
    current = "status.list.all(e, e.up && !e.note.contains('status.(')) && status.text.startsWith('a')"
    assert judged(status, current=current).health.state == "Ready"


def test_integers_and_doubles_are_compared_as_in_flux():
    assert judged({"a": [1]}, current="size(status.a) > 0.5 && 2u >= 1").health.state == "Ready"
    assert judged({"a": []}, current="size(status.a) > 0.5").health.state == "Progressing"
    with pytest.raises(ValueError, match="no matching overload"):
        judged({"a": [1]}, current="size(status.a) > 0.5 && size(status.a) > 'b'")


def test_a_rule_without_a_kind_covers_the_rest_of_its_group():
    rules = parse_rules(
        "[{apiVersion: a.io/v1, current: 'true'}, {apiVersion: a.io/v1, kind: A, current: 'false'}]"
    )
    assert [rules.find("a.io", kind).sources["current"] for kind in "AB"] == ["false", "true"]
    assert rules.find("b.io", "A") is None

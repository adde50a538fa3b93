import json

import pytest
from django.core.exceptions import ImproperlyConfigured

from dashboard import config
from dashboard.judge.health.overrides import parse_overrides
from dashboard.judge.rules import assess
from dashboard.resources.health import Health, State
from dashboard.resources.objects import Resource

RULE = {"path": "status.phase", "Ready": ["Up", 1], "Failed": ["Running"]}


def health(raw, rule=RULE):
    return assess(Resource(raw), parse_overrides(json.dumps({"Widgets.a.io": rule})).find("a.io", "Widget"))


def test_declared_values_replace_the_conventions():
    assert health({"status": {"phase": "Running"}}) == Health(State.FAILED, "status.phase is Running.")
    assert health({"status": {"phase": 1}}).state is State.READY


@pytest.mark.parametrize("status", [None, {"phase": "Ready"}, {"phase": ["Up"]}, {"phase": True}])
def test_any_other_value_is_unknown(status):
    assert health({"status": status}).state is State.UNKNOWN


def test_a_path_can_pick_an_item_of_a_list():
    conditions = [{"type": "Cold", "status": "False"}, {"type": "Warm", "status": "True"}]
    rule = {"path": ".status.conditions[type=Warm].status", "Ready": [True]}
    assert health({"status": {"conditions": conditions}}, rule).state is State.READY


def test_an_override_never_calls_an_old_status_ready():
    raw = {"metadata": {"generation": 2}, "status": {"phase": "Up", "observedGeneration": 1}}
    assert health(raw).state is State.PROGRESSING


@pytest.mark.parametrize("text", ["", " \r\n", "\ufeff{}"])
def test_an_empty_setting_overrides_nothing(text):
    assert parse_overrides(text) == {}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{", "not valid JSON"),
        pytest.param("[" * 50_000, "not valid JSON", id="deep"),
        pytest.param("{" + " " * 100_000 + "}", "longer than", id="long"),
        ("[]", "JSON object of kinds"),
        ('{"a": {}, "a": {}}', "'a' twice"),
        ('{"a": {"Ready": ["Up"]}}', 'needs an object with a "path"'),
        ('{"a": {"path": "status..phase", "Ready": ["Up"]}}', "joined by dots"),
        ('{"a": {"path": "", "Ready": ["Up"]}}', "joined by dots"),
        ('{"a": {"path": "x"}}', "lists no values"),
        ('{"a": {"path": "x", "Healthy": ["Up"]}}', "Use one of Ready, Progressing"),
        ('{"a": {"path": "x", "Ready": [{}]}}', "texts, numbers or booleans"),
        ('{"a": {"path": "x", "Ready": ["Up"], "Failed": ["Up"]}}', "both Ready and Failed"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(text, words):
    with pytest.raises(ImproperlyConfigured, match=f"^DASHBOARD_HEALTH: .*{words}"):
        config.load({"DASHBOARD_HEALTH": text})

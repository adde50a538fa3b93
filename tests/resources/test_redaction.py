"""What history does not store, and how a restore finds the gaps."""

from hypothesis import given

from dashboard.resources.diff.fields import ABSENT
from dashboard.resources.privacy.redaction import gaps, leave, redact, unredact
from tests.resources.test_changes import quick, values

ENV = [("env", "*", "value")]


def env(*pairs):
    return {"env": [{"name": name, "value": value} for name, value in pairs]}


@quick
@given(values)
def test_restoring_a_redacted_state_onto_itself_changes_nothing(value):
    raw = {"spec": {"plain": 1, "hidden": value}}
    redacted = redact(raw, [("spec", "hidden")], b"key")
    assert redacted["spec"]["hidden"].startswith("[redacted")
    assert redact(redacted, [("spec", "hidden")], b"key") == redacted
    assert unredact(redacted, raw, b"key") == raw
    assert leave(redacted, gaps(redacted, {})) == {"spec": {"plain": 1}}


def test_only_a_value_that_is_provably_the_same_fills_its_mark():
    earlier = redact(
        env(("SAME", "1"), ("TWICE", "a"), ("TWICE", "b"), ("CHANGED", "x"), ("GONE", "y")), ENV, b"k"
    )
    today = env(("CHANGED", "other"), ("TWICE", "a"), ("TWICE", "b"), ("SAME", "1"))

    restored = unredact(earlier, today, b"k")
    assert restored["env"][:3] == env(("SAME", "1"), ("TWICE", "a"), ("TWICE", "b"))["env"]
    assert [(gap.field, gap.today) for gap in gaps(restored, today)] == [
        ("env[CHANGED].value", "other"),
        ("env[GONE].value", ABSENT),
    ]
    assert len(gaps(unredact(earlier, today, b"a new key"), today)) == 5


def test_leaving_a_variable_never_makes_it_empty():
    earlier = redact(env(("GONE", "1"), ("MOVED", "2"), ("ALSO_GONE", "3"), ("CHANGED", "4")), ENV, b"k")
    moved = {"name": "MOVED", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}
    today = {"env": [{"name": "CHANGED", "value": "5"}, moved]}
    found = gaps(unredact(earlier, today, b"k"), today)
    assert [gap.is_set_today for gap in found] == [False, True, False, True]
    assert leave(earlier, found) == {"env": today["env"][::-1]}

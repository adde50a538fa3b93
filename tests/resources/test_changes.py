"""Diffs, their writers, and redaction."""

from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.resources.diff.fields import diff
from dashboard.resources.objects import Resource
from dashboard.resources.paths import same
from dashboard.resources.privacy.redaction import redact
from dashboard.resources.writers import writers

keys = st.sampled_from(["name", "type", "a", "b.c"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from(["", "x", "y"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)
quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)


@quick
@given(values, values)
def test_a_diff_is_empty_exactly_when_nothing_differs(old, new):
    assert diff({"spec": old}, {"spec": old}) == []
    assert bool(diff({"spec": old}, {"spec": new})) == (not same(old, new))


def test_managed_fields_do_not_give_a_redacted_value_away():
    owned = {"f:tokens": {'v:"s3cret"': {}}, "f:users": {'k:{"name":"kim"}': {"f:password": {}}}}
    raw = {
        "metadata": {"managedFields": [{"manager": "tool", "fieldsV1": {"f:spec": owned}}]},
        "spec": {"tokens": ["s3cret"], "users": [{"name": "kim", "password": "s3cret"}]},
    }
    redacted = redact(raw, [("spec", "tokens", "*"), ("**", "password")], b"key")
    assert "s3cret" not in str(redacted)
    earlier = {"spec": redacted["spec"] | {"users": [{"name": "kim", "password": "other"}]}}
    changes = diff(earlier, {"spec": redacted["spec"]})
    assert [change.field for change in changes] == ["spec.users[kim].password"]
    assert writers(Resource(redacted), changes) == ["tool"]

from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.resources.diff.fields import ABSENT
from dashboard.resources.diff.merge import MINE, THEIRS, merge
from dashboard.resources.editable import editable, mergeable
from dashboard.resources.paths import get, same
from dashboard.resources.schema import Schema

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)
leaves = st.sampled_from([0, 1, True, False, "", "a", [], [1]])
named = st.lists(
    st.fixed_dictionaries({"name": st.sampled_from("xyz"), "v": leaves}), unique_by=lambda item: item["name"]
)
keys = st.sampled_from("abc")
objects = st.dictionaries(
    keys, leaves | named | st.dictionaries(keys, leaves | st.dictionaries(keys, leaves))
)


@quick
@given(objects, objects, objects)
def test_the_laws_of_a_merge_hold(base, mine, theirs):
    assert same(merge(base, base, theirs).value, theirs)
    assert same(merge(base, mine, mine).value, mine)
    assert same(merge(base, mine, base).value, mine)
    first = merge(base, mine, theirs)
    assert len(first.conflicts) == len(merge(base, theirs, mine).conflicts)
    chosen = merge(base, mine, theirs, choices={conflict.id: MINE for conflict in first.conflicts})
    assert chosen.settled
    assert all(
        same(get(chosen.value, each.path), each.mine) for each in chosen.conflicts if len(each.path) == 1
    )


def test_changes_to_other_fields_survive_and_a_removed_key_is_removed():
    merged = merge(
        {"s": {"a": 1, "b": 1, "c": 1}}, {"s": {"a": 2, "b": 1}}, {"s": {"a": 1, "b": 3, "c": 1, "d": 4}}
    )
    assert merged.value == {"s": {"a": 2, "b": 3, "d": 4}}
    assert not merged.conflicts


def test_true_is_not_one_but_a_double_is_itself_however_it_is_spelt():
    assert merge({"a": 1}, {"a": True}, {"a": 1}).value["a"] is True
    assert merge({"a": 12345678901234567000}, {"a": 1.2345678901234567e19}, {"a": 2}).conflicts == []


def test_a_choice_holds_only_for_the_two_values_that_were_shown():
    (conflict,) = merge({"a": 1}, {}, {"a": 2}).conflicts
    assert (conflict.field, conflict.mine, conflict.theirs) == ("a", ABSENT, 2)
    assert merge({"a": 1}, {}, {"a": 2}, choices={conflict.id: MINE}).value == {}
    assert merge({"a": 1}, {}, {"a": 2}, choices={conflict.id: THEIRS}).value == {"a": 2}
    assert not merge({"a": 1}, {}, {"a": 3}, choices={conflict.id: MINE}).settled
    assert not merge({"a": 1}, {"a": 4}, {"a": 2}, choices={conflict.id: THEIRS}).settled


@quick
@given(objects, objects, objects)
def test_what_was_given_up_is_not_written_when_they_restore_the_original(base, mine, theirs):
    conflicts = merge(base, mine, theirs).conflicts
    restored = merge(base, mine, base, choices={conflict.id: THEIRS for conflict in conflicts})
    assert restored.settled
    for each in conflicts:
        if not any(isinstance(step, int) for step in each.path):
            assert same(get(restored.value, each.path), get(base, each.path))


def test_only_what_was_given_up_is_left_out():
    base = {"l": [{"name": "a", "v": 0}, {"name": "b", "v": 0}]}
    mine = {"l": [{"name": "b", "v": 1}], "m": {"x": 1}, "n": 1}
    theirs = {"l": [{"name": "new"}, {"name": "a", "v": 2}, {"name": "b", "v": 0}], "m": {"x": 2}}
    choices = {conflict.id: THEIRS for conflict in merge(base, mine, theirs).conflicts}
    assert merge(base, mine, base, choices=choices).value == {
        "l": [{"name": "a", "v": 0}, {"name": "b", "v": 1}],
        "n": 1,
    }


def test_items_with_keys_merge_one_by_one_and_keep_their_places():
    schema = Schema({"properties": {"l": {"x-kubernetes-list-map-keys": ["port"]}}})
    base = {"l": [{"port": 1, "v": 0}, {"port": 2}]}
    mine = {"l": [{"port": 0}, {"port": 1, "v": 1}, {"port": 2}]}
    theirs = {"l": [{"port": 1, "v": 0, "w": 2}, {"port": 3}]}
    assert merge(base, mine, theirs, schema).value == {
        "l": [{"port": 0}, {"port": 1, "v": 1, "w": 2}, {"port": 3}]
    }


def test_a_list_without_keys_is_one_value():
    (conflict,) = merge({"l": [1, 2]}, {"l": [0, 2]}, {"l": [1, 3]}).conflicts
    assert (conflict.mine, conflict.theirs) == ([0, 2], [1, 3])


def test_removing_the_last_label_leaves_one_that_was_added_meanwhile():
    sides = [{"metadata": {"labels": labels}} for labels in ({"a": "1"}, {}, {"a": "1", "b": "2"})]
    merged = merge(*(mergeable(editable(side)) for side in sides))
    assert merged.value["metadata"]["labels"] == {"b": "2"}

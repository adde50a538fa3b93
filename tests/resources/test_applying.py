"""The three-way merge of a client-side apply."""

from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.resources.diff.applying import applied, merge_patch

KEYS = st.sampled_from("abcd")
MAPS = st.recursive(
    st.dictionaries(KEYS, st.integers(0, 3)),
    lambda below: st.dictionaries(KEYS, below | st.integers(0, 3)),
    max_leaves=8,
)
ITEMS = st.dictionaries(KEYS, st.integers(0, 3)).map(
    lambda given: [{"name": key, "value": value} for key, value in given.items()]
)
BY_NAME = {'k:{"name":"a"}': {}}
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def patched(value, patch):
    if not isinstance(patch, dict):
        return patch
    merged = (value := value if isinstance(value, dict) else {}) | {
        key: patched(value.get(key), each) for key, each in patch.items()
    }
    return {key: each for key, each in merged.items() if each is not None}


@seeded
@given(MAPS, MAPS, MAPS)
def test_an_apply_sets_its_fields_drops_what_it_dropped_and_keeps_the_rest(last, manifest, live):
    new = applied(last, manifest, live, {})
    assert patched(new, manifest) == new == applied(manifest, manifest, new, {})
    assert new.keys() == manifest.keys() | (live.keys() - last.keys())
    assert patched(live, merge_patch(live, new)) == new


@seeded
@given(ITEMS, ITEMS, ITEMS)
def test_items_that_others_added_stay(last, manifest, live):
    named = {each["name"] for each in [*last, *manifest]}
    assert applied(last, manifest, live, BY_NAME) == manifest + [
        each for each in live if each["name"] not in named
    ]

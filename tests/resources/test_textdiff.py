"""Line diffs of long values."""

import pytest
from django.template.loader import render_to_string
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.resources.diff.fields import FieldDiff
from dashboard.resources.diff.textdiff import ADDED, REMOVED, line_diff

texts = st.lists(st.sampled_from(["a", "b c", "b d", "", " ", "word " * 30, "x" * 90]), max_size=12)


def shown(lines, role):
    return ["".join(text for text, _ in parts) for each, parts in lines if each == role]


def marked(lines, role):
    return [text for each, parts in lines if each == role for text, changed in parts if changed]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(texts, texts, st.sampled_from(["\n", " "]))
def test_texts_that_differ_never_look_the_same_and_the_output_is_bounded(old, new, joint):
    old, new = joint.join(old), joint.join(new)
    lines = line_diff(old, new, max_lines=4, width=60)
    assert bool(lines) == (old != new) and len(lines) <= 5
    assert old == new or shown(lines, REMOVED) != shown(lines, ADDED) or "\n" in old + new


def test_changes_far_apart_in_a_large_text_are_all_found():
    old = [f"line {number} of the file" for number in range(20_000)]
    new = ["a new first line", *old[:9000], *old[9001:-1], "line 19999 of that file"]
    lines = line_diff("\n".join(old), "\n".join(new), max_lines=30, width=200)
    assert shown(lines, REMOVED) == ["line 9000 of the file", "line 19999 of the file"]
    assert shown(lines, ADDED) == ["a new first line", "line 19999 of that file"]
    assert (marked(lines, REMOVED), marked(lines, ADDED)) == (["the"], ["that"])


@pytest.mark.parametrize("width", [60, 200, 600, None])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda word: "long " * 3000 + word,
        lambda word: "row\n" * 3000 + word,
        lambda word: [*range(3000), word],
    ],
    ids=["line", "lines", "list"],
)
def test_a_late_change_in_a_long_value_is_shown_with_its_words_marked(wrap, width):
    change = FieldDiff(("spec", "text"), wrap("<old>"), wrap("<new>"))
    html = render_to_string("objects/timeline/diff.html", {"changes": [change], "width": width})
    assert "&lt;<mark>old</mark>&gt;" in html and "&lt;<mark>new</mark>&gt;" in html
    assert len(html) < 7000


def test_a_change_of_line_ends_is_visible():
    html = render_to_string("objects/timeline/diff.html", {"changes": [FieldDiff(("a",), "x\ny", "x\r\ny")]})
    assert "<mark>\\r</mark>" in html

"""No text becomes a formula in a spreadsheet."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.history.admin.export import cell


@settings(derandomize=True, max_examples=200, database=None)
@given(st.text("=+-@;\t\r\n \"a1'\x00", max_size=8))
def test_no_cell_starts_a_formula_and_only_quotes_are_added(text):
    written = cell(text)
    assert not any(re.match(r'[\s"]*[-+=@]', part) for part in re.split("[;\t]", written))
    assert written.replace("'", "") == text.replace("'", "").replace("\x00", "\ufffd")


def test_ordinary_text_is_untouched_and_long_text_fits_a_cell():
    assert cell("a-b = c; d") == "a-b = c; d"
    assert all(len(cell(letter * 40_000).encode("utf-16-le")) < 2 * 32_767 for letter in "a😀")


def test_no_cell_steers_a_terminal():
    for value in ("a\x1b[2J\x07\x9b\u202eb\tc", {"a": "\x1b\x9b\u202e\x7f"}):
        assert cell(value).replace("\t", "").isprintable()

import codecs
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.resources import manifests
from dashboard.resources.manifests import ManifestError, documents, dump, read
from dashboard.resources.paths import same

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=8,
)


@quick
@given(values)
def test_any_value_survives_yaml_and_json(value):
    for source in (dump({"spec": value}), json.dumps({"spec": value}, indent=1)):
        assert same(read(source)[0].value, {"spec": value})


@quick
@given(st.binary(max_size=30) | st.text("{}[]\"':,-&*!<|>? \n\ta1\\\0", max_size=30))
def test_any_input_is_read_or_refused_with_a_reason(source):
    try:
        assert all(isinstance(document.value, dict) for document in read(source))
    except ManifestError as error:
        assert error.message


@pytest.mark.parametrize("text", ["a: 1\n'a': 2", '{"a": 1,\n"a": 2}', "{a: 1,\n a: 2}"])
def test_a_file_keeps_the_last_of_a_repeated_key_and_the_editor_refuses_it(text):
    assert read(text)[0].value == {"a": 2}
    with pytest.raises(ManifestError, match="Line 2: “a” is on line 1 already"):
        read(text, unique_keys=True)


def test_a_key_may_override_a_merged_one():
    assert read("a: &a {x: 1}\nb: {<<: *a, x: 2}", unique_keys=True)[0].value["b"] == {"x": 2}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", ["---\r\n# a\r\n---\r\na: é😀\r\n...\r\n", '{"a":\r\n"é😀"}'])
def test_encoding_and_line_ends_make_no_difference(text, encoding):
    assert [document.value for document in read(text.encode(encoding))] == [{"a": "é😀"}]


def test_joined_files_may_each_have_a_byte_order_mark():
    part = codecs.BOM_UTF8 + b"---\na: 1\n"
    assert [document.value for document in read(part * 2)] == [{"a": 1}] * 2


def test_empty_input_and_empty_lists_hold_no_objects():
    assert read(b"") == read("# only\n---\n") == read("kind: List\nitems: []") == []


def test_a_path_leads_to_its_line_or_to_that_of_its_nearest_ancestor():
    _, second = read(
        "a: 1\n---\nkind: List\nitems:\n- spec:\n    rules:\n    - x\n    - name: b\n      port: 1\n"
    )
    assert second.line == 5
    assert second.line_of(("spec", "rules", 1, "port")) == 9
    assert second.line_of(("spec", "rules", 1, "missing")) == 8
    (from_json,) = read(json.dumps({"a": "[\n", "spec": {"rules": [1, 2]}}, indent=2))
    assert from_json.line_of(("spec", "rules", 1)) == 6


def test_an_alias_is_a_copy():
    value = read("a: &x {b: [1]}\nc: *x")[0].value
    assert value["a"] == value["c"]
    assert value["a"]["b"] is not value["c"]["b"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a: 1\nb: c: d\n", "Line 2: This is not valid YAML"),
        ("a:\n\tb: 1\n", "Line 2: .* Indent with spaces"),
        ('a: "open\nb: 1\n', "starts on line 1"),
        ("a: 1\nb: \x1b\n", "Line 2: YAML allows no control characters"),
        ('{"a": 1,\n"b": [}', "Line 2: This is not valid JSON"),
        ('{"a": NaN}', "no infinite or undefined numbers"),
        (b"a: 1\nb: caf\xe9\n", "Line 2: This is not UTF-8"),
        ("a: 1\n---\n- b\n", "Line 3: Expected an object"),
    ],
)
def test_an_error_names_its_line_and_cause(source, message):
    with pytest.raises(ManifestError, match=message):
        read(source)


def test_input_past_a_limit_is_refused():
    laughs = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
    for source, message in [
        (b"#" * (manifests.MAX_BYTES + 1), "larger than 8 MiB"),
        ("a: " + "[" * 100_000, "100 levels"),
        ('{"a":' * 100_000, "100 levels"),
        ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)), "100 levels"),
        (laughs, "Aliases expand"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 100}]", "Aliases expand"),
        ("a: [" + "1," * 600_000 + "]", "500,000 values"),
    ]:
        with pytest.raises(ManifestError, match=message):
            documents(source)


def test_a_dump_is_readable():
    value = {
        "b": "Hi 😀",
        "a": [{"ip": "10.0.0.1", "text": "one\ntwo\n"}],
        "odd": ["no", "12:30", " x", "a\r\n"],
    }
    assert dump(value) == (
        "b: Hi 😀\na:\n  - ip: 10.0.0.1\n    text: |\n      one\n      two\n"
        'odd:\n  - "no"\n  - "12:30"\n  - " x"\n  - "a\\r\\n"\n'
    )
